"""Writing an edit to its files, or committing it to a new branch, when the user asks for that."""

import textwrap
from dataclasses import replace
from pathlib import Path
from typing import Any

from assay.core.markdown import facts
from assay.core.outcome import Outcome
from assay.core.report import Report
from assay.core.wording import listed, plain
from assay.engine.session import Session
from assay.history.journal import Journal
from assay.workspace.committing import commit_edit, repository_top
from assay.workspace.writing import StaleError, write_edit

_WRAPPING: dict[str, Any] = {"width": 72, "break_long_words": False, "break_on_hyphens": False}


def _noted(outcome: Outcome, *notes: str) -> Outcome:
    return replace(
        outcome, report=outcome.report.model_copy(update={"notes": [*outcome.report.notes, *notes]})
    )


def _stale(outcome: Outcome, file: StaleError, undone: str) -> Outcome:
    return outcome.withdraw(
        f"{file} changed while Assay was working on it, so nothing was {undone}. Run it again."
    )


def _require_same_inputs(session: Session, outcome: Outcome) -> None:
    for path, _ in sorted(session.snapshot.inputs().items() ^ outcome.inputs.items())[:1]:
        raise StaleError(session.root / path)


def apply(session: Session, outcome: Outcome, allow_unproven: bool) -> tuple[Outcome, bool]:
    """Also says whether it was written."""
    if not outcome.has_edit:
        return outcome, False
    if outcome.report.verdict == "unproven" and not allow_unproven:
        return _noted(
            outcome, "Not written, because it is unproven. Add --allow-unproven to write it anyway."
        ), False
    try:
        write_edit(outcome.changes)
    except StaleError as error:
        return _stale(outcome, error, "written"), False
    Journal(session.settings).note(outcome.report.trace_id, "accepted")
    return outcome, True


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
        return _noted(outcome, "Not committed, because it is unproven."), None
    paths = [change.file.relative_to(session.root).as_posix() for change in outcome.changes]
    function = task.target.name if task.targets and paths == [task.target.path] else ""
    subject = f"{task.action.capitalize()} {f'{function} in ' if function else ''}{listed(paths, 2)}"
    name, message = (
        f"{task.action} {function or Path(paths[0]).stem}",
        _commit_message(subject, outcome.report),
    )
    try:
        _require_same_inputs(session, outcome)
        done = commit_edit(session.project, session.snapshot.disk.stamps(), outcome.changes, name, message)
    except StaleError as error:
        return _stale(outcome, error, "committed"), None
    Journal(session.settings).note(outcome.report.trace_id, "accepted")
    notes = {
        "It was verified with your uncommitted changes, so those are a commit before it": done.earlier,
        "Left off the branch, as git does not track their changes, though tests could read them": done.left_out,
    }
    return _noted(
        outcome, *(f"{note}: {listed(files)}." for note, files in notes.items() if files)
    ), done.branch
