"""Which stored results still hold on a snapshot, and why each of the other tests must run."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from assay.core.results import TestId
from assay.syntax.definitions import Definition, Index
from assay.syntax.mentions import Tokens, token
from assay.testing.map.edits import EditMarker
from assay.testing.map.impact import Impact
from assay.testing.map.inputs import Inputs
from assay.testing.map.records import TestMap
from assay.workspace.import_index import module_name

NOTHING_RECORDED = "nothing is recorded for this project and these packages yet"

_FOUND_BY_NAME = re.compile(r"\.?pytest\.(ini|toml)|pyproject\.toml|tox\.ini|setup\.cfg")
"""The test runner looks for these, so a new one matters though nothing has read it."""
_READ_UNSEEN = re.compile(r"(site|user)customize\.py|.*\.(pth|so|pyd|dll|dylib)")
_MOST_SPANS = 24
"""Watching a span of statements for its effects takes two looks at the heap."""
_VERBS = {
    "variable": "the variable {} changed",
    "variables": "it goes through the variables, and one changed",
    "measured": "{} changed, and it looks at the size or the time of that file",
    "sought": "{} was added or removed",
    "missing": "a module {} was added or removed",
    "listed": "the folder {} has other files",
    "scanned": "a file in the folder {} changed",
    "program": "it starts another program, and a variable changed or a file was added or removed",
    "unnamed": "it asks for a file by a private name, and a file was added or removed",
    "anything": "it does work that cannot be followed",
}


@dataclass(frozen=True)
class Differences:
    """Between the files and inputs of some earlier snapshot, and those of the present one."""

    added: frozenset[str]
    deleted: frozenset[str]
    modified: frozenset[str]
    values: frozenset[str]
    """The entries whose inputs have another digest."""
    old: Mapping[str, Index]
    """The earlier indexes of the files that differ."""

    @property
    def paths(self) -> frozenset[str]:
        return self.added | self.deleted | self.modified


def differences(
    test_map: TestMap,
    now: Inputs,
    files: Mapping[str, str],
    value: Callable[[str], str],
    old: Mapping[str, Index],
) -> Differences:
    """`files`, `value` and `old` describe the earlier snapshot."""
    present = now.snapshot.digests
    return Differences(
        frozenset(present.keys() - files.keys()),
        frozenset(files.keys() - present.keys()),
        frozenset(path for path, _ in files.items() - present.items() if path in present),
        frozenset(entry for entry in test_map.values if value(entry) != now.value(entry)),
        old,
    )


@dataclass(frozen=True, eq=False)
class Selection:
    test_map: TestMap
    impact: Impact
    differences: Differences
    indexes: Mapping[str, Index]
    whole_suite: str = ""
    """Why every test must run, if so."""
    affected: Mapping[TestId, str] = field(default_factory=dict[TestId, str])
    """The known tests that may fare otherwise than the map says, each with the reason."""

    @cached_property
    def reasons(self) -> Mapping[TestId, str]:
        """The known tests to run. A failure is never reused."""
        again = {
            test: "it has no result yet" if record.stale else "it failed before"
            for test, record in self.test_map.tests.items()
            if record.stale or record.status in ("failed", "blocked")
        }
        deleted = self.differences.deleted
        return {test: why for test, why in (again | dict(self.affected)).items() if test.path not in deleted}

    def status(self, test: TestId) -> str | None:
        """How the test fared, if its stored result still holds."""
        record = self.test_map.tests.get(test)
        holds = record and not (self.whole_suite or record.stale or test in self.affected)
        return record.status if record and holds else None

    def _importers_of(self, paths: Iterable[str]) -> frozenset[str]:
        by_file = self.test_map.by_file
        importers = (by_file[path].importer for path in paths if path in by_file)
        return frozenset(filter(None, importers)) - self.differences.deleted

    @cached_property
    def to_collect(self) -> frozenset[str]:
        """Files to load even if none of their known tests runs: for new tests, and to import what has changed."""
        return self.to_list | self._importers_of(self.impact.statements)

    @property
    def imports_alike(self) -> bool:
        """Whether loading the suite does what it did for the map, as it does if only the bodies of functions differ."""
        return not (self.collects_everything or self.to_list or any(self.impact.statements.values()))

    @cached_property
    def to_list(self) -> frozenset[str]:
        """Files that may hold other tests than the map lists."""
        by_file, differences = self.test_map.by_file, self.differences
        known = {path for path, records in by_file.items() if records.seconds is not None}
        folders = tuple(one.lstrip("/") for one in self.impact.to_collect if one.endswith("/"))
        new_names = {path.rpartition("/")[2] for path in differences.added} - {"__init__.py"}
        files = {
            *(path for path in known if path.startswith(folders) or path in differences.modified),
            *(one for one in self.impact.to_collect if not one.endswith("/")),
            *self.impact.whole_files,
            *self.test_map.unloaded,
            *self._importers_of(path for path, affected in self.impact.statements.items() if affected),
            # Only the runner knows whether a new file holds tests.
            *differences.added,
            # Two test files of one name may clash as modules.
            *(path for path in known if path.rpartition("/")[2] in new_names),
            *(path for path in differences.modified if path.endswith(".py") and path not in by_file),
        }
        return frozenset(files - differences.deleted)

    @property
    def collects_everything(self) -> bool:
        """A conftest.py that has changed may now let in a file that no run has seen."""
        return bool(self.whole_suite) or any(one.endswith("/") for one in self.impact.to_collect)

    @property
    def needs_a_run(self) -> bool:
        return bool(self.collects_everything or self.reasons or self.to_collect or self.impact.statements)

    @cached_property
    def with_effects(self) -> frozenset[str]:
        """Test files whose import acts on something else, and which any test may therefore need.

        A module that registers something does so when the first test file imports it.
        """
        found = set[str]()
        for path, records in self.test_map.by_file.items():
            has_effects = path in self.indexes and self.indexes[path].has_effects
            if records.tests and has_effects:
                found.add(path)
            elif records.importer and not records.tests and (has_effects or records.calls_the_project):
                found.add(records.importer)
        return frozenset(found - self.differences.deleted)

    def effects_in(
        self, indexes: Mapping[str, Index], as_removed: bool = False
    ) -> frozenset[tuple[str, int, int]]:
        """The spans of the affected statements that may do more than bind names, in some version of their files.

        `as_removed` asks for those whose effects could be missed if they were gone. A test file's own functions and
        classes are not: whatever they register is for its own tests, which show it.
        """
        spans = {
            path: list(_spans(indexes[path], affected, partial(self._is_harmless, path, as_removed)))
            for path, affected in self.impact.statements.items()
            if path in indexes
        }
        if sum(map(len, spans.values())) > _MOST_SPANS:
            spans = {path: [(some[0][0], some[-1][1])] for path, some in spans.items() if some}
        return frozenset((path, first, last) for path, some in spans.items() for first, last in some)

    @cached_property
    def _never_imported(self) -> Tokens:
        """The mentions of the workspace's modules that collecting the suite has not imported so far."""
        by_file = self.test_map.by_file
        paths = [path for path in by_file if by_file[path].importer is not None]
        imported = {name for path in paths for name in path.removesuffix(".py").split("/")}
        return frozenset(token(f"module {name}") for name in self.impact.own_modules - imported)

    def _is_harmless(self, path: str, as_removed: bool, definition: Definition) -> bool:
        """An import has effects only if it is the first of a module, and the affected statements there are watched."""
        if definition.kind != "import":
            return as_removed and definition.kind != "statement" and self.impact.is_test_file(path)
        if self.impact.is_test_file(path) and not as_removed:
            return self._never_imported.isdisjoint(definition.at_import)
        return not self.impact.imports_own_module(path, definition)

    def widened(self) -> "Selection":
        """After more has been marked in its impact."""
        impact = self.impact.spread()
        return replace(self, whole_suite=impact.whole_suite, affected=_affected(self.test_map, impact))


def _spans(
    index: Index, affected: Mapping[str, Definition], is_harmless: Callable[[Definition], bool]
) -> Iterator[tuple[int, int]]:
    span: tuple[int, int] | None = None
    for definition in (definition for definition in index.definitions if not definition.owner):
        if definition.name in affected and affected[definition.name].acts and not is_harmless(definition):
            span = (span[0] if span else definition.first, definition.last)
        elif span and definition.first > span[1]:
            yield span
            span = None
    if span:
        yield span


def _affected(test_map: TestMap, impact: Impact) -> dict[TestId, str]:
    entries, found = frozenset(impact.entries), dict[TestId, str]()
    for path, records in test_map.by_file.items():
        if path in impact.whole_files:
            found.update(dict.fromkeys(records.tests, impact.whole_files[path]))
        elif records.tests and not entries.isdisjoint(records.entered):
            for test, record in records.tests.items():
                if hits := entries & record.footprint:
                    found[test] = impact.entries[min(hits)]
    # A library may keep what it has read of a file, and then later tests use the file without opening it.
    for entry in (entry for entry in entries if entry.startswith("loaded ")):
        places = [test_map.places.get(test, 0) for test in test_map.users([entry])]
        for test in test_map.order[min(places, default=0) :]:
            found.setdefault(test, f"{impact.entries[entry]}, and a library may have kept its content")
    return found


def _unfollowable(test_map: TestMap, changes: Differences, now: Inputs) -> Iterable[str]:
    """Reasons to run every test, for changes whose users no footprint shows."""
    snapshot = now.snapshot
    for path in sorted(changes.paths):
        folder, _, name = path.rpartition("/")
        is_new = path in changes.added
        if _READ_UNSEEN.fullmatch(name) or (_FOUND_BY_NAME.fullmatch(name) and is_new):
            yield f"{path} changed"
        elif is_new and name.endswith(".py") and not snapshot.has(f"{folder}/__init__.py".lstrip("/")):
            if module_name(path) in now.packages.libraries or module_name(path) in sys.stdlib_module_names:
                yield f"{path} may hide an installed module"
        elif not (test_map.sees_native or name.endswith(".py") or f"read {path}" in test_map.values):
            is_data = snapshot.role(path) in ("data", "test")
            if is_data and not snapshot.disk.is_ignored(path):
                yield f"{path} changed, and native code may read it"


def select(test_map: TestMap, changes: Differences, now: Inputs, indexes: Mapping[str, Index]) -> Selection:
    """`indexes` are the present ones, of the files that the map has seen run and of new files of tests."""
    impact = Impact(test_map, indexes, now.modules, now.packages.libraries)
    if not test_map.by_file:
        impact.run_everything(NOTHING_RECORDED)
    if test_map.foreign:
        impact.run_everything("the imported results are of another Python, platform or set of packages")
    for why in _unfollowable(test_map, changes, now):
        impact.run_everything(why)
    for entry in sorted(changes.values):
        kind, _, name = entry.partition(" ")
        impact.affect(entry, _VERBS.get(kind, "{} changed").format(name))
        if kind == "outside" and name.endswith(".py"):  # Its functions are not followed.
            impact.run_everything(f"{name} changed, outside the workspace")
        if kind == "learnt":  # The audit saw this file break a test, by a route that went unseen.
            impact.run_everything(f"{name} changed, and the audit has seen that break a test unnoticed")
    edits = EditMarker(impact)
    for path in sorted(path for path in changes.paths if path.endswith(".py")):
        is_known = path in test_map.by_file
        if (
            is_known
            and path not in changes.added
            and (path not in changes.old or path not in indexes and path not in changes.deleted)
        ):
            impact.run_everything(f"the two versions of {path} cannot be compared")
        elif is_known or (path in changes.added and path.endswith("conftest.py")):
            edits.compare(path, changes.old.get(path), indexes.get(path))
        else:
            if path in changes.added:
                edits.add_module(path)
            if path in indexes:
                edits.add_test_file(path)
    return Selection(test_map, impact, changes, indexes).widened()


def select_against_the_map(test_map: TestMap, now: Inputs) -> Selection:
    """What must run on a snapshot, given a map that was made on any other."""
    changed = [
        path for path in test_map.by_file if test_map.files.get(path) != now.snapshot.digests.get(path)
    ]
    stored = now.store.indexes(test_map.files[path] for path in changed if path in test_map.files)
    old = {path: stored[test_map.files[path]] for path in changed if test_map.files.get(path) in stored}
    changes = differences(test_map, now, test_map.files, test_map.values.__getitem__, old)
    return select(test_map, changes, now, _present_indexes(test_map, changes, now))


def select_between(test_map: TestMap, before: Inputs, now: Inputs) -> Selection:
    """The tests that could notice the difference between two snapshots, whichever one the map was made on."""
    files = before.snapshot.digests
    changed = [path for path in test_map.by_file if files.get(path) != now.snapshot.digests.get(path)]
    changes = differences(test_map, now, files, before.value, before.indexes(changed))
    return select(test_map, changes, now, _present_indexes(test_map, changes, now))


def _present_indexes(test_map: TestMap, changes: Differences, now: Inputs) -> dict[str, Index]:
    new_tests = (path for path in changes.added | changes.modified if now.snapshot.is_test(path))
    paths = [*test_map.by_file, *new_tests, *(path for path in changes.added if path.endswith("conftest.py"))]
    return now.indexes(path for path in paths if path.endswith(".py"))
