"""`assay.verify`."""

from lsprotocol import types

from assay.history.traces.store import new_trace_id
from assay.lsp.arguments import NextText
from assay.lsp.client.progress import Stopped
from assay.lsp.commands.ending import without_edit
from assay.lsp.state import ServerState


async def verify(
    state: ServerState, command: str, argument: object, token: types.ProgressToken | None
) -> object:
    proposal = NextText.parse(argument, command)
    document = state.documents.find(proposal.uri)
    text = document.text
    try:
        async with state.progress_bars.track("verify", new_trace_id(), token) as progress:
            opened = await state.sessions.open(document, text)
            report = await opened.service.verify(
                opened.where, {opened.file: proposal.text}, progress.listen, progress.trace_id
            )
    except Stopped as stopped:
        return without_edit(stopped.report)
    state.allowances.offer(opened.workspace.root, report.needs)
    return without_edit(report)
