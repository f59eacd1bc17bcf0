"""Verified fixes that were prepared after a save, and wait for the light bulb."""

import asyncio

from assay.core.text import rebase
from assay.lsp.delivery import Delivery, Result
from assay.lsp.diagnostics import Diagnostics
from assay.lsp.documents import Document
from assay.lsp.failures import Failure
from assay.lsp.status import Activity, Status
from assay.lsp.tasks import Tasks

_PAUSE_SECONDS = 0.1


class Prepared:
    def __init__(self, delivery: Delivery, diagnostics: Diagnostics, status: Status, tasks: Tasks) -> None:
        self._delivery, self._diagnostics, self._status, self._tasks = delivery, diagnostics, status, tasks
        self._fixes: dict[Document, Result] = {}
        """By the document that was saved, newest last."""

    def add(self, document: Document, fix: Result) -> None:
        self._delivery.hold(fix)
        self._fixes.pop(document, None)
        self._fixes[document] = fix
        self.review()

    def offers(self, trace_id: str) -> bool:
        return any(fix.trace_id == trace_id for fix in self._fixes.values())

    def covers(self, failures: list[Failure]) -> Result | None:
        tests = {failure.id for failure in failures}
        return next((f for f in self._fixes.values() if tests & set(f.outcome.report.fixed_tests)), None)

    def edited(self, document: Document) -> None:
        if self._touching(document):
            self._tasks.replace((self, document), self._drop_overtaken(document))

    def forget(self, document: Document) -> None:
        self._tasks.cancel((self, document))
        if self._fixes.pop(document, None):
            self.review()

    def review(self) -> None:
        """Drop the fixes that were used or whose tests now pass, and show what is left."""
        self._fixes = {
            saved: fix
            for saved, fix in self._fixes.items()
            if self._delivery.holds(fix.trace_id)
            and self._diagnostics.failures.any_of(fix.opened.workspace.root, fix.outcome.report.fixed_tests)
        }
        newest = next(reversed(self._fixes.values()), None)
        self._status.set_ready(newest and Activity(newest.outcome.report.message, newest.trace_id))
        self._diagnostics.refresh_lenses()

    def _touching(self, document: Document) -> list[tuple[Document, Result]]:
        return [
            (saved, fix)
            for saved, fix in self._fixes.items()
            if any(c.file == document.file for c in fix.outcome.changes)
        ]

    async def _drop_overtaken(self, document: Document) -> None:
        await asyncio.sleep(_PAUSE_SECONDS)
        for saved, fix in self._touching(document):
            changes = (change for change in fix.outcome.changes if change.file == document.file)
            if any(rebase(change.old or "", change.new or "", document.text) is None for change in changes):
                del self._fixes[saved]
                self.review()
