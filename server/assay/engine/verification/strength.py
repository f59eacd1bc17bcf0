"""Measuring strength. It is done once the verdict is known, so that it neither changes nor delays the verdict."""

from dataclasses import replace

from assay.checks.context import CheckContext
from assay.checks.testing import mutation, regression
from assay.checks.verify import CheckStage, verify
from assay.core import events
from assay.core.change import Change
from assay.core.evidence import Attempt, Evidence
from assay.core.finding import note
from assay.core.goal import Goal
from assay.core.snapshot import Snapshot
from assay.engine.result import Result
from assay.engine.run import Run
from assay.engine.verification.projects import projects_of


async def add_strength(change: Change, goal: Goal, checks: CheckContext, evidence: Evidence) -> Evidence:
    if not evidence.passed or evidence.strength:
        return evidence
    checks.tester.emit(events.Stage("test", "seeding bugs, to see whether the tests notice"))
    try:
        return evidence.plus(await mutation.run(change, goal, replace(checks, found=evidence)))
    except Exception as error:  # noqa: BLE001 - The edit and its verdict stand without it.
        return evidence.plus([note("no-strength", f"Strength was not measured: {error!r}.")])


async def test_again(change: Change, goal: Goal, checks: CheckContext) -> Evidence:
    """Run only the tests on an edit that was verified earlier, since strength must know which ran each line."""
    return await verify(change, goal, checks, [CheckStage([regression])])


async def measure_attempt(run: Run, snapshot: Snapshot, goal: Goal, attempt: Attempt) -> Attempt:
    """For choosing between candidates, which cannot wait even if the setting `strength` is "later"."""
    if run.settings.strength == "off":
        return attempt
    change = Change.of(snapshot, attempt.candidate.texts)
    return replace(attempt, evidence=await add_strength(change, goal, run.checks, attempt.evidence))


async def measure_result(run: Run, result: Result) -> Result:
    if run.settings.strength != "on" or not result.passed or result.strength:
        return result
    change = result.handed_in or Change.of(run.snapshot, result.edit.texts if result.edit else {})
    checks = await run.checks_for(projects_of(run.session.project, change, result.goal)[0])
    return replace(result, evidence=await add_strength(change, result.goal, checks, result.evidence))
