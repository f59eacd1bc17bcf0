"""Measuring strength once the verdict is known, so that it neither changes one nor holds one back."""

from dataclasses import replace

from assay.checks.context import CheckContext
from assay.checks.testing import mutation, regression
from assay.checks.verify import Stage, verify
from assay.core import events
from assay.core.change import Change
from assay.core.evidence import Attempt, Evidence
from assay.core.finding import note
from assay.core.goal import Goal
from assay.core.snapshot import Snapshot
from assay.engine.result import Result
from assay.engine.run import Run


async def add_strength(change: Change, goal: Goal, checks: CheckContext, evidence: Evidence) -> Evidence:
    if not evidence.passed or evidence.strength:
        return evidence
    checks.tester.emit(events.Stage("test", "seeding bugs, to see whether the tests notice"))
    try:
        return evidence.plus(await mutation.run(change, goal, replace(checks, found=evidence)))
    except Exception as error:  # noqa: BLE001 - The edit and its verdict stand without it.
        return evidence.plus([note("no-strength", f"Strength was not measured: {error!r}.")])


async def test_again(change: Change, goal: Goal, checks: CheckContext) -> Evidence:
    """As much of the evidence on an earlier edit as strength needs."""
    return await verify(change, goal, checks, [Stage([regression])])


async def measure_attempt(run: Run, snapshot: Snapshot, goal: Goal, attempt: Attempt) -> Attempt:
    if run.settings.strength == "off":
        return attempt
    change = Change.of(snapshot, attempt.candidate.texts)
    return replace(attempt, evidence=await add_strength(change, goal, run.checks, attempt.evidence))


async def measure_result(run: Run, snapshot: Snapshot, result: Result) -> Result:
    if run.settings.strength != "on" or not (won := result.winner) or result.strength:
        return result
    change = result.change or Change.of(snapshot, won.candidate.texts)
    evidence = await add_strength(change, result.goal, run.checks, won.evidence)
    return replace(result, attempt=replace(won, evidence=evidence))
