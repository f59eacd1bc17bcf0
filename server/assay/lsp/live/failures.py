"""The tests that are known to fail, and the lines where each is shown."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from assay.core.results import TestId, TestResult
from assay.core.roles import is_test_file
from assay.lsp.sessions import OpenedDocument
from assay.lsp.text.documents import Document
from assay.lsp.text.positions import line_map
from assay.service.messages import TestsRun
from assay.syntax.symbols import function_at

_Key = tuple[Path, TestId]
"""A workspace, and a test in it."""


@dataclass(frozen=True)
class FailurePlace:
    file: Path
    line: int
    text: str
    """The file when the test ran."""

    def line_in(self, text: str) -> int:
        return line_map(self.text, text)(self.line)[0]


@dataclass(frozen=True)
class KnownFailure:
    id: TestId
    message: str
    test: FailurePlace
    sources: tuple[FailurePlace, ...]
    """At most one in each file."""

    @property
    def name(self) -> str:
        return self.id.partition("::")[2] or self.id

    @property
    def places(self) -> tuple[FailurePlace, ...]:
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


def _locate(
    result: TestResult, opened: OpenedDocument, tests: TestsRun, passes: Counter[int]
) -> KnownFailure:
    def place(path: str, line: int) -> FailurePlace:
        return FailurePlace(opened.workspace.root / path, line, tests.texts[path])

    sources = tuple(place(path, line) for path, line in _source_lines(result, opened, passes).items())
    line = next((frame.line for frame in result.frames if frame.path == result.path), result.line)
    message = "\n".join([result.message, *result.values])
    return KnownFailure(result.id, message, place(result.path, line), sources)


class KnownFailures:
    """What is shown depends only on the last run of each open document, and not on the order of those runs."""

    def __init__(self) -> None:
        self._found: dict[Document, dict[_Key, KnownFailure]] = {}
        self._glanced: dict[Document, dict[_Key, KnownFailure]] = {}
        """Found ahead of a document's next run, which replaces them."""
        self._known: dict[_Key, KnownFailure] = {}

    def record_glance(self, opened: OpenedDocument, tests: TestsRun) -> None:
        found = (_locate(result, opened, tests, Counter()) for result in tests.run.having("failed"))
        self._glanced[opened.document] = {(opened.workspace.root, failure.id): failure for failure in found}
        self._merge()

    def record(self, opened: OpenedDocument, tests: TestsRun) -> list[KnownFailure]:
        """Take in a run of one file's tests, and return what failed in it."""
        run, root, path = tests.run, opened.workspace.root, opened.workspace.path
        loaded = {test.path for test in run.collected}
        unheard = {
            (home, name): failure
            for (home, name), failure in self._found.get(opened.document, {}).items()
            if name in run.unfinished or (run.unloaded and name.path not in loaded)
        }
        passes = Counter(line for result in run.having("passed") for line in result.executed.get(path, ()))
        found = [_locate(result, opened, tests, passes) for result in run.having("failed")]
        self._glanced.pop(opened.document, None)
        self._found[opened.document] = unheard | {(root, failure.id): failure for failure in found}
        self.forget(root, [result.id for result in run.having("passed")])
        return found

    def found_by(self, document: Document) -> bool:
        return bool(self._found.get(document))

    def by_line(self, document: Document) -> dict[int, list[KnownFailure]]:
        """The failures shown in a document, at the lines where they now are."""
        lines: defaultdict[int, list[KnownFailure]] = defaultdict(list)
        for failure in self._known.values():
            for line in {p.line_in(document.text) for p in failure.places if p.file == document.file}:
                lines[line].append(failure)
        return dict(lines)

    def any_of(self, root: Path, tests: list[str]) -> bool:
        return any((root, name) in self._known for name in tests)

    def forget(self, root: Path, tests: Iterable[str]) -> None:
        gone = {(root, name) for name in tests}
        for kept in (self._found, self._glanced):
            for document, found in kept.items():
                kept[document] = {key: failure for key, failure in found.items() if key not in gone}
        self._merge()

    def close(self, document: Document) -> bool:
        """Nothing keeps its failures true any more. Returns whether it had some."""
        had = self._found.pop(document, {}) | self._glanced.pop(document, {})
        self._merge()
        return bool(had)

    def _merge(self) -> None:
        """Each run watched one file, and so knows best where a test went wrong in that one."""
        views: defaultdict[_Key, list[tuple[Document, KnownFailure]]] = defaultdict(list)
        for document in sorted(self._found, key=lambda document: document.uri):
            for key, failure in (self._found[document] | self._glanced.get(document, {})).items():
                views[key].append((document, failure))
        self._known = {}
        for key, seen in sorted(views.items()):
            sources = {place.file: place for _, failure in seen for place in failure.sources}
            sources |= {p.file: p for document, f in seen for p in f.sources if p.file == document.file}
            self._known[key] = replace(seen[0][1], sources=tuple(sources.values()))
