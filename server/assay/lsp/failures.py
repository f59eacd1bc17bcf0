"""The tests that are known to fail, and the lines where each is shown."""

import re
from collections import Counter, defaultdict
from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path

from assay.core.results import TestId, TestResult
from assay.core.roles import is_test_file
from assay.lsp.documents import Document
from assay.lsp.positions import line_map
from assay.lsp.sessions import OpenedDocument
from assay.service.messages import TestsRun
from assay.syntax.symbols import function_at


@dataclass(frozen=True)
class Place:
    file: Path
    line: int
    text: str
    """The file when the test ran."""

    def line_in(self, text: str) -> int:
        return line_map(self.text, text)(self.line)[0]


@dataclass(frozen=True)
class Failure:
    id: TestId
    message: str
    test: Place
    sources: tuple[Place, ...]
    """At most one in each file."""

    @property
    def name(self) -> str:
        return self.id.partition("::")[2] or self.id

    @property
    def places(self) -> tuple[Place, ...]:
        return (*self.sources, self.test)


def _suspect_line(result: TestResult, path: str, text: str, passes: Counter[int]) -> int | None:
    """For a wrong result with no traceback: the line that the fewest passing tests also ran."""
    said = set(re.findall(r"\w+", " ".join([result.message, *(frame.code for frame in result.frames)])))

    def suspicion(line: int) -> tuple[int, bool, int]:
        function = function_at(text, line)
        return -passes[line], bool(function and function.name.rpartition(".")[2] in said), line

    return max(result.executed.get(path, ()), key=suspicion, default=None)


def _source_lines(result: TestResult, opened: OpenedDocument, passes: Counter[int]) -> dict[str, int]:
    path = opened.workspace.path
    frames = [frame for frame in result.frames if not is_test_file(frame.path)]
    if frames:
        return {frame.path: frame.line for frame in frames if frame.path in (path, frames[-1].path)}
    line = None if is_test_file(path) else _suspect_line(result, path, opened.text, passes)
    return {path: line} if line else {}


class Failures:
    def __init__(self) -> None:
        self._known: dict[tuple[Path, TestId], Failure] = {}

    def record(self, opened: OpenedDocument, tests: TestsRun) -> list[Failure]:
        """Take in a run of one file's tests, and return what failed in it."""
        run, root, path = tests.run, opened.workspace.root, opened.workspace.path
        before, loaded = dict(self._known), {test.path for test in run.collected}
        for (home, name), failure in before.items():
            about_file = any(place.file == opened.file for place in failure.places)
            unheard = name in run.unfinished or (run.unloaded and name.path not in loaded)
            if home == root and (name in run.results or (about_file and not unheard)):
                del self._known[home, name]
        passes = Counter(line for result in run.having("passed") for line in result.executed.get(path, ()))
        found = [
            self._locate(r, opened, tests, passes, before.get((root, r.id))) for r in run.having("failed")
        ]
        self._known.update({(root, failure.id): failure for failure in found})
        return found

    def by_line(self, document: Document) -> dict[int, list[Failure]]:
        """The failures shown in a document, at the lines where they now are."""
        lines: defaultdict[int, list[Failure]] = defaultdict(list)
        for failure in self._known.values():
            for line in {p.line_in(document.text) for p in failure.places if p.file == document.file}:
                lines[line].append(failure)
        return dict(lines)

    def any_of(self, root: Path, tests: list[str]) -> bool:
        return any((root, name) in self._known for name in tests)

    def forget(self, root: Path, tests: list[str]) -> None:
        for name in tests:
            self._known.pop((root, TestId(name)), None)

    def keep_only(self, files: Container[Path]) -> None:
        """Nothing keeps a failure true once all its files are closed."""
        self._known = {k: f for k, f in self._known.items() if any(place.file in files for place in f.places)}

    def _locate(
        self,
        result: TestResult,
        opened: OpenedDocument,
        tests: TestsRun,
        passes: Counter[int],
        earlier: Failure | None,
    ) -> Failure:
        def place(path: str, line: int) -> Place:
            return Place(opened.workspace.root / path, line, tests.texts[path])

        sources = tuple(place(path, line) for path, line in _source_lines(result, opened, passes).items())
        if earlier and not sources:
            # Only this file was watched, so what an earlier run saw of the others still stands.
            sources = tuple(source for source in earlier.sources if source.file != opened.file)
        line = next((frame.line for frame in result.frames if frame.path == result.path), result.line)
        return Failure(result.id, result.message, place(result.path, line), sources)
