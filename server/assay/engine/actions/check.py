"""`assay check`: the verdict on uncommitted work."""

import asyncio

from assay.core.errors import InputError
from assay.core.events import Listener, Started
from assay.core.outcome import Outcome
from assay.core.task import CheckRequest
from assay.engine.lifecycle import finish_run, start_run
from assay.engine.session import Session
from assay.engine.verification.edits import verify_handed_in
from assay.workspace.uncommitted import uncommitted_change

_MOST_CHECKS = 4


async def check(
    session: Session, request: CheckRequest, listener: Listener | None = None, trace_id: str | None = None
) -> Outcome:
    """If a file is saved meanwhile, the evidence no longer holds, and the check starts again."""
    session = session.with_settings(strength="on" if request.strength else "off")
    for _ in range(_MOST_CHECKS):
        change = await asyncio.to_thread(uncommitted_change, session.root, session.snapshot, request)
        started = Started("check", next(iter(change.paths), session.path), "")
        async with start_run(session, started, listener, trace_id) as run:
            result = await verify_handed_in(run, change, if_empty="There is no change to check.")
            outcome = await finish_run(run, result)
        if not await session.disk_has_moved():
            return outcome
        session = session.on_current_disk()
    raise InputError("The files kept changing while they were checked. Check again once they have settled.")
