"""Running the tests on the head, and on the base as far as it takes to tell what is new.

Every test runs, in the suite's own order and in one session, unless the test map shows that it need not.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from assay.checks.context import CheckContext
from assay.checks.testing.probes import Probe, probes_for, to_watch
from assay.checks.testing.regression_blame import Blame, has_failed_on_base
from assay.checks.testing.regression_rules import Rules, objection_to, rules_for
from assay.checks.testing.templates import templates_to_watch
from assay.checks.testing.witnesses import FIRST_WITNESSES, Witnesses, thin_proof
from assay.core.change import Change
from assay.core.evidence import Tested
from assay.core.finding import Finding, fact, gap, note, reject
from assay.core.goal import Goal
from assay.core.results import TestId, TestResult, TestRun
from assay.core.wording import listed
from assay.execution.suite import Plan, Suite, TestCase
from assay.testing.affected import AffectedRun, Wish
from assay.testing.baseline import NEAREST_SHARE, Survey, survey_beyond, survey_tests
from assay.testing.map.records import TestMap
from assay.testing.map.selection import Selection
from assay.testing.reach import Reach, callers_of, files_with_own_tests, reach_of_change, reach_of_targets
from assay.testing.tester import Tester, only

WHOLE, BY_MAP, NEAREST = "the whole suite", "by the test map", "the nearest test files"
LIKELIEST = "the likeliest to fail"
_CONFIRMATIONS, _FLAKE_HUNT = 2, 24


async def reach_to_survey(change: Change, goal: Goal) -> Reach:
    reach = await asyncio.to_thread(reach_of_change, change)
    # A new test file binds names such as `TestCase`, which would make nearly every other test count as near.
    new_tests = {path for path in change.paths if change.head.is_test(path) and not change.base.has(path)}
    reach = replace(reach, functions=frozenset(one for one in reach.functions if one[0] not in new_tests))
    return reach | reach_of_targets(goal.focus)


async def survey_for(change: Change, goal: Goal, tester: Tester) -> Survey:
    """The tests on the base. Beyond those of the goal's baseline, it runs none that the map knows."""
    reach = await reach_to_survey(change, goal)
    if goal.focus or goal.behaviour != "free":
        survey = await survey_beyond(tester, change.base, reach_of_targets(goal.focus), reach)
    else:
        survey = await survey_tests(tester, change.base, reach, "listing")
    return survey.without(goal.excused)


async def wish_for(change: Change, goal: Goal, tester: Tester, probes: Sequence[Probe]) -> Wish:
    """What a verdict needs of the tests on the head: every result, and the lines of those that could prove it."""
    selection = await tester.select(change.head)
    test_map, concerned = selection.test_map, selection.affected
    if test_map.files != change.base.digests and not selection.whole_suite:
        concerned = (await tester.select_between(test_map, change.base, change.head)).affected

    def wish() -> Wish:
        reach = reach_of_change(change)
        return Wish(
            extra=files_with_own_tests(change.head, reach.paths | reach_of_targets(goal.focus).paths),
            watch=to_watch(probes) | templates_to_watch(change),
            wanted=frozenset(test.id for test in goal.must_pass) - goal.excused,
            witnesses=frozenset(callers_of(test_map, reach).union(concerned)),
            excused=goal.excused,
            base=change.base,
            whole_suite="" if tester.reuses else "--all was given",
            in_one_process=not tester.reuses and not test_map.parallel,
        )

    return await asyncio.to_thread(wish)


class _Regression:
    def __init__(self, change: Change, goal: Goal, context: CheckContext, on_base: Selection) -> None:
        self._change, self._goal, self._on_base = change, goal, on_base
        self._tester, self._thorough = context.tester, context.thorough
        # What a goal was set from is still loaded in the first lane. Otherwise the base runs beside the head.
        has_baseline = goal.focus or goal.behaviour != "free"
        self._on_the_side = self._tester if has_baseline else self._tester.beside()
        self._probes = probes_for(change)
        self._witnesses = Witnesses(change, self._probes, self._tester)
        self._must_pass = frozenset(test.id for test in goal.must_pass) - goal.excused
        self._suite, self._whole_suite = Suite(), ""
        self._repeated: set[TestId] = set()
        self._blame = Blame(
            change, self._probes, goal.excused, on_base, self._tester, self._on_the_side, self._thorough
        )
        self._survey: Survey | None = None
        self._rules: Rules | None = None

    async def judge(self) -> list[Finding]:
        tester = self._tester
        self._wish = await wish_for(self._change, self._goal, tester, self._probes)
        self._surveying = asyncio.ensure_future(survey_for(self._change, self._goal, self._on_the_side))
        try:
            if self._on_the_side.lane == tester.lane or tester.limits.has_budget:
                await self._know_the_base()
            if self._survey and self._survey.run.unloaded:
                run, failing, method = await self._run_the_nearest(self._survey)
            else:
                run, failing, method = await self._run_the_affected()
        finally:
            self._surveying.cancel()
            await asyncio.gather(self._surveying, return_exceptions=True)
        return await self._conclude(run, failing, method)

    async def _know_the_base(self) -> Rules:
        if self._rules is None:
            self._survey = await self._surveying
            self._rules = await asyncio.to_thread(rules_for, self._change, self._goal, self._survey)
        return self._rules

    async def _conclude(self, run: TestRun, failing: list[TestResult], method: str) -> list[Finding]:
        rules = await self._know_the_base()
        self._tester.state.last_failed.extend(test.id for test in failing[:1])
        findings = [*await self._tampered(run, rules), *map(objection_to, failing)]
        findings = (
            findings or [*rules.missing(run)] or await self._unsteady(run) or await self._gaps(run, rules)
        )
        if missed := await asyncio.to_thread(self._tester.state.store.take_unreported_misses):
            what = f"{listed(missed)} fails in the whole suite, and an earlier verdict reused its pass"
            findings.append(note("audit", f"The audit found that {what}. That verdict no longer stands."))
        before, cured = rules.survey.run, ()
        if all(finding.level != "reject" for finding in findings):
            run = run if run.unfinished or run.unloaded else await self._with_more_witnesses(run)
            await self._flaky_witnesses(run, rules)
            before = await self._witnesses.of_removed_lines(run, rules, self._on_base.test_map)
            cured = await self._cured(run, rules)
            self._tester.state.judged.append((self._change.base.digest, self._change.head.digest))
        if rules.flaky:
            flaky = listed(sorted(rules.flaky))
            findings.append(note("flaky", f"Flaky, so neither blamed nor counted as proof: {flaky}."))
        own = frozenset(filter(rules.is_own, run.results))
        tested = Tested(run, method, before, cured, frozenset(rules.flaky), own, self._whole_suite)
        return [*findings, fact(self._suite.including(test.path for test in run.results)), fact(tested)]

    def _status_before(self, test: TestId) -> str | None:
        """How it fared on the base, or failing that, on whatever snapshot the map was made."""
        if self._rules and test in self._rules.before:
            return self._rules.before[test].status
        record = self._on_base.test_map.tests.get(test)
        return record.status if record and record.footprint else None

    def _stopping(self, plan: Plan) -> Plan:
        """It stops only at a test that is likely to be blamed, since going on would mean starting again."""
        flaky = self._rules.flaky if self._rules else set[TestId]()
        before = {test: self._status_before(test) for test in (*plan.required, *plan.optional)}
        tolerated = {test for test in before if before[test] != "passed" or test in flaky} - self._must_pass
        unknown = {test for test in tolerated - flaky if before[test] is None}
        patient = self._rules and any(test.timed_out for test in self._rules.before.values())
        return replace(
            plan,
            stop=True,
            tolerated=frozenset(tolerated),
            unknown=frozenset(unknown),
            stop_at_timeout=not patient,
        )

    def _likeliest(self, cases: Sequence[TestCase]) -> list[TestId]:
        """Those that must come to pass, that failed lately, or that the change wrote or names. Quick ones first."""
        test_map, paths = self._on_base.test_map, set(self._change.paths)
        names = {name.rpartition(".")[2] for _, name in reach_of_change(self._change).functions}
        first = {*self._must_pass, *self._tester.state.last_failed}

        def rank(case: TestCase) -> int:
            if case.id in first:
                return 0
            if any(name in case.id for name in names) or (
                case.id.path in paths and case.id not in test_map.tests
            ):
                return 1
            is_near = self._survey and not test_map.tests and self._survey.nearby.is_near(case)
            return 2 if is_near or case.id in self._wish.witnesses else 3

        ranked = sorted((rank(case), test_map.seconds([case.id]), n, case.id) for n, case in enumerate(cases))
        return [test for place, _, _, test in ranked if place < 3]

    async def _run_the_nearest(self, survey: Survey) -> tuple[TestRun, list[TestResult], str]:
        """Of a suite that the budget cannot even load, the tests that run should at least be the likeliest."""
        rules, tester, nearby, watch = (
            await self._know_the_base(),
            self._tester,
            survey.nearby,
            self._wish.watch,
        )
        suite = survey.suite.including(test.path for test in self._must_pass)
        self._suite = replace(suite, extra=self._wish.extra, watched=frozenset(watch))

        def choose(cases: Sequence[TestCase]) -> Plan:
            rest = [
                case for case in cases if case.id not in self._must_pass and case.id not in self._goal.excused
            ]
            rest.sort(key=lambda case: (not nearby.is_near(case), nearby.distance(case.id)))
            first, grace = only(self._must_pass, cases).required, tester.limits.total * NEAREST_SHARE
            plan = Plan(first, [case.id for case in rest], grace, watch)
            return plan if self._thorough else self._stopping(plan)

        run = await tester.run(self._change.head, self._suite, choose)
        failing = await self._blame.among_the_nearest(run, rules, self._suite)
        return replace(run, unloaded=survey.run.unloaded), failing, NEAREST

    def _may_fail_in_order(self, test: TestResult, test_map: TestMap) -> bool:
        """Whether a test that did not fail in this run last failed after other tests, which may now be left out."""
        if test.status == "failed" or test.id not in test_map.spoilt:
            return False
        return test.id in self._must_pass or not has_failed_on_base(self._change, self._on_base, test.id)

    async def _affected_run(self, wish: Wish) -> tuple[AffectedRun, TestRun]:
        on_head = await self._tester.select(self._change.head)
        affected = await asyncio.to_thread(AffectedRun, self._tester, self._change.head, on_head, wish)
        run = await affected.run()
        doubted = [
            test.id for test in run.results.values() if self._may_fail_in_order(test, on_head.test_map)
        ]
        if doubted and not (affected.is_in_order or run.stopped):
            why = wish.whole_suite or f"{doubted[0]} last failed only after other tests"
            return await self._affected_run(replace(wish, whole_suite=why, in_one_process=True))
        return affected, run

    async def _run_the_affected(self) -> tuple[TestRun, list[TestResult], str]:
        """A failure may be due to the order, or to a test that was left out. Then the run is repeated more widely."""
        wish = (
            self._wish
            if self._thorough
            else replace(self._wish, shape=self._stopping, likeliest=self._likeliest)
        )
        while True:
            affected, run = await self._affected_run(wish)
            self._suite, self._whole_suite = affected.scope.suite, affected.scope.whole_suite
            rules = await self._know_the_base()
            in_reach = run.results if affected.scope.selection.whole_suite else self._wish.witnesses
            failing, needs_their_order = await self._blame.among_the_affected(affected, run, rules, in_reach)
            if needs_their_order and not affected.was_scouting:
                why = (
                    affected.scope.whole_suite
                    or "a test fails apart from the others, and may need one of them"
                )
                wish = replace(wish, whole_suite=why, in_one_process=True, likeliest=None)
            elif affected.was_scouting and not failing:
                wish = replace(wish, likeliest=None)
            elif run.stopped and not failing:
                wish = replace(wish, shape=self._wish.shape, likeliest=None)
            else:
                # A flaky pass that was stored would serve the next check as proof.
                if failing or not await self._flaky_witnesses(run, rules):
                    await affected.save(self._blame.failed_alone)
                method = (
                    LIKELIEST if affected.was_scouting else WHOLE if affected.scope.whole_suite else BY_MAP
                )
                return run, failing, method

    async def _with_more_witnesses(self, run: TestRun) -> TestRun:
        """Run tests that the change cannot affect, where only they could prove it: a few first, and then all."""

        for most in (FIRST_WITNESSES, None) if run.reused else ():
            tests = (await self._witnesses.not_yet_run(run, self._goal.excused))[:most]
            if not tests:
                break
            wish = replace(self._wish, extra=frozenset(), wanted=frozenset(), witnesses=frozenset(tests))
            affected, more = await self._affected_run(wish)
            await affected.save()
            found = {test.id: test for test in more.having("passed") if test.id not in run.results}
            ran = sum(not test.reused for test in found.values())
            imported = {**more.imported, **run.imported}
            run = replace(run, results={**run.results, **found}, imported=imported, reused=run.reused - ran)
        return run

    async def _flaky_witnesses(self, run: TestRun, rules: Rules) -> set[TestId]:
        """A flaky pass is no proof. That matters where a few tests are all the proof, and is cheap to see there."""
        known = rules.survey.steady | self._must_pass | self._repeated
        unsure = [test for test in thin_proof(run) if not (test.reused or test.id in known)]
        if not (unsure and self._tester.runner.forks):
            return set()
        self._repeated.update(test.id for test in unsure)
        suite = self._suite.holding(test.id for test in unsure)
        flaky = await self._tester.flaky_among(self._change.head, suite, unsure)
        rules.flaky.update(flaky)
        return flaky

    async def _tampered(self, run: TestRun, rules: Rules) -> list[Finding]:
        if not run.fault:
            return []
        suite = rules.survey.suite.holding(run.results)
        before = await self._tester.results(self._change.base, suite, frozenset(run.results))
        return (
            [] if before.fault == run.fault else [reject("tampered", f"It cannot be trusted: {run.fault}.")]
        )

    async def _cured(self, run: TestRun, rules: Rules) -> tuple[TestId, ...]:
        """If a test failed on the base when run alone, it counts as cured only if it passes alone on the head."""
        for test in run.having("passed"):
            is_still_spoilt = test.id in self._on_base.test_map.spoilt and not self._whole_suite
            if self._on_base.status(test.id) == "failed" and not is_still_spoilt:
                rules.before.setdefault(test.id, replace(test, status="failed"))
        cured, survey = rules.cured(run), rules.survey
        sure = {test.id for test in survey.run.having("failed")} - survey.alone
        sure.update(test for test in cured if self._on_base.status(test) == "failed")
        compared = rules.before.keys() - sure - rules.must_pass
        unsure = [run.results[test] for test in cured if test in compared]
        suite = self._suite.holding(test.id for test in unsure)
        leaning = await self._tester.find_flaky(self._change.head, suite, unsure, 1)
        return tuple(test for test in cured if test not in leaning)

    async def _unsteady(self, run: TestRun) -> list[Finding]:
        cured = [run.results[test] for test in self._must_pass if test in run.results]
        unsteady = await self._tester.find_flaky(self._change.head, self._suite, cured, _CONFIRMATIONS)
        return [reject("unsteady", f"{test} passes only some of the time.") for test in sorted(unsteady)]

    async def _gaps(self, run: TestRun, rules: Rules) -> list[Finding]:
        # A flaky test is not blamed, but the edit may have broken it for good.
        failed = [test for test in run.having("failed") if test.id in rules.flaky]
        passed = await self._tester.find_flaky(self._change.head, self._suite, failed, _FLAKE_HUNT)
        return [
            *(
                gap("set-aside", f"{test} was set aside, and needs changing")
                for test in sorted(self._goal.excused)
            ),
            *rules.gaps(run),
            *(
                gap("flaky", f"{test.id} is flaky, but never passed with the edit")
                for test in failed
                if test.id not in passed
            ),
        ]


async def _judge(change: Change, goal: Goal, context: CheckContext) -> list[Finding]:
    on_base = await context.tester.select(change.base)
    return await (await asyncio.to_thread(_Regression, change, goal, context, on_base)).judge()


async def run(change: Change, goal: Goal, context: CheckContext) -> list[Finding]:
    def summarise(findings: list[Finding]) -> str:
        return context.found.plus(findings).tested.run.summary

    return await context.tester.timed("tests", _judge(change, goal, context), summarise)
