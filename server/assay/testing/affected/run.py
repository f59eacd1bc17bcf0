"""Running the affected tests in passes, until none is in doubt, and keeping what they showed."""

import asyncio
import time
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any

from assay.core.errors import InputError
from assay.core.results import WHOLE_SUITE, TestId, TestRun
from assay.core.snapshot import Snapshot
from assay.execution.following import Progress
from assay.execution.suite import Plan, TestCase
from assay.testing.affected.imports import collect, follow_imports, missed_imports, reordered_read
from assay.testing.affected.leftovers import (
    BaseRun,
    Disturbance,
    disturbance,
    fare_alike_together,
    suspects_in,
    uninvolved,
)
from assay.testing.affected.results import merged
from assay.testing.affected.scope import RunScope
from assay.testing.affected.wish import Wish
from assay.testing.lanes import Lane, further_lanes
from assay.testing.map.inputs import Inputs
from assay.testing.map.selection import Selection, select_against_the_map
from assay.testing.map.update import Runs, imported_files, updated
from assay.testing.passes import WORTH_SCOUTING, Pass
from assay.testing.progress import ProgressReporter
from assay.testing.tester import Tester

_MOST_PASSES = 3
_SAVE_EVERY, _WORTH_KEEPING = 30.0, 2.0


def _with_its_snapshot(
    tester: Tester, inputs: Inputs, selection: Selection, wish: Wish
) -> tuple[Selection, Snapshot | None]:
    """Reused results are the map's, so state must be compared with the snapshot on which the map was made.

    If that is lost, the base's own map serves in its place.
    """
    base = wish.base
    if wish.whole_suite or selection.whole_suite or (wish.in_one_process and not base):
        return selection, None
    if before := tester.state.versions.restore(
        selection.test_map.files, base or inputs.snapshot, inputs.snapshot
    ):
        return selection, before
    for test_map in inputs.store.nearest(inputs.setup, base.digests, base.digest) if base else ():
        if base and test_map.files == base.digests and test_map.is_complete:
            return select_against_the_map(test_map, inputs), base
    return selection, None


def _only(run: TestRun, tests: Collection[TestId]) -> TestRun:
    return replace(run, results={name: test for name, test in run.results.items() if name in tests})


class AffectedRun:
    def __init__(self, tester: Tester, snapshot: Snapshot, selection: Selection, wish: Wish) -> None:
        inputs = tester.inputs(snapshot)
        selection, before = _with_its_snapshot(tester, inputs, selection, wish)
        self.scope = RunScope(inputs, selection, wish, before)
        self._tester = tester = tester.for_work_of(selection.test_map.cost(self.scope.reasons))
        self.runs: list[TestRun] = []
        """Of the last pass, one for each lane."""
        self._earlier: list[TestRun] = []
        """Of earlier passes, with the results of the tests that the last one left out."""
        self.keeps_unfinished = True
        """Whether a run that is cut short is stored, for the next one to resume."""
        self.was_scouting = False
        """It ended at a test that was tried out of its turn."""
        self._is_parallel = False
        self._is_settled = False
        """Every test has a result, and nothing that ran has put the others in doubt."""
        self._disturbance = Disturbance({}, ())
        self._spread = tester
        """The tester whose lanes take the tests, which may be those of a cluster."""
        self._pass: Pass | None = None
        self._base = BaseRun(self.scope, tester)
        self._background: list[asyncio.Future[Any]] = []
        self._began = self._saved = time.monotonic()

    @property
    def is_in_order(self) -> bool:
        """Whether the tests ran as the project's own serial command runs them."""
        return bool(self.scope.whole_suite and self._pass and not self._pass.lanes and not self.was_scouting)

    @property
    def cases(self) -> Sequence[TestCase]:
        return list(self._pass.cases.values()) if self._pass else ()

    async def _further_lanes(self) -> list[Lane]:
        scope = self.scope
        tester, test_map = self._spread, scope.test_map
        if tester.lanes == 1 or scope.wish.in_one_process or test_map.judges:
            return []
        if scope.is_resumed and not scope.whole_suite:
            return []  # These may lack a result because they share state.
        if tester.lanes == 2 and scope.before and not scope.whole_suite and scope.state.has_a_busy_cache:
            return []  # The base needs the second lane.
        tests = [test for test in scope.order() if scope.whole_suite or test in scope.reasons]
        self._is_parallel = test_map.parallel
        # The option may also be in pytest's configuration, which only a collection shows.
        has_xdist = "pytest_xdist" in scope.inputs.packages.plugins
        if not test_map.by_file and (has_xdist or tester.state.steps(scope.snapshot).warm.parallel):
            run = await collect(tester, scope.snapshot, scope.suite)
            tests, self._is_parallel = list(run.collected), run.loaded.parallel and not run.judges
        # Only a run of the whole suite in its own order shows which files are independent.
        if not (self._is_parallel or test_map.has_seen_every_test):
            return []
        return await asyncio.to_thread(further_lanes, scope.state, tests, tester.lanes, self._is_parallel)

    def _shape(self, plan: Plan) -> Plan:
        return self.scope.wish.shape(replace(plan, watch=self.scope.watched.watch))

    def _listen(self, reporter: ProgressReporter, lanes: Sequence[Progress]) -> None:
        reporter.update(lanes)
        self.scope.wish.listener(lanes)
        if not self._background:  # The files are indexed while the tests run.
            paths = imported_files(lanes[0].as_run())
            self._background.append(
                asyncio.ensure_future(asyncio.to_thread(self.scope.inputs.indexes, paths))
            )
        if time.monotonic() - self._saved > _SAVE_EVERY and self._background[-1].done() and self._pass:
            self._saved = time.monotonic()
            self._background.append(asyncio.ensure_future(self._save(self._pass.so_far(), is_settled=False)))

    async def _run_pass(self, lanes: Sequence[Lane], may_scout: bool) -> None:
        scope = self.scope
        self._earlier = [_only(run, scope.done) for run in (*self._earlier, *self.runs) if scope.done]
        reporter = ProgressReporter(self._tester.emit, scope.test_map, scope.whole_suite)
        known = scope.test_map.order if scope.whole_suite else list(scope.reasons)
        is_short = scope.test_map.is_complete and scope.test_map.seconds(known) < WORTH_SCOUTING
        # A run in the suite's own order has the last word, so it is made on this machine.
        tester = self._tester if scope.whole_suite and not lanes else self._spread
        self._pass = Pass(
            *(tester, scope.snapshot, scope.suite, scope.choice, self._shape),
            listener=partial(self._listen, reporter),
            likeliest=scope.wish.likeliest if may_scout and not is_short else None,
            lanes=lanes,
            shared_files=scope.selection.with_effects,
        )
        self._base.renew(lanes if tester is self._tester else ())
        if scope.expects_state and self._tester.beside().lane and not (lanes or scope.whole_suite):
            self._base.start()
        runs = await self._pass.run()
        self.was_scouting = self._pass.was_scouting
        without_probes = partial(self._tester.without_probes, scope.snapshot, scope.suite)
        old = {test for test in scope.selection.reasons if scope.selection.status(test) == "failed"}
        self.runs = [await without_probes(run, self._shape, old - scope.wish.wanted) for run in runs]

    async def _is_in_doubt(self, lanes: Sequence[Lane], is_last_try: bool) -> bool:
        """After a pass that ran to its end. If another is needed, the scope is widened for it."""
        scope, runs = self.scope, self.runs
        if self.is_in_order or (scope.whole_suite and self._is_parallel):
            return False
        if runs[0].judges:
            scope.run_everything(f"{runs[0].judges[0]} judges the session")
            return True
        if missed_imports(scope, runs):
            scope.load_everything()
            return True
        if not scope.whole_suite and (why := reordered_read(scope, runs)):
            scope.run_everything(why)
            return True
        before, self._disturbance = self._disturbance, await disturbance(scope, runs, self.cases, self._base)
        more = self._disturbance.tests
        if scope.done and not self._disturbance.repeats(before):
            scope.add_and_load(more, not_needed=())
            return True
        if not more or (lanes and await fare_alike_together(scope, self._tester, runs, more)):
            return False
        if is_last_try or scope.whole_suite:
            scope.run_everything(scope.whole_suite or "tests keep leaving other state than they did")
        else:
            scope.add_and_load(more, self._not_needed())
            scope.expects_state = scope.expects_state or self._base.has_started
        return True

    def _not_needed(self) -> set[TestId]:
        """The tests that a second pass may leave out. There are none after a new failure, or for a third pass."""
        if self.scope.done or self._new_failures(self.runs):
            return set()
        return uninvolved(self.scope, self.runs, self._disturbance)

    async def _settle(self) -> None:
        await follow_imports(self.scope, self._tester)
        if not self.scope.wish.in_one_process:
            self._spread = await self._tester.on_cluster(self.scope.snapshot)
        lanes = await self._further_lanes()
        for number in count(1):
            await self._run_pass(lanes, may_scout=number == 1)
            if any(run.unfinished or run.stopped or WHOLE_SUITE in run.results for run in self.runs):
                await self._base.finish_if_short()
                return
            if not await self._is_in_doubt(lanes, is_last_try=number >= _MOST_PASSES):
                self._is_settled = True
                return
            lanes = []

    async def foresee(self) -> tuple[dict[TestId, str], list[TestId]]:
        """The tests that would run at first, each with the reason, and the whole suite. None of them is run."""
        scope = self.scope
        if not (scope.whole_suite or scope.has_work):
            return {}, scope.order()
        await follow_imports(scope, self._tester)
        chosen: list[TestId] = []

        def choose(cases: Sequence[TestCase]) -> Plan:
            chosen[:] = scope.choice.among(cases)
            return Plan([])

        run = await self._tester.run(scope.snapshot, scope.suite, choose)
        reasons = {test: "it cannot be collected" for test in run.results if test != WHOLE_SUITE}
        for test in (test for test in chosen if test not in run.loaded.guests):
            otherwise = "its fixtures or marks changed" if test in scope.test_map.tests else "it is new"
            reasons[test] = scope.whole_suite or scope.reasons.get(test, otherwise)
        if WHOLE_SUITE in run.results:
            raise InputError(f"The tests cannot be collected: {run.results[WHOLE_SUITE].message}")
        return reasons, scope.order([run])

    async def run(self) -> TestRun:
        """Its results are of the tests that ran, and of the `witnesses` that did not have to."""
        try:
            if self.scope.whole_suite or self.scope.has_work:
                await self._settle()
            else:
                self._is_settled = True
        except asyncio.CancelledError:
            if self._pass and self._pass.so_far() and time.monotonic() - self._began > _WORTH_KEEPING:
                await self._save(self._pass.so_far(), is_settled=False)
            raise
        finally:
            await self._base.aclose()
            await asyncio.gather(*self._background, return_exceptions=True)
        order = self.scope.order(self.runs, self._are_all_lanes(self.runs))
        return merged(self.scope, [*self.runs, *self._earlier], order, self._is_settled)

    def _are_all_lanes(self, runs: Sequence[TestRun]) -> bool:
        """When one lane stops at a failure, the others are cut short."""
        return not self._pass or len(runs) > len(self._pass.lanes)

    async def save(self, failed_alone: Collection[TestId] = ()) -> None:
        """Keep the map of this snapshot. A run that ended early is kept only if it took a while."""
        if self._is_settled and not (self.runs or self.scope.selection.differences.paths):
            return
        if self._is_settled or (not self.was_scouting and time.monotonic() - self._began > _WORTH_KEEPING):
            await self._save(self.runs, self._is_settled, await self.passing_apart(failed_alone))

    def _new_failures(self, runs: Sequence[TestRun]) -> frozenset[TestId]:
        known = self.scope.test_map.tests
        return frozenset(
            test.id
            for run in runs
            for test in run.having("failed")
            if not (test.timed_out or test.id.is_file or test.id in run.loaded.guests)
            and not (test.id in known and known[test.id].status == "failed")
        )

    async def passing_apart(self, failed_alone: Collection[TestId] = ()) -> frozenset[TestId]:
        """Of the new failures. The next check runs them without the others, and must not take a pass for a cure."""
        failed = self._new_failures(self.runs).difference(failed_alone)
        if not failed or failed.issuperset(test for run in self.runs for test in run.results):
            return frozenset()
        apart = await self._tester.results(self.scope.snapshot, self.scope.suite.holding(failed), failed)
        return frozenset(test.id for test in apart.having("passed"))

    async def _save(
        self, runs: Sequence[TestRun], is_settled: bool, spoilt: frozenset[TestId] | None = None
    ) -> None:
        """Where it is not known which of the new failures are `spoilt`, any may be."""
        scope, are_all_lanes = self.scope, self._are_all_lanes(runs)

        def save() -> None:
            order, owed = scope.order(runs, are_all_lanes), {*scope.reasons, *scope.selection.affected}
            if not (is_settled or scope.whole_suite):
                owed.update(scope.state.readers(suspects_in(scope, runs, order)[1], order))
            done = Runs(
                [*runs, *(self._earlier if is_settled else ())],
                order,
                scope.loaded_by(runs, are_all_lanes),
                scope.watched,
                owed,
                self._disturbance.writes,
                is_whole=bool(scope.whole_suite),
                spoilt=self._new_failures(runs) if spoilt is None else spoilt,
            )
            if self._tester.state.ran_on(scope.snapshot):
                self._tester.state.versions.keep(scope.snapshot, scope.edited, self._tester.redactor)
                test_map = updated(scope.selection, scope.inputs, scope.resolver, done)
                scope.inputs.store.save(test_map, scope.snapshot.digest)

        # The next check would compare with this snapshot, and so miss what the tests that are left do otherwise here.
        can_resume = scope.whole_suite or scope.is_resumed
        is_wanted = is_settled or (self.keeps_unfinished and can_resume)
        if is_wanted and not any(run.fault or WHOLE_SUITE in run.results for run in runs):
            await asyncio.to_thread(save)
            self._tester.forget_selection(scope.snapshot)
