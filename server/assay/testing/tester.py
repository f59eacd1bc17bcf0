"""Running tests for one request."""

import asyncio
import os
import sys
import time
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

from assay.core.events import Checked, Listener
from assay.core.results import TestId, TestResult, TestRun
from assay.core.secrets import Redactor
from assay.core.settings import Settings
from assay.core.snapshot import Snapshot
from assay.execution.following import Progress
from assay.execution.runner import Limits, Runner
from assay.execution.suite import Plan, Suite, TestCase
from assay.testing.cluster.crew import Crew
from assay.testing.map.inputs import Inputs
from assay.testing.map.records import TestMap
from assay.testing.map.selection import Selection, select_against_the_map, select_between
from assay.testing.state import WorkspaceState

REPEATS = 4
REPEAT_SECONDS = 2.0
"""Repeats are for telling a flaky test from a failing one. Slow tests get fewer."""
_VOUCHING = 8
_FIRST_FAILURES = 3
_MOST_LANES = 8
"""By default. Each holds a copy of the workspace, and the imported project in memory."""
_SMALL_PROJECT = 150_000
"""Bytes of Python. Below this, starting a second lane takes longer than the work that it would take over."""
_SLOW_THOUGH_SMALL = 0.7
"""Seconds. A few files of code may stand on large libraries, and then a second lane does pay."""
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
    lane: int = 0
    reuses: bool = True
    """Whether stored results may stand in for a run."""
    is_small: bool = False
    crew: Crew | None = None
    """The cluster that the settings name. Only a tester that `is_remote` gives it work."""
    is_remote: bool = False
    _inputs: dict[str, Inputs] = field(default_factory=dict[str, Inputs])
    _selections: dict[str, asyncio.Future[Selection]] = field(
        default_factory=dict[str, asyncio.Future[Selection]]
    )

    @property
    def runner(self) -> Runner:
        """On this machine, which has fewer lanes than a cluster if it must take jobs back."""
        return self.state.runner_in(self.lane % self._own_lanes if self.is_remote else self.lane)

    @property
    def lanes(self) -> int:
        return max(len(self.crew.workers), 1) if self.crew and self.is_remote else self._own_lanes

    @property
    def _own_lanes(self) -> int:
        """Tests that run side by side must share no port and no service."""
        allowed = self.limits.allowed
        if allowed.ports or allowed.sockets or not self.state.runner.isolated:
            return 1
        cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
        return self.settings.workers or min(cores, _MOST_LANES)

    def in_lane(self, lane: int) -> "Tester":
        return replace(self, lane=lane)

    async def on_cluster(self, snapshot: Snapshot) -> "Tester":
        """One whose lanes are the cluster's workers, if there are any."""
        if not self.crew:
            return self
        await self.crew.assemble(snapshot, self.limits)
        return replace(self, is_remote=bool(self.crew.workers))

    def for_work_of(self, seconds: float) -> "Tester":
        """`seconds` is what loading and running the tests is expected to take."""
        return replace(self, is_small=False) if seconds > _SLOW_THOUGH_SMALL else self

    def beside(self) -> "Tester":
        """One for work that may go on meanwhile. Where there is no room for that, it takes turns with this one."""
        return self if self.is_small or self.lanes == 1 else self.in_lane(1)

    def has_loaded(self, snapshot: Snapshot, suite: Suite) -> bool:
        return self.state.lane_with(snapshot, suite, [self.lane]) is not None

    async def timed(
        self, check: str, work: Awaitable[T], summarise: Callable[[T], str], baseline: bool = False
    ) -> T:
        began = time.monotonic()
        result = await work
        self.emit(Checked(check, summarise(result), time.monotonic() - began, baseline=baseline))
        return result

    async def run(
        self,
        snapshot: Snapshot,
        suite: Suite,
        choose: Callable[[Sequence[TestCase]], Plan],
        listener: Callable[[Progress], None] = lambda _: None,
    ) -> TestRun:
        if (
            self.crew
            and self.is_remote
            and (run := await self.crew.run(self.lane, snapshot, suite, choose, self.limits))
        ):
            return run

        if not self.reuses:
            self.runner.forget_databases()
        try:
            return await self.runner.run(snapshot, suite, choose, self.limits, self.redactor, listener)
        finally:
            self.state.note_outside(snapshot)

    async def run_job(
        self, snapshot: Snapshot, suite: Suite, job: Mapping[str, object], limits: Limits
    ) -> list[dict[str, Any]]:
        if self.crew and self.is_remote:
            events = await self.crew.run_job(self.lane, snapshot, suite, job, limits)
            if events is not None:
                return events
        return await self.runner.run_job(snapshot, suite, job, limits)

    async def without_probes(
        self,
        snapshot: Snapshot,
        suite: Suite,
        run: TestRun,
        shape: Callable[[Plan], Plan],
        known_to_fail: Collection[TestId] = (),
    ) -> TestRun:
        """The run, but where a test failed only because it noticed a probe, with its result without probes."""
        failed = [test.id for test in run.having("failed") if not (test.timed_out or test.id.is_file)]
        failed = [test for test in failed if test not in known_to_fail]
        if self.runner.sandbox.interpreter.version >= (3, 12) or not failed:
            return run
        bare = replace(
            suite, files=frozenset(test.path for test in failed), probes=False, effects=frozenset()
        )
        for some in (failed[-_FIRST_FAILURES:], failed[:-_FIRST_FAILURES]):

            def choose(cases: Sequence[TestCase], some: Sequence[TestId] = some) -> Plan:
                return replace(shape(only(frozenset(some), cases)), stop=False)

            passed = (await self.run(snapshot, bare, choose)).having("passed") if some else []
            # It may have passed for being run apart from the others, and not for the lack of probes.
            alone = await self.run(snapshot, replace(bare, probes=True), choose) if passed else TestRun()
            failing = {test.id for test in alone.having("failed")}
            cured = {t.id: replace(t, left=run.results[t.id].left) for t in passed if t.id in failing}
            if not cured:
                break
            run = replace(run, results={**run.results, **cured})
        return run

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

    async def flaky_among(
        self, snapshot: Snapshot, suite: Suite, passed: Sequence[TestResult]
    ) -> set[TestId]:
        """Of quick tests that have just passed. One plan repeats them all, and only a failure costs more than that."""
        wanted = frozenset(test.id for test in passed)

        def choose(cases: Sequence[TestCase]) -> Plan:
            return Plan([*only(wanted, cases).required] * REPEATS, stop=True)

        failed = (await self.run(snapshot, suite, choose)).having("failed") if wanted else []
        # A test may spoil its own repeat, or need an earlier test. It is flaky only if it fares both ways alone.
        ever_passes = await self.find_flaky(snapshot, suite, failed, _VOUCHING)
        again = [test for test in passed if test.id in ever_passes]
        return await self.find_flaky(snapshot, suite, again, _VOUCHING)

    async def results(self, snapshot: Snapshot, suite: Suite, tests: frozenset[TestId]) -> TestRun:
        """Of these tests alone, in their own order."""
        may_move = self.lane == 0 and not self.is_remote
        lane = self.state.lane_with(snapshot, suite, range(self.lanes)) if may_move else None
        run = partial(self.in_lane(lane or self.lane).run, snapshot, suite, partial(only, tests))
        return await self.state.cache.get(snapshot, ("results", suite, tests, self.limits), run)

    async def run_whole(self, snapshot: Snapshot, suite: Suite) -> TestRun:
        """Every test, in the suite's own order and in one session."""
        run = partial(self.run, snapshot, suite, lambda cases: Plan([case.id for case in cases]))
        return await self.state.cache.get(snapshot, ("whole", suite, self.limits), run)

    def inputs(self, snapshot: Snapshot) -> Inputs:
        if snapshot.digest not in self._inputs:
            self._inputs[snapshot.digest] = self.state.inputs(snapshot, self.limits.allowed)
        return self._inputs[snapshot.digest]

    async def select(self, snapshot: Snapshot) -> Selection:
        """What must run on the snapshot, by whichever stored map leaves the least."""

        def work(selection: Selection) -> tuple[bool, float]:
            return bool(selection.whole_suite), selection.test_map.seconds(selection.reasons)

        def select() -> Selection:
            inputs = self.inputs(snapshot)
            maps = inputs.store.nearest(inputs.setup, snapshot.digests, snapshot.digest) or [TestMap()]
            return min((select_against_the_map(one, inputs) for one in maps), key=work)

        _ = self.state.runner  # It must not be made twice, by two threads.
        if snapshot.digest not in self._selections:
            self._selections[snapshot.digest] = asyncio.ensure_future(asyncio.to_thread(select))
        return await asyncio.shield(self._selections[snapshot.digest])

    async def prepare(self, snapshot: Snapshot) -> None:
        """Do what this process must do before the first test can run."""
        await asyncio.gather(self.select(snapshot), self.runner.copy(snapshot))

    def forget_selection(self, snapshot: Snapshot) -> None:
        """There is a newer map of the snapshot."""
        self._selections.pop(snapshot.digest, None)

    async def select_between(self, test_map: TestMap, before: Snapshot, after: Snapshot) -> Selection:
        """The tests that could notice the difference between two snapshots."""
        return await asyncio.to_thread(
            lambda: select_between(test_map, self.inputs(before), self.inputs(after))
        )


def is_small(snapshot: Snapshot) -> bool:
    sizes = (stamp[0] for path, stamp in snapshot.disk.stamps().items() if path.endswith(".py"))
    return sum(sizes) < _SMALL_PROJECT
