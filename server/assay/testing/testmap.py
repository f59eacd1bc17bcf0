"""The test map: what each test used when it last ran, and so which tests cannot fare otherwise now.

A record names its inputs by content. It holds on any snapshot that has them, whichever one it was made on.
"""

import json
import os
import threading
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import reduce
from pathlib import Path
from typing import NamedTuple

from assay.core.results import TestId, TestResult, TestRun
from assay.core.snapshot import Snapshot, digest_of
from assay.testing.inputs import PROJECT, TESTS, Inputs, code
from assay.testing.outline import Outline

FORMAT = 3
QUICK_SECONDS = 5.0
"""A suite that takes no longer is always run whole."""


class Record(NamedTuple):
    inputs: int
    """A bit for each of the map's inputs."""
    status: str
    seconds: float
    leaves: bool
    """It left state behind, through which it may bear on any later test."""
    groups: Sequence[str] = ()
    """The tests of a group may bear on each other: they use one cache, or no look for state came between them."""


def status_of(test: TestResult) -> str:
    return "partly skipped" if test.skipped_subtests else test.status


def _union(bits: Iterable[int]) -> int:
    return reduce(int.__or__, bits, 0)


def _all_but_documents(snapshot: Snapshot) -> str:
    return digest_of(repr(sorted(snapshot.inputs().items())))


@dataclass(frozen=True)
class TestMap:
    """Threads read it, so it is never changed. `recorded` gives its successor."""

    __test__ = False

    inputs: Sequence[tuple[str, str]] = ()
    """Each with the digest that it had."""
    tests: Mapping[TestId, Record] = field(default_factory=dict[TestId, Record])
    complete_for: str = ""
    """Stands for the code, tests and data whose every test has a record."""
    consent: bool | None = None
    """The user's answer, if building the map was going to take long enough to ask."""
    outlines: dict[str, Outline] = field(default_factory=dict[str, Outline], compare=False)
    """Kept so that a new process need not parse every file."""

    @classmethod
    def load(cls, file: Path) -> "TestMap":
        """It is only a cache, so one that cannot be read is built again."""
        with suppress(OSError, ValueError, TypeError, KeyError, AttributeError):
            stored = json.loads(file.read_bytes())
            if stored["format"] == FORMAT:
                return cls(
                    [(name, digest) for name, digest in stored["inputs"]],
                    {TestId(test): Record(int(r[0], 16), *r[1:]) for test, r in stored["tests"].items()},
                    stored["complete_for"],
                    stored["consent"],
                    {path: Outline(**parts) for path, parts in stored["outlines"].items()},
                )
        return cls()

    def save(self, file: Path) -> None:
        tests = {test: (f"{record.inputs:x}", *record[1:]) for test, record in self.tests.items()}
        outlines = {path: vars(outline) for path, outline in self.outlines.copy().items()}
        stored = {**vars(self), "format": FORMAT, "tests": tests, "outlines": outlines}
        staged = file.with_suffix(f".{os.getpid()}-{threading.get_ident()}")
        with suppress(OSError):
            file.parent.mkdir(parents=True, exist_ok=True)
            staged.write_text(json.dumps(stored, separators=(",", ":")))
            os.replace(staged, file)

    def differing(self, inputs: Inputs) -> int:
        """The bits of the inputs that are otherwise in a snapshot."""
        return sum(1 << n for n, (name, was) in enumerate(self.inputs) if name and inputs.digest(name) != was)

    def users(self, names: Collection[str]) -> set[TestId]:
        """The tests that used one of these inputs, in whichever version."""
        bits = sum(1 << number for number, (name, _) in enumerate(self.inputs) if name in names)
        return {test for test, record in self.tests.items() if record.inputs & bits}

    def status(self, test: TestId, differing: int = 0) -> str | None:
        """How it fared, if its record still holds."""
        record = self.tests.get(test)
        return record.status if record and not record.inputs & differing else None

    def seconds(self, tests: Iterable[TestId], unknown: float = 0.0) -> float:
        return sum(self.tests[test].seconds if test in self.tests else unknown for test in tests)

    def is_quick(self, tests: Iterable[TestId]) -> bool:
        return self.seconds(tests) <= QUICK_SECONDS

    def clears_all(self, snapshot: Snapshot, differing: int) -> bool:
        """Whether nothing need even be collected: the map knows every test, and each record holds."""
        return self.complete_for == _all_but_documents(snapshot) and all(
            self.status(test, differing) for test in self.tests
        )

    def _gone(self, order: Sequence[TestId]) -> list[TestId]:
        present, files = set(order), {test.path for test in order}
        return [test for test in self.tests if test not in present and test.path in files]

    def _last_undisturbed(self, order: Sequence[TestId], affected: Collection[TestId]) -> int:
        """The place of the first test that may leave other state than it did. -1 if such a test is gone."""
        if any(self.tests[test].leaves for test in self._gone(order)):
            return -1
        leaving = (
            n for n, t in enumerate(order) if t in affected and t in self.tests and self.tests[t].leaves
        )
        return next(leaving, len(order))

    def _affected(self, order: Sequence[TestId], differing: int) -> set[TestId]:
        return {test for test in order if not self.status(test, differing)}

    def to_run(
        self, order: Sequence[TestId], differing: int, wanted: Collection[TestId] = ()
    ) -> list[TestId]:
        """The `wanted` tests and those that the map cannot speak for, with those on which they may lean."""
        affected = self._affected(order, differing)
        chosen = affected.union(wanted, order[self._last_undisturbed(order, affected) + 1 :])
        known = [(test, self.tests[test]) for test in order if test in self.tests]
        chosen.update(test for test, record in known if record.status not in ("passed", "skipped"))
        groups = {group for test in self._gone(order) for group in self.tests[test].groups}
        while True:
            last = max((number for number, test in enumerate(order) if test in chosen), default=-1)
            groups.update(group for test, record in known if test in chosen for group in record.groups)
            more = {test for test in order[: last + 1] if test not in chosen and self.tests[test].leaves}
            more.update(t for t, record in known if t not in chosen and not groups.isdisjoint(record.groups))
            if not more:
                return [test for test in order if test in chosen]
            chosen |= more

    def recorded(self, run: TestRun, inputs: Inputs, whole: bool) -> "TestMap":
        """The map after a run of what `to_run` chose. `whole`: no test was passed over on the way."""
        ran = [test for test in run.results.values() if test.footprint]
        affected = self._affected(run.collected, self.differing(inputs))
        # Records of doctests that were not loaded this time are still good.
        gone = (t for t in self.tests.keys() - set(run.collected) if inputs.snapshot.is_test(t.path))
        dropped = {*gone, *run.results}
        kept = {test: record for test, record in self.tests.items() if test not in dropped}
        numbering = _Numbering(self.inputs, kept.values(), inputs)
        fresh = _records(ran, run.used, numbering)
        after = replace(self, tests={**kept, **fresh})
        last = min(found._last_undisturbed(run.collected, affected) for found in (self, after))
        for test in run.collected[last + 1 :]:
            kept.pop(test, None)
        # A test that has joined a group may have changed what the others get. A module's examples come last.
        joined = (test for test in affected if test in fresh and inputs.snapshot.is_test(test.path))
        groups = {group for test in joined for group in fresh[test].groups}
        kept = {test: record for test, record in kept.items() if groups.isdisjoint(record.groups)}
        # In part of a suite, a test may fail or skip itself for lack of something that went unseen.
        trusted = {t: r for t, r in fresh.items() if whole or r.status in ("passed", self.status(t))}
        tests = kept | trusted
        complete = tests.keys() >= set(run.collected) and not any(test.is_file for test in run.results)
        snapshot = _all_but_documents(inputs.snapshot) if complete and tests else ""
        return replace(self, inputs=numbering.inputs, tests=tests, complete_for=snapshot)


class _Numbering:
    """Gives each input its bit. Bits that no record has any more are used again."""

    def __init__(self, known: Sequence[tuple[str, str]], records: Iterable[Record], now: Inputs) -> None:
        live = _union(record.inputs for record in records)
        self.inputs = [entry if live >> number & 1 else ("", "") for number, entry in enumerate(known)]
        self._numbers = {entry: number for number, entry in enumerate(self.inputs) if entry[0]}
        self._free = [number for number, entry in enumerate(self.inputs) if not entry[0]][::-1]
        self._now = now
        self._entries: dict[str, int] = {}

    def _number(self, name: str) -> int:
        entry = name, self._now.digest(name)
        if entry not in self._numbers:
            self._numbers[entry] = number = self._free.pop() if self._free else len(self.inputs)
            self.inputs[number : number + 1] = [entry]
        return self._numbers[entry]

    def of_names(self, names: Iterable[str]) -> int:
        return _union(1 << self._number(name) for name in names)

    def of_entries(self, entries: Collection[str]) -> int:
        for entry in set(entries).difference(self._entries):
            self._entries[entry] = self.of_names(self._now.named_by(entry))
        return _union(map(self._entries.__getitem__, entries))


def _records(ran: Sequence[TestResult], at_import: Collection[str], bits: _Numbering) -> dict[TestId, Record]:
    records: dict[TestId, Record] = {}
    inherited = bits.of_names([PROJECT]) | bits.of_entries(at_import)
    batch: list[TestId] = []
    for test in ran:
        assert test.footprint
        inherited |= bits.of_entries(test.footprint.kept)
        # A test may be overridden by a new method, and one that is skipped never shows where it is defined.
        own = [code(test.path, test.id.name)] if test.path.endswith(".py") else []
        own += [TESTS] * (test.status == "skipped")
        used = inherited | bits.of_entries(test.footprint.used) | bits.of_names(own)
        records[test.id] = Record(used, status_of(test), round(test.seconds, 4), True)
        batch.append(test.id)
        if (leaves := test.footprint.leaves) is not None:
            groups = (*batch[: len(batch) > 1], *test.footprint.shares)
            records.update({one: records[one]._replace(leaves=leaves, groups=groups) for one in batch})
            batch = []
    return records
