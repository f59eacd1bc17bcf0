"""`assay.explain`."""

from contextlib import suppress
from pathlib import Path

from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcRequestCancelled

from assay.core.errors import InputError
from assay.core.task import Request
from assay.history.traces import new_trace_id
from assay.lsp.documents import Document
from assay.lsp.handlers.arguments import Selection
from assay.lsp.positions import line_index
from assay.lsp.runs import Run, Stopped
from assay.lsp.state import State
from assay.workspace.folders import cache_folder


async def explain(state: State, command: str, argument: object, token: types.ProgressToken | None) -> object:
    selection = Selection.parse(argument, command)
    document = state.documents.find(selection.uri)
    text, trace_id = document.text, new_trace_id()
    lines = selection.lines(len(line_index(text).lines))
    request = Request("fix", lines=lines, prompt=selection.prompt or "")

    async def unattended() -> None:
        try:
            async with state.runs.track("explain", trace_id, reported=False) as run:
                markdown, file = await _explanation(state, document, text, request, run)
            await _show(state, markdown, file)
        except InputError as error:
            state.editor.show(str(error), types.MessageType.Error)
        except Stopped:
            return

    if not selection.wait:
        state.tasks.spawn(unattended())
        return {"trace_id": trace_id}
    try:
        async with state.runs.track("explain", trace_id, token, reported=False) as run:
            markdown, _ = await _explanation(state, document, text, request, run)
    except Stopped:
        raise JsonRpcRequestCancelled("The explanation was cancelled.") from None
    return {"markdown": markdown}


async def _explanation(
    state: State, document: Document, text: str, request: Request, run: Run
) -> tuple[str, Path]:
    """The Markdown, and a file to show it in."""
    opened = await state.sessions.open(document, text)
    await state.models.seek_consent(opened.workspace)
    run.model = state.models.show(opened.workspace)
    return await opened.service.explain(opened.where, request, run.listen), cache_folder(
        opened.workspace.settings
    ) / "explanation.md"


async def _show(state: State, markdown: str, file: Path) -> None:
    if state.client.shows_documents:
        with suppress(OSError, JsonRpcException):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(markdown, encoding="utf-8")
            params = types.ShowDocumentParams(file.as_uri(), take_focus=True)
            if (answer := await state.editor.request(types.WINDOW_SHOW_DOCUMENT, params)) and answer.success:
                return
    state.editor.show(markdown)
