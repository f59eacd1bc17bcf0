"""How every command that may edit ends: its report, and what follows from it."""

from typing import Any

from assay.core.report import Report
from assay.lsp.commands import run_the_rest
from assay.lsp.delivery.outcome import EditorOutcome
from assay.lsp.state import ServerState


def without_edit(report: Report) -> dict[str, Any]:
    return report.model_dump(mode="json") | {"applied": False}


def conclude(state: ServerState, result: EditorOutcome) -> dict[str, Any]:
    state.delivery.hold(result)
    state.allowances.offer(result.opened.workspace.root, result.outcome.report.needs)
    run_the_rest.offer(state, result)
    if result.applied:
        state.tests.accepted(change.file for change in result.outcome.changes)
    state.prepared.review()
    state.update_pages()
    return state.delivery.describe(result)
