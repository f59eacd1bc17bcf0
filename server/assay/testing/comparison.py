"""Finding out how the tests that did not pass on the head fare on the base, in like company and under like load."""

import asyncio
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

from assay.core.results import TestId, TestResult, TestRun
from assay.core.snapshot import Snapshot
from assay.execution.suite import Suite
from assay.testing.tester import REPEAT_SECONDS, Tester, only

_FIRST_FEW = 3
_CONFIRMATIONS, _RETRIES, _FLAKE_HUNT = 2, 8, 24
_SLOWER = 20
"""A test that runs out of time, and took less than this part of it on the base, gets one short try alone."""
_LEAST_PATIENCE = 1.0


@dataclass(frozen=True)
class Side:
    tester: Tester
    """In the lane where the suite may still be loaded."""
    snapshot: Snapshot
    suite: Suite


def _up_to(tests: Sequence[TestResult], order: Sequence[TestId]) -> Sequence[TestId]:
    wanted = {test.id for test in tests}
    return order[: max((number for number, test in enumerate(order, 1) if test in wanted), default=0)]


@dataclass
class Comparison:
    base: Side
    head: Side
    before: dict[TestId, TestResult]
    """Results on the base. It adds to them, and replaces those that came about in other company."""
    flaky: set[TestId]
    """It adds to these too."""
    watched: bool = False
    """All of the change lies in functions, and a test that ran it has lines to show for that."""
    doubtful: list[TestResult] = field(default_factory=list[TestResult])
    """Those that `alone` left for `in_order`."""
    failed_alone_on_head: set[TestId] = field(default_factory=set[TestId])
    _failed_alone: set[TestId] = field(default_factory=set[TestId])

    async def _run(self, side: Side, tests: Sequence[TestId], fresh: bool = True) -> TestRun:
        if not fresh:
            return await side.tester.results(side.snapshot, side.suite.holding(tests), frozenset(tests))
        return await side.tester.run(
            side.snapshot, side.suite.holding(tests), partial(only, frozenset(tests))
        )

    async def _passes(self, side: Side, test: TestId) -> bool:
        return any(result.id == test for result in (await self._run(side, [test])).having("passed"))

    async def _turn(self, test: TestId) -> Literal["passes", "fails on the head", "fails on both"]:
        """The base is asked only about a failure, unless it has a lane of its own and so costs no time."""
        if self.base.tester.lane == self.head.tester.lane:
            on_head = await self._passes(self.head, test)
            on_base = on_head or await self._passes(self.base, test)
        else:
            on_head, on_base = await asyncio.gather(
                *(self._passes(side, test) for side in (self.head, self.base))
            )
        return "passes" if on_head else "fails on the head" if on_base else "fails on both"

    async def _hangs_again(self, test: TestResult) -> bool:
        """Threads may have deadlocked by chance. The test is quick on the base, so the second wait is short."""
        tester = self.head.tester
        seconds = min(tester.limits.test, _LEAST_PATIENCE + _SLOWER * self.before[test.id].seconds)
        hurried = replace(self.head, tester=replace(tester, limits=replace(tester.limits, test=seconds)))
        return not await self._passes(hurried, test.id)

    async def _take_turns(self, test: TestResult) -> Literal["broken", "flaky", "passes"]:
        """Of a test that has just passed alone on the base. The sides take turns, so that load hits both."""
        is_quick_on_base = self.before[test.id].seconds * _SLOWER < self.head.tester.limits.test
        if test.timed_out and is_quick_on_base and await self._hangs_again(test):
            return "broken"
        suite = self.base.suite.holding([test.id])
        forks, began, outcomes = self.head.tester.runner.forks, time.monotonic(), list[bool]()
        # A race may be lost several times running on a busy machine, so it takes more to blame a bystander.
        bystander = self.watched and not test.executed
        confirmations = _CONFIRMATIONS if forks else 0
        if bystander:
            confirmations = _RETRIES
        while True:
            outcome = await self._turn(test.id)
            if outcome == "fails on both":
                return "flaky"
            outcomes.append(outcome == "passes")
            if bystander and any(outcomes) and not all(outcomes):
                return "flaky"
            turns = _RETRIES if all(outcomes) else _FLAKE_HUNT if any(outcomes) else confirmations
            if len(outcomes) >= turns or time.monotonic() - began > REPEAT_SECONDS * turns / 4:
                break
        if all(outcomes):
            return "passes"
        if any(outcomes):
            hunt = self.base.tester.find_flaky(self.base.snapshot, suite, [self.before[test.id]], turns)
            return "flaky" if await hunt else "broken"
        self.failed_alone_on_head.add(test.id)
        unsteady = await self.base.tester.is_unsteady(self.base.snapshot, suite, self.before[test.id])
        return "flaky" if unsteady else "broken"

    async def _find_chance_failures(self, tests: Sequence[TestResult]) -> None:
        """These tests have failed alone on the base. Those that can pass there too are flaky."""
        if failed := [replace(test, status="failed") for test in tests]:
            names, snapshot = frozenset(test.id for test in failed), self.base.snapshot
            find = partial(self.base.tester.find_flaky, snapshot, self.base.suite.holding(names), failed)
            self.flaky.update(
                await self.base.tester.state.cache.get(snapshot, ("chance failures", names), find)
            )

    async def alone(self, suspects: Sequence[TestResult], thorough: bool) -> list[TestResult]:
        """Those that the change breaks even with no other test before them. One is enough, unless `thorough`."""
        self.doubtful = []
        suspects = sorted(suspects, key=lambda test: test.status == "skipped")
        few = sum(test.status == "failed" for test in suspects) > _FIRST_FEW and not thorough
        for batch in filter(None, (suspects[:_FIRST_FEW], suspects[_FIRST_FEW:]) if few else [suspects]):
            # A failure may be due to a load that has passed, so only waiting for a timeout is not repeated.
            run = await self._run(self.base, [t.id for t in batch], fresh=not any(t.timed_out for t in batch))
            for test in batch:
                self.before.pop(test.id, None)
            self.before.update({test.id: run.results[test.id] for test in batch if test.id in run.results})
            passed = {test.id for test in run.having("passed")}
            on_both = [test for test in batch if test.id not in passed and test.status == "failed"]
            self._failed_alone.update(test.id for test in run.having("failed"))
            await self._find_chance_failures(
                [test for test in on_both if test.executed and test.id in self._failed_alone]
            )
            self.doubtful += (test for test in on_both if test.id not in self.flaky)
            worse = [test for test in batch if test.id in passed]
            for place, test in enumerate(worse):
                outcome = await self._take_turns(test)
                if outcome == "broken":
                    return worse[place:]
                self.flaky.add(test.id) if outcome == "flaky" else self.doubtful.append(test)
        return []

    async def in_order(
        self, order: Sequence[TestId], base_order: Sequence[TestId], failed_in_order: Collection[TestId] = ()
    ) -> None:
        """Settle the doubtful ones, each after all the tests that come before it on its own side.

        The change may have removed, renamed or moved a test that another needs, so the base has an order of its own.
        `failed_in_order` have been seen to fail on the base in that way. If they fail there alone too, that is enough.
        """
        old = self._failed_alone.intersection(failed_in_order)
        doubtful, self.doubtful = [test for test in self.doubtful if test.id not in old], []
        found: dict[TestId, TestResult] = {}
        # An example that the project never runs has no place in its order, so only its own file comes before it.
        if guests := [test for test in doubtful if test.id not in base_order]:
            beside = [test for test in order if any(test.path == guest.path for guest in guests)]
            found |= (await self._run(self.base, _up_to(guests, beside), fresh=False)).results
        if earlier := _up_to(doubtful, base_order):
            whole = replace(self.base, suite=replace(self.base.suite, files=None, effects=frozenset()))
            found |= (await self._run(whole, earlier, fresh=False)).results
        for test in doubtful:
            self.before.pop(test.id, None)
        self.before.update({test.id: found[test.id] for test in doubtful if test.id in found})
        if worse := [test for test in doubtful if test.id in found and found[test.id].status == "passed"]:
            again = await self._run(self.head, _up_to(worse, order))
            self.flaky.update({test.id for test in again.having("passed")} & {test.id for test in worse})
            # It looks as if they need an earlier test, but the base may have failed them alone by chance.
            spoilt = (test for test in worse if test.id in self._failed_alone - self.flaky)
            await self._find_chance_failures(list(spoilt))
