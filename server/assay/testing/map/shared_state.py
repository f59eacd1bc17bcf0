"""Which tests bear on which through the state that they leave behind. These rules run nothing.

A run of part of a suite differs from the whole in two ways. A test that runs may lack what an earlier one left, so
those *writers* are run with it. And a test that is left out may have been spoilt by what one that ran now leaves, so
where that differs, the later *readers* run too.

Nearly every suite has a few cells that most of its tests change, such as a counter or a table of compiled patterns.
Following those would always run everything. Such a *scratch* cell has been seen with many values while the tests
passed, so it is passed over, and left to the audit.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from assay.core.results import Cell, TestId, TestRun
from assay.syntax.definitions import Tokens, token
from assay.testing.map.records import Batch, Footprint, code
from assay.testing.map.selection import Selection

SERVICES = {"services/": Cell("a service", ("library",), None, "value")}
"""What tests leave in a database server cannot be seen, so it always counts as different."""

_SCRATCH_BATCHES, _SCRATCH_SECONDS, _SCRATCH_SHARE = 8, 1.0, 0.1
"""A cell is scratch if so many batches change it, and running them takes both this long and this share of the suite."""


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


def _container(name: str) -> str:
    return name.partition("/")[0]


@dataclass(frozen=True)
class SharedState:
    selection: Selection

    @cached_property
    def _recorded(self) -> Mapping[str, list[Write]]:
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

    def _test_files_holding(self, cell: Cell) -> list[str]:
        """Empty unless the names of test files are the only way to the cell."""
        kinds = {"global": 2, "member": 3}
        files = [owner.split(" ", kinds.get(owner.partition(" ")[0], 0))[-1] for owner in cell.owners]
        return files if all(map(self.selection.impact.is_test_file, files)) else []

    def _able_to_write(self, cell: Cell, batch: list[TestId]) -> list[TestId]:
        """Those of a batch that may have changed the cell, where a footprint shows that at a glance."""
        records = self.selection.test_map.tests
        if draws := [owner for owner in cell.owners if owner.startswith("draws ")]:
            return [test for test in batch if not records[test].footprint.isdisjoint(draws)]
        if files := self._test_files_holding(cell):
            by_file = self.selection.test_map.by_file
            entering = {
                path
                for path in {test.path for test in batch}
                if not self._files_in(by_file[path].entered).isdisjoint(files)
            }
            return [test for test in batch if test.path in entering or test.path in files]
        return batch

    @staticmethod
    @lru_cache(maxsize=1024)
    def _files_in(footprint: Footprint) -> frozenset[str]:
        """Those whose code it has entered."""
        return frozenset(entry[5:].partition("::")[0] for entry in footprint if entry.startswith("code "))

    @cached_property
    def _busy(self) -> frozenset[str]:
        """Scratch cells, and the dictionaries that as many batches add keys to."""
        test_map = self.selection.test_map
        least = max(_SCRATCH_SECONDS, _SCRATCH_SHARE * test_map.seconds(test_map.order))
        writers: defaultdict[str, dict[TestId, Sequence[TestId]]] = defaultdict(dict)
        for name, writes in self._recorded.items():
            for write in writes:
                writers[name][write.tests[0]] = writers[_container(name)][write.tests[0]] = write.tests
        return frozenset(
            name
            for name, batches in writers.items()
            if len(batches) >= _SCRATCH_BATCHES and sum(map(test_map.seconds, batches.values())) > least
        )

    def is_scratch(self, write: Write) -> bool:
        """The value of a cache matters however many tests use it, since changed code may have computed it."""
        return write.name in self._busy and write.cell.kind != "cache" and write.name not in SERVICES

    def _is_one_more_key(self, write: Write) -> bool:
        return write.cell.kind == "added" and _container(write.name) in self._busy

    def recorded_for(self, tests: Collection[TestId]) -> list[Write]:
        """What these tests may have left when they last ran, and may now leave otherwise."""
        writes = (write for writes in self._recorded.values() for write in writes)
        return [
            write
            for write in writes
            if not (self.is_scratch(write) or self._is_one_more_key(write))
            and any(t in tests for t in write.tests)
        ]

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
            end = places.get(write.tests[-1], len(places))
            earlier = [
                old for old in self._recorded.get(write.name, ()) if places.get(old.tests[0], -1) <= end
            ]
            if not earlier or write.cell.digest is None or earlier[-1].cell.digest != write.cell.digest:
                return False
            return (
                is_unchanged(write)
                or self._is_one_more_key(write)
                or all(ran.issuperset(old.tests) for old in earlier)
            )

        def is_harmless(write: Write) -> bool:
            # A test that is not affected adds keys to a cache whenever it is the first to need them.
            is_explained = write.name not in self._recorded or is_unchanged(write)
            return self.is_scratch(write) or (self._is_one_more_key(write) and is_explained)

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
        return any(self._is_one_more_key(writes[0]) for writes in self._recorded.values())

    def without_mere_keys(
        self, writes: Iterable[Write], head: Iterable[Write], base: Iterable[Write]
    ) -> list[Write]:
        """Of a cache that most tests add to, a key matters only if the change has altered its value.

        That takes a key which both sides add. And the base must give it the value that the map has, or else the value
        depends on which tests ran before, and says nothing about the change.
        """
        on_head, on_base = {write.name for write in head}, {write.name: write.cell.digest for write in base}

        def is_altered(name: str) -> bool:
            recorded = {write.cell.digest for write in self._recorded.get(name, ())}
            return name in on_head and name in on_base and on_base[name] in recorded

        return [write for write in writes if not self._is_one_more_key(write) or is_altered(write.name)]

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
            if write.cell.kind == "generator" and write.name in self._recorded:
                # Drawing a number changes a generator, so its readers are known exactly.
                users = (test for old in self._recorded[write.name] for test in old.tests)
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
        return {test for write in writes for old in self._recorded.get(write.name, ()) for test in old.tests}

    def _mentions_of(self, entries: Iterable[str]) -> Tokens:
        found: set[int] = set()
        for entry in (entry for entry in entries if entry.startswith("code ")):
            path, _, name = entry.removeprefix("code ").partition("::")
            if (index := self.selection.indexes.get(path)) and (definition := index.by_name.get(name)):
                found.update(definition.in_body, definition.at_import)
        return frozenset(found)

    def _used_by(self, tests: Iterable[TestId]) -> set[str]:
        test_map = self.selection.test_map
        entries = set[str]().union(
            *{test_map.tests[test].footprint for test in tests if test in test_map.tests}
        )
        shared = test_map.shared_units
        return entries.union(*(shared[entry] for entry in entries & shared.keys()))

    def leaned_on(self, tests: Collection[TestId], last: int) -> Iterator[tuple[Write, bool]]:
        """The writes before the place `last` that these tests could read, each with whether changed code names it."""
        places, impact = self.selection.test_map.places, self.selection.impact
        edited = {code(path, name) for path, name in impact.edited}
        used = self._used_by(tests) | edited
        mentions, by_the_change = self._mentions_of(used), self._mentions_of(edited)
        libraries = {token(f"module {name}") for name in impact.libraries}
        files = self._files_in(frozenset(used)) | {test.path for test in tests}
        indexes = (self.selection.indexes[path] for path in files if path in self.selection.indexes)
        uses_libraries = "plugin" in used or any(
            not libraries.isdisjoint(index.mentions) for index in indexes
        )

        def reaches(owner: str, tokens: Tokens) -> bool:
            kind, _, rest = owner.partition(" ")
            name = rest.partition(" ")[0]
            if kind == "global":
                return token(name) in tokens or token(f".{name}") in tokens
            return kind == "member" and "test" not in rest.split(" ", 2)[2] and token(f".{name}") in tokens

        for writes in self._recorded.values():
            owners = writes[0].cell.owners
            if self.is_scratch(writes[0]) or self._is_one_more_key(writes[0]) or writes[0].name in SERVICES:
                continue
            if (holders := self._test_files_holding(writes[0].cell)) and files.isdisjoint(holders):
                continue
            classes = (f"class {owner.split(' ', 2)[2]}" for owner in owners if owner.startswith("member "))
            is_member = any(owner.startswith("member ") for owner in owners)
            named = [owner for owner in owners if not (is_member and owner.startswith("global "))]
            is_named = any(reaches(owner, by_the_change) for owner in named)
            could_read = (
                "process" in owners
                or ("library" in owners and uses_libraries)
                or not used.isdisjoint([*owners, *classes])
                or any(reaches(owner, mentions) for owner in named)
            )
            if draws := [owner for owner in owners if owner.startswith("draws ")]:
                # A test that newly draws is seen to, as it runs.
                is_named, could_read = False, not used.isdisjoint(draws)
            if is_named or could_read:
                yield from ((write, is_named) for write in writes if places[write.tests[0]] < last)

    def _likely_writers(self, write: Write) -> Sequence[TestId]:
        """Of a long batch, those that have a way to the cell."""
        if not write.is_the_projects:
            return write.tests
        readers = self.readers([write], self.selection.test_map.order)
        return [test for test in write.tests if test in readers] or write.tests

    def precautions(
        self,
        tests: Collection[TestId],
        last: int,
        spare: float,
        files: Collection[str],
        running: Collection[TestId] = (),
    ) -> dict[TestId, str]:
        """The earlier tests whose state `tests` could read, each with the reason.

        They are all those whose state the changed code names, and the cheapest of the others, for `spare` seconds.
        The `files` are loaded anyway, and the tests that are `running` cost nothing more.
        """
        test_map, found = self.selection.test_map, dict[TestId, str]()
        loaded, known = set(files), {*tests, *running}
        for write, is_named in sorted(
            self.leaned_on(tests, last), key=lambda p: test_map.seconds(p[0].tests)
        ):
            more = [test for test in write.tests if test not in known]
            if is_named and test_map.cost(more, loaded) > spare:
                more = [test for test in self._likely_writers(write) if test not in known]
            if more and ((cost := test_map.cost(more, loaded)) <= spare or is_named):
                why = f"it leaves {write.cell.title} behind, which a later test may read"
                found.update(dict.fromkeys(more, why))
                known.update(more)
                loaded.update(test.path for test in more)
                spare -= cost
        return found
