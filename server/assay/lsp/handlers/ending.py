"""How every command that may edit ends: its report, and what follows from it."""

from typing import Any

from assay.core.report import Report
from assay.lsp.delivery import Result
from assay.lsp.handlers import run_the_rest
from assay.lsp.state import State


def without_edit(report: Report) -> dict[str, Any]:
    return report.model_dump(mode="json") | {"applied": False}


def conclude(state: State, result: Result) -> dict[str, Any]:
    state.delivery.hold(result)
    state.services.offer(result.opened.workspace.root, result.outcome.report.needs)
    run_the_rest.offer(state, result)
    if result.applied:
        state.diagnostics.failures.forget(result.opened.workspace.root, result.outcome.report.fixed_tests)
        state.diagnostics.failures_changed()
        state.testing.retest_all()
    state.prepared.review()
    return state.delivery.describe(result)
