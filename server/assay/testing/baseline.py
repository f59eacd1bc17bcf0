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
from assay.testing.order_dependence import early_failures, late_failures, with_those_before
from assay.testing.selection import Reach, Selection, select
from assay.testing.tester import REPEAT_SECONDS, REPEATS, Tester

Depth = Literal["glance", "brief", "near", "complete"]
"""How much a survey runs.

`near` runs the tests that are near the place, and then others for a moment. `complete` runs every test that the
map has not seen pass. `brief` runs near ones for a moment, and `glance` does so with only a few files loaded.
"""

GRACE = 1.0
"""Seconds for the tests that need not run."""
NEAREST_SHARE = 0.1
"""Of the budget, for the tests that do not name the change, in a suite that is too large to load."""
_MOST_NEAR = 300
_CHEAP_SECONDS = 0.1


@dataclass(frozen=True)
class Survey:
    selection: Selection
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
    find = partial(_survey, tester, snapshot, reach, depth)
    return await tester.state.cache.get(snapshot, ("survey", reach, tester.limits, depth), find)


async def _survey(tester: Tester, snapshot: Snapshot, reach: Reach, depth: Depth) -> Survey:
    state, known = tester.state, await tester.test_map()
    prefix, budget = state.project.prefix, tester.limits.total
    selection, differing = await asyncio.gather(
        asyncio.to_thread(select, snapshot, state.index, known, reach, prefix, budget, depth == "glance"),
        tester.differing(known, snapshot),
    )
    suite, named, chosen = selection.suite, set[TestId](), list[TestId]()
    watch = {path: _watched(snapshot, reach, path) for path in suite.watched}
    in_order = depth == "complete" and not selection.left_out

    def choose(cases: Sequence[TestCase]) -> Plan:
        order, near = [case.id for case in cases], [case.id for case in cases if selection.is_near(case)]
        named.update(near, (test for test in order if reach.wide and test.path in selection.relevant))
        chosen[:] = order if known.is_quick(order) else known.to_run(order, differing, near)
        if in_order:
            return Plan(list(chosen), watch=watch, record=True)
        if depth in ("glance", "brief"):
            return Plan(
                [], [test for test in near if known.status(test, differing) != "passed"], GRACE, watch
            )
        first = dict.fromkeys(near[:_MOST_NEAR])
        others = sorted((test for test in chosen if test not in first), key=selection.distance)
        return Plan(list(first), others, budget * NEAREST_SHARE if selection.left_out else GRACE, watch)

    running = tester.for_recording() if in_order else tester
    first = run = replace(await running.run(snapshot, suite, choose), unloaded=selection.left_out)
    late, alone = late_failures(run), frozenset[TestId]()
    if in_order:
        await tester.record(known, snapshot, run, whole=len(chosen) == len(run.collected))
    else:
        run, alone = await _in_order(tester, snapshot, suite, watch, run, early_failures(run, named) | late)
    if selection.left_out:  # Nothing can be proven, so no one waits for the slow ones.
        chosen[:] = [test for test in chosen if test in run.results or test in run.unfinished]
    order_dependent = {t.id: t for t in first.having("failed") if run.results[t.id].status == "passed"}
    # A repeat runs alone, as the first try did.
    repeated = [order_dependent.get(test.id, test) for test in _worth_repeating(run)]
    flaky = await tester.find_flaky(snapshot, suite, repeated)
    # It is not chance if a test that another one spoilt always passes alone, or one that passed never does.
    spoilt = (test for test in repeated if test.status == "failed" and (in_order or test.id in late))
    others = [replace(test, status="passed") for test in spoilt if test.id in flaky]
    others += [replace(t, status="failed") for t in repeated if t.id in flaky and t.status == "passed"]
    by_order = {test.id for test in others} - await tester.find_flaky(snapshot, suite, others)
    quick = sum(test.seconds for test in repeated) * REPEATS < REPEAT_SECONDS
    steady = {test.id for test in repeated if quick} - flaky - order_dependent.keys()
    return Survey(
        selection, run, tuple(chosen), frozenset(named), frozenset(flaky - by_order), frozenset(steady), alone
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
    again = await tester.run(snapshot, suite, lambda _: Plan([], before, GRACE * (1 + quick), watch))
    settled = again.results.keys() if quick else {test.id for test in again.having("passed")}
    return replace(run, results={**run.results, **again.results}), frozenset(tests - settled)


def _worth_repeating(run: TestRun) -> list[TestResult]:
    """A flaky failure is no goal, and a flaky pass is no proof. Passes are repeated if that costs little."""
    witnesses = [test for test in run.having("passed") if test.executed]
    cheap = sum(test.seconds for test in witnesses) < _CHEAP_SECONDS
    ids = {test.id for test in (*run.having("failed"), *(witnesses if cheap else ()))}
    return [test for test in run.results.values() if test.id in ids]


def _watched(snapshot: Snapshot, reach: Reach, path: str) -> Watched:
    if path in reach.wide | reach.traced:
        return Watched()
    found = (f for f in functions(snapshot.get(path) or "") if (path, f.name) in reach.functions)
    return Watched(frozenset(line for function in found for line in range(function.start, function.end + 1)))
