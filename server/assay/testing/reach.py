"""Which tests are likeliest to notice a change. That decides what runs first, and never what is left out."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from os.path import commonprefix

from assay.core.change import Change
from assay.core.results import TestId
from assay.core.snapshot import Snapshot
from assay.core.task import Target
from assay.execution.suite import Suite, TestCase
from assay.syntax.statement_diff import SourceDiff, bound_names, source_diffs
from assay.testing.map.records import TestMap, code
from assay.testing.map.selection import Selection
from assay.testing.mentions import Unit, units_of
from assay.workspace.import_index import ImportIndex, module_name, source_of

_FEW_FILES = 20
_NEAREST_FILES = 4
_BYTES_A_SECOND = 50_000
"""The test files that a second of the budget has room for. A first import of them takes about half of it."""
_LARGE_BYTES = 1_000_000
_MOST_STEPS = 4
_QUICK_TO_COLLECT = 1.5
_OWN_TESTS = re.compile(r">>> |(?m:^(def test_|class Test))")


@dataclass(frozen=True)
class Reach:
    """Where a change starts."""

    paths: frozenset[str] = frozenset()
    functions: frozenset[tuple[str, str]] = frozenset()
    """Each as (path, qualified name). Classes and constants count too."""
    wide: frozenset[str] = frozenset()
    """Files of which any part may matter."""
    traced: frozenset[str] = frozenset()
    """Files of which every line is watched, though only `functions` decide which tests run."""

    def __or__(self, other: "Reach") -> "Reach":
        paths, functions = self.paths | other.paths, self.functions | other.functions
        return Reach(paths, functions, self.wide | other.wide, self.traced | other.traced)


def _reach_of(change: SourceDiff) -> Reach:
    outside = {name for changed in change.outside_functions for name in bound_names(changed.node)}
    return Reach(functions=frozenset((change.path, name) for name in change.functions | outside))


def reach_of_change(change: Change) -> Reach:
    return reduce(Reach.__or__, map(_reach_of, source_diffs(change)), Reach(frozenset(change.paths)))


def reach_of_targets(targets: Sequence[Target]) -> Reach:
    """A file that is only the last resort after its functions counts once a candidate really changes it."""
    named = frozenset((target.path, target.name) for target in targets if target.name)
    whole = {target.path for target in targets if target.kind == "file"} - {path for path, _ in named}
    return Reach(frozenset(target.path for target in targets), named, frozenset(whole))


def _leading_to(
    snapshot: Snapshot, words: Mapping[str, frozenset[str]], reach: Reach
) -> tuple[frozenset[str], frozenset[str]]:
    """The names in tests that lead to the change in the fewest steps, and the files on the way."""

    def units(path: str) -> tuple[Unit, ...]:
        return units_of(source_of(snapshot, path), snapshot.is_test(path))

    own = {name.rpartition(".")[2] for _, name in reach.functions}
    own.update(n for path, name in reach.functions for u in units(path) if u.name == name for n in u.gives)
    names, seen, files = set(own), set(own), set[str]()
    for _ in range(_MOST_STEPS):  # A private function is tested through its callers.
        paths = [path for path in words if not names.isdisjoint(words[path])]
        files.update(paths)
        for among in (
            [p for p in paths if snapshot.is_test(p)],
            [p for p in paths if not snapshot.is_test(p)],
        ):
            given = {n for p in among for u in units(p) if not names.isdisjoint(u.mentions) for n in u.gives}
            if given and snapshot.is_test(among[0]):
                return frozenset(own | given), frozenset(files)
            names = given - seen if given else names
        seen |= names
    return frozenset(own), frozenset(files)


def _nearest(files: Iterable[str], sources: frozenset[str], near: frozenset[str], most: int) -> list[str]:
    def distance(path: str) -> tuple[bool, bool, int, str]:
        namesake = any(module_name(source).strip("_") in module_name(path) for source in sources)
        depths = (len(commonprefix([path.split("/"), source.split("/")])) for source in sources)
        return not namesake, path not in near, -max(depths, default=0), path

    return sorted(files, key=distance)[:most]


def test_files(snapshot: Snapshot, prefix: str) -> dict[str, int]:
    """The size of each of a project's files that holds tests."""
    return {
        path: stamp[0]
        for path, stamp in snapshot.disk.stamps().items()
        if path.startswith(prefix)
        and re.search(r"(?<!conf)test[^/]*\.py$", path)
        and snapshot.is_test(path)
        and snapshot.has(path)
    }


def is_large(files: Mapping[str, int], limit: float = _LARGE_BYTES) -> bool:
    return len(files) > _FEW_FILES and sum(files.values()) > limit


def callers_of(test_map: TestMap, reach: Reach) -> set[TestId]:
    """The tests that the map has seen use the place."""
    entries = {code(path, name) for path, name in reach.functions}
    entries.update(f"{kind} {path}" for path in reach.paths for kind in ("read", "loaded"))
    if whole := tuple(code(path, "") for path in reach.wide):
        entries.update(entry for entry in test_map.entered if entry.startswith(whole))
    return test_map.users(entries)


def files_with_own_tests(snapshot: Snapshot, paths: Iterable[str]) -> frozenset[str]:
    """The source files among `paths` that hold doctests, or tests beside their code."""
    sources = (path for path in paths if path.endswith(".py") and not snapshot.is_test(path))
    return frozenset(path for path in sources if _OWN_TESTS.search(snapshot.get(path) or ""))


@dataclass(frozen=True)
class Nearby:
    """The tests near a place: by the map where it has seen any use the place, and otherwise by names."""

    snapshot: Snapshot
    index: ImportIndex
    selection: Selection
    reach: Reach
    files: Mapping[str, int]
    """The size of each of the project's test files."""
    most_files: int | None = None
    """If there is no time to load them all. That can reject an edit, but is too little to accept one."""

    @cached_property
    def _sources(self) -> frozenset[str]:
        return frozenset(path for path in self.reach.paths if path.endswith(".py"))

    @cached_property
    def _words(self) -> Mapping[str, frozenset[str]]:
        return self.index.dependents(self.snapshot, self._sources)

    @cached_property
    def relevant(self) -> frozenset[str]:
        """Files that may import what was changed."""
        return frozenset(self._words if self._sources == self.reach.paths else (*self._words, *self.files))

    @cached_property
    def callers(self) -> frozenset[TestId]:
        return frozenset(callers_of(self.selection.test_map, self.reach))

    @cached_property
    def _by_names(self) -> tuple[frozenset[str], frozenset[str]]:
        """The changed names with the nearest tests and fixtures that lead to them, and the files on the way."""
        if self.callers:
            return frozenset(name.rpartition(".")[2] for _, name in self.reach.functions), frozenset()
        return _leading_to(self.snapshot, self._words, self.reach)

    @cached_property
    def _nearest(self) -> Sequence[str]:
        return (
            _nearest(self.files, self._sources, self._by_names[1], self.most_files) if self.most_files else ()
        )

    @property
    def left_out(self) -> int:
        """So many test files there is no time even to load."""
        return len(self.files) - len(self._nearest) if self.most_files else 0

    @cached_property
    def suite(self) -> Suite:
        """A suite that is quick to collect is loaded whole, so that one collection serves every place in a file."""
        selection, sources = self.selection, self._sources
        suite = Suite(None, files_with_own_tests(self.snapshot, sources), sources)
        if self.most_files:
            return replace(suite, files=frozenset(self._nearest) | sources)
        by_file = selection.test_map.by_file
        if (
            selection.collects_everything
            or sum(one.seconds or 0 for one in by_file.values()) < _QUICK_TO_COLLECT
        ):
            return suite
        importers = (by_file[path].importer for path in sources if path in by_file)
        files = {test.path for test in (*self.callers, *selection.reasons)}
        files.update(selection.to_collect, selection.with_effects, sources, filter(None, importers))
        return replace(suite, files=frozenset(files.union(self._by_names[1] & self.files.keys())))

    def is_near(self, case: TestCase) -> bool:
        return case.id in self.callers or not self._by_names[0].isdisjoint(case.names)

    def distance(self, test: TestId) -> int:
        """For ordering the tests that are not near."""
        if test.path in self._nearest:
            return self._nearest.index(test.path)
        return 0 if test.path in self.relevant else 1

    def prepare(self) -> None:
        """Reads and parses many files, so that this can be done in a thread before the answers are wanted."""
        _ = self.suite, self._by_names


def find_nearby(
    snapshot: Snapshot,
    index: ImportIndex,
    selection: Selection,
    reach: Reach,
    prefix: str,
    seconds: float | None,
) -> Nearby:
    """`prefix` starts the paths of the project, and `seconds` is the budget of a run. None asks for a few files."""
    files, most = test_files(snapshot, prefix), None
    if seconds is None:
        most = _NEAREST_FILES
    elif not selection.test_map.tests and is_large(files, seconds * _BYTES_A_SECOND):
        most = _FEW_FILES  # The whole budget would go on imports, and not even the function's own tests would run.
    return Nearby(snapshot, index, selection, reach, files, most)
