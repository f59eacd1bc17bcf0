"""`assay check`: the verdict on uncommitted work."""

import asyncio
from dataclasses import replace

from assay.core.errors import InputError
from assay.core.events import Listener, Started
from assay.core.outcome import Outcome
from assay.core.snapshot import digest_of
from assay.core.task import CheckRequest
from assay.engine.lifecycle import finish_run, start_run
from assay.engine.session import Session
from assay.engine.verification.edits import verify_handed_in
from assay.workspace.files import is_left_by_tools
from assay.workspace.head import head_stamp
from assay.workspace.uncommitted import uncommitted_change

_MOST_CHECKS = 4


def identify_change(session: Session) -> str:
    """A running program may write its logs and databases all the time, so those are left out."""
    snapshot = session.snapshot
    documents = {path: one for path, one in snapshot.digests.items() if snapshot.role(path) == "doc"}
    files = {path: one for path, one in (documents | snapshot.inputs()).items() if not is_left_by_tools(path)}
    return digest_of(repr([head_stamp(session.root), sorted(files.items())]))


async def check(
    session: Session, request: CheckRequest, listener: Listener | None = None, trace_id: str | None = None
) -> Outcome:
    """If a file is saved meanwhile, the evidence no longer holds, and the check starts again."""
    session = session.with_settings(strength="on" if request.strength else "off")
    session = replace(session, reuses=not request.everything)
    for attempt in range(1, _MOST_CHECKS + 1):
        change = await asyncio.to_thread(uncommitted_change, session.root, session.snapshot, request)
        started = Started("check", next(iter(change.paths), session.path), "")
        async with start_run(session, started, listener, trace_id) as run:
            result = await verify_handed_in(run, change, "There is no change to check.", request.thorough)
            outcome = await finish_run(run, result)
        # A busy workspace must not hide a failure.
        fails_to_the_end = attempt == _MOST_CHECKS and outcome.report.verdict == "failed"
        if fails_to_the_end or not await asyncio.to_thread(session.snapshot.is_outdated):
            return outcome
        session = session.on_current_disk()
    raise InputError("The files kept changing while they were checked. Check again once they have settled.")
