"""Running the tests on the head, and on the base as far as it takes to tell what is new.

Every test runs, in the suite's own order and in one session, unless the test map shows that it need not.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from assay.checks.context import CheckContext
from assay.checks.testing.probes import probes_for, to_watch, watched_functions
from assay.checks.testing.regression_rules import objection_to, rules_for
from assay.core.change import Change
from assay.core.evidence import Tested
from assay.core.finding import Finding, fact, gap, note, reject
from assay.core.goal import Goal
from assay.core.results import TestId, TestResult, TestRun
from assay.core.wording import listed
from assay.execution.suite import Plan, TestCase
from assay.syntax.edited_tests import only_adds_tests
from assay.syntax.statement_diff import source_diffs
from assay.testing.baseline import GRACE, NEAREST_SHARE, Survey, survey_tests
from assay.testing.comparison import Comparison, Side
from assay.testing.selection import Reach, callers_of, reach_of_change, reach_of_targets
from assay.testing.tester import Tester
from assay.testing.testmap import TestMap, status_of

WHOLE, BY_MAP, NEAREST = "the whole suite", "by the test map", "the nearest test files"
LIKELIEST = "the likeliest to fail"
_CONFIRMATIONS, _FLAKE_HUNT = 2, 24
_UNKNOWN_SECONDS = 0.02
_MOST_WITNESSES = 200


async def _survey(change: Change, goal: Goal, tester: Tester) -> Survey:
    reach = await asyncio.to_thread(reach_of_change, change) | reach_of_targets(goal.focus)
    depth = "near" if goal.focus or goal.behaviour != "free" else "brief"
    return (await survey_tests(tester, change.base, reach, depth)).without(goal.excused)


async def survey_for(change: Change, goal: Goal, context: CheckContext) -> Survey:
    """Its chosen tests are those of the base that could notice the change, or any part of it."""
    tester = context.tester
    survey, known = await _survey(change, goal, tester), await tester.test_map()
    tests = list(survey.chosen if survey.run.unloaded else survey.run.collected)
    if not known.is_quick(tests):
        differing = await tester.differing(known, change.base) | await tester.differing(known, change.head)
        tests = known.to_run(tests, differing)
    return replace(survey, chosen=tuple(test for test in tests if test not in goal.excused))


def _lies_in_functions(change: Change) -> bool:
    code = source_diffs(change, "code")
    inside = all(changed.scope.in_function for source in code for changed in source.everything)
    new_tests = [*filter(only_adds_tests, source_diffs(change, "test"))]
    return inside and len(code) + len(new_tests) + len(change.having("doc")) == len(change.files)


class _Regression:
    def __init__(
        self, change: Change, goal: Goal, survey: Survey, known: TestMap, context: CheckContext
    ) -> None:
        self._change, self._excused, self._survey = change, goal.excused, survey
        self._tester, self._thorough, self._known = context.tester, context.thorough, known
        self._rules, self._probes = rules_for(change, goal, survey), probes_for(change)
        examples = {source.path for source in source_diffs(change, "code") if ">>> " in source.new}
        suite = survey.selection.suite.including(test.path for test in goal.must_pass)
        self._suite = replace(
            suite,
            extra=frozenset(filter(change.head.has, suite.extra | examples)),
            watched=frozenset(probe.path for probe in self._probes if probe.at_import),
        )
        base, head = Side(change.base, survey.selection.suite), Side(change.head, self._suite)
        watched = _lies_in_functions(change) and not any(probe.before for probe in self._probes)
        self._comparison = Comparison(
            self._tester, base, head, self._rules.before, self._rules.flaky, watched
        )
        self._reach = reach_of_change(change) | Reach(functions=watched_functions(change.head, self._probes))
        self._whole = bool(survey.run.judges)
        self._on_base = self._on_head = 0

    async def judge(self, on_base: int, on_head: int) -> list[Finding]:
        """It is given the map's inputs that differ on each side."""
        rules, survey = self._rules, self._survey
        self._on_base, self._on_head = on_base, on_head
        run, failing = await self._try_the_likeliest()
        method = NEAREST if survey.run.unloaded else LIKELIEST
        if not (failing or survey.run.unloaded):
            scouted = {test.id: test for test in run.having("passed")}
            run, failing, method = await self._run_the_rest()
            left = tuple(test for test in run.unfinished if test not in scouted)
            run = replace(run, results=scouted | dict(run.results), unfinished=left)
        self._tester.state.last_failed.extend(test.id for test in failing[:1])
        findings = [*await self._tampered(run), *map(objection_to, failing)]
        findings = findings or [*rules.missing(run)] or await self._unsteady(run) or await self._gaps(run)
        if rules.flaky:
            flaky = listed(sorted(rules.flaky))
            findings.append(note("flaky", f"Flaky, so neither blamed nor counted as proof: {flaky}."))
        own = frozenset(filter(rules.is_own, run.results))
        before, cured = survey.run, ()
        if all(finding.level != "reject" for finding in findings):
            before, cured = await self._with_removed_lines(run), await self._cured(run)
        tested = Tested(run, method, before, cured, frozenset(rules.flaky), own)
        return [*findings, fact(self._suite), fact(tested)]

    def _choose(self, order: Sequence[TestId], wanted: set[TestId]) -> list[TestId]:
        known = self._known
        if not (self._whole or known.is_quick(order)):
            # A test that is skipped on the head may not have been on the base.
            skipped = (test for test in order if known.status(test) == "skipped")
            wanted = wanted.union(test for test in skipped if not known.status(test, self._on_base))
            order = known.to_run(order, self._on_head, wanted | self._rules.must_pass)
        return [test for test in order if test not in self._excused]

    async def _try_the_likeliest(self) -> tuple[TestRun, list[TestResult]]:
        """Out of their turn, so that a wrong edit need not wait for a long suite."""
        rules, survey, tester = self._rules, self._survey, self._tester
        expected = self._choose(survey.run.collected, set())
        timed = {test.id: test.seconds for test in rules.before.values()}
        unknown = GRACE if tester.state.runner.forks else _UNKNOWN_SECONDS
        seconds = sum(timed.get(test, self._known.seconds([test], unknown)) for test in expected)
        if not survey.run.unloaded and (seconds <= GRACE or self._thorough and seconds <= 5 * GRACE):
            return TestRun(), []
        # Of a suite that the budget cannot hold, the tests that run should at least be the likeliest.
        hopeless = self._known.seconds(expected, _UNKNOWN_SECONDS) > tester.limits.total

        def choose(cases: Sequence[TestCase]) -> Plan:
            first = [case.id for case in cases if case.id in rules.must_pass]
            first += (c.id for c in cases if c.id in tester.state.last_failed and c.id not in first)
            first = [test for test in first if test in rules.must_pass or timed.get(test, GRACE) < GRACE]
            rest = [case for case in cases if case.id not in first and case.id not in self._excused]
            if survey.run.unloaded or hopeless:
                rest.sort(key=lambda c: (not survey.selection.is_near(c), survey.selection.distance(c.id)))
                grace = tester.limits.total * NEAREST_SHARE
            else:
                rest, grace = [*filter(survey.selection.is_near, rest)], GRACE
            return self._plan(first, not self._thorough, [case.id for case in rest], grace)

        run = await tester.run(self._change.head, self._suite, choose)
        failing = await self._comparison.alone(self._suspects(run), self._thorough)
        sure = (test for test in run.results.values() if test.id in rules.must_pass or test.id.is_file)
        return replace(run, unloaded=survey.run.unloaded), [*filter(rules.counts_against, sure), *failing]

    def _plan(
        self, tests: Sequence[TestId], stop: bool, more: Sequence[TestId] = (), grace: float = 0
    ) -> Plan:
        """It stops only at a test that is likely to be blamed, since going on would mean starting again."""
        rules, known = self._rules, self._known

        def is_tolerated(test: TestId) -> bool:
            status = rules.before[test].status if test in rules.before else known.status(test)
            return test not in rules.must_pass and (status != "passed" or test in rules.flaky)

        tolerated = frozenset(filter(is_tolerated, (*tests, *more)))
        unknown = frozenset(t for t in tolerated - rules.flaky if not (t in rules.before or known.status(t)))
        patient = any(test.timed_out for test in rules.before.values())
        plan = Plan(tests, more, grace, to_watch(self._probes), stop, tolerated)
        return replace(plan, unknown=unknown, stop_at_timeout=not patient)

    def _suspects(self, run: TestRun) -> list[TestResult]:
        """The tests that did not pass, and of which it is not known that they fare the same on the base."""
        rules, suspects = self._rules, list[TestResult]()
        compared = rules.known - rules.must_pass - rules.flaky
        for test in run.results.values():
            if test.status == "passed" or test.id not in compared:
                continue
            if test.status == "skipped" and rules.may_be_dropped(test.id):
                continue
            if self._known.status(test.id, self._on_base | self._on_head) == test.status:
                rules.before[test.id] = test
            else:
                suspects.append(test)
        return suspects

    async def _run_the_rest(self) -> tuple[TestRun, list[TestResult], str]:
        rules, tester, head = self._rules, self._tester, self._change.head
        stop, plans, also = not self._thorough, list[Plan](), set[TestId]()

        def choose(cases: Sequence[TestCase]) -> Plan:
            # Whatever the map says, proof takes a run of the tests that use what was changed.
            wanted = callers_of(self._known, self._reach) | also
            if any(probe.names for probe in self._probes):
                wanted.update(case.id for case in cases if self._survey.selection.is_near(case))
                wanted.update(self._survey.named)
            plan = self._plan(self._choose([case.id for case in cases], wanted), stop)
            plans.append(replace(plan, record=True))
            return plans[-1]

        while True:
            run = await tester.for_recording().run(head, self._suite, choose)
            tests, known = plans[-1].required, self._known
            whole = len(tests) == len(set(run.collected) - self._excused)
            method, suspects = WHOLE if whole else BY_MAP, self._suspects(run)
            others = (t for t in run.results.values() if t.id in rules.must_pass or t.id not in rules.known)
            failing = [*filter(rules.counts_against, others)]
            if failing and not self._thorough:
                return run, failing, method
            failing += await self._comparison.alone(suspects, self._thorough)
            if failing:
                return run, failing, method
            # A test that now fails or skips itself may lack an earlier one, in a way that went unseen.
            if not whole and any(known.status(test.id) != status_of(test) for test in suspects):
                self._whole = True
                continue
            await self._comparison.in_order(tests)
            if failing := [*filter(rules.counts_against, suspects)]:
                return run, failing, method
            if stop and run.unfinished and _stopped(run, plans[-1]):
                stop = False
                continue
            recorded = await tester.record(known, head, run, whole and not self._excused)
            # A test that now leaves state behind has cost those that could read it their records.
            unseen = set(run.collected) - recorded.tests.keys() - run.results.keys() - self._excused
            if whole or run.unfinished or not unseen:
                return run, [], method
            self._whole = bool(also)
            also.update(unseen)

    async def _tampered(self, run: TestRun) -> list[Finding]:
        if not run.fault:
            return []
        base = self._comparison.base
        before = await self._tester.results(base.snapshot, base.suite, frozenset(run.results))
        return (
            [] if before.fault == run.fault else [reject("tampered", f"It cannot be trusted: {run.fault}.")]
        )

    async def _with_removed_lines(self, run: TestRun) -> TestRun:
        """The base's results, with those that can show that statements which are gone used to run."""
        before, removed = self._survey.run, [probe for probe in self._probes if probe.before]
        passed = run.having("passed")
        old = [before.results[test.id] for test in passed if test.id in before.results]
        if all(any(map(probe.met_by, old)) for probe in removed):
            return before
        callers = callers_of(await self._tester.test_map(), self._reach) & self._rules.known
        tests = [test.id for test in passed if test.id in callers][:_MOST_WITNESSES]
        plan = Plan([], tests, self._tester.limits.total * NEAREST_SHARE, to_watch(removed, before=True))
        found = await self._tester.run(self._change.base, self._survey.selection.suite, lambda _: plan)
        return replace(before, results={**before.results, **found.results})

    async def _cured(self, run: TestRun) -> tuple[TestId, ...]:
        """One that failed out of its turn on the base must pass out of its turn too."""
        cured = self._rules.cured(run)
        sure = {test.id for test in self._survey.run.having("failed")} - self._survey.alone
        compared = self._rules.before.keys() - sure - self._rules.must_pass
        unsure = [run.results[test] for test in cured if test in compared]
        leaning = await self._tester.find_flaky(self._change.head, self._suite, unsure, 1)
        return tuple(test for test in cured if test not in leaning)

    async def _unsteady(self, run: TestRun) -> list[Finding]:
        cured = [run.results[test] for test in self._rules.must_pass if test in run.results]
        unsteady = await self._tester.find_flaky(self._change.head, self._suite, cured, _CONFIRMATIONS)
        return [reject("unsteady", f"{test} passes only some of the time.") for test in sorted(unsteady)]

    async def _gaps(self, run: TestRun) -> list[Finding]:
        # A flaky test is not blamed, but the edit may have broken it for good.
        failed = [test for test in run.having("failed") if test.id in self._rules.flaky]
        passed = await self._tester.find_flaky(self._change.head, self._suite, failed, _FLAKE_HUNT)
        return [
            *(
                gap("set-aside", f"{test} was set aside, and needs changing")
                for test in sorted(self._excused)
            ),
            *self._rules.gaps(run),
            *(
                gap("flaky", f"{t.id} is flaky, but never passed with the edit")
                for t in failed
                if t.id not in passed
            ),
        ]


def _stopped(run: TestRun, plan: Plan) -> bool:
    """Whether a failure ended the run, and not the budget."""
    return any(
        test.timed_out or test.id not in plan.tolerated or (test.id in plan.unknown and test.executed)
        for test in [*run.results.values()][-1:]
        if test.status != "passed"
    )


async def _judge(change: Change, goal: Goal, context: CheckContext) -> list[Finding]:
    tester = context.tester
    known = await tester.test_map()
    on_base, on_head = await tester.differing(known, change.base), await tester.differing(known, change.head)
    only_documents = len(change.having("doc")) == len(change.files) and not (change.opaque or goal.must_pass)
    if only_documents and await asyncio.to_thread(known.clears_all, change.head, on_base | on_head):
        return [fact(Tested(selection=BY_MAP))]
    survey = await _survey(change, goal, tester)
    regression = await asyncio.to_thread(_Regression, change, goal, survey, known, context)
    return await regression.judge(on_base, on_head)


async def run(change: Change, goal: Goal, context: CheckContext) -> list[Finding]:
    def summarise(findings: list[Finding]) -> str:
        return context.found.plus(findings).tested.run.summary

    return await context.tester.timed("tests", _judge(change, goal, context), summarise)
