"""One small module a request. Each handler takes the server's state and the message's params."""

from collections.abc import Callable
from typing import Any

from lsprotocol import types

from assay.lsp.handlers import (
    code_action,
    code_lens,
    fix_all,
    following,
    hints_and_hover,
    notebook,
    set_up,
    synchronization,
    workspace,
)
from assay.lsp.handlers.enclosing import name_enclosing
from assay.lsp.handlers.execute_command import execute_command
from assay.lsp.handlers.read_report import history, read_report
from assay.lsp.state import ServerState

__all__ = ["NOTIFICATIONS", "REQUESTS"]

REQUESTS: dict[str, Callable[[ServerState, Any], object]] = {
    types.TEXT_DOCUMENT_CODE_ACTION: code_action.code_action,
    types.CODE_ACTION_RESOLVE: fix_all.resolve,
    types.TEXT_DOCUMENT_CODE_LENS: code_lens.code_lens,
    types.TEXT_DOCUMENT_INLAY_HINT: hints_and_hover.inlay_hint,
    types.TEXT_DOCUMENT_HOVER: hints_and_hover.hover,
    types.TEXT_DOCUMENT_WILL_SAVE_WAIT_UNTIL: fix_all.will_save_wait_until,
    types.WORKSPACE_EXECUTE_COMMAND: execute_command,
    "assay/doctor": set_up.doctor,
    "assay/pullModel": set_up.pull_model,
    "assay/readReport": read_report,
    "assay/history": history,
    "assay/followCheck": following.follow_check,
    "assay/waitingEdit": following.waiting_edit,
    "assay/enclosing": name_enclosing,
}

NOTIFICATIONS: dict[str, Callable[[ServerState, Any], None]] = {
    types.INITIALIZED: workspace.initialized,
    types.WORKSPACE_DID_CHANGE_CONFIGURATION: workspace.did_change_configuration,
    types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS: workspace.did_change_folders,
    types.WINDOW_WORK_DONE_PROGRESS_CANCEL: workspace.cancel_progress,
    types.TEXT_DOCUMENT_DID_OPEN: synchronization.did_open,
    types.TEXT_DOCUMENT_DID_CHANGE: synchronization.did_change,
    types.TEXT_DOCUMENT_WILL_SAVE: synchronization.will_save,
    types.TEXT_DOCUMENT_DID_SAVE: synchronization.did_save,
    types.TEXT_DOCUMENT_DID_CLOSE: synchronization.did_close,
    types.NOTEBOOK_DOCUMENT_DID_OPEN: notebook.did_open,
    types.NOTEBOOK_DOCUMENT_DID_CHANGE: notebook.did_change,
    types.NOTEBOOK_DOCUMENT_DID_CLOSE: notebook.did_close,
    "assay/didUndo": synchronization.did_undo,
}
