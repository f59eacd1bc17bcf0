"""`assay/readReport`."""

from assay.core.markdown import render
from assay.history import traces
from assay.lsp.handlers.arguments import ScopedTrace
from assay.lsp.state import State


async def read_report(state: State, params: object) -> dict[str, str]:
    wanted = ScopedTrace.parse(params, "assay/readReport")
    opened = await state.sessions.open_workspace(wanted.uri)
    return {"markdown": render(traces.read_report(opened.workspace.settings, wanted.trace_id))}
