"""The commands on an edit that was verified earlier, and waits."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from assay.core.errors import InputError
from assay.lsp.arguments import ApplyArgument, TraceArgument
from assay.lsp.client.announcements import announcement
from assay.lsp.client.progress import EditorProgress, Stopped
from assay.lsp.commands.ending import conclude, without_edit
from assay.lsp.delivery.outcome import EditorOutcome
from assay.lsp.state import ServerState


async def apply(
    state: ServerState, command: str, argument: object, token: types.ProgressToken | None
) -> object:
    async def apply_if_pinned(result: EditorOutcome, progress: EditorProgress) -> EditorOutcome:
        opened = (result := await state.delivery.settle(result, progress)).opened
        if result.outcome.report.verdict == "verified":
            result = EditorOutcome(
                opened, await opened.service.measure_strength(opened.where, result.outcome, progress.listen)
            )
            if result.is_pinned and await state.delivery.is_fresh(result):
                return await state.delivery.send(result, progress)
        return await state.delivery.settle(result, progress)

    wanted = ApplyArgument.parse(argument, command)
    report = await _resume(
        state, wanted.trace_id, apply_if_pinned if wanted.pinned else state.delivery.apply, token
    )
    if not state.client.reviews and (report["applied"] or not wanted.pinned):
        state.editor.show(*announcement(report))
    return report


async def review(
    state: ServerState, command: str, argument: object, token: types.ProgressToken | None
) -> None:
    report = await _resume(
        state, TraceArgument.parse(argument, command).trace_id, state.delivery.settle, token
    )
    state.editor.notify("assay/report", report)


async def decline(state: ServerState, command: str, argument: object, _: types.ProgressToken | None) -> None:
    trace_id = TraceArgument.parse(argument, command).trace_id
    await state.delivery.restore(trace_id)
    state.delivery.decline(trace_id)
    state.prepared.review()


async def measure_strength(
    state: ServerState, command: str, argument: object, _: types.ProgressToken | None
) -> object:
    """The report with its strength; or None if the edit is gone or was replaced meanwhile.

    The edit can be applied all the while, and that stops the measuring.
    """
    trace_id = TraceArgument.parse(argument, command).trace_id
    result = state.delivery.peek(trace_id)
    if result is None or result.restored or result.opened.workspace.settings.strength == "off":
        return None
    with suppress(Stopped):
        async with state.progress_bars.track("seeding bugs", trace_id, background=True) as progress:
            outcome = await result.opened.service.measure_strength(
                result.opened.where, result.outcome, progress.listen
            )
        if state.delivery.peek(trace_id) is result:
            state.delivery.hold(measured := replace(result, outcome=outcome))
            return state.delivery.describe(measured)
    return None


async def add_tests(
    state: ServerState, command: str, argument: object, token: types.ProgressToken | None
) -> object:
    async def strengthen(result: EditorOutcome, progress: EditorProgress) -> EditorOutcome:
        opened = (result := await state.delivery.settle(result, progress)).opened
        if not result.has_edit:
            return result
        await state.models.seek_consent(opened.workspace)
        outcome = await opened.service.add_missing_tests(opened.where, result.outcome, progress.listen)
        if not outcome.has_edit:
            raise InputError(f"No test was added, and the edit still waits. {outcome.report.message}")
        return await state.delivery.settle(EditorOutcome(opened, outcome), progress)

    return await _resume(state, TraceArgument.parse(argument, command).trace_id, strengthen, token)


async def _resume(
    state: ServerState,
    trace_id: str,
    deliver: Callable[[EditorOutcome, EditorProgress], Awaitable[EditorOutcome]],
    token: types.ProgressToken | None,
) -> dict[str, Any]:
    await state.delivery.restore(trace_id)
    # While it is taken, a second click cannot apply it twice.
    try:
        result = state.delivery.take(trace_id)
    except InputError as error:
        raise JsonRpcException(
            str(error), types.LSPErrorCodes.RequestFailed.value, {"expired": True}
        ) from None
    try:
        async with state.progress_bars.track("checking the edit", trace_id, token) as progress:
            result = await deliver(result, progress)
    except Stopped as stopped:
        return without_edit(stopped.report)
    finally:
        state.delivery.hold(result)
    return conclude(state, result)
