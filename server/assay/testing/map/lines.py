"""The lines that a test ran, kept so that they stay true while the rest of their file changes.

They are what proves a change. Each function's are counted from its first line, and filed under a digest of its text.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from assay.core.results import TestResult
from assay.core.snapshot import digest_of
from assay.core.text import split_lines
from assay.execution.suite import Watched
from assay.testing.map.inputs import Inputs
from assay.testing.map.records import Footprint, Lines, code
from assay.workspace.import_index import source_of


class _Function(NamedTuple):
    path: str
    first: int
    last: int
    key: str


Places = dict[str, frozenset[int]]
Columns = dict[str, frozenset[tuple[int, int]]]


@dataclass(frozen=True)
class WatchedCode:
    watch: Mapping[str, Watched]
    """What was asked for, widened to whole functions."""
    functions: Mapping[str, _Function]
    """By their entries in a footprint."""
    import_keys: Mapping[str, str]
    """For each file, a digest of its text and of what is watched in it."""

    @classmethod
    def of(cls, inputs: Inputs, wanted: Mapping[str, Watched]) -> "WatchedCode":
        watch, functions = dict(wanted), dict[str, _Function]()
        for path, index in inputs.indexes(path for path in wanted if path.endswith(".py")).items():
            text, watched = split_lines(source_of(inputs.snapshot, path)), wanted[path]
            lines = set(watched.lines or ())
            for definition in (definition for definition in index.definitions if definition.kind != "class"):
                span = range(definition.first, definition.last + 1)
                if watched.lines is None or not watched.lines.isdisjoint(span):
                    crowded = sorted(line - span[0] for line in watched.crowded.intersection(span))
                    key = digest_of(repr((path, definition.name, text[span[0] - 1 : span[-1]], crowded)))[:12]
                    functions[code(path, definition.name)] = _Function(path, span[0], span[-1], key)
                    lines.update(span)
            watch[path] = Watched(None if watched.lines is None else frozenset(lines), watched.crowded)
        digests = inputs.snapshot.digests
        for path in (path for path in wanted if not path.endswith(".py")):  # A template is like one function.
            key = digest_of(repr((path, digests.get(path), sorted(wanted[path].crowded))))[:12]
            functions[f"read {path}"] = _Function(path, 1, max(wanted[path].crowded, default=1), key)
        keys = {
            path: digest_of(f"{digests.get(path)} {sorted(one.lines or ())}")[:12]
            for path, one in watch.items()
        }
        return cls(watch, functions, keys)

    def of_result(self, test: TestResult, footprint: Footprint) -> dict[str, Lines]:
        """`footprint` has what the test used through its fixtures too."""
        found: dict[str, Lines] = {}
        for path, first, last, key in (self.functions[entry] for entry in footprint & self.functions.keys()):
            ran = test.executed.get(path, frozenset[int]()).intersection(range(first, last + 1))
            lines = sorted(line - first for line in ran)
            columns = ((line - first, at) for line, at in test.columns.get(path, ()) if first <= line <= last)
            found[key] = Lines(tuple(lines), tuple(sorted(columns)))
        return found

    def restore(self, stored: Mapping[str, Lines], footprint: Footprint) -> tuple[Places, Columns] | None:
        """None if the test entered a function that was not watched then, or has been edited since."""
        places, columns = Places(), Columns()
        for path, first, _, key in (self.functions[entry] for entry in footprint & self.functions.keys()):
            if key not in stored:
                return None
            if lines := stored[key].lines:
                places[path] = places.get(path, frozenset[int]()).union(first + line for line in lines)
            if pairs := stored[key].columns:
                known = columns.get(path, frozenset[tuple[int, int]]())
                columns[path] = known.union((first + line, column) for line, column in pairs)
        return places, columns
