"""Which tests are likeliest to notice a change. That decides what runs first, and never what is left out."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from os.path import commonprefix

from assay.core.change import Change
from assay.core.results import TestId
from assay.core.snapshot import Snapshot
from assay.core.task import Target
from assay.execution.suite import Suite, TestCase
from assay.syntax.statement_diff import SourceDiff, bound_names, source_diffs
from assay.testing.inputs import code, read
from assay.testing.mentions import Unit, units_of
from assay.testing.testmap import TestMap
from assay.workspace.import_index import ImportIndex, module_name, source_of

_FEW_FILES = 20
_NEAREST_FILES = 4
_BYTES_A_SECOND = 50_000
"""The test files that a second of the budget has room for. A first import of them takes about half of it."""
_LARGE_BYTES = 1_000_000
_MOST_STEPS = 4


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


@dataclass(frozen=True)
class Selection:
    suite: Suite
    relevant: frozenset[str] = frozenset()
    """Files that may import what was changed."""
    names: frozenset[str] = frozenset()
    """The changed names, and the nearest tests and fixtures that lead to one of them."""
    callers: frozenset[TestId] = frozenset()
    """The tests that the map has seen use what was changed."""
    left_out: int = 0
    """So many test files there is no time even to load."""
    nearest: Sequence[str] = ()
    """Those that are loaded then, nearest first."""

    def is_near(self, case: TestCase) -> bool:
        return case.id in self.callers or not self.names.isdisjoint(case.names)

    def distance(self, test: TestId) -> int:
        """For ordering the tests that are not near."""
        return self.nearest.index(test.path) if test.path in self.nearest else test.path not in self.relevant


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
    names = {*(code(path, name) for path, name in reach.functions), *map(read, reach.paths)}
    whole = tuple(code(path) for path in reach.wide)
    names.update(name for name, _ in test_map.inputs if name.startswith(whole) and name not in whole)
    return test_map.users(names)


def select(
    snapshot: Snapshot,
    index: ImportIndex,
    test_map: TestMap,
    reach: Reach,
    prefix: str,
    seconds: float,
    only_near: bool = False,
) -> Selection:
    """`prefix` starts the paths of the project whose tests are run, and `seconds` is the budget of a run.

    With `only_near`, only a few files are loaded. That can reject an edit, but is too little to accept one.
    """
    sources = frozenset(path for path in reach.paths if path.endswith(".py"))
    own_tests = re.compile(r">>> |(?m:^(def test_|class Test))")
    extra = frozenset(
        p for p in sources if not snapshot.is_test(p) and own_tests.search(snapshot.get(p) or "")
    )
    words, files = index.dependents(snapshot, sources), test_files(snapshot, prefix)
    relevant = frozenset(words if sources == reach.paths else (*words, *files))
    callers = frozenset(callers_of(test_map, reach))
    names, on_the_way = frozenset(name.rpartition(".")[2] for _, name in reach.functions), frozenset[str]()
    if not callers:
        names, on_the_way = _leading_to(snapshot, words, reach)
    if only_near or (not test_map.tests and is_large(files, seconds * _BYTES_A_SECOND)):
        # The whole budget would go on imports, and not even the function's own tests would run.
        nearest = _nearest(files, sources, on_the_way, _NEAREST_FILES if only_near else _FEW_FILES)
        suite = Suite(frozenset(nearest) | sources, extra, sources)
        return Selection(suite, relevant, names, callers, len(files) - len(nearest), nearest)
    return Selection(Suite(None, extra, sources, record=True), relevant, names, callers)
