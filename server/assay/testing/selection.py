"""Choosing the tests that could notice a change: by the test map, imports and names. It errs towards running a test."""

import ast
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from os.path import commonprefix

from assay.core.change import Change
from assay.core.roles import is_test_file
from assay.core.snapshot import Snapshot
from assay.core.task import Target
from assay.core.text import words_in
from assay.execution.suite import Suite, TestCase
from assay.syntax.statement_diff import SourceDiff, bound_names, source_diffs
from assay.testing.mentions import Unit, units_of
from assay.testing.testmap import Cover, TestMap
from assay.workspace.import_index import ImportIndex, module_name, source_of

_FEW_FILES = 20
"""With no more test files than this, all are loaded, so that a quick suite can be run whole."""
_NEAREST_FILES = 4
_BYTES_A_SECOND = 50_000
"""The test files that a second of the budget has room for. A first import of them takes about half of it."""
_REMEMBERS = re.compile(r"(?i)^global$|cache|memo|lazy|singleton|_instances?$")


@dataclass(frozen=True)
class Reach:
    """Where a change starts."""

    paths: frozenset[str] = frozenset()
    functions: frozenset[tuple[str, str]] = frozenset()
    """Each as (path, qualified name)."""
    wide: frozenset[str] = frozenset()
    """Files changed in a way that anything importing them could notice."""
    reshaped: bool = False
    """A signature, a decorator or a class was changed or added, which can show without any call."""

    only_near: bool = False
    """Load only the likeliest test files. That can reject an edit, but is too little to accept one."""

    def __or__(self, other: "Reach") -> "Reach":
        return Reach(
            self.paths | other.paths,
            self.functions | other.functions,
            self.wide | other.wide,
            self.reshaped or other.reshaped,
        )


def _reach_of(change: SourceDiff) -> Reach:
    known = set(words_in(change.old))
    # A new name that the file never used can change nothing that was there.
    wide = any(
        not (c.new and bound_names(c.node)) or bound_names(c.node) & known or "*" in bound_names(c.node)
        for c in change.outside_functions
    )
    classes = {c.node.name for c in change.written if isinstance(c.node, ast.ClassDef)}
    outside = (changed for changed in change.everything if not changed.scope.in_function)
    reshaped = any(not changed.new or changed.scope.name for changed in outside)
    named = frozenset((change.path, name) for name in change.functions | classes)
    return Reach(frozenset([change.path]), named, frozenset([change.path] if wide else []), reshaped)


def reach_of_change(change: Change) -> Reach:
    moved = frozenset(file.old_path for file in change.files if file.status in ("renamed", "deleted"))
    whole = Reach(frozenset(change.paths), wide=frozenset(path for path in moved if path.endswith(".py")))
    return reduce(Reach.__or__, map(_reach_of, source_diffs(change)), whole)


def reach_of_targets(targets: Sequence[Target]) -> Reach:
    """A file that is only the last resort after its functions counts once a candidate really changes it."""
    named = frozenset((target.path, target.name) for target in targets if target.name)
    whole = {target.path for target in targets if target.kind == "file"} - {path for path, _ in named}
    return Reach(frozenset(target.path for target in targets), named, frozenset(whole))


@dataclass
class Selection:
    suite: Suite
    everything: bool = False
    names: set[str] = field(default_factory=set[str])
    """Tests, functions, classes, fixtures and values that lead to the change."""
    files: set[str] = field(default_factory=set[str])
    """Files whose every test counts."""
    relevant: set[str] = field(default_factory=set[str])
    """Files that mention one of the names."""
    left_out: int = 0
    """At least so many test files could notice the change, but there is no time to load them."""
    nearest: list[str] = field(default_factory=list[str])
    """Those that are loaded then, nearest first."""

    near: frozenset[str] = frozenset()
    """The changed names, and whatever mentions one of them itself."""
    cover: Cover | None = None

    def place_of(self, path: str) -> int:
        return self.nearest.index(path) if path in self.nearest else 0

    def is_near(self, case: TestCase) -> bool:
        return not self.near.isdisjoint(case.names)

    def wants(self, case: TestCase) -> bool:
        if self.cover and case.id in self.cover.cleared:
            return self.is_near(case)
        if self.everything or case.id.path in self.files:
            return True
        return not self.names.isdisjoint(case.names) or bool(self.cover and case.id in self.cover.runs)


class _Closure:
    def __init__(self, snapshot: Snapshot, index: ImportIndex, words: Mapping[str, frozenset[str]]) -> None:
        self._snapshot, self._index, self._words = snapshot, index, words
        self.selection = Selection(Suite())
        self._pending: set[str] = set()
        self._read: dict[str, tuple[Unit, ...]] = {}
        self._spread: set[str] = set()
        self._inherited: set[str] = set()

    def _units(self, path: str) -> tuple[Unit, ...]:
        if path not in self._read:
            self._read[path] = units_of(source_of(self._snapshot, path), is_test_file(path))
        return self._read[path]

    def widen(self, path: str) -> None:
        if path not in self.selection.files:
            self.selection.files.update(self._index.dependents(self._snapshot, [path]))

    def start(self, path: str, name: str) -> None:
        units = [unit for unit in self._units(path) if unit.name == name]
        for unit in units or [Unit(frozenset(), frozenset([name.rpartition(".")[2]]), name)]:
            self._affect(path, unit)

    def _is_called_by_name(self, unit: Unit) -> bool:
        paths = (path for path, words in self._words.items() if not unit.gives.isdisjoint(words))
        return any(o is not unit and unit.gives & o.mentions for path in paths for o in self._units(path))

    def _take_heirs(self, path: str) -> None:
        """A file that imports a test file may inherit its tests."""
        pending = [path]
        while pending:
            if (name := module_name(pending.pop())) not in self._inherited:
                self._inherited.add(name)
                pending += [other for other, words in self._words.items() if name in words]
                self.selection.relevant.update(pending)

    def _affect(self, path: str, unit: Unit) -> None:
        self.selection.relevant.add(path)
        if not unit.gives or (unit.registered and not self._is_called_by_name(unit)):
            self.widen(path)
        # Tests all over a project share names such as test_empty, and hardly ever call each other.
        if is_test_file(path) and unit.name.rpartition(".")[2].startswith("test_"):
            self._take_heirs(path)
        else:
            self._pending |= unit.gives - self._spread
            self._spread |= unit.gives
        self.selection.names |= unit.gives

    def _coming(self) -> list[str]:
        return [path for path, words in self._words.items() if not self._pending.isdisjoint(words)]

    def step(self) -> list[tuple[str, Unit]]:
        """Take in whatever mentions a name that was added last, and return it."""
        paths, names, self._pending = self._coming(), self._pending, set()
        self.selection.relevant.update(paths)
        found = [(p, unit) for p in paths for unit in self._units(p) if not names.isdisjoint(unit.mentions)]
        for path, unit in found:
            self._affect(path, unit)
        return found

    def spread(self, are_too_many: Callable[[Iterable[str]], bool]) -> None:
        """Reading every file of a large project takes a minute, so it stops once they cannot all be loaded."""
        selection = self.selection
        while self._pending:
            selection.relevant.update(self._coming())
            if are_too_many(selection.relevant | selection.files):
                return
            self.step()


def _shared_depth(one: str, other: str) -> int:
    return len(commonprefix([one.split("/"), other.split("/")]))


def _nearest(files: Iterable[str], sources: frozenset[str], near: frozenset[str], most: int) -> list[str]:
    def distance(path: str) -> tuple[bool, bool, bool, int, str]:
        namesake = any(module_name(source).strip("_") in module_name(path) for source in sources)
        depth = max(_shared_depth(path, source) for source in sources)
        return not _holds_tests(path), not namesake, path not in near, -depth, path

    return sorted(files, key=distance)[:most]


def _holds_tests(path: str) -> bool:
    return is_test_file(path) and "test" in path.rpartition("/")[2] and not path.endswith("conftest.py")


def _cover(
    snapshot: Snapshot, index: ImportIndex, test_map: TestMap, reach: Reach, callers: list[tuple[str, Unit]]
) -> Cover | None:
    """The map knows calls. It cannot speak for code outside functions, or for a signature that others read."""
    if reach.wide or reach.reshaped:
        return None
    # Only the first test to come through a caller that remembers its answer runs what lies behind it.
    remembering = [(path, unit.name) for path, unit in callers if any(map(_REMEMBERS.search, unit.mentions))]
    return test_map.cover(
        snapshot, index, (f"{path}::{name}" for path, name in (*reach.functions, *remembering))
    )


def has_many_tests(snapshot: Snapshot, prefix: str) -> bool:
    return (
        sum(is_test_file(path) and path.startswith(prefix) for path in snapshot.python_files()) > _FEW_FILES
    )


def select(
    snapshot: Snapshot, index: ImportIndex, test_map: TestMap, reach: Reach, prefix: str, seconds: float
) -> Selection:
    """`prefix` starts the paths of the project whose tests are run, and `seconds` is the budget of a run."""
    sources = frozenset(path for path in reach.paths if path.endswith(".py"))
    extra = frozenset(
        p for p in sources if re.search(r">>> |(?m:^(def test_|class Test))", snapshot.get(p) or "")
    )
    extra = frozenset(path for path in extra if not is_test_file(path))
    if not sources or sources != reach.paths:
        return Selection(Suite(None, extra, sources), everything=True)
    words = index.dependents(snapshot, sources)
    closure = _Closure(snapshot, index, words)
    for path in reach.wide:
        closure.widen(path)
    for path, name in reach.functions:
        closure.start(path, name)
    selection = closure.selection
    own, callers = set(selection.names), closure.step()
    # A private function is tested through its callers.
    while callers and not any(is_test_file(path) for path, _ in callers) and (further := closure.step()):
        callers += further
    selection.near = frozenset(own.union(*(unit.gives for path, unit in callers if is_test_file(path))))
    cover = selection.cover = _cover(snapshot, index, test_map, reach, callers)
    cleared = cover.cleared_files if cover else frozenset[str]()
    near_files, near_names = frozenset(selection.relevant), set(selection.names)
    stamps = snapshot.disk.stamps()

    def to_load(paths: Iterable[str]) -> set[str]:
        return {p for p in paths if _holds_tests(p) and p.startswith(prefix) and p not in cleared}

    def are_too_many(paths: Iterable[str]) -> bool:
        sizes = [stamps[path][0] for path in to_load(paths) if path in stamps]
        return len(sizes) > _FEW_FILES and sum(sizes) > seconds * _BYTES_A_SECOND

    if not reach.only_near and (not cover or any(_holds_tests(p) and p not in cleared for p in words)):
        closure.spread(are_too_many)
    files = near_files | (selection.relevant | selection.files) - cleared
    files |= {test.partition("::")[0] for test in (cover.runs if cover else ())}
    if reach.only_near and len(files) > _FEW_FILES:
        files = frozenset(_nearest(files, sources, near_files, _NEAREST_FILES))
    elif are_too_many(files):
        # The whole budget would go on imports, and not even the function's own tests would run.
        selection.left_out = len(to_load(files)) - _FEW_FILES
        selection.nearest = _nearest(to_load(files), sources, near_files, _FEW_FILES)
        files, selection.names = frozenset(selection.nearest), near_names
    few = not has_many_tests(snapshot, prefix)
    selection.suite = Suite(None if few else frozenset(files | sources), extra, sources)
    return selection
