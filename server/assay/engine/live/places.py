"""The lines at which a failure is shown: one in the test, and at most one in each source file."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from assay.core.live import FailurePlace, KnownFailure
from assay.core.results import TestId, TestResult
from assay.engine.live.changes import OpenFiles
from assay.syntax.symbols import function_at
from assay.testing.map.records import TestMap, code


class Places:
    def __init__(self, root: Path, files: OpenFiles, test_map: TestMap) -> None:
        """The map says which functions the passing tests use. It may be empty."""
        self._root, self._files, self._map = root, files, test_map
        self._texts: dict[str, str] = {}
        self._passes: dict[str, int] = {}
        self._placed: dict[TestId, tuple[TestResult, KnownFailure]] = {}

    def of(self, test: TestResult) -> KnownFailure:
        """While a run goes on, it is asked about the same results again and again."""
        if test.id not in self._placed or self._placed[test.id][0] is not test:
            self._placed[test.id] = test, self.at(test, self.evident_lines(test) or self._suspect_line(test))
        return self._placed[test.id][1]

    def at(self, test: TestResult, sources: Mapping[str, int]) -> KnownFailure:
        line = next((frame.line for frame in test.frames if frame.path == test.path), test.line)
        places = tuple(self._place(path, sources[path]) for path in sorted(sources) if path != test.path)
        return KnownFailure(
            test.id, "\n".join([test.message, *test.values]), self._place(test.path, line), places
        )

    def evident_lines(self, test: TestResult) -> dict[str, int]:
        """Where it raised, and the changed lines that it ran."""
        files, lines = self._files, dict[str, int]()
        for path, changed in files.changed.items():
            if executed := test.executed.get(path):
                # Only the changed functions are watched, so even an unchanged line is in one of them.
                lines[path] = self._likeliest(test, path, executed & changed or executed)
        frames = [frame for frame in test.frames if not files.snapshot.is_test(frame.path)]
        return lines | {f.path: f.line for f in frames if f.path in files.paths or f.path == frames[-1].path}

    def _suspect_line(self, test: TestResult) -> dict[str, int]:
        """For a wrong result in code that nobody has changed, the one likeliest line of the open files."""
        best = [(path, self._likeliest(test, path, lines)) for path, lines in test.executed.items() if lines]
        return dict([max(sorted(best), key=lambda place: self._suspicion(test, *place))] if best else [])

    def _likeliest(self, test: TestResult, path: str, lines: Iterable[int]) -> int:
        return max(lines, key=lambda line: (self._suspicion(test, path, line), line))

    def _suspicion(self, test: TestResult, path: str, line: int) -> tuple[int, bool]:
        """First by how few passing tests use its function, and then by whether the failure names that."""
        function = function_at(self._text(path), line)
        name = function.name if function else ""
        if (entry := code(path, name)) not in self._passes:
            self._passes[entry] = sum(self._map.tests[t].status == "passed" for t in self._map.users([entry]))
        said = re.findall(r"\w+", " ".join([test.message, *(frame.code for frame in test.frames)]))
        return -self._passes[entry], name.rpartition(".")[2] in said

    def _text(self, path: str) -> str:
        if path not in self._texts:
            self._texts[path] = self._files.text(path)
        return self._texts[path]

    def _place(self, path: str, line: int) -> FailurePlace:
        return FailurePlace(self._root / path, line, self._text(path))
