"""Opening, changing, saving and closing documents."""

from lsprotocol import types

from assay.lsp.arguments import VersionArgument
from assay.lsp.state import ServerState
from assay.lsp.text.documents import Document


def did_open(state: ServerState, params: types.DidOpenTextDocumentParams) -> None:
    _forget(state, params.text_document.uri)
    if document := state.documents.open(params.text_document):
        state.diagnostics.refresh(document)
        state.look_again()


def did_change(state: ServerState, params: types.DidChangeTextDocumentParams) -> None:
    before = state.documents.get(params.text_document.uri)
    text, saved = (before.text, before.saved) if before else ("", None)
    if document := state.documents.change(params):
        state.diagnostics.edited(document)
        state.prepared.edited(document)
        is_whole_edit = state.delivery.reactions.edited(document, text)
        if document.saved != saved:
            state.tested.saved(document)
            state.look_again(quietly=True)
        elif is_whole_edit and document.file:
            state.tests.accepted([document.file])
        else:
            state.tests.typed(document)
        state.update_pages()


def did_undo(state: ServerState, params: object) -> None:
    undo = VersionArgument.parse(params, "assay/didUndo")
    if document := state.documents.get(undo.uri):
        state.delivery.reactions.undid(document, undo.version)


def will_save(state: ServerState, params: types.WillSaveTextDocumentParams) -> None:
    if document := state.documents.get(params.text_document.uri):
        document.autosaving = params.reason != types.TextDocumentSaveReason.Manual
        if document.autosaving:
            state.tested.will_autosave(document)


def did_save(state: ServerState, params: types.DidSaveTextDocumentParams) -> None:
    document = state.documents.get(params.text_document.uri)
    if document is None:
        return
    auto, document.autosaving = document.autosaving, False
    document.note_saved()
    state.safe_fixes.saved(document)
    if auto:
        state.tasks.replace((did_save, document), _after_autosave(state, document))
    else:
        _after_save(state, document)


def did_close(state: ServerState, params: types.DidCloseTextDocumentParams) -> None:
    _forget(state, params.text_document.uri)


async def _after_autosave(state: ServerState, document: Document) -> None:
    if (await state.sessions.open(document)).workspace.settings.on_autosave:
        _after_save(state, document)


def _after_save(state: ServerState, document: Document) -> None:
    state.tested.saved(document)
    state.delivery.reactions.saved(document)
    state.look_again()
    state.after_save.saved(document)
    # The others may import it.
    for other in state.documents.all():
        if other is not document:
            state.diagnostics.refresh(other)


def _forget(state: ServerState, uri: str) -> None:
    if document := state.documents.close(uri):
        state.tasks.cancel((did_save, document))
        state.diagnostics.forget(document)
        state.safe_fixes.forget(document)
        state.after_save.forget(document)
        state.prepared.forget(document)
        # What the others were checked against went with its unsaved text.
        for other in state.documents.all() if document.is_edited else ():
            state.diagnostics.refresh(other)
        state.look_again()
