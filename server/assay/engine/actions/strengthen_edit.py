"""The strength of an edit that waits for review: measuring it, and adding the tests that it lacks."""

from collections.abc import Mapping
from dataclasses import replace

from assay.checks.testing.mutation import assess_change
from assay.core.change import Change
from assay.core.events import Listener, Noticed
from assay.core.goal import Goal
from assay.core.outcome import Outcome
from assay.core.task import Candidate, Task
from assay.engine.actions.rebase import rebase
from assay.engine.lifecycle import finish_run, start_of, start_run
from assay.engine.new_tests.offer import verify_edit_with_tests
from assay.engine.new_tests.survivors import marked_as_recorded, write_missing_tests
from assay.engine.result import Result
from assay.engine.run import Run
from assay.engine.session import Session
from assay.engine.verification.edits import verify_edit
from assay.engine.verification.strength import add_strength, test_again
from assay.testing.strength import Assessment


async def measure_strength(session: Session, outcome: Outcome, listener: Listener | None = None) -> Outcome:
    """The same outcome, with the strength of its edit."""
    if outcome.report.strength or not (texts := _texts_if_current(session, outcome)):
        return outcome
    checks = await session.checks(emit=listener or (lambda _: None))
    change, goal = Change.of(session.snapshot, texts), outcome.goal
    evidence = await add_strength(change, goal, checks, await test_again(change, goal, checks))
    return replace(outcome, report=outcome.report.model_copy(update={"strength": evidence.strength}))


async def add_missing_tests(session: Session, outcome: Outcome, listener: Listener | None = None) -> Outcome:
    """The same edit with tests for its survivors, verified again."""
    if not _texts_if_current(session, outcome):
        outcome = await rebase(session, outcome, listener)
    if not (texts := _texts_if_current(session, outcome)) or not (task := outcome.task):
        return outcome
    async with start_run(session, start_of(task), listener, outcome.report.trace_id, session.models()) as run:
        run.resume(outcome.report)
        edit = Candidate(texts, outcome.report.proposer, by_model=True)
        return await finish_run(run, await _with_missing_tests(run, task, outcome.goal, edit))


async def _with_missing_tests(run: Run, task: Task, goal: Goal, edit: Candidate) -> Result:
    async def assess_with(tests: Mapping[str, str]) -> Assessment:
        change = Change.of(run.snapshot, {**edit.texts, **tests})
        tested = await test_again(change, goal, run.checks)
        return await assess_change(change, goal, replace(run.checks, found=tested))

    tests = (await write_missing_tests(run, run.snapshot.with_texts(edit.texts), assess_with)).tests.texts
    if tests:
        both = await verify_edit_with_tests(run, task, goal, edit, tests)
        run.record(Change.of(run.snapshot, {**edit.texts, **tests}), both.evidence, both.candidate)
        if both.passed:
            return marked_as_recorded(both)
    run.emit(Noticed("No test could be written for what the present ones miss."))
    return await verify_edit(run, task, goal, edit)


def _texts_if_current(session: Session, outcome: Outcome) -> dict[str, str | None]:
    """The edit's new texts. Empty if it was made for other text than the session's."""
    edits = {session.relative(edit.file): edit for edit in outcome.changes}
    if any(session.snapshot.get(path) != edit.old for path, edit in edits.items()):
        return {}
    return {path: edit.new for path, edit in edits.items()}
