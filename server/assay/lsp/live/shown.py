"""The results that are on show for each project, read at the lines where they now belong."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

from assay.core.live import FailurePlace, KnownFailure, LiveResults, MarkedFile
from assay.lsp.text.documents import Document
from assay.lsp.text.positions import line_map

ProjectKey = tuple[Path, Path]
"""A workspace, and the folder in it whose tests are run."""


def line_in(text: str, place: FailurePlace) -> int:
    return line_map(place.text, text)(place.line)[0]


class ShownResults:
    """A project's results are only ever replaced whole. Whatever draws them listens for that."""

    def __init__(self) -> None:
        self._results: dict[ProjectKey, LiveResults] = {}
        self._listeners: list[Callable[[], None]] = []

    def listen(self, listener: Callable[[], None]) -> None:
        self._listeners.append(listener)

    def of(self, project: ProjectKey) -> LiveResults:
        return self._results.get(project, LiveResults())

    def replace(self, project: ProjectKey, results: LiveResults | None) -> None:
        if results is None:
            self._results.pop(project, None)
        else:
            self._results[project] = results
        for listener in self._listeners:
            listener()

    def failures(self) -> list[KnownFailure]:
        return [failure for _, results in sorted(self._results.items()) for failure in results.failures]

    def by_line(self, document: Document) -> dict[int, list[KnownFailure]]:
        lines: defaultdict[int, list[KnownFailure]] = defaultdict(list)
        for failure in self.failures():
            for line in {line_in(document.text, p) for p in failure.places if p.file == document.file}:
                lines[line].append(failure)
        return dict(sorted(lines.items()))

    def any_fails(self, root: Path, tests: Iterable[str]) -> bool:
        own = (results for (home, _), results in self._results.items() if home == root)
        return not {failure.id for results in own for failure in results.failures}.isdisjoint(tests)

    def marks(self, document: Document) -> MarkedFile | None:
        """Marks hold for one text, and are never given for another."""
        found = (results.marks.get(document.file) for results in self._results.values() if document.file)
        return next((marked for marked in found if marked and marked.text == document.text), None)

    def awaits_marks(self, document: Document) -> bool:
        """Whether it has marks only for text that has since been typed over."""
        return not self.marks(document) and any(document.file in one.marks for one in self._results.values())
