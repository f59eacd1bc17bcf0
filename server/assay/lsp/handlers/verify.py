"""`assay.verify`."""

from lsprotocol import types

from assay.history.traces import new_trace_id
from assay.lsp.handlers.arguments import NextText
from assay.lsp.handlers.ending import without_edit
from assay.lsp.runs import Stopped
from assay.lsp.state import State


async def verify(state: State, command: str, argument: object, token: types.ProgressToken | None) -> object:
    proposal = NextText.parse(argument, command)
    document = state.documents.find(proposal.uri)
    text = document.text
    try:
        async with state.runs.track("verify", new_trace_id(), token) as run:
            opened = await state.sessions.open(document, text)
            report = await opened.service.verify(
                opened.where, {opened.file: proposal.text}, run.listen, run.trace_id
            )
    except Stopped as stopped:
        return without_edit(stopped.report)
    state.services.offer(opened.workspace.root, report.needs)
    return without_edit(report)
