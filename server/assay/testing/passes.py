"""One pass over some of a suite: which of the collected tests run, in which lane, and where state is looked for."""

import asyncio
import zlib
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise

from assay.core.results import TestId, TestRun
from assay.core.snapshot import Snapshot
from assay.execution.following import Progress
from assay.execution.suite import Plan, Suite, TestCase
from assay.testing.lanes import Lane, expected_seconds
from assay.testing.map.records import TestMap
from assay.testing.tester import Tester

_FEWEST_LOOKS, _LOOKS_A_SECOND = 10, 2
_MOST_EDGES = 16
WORTH_SCOUTING = 4.0
"""Seconds of tests, above which the likeliest to fail are tried first."""
_WORTH_ANOTHER_IMPORT = 60.0
"""The same, where the project must be imported again afterwards."""
_SCOUTING_SECONDS, _SCOUTING_SHARE = 0.3, 0.04


@dataclass(frozen=True)
class ChosenTests:
    """Which tests run. It is made before they are collected, so it must speak for tests that nobody has seen yet."""

    test_map: TestMap
    tests: Collection[TestId] | None
    """Beside these, each test that is new or has a new signature. None means every test."""
    excused: Collection[TestId] = ()

    def among(self, cases: Sequence[TestCase]) -> list[TestId]:
        known, tests = self.test_map.tests, self.tests

        def is_wanted(case: TestCase) -> bool:
            return (
                tests is None
                or case.id in tests
                or case.id not in known
                or known[case.id].signature != case.signature
            )

        return [case.id for case in cases if is_wanted(case) and case.id not in self.excused]


def looks_for(tests: Sequence[TestId], order: Sequence[TestId], seconds: float) -> list[TestId]:
    """After each test whose successor is left out, since that one would have met the state as it then is.

    If there are too many, the same ones are dropped on the base and on the head, so that the two can be compared.
    """
    chosen = set(tests)
    own = [test for test in order if test in chosen]
    gaps = [test for test, following in pairwise(order) if test in chosen and following not in chosen]
    step = 1 << (len(gaps) // int(_FEWEST_LOOKS + _LOOKS_A_SECOND * seconds)).bit_length()
    return [*(test for test in gaps if zlib.crc32(test.encode(errors="replace")) % step == 0), *own[-1:]]


def plan_of_the_whole(tests: Sequence[TestId], test_map: TestMap) -> Plan:
    """For all the tests of a lane or a shard. A look comes before and after each file that has new tests.

    Known tests may refill a cache in each lane, and the map explains that. It explains nothing that a new test may
    have left, so those must not share a batch with many others.
    """
    new = {test.path for test in tests if test not in test_map.tests}
    edges = [test for test, following in pairwise(tests) if (test.path in new) != (following.path in new)]
    return Plan(tests, looks="often", also_look_after=edges if len(edges) <= _MOST_EDGES else ())


@dataclass
class Pass:
    tester: Tester
    snapshot: Snapshot
    suite: Suite
    choice: ChosenTests
    shape: Callable[[Plan], Plan] = lambda plan: plan
    """Adds what to watch, and when to stop."""
    listener: Callable[[Sequence[Progress]], None] = lambda _: None
    likeliest: Callable[[Sequence[TestCase]], list[TestId]] | None = None
    """Tests to try out of their turn, so that a wrong edit need not wait for a long run."""
    lanes: Sequence[Lane] = ()
    shared_files: frozenset[str] = frozenset()
    """Those that every lane loads."""
    cases: dict[TestId, TestCase] = field(default_factory=dict[TestId, TestCase])
    was_scouting: bool = False
    """It ended at a test that was tried out of its turn."""
    _progress: dict[int, Progress] = field(default_factory=dict[int, Progress])

    def _suite_of(self, number: int) -> Suite:
        if number:
            lane = self.lanes[number - 1]
            files = lane.files | self.shared_files | {test.path for test in lane.repeated}
            return replace(self.suite, files=files, extra=frozenset(), effects=frozenset())
        # The first lane keeps a suite that it has loaded already: the whole one, or one whose `effects` were watched.
        # Any other leaves out the other lanes' files, as it does on the base, so that the two can be compared.
        is_loaded = self.choice.tests is None and self.tester.has_loaded(self.snapshot, self.suite)
        if is_loaded or self.suite.effects:
            return self.suite
        elsewhere = frozenset[str]().union(*(lane.files for lane in self.lanes))
        return replace(self.suite, without=elsewhere - self.shared_files)

    def _tests_of(self, number: int, cases: Sequence[TestCase]) -> list[TestId]:
        self.cases.update({case.id: case for case in cases})
        tests = self.choice.among(cases)
        if number:
            lane = self.lanes[number - 1]
            return [test for test in tests if test.path in lane.files or test in lane.repeated]
        return [test for test in tests if not any(test.path in lane.files for lane in self.lanes)]

    def _plan(self, number: int, cases: Sequence[TestCase]) -> Plan:
        test_map, tests = self.choice.test_map, self._tests_of(number, cases)
        if self.choice.tests is None:
            return self.shape(plan_of_the_whole(tests, test_map))
        # A doctest that the project itself would not run has no place in its suite.
        own = [case.id for case in cases if case.id.path not in self.suite.extra or case.id in test_map.tests]
        order = test_map.order_with(own, {case.id.path for case in cases})
        return self.shape(Plan(tests, looks=looks_for(tests, order, test_map.seconds(tests))))

    def _scouting_plan(self, number: int, cases: Sequence[TestCase]) -> Plan:
        tests = self._tests_of(number, cases)
        seconds, chosen = expected_seconds(self.choice.test_map, tests), set(tests)
        if not self.likeliest or seconds < WORTH_SCOUTING:
            return Plan([])
        first = self.likeliest([case for case in cases if case.id in chosen])
        return self.shape(Plan([], first, min(_SCOUTING_SECONDS, _SCOUTING_SHARE * seconds)))

    def _is_cheap_to_scout(self, tester: Tester) -> bool:
        test_map = self.choice.test_map
        tests = test_map.order if self.choice.tests is None else self.choice.tests
        return tester.runner.keeps_suites or test_map.seconds(tests) > _WORTH_ANOTHER_IMPORT

    async def _run_lane(self, number: int) -> TestRun:
        def listen(progress: Progress) -> None:
            self._progress[number] = progress
            self.listener(list(self._progress.values()))

        tester, suite = self.tester.in_lane(self.tester.lane + number), self._suite_of(number)
        if self.likeliest and self._is_cheap_to_scout(tester):
            scouted = await tester.run(self.snapshot, suite, partial(self._scouting_plan, number))
            if scouted.stopped:
                self.was_scouting = True
                return scouted
        return await tester.run(self.snapshot, suite, partial(self._plan, number), listen)

    def so_far(self) -> list[TestRun]:
        return [progress.as_run() for _, progress in sorted(self._progress.items())]

    async def run(self) -> list[TestRun]:
        """One run for each lane. When one lane stops at a failure the others are cut short, and only it is given."""
        jobs = [asyncio.ensure_future(self._run_lane(number)) for number in range(len(self.lanes) + 1)]
        try:
            for job in asyncio.as_completed(jobs):
                if (run := await job).stopped:
                    return [run]
            return [job.result() for job in jobs]
        finally:
            for job in jobs:
                job.cancel()
            await asyncio.gather(*jobs, return_exceptions=True)
