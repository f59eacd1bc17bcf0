"""The tests on a snapshot before any change: which there are, and how those near a place fare."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from assay.core.results import TestId, TestResult, TestRun
from assay.core.snapshot import Snapshot
from assay.execution.suite import Plan, Suite, TestCase, Watched
from assay.syntax.symbols import functions
from assay.testing.affected import AffectedRun, Wish
from assay.testing.map.selection import Selection
from assay.testing.order_dependence import early_failures, late_failures, with_those_before
from assay.testing.reach import Nearby, Reach, files_with_own_tests, find_nearby
from assay.testing.tester import REPEAT_SECONDS, REPEATS, Tester

Depth = Literal["listing", "glance", "brief", "near", "complete"]
"""How much a survey runs.

`near` runs the tests that are near the place, and then others for a moment. `complete` runs every test that the
map has not seen pass. `brief` runs near ones for a moment, and `glance` does so with only a few files loaded.
`listing` runs and loads nothing if the map already lists the snapshot's tests, and is otherwise `brief`.
"""

GRACE = 1.0
"""Seconds for the tests that need not run."""
NEAREST_SHARE = 0.1
"""Of the budget, for the tests that do not name the change, in a suite that is too large to load."""
_MOST_NEAR = 300
_CHEAP_SECONDS = 0.1
_SETTLED = ("passed", "skipped", "partly skipped")


@dataclass(frozen=True)
class Survey:
    nearby: Nearby
    suite: Suite
    run: TestRun
    chosen: tuple[TestId, ...]
    """The tests that the map does not speak for, or has seen use the place."""
    named: frozenset[TestId] = frozenset()
    """Those that names or the map point to."""
    flaky: frozenset[TestId] = frozenset()
    steady: frozenset[TestId] = frozenset()
    """Those that were run several times, and always fared the same."""
    alone: frozenset[TestId] = frozenset()
    """Failures that may only have lacked an earlier test."""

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


async def survey_tests(tester: Tester, snapshot: Snapshot, reach: Reach, depth: Depth = "near") -> Survey:
    selection, state = await tester.select(snapshot), tester.state
    seconds, prefix = None if depth == "glance" else tester.limits.total, state.project.prefix
    nearby = await asyncio.to_thread(find_nearby, snapshot, state.index, selection, reach, prefix, seconds)
    fails_to_load = any(test.is_file for test in selection.reasons)
    if depth == "listing" and not (selection.collects_everything or selection.to_list or fails_to_load):
        return _as_stored(selection, nearby)
    depth = "brief" if depth == "listing" else depth
    find = partial(_survey, tester, snapshot, nearby, depth)
    return await state.cache.get(snapshot, ("survey", reach, tester.limits, depth), find)


async def survey_beyond(tester: Tester, snapshot: Snapshot, surveyed: Reach, reach: Reach) -> Survey:
    """Widen an earlier survey to `reach`. No more tests run if the map has a result for all that it left out."""
    near = await survey_tests(tester, snapshot, surveyed) if surveyed.paths else None
    if not near or near.pending or near.run.unloaded or not near.nearby.selection.test_map.is_complete:
        return await survey_tests(tester, snapshot, reach)
    nearby = replace(near.nearby, reach=reach)
    suite = replace(near.suite, extra=files_with_own_tests(snapshot, reach.paths))
    return replace(near, nearby=nearby, suite=suite, named=near.named | nearby.callers)


def _as_stored(selection: Selection, nearby: Nearby) -> Survey:
    test_map = selection.test_map
    order = tuple(test for test in test_map.order if test.path not in selection.differences.deleted)
    run = TestRun(collected=order, judges=test_map.judges, absent=test_map.absent, excluded=test_map.excluded)
    suite = Suite(frozenset(), files_with_own_tests(nearby.snapshot, nearby.reach.paths))
    return Survey(nearby, suite, run, tuple(selection.reasons), nearby.callers)


async def _run_in_order(
    tester: Tester, snapshot: Snapshot, nearby: Nearby, watch: dict[str, Watched]
) -> tuple[TestRun, Suite, Sequence[TestCase]]:
    """Bring the map up to date, and run the tests that use the place whatever it says."""
    wish = Wish(nearby.suite.extra, watch, wanted=nearby.callers, in_one_process=True)
    affected = await asyncio.to_thread(AffectedRun, tester, snapshot, nearby.selection, wish)
    run = await affected.run()
    await affected.save()
    return run, affected.scope.suite, affected.cases


async def _run_nearest(
    tester: Tester, snapshot: Snapshot, nearby: Nearby, watch: dict[str, Watched], depth: Depth
) -> tuple[TestRun, Suite, Sequence[TestCase]]:
    selection, suite, collected = nearby.selection, nearby.suite, list[TestCase]()

    def choose(cases: Sequence[TestCase]) -> Plan:
        collected[:] = cases
        near = [case.id for case in cases if nearby.is_near(case)]
        if depth in ("glance", "brief"):
            return Plan([], [test for test in near if selection.status(test) != "passed"], GRACE, watch)
        first = dict.fromkeys(near[:_MOST_NEAR])
        doubtful = (case.id for case in cases if selection.status(case.id) not in _SETTLED)
        others = [test for test in dict.fromkeys([*near, *doubtful]) if test not in first]
        seconds = tester.limits.total * NEAREST_SHARE if nearby.left_out else GRACE
        return Plan(list(first), sorted(others, key=nearby.distance), seconds, watch)

    run = await tester.run(snapshot, suite, choose)
    run = await tester.without_probes(snapshot, suite, run, lambda plan: replace(plan, watch=watch))
    return replace(run, unloaded=nearby.left_out), suite, collected


async def _survey(tester: Tester, snapshot: Snapshot, nearby: Nearby, depth: Depth) -> Survey:
    await asyncio.to_thread(nearby.prepare)
    reach, selection = nearby.reach, nearby.selection
    watch = {path: _watched(snapshot, reach, path) for path in nearby.suite.watched}
    in_order = depth == "complete" and not nearby.left_out
    if in_order:
        first, suite, cases = await _run_in_order(tester, snapshot, nearby, watch)
    else:
        first, suite, cases = await _run_nearest(tester, snapshot, nearby, watch, depth)
    near = {case.id for case in cases if nearby.is_near(case)}
    named = near.union(case.id for case in cases if reach.wide and case.id.path in nearby.relevant)
    chosen = [case.id for case in cases if case.id in near or selection.status(case.id) not in _SETTLED]
    run, late, alone = first, late_failures(first), frozenset[TestId]()
    if in_order:
        chosen = [test for test in (*run.results, *run.unfinished) if not test.is_file]
    else:
        run, alone = await _in_order(tester, snapshot, suite, watch, run, early_failures(run, named) | late)
        if suite.files is not None and not nearby.left_out:
            loaded = suite.files | selection.differences.deleted
            run = replace(run, collected=tuple(selection.test_map.order_with(run.collected, loaded)))
    if nearby.left_out:  # Nothing can be proven, so no one waits for the slow ones.
        chosen[:] = [test for test in chosen if test in run.results or test in run.unfinished]
    order_dependent = {t.id: t for t in first.having("failed") if run.results[t.id].status == "passed"}
    # A repeat runs alone, as the first try did.
    repeated = [order_dependent.get(test.id, test) for test in _worth_repeating(run, depth)]
    flaky = await tester.find_flaky(snapshot, suite, repeated)
    # It is not chance if a test that another one spoilt always passes alone, or one that passed never does.
    spoilt = (test for test in repeated if test.status == "failed" and (in_order or test.id in late))
    others = [replace(test, status="passed") for test in spoilt if test.id in flaky]
    others += [replace(t, status="failed") for t in repeated if t.id in flaky and t.status == "passed"]
    by_order = {test.id for test in others} - await tester.find_flaky(snapshot, suite, others)
    quick = sum(test.seconds for test in repeated) * REPEATS < REPEAT_SECONDS
    steady = {test.id for test in repeated if quick} - flaky - order_dependent.keys()
    return Survey(
        nearby,
        suite,
        run,
        tuple(chosen),
        frozenset(named),
        frozenset(flaky - by_order),
        frozenset(steady),
        alone,
    )


async def _in_order(
    tester: Tester,
    snapshot: Snapshot,
    suite: Suite,
    watch: dict[str, Watched],
    run: TestRun,
    tests: set[TestId],
) -> tuple[TestRun, frozenset[TestId]]:
    """Run failures again after the tests before them. Also gives those for which there was no time."""
    if not tests:
        return run, frozenset()
    quick = run.results.keys() >= set(run.collected)
    before = with_those_before(run, tests, in_any_file=quick)
    grace = 2 * GRACE if quick else GRACE
    again = await tester.run(snapshot, suite, lambda _: Plan([], before, grace, watch))
    settled = again.results.keys() if quick else {test.id for test in again.having("passed")}
    return replace(run, results={**run.results, **again.results}), frozenset(tests - settled)


def _worth_repeating(run: TestRun, depth: Depth) -> list[TestResult]:
    """A flaky failure is no goal, and a flaky pass is no proof. For a goal, passes are repeated if that is cheap."""
    witnesses = [test for test in run.having("passed") if test.executed]
    cheap = depth in ("near", "complete") and sum(test.seconds for test in witnesses) < _CHEAP_SECONDS
    ids = {test.id for test in (*run.having("failed"), *(witnesses if cheap else ()))}
    return [test for test in run.results.values() if test.id in ids]


def _watched(snapshot: Snapshot, reach: Reach, path: str) -> Watched:
    if path in reach.wide | reach.traced:
        return Watched()
    found = (f for f in functions(snapshot.get(path) or "") if (path, f.name) in reach.functions)
    return Watched(frozenset(line for function in found for line in range(function.start, function.end + 1)))
