"""Running tests for one request, and keeping the test map up to date with what they show."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from assay.core.events import Checked, Listener
from assay.core.results import TestId, TestResult, TestRun
from assay.core.secrets import Redactor
from assay.core.settings import Settings
from assay.core.snapshot import Snapshot
from assay.execution.runner import Limits
from assay.execution.suite import Plan, Suite, TestCase
from assay.testing.state import WorkspaceState
from assay.testing.testmap import TestMap

REPEATS = 4
REPEAT_SECONDS = 2.0
"""Repeats are for telling a flaky test from a failing one. Slow tests get fewer."""
_VOUCHING = 8
_TRACED = 5
T = TypeVar("T")


def only(tests: frozenset[TestId], cases: Sequence[TestCase]) -> Plan:
    return Plan([case.id for case in cases if case.id in tests])


@dataclass(frozen=True)
class Tester:
    state: WorkspaceState
    limits: Limits
    redactor: Redactor
    settings: Settings
    emit: Listener

    async def timed(
        self, check: str, work: Awaitable[T], summarise: Callable[[T], str], baseline: bool = False
    ) -> T:
        began = time.monotonic()
        result = await work
        self.emit(Checked(check, summarise(result), time.monotonic() - began, baseline=baseline))
        return result

    async def run(
        self, snapshot: Snapshot, suite: Suite, choose: Callable[[Sequence[TestCase]], Plan]
    ) -> TestRun:
        return await self.state.runner.run(snapshot, suite, choose, self.limits, self.redactor)

    async def find_flaky(
        self, snapshot: Snapshot, suite: Suite, tests: Sequence[TestResult], most: int = REPEATS
    ) -> set[TestId]:
        """Run tests again, each time in a fresh process, and return those whose status was ever another."""
        changed: set[TestId] = set()
        left: dict[TestId, TestResult] = {test.id: test for test in tests if not test.id.is_file}
        spent = 0.0
        for _ in range(most):
            spent += sum(test.seconds for test in left.values())
            if not left or spent > REPEAT_SECONDS * most / REPEATS:
                break
            again = await self.run(snapshot, suite, partial(only, frozenset(left)))
            changed |= {
                t.id for t in again.results.values() if t.id in left and t.status != left[t.id].status
            }
            left = {name: test for name, test in left.items() if name not in changed}
        return changed

    async def is_unsteady(self, snapshot: Snapshot, suite: Suite, test: TestResult) -> bool:
        """Whether a test, run alone, ever fares otherwise on the snapshot than it did."""
        if test.status == "passed" and await self._keeps_passing(snapshot, suite, test):
            return False
        find = partial(self.find_flaky, snapshot, suite, [test], _VOUCHING)
        return bool(await self.state.cache.get(snapshot, ("unsteady", test.id, test.status), find))

    async def _keeps_passing(self, snapshot: Snapshot, suite: Suite, test: TestResult) -> bool:
        """Repeats in one process. One may spoil the next, so False does not mean that the test is flaky."""
        times = 1 + min(_VOUCHING, int(REPEAT_SECONDS * _VOUCHING / REPEATS / max(test.seconds, 0.001)))

        def choose(cases: Sequence[TestCase]) -> Plan:
            return Plan([case.id for case in cases if case.id == test.id] * times, stop=True)

        key = "repeats", test.id, self.limits
        run = await self.state.cache.get(snapshot, key, lambda: self.run(snapshot, suite, choose))
        return any(result.id == test.id for result in run.having("passed"))

    async def results(self, snapshot: Snapshot, suite: Suite, tests: frozenset[TestId]) -> TestRun:
        """Of these tests alone, in their own order."""
        key = "results", suite, tests, self.limits
        return await self.state.cache.get(
            snapshot, key, lambda: self.run(snapshot, suite, partial(only, tests))
        )

    async def run_whole(self, snapshot: Snapshot, suite: Suite) -> TestRun:
        """Every test, in the suite's own order and in one session."""
        run = partial(self.run, snapshot, suite, lambda cases: Plan([case.id for case in cases]))
        return await self.state.cache.get(snapshot, ("whole", suite, self.limits), run)

    def for_recording(self) -> "Tester":
        """Before Python 3.12, recording slows a test severalfold. Limits that the user has not lowered allow for it."""
        if self.state.runner.sandbox.interpreter.version >= (3, 12):
            return self
        limits, usual = self.limits, Settings.model_validate({})
        test, total = _traced(limits.test, usual.test_timeout), _traced(limits.total, usual.test_budget)
        return replace(self, limits=replace(limits, test=test, total=total))

    async def test_map(self) -> TestMap:
        return await asyncio.to_thread(lambda: self.state.test_map)

    async def differing(self, known: TestMap, snapshot: Snapshot) -> int:
        """The map's inputs that are otherwise in the snapshot."""
        if not known.tests:
            return 0
        return await asyncio.to_thread(known.differing, self.state.inputs(snapshot, self.limits.allowed))

    async def record(self, known: TestMap, snapshot: Snapshot, run: TestRun, whole: bool) -> TestMap:
        """Keep the map that a run makes of `known`, which chose its tests. `whole`: it chose them all."""
        inputs = self.state.inputs(snapshot, self.limits.allowed)

        def update() -> TestMap:
            recorded = known.recorded(run, inputs, whole)
            # After a save, the tests may have seen other content than the snapshot has.
            if not (run.fault or snapshot.disk.has_moved()):
                self.state.keep_map(recorded)
            return recorded

        return await asyncio.to_thread(update) if run.collected else known


def _traced(limit: float, usual: float) -> float:
    return limit if limit < usual else max(limit, usual * _TRACED)
