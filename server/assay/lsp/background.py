"""What follows opening or saving a file: its tests, and after a save, a fix. One job runs at a time."""

import asyncio
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass

from assay.core.errors import InputError
from assay.core.task import Request
from assay.history.traces import new_trace_id
from assay.lsp.announcements import announcement
from assay.lsp.capabilities import Client
from assay.lsp.delivery import Delivery, Result
from assay.lsp.diagnostics import Diagnostics
from assay.lsp.documents import Document
from assay.lsp.editor import Editor
from assay.lsp.failures import Failure
from assay.lsp.outline import enclosing
from assay.lsp.positions import line_index
from assay.lsp.prepared import Prepared
from assay.lsp.runs import Runs, Stopped
from assay.lsp.sessions import OpenedDocument, Sessions
from assay.lsp.status import Activity, Status
from assay.lsp.tasks import Tasks
from assay.lsp.testmap_updates import Mapper

TEST_SECONDS = 30

_UNUSED = re.compile(r"\b(F401|F841|reportUnused\w+)\b")


@dataclass(frozen=True)
class _Job:
    document: Document
    text: str
    saved: bool


def _request(opened: OpenedDocument, failures: list[Failure]) -> Request | None:
    """The whole file, so that the engine finds the fault. But a stub is not broken, only not written yet."""
    text = line_index(opened.text).lines
    lines = [place.line for failure in failures for place in failure.places if place.file == opened.file]
    written = [line for line in lines if not ((function := enclosing(text, line)) and function.stub)]
    if not written:
        return None
    return Request("fix", lines=None if written == lines else (written[0], written[0]))


class Background:
    def __init__(
        self,
        editor: Editor,
        client: Client,
        sessions: Sessions,
        tasks: Tasks,
        status: Status,
        runs: Runs,
        diagnostics: Diagnostics,
        delivery: Delivery,
        prepared: Prepared,
    ) -> None:
        self._editor, self._client, self._sessions, self._tasks = editor, client, sessions, tasks
        self._status, self._runs, self._diagnostics = status, runs, diagnostics
        self._delivery, self._prepared = delivery, prepared
        self._mapper = Mapper(editor, tasks)
        self._queue: dict[Document, _Job] = {}
        self._current: tuple[_Job, asyncio.Task[None]] | None = None
        self._worker: asyncio.Task[None] | None = None
        self._attempted: defaultdict[Document, set[int]] = defaultdict(set)

    def retest(self, document: Document) -> None:
        if document not in self._queue:
            self._enqueue(_Job(document, document.text, saved=False))

    def saved(self, document: Document) -> None:
        job = _Job(document, document.text, saved=True)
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
        opened = await self._sessions.open(job.document, unattended=True)
        settings = opened.workspace.settings
        fixing = job.saved and settings.on_save != "off"
        if not settings.trusted or not (settings.test_diagnostics or fixing):
            return
        budget = min(TEST_SECONDS, settings.test_budget)
        tests = await opened.service.run_tests(opened.where, budget)
        if tests.run.fault:
            self._editor.log(f"The tests of {opened.workspace.path} did not run: {tests.run.fault}")
        failures = self._diagnostics.failures.record(opened, tests)
        self._diagnostics.failures_changed()
        self._prepared.review()
        if tests.wants_map:
            self._mapper.refresh(opened)
        # Text that was typed after the save is unfinished, and the next save will come to it.
        if fixing and job.document.text == job.text and not self._runs.user_is_waiting:
            await self._prepare(
                await self._sessions.open(job.document, job.text, {"test_budget": budget}, unattended=True),
                failures,
            )

    async def _prepare(self, opened: OpenedDocument, failures: list[Failure]) -> None:
        attempt = hash((opened.text, frozenset(failure.id for failure in failures)))
        request = _request(opened, failures)
        if request is None or attempt in self._attempted[opened.document]:
            return
        try:
            with suppress(Stopped):
                await self._attempt(opened, request)
        except InputError as error:
            self._editor.log(f"No fix was prepared for {opened.workspace.path}: {error}")
        # An attempt that a later save superseded does not get here, and so does not count.
        self._attempted[opened.document].add(attempt)

    async def _attempt(self, opened: OpenedDocument, request: Request) -> None:
        settings = opened.workspace.settings
        async with self._runs.track("preparing a fix", new_trace_id(), background=True) as run:
            outcome = await opened.service.edit(
                opened.where, request, run.listen, run.trace_id, paid=settings.paid_on_save
            )
            fix = Result(opened, outcome)
            if outcome.report.verdict != "verified" or not outcome.report.fixed_tests:
                self._editor.log(f"No fix was prepared for {opened.workspace.path}: {outcome.report.message}")
                return
            if settings.on_save == "apply" and self._may_apply(fix):
                fix = await self._delivery.send(fix, run)
            if not fix.applied:
                self._prepared.add(opened.document, fix)
                return
        self.retest(opened.document)
        report = self._delivery.describe(fix)
        self._editor.notify("assay/report", report)
        if not self._client.reviews:
            self._editor.show(*announcement(report))

    def _may_apply(self, fix: Result) -> bool:
        report = fix.outcome.report
        return (
            self._delivery.is_current(fix)
            and not self._delivery.was_undone(report.fixed_tests)
            and not any(map(_UNUSED.search, report.diagnostics_gone))
        )
