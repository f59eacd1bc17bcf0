"""The two ways that an editor asks for the safe fixes: `source.fixAll.assay` and `willSaveWaitUntil`."""

from lsprotocol import types

from assay.core.outcome import FileEdit
from assay.lsp.client.capabilities import FIX_ALL, as_object
from assay.lsp.delivery.workspace_edit import workspace_edit
from assay.lsp.state import ServerState
from assay.lsp.text.documents import Document
from assay.lsp.text.positions import text_edits


def unresolved(document: Document, *, named: bool) -> types.CodeAction:
    return types.CodeAction(
        "Assay: apply ruff's safe fixes", FIX_ALL, data={"uri": document.uri, "named": named}
    )


async def asked_for(state: ServerState, document: Document, *, named: bool) -> list[types.CodeAction]:
    action = unresolved(document, named=named)
    if state.client.resolves_edits:
        return [action]
    return [action] if (await resolve(state, action)).edit else []


async def resolve(state: ServerState, action: types.CodeAction) -> types.CodeAction:
    data = as_object(action.data)
    document = state.documents.get(str(data.get("uri")))
    if action.kind == FIX_ALL and document:
        fixed = await state.safe_fixes.fixed_text(document, "named action" if data.get("named") else "action")
        if fixed is not None and document.file and state.documents.at(document.file) is document:
            action.edit = workspace_edit(
                [FileEdit(document.file, document.text, fixed)], state.documents, state.client
            )
    return action


async def will_save_wait_until(
    state: ServerState, params: types.WillSaveTextDocumentParams
) -> list[types.TextEdit]:
    document = state.documents.get(params.text_document.uri)
    if document is None or not document.is_python:
        return []
    document.autosaving = params.reason != types.TextDocumentSaveReason.Manual
    fixed = await state.safe_fixes.fixed_text(document, "will save")
    return [] if fixed is None else text_edits(document.text, fixed, state.client.encoding)
