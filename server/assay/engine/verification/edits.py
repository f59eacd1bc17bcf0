"""Verifying an edit that is already written, outside the loop."""

from dataclasses import replace

from assay.core.change import Change
from assay.core.events import Stage
from assay.core.evidence import Baseline, Evidence
from assay.core.goal import Goal
from assay.core.redaction import note_dotenvs
from assay.core.task import Candidate, Task
from assay.engine.diagnosis.baseline import take_baseline, what_is_left
from assay.engine.result import Result
from assay.engine.run import Run
from assay.engine.verification.projects import verify_change


def rejection(evidence: Evidence) -> str:
    return f"Rejected: {evidence.objections[0]}" if evidence.objections else ""


async def verify_edit(
    run: Run, task: Task, goal: Goal, edit: Candidate, baseline: Baseline | None = None
) -> Result:
    """`edit` changes the run's snapshot. `baseline` is only passed on to the report."""
    run.emit(Stage("test", "checking the edit"))
    evidence = await verify_change(run, Change.of(run.snapshot, edit.texts), goal)
    return Result(task, baseline or Baseline(), goal, edit, evidence=evidence, message=rejection(evidence))


async def verify_again(run: Run, task: Task, goal: Goal, edit: Candidate) -> Result:
    """Verify an edit that was written for another snapshot than the run's, towards what is left of its goal."""
    baseline, survey = await take_baseline(run.checks, run.snapshot, task, bool(goal.must_clear))
    goal = await what_is_left(run.checks.tester, run.snapshot, goal, baseline, survey)
    return await verify_edit(run, task, replace(goal, focus=task.targets), edit, baseline)


async def verify_handed_in(run: Run, change: Change, if_empty: str, thorough: bool = False) -> Result:
    """Judge a change that Assay did not write. Its goal is empty, so it need only break nothing."""
    if not (change.files or change.opaque):
        return Result.nothing_to_do(if_empty)
    note_dotenvs(change, run.redactor)
    run.emit(Stage("test", "checking the edit"))
    evidence = await verify_change(run, change, Goal(), thorough)
    run.record(change, evidence)
    return Result(handed_in=change, evidence=evidence, message=rejection(evidence))
