"""`assay.check`: the verdict on the uncommitted work, unsaved text included."""

from dataclasses import replace

from lsprotocol import types

from assay.core.task import CheckRequest
from assay.history.traces.store import new_trace_id
from assay.lsp.arguments import CheckArgument
from assay.lsp.client.progress import Stopped
from assay.lsp.commands.ending import without_edit
from assay.lsp.live.findings import LocatedReport
from assay.lsp.state import ServerState
from assay.service.messages import CheckCall
from assay.service.shared import check_shared


async def check(
    state: ServerState, command: str, argument: object, token: types.ProgressToken | None
) -> object:
    wanted = CheckArgument.parse(argument, command)
    try:
        async with state.progress_bars.track("check", new_trace_id(), token) as progress:
            opened = await state.sessions.open_workspace(wanted.uri)
            opened = replace(opened, where=replace(opened.where, buffers=state.documents.buffers()))
            request = CheckRequest(base=wanted.base, strength=wanted.strength)
            call = CheckCall(where=opened.where, request=request, trace_id=progress.trace_id)
            judged = await check_shared(opened.service, call, progress.listen)
    except Stopped as stopped:
        return without_edit(stopped.report)
    state.allowances.offer(opened.workspace.root, judged.needs)
    report = LocatedReport.of(judged, opened).describe(state.documents)
    if not state.client.reviews:
        state.editor.show(f"{judged.verdict}: {judged.message}")
    return report
