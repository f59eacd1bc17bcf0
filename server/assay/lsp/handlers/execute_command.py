"""`workspace/executeCommand`."""

from collections.abc import Awaitable, Callable

from lsprotocol import types
from pygls.exceptions import JsonRpcInvalidParams

from assay.lsp.client.capabilities import COMMANDS
from assay.lsp.commands import edit, waiting_edit
from assay.lsp.commands.check import check
from assay.lsp.commands.explain import explain
from assay.lsp.commands.verify import verify
from assay.lsp.state import ServerState

Command = Callable[[ServerState, str, object, types.ProgressToken | None], Awaitable[object]]

_HANDLERS: dict[str, Command] = {
    **dict.fromkeys(edit.ACTIONS, edit.edit),
    "assay.explain": explain,
    "assay.verify": verify,
    "assay.check": check,
    "assay.apply": waiting_edit.apply,
    "assay.review": waiting_edit.review,
    "assay.decline": waiting_edit.decline,
    "assay.measureStrength": waiting_edit.measure_strength,
    "assay.addTests": waiting_edit.add_tests,
}


async def execute_command(state: ServerState, params: types.ExecuteCommandParams) -> object:
    if params.command not in COMMANDS:
        raise JsonRpcInvalidParams(f"There is no command {params.command}. Use one of {', '.join(COMMANDS)}.")
    arguments = params.arguments or []
    if len(arguments) != 1:
        raise JsonRpcInvalidParams(
            f"{params.command} takes one argument, an object, but got {len(arguments)}."
        )
    return await _HANDLERS[params.command](state, params.command, arguments[0], params.work_done_token)
