"""`--apply`: writing an edit to its files."""

from assay.core.outcome import Outcome
from assay.engine.session import Session
from assay.history.journal import Journal
from assay.workspace.writing import StaleError, write_edit


def apply(session: Session, outcome: Outcome, allow_unproven: bool) -> tuple[Outcome, bool]:
    """Also says whether the edit was written. The session must be a new one, so that it sees the disk as it is."""
    if not outcome.has_edit:
        return outcome, False
    if outcome.report.verdict == "unproven" and not allow_unproven:
        note = "Not written, because it is unproven. Add --allow-unproven to write it anyway."
        return outcome.with_notes(note), False
    try:
        require_same_inputs(session, outcome)
        write_edit(outcome.changes)
    except StaleError as error:
        return withdraw_stale(outcome, error, "written"), False
    Journal(session.settings).note(outcome.report.trace_id, "accepted")
    return outcome, True


def require_same_inputs(session: Session, outcome: Outcome) -> None:
    """A verdict rests on every file that the tests could use, and not only on those that the edit changes."""
    if differing := session.snapshot.inputs().items() ^ outcome.inputs.items():
        path, _ = min(differing)
        raise StaleError(session.root / path)


def withdraw_stale(outcome: Outcome, file: StaleError, not_done: str) -> Outcome:
    return outcome.withdraw(
        f"{file} changed while Assay was working on it, so nothing was {not_done}. Run it again."
    )
