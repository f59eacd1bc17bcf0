"""The start and the end of a run. However a run ends, it leaves a whole trace and an entry in the journal."""

from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from dataclasses import replace

from assay.core.errors import InputError
from assay.core.events import Finished, Listener, Stage, Started
from assay.core.outcome import Outcome
from assay.core.report import Report
from assay.core.task import Task
from assay.engine.report import outcome_of
from assay.engine.result import Result
from assay.engine.run import Run
from assay.engine.session import Session
from assay.engine.verification.strength import measure_result
from assay.history.edits import LAST, KeptEdit, keep_edit
from assay.history.journal_entry import write_entry
from assay.proposers.base import Models

_TOO_DEEP = "The code is nested too deeply to be checked. Split its longest expression."


def start_of(task: Task) -> Started:
    return Started(task.action, str(task.target) if task.targets else "", task.prompt)


@asynccontextmanager
async def start_run(
    session: Session,
    started: Started,
    listener: Listener | None,
    trace_id: str | None = None,
    models: Models | None = None,
) -> AsyncGenerator[Run]:
    """The block must end with `finish_run`. If it raises or is cancelled first, the run is recorded as failed."""
    run = Run(session, started, listener, trace_id, models)
    run.emit(started)
    why_not = "Cancelled. Nothing was changed."
    try:
        run.emit(Stage("analyse", "running the checkers and the tests"))
        checks = await run.checks_for(session.project)
        run.sandbox = checks.state.runner.sandbox.level
        yield run
    except RecursionError:
        why_not = _TOO_DEEP
        raise InputError(_TOO_DEEP) from None
    except Exception as error:
        why_not = str(error)
        raise
    finally:
        if not run.finished:
            _record(run, Result(message=why_not))


async def finish_run(run: Run, result: Result) -> Outcome:
    result = await measure_result(run, result)
    run.emit(Stage("submit", "writing the report"))
    return _record(run, result)


def _record(run: Run, result: Result) -> Outcome:
    outcome = outcome_of(run, result)
    run.finished = True
    try:
        write_entry(run.settings, run.root, run.redactor, outcome, run.started.prompt)
    except InputError as error:
        outcome = outcome.with_notes(str(error))
    _keep_for_follow_up(run, result, outcome.report)
    run.emit(Finished(outcome.report))
    return outcome


def _keep_for_follow_up(run: Run, result: Result, report: Report) -> None:
    """Store the edit, even a rejected one, so that `--continue` can go on from it."""
    if not (result.task and result.candidate and (texts := result.candidate.texts)):
        return
    evidence = [f"{report.verdict}: {report.message}", *result.evidence.objections[:3]]
    files = {path: (run.snapshot.get(path), text) for path, text in texts.items()}
    said = run.redactor.redact("\n".join(evidence))
    edit = KeptEdit(replace(result.task, earlier=None), result.goal, files, said)
    # "The last edit" means the last that the user asked for, and not one prepared in the background.
    names = [run.trace_id] if run.session.unattended else [run.trace_id, LAST]
    keep_edit(run.settings, run.root, names, edit)
