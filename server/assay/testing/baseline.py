"""The tests on the snapshot: which could notice a change, and how each fares without it."""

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
from assay.execution.suite import Plan, Suite, TestCase, Watched
from assay.syntax.symbols import functions
from assay.testing.order_dependence import early_failures, late_failures, with_those_before
from assay.testing.selection import Reach, Selection, select
from assay.testing.state import WorkspaceState

GRACE = 1.0
"""Seconds for the tests that names did not select. A suite this quick is simply run whole."""
WHOLE = "the whole suite"
_FEW = 50
_MOST_NEAR = 300
_NEAREST_SHARE = 0.1
"""Of the budget, for the tests that do not name the change, in a suite that is too large to load."""
_CHEAP_SECONDS = 0.1
_REPEATS = 4
_VOUCHING = 8
_REPEAT_SECONDS = 2.0
"""Repeats are for telling a flaky test from a failing one. Slow tests get fewer."""
T = TypeVar("T")


@dataclass(frozen=True)
class Survey:
    selection: Selection
    run: TestRun
    chosen: tuple[TestId, ...]
    """The tests that a candidate must face."""
    named: frozenset[TestId]
    """Those of them that names point to."""
    flaky: frozenset[TestId]
    steady: frozenset[TestId]
    """Those that were run several times, and always fared the same."""
    method: str
    """How they were chosen, in words."""
    alone: frozenset[TestId] = frozenset()
    """Failures out of their turn, for which there was no time to run them in order."""

    @property
    def pending(self) -> bool:
        """Whether some of the chosen tests have no result on the snapshot yet."""
        return not self.run.results.keys() >= set(self.chosen)

    def without(self, tests: frozenset[TestId]) -> "Survey":
        if not tests:
            return self
        results = {name: test for name, test in self.run.results.items() if name not in tests}
        chosen = tuple(test for test in self.chosen if test not in tests)
        return replace(self, run=replace(self.run, results=results), chosen=chosen)


@dataclass(frozen=True)
class Tester:
    """Runs tests for one request."""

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
        self, snapshot: Snapshot, suite: Suite, tests: Sequence[TestResult], most: int = _REPEATS
    ) -> set[TestId]:
        """Run tests again, each time in a fresh process, and return those whose status was ever another."""
        changed: set[TestId] = set()
        left: dict[TestId, TestResult] = {test.id: test for test in tests if not test.id.is_file}
        spent = 0.0
        for _ in range(most):
            spent += sum(test.seconds for test in left.values())
            if not left or spent > _REPEAT_SECONDS * most / _REPEATS:
                break
            again = await self.run(snapshot, suite, partial(_only, frozenset(left)))
            changed |= {
                t.id for t in again.results.values() if t.id in left and t.status != left[t.id].status
            }
            left = {name: test for name, test in left.items() if name not in changed}
        return changed

    async def is_unsteady(
        self, snapshot: Snapshot, suite: Suite, test: TestResult, most: int = _VOUCHING
    ) -> bool:
        """Whether a test, run alone, ever fares otherwise on the snapshot than it did."""
        key = "unsteady", test.id, test.status, most
        return bool(
            await self.state.cache.get(snapshot, key, lambda: self.find_flaky(snapshot, suite, [test], most))
        )

    async def keeps_passing(self, snapshot: Snapshot, suite: Suite, test: TestResult) -> bool:
        """Repeats in one process. One may spoil the next, so False does not mean that the test is flaky."""
        times = 1 + min(_VOUCHING, int(_REPEAT_SECONDS * _VOUCHING / _REPEATS / max(test.seconds, 0.001)))

        def choose(cases: Sequence[TestCase]) -> Plan:
            return Plan([case.id for case in cases if case.id == test.id] * times, stop=True)

        key = "repeats", test.id, self.limits
        run = await self.state.cache.get(snapshot, key, lambda: self.run(snapshot, suite, choose))
        return any(result.id == test.id for result in run.having("passed"))

    async def results(self, snapshot: Snapshot, suite: Suite, tests: frozenset[TestId]) -> TestRun:
        """Baseline results that a survey left for later."""
        key = "results", suite, tests, self.limits
        return await self.state.cache.get(
            snapshot, key, lambda: self.run(snapshot, suite, partial(_only, tests))
        )

    async def run_whole(self, snapshot: Snapshot, suite: Suite) -> TestRun:
        """Every test, in the suite's own order and in one session."""
        run = partial(self.run, snapshot, suite, lambda cases: Plan([case.id for case in cases]))
        return await self.state.cache.get(snapshot, ("whole", suite, self.limits), run)

    async def survey(self, snapshot: Snapshot, reach: Reach, complete: bool = False) -> Survey:
        """Unless it is to be `complete`, it runs the tests that are far from the change for only a moment."""
        key = "survey", reach, self.limits, self.state.map_version
        quick = await self.state.cache.get(snapshot, key, lambda: self._survey(snapshot, reach, False))
        if not complete or not quick.pending:
            return quick
        return await self.state.cache.get(
            snapshot, (*key, "complete"), lambda: self._survey(snapshot, reach, True)
        )

    async def _select(self, snapshot: Snapshot, reach: Reach) -> Selection:
        state = self.state
        return await asyncio.to_thread(
            lambda: select(
                snapshot, state.index, state.test_map, reach, state.project.prefix, self.limits.total
            )
        )

    async def _survey(self, snapshot: Snapshot, reach: Reach, complete: bool) -> Survey:
        selection = await self._select(snapshot, reach)
        watch = {path: _watched(snapshot, reach, path) for path in selection.suite.watched}
        named: set[TestId] = set()

        def choose(cases: Sequence[TestCase]) -> Plan:
            wanted = [case for case in cases if selection.wants(case)]
            named.update(case.id for case in wanted)
            at_once = not selection.left_out and (complete or len(wanted) <= _FEW)
            now = wanted if at_once else [*filter(selection.is_near, wanted)][:_MOST_NEAR]
            first = dict.fromkeys(case.id for case in now)
            others = dict.fromkeys(case.id for case in (*wanted, *cases) if case.id not in first)
            if selection.left_out:
                by_file = sorted(others, key=lambda test: selection.place_of(test.path))
                return Plan(list(first), by_file, self.limits.total * _NEAREST_SHARE, watch)
            grace = GRACE if others.keys() & named or not (selection.cover or reach.only_near) else 0
            return Plan(list(first), list(others), grace, watch)

        run = await self.run(snapshot, selection.suite, choose)
        if selection.left_out:  # Nothing can be proven, so no candidate waits for the slow ones.
            named.intersection_update([*run.results, *run.unfinished])
        bounded = selection.cover or selection.left_out or reach.only_near
        settled = selection.everything or bounded or not run.results.keys() >= named
        all_ran = selection.suite.files is None and run.results.keys() >= set(run.collected)
        if not (settled or all_ran or any(result.executed for result in run.results.values())):
            # No test that names the code runs it, so try every test that imports its file.
            selection = await self._select(snapshot, replace(reach, wide=reach.paths))
            run = await self.run(snapshot, selection.suite, choose)
        first, late = run, late_failures(run)
        run, alone = await self._in_order(
            snapshot, selection.suite, watch, run, early_failures(run, named) | late
        )
        order_dependent = {t.id: t for t in first.having("failed") if run.results[t.id].status == "passed"}
        named.update(with_those_before(run, order_dependent))
        whole = run.results.keys() >= set(run.collected)
        ran = {result.id for result in run.results.values() if whole or result.executed}
        # A repeat runs alone, as the first try did.
        repeated = [order_dependent.get(test.id, test) for test in _worth_repeating(run, named | ran)]
        flaky = await self.find_flaky(snapshot, selection.suite, repeated)
        # It is not chance if a test that a later one spoilt always passes alone, or one that passed never does.
        others = [run.results[test] for test in flaky & late & order_dependent.keys()]
        others += [replace(t, status="failed") for t in repeated if t.id in flaky and t.status == "passed"]
        by_order = {test.id for test in others} - await self.find_flaky(snapshot, selection.suite, others)
        flaky -= by_order
        named.update(with_those_before(run, by_order))
        chosen = tuple(test for test in run.collected if test in named or test in ran)
        quick = sum(test.seconds for test in repeated) * _REPEATS < _REPEAT_SECONDS
        steady = {test.id for test in repeated if quick} - flaky - by_order - order_dependent.keys()
        method = "by the test map" if selection.cover else "by imports and names"
        if len(chosen) == len(run.collected) and selection.suite.files is None:
            method = WHOLE
        elif selection.left_out:
            method, run = "the nearest test files", replace(run, unloaded=selection.left_out)
        return Survey(
            selection, run, chosen, frozenset(named), frozenset(flaky), frozenset(steady), method, alone
        )

    async def _in_order(
        self, snapshot: Snapshot, suite: Suite, watch: dict[str, Watched], run: TestRun, tests: set[TestId]
    ) -> tuple[TestRun, frozenset[TestId]]:
        """Run tests again after those before them. Also gives those for which there was no time."""
        if not tests:
            return run, frozenset()
        again = await self.run(
            snapshot, suite, lambda _: Plan([], with_those_before(run, tests), GRACE, watch)
        )
        return replace(run, results={**run.results, **again.results}), frozenset(tests - again.results.keys())


def _worth_repeating(run: TestRun, chosen: set[TestId]) -> list[TestResult]:
    """A flaky failure is no goal, and a flaky pass is no proof. Passes are repeated if that costs little."""
    witnesses = [test for test in run.having("passed") if test.executed]
    cheap = sum(test.seconds for test in witnesses) < _CHEAP_SECONDS
    ids = {test.id for test in witnesses if cheap} | {
        test.id for test in run.having("failed") if test.id in chosen
    }
    return [test for test in run.results.values() if test.id in ids]


def _only(tests: frozenset[TestId], cases: Sequence[TestCase]) -> Plan:
    return Plan([case.id for case in cases if case.id in tests])


def _watched(snapshot: Snapshot, reach: Reach, path: str) -> Watched:
    if path in reach.wide:
        return Watched()
    found = (f for f in functions(snapshot.get(path) or "") if (path, f.name) in reach.functions)
    return Watched(frozenset(line for function in found for line in range(function.start, function.end + 1)))
