"""`assay.explain`."""

from contextlib import suppress
from pathlib import Path

from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcRequestCancelled

from assay.core.errors import InputError
from assay.core.task import Request
from assay.history.traces.store import new_trace_id
from assay.lsp.arguments import SelectionArgument
from assay.lsp.client.progress import EditorProgress, Stopped
from assay.lsp.state import ServerState
from assay.lsp.text.documents import Document
from assay.lsp.text.positions import line_index
from assay.workspace.folders import cache_folder


async def explain(
    state: ServerState, command: str, argument: object, token: types.ProgressToken | None
) -> object:
    selection = SelectionArgument.parse(argument, command)
    document = state.documents.find(selection.uri)
    text, trace_id = document.text, new_trace_id()
    lines = selection.lines(len(line_index(text).lines))
    request = Request("fix", lines=lines, prompt=selection.prompt or "")

    async def unattended() -> None:
        try:
            async with state.progress_bars.track("explain", trace_id, reported=False) as progress:
                markdown, file = await _explanation(state, document, text, request, progress)
            await _show(state, markdown, file)
        except InputError as error:
            state.editor.show(str(error), types.MessageType.Error)
        except Stopped:
            return

    if not selection.wait:
        state.tasks.spawn(unattended())
        return {"trace_id": trace_id}
    try:
        async with state.progress_bars.track("explain", trace_id, token, reported=False) as progress:
            markdown, _ = await _explanation(state, document, text, request, progress)
    except Stopped:
        raise JsonRpcRequestCancelled("The explanation was cancelled.") from None
    return {"markdown": markdown}


async def _explanation(
    state: ServerState, document: Document, text: str, request: Request, progress: EditorProgress
) -> tuple[str, Path]:
    """The Markdown, and a file to show it in."""
    opened = await state.sessions.open(document, text)
    await state.models.seek_consent(opened.workspace)
    progress.model = state.models.show(opened.workspace)
    return await opened.service.explain(opened.where, request, progress.listen), cache_folder(
        opened.workspace.settings
    ) / "explanation.md"


async def _show(state: ServerState, markdown: str, file: Path) -> None:
    if state.client.shows_documents:
        with suppress(OSError, JsonRpcException):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(markdown, encoding="utf-8")
            params = types.ShowDocumentParams(file.as_uri(), take_focus=True)
            if (answer := await state.editor.request(types.WINDOW_SHOW_DOCUMENT, params)) and answer.success:
                return
    state.editor.show(markdown)
