"""The offer to finish the tests that the budget cut short."""

from contextlib import suppress
from dataclasses import replace

from assay.core.wording import counted
from assay.lsp.client.progress import Stopped
from assay.lsp.delivery.outcome import EditorOutcome
from assay.lsp.state import ServerState

RUN_THE_REST = "Run the rest"


def offer(state: ServerState, result: EditorOutcome) -> None:
    report = result.outcome.report
    if (report.unfinished or report.unloaded) and result.trace_id not in state.cut_short:
        state.cut_short.append(result.trace_id)
        state.tasks.spawn(_ask(state, result))


async def _ask(state: ServerState, result: EditorOutcome) -> None:
    report = result.outcome.report
    left = "some test files" if report.unloaded else counted(report.unfinished, "test")
    if not await state.editor.ask(f"The edit is unproven: there was no time for {left}.", [RUN_THE_REST]):
        return
    with suppress(Stopped):
        async with state.progress_bars.track("running the rest", result.trace_id) as progress:
            outcome = await result.opened.service.rebase(
                result.opened.verdict_first, result.outcome, progress.listen, unhurried=True
            )
            # In the meantime the user may have applied it, turned it down, or typed.
            finished = replace(result, outcome=outcome, applied=state.delivery.was_applied(result.trace_id))
            waiting = state.delivery.holds(result.trace_id) and state.delivery.take(result.trace_id)
            if waiting:
                finished = await state.delivery.settle(finished, progress)
            elif not finished.applied:
                return
        outcome = finished.outcome
        state.delivery.hold(finished)
        state.editor.notify("assay/report", state.delivery.describe(finished))
        if not (state.client.reviews and waiting):
            advice = " Undo it." if not waiting and not finished.has_edit else ""
            state.editor.show(
                f"With all its tests run, the edit is {outcome.report.verdict}.{advice} {outcome.report.message}"
            )
