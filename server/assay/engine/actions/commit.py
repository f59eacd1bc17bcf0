"""`--commit`: putting an edit on a new branch, with its evidence as the commit's message."""

import textwrap
from pathlib import Path
from typing import Any

from assay.core.markdown import facts
from assay.core.outcome import Outcome
from assay.core.report import Report
from assay.core.wording import listed, plain
from assay.engine.actions.apply import require_same_inputs, withdraw_stale
from assay.engine.session import Session
from assay.history.journal import Journal
from assay.workspace.committing import commit_edit, repository_top
from assay.workspace.writing import StaleError

_WRAPPING: dict[str, Any] = {"width": 72, "break_long_words": False, "break_on_hyphens": False}


def check_committable(session: Session) -> None:
    repository_top(session.root)


def _commit_message(subject: str, report: Report) -> str:
    rows = [*facts(report), *(("Note", note) for note in report.notes)]
    evidence = (
        textwrap.fill(f"{name}: {value}", subsequent_indent="  ", **_WRAPPING) for name, value in rows
    )
    summary = textwrap.fill(f"Verified by Assay. {report.message}", **_WRAPPING)
    return plain("\n".join([subject, "", summary, "", *evidence, ""]))


def commit(session: Session, outcome: Outcome) -> tuple[Outcome, str | None]:
    """Also gives the new branch."""
    if not (outcome.has_edit and (task := outcome.task)):
        return outcome, None
    if outcome.report.verdict == "unproven":
        return outcome.with_notes("Not committed, because it is unproven."), None
    paths = [change.file.relative_to(session.root).as_posix() for change in outcome.changes]
    function = task.target.name if task.targets and paths == [task.target.path] else ""
    place = f"{function} in {paths[0]}" if function else listed(paths, 2)
    subject = f"{task.action.capitalize()} {place}"
    name = f"{task.action} {function or Path(paths[0]).stem}"
    message = _commit_message(subject, outcome.report)
    try:
        require_same_inputs(session, outcome)
        done = commit_edit(session.project, session.snapshot.disk.stamps(), outcome.changes, name, message)
    except StaleError as error:
        return withdraw_stale(outcome, error, "committed"), None
    Journal(session.settings).note(outcome.report.trace_id, "accepted")
    notes = {
        "It was verified with your uncommitted changes, so those are a commit before it": done.earlier,
        "Left off the branch, as git does not track their changes, though tests could read them": done.left_out,
    }
    return outcome.with_notes(
        *(f"{note}: {listed(files)}." for note, files in notes.items() if files)
    ), done.branch
