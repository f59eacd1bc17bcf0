"""The tests on a candidate, judged against the same tests on the snapshot."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import partial

from assay.checks import diff_coverage
from assay.checks.policy.tests import own_tests
from assay.core.evidence import TestResult, TestRun
from assay.core.snapshot import Snapshot
from assay.core.wording import listed
from assay.execution.runner import WHOLE_SUITE
from assay.execution.suite import Plan, TestCase
from assay.syntax.statement_diff import SourceDiff
from assay.testing.baseline import Survey, Tester
from assay.testing.mentions import mentions
from assay.testing.selection import Reach
from assay.testing.sharding import run_spread
from assay.workspace.import_index import module_name

_CONFIRMATIONS = 2
_FLAKE_HUNT = 24


@dataclass
class Outcome:
    run: TestRun
    objections: list[str] = field(default_factory=list[str])
    gaps: list[str] = field(default_factory=list[str])
    failing: list[TestResult] = field(default_factory=list[TestResult])
    notes: list[str] = field(default_factory=list[str])
    flaky: set[str] = field(default_factory=set[str])
    newly_passing: list[str] = field(default_factory=list[str])


def _function(test: str) -> str:
    return test.partition("[")[0]


def _bare_name(test: str) -> str:
    return _function(test).rpartition("::")[2].rpartition(".")[2]


def describe(test: TestResult) -> str:
    """The test, the assertion with its values, and the line where it went wrong."""
    message = "\n".join(test.message.splitlines()[:6])[:600]
    where = [
        f"{frame.path}:{frame.line}: {frame.code[:160]}"
        for frame in dict.fromkeys((*test.frames[:1], *test.frames[-1:]))
    ]
    return "\n  ".join([f"{test.id} fails: {message}", *where])


def _without(survey: Survey, tests: frozenset[str]) -> Survey:
    results = {name: test for name, test in survey.run.results.items() if name not in tests}
    chosen = tuple(test for test in survey.chosen if test not in tests)
    return replace(survey, run=replace(survey.run, results=results), chosen=chosen)


@dataclass(frozen=True)
class _Excusing(Tester):
    excused: frozenset[str] = frozenset()

    async def survey(self, snapshot: Snapshot, reach: Reach, complete: bool = False) -> Survey:
        return _without(await super().survey(snapshot, reach, complete), self.excused)


def excusing(tester: Tester, tests: frozenset[str]) -> Tester:
    """A tester whose surveys leave out `tests`, so that search and the shortcut reject nothing for them."""
    given = {part.name: getattr(tester, part.name) for part in fields(Tester)}
    return _Excusing(**given, excused=tests) if tests else tester


class Trial:
    def __init__(
        self,
        tester: Tester,
        snapshot: Snapshot,
        survey: Survey,
        changes: Sequence[SourceDiff],
        excused: frozenset[str] = frozenset(),
    ) -> None:
        """The user chose against the `excused` tests. They are not run, and nothing is proven without them."""
        self._excused, survey = excused, _without(survey, excused)
        self._tester, self._snapshot, self._survey, self._changes = tester, snapshot, survey, changes
        self._edited = snapshot.with_texts({change.path: change.new for change in changes})
        self._before = survey.run.results
        self._known = frozenset(survey.run.collected)
        self._flaky = set(survey.flaky)
        modules = {module_name(path) for path in snapshot.python_files()}
        self._probes = [
            probe for c in changes if c.path.endswith(".py") for probe in diff_coverage.probes(c, modules)
        ]
        examples = {change.path for change in changes if change.path.endswith(".py") and ">>> " in change.new}
        at_import = frozenset(probe.path for probe in self._probes if probe.at_import)
        suite = survey.selection.suite
        self._suite = replace(suite, extra=suite.extra | examples, watched=at_import)

    async def judge(self, goal: Sequence[TestResult], new_code_must_pass: bool, stop: bool) -> Outcome:
        """`goal` holds the tests that must come to pass. With `stop`, the first objection ends the run."""
        wanted = {test.id for test in goal} - self._excused
        # A failing test may reach the target in a way that selection missed.
        self._suite = self._suite.including(test.path for test in goal)
        while True:
            run = await self._run(wanted, stop)
            outcome = Outcome(run, [f"It cannot be trusted: {run.fault}."] if run.fault else [])
            outcome.failing = [
                test
                for test in run.results.values()
                if self._counts_against(test, wanted, new_code_must_pass)
            ]
            if not await self._find_flaky(outcome.failing, wanted):
                break
        outcome.objections += map(self._objection, outcome.failing)
        self._tester.state.last_failed.extend(test.id for test in outcome.failing[:1])
        if not outcome.objections:
            outcome.objections += self._missing(run, wanted)
        if not outcome.objections:
            cured = [run.results[test] for test in wanted if test in run.results]
            unsteady = await self._tester.find_flaky(self._edited, self._suite, cured, _CONFIRMATIONS)
            outcome.objections += [f"{test} passes only some of the time." for test in sorted(unsteady)]
        if not outcome.objections:
            outcome.gaps += [f"{test} was set aside, and needs changing" for test in sorted(self._excused)]
            outcome.gaps += [*self._gaps(run), *await self._never_passing(run)]
        failed = {test.id for test in self._before.values() if test.status != "passed"}
        passed = (self._known - failed) | self._flaky
        outcome.newly_passing = [
            t.id for t in run.having("passed") if t.id not in passed and not self._is_own(t)
        ]
        outcome.flaky = self._flaky
        if self._flaky:
            outcome.notes.append(
                f"Flaky, so neither blamed nor counted as proof: {listed(sorted(self._flaky))}."
            )
        return outcome

    async def _run(self, wanted: set[str], stop: bool) -> TestRun:
        """Baselines that the survey left for later are fetched only for the tests that do not pass."""
        done: dict[str, TestResult] = {}
        while True:
            choose = partial(self._plan, wanted, stop, frozenset(done))
            expected = [test for test in self._survey.chosen if test not in done]
            run = await run_spread(self._tester, self._edited, self._suite, choose, expected, self._before)
            done.update(run.results)
            unknown = [t for t in run.results.values() if t.status != "passed" and self._is_pending(t.id)]
            await self._fetch_baseline(unknown)
            harmless = [
                t for t in unknown if t.status == "failed" and not self._counts_against(t, wanted, False)
            ]
            if not (stop and harmless and run.unfinished and not run.fault):
                return replace(run, results=done, unloaded=self._survey.run.unloaded)

    def _is_pending(self, test: str) -> bool:
        return test in self._known and test not in self._before

    async def _fetch_baseline(self, tests: Sequence[TestResult]) -> None:
        """Each runs after the chosen tests before it in its file, as it did on the candidate."""
        if tests:
            place = {test: number for number, test in enumerate(self._survey.chosen)}
            last = {
                test.path: place.get(test.id, -1) for test in sorted(tests, key=lambda t: place.get(t.id, -1))
            }
            ids = {test for test, number in place.items() if number <= last.get(test.partition("::")[0], -1)}
            suite = self._survey.selection.suite
            found = await self._tester.results(self._snapshot, suite, frozenset(ids | {t.id for t in tests}))
            self._before = {**found.results, **self._before}

    def _plan(self, wanted: set[str], stop: bool, done: frozenset[str], cases: Sequence[TestCase]) -> Plan:
        fresh = {case.id for case in cases if case.id not in self._known}
        chosen = {*self._survey.chosen, *wanted, *fresh} - done - self._excused
        tolerated = ({test.id for test in self._before.values() if test.status != "passed"} | fresh) - wanted
        first = {test.partition("::")[0] for test in (*wanted, *self._tester.state.last_failed)}
        near = {case.id.partition("::")[0] for case in cases if self._survey.selection.is_near(case)}
        # Whole files move, never single tests, since a test may lean on the one before it.
        tests = [case.id for case in cases if case.id in chosen]
        tests.sort(key=lambda test: [test.partition("::")[0] not in files for files in (near, first)])
        return Plan(
            tests,
            watch=diff_coverage.to_watch(self._probes),
            stop=stop,
            tolerated=frozenset(tolerated | self._flaky),
        )

    def _counts_against(self, test: TestResult, wanted: set[str], new_code_must_pass: bool) -> bool:
        if test.status == "passed" or test.id in self._flaky:
            return False
        if test.id in wanted:
            return True
        if before := self._before.get(test.id):
            return before.status == "passed" or (before.status, test.status) == ("skipped", "failed")
        if "::" not in test.id:  # A file that loaded before, and no longer does.
            return WHOLE_SUITE not in self._before
        siblings = {t.status for t in self._before.values() if _function(t.id) == _function(test.id)}
        if siblings == {"passed"}:  # The edit changed the test's parameters.
            return True
        # It could not be loaded at the baseline, or had no time to run there.
        touched = bool(test.executed) or any(frame.path in self._edited_paths for frame in test.frames)
        names = frozenset(name.rpartition(".")[2] for change in self._changes for name in change.functions)
        related = touched or mentions(self._edited, test.id, names)
        return test.status == "failed" and ((new_code_must_pass and related) or self._is_own(test))

    @property
    def _edited_paths(self) -> set[str]:
        return {change.path for change in self._changes}

    def _is_own(self, test: TestResult) -> bool:
        return any(
            c.path == test.path and (not c.old or _bare_name(test.id) in own_tests(c)) for c in self._changes
        )

    async def _find_flaky(self, failing: Sequence[TestResult], wanted: set[str]) -> bool:
        """Whether the first failure is chance: it comes and goes on the snapshot too."""
        if not failing or any(test.id in wanted or test.id not in self._before for test in failing):
            return False
        suspect, suite = failing[0], self._survey.selection.suite
        tester, before, edited_suite = self._tester, self._before[suspect.id], self._suite
        # Without fork, every run imports all its test files again.
        own_file = replace(suite, files=frozenset([suspect.path]))
        steady = not tester.state.runner.forks and await tester.keeps_passing(
            self._snapshot, own_file, before
        )
        if steady:
            suite, edited_suite = own_file, replace(self._suite, files=own_file.files)
        else:  # A test that leans on another fails alone every time, which is not chance.
            alone = await tester.results(self._snapshot, suite, frozenset([suspect.id]))
            before = alone.results.get(suspect.id, before)
        flaky = not steady and await tester.is_unsteady(self._snapshot, suite, before)
        if not flaky and await tester.find_flaky(self._edited, edited_suite, [suspect], _CONFIRMATIONS):
            flaky = await tester.is_unsteady(self._snapshot, suite, before, _FLAKE_HUNT)
        self._flaky.update([suspect.id] if flaky else [])
        return flaky

    async def _never_passing(self, run: TestRun) -> list[str]:
        """A flaky test is not blamed, but the edit may have broken it for good."""
        near = (test for test in run.having("failed") if test.executed or test.id in self._survey.named)
        failed = [test for test in near if test.id in self._flaky]
        passed = await self._tester.find_flaky(self._edited, self._suite, failed, _FLAKE_HUNT)
        return [
            f"{test.id} is flaky, but never passed with the edit" for test in failed if test.id not in passed
        ]

    def _objection(self, test: TestResult) -> str:
        if test.status == "skipped":
            return f"{test.id} is now skipped, which counts as a failure."
        return describe(test)

    def _missing(self, run: TestRun, wanted: set[str]) -> Iterator[str]:
        # Parameters may print differently from run to run, so tests are counted by function.
        lost = Counter(map(_function, self._survey.run.collected)) - Counter(map(_function, run.collected))
        for test in self._survey.chosen:
            passed = test not in self._before or self._before[test].status == "passed"
            if (passed or test in wanted) and _function(test) in lost and test not in run.results:
                yield f"{test} is no longer collected, which counts as a failure."
                return
        if cut := [test for test in run.unfinished if test in wanted]:
            yield f"{listed(cut)} did not finish within the test budget."
        elif gone := sorted(test for test in wanted if "::" in test and test not in run.results):
            yield f"{listed(gone)} did not run, so nothing shows that it is fixed."

    def _gaps(self, run: TestRun) -> Iterator[str]:
        own = {test.id for test in run.results.values() if self._is_own(test)}
        witnesses = [test for test in run.having("passed") if test.id not in own | self._flaky]
        unmet = diff_coverage.unmet(
            self._probes,
            witnesses,
            run,
            self._survey.run,
            lambda test, names: mentions(self._snapshot, test.id, names),
        )
        if unmet and own and not any(test.executed for test in witnesses):
            yield "only tests of its own ran the changed code"
        elif unmet:
            places = dict.fromkeys(
                f"{probe.path}:{probe.line}" for probe in sorted(unmet, key=lambda p: (p.path, p.line))
            )
            yield f"no passing test ran {listed(list(places))}"
        if others := [change.path for change in self._changes if not change.path.endswith(".py")]:
            yield f"no test can be watched running {listed(others)}"
        yield from self._unheard(run)

    def _unheard(self, run: TestRun) -> Iterator[str]:
        """The tests that could have objected, and had no chance to."""
        if run.unfinished:
            yield f"the test budget ran out before {listed(run.unfinished)}"
        selection = self._survey.selection
        if run.unloaded:
            yield f"the test budget is too short to load {run.missed}"
        for test in run.having("blocked"):
            if test.executed or test.id in (*self._survey.named, *selection.relevant, WHOLE_SUITE):
                yield f"{test.id} could not run: {test.message}"
        unloaded = [
            t.id
            for t in run.having("failed")
            if "::" not in t.id and (t.id in selection.relevant or t.id == WHOLE_SUITE)
        ]
        if unloaded:
            yield f"{listed(unloaded)} could not be collected"
        unknown = [
            t.id
            for t in run.having("failed")
            if "::" in t.id and t.id not in self._before and (t.executed or t.id in self._known)
        ]
        if unknown:
            yield f"{listed(unknown)} fails, and had no result before the edit to compare with"
        # Given more time, it might have passed before the edit and failed after it.
        slow = [
            t.id
            for t in run.having("failed")
            if (before := self._before.get(t.id, t)).timed_out
            and (t.executed or before.executed or t.id in self._survey.named)
        ]
        if slow:
            yield f"{listed(slow)} ran past test_timeout even without the edit, so nothing is known of it"
        if alone := [
            test.id for test in run.having("failed") if test.id in self._survey.alone and test.executed
        ]:
            yield f"{listed(alone)} fails with and without the edit, but may need the tests before it"
        if selection.elsewhere:
            yield f"{listed(selection.elsewhere)} uses this code, but belongs to another project and was not run"
