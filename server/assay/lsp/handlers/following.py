"""`assay/followCheck` and `assay/waitingEdit`, for a client whose pages must stay true of the present code."""

from assay.lsp.arguments import FoldersArgument, TraceArgument
from assay.lsp.state import ServerState


async def follow_check(state: ServerState, params: object) -> dict[str, list[str]]:
    return {"uris": await state.check_page.follow(FoldersArgument.parse(params, "assay/followCheck").uris)}


async def waiting_edit(state: ServerState, params: object) -> dict[str, object] | None:
    """It runs nothing."""
    trace_id = TraceArgument.parse(params, "assay/waitingEdit").trace_id
    await state.delivery.restore(trace_id)
    if not (result := state.delivery.peek(trace_id)):
        return None
    return {
        "standing": await state.delivery.standing(result),
        "report": state.delivery.describe(result, anyway=True),
    }
