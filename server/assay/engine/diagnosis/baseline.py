"""The baseline: what the checkers and the tests say of a task's targets before any edit."""

import asyncio
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from assay.checkers import quality
from assay.checkers.base import Checker
from assay.checks.context import CheckContext
from assay.core.diagnostic import Diagnostic, difference
from assay.core.errors import CheckError
from assay.core.events import Stage
from assay.core.evidence import Baseline, Quality
from assay.core.goal import Goal
from assay.core.question import set_aside
from assay.core.results import TestId, TestResult, TestRun
from assay.core.snapshot import Snapshot
from assay.core.task import Task
from assay.core.wording import counted, listed
from assay.engine.diagnosis.blame import failures_of_targets
from assay.testing.baseline import Survey, survey_tests
from assay.testing.reach import reach_of_targets
from assay.testing.tester import Tester


async def take_baseline(
    checks: CheckContext, snapshot: Snapshot, task: Task, may_point_at_finding: bool = False
) -> tuple[Baseline, Survey]:
    """Run the checkers on the targets' files, and the tests near the targets, side by side.

    A spare type checker takes seconds, and its findings count only where the user points at one.
    """
    tester, reach, excused = checks.tester, reach_of_targets(task.targets), set_aside(task.answers)
    paths = sorted({target.path for target in task.targets if target.path.endswith((".py", ".pyi"))})
    surveying = survey_tests(tester, snapshot, reach)
    testing = asyncio.ensure_future(tester.timed("tests", surveying, lambda found: found.run.summary, True))
    checking = [
        asyncio.ensure_future(_run_checker(checks, checker, snapshot, paths))
        for checker in checks.checkers.of(snapshot, paths)
        if checker.kind != "format" and not checker.choice.command
        if may_point_at_finding or not (checker.spare and checker.kind == "types")
    ]
    try:
        survey, checked = await asyncio.gather(testing, asyncio.gather(*checking))
    finally:
        for job in (testing, *checking):
            job.cancel()
        await asyncio.gather(testing, *checking, return_exceptions=True)
    survey = survey.without(excused)
    seeks_a_failure = task.action == "fix" and not task.suspects
    if seeks_a_failure and survey.pending and not failures_of_targets(snapshot, task, survey):
        tester.emit(Stage("analyse", "no near test fails, so running those further away"))
        survey = (await survey_tests(tester, snapshot, reach, "complete")).without(excused)
    blocked = (test for test in survey.run.having("blocked") if test.executed or test.id in survey.named)
    diagnostics = tuple(diagnostic for part in checked for diagnostic in part.diagnostics)
    baseline = Baseline(
        diagnostics,
        survey.run,
        await _quality_of(snapshot, task, diagnostics),
        notes=(*(note for part in checked for note in part.notes), *_notes_on_tests(survey)),
        gaps=(*unseen(blocked, survey.run), *(gap for part in checked for gap in part.gaps)),
    )
    return baseline, survey


async def _run_checker(
    checks: CheckContext, checker: Checker, snapshot: Snapshot, paths: list[str]
) -> Baseline:
    """One checker's part of the baseline. If it cannot run, that is a gap only where the project chose it."""
    work = checks.checkers.examine(checker, snapshot, paths)
    if (
        not checker.spare
    ):  # A spare checker only gives the user something to point at, so it is no step of the trace.
        work = checks.tester.timed(checker.name, work, lambda found: counted(len(found), "finding"), True)
    try:
        return Baseline(tuple(await work))
    except CheckError as error:
        said = checks.tester.redactor.redact(str(error))
        return Baseline(gaps=(said.removesuffix("."),)) if checker.chosen else Baseline(notes=(said,))


async def _quality_of(snapshot: Snapshot, task: Task, diagnostics: Sequence[Diagnostic]) -> Quality | None:
    target = task.target
    if target.kind != "function" or not target.name or task.action == "generate":
        return None
    score = await quality.scorer(target.path, snapshot.text(target.path), diagnostics)
    return score({target.name})


def flaky_note(tests: Collection[TestId]) -> str:
    return f"Flaky, so neither blamed nor counted as proof: {listed(sorted(tests))}."


def _notes_on_tests(survey: Survey) -> list[str]:
    run = survey.run
    notes = [flaky_note(survey.flaky)] if survey.flaky else []
    notes += [f"Could not run {test}" for test in run.having("blocked")[:5]]
    notes += [f"Could not collect {test}" for test in run.having("failed") if test.id.is_file][:5]
    notes += run.notes
    if run.unloaded:
        notes.append(f"Only the nearest tests were tried, and not {run.missed}.")
    return notes


def unseen(blocked: Iterable[TestResult], run: TestRun) -> tuple[str, ...]:
    """Why a run in which no test failed would not show that nothing is wrong."""
    gaps = [f"{test.id} could not run: {test.message}" for test in blocked][:5]
    if run.session and run.session.failure:
        gaps.append(f"the test session ends in failure: {run.session.failure}")
    return tuple(gaps)


async def what_is_left(
    tester: Tester, snapshot: Snapshot, goal: Goal, baseline: Baseline, survey: Survey
) -> Goal:
    """The goal on a later snapshot, in which the user may have cured a part of it."""
    known = dict(survey.run.results)
    if unknown := frozenset(test.id for test in goal.must_pass if test.id not in known):
        suite = replace(survey.suite, files=frozenset(test.path for test in unknown))
        known |= (await tester.results(snapshot, suite, unknown)).results
    # `difference` matches diagnostics that have moved, so two of them give the goal's at their present lines.
    others = difference(baseline.diagnostics, goal.must_clear)
    must_clear = tuple(difference(baseline.diagnostics, others))
    must_pass = tuple(known[t.id] for t in goal.must_pass if t.id in known and known[t.id].status == "failed")
    if baseline.quality and goal.quality_above is not None:
        goal = replace(goal, quality_above=baseline.quality.score)
    return replace(goal, must_pass=must_pass, must_clear=must_clear)
