"""What is known of a suite on one snapshot. It never changes: a run gives a new map, which shares the rest."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from assay.core.results import Cells, TestId, TestResult

Footprint = frozenset[str]
"""Entries such as `code cart.py::Cart.total`, `read prices.csv` or `variable TZ`."""

SESSION = ""
"""The path under which the session and the shared fixtures are kept, since they belong to no one file."""


def code(path: str, definition: str) -> str:
    return f"code {path}::{definition}"


def surface(path: str, function: str) -> str:
    """The entry for reading a function's docstring or type hints."""
    return f"surface {path}::{function}"


def status_of(test: TestResult) -> str:
    return "partly skipped" if test.skipped_subtests else test.status


class Batch(NamedTuple):
    """Tests that ran between two looks for state. Any of them may have changed the cells."""

    name: str
    cells: Cells


class Lines(NamedTuple):
    """What a test ran of one function, counted from the function's first line."""

    lines: tuple[int, ...]
    columns: tuple[tuple[int, int], ...]


class Record(NamedTuple):
    status: str
    seconds: float
    signature: str
    line: int
    footprint: Footprint
    batch: Batch | None = None
    """None if it left no state behind."""
    lines: Mapping[str, Lines] = {}
    """For the functions that were watched, each by a digest of its exact text."""
    stale: bool = False
    """It has to run again. Its time and its footprint still serve as a guess."""
    spoilt: bool = False
    """It failed after other tests and passed without them, so only a run of the whole suite can clear it."""


@dataclass(frozen=True, eq=False)
class FileRecords:
    tests: Mapping[TestId, Record] = field(default_factory=dict[TestId, Record])
    units: Mapping[str, Footprint] = field(default_factory=dict[str, Footprint])
    """`collection`, `session`, `fixture KEY`, and `statement NAME` for each that used anything."""
    importer: str | None = None
    """The first test file whose collection imported it, or "" if the session did. None if only tests do, or none."""
    seconds: float | None = None
    """What collecting it takes. None if the runner does not collect it."""
    imported: tuple[str, tuple[int, ...]] | None = None
    """Which of its lines ran at import, after a digest of its text and of what was watched."""

    @cached_property
    def calls_the_project(self) -> bool:
        """Whether one of its top-level statements ran a function of the project, as registering something does."""
        statements = (used for unit, used in self.units.items() if unit.startswith("statement "))
        return any(entry.startswith("code ") for used in statements for entry in used)

    @cached_property
    def entered(self) -> Footprint:
        return frozenset[str]().union(
            *self.units.values(), *(record.footprint for record in self.tests.values())
        )


@dataclass(frozen=True, eq=False)
class TestMap:
    __test__ = False

    setup: str = ""
    """Stands for the interpreter, its packages, and the command and settings under which the tests ran."""
    files: Mapping[str, str] = field(default_factory=dict[str, str])
    """The digests of the snapshot."""
    values: Mapping[str, str] = field(default_factory=dict[str, str])
    """The digest of each input that is not code."""
    by_file: Mapping[str, FileRecords] = field(default_factory=dict[str, FileRecords])
    """Every file that ran or was collected."""
    order: Sequence[TestId] = ()
    handed: frozenset[str] = frozenset()
    """Modules that a library imported by name, and of which it may read any variable.

    Where it is known which variables libraries asked for, each is here too as `PATH::NAME`. `PATH::*` is for all.
    """
    unloaded: frozenset[str] = frozenset()
    """Files that must be collected again, since the run that made this map did not get to them."""
    judges: tuple[str, ...] = ()
    absent: tuple[str, ...] = ()
    excluded: tuple[TestId, ...] = ()
    parallel: bool = False
    sees_native: bool = False
    session_passed: bool = False
    """The whole suite ran in one session on these very files, and that session ended well."""
    audited: Mapping[str, str] | None = None
    """The `files` of the last snapshot on which every test ran in one process. None if it is this one."""
    foreign: bool = False
    """It was recorded under another setup, so it says which tests to try first and excuses none."""

    @cached_property
    def tests(self) -> dict[TestId, Record]:
        return {test: record for records in self.by_file.values() for test, record in records.tests.items()}

    @cached_property
    def places(self) -> dict[TestId, int]:
        return {test: number for number, test in enumerate(self.order)}

    @cached_property
    def is_complete(self) -> bool:
        return (
            bool(self.by_file)
            and not self.unloaded
            and not any(record.stale for record in self.tests.values())
        )

    @cached_property
    def has_seen_every_test(self) -> bool:
        """Each has run here at some time, so the state that it leaves is known even if its result is stale."""
        unseen = (record.stale and not record.footprint for record in self.tests.values())
        return bool(self.by_file) and not (self.foreign or any(unseen))

    @cached_property
    def entered(self) -> Footprint:
        """Every entry of any footprint."""
        return frozenset[str]().union(*(records.entered for records in self.by_file.values()))

    @property
    def shared_units(self) -> Mapping[str, Footprint]:
        """The session, and the fixtures that several tests share."""
        return self.by_file.get(SESSION, FileRecords()).units

    @cached_property
    def spoilt(self) -> frozenset[TestId]:
        return frozenset(test for test, record in self.tests.items() if record.spoilt)

    def units(self) -> Iterator[tuple[str, str, Footprint]]:
        for path, records in self.by_file.items():
            for unit, footprint in records.units.items():
                yield path, unit, footprint

    def users(self, entries: Iterable[str]) -> set[TestId]:
        """The tests that used one of these, themselves or through a shared fixture."""
        wanted = set(entries)
        shared = self.shared_units
        wanted.update([unit for unit, footprint in shared.items() if not wanted.isdisjoint(footprint)])
        return {test for test, record in self.tests.items() if not wanted.isdisjoint(record.footprint)}

    def seconds(self, tests: Iterable[TestId]) -> float:
        return sum(self.tests[test].seconds for test in tests if test in self.tests)

    def cost(self, tests: Iterable[TestId], loaded: Iterable[str] = ()) -> float:
        """Seconds to run the tests, and to collect those of their files that are not `loaded` anyway."""
        tests = list(tests)
        files = {test.path for test in tests}.difference(loaded).intersection(self.by_file)
        return self.seconds(tests) + sum(self.by_file[path].seconds or 0 for path in files)

    def order_with(
        self, collected: Sequence[TestId], files: Iterable[str], is_in_order: bool = True
    ) -> list[TestId]:
        """The order of the whole suite, given what has just been `collected` from some `files`.

        A new test follows the one before it in its file, and a new file goes where its name sorts.
        """
        now, files = set(collected), set(files)
        kept = [test for test in self.order if test in now or test.path not in files]
        if is_in_order and now.issuperset(kept):
            return list(collected)
        known, slots = {test: number for number, test in enumerate(kept)}, dict[TestId, tuple[int, int]]()
        before: dict[str, int] = {}
        for number, test in enumerate(collected, 1):
            if test in known:
                before[test.path] = known[test]
                continue
            if test.path not in before:
                parts = test.path.split("/")
                later = (n for n, other in enumerate(kept) if other.path.split("/") >= parts)
                own = (n for n, other in enumerate(kept) if other.path == test.path)
                before[test.path] = next(own, next(later, len(kept))) - 1
            slots[test] = before[test.path], number
        return sorted([*kept, *slots], key=lambda test: slots.get(test) or (known[test], 0))
