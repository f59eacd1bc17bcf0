"""Which tests bear on which through the state that they leave behind. These rules run nothing.

A run of part of a suite differs from the whole in two ways. A test that runs may lack what an earlier one left, so
those *writers* are run with it. And a test that is left out may have been spoilt by what one that ran now leaves, so
where that differs, the later *readers* run too.

Nearly every suite has a few cells that most of its tests change, such as a counter or a table of compiled patterns.
Following those would always run everything. Such a *scratch* cell has been seen with many values while the tests
passed, so it is passed over, and left to the audit.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from assay.core.results import Cell, TestId, TestRun
from assay.testing.map.records import Batch, Footprint
from assay.testing.map.selection import Selection

SERVICES = {"services/": Cell("a service", ("library",), None, "value")}
"""What tests leave in a database server cannot be seen, so it always counts as different."""

_SCRATCH_BATCHES, _SCRATCH_SECONDS, _SCRATCH_SHARE = 8, 1.0, 0.1
"""A cell is scratch if so many batches or tests change it, and they take both this long and this share of the suite."""


class Write(NamedTuple):
    name: str
    cell: Cell
    tests: Sequence[TestId]
    """Those that ran since the look before. One of them changed the cell."""

    @property
    def is_the_projects(self) -> bool:
        """The state of a library or of the process could be read by any test."""
        return {"library", "process"}.isdisjoint(self.cell.owners)


def writes_of(run: TestRun, resolve: Callable[[Cell], Cell]) -> list[Write]:
    """In the order of the run."""
    found, since = list[Write](), list[TestId]()
    for test in run.results.values():
        if test.id.is_file or test.id in run.loaded.guests:
            continue
        since.append(test.id)
        if test.left is not None:
            cells = {**test.left, **(SERVICES if run.loaded.used_services else {})}
            found += (Write(name, resolve(cell), since) for name, cell in cells.items())
            since = []
    return found


def differing(these: Iterable[Write], those: Iterable[Write]) -> set[str]:
    """The cells that two runs of the same tests did not take through the same values."""
    values: defaultdict[str, tuple[list[str | None], list[str | None]]] = defaultdict(lambda: ([], []))
    for side, writes in enumerate((these, those)):
        for write in writes:
            values[write.name][side].append(write.cell.digest)
    return {name for name, (one, other) in values.items() if one != other or None in one}


def converging(these: Iterable[Write], those: Iterable[Write]) -> dict[str, TestId]:
    """The cells that two runs end up leaving alike, each with the test after which they are.

    A class may freeze the clock, otherwise in every run. Its teardown undoes that, so no later test can tell.
    """
    ours, theirs = ({w.name: (w.cell.digest, w.tests[-1]) for w in writes} for writes in (these, those))
    return {
        name: test for name, (digest, test) in ours.items() if digest and theirs.get(name) == (digest, test)
    }


@lru_cache(maxsize=1024)
def files_in(footprint: Footprint) -> frozenset[str]:
    """Those whose code it has entered."""
    return frozenset(entry[5:].partition("::")[0] for entry in footprint if entry.startswith("code "))


def _container(name: str) -> str:
    return name.partition("/")[0]


@dataclass(frozen=True)
class SharedState:
    selection: Selection

    @cached_property
    def recorded(self) -> Mapping[str, list[Write]]:
        """Each cell's writes in the map, in the suite's order."""
        test_map = self.selection.test_map
        batches: dict[str, tuple[Batch, list[TestId]]] = {}
        for test in test_map.order:
            if (record := test_map.tests.get(test)) and record.batch:
                batches.setdefault(record.batch.name, (record.batch, []))[1].append(test)
        found: defaultdict[str, list[Write]] = defaultdict(list)
        for batch, tests in batches.values():
            for name, cell in batch.cells.items():
                found[name].append(Write(name, cell, self._able_to_write(cell, tests) or tests))
        return found

    def test_files_holding(self, cell: Cell) -> list[str]:
        """Empty unless the names of test files are the only way to the cell."""
        kinds = {"global": 2, "member": 3}
        files = [owner.split(" ", kinds.get(owner.partition(" ")[0], 0))[-1] for owner in cell.owners]
        return files if all(map(self.selection.impact.is_test_file, files)) else []

    def _able_to_write(self, cell: Cell, batch: list[TestId]) -> list[TestId]:
        """Those of a batch that may have changed the cell, where a footprint shows that at a glance."""
        records = self.selection.test_map.tests
        if draws := [owner for owner in cell.owners if owner.startswith("draws ")]:
            return [test for test in batch if not records[test].footprint.isdisjoint(draws)]
        if files := self.test_files_holding(cell):
            by_file = self.selection.test_map.by_file
            entering = {
                path
                for path in {test.path for test in batch}
                if not files_in(by_file[path].entered).isdisjoint(files)
            }
            return [test for test in batch if test.path in entering or test.path in files]
        return batch

    @cached_property
    def _busy(self) -> frozenset[str]:
        """Scratch cells, and the dictionaries that as many batches add keys to."""
        test_map = self.selection.test_map
        least = max(_SCRATCH_SECONDS, _SCRATCH_SHARE * test_map.seconds(test_map.order))
        writers: defaultdict[str, dict[TestId, Sequence[TestId]]] = defaultdict(dict)
        for name, writes in self.recorded.items():
            for write in writes:
                writers[name][write.tests[0]] = writers[_container(name)][write.tests[0]] = write.tests
        renewed = [w for writes in self.recorded.values() for w in writes if w.cell.kind == "renewed"]
        often = {name for name, batches in writers.items() if len(batches) >= _SCRATCH_BATCHES}
        often.update(write.name for write in renewed)
        costly = {name for name in often if sum(map(test_map.seconds, writers[name].values())) > least}
        return frozenset(
            costly | {write.name for write in renewed if self._is_stored_by_a_fixture(write.cell)}
        )

    def _is_stored_by_a_fixture(self, cell: Cell) -> bool:
        """Something too large to compare, such as the application, that each test of a class finds in that class."""
        is_in_a_class = any(owner.startswith("member ") for owner in cell.owners)
        return cell.digest is None and is_in_a_class and bool(self.test_files_holding(cell))

    def is_scratch(self, write: Write) -> bool:
        """The value of a cache matters however many tests use it, since changed code may have computed it."""
        return write.name in self._busy and write.cell.kind != "cache" and write.name not in SERVICES

    def is_one_more_key(self, write: Write) -> bool:
        return write.cell.kind == "added" and _container(write.name) in self._busy

    def recorded_for(self, tests: Collection[TestId]) -> list[Write]:
        """What these tests may have left when they last ran, and may now leave otherwise."""
        writes = (write for writes in self.recorded.values() for write in writes)
        return [
            write
            for write in writes
            if not (self.is_scratch(write) or self.is_one_more_key(write))
            and any(t in tests for t in write.tests)
        ]

    def leading_to_the_same(self, write: Write, places: Mapping[TestId, int], end: int) -> list[Write]:
        """The map's writes of the cell up to the place `end`, if the last of them leaves the same value."""
        earlier = [old for old in self.recorded.get(write.name, ()) if places.get(old.tests[0], -1) <= end]
        is_same = earlier and write.cell.digest is not None and earlier[-1].cell.digest == write.cell.digest
        return earlier if is_same else []

    def unexplained(
        self,
        now: Sequence[Write],
        affected: Collection[TestId],
        ran: set[TestId],
        places: Mapping[TestId, int],
    ) -> list[Write]:
        """What a run left that the map does not have at that point of the suite, and what it no longer left.

        An equal value is not enough if an earlier writer was left out. A test that now appends what that one
        appended leaves the same list alone, and a longer one in the whole suite.
        """
        known = self.selection.test_map.tests

        def is_unchanged(write: Write) -> bool:
            return all(test in known and test not in affected for test in write.tests)

        def is_as_recorded(write: Write) -> bool:
            earlier = self.leading_to_the_same(write, places, places.get(write.tests[-1], len(places)))
            return bool(earlier) and (
                is_unchanged(write)
                or self.is_one_more_key(write)
                or all(ran.issuperset(old.tests) for old in earlier)
            )

        def is_harmless(write: Write) -> bool:
            # A test that is not affected adds keys to a cache whenever it is the first to need them.
            is_explained = write.name not in self.recorded or is_unchanged(write)
            return self.is_scratch(write) or (self.is_one_more_key(write) and is_explained)

        again = {(write.name, write.cell.digest) for write in now}
        gone = (
            write for write in self.recorded_for(affected) if (write.name, write.cell.digest) not in again
        )
        return [*(write for write in now if not (is_harmless(write) or is_as_recorded(write))), *gone]

    def may_leave_state(self, tests: Iterable[TestId]) -> bool:
        """Apart from the others they may also fill a cache that, in the whole suite, an earlier test fills."""
        known = self.selection.test_map.tests
        batches = {batch.name: batch for test in tests if test in known and (batch := known[test].batch)}
        cells = (item for batch in batches.values() for item in batch.cells.items())
        return any(not self.is_scratch(Write(name, cell, ())) for name, cell in cells)

    @cached_property
    def has_a_busy_cache(self) -> bool:
        """One that most tests add keys to. Part of the suite then always leaves what only the base can explain."""
        return any(self.is_one_more_key(writes[0]) for writes in self.recorded.values())

    def without_mere_keys(
        self, writes: Iterable[Write], head: Iterable[Write], base: Iterable[Write]
    ) -> list[Write]:
        """Of a cache that most tests add to, a key matters only if the change has altered its value.

        That takes a key which both sides add. And the base must give it the value that the map has, or else the value
        depends on which tests ran before, and says nothing about the change.
        """
        on_head, on_base = {write.name for write in head}, {write.name: write.cell.digest for write in base}

        def is_altered(name: str) -> bool:
            recorded = {write.cell.digest for write in self.recorded.get(name, ())}
            return name in on_head and name in on_base and on_base[name] in recorded

        return [write for write in writes if not self.is_one_more_key(write) or is_altered(write.name)]

    def due_to_the_change(
        self, unchanged: set[TestId], order: Sequence[TestId], writes: Sequence[Write]
    ) -> list[Write]:
        """Leave out what only `unchanged` tests wrote, unless they could have read one of the other writes.

        Such a test may still leave another value in each run, such as the time, but the change is not the cause.
        """
        others = list(writes)
        found: list[Write] = []
        while more := [write for write in others if not unchanged.issuperset(write.tests)]:
            found += more
            others = [write for write in others if unchanged.issuperset(write.tests)]
            if others:
                unchanged = unchanged - self.readers(more, order).keys()
        return found

    def readers(self, writes: Sequence[Write], order: Sequence[TestId]) -> dict[TestId, str]:
        """The tests that come after these writes and could read them, each with the reason."""
        places, found = {test: number for number, test in enumerate(order)}, dict[TestId, str]()
        test_map = self.selection.test_map

        def place_of(test: TestId) -> int:
            """A test that is gone stood after the last one before it that is still there."""
            earlier = test_map.order[: test_map.places.get(test, 0)]
            return (
                places[test] if test in places else next((places[t] for t in earlier[::-1] if t in places), 0)
            )

        by_owners: dict[tuple[bool, bool], list[Write]] = defaultdict(list)
        for write in writes:
            if write.cell.kind == "generator" and write.name in self.recorded:
                # Drawing a number changes a generator, so its readers are known exactly.
                users = (test for old in self.recorded[write.name] for test in old.tests)
                found.update(
                    dict.fromkeys(users, f"it draws from {write.cell.title}, as a test that ran does")
                )
            else:
                by_owners["process" in write.cell.owners, "library" in write.cell.owners].append(write)
        for group in by_owners.values():
            impact = self.selection.impact.fresh()
            for write in group:
                impact.mark_state(
                    write.cell, f"a test that ran may leave {write.cell.title} otherwise", False
                )
            reached = Selection(self.selection.test_map, impact, self.selection.differences, {}).widened()
            for test in order[min(place_of(write.tests[0]) for write in group) :]:
                if why := reached.whole_suite or reached.affected.get(test):
                    found.setdefault(test, why)
        return {test: why for test, why in found.items() if test in places}

    def writers(self, writes: Iterable[Write]) -> set[TestId]:
        """Every test that the map has seen change the same cells."""
        return {test for write in writes for old in self.recorded.get(write.name, ()) for test in old.tests}
