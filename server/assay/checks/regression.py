"""Running the tests on the head, and on the base as far as it takes to tell what is new."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from assay.checks.context import CheckContext
from assay.checks.probes import probes_for, to_watch
from assay.checks.regression_rules import Rules, objection_to
from assay.core.change import Change
from assay.core.evidence import Tested
from assay.core.finding import Finding, fact, gap, note, reject
from assay.core.goal import Goal
from assay.core.results import TestId, TestResult, TestRun
from assay.core.wording import listed
from assay.execution.suite import Plan, TestCase
from assay.syntax.edited_tests import edited_tests, only_adds_tests
from assay.syntax.statement_diff import source_diffs
from assay.testing.baseline import Survey, Tester
from assay.testing.mentions import mentions
from assay.testing.selection import reach_of_change, reach_of_targets
from assay.testing.sharding import run_spread

_CONFIRMATIONS = 2
_FLAKE_HUNT = 24


async def survey_for(change: Change, goal: Goal, context: CheckContext) -> Survey:
    reach = await asyncio.to_thread(reach_of_change, change) | reach_of_targets(goal.focus)
    return (await context.tester.survey(change.base, reach)).without(goal.excused)


def _rules(change: Change, goal: Goal, survey: Survey) -> Rules:
    sources = source_diffs(change)
    written = {source.path: edited_tests(source) for source in sources}
    added = {file.path for file in change.files if file.status == "added"}
    test_files = {path for file in change.having("test") for path in (file.path, file.old_path)}
    # A fixture, a helper or a table of cases may decide which tests there are, in any file.
    support = test_files - {test.path for test in survey.run.collected}
    support -= {s.path for s in sources if only_adds_tests(s) and not s.path.endswith("conftest.py")}
    names = frozenset(name.rpartition(".")[2] for source in sources for name in source.functions)

    def is_own(test: TestId) -> bool:
        return test.path in added or test.name.rpartition(".")[2] in written.get(test.path, ())

    def may_be_dropped(test: TestId) -> bool:
        return goal.tests_may_change and bool(support or test.path in test_files)

    def is_owed(test: TestResult) -> bool:
        touched = bool(test.executed) or any(frame.path in change.paths for frame in test.frames)
        return goal.behaviour == "must change" and (touched or mentions(change.head, test.id, names))

    return Rules(
        survey, frozenset(t.id for t in goal.must_pass) - goal.excused, is_own, may_be_dropped, is_owed
    )


class _Regression:
    def __init__(self, change: Change, goal: Goal, survey: Survey, tester: Tester, stop: bool) -> None:
        """With `stop`, the first objection ends the run."""
        self._base, self._head, self._excused = change.base, change.head, goal.excused
        self._survey, self._tester, self._stop = survey, tester, stop
        self._rules, self._probes = _rules(change, goal, survey), probes_for(change)
        examples = {source.path for source in source_diffs(change, "code") if ">>> " in source.new}
        # A failing test may reach the target in a way that selection missed.
        suite = survey.selection.suite.including(test.path for test in goal.must_pass)
        self._suite = replace(
            suite,
            extra=frozenset(filter(change.head.has, suite.extra | examples)),
            watched=frozenset(probe.path for probe in self._probes if probe.at_import),
        )

    async def judge(self) -> list[Finding]:
        rules, survey = self._rules, self._survey
        while True:
            run = await self._run()
            failing = [test for test in run.results.values() if rules.counts_against(test)]
            if not await self._find_flaky(failing):
                break
        self._tester.state.last_failed.extend(test.id for test in failing[:1])
        faults = [run.fault] if run.fault and run.fault != survey.run.fault else []
        findings = [*(reject("tampered", f"It cannot be trusted: {fault}.") for fault in faults)]
        findings += map(objection_to, failing)
        findings = findings or [*rules.missing(run)] or await self._unsteady(run) or await self._gaps(run)
        if rules.flaky:
            flaky = listed(sorted(rules.flaky))
            findings.append(note("flaky", f"Flaky, so neither blamed nor counted as proof: {flaky}."))
        own = frozenset(filter(rules.is_own, run.results))
        return [
            *findings,
            fact(self._suite),
            fact(Tested(run, survey.method, survey.run, rules.cured(run), frozenset(rules.flaky), own)),
        ]

    async def _run(self) -> TestRun:
        """Results on the base that the survey left for later are fetched only for tests that do not pass."""
        rules, done = self._rules, dict[TestId, TestResult]()
        while True:
            choose = partial(self._plan, frozenset(done))
            expected = [test for test in self._survey.chosen if test not in done]
            run = await run_spread(self._tester, self._head, self._suite, choose, expected, rules.before)
            done.update(run.results)
            pending = rules.known - rules.before.keys()
            unknown = [
                test for test in run.results.values() if test.status != "passed" and test.id in pending
            ]
            await self._fetch_baseline(unknown)
            harmless = [
                test for test in unknown if test.status == "failed" and not rules.counts_against(test)
            ]
            if not (self._stop and harmless and run.unfinished and not run.fault):
                return replace(run, results=done, unloaded=self._survey.run.unloaded)

    async def _fetch_baseline(self, tests: Sequence[TestResult]) -> None:
        """Each runs after the chosen tests before it in its file, as it did on the head."""
        if tests:
            place = {test: number for number, test in enumerate(self._survey.chosen)}
            last = {t.path: place.get(t.id, -1) for t in sorted(tests, key=lambda t: place.get(t.id, -1))}
            ids = {test for test, number in place.items() if number <= last.get(test.path, -1)}
            suite = self._survey.selection.suite
            found = await self._tester.results(self._base, suite, frozenset(ids | {t.id for t in tests}))
            self._rules.before = {**found.results, **self._rules.before}

    def _plan(self, done: frozenset[TestId], cases: Sequence[TestCase]) -> Plan:
        rules = self._rules
        fresh = {case.id for case in cases if case.id not in rules.known}
        chosen = {*self._survey.chosen, *rules.must_pass, *fresh} - done - self._excused
        tolerated = (
            {test.id for test in rules.before.values() if test.status != "passed"} | fresh
        ) - rules.must_pass
        first = {test.path for test in (*rules.must_pass, *self._tester.state.last_failed)}
        near = {case.id.path for case in cases if self._survey.selection.is_near(case)}
        # Whole files move, never single tests, since a test may depend on the one before it.
        tests = [case.id for case in cases if case.id in chosen]
        tests.sort(key=lambda test: [test.path not in files for files in (near, first)])
        return Plan(
            tests, watch=to_watch(self._probes), stop=self._stop, tolerated=frozenset(tolerated | rules.flaky)
        )

    async def _find_flaky(self, failing: Sequence[TestResult]) -> bool:
        """Whether the first failure is chance: it comes and goes on the base too."""
        rules, tester = self._rules, self._tester
        if not failing or any(test.id in rules.must_pass or test.id not in rules.before for test in failing):
            return False
        suspect, suite, head_suite = failing[0], self._survey.selection.suite, self._suite
        before = rules.before[suspect.id]
        # Without fork, every run imports all its test files again.
        own_file = replace(suite, files=frozenset([suspect.path]))
        steady = not tester.state.runner.forks and await tester.keeps_passing(self._base, own_file, before)
        if steady:
            suite, head_suite = own_file, replace(self._suite, files=own_file.files)
        else:  # A test that depends on another fails alone every time, which is not chance.
            alone = await tester.results(self._base, suite, frozenset([suspect.id]))
            before = alone.results.get(suspect.id, before)
        flaky = not steady and await tester.is_unsteady(self._base, suite, before)
        if not flaky and await tester.find_flaky(self._head, head_suite, [suspect], _CONFIRMATIONS):
            flaky = await tester.is_unsteady(self._base, suite, before, _FLAKE_HUNT)
        rules.flaky.update([suspect.id] if flaky else [])
        return flaky

    async def _unsteady(self, run: TestRun) -> list[Finding]:
        cured = [run.results[test] for test in self._rules.must_pass if test in run.results]
        unsteady = await self._tester.find_flaky(self._head, self._suite, cured, _CONFIRMATIONS)
        return [reject("unsteady", f"{test} passes only some of the time.") for test in sorted(unsteady)]

    async def _gaps(self, run: TestRun) -> list[Finding]:
        # A flaky test is not blamed, but the edit may have broken it for good.
        near = (test for test in run.having("failed") if test.executed or test.id in self._survey.named)
        failed = [test for test in near if test.id in self._rules.flaky]
        passed = await self._tester.find_flaky(self._head, self._suite, failed, _FLAKE_HUNT)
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


async def run(change: Change, goal: Goal, context: CheckContext) -> list[Finding]:
    survey, tester = await survey_for(change, goal, context), context.tester
    regression = await asyncio.to_thread(_Regression, change, goal, survey, tester, not context.thorough)

    def summarise(findings: list[Finding]) -> str:
        return context.found.plus(findings).tested.run.summary

    return await tester.timed("tests", regression.judge(), summarise)
