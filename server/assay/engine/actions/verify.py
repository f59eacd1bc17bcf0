"""`assay verify`: the verdict on anyone's edit, which is given as new texts and is never written."""

from collections.abc import Mapping
from pathlib import Path

from assay.core.change import Change
from assay.core.events import Listener, Started
from assay.core.outcome import Outcome
from assay.core.snapshot import Content, refuse_if_huge
from assay.engine.lifecycle import finish_run, start_run
from assay.engine.session import Session
from assay.engine.verification.edits import verify_handed_in


async def verify(
    session: Session,
    texts: Mapping[Path, Content],
    listener: Listener | None = None,
    trace_id: str | None = None,
) -> Outcome:
    """A text of None deletes its file."""
    given = {session.relative(file): text for file, text in texts.items()}
    for path, text in given.items():
        refuse_if_huge(path, len(text or ""))
    change = Change.of(session.snapshot, given)
    started = Started("verify", next(iter(change.paths), session.path), "")
    async with start_run(session, started, listener, trace_id) as run:
        result = await verify_handed_in(run, change, if_empty="The edit changes nothing.")
        return await finish_run(run, result)
