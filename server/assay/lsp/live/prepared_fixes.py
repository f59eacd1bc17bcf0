"""Verified fixes that were prepared after a save, and wait for the light bulb."""

import asyncio

from assay.core.live import KnownFailure
from assay.core.outcome import FileEdit
from assay.core.text import rebase
from assay.lsp.client.status import Activity, StatusBar
from assay.lsp.client.tasks import Tasks
from assay.lsp.delivery.delivery import Delivery
from assay.lsp.delivery.outcome import EditorOutcome
from assay.lsp.live.diagnostics import Diagnostics
from assay.lsp.live.shown import ShownResults
from assay.lsp.text.documents import Document

_PAUSE_SECONDS = 0.1


class PreparedFixes:
    def __init__(
        self,
        delivery: Delivery,
        diagnostics: Diagnostics,
        shown: ShownResults,
        status: StatusBar,
        tasks: Tasks,
    ) -> None:
        self._shown = shown
        shown.listen(self.review)
        self._delivery, self._diagnostics, self._status, self._tasks = delivery, diagnostics, status, tasks
        self._fixes: dict[Document, EditorOutcome] = {}
        """By the document that was saved, newest last."""
        self._offered: list[str] = []
        self._overtaken: set[str] = set()
        """The traces of the fixes whose lines the user has typed in. They are offered again if that is undone."""

    def add(self, document: Document, fix: EditorOutcome) -> None:
        self._delivery.hold(fix)
        self._fixes.pop(document, None)
        self._fixes[document] = fix
        self.review()

    def offers(self, trace_id: str) -> bool:
        return any(fix.trace_id == trace_id for fix in self._on_offer())

    def covers(self, failures: list[KnownFailure]) -> EditorOutcome | None:
        tests = {failure.id for failure in failures}
        return next((f for f in self._on_offer() if tests & set(f.outcome.report.fixed_tests)), None)

    def edited(self, document: Document) -> None:
        if self._touching(document):
            self._tasks.replace((self, document), self._note_overtaken(document))

    def forget(self, document: Document) -> None:
        self._tasks.cancel((self, document))
        if self._fixes.pop(document, None):
            self.review()

    def review(self) -> None:
        """Drop the fixes that were used, and show what is left."""
        self._fixes = {saved: fix for saved, fix in self._fixes.items() if self._delivery.holds(fix.trace_id)}
        self._overtaken &= {fix.trace_id for fix in self._fixes.values()}
        offered = self._on_offer()
        newest = next(reversed(offered), None)
        self._status.set_ready(newest and Activity(newest.outcome.report.message, newest.trace_id))
        if self._offered != (traces := [fix.trace_id for fix in offered]):
            self._offered = traces
            self._diagnostics.refresh_lenses()

    def _on_offer(self) -> list[EditorOutcome]:
        return [
            fix
            for fix in self._fixes.values()
            if fix.trace_id not in self._overtaken
            and self._shown.any_fails(fix.opened.workspace.root, fix.outcome.report.fixed_tests)
        ]

    def _touching(self, document: Document) -> list[tuple[EditorOutcome, FileEdit]]:
        """Each fix that changes the document, with that change."""
        changes = ((fix, change) for fix in self._fixes.values() for change in fix.outcome.changes)
        return [(fix, change) for fix, change in changes if change.file == document.file]

    async def _note_overtaken(self, document: Document) -> None:
        await asyncio.sleep(_PAUSE_SECONDS)
        before = set(self._overtaken)
        for fix, change in self._touching(document):
            if rebase(change.old or "", change.new or "", document.text) is None:
                self._overtaken.add(fix.trace_id)
            else:
                self._overtaken.discard(fix.trace_id)
        if self._overtaken != before:
            self.review()
