"""Notifications about the editor as a whole."""

from lsprotocol import types

from assay.core.errors import InputError
from assay.lsp.client.configuration import SECTION
from assay.lsp.state import ServerState


def initialized(state: ServerState, _: types.InitializedParams) -> None:
    if state.client.registers_configuration:
        method = types.WORKSPACE_DID_CHANGE_CONFIGURATION
        registration = types.Registration(method, method, {"section": SECTION})
        state.editor.post(types.CLIENT_REGISTER_CAPABILITY, types.RegistrationParams([registration]))
    _start_afresh(state)


def did_change_configuration(state: ServerState, params: types.DidChangeConfigurationParams) -> None:
    state.configuration.changed(params.settings)
    _start_afresh(state)


def did_change_folders(state: ServerState, params: types.DidChangeWorkspaceFoldersParams) -> None:
    removed = {folder.uri for folder in params.event.removed}
    kept = [uri for uri in state.documents.folder_uris if uri not in removed]
    state.documents.folder_uris = [*kept, *(folder.uri for folder in params.event.added)]
    _start_afresh(state)


def cancel_progress(state: ServerState, params: types.WorkDoneProgressCancelParams) -> None:
    state.progress_bars.stop(params.token)


def _start_afresh(state: ServerState) -> None:
    state.tasks.replace(_start_afresh, _read_settings(state))
    for document in state.documents.all():
        state.diagnostics.refresh(document)
    state.look_again()


async def _read_settings(state: ServerState) -> None:
    """This also loads the engine, ahead of the first request that needs it."""
    try:
        state.models.show((await state.sessions.open_workspace(None)).workspace)
    except InputError:
        state.status.set_model(None)
        raise
