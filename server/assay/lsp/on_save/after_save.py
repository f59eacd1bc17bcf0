"""What follows saving a file: its tests, and a fix. One job runs at a time."""

import asyncio
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass

from assay.core.errors import InputError
from assay.core.live import KnownFailure
from assay.core.task import Request
from assay.history.traces.store import new_trace_id
from assay.lsp.client.announcements import announcement
from assay.lsp.client.capabilities import ClientFeatures
from assay.lsp.client.editor import Editor
from assay.lsp.client.progress import ProgressBars, Stopped
from assay.lsp.client.status import Activity, StatusBar
from assay.lsp.client.tasks import Tasks
from assay.lsp.delivery.delivery import Delivery
from assay.lsp.delivery.outcome import EditorOutcome
from assay.lsp.live.prepared_fixes import PreparedFixes
from assay.lsp.live.test_results import LiveTests
from assay.lsp.sessions import OpenedDocument, Sessions
from assay.lsp.text.documents import Document
from assay.lsp.text.outline import enclosing
from assay.lsp.text.positions import line_index

_TEST_SECONDS = 30
_UNUSED = re.compile(r"\b(F401|F841|reportUnused\w+)\b")


@dataclass(frozen=True)
class _Job:
    document: Document
    text: str


def _request(opened: OpenedDocument, failures: list[KnownFailure]) -> Request | None:
    """The whole file, so that the engine finds the fault. But a stub is not broken, only not written yet."""
    text = line_index(opened.text).lines
    lines = [place.line for failure in failures for place in failure.places if place.file == opened.file]
    written = [line for line in lines if not ((function := enclosing(text, line)) and function.stub)]
    if not written:
        return None
    return Request("fix", lines=None if written == lines else (written[0], written[0]))


class AfterSave:
    def __init__(
        self,
        editor: Editor,
        client: ClientFeatures,
        sessions: Sessions,
        tasks: Tasks,
        status: StatusBar,
        progress_bars: ProgressBars,
        tests: LiveTests,
        delivery: Delivery,
        prepared: PreparedFixes,
    ) -> None:
        self._editor, self._client, self._sessions, self._tasks = editor, client, sessions, tasks
        self._status, self._progress_bars, self._tests = status, progress_bars, tests
        self._delivery, self._prepared = delivery, prepared
        self._queue: dict[Document, _Job] = {}
        self._current: tuple[_Job, asyncio.Task[None]] | None = None
        self._worker: asyncio.Task[None] | None = None
        self._attempted: defaultdict[Document, dict[int, str | None]] = defaultdict(dict)
        """For each text and its failures, the trace of the fix that was found."""

    def saved(self, document: Document) -> None:
        job = _Job(document, document.text)
        if self._current and not self._current[1].cancelling():
            running, task = self._current
            if running == job:
                return
            task.cancel()
            # Saving several files at once must not leave all but the last untested.
            self._queue.setdefault(running.document, running)
        self._enqueue(job)

    def forget(self, document: Document) -> None:
        self._queue.pop(document, None)
        self._attempted.pop(document, None)
        if self._current and self._current[0].document is document and not self._current[1].cancelling():
            self._current[1].cancel()

    def _enqueue(self, job: _Job) -> None:
        if job.document.is_python:
            self._queue.pop(job.document, None)
            self._queue[job.document] = job
        if self._queue and (self._worker is None or self._worker.done()):
            self._worker = self._tasks.spawn(self._work())

    async def _work(self) -> None:
        with self._status.doing(Activity("running tests")):
            while self._queue:
                _, job = self._queue.popitem()
                self._current = job, self._tasks.spawn(self._do(job))
                await asyncio.wait([self._current[1]])
                self._current = None

    async def _do(self, job: _Job) -> None:
        settings = (await self._sessions.open(job.document)).workspace.settings
        failures = [] if settings.on_save == "off" else await self._tests.failures_in(job.document)
        # Text that was typed after the save is unfinished, and the next save will come to it.
        if failures and job.document.text == job.text and not self._progress_bars.user_is_waiting:
            flags = {"test_budget": min(_TEST_SECONDS, settings.test_budget)}
            await self._prepare(
                await self._sessions.open(job.document, job.text, flags, unattended=True), failures
            )

    async def _prepare(self, opened: OpenedDocument, failures: list[KnownFailure]) -> None:
        attempt = hash((opened.text, frozenset(failure.id for failure in failures)))
        request, attempted = _request(opened, failures), self._attempted[opened.document]
        if request is None or (attempt in attempted and not self._is_wanted_again(attempted[attempt])):
            return
        # An attempt counts only if it came to its end. After one that was stopped, the next save tries again.
        try:
            with suppress(Stopped):
                attempted[attempt] = await self._attempt(opened, request)
        except InputError as error:
            self._editor.log(f"No fix was prepared for {opened.workspace.path}: {error}")

    def _is_wanted_again(self, trace_id: str | None) -> bool:
        """A fix was found, and was used or overtaken by typing. Now the same mistake is back."""
        return trace_id is not None and not (
            self._prepared.offers(trace_id) or self._delivery.was_declined(trace_id)
        )

    async def _attempt(self, opened: OpenedDocument, request: Request) -> str | None:
        settings, service = opened.workspace.settings, opened.service
        async with self._progress_bars.track("preparing a fix", new_trace_id(), background=True) as progress:
            outcome = await service.edit(
                opened.verdict_first, request, progress.listen, progress.trace_id, paid=settings.paid_on_save
            )
            fix = EditorOutcome(opened, outcome)
            if outcome.report.verdict != "verified" or not outcome.report.fixed_tests:
                self._editor.log(f"No fix was prepared for {opened.workspace.path}: {outcome.report.message}")
                return None
            why_not = self._why_not_to_apply(fix) if settings.on_save == "apply" else None
            if why_not == "":
                fix = EditorOutcome(
                    opened, await service.measure_strength(opened.where, outcome, progress.listen)
                )
                why_not = "the code has changed since" if fix.is_pinned else "your tests do not pin it"
                if fix.is_pinned and await self._delivery.is_fresh(fix):
                    fix, why_not = await self._delivery.send(fix, progress), "the editor refused it"
            if not fix.applied:
                if why_not:
                    self._editor.show(
                        f"A fix for {opened.document.name} waits, and was not applied: {why_not}."
                    )
                self._prepared.add(opened.document, fix)
                return fix.trace_id
        self._tests.accepted(change.file for change in fix.outcome.changes)
        report = self._delivery.describe(fix)
        self._editor.notify("assay/report", report)
        if not self._client.reviews:
            self._editor.show(*announcement(report))
        return fix.trace_id

    def _why_not_to_apply(self, fix: EditorOutcome) -> str:
        report = fix.outcome.report
        reasons = {
            "the code has changed since": not self._delivery.is_current(fix),
            "you undid it before": self._delivery.reactions.was_undone(report.fixed_tests),
            "it removes code that you may not have used yet": any(
                map(_UNUSED.search, report.diagnostics_gone)
            ),
            "it deletes a file": any(change.new is None for change in fix.outcome.changes),
        }
        return next((reason for reason, holds in reasons.items() if holds), "")
