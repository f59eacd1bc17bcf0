"""Keeping what the tests say in step with the open documents. One run goes at a time.

A run is *live* if only typing asked for it. It starts at a pause in typing, and the next keystroke cancels it. A run
that opening or saving asked for is never cancelled by typing, and is repeated at the next pause instead.
"""

import asyncio
from typing import NamedTuple

from assay.core.results import TestRun
from assay.lsp.client.editor import Editor
from assay.lsp.client.progress import ProgressBars
from assay.lsp.client.status import Activity, StatusBar
from assay.lsp.client.tasks import Tasks
from assay.lsp.live.diagnostics import Diagnostics
from assay.lsp.live.failures import KnownFailure
from assay.lsp.live.first_failure import FirstFailures
from assay.lsp.live.marks import Marks, without_lines_of
from assay.lsp.live.prepared_fixes import PreparedFixes
from assay.lsp.live.testmap_updates import Mapper
from assay.lsp.sessions import OpenedDocument, Sessions
from assay.lsp.text.documents import Document, Documents
from assay.syntax.symbols import parse
from assay.workspace.allowances import allowance_for

TEST_SECONDS = 30

_PAUSE_SECONDS = 0.2


class _Running(NamedTuple):
    document: Document
    live: bool
    """Only typing asked for it, as opposed to opening or saving."""
    task: asyncio.Task[None]


class Testing:
    def __init__(
        self,
        editor: Editor,
        documents: Documents,
        sessions: Sessions,
        tasks: Tasks,
        status: StatusBar,
        progress_bars: ProgressBars,
        diagnostics: Diagnostics,
        prepared: PreparedFixes,
        marks: Marks,
    ) -> None:
        self._editor, self._documents, self._sessions, self._tasks = editor, documents, sessions, tasks
        self._status, self._progress_bars, self._diagnostics = status, progress_bars, diagnostics
        self._prepared, self._marks = prepared, marks
        self._mapper, self._first_failures = Mapper(editor, tasks), FirstFailures(tasks, diagnostics)
        self._queue: dict[Document, bool] = {}
        """The documents to test, newest last, each with whether only typing asked for that."""
        self._current: _Running | None = None
        self._worker: asyncio.Task[None] | None = None
        self._overtaken = False
        """Something was typed since the current run began."""
        self._turn = asyncio.Lock()
        self._typed: dict[Document, None] = {}
        """The documents to test at the next pause."""
        self._edited: set[Document] = set()
        """The documents whose changes the other documents' results may not reflect."""
        self._cut_short: set[Document] = set()
        """The documents whose last run did not fit its budget."""

    def retest(self, document: Document, *, live: bool = False) -> None:
        if document.is_python:
            self._queue[document] = self._queue.pop(document, True) and live
        if self._queue and (self._worker is None or self._worker.done()):
            self._worker = self._tasks.spawn(self._work())

    def retest_all(self) -> None:
        for document in self._documents.all():
            self.retest(document)

    def typed(self, document: Document) -> None:
        if not document.is_python:
            return
        self._edited.add(document)
        self._overtaken = True
        if self._current:
            running, live, task = self._current
            self._typed[running] = None
            if live and not task.cancelling():
                task.cancel()
        self._typed |= dict.fromkeys(waiting for waiting, live in self._queue.items() if live)
        self._queue = {waiting: live for waiting, live in self._queue.items() if not live}
        self._typed |= dict.fromkeys(self._edited)
        self._typed.pop(document, None)
        self._typed[document] = None
        self._tasks.replace(self, self._at_pause())

    def saved(self) -> None:
        """A run on older text, which may hang, must not hold up the tests of what was saved."""
        if self._current and self._overtaken and not self._current.task.cancelling():
            running, live, task = self._current
            task.cancel()
            self.retest(running, live=live)

    def forget(self, document: Document, *, unsaved: bool) -> None:
        self._queue.pop(document, None)
        self._typed.pop(document, None)
        self._cut_short.discard(document)
        self._first_failures.forget(document)
        self._marks.forget(document)
        if self._current and self._current.document is document and not self._current.task.cancelling():
            self._current.task.cancel()
        if unsaved or document in self._edited:
            self._edited.discard(document)
            self.retest_all()

    async def run(
        self, document: Document, *, live: bool = False, fixing: bool = False
    ) -> list[KnownFailure]:
        """Test its present text, and show what is found. With `fixing`, even if nothing is to be shown."""
        # Taking turns keeps a result on older text from being recorded after a newer one.
        async with self._turn:
            opened = await self._sessions.open(document, unattended=True)
            settings = opened.workspace.settings
            marking = settings.trusted and settings.test_diagnostics and settings.live_results
            if not marking:
                self._marks.forget(document)
            if not settings.trusted or not (settings.test_diagnostics or fixing):
                return []
            if live and not await self._go_live(opened):
                return []
            budget = min(TEST_SECONDS, settings.test_budget)
            if live and not await self._are_quick(opened):
                await self._mark_by_callers(opened, budget)
                return []
            tests = await opened.service.run_tests(opened.where, budget)
            if document.version is None:
                return []
            run = tests.run
            if run.fault:
                self._editor.log(f"The tests of {opened.workspace.path} did not run: {run.fault}")
            # A test that hangs says nothing of how long the others take, and the next keystroke may mend it.
            hung = any(result.timed_out for result in run.results.values())
            if run.missed and not hung:
                self._cut_short.add(document)
            else:
                self._cut_short.discard(document)
            if not live:
                self._first_failures.start_from(opened)
            failures = self._diagnostics.failures.record(opened, tests)
            self._diagnostics.failures_changed()
            if not (live or run.collected):
                self._explain_silence(document, run, failures)
            self._prepared.review()
            self._spread(opened, failures, live)
            if tests.wants_map and not live:
                self._mapper.refresh(opened)
            if marking:
                await self._marks.record(opened, run)
            return failures

    def _explain_silence(self, document: Document, run: TestRun, failures: list[KnownFailure]) -> None:
        """With no test loaded and no line to show why, it would look as if they had all passed."""
        is_shown = any(place.file == document.file for failure in failures for place in failure.places)
        if (problems := [*run.having("failed"), *run.having("blocked")]) and not is_shown:
            cause = problems[0].message.partition("\n")[0][:300].removesuffix(".")
            self._editor.warn_once(f"No test could be loaded: {cause}. `assay doctor` checks the set-up.")

    def _spread(self, opened: OpenedDocument, failures: list[KnownFailure], live: bool) -> None:
        """Retest the other documents that an edit of this document may affect.

        If this document's tests all pass, the edit can only have outdated what the others already show.
        """
        document = opened.document
        if document in self._edited:
            if document.text == opened.text:
                self._edited.remove(document)
            for other in self._documents.all():
                if other is not document and (failures or self._shows_results(other)):
                    self.retest(other, live=live)

    def _shows_results(self, document: Document) -> bool:
        marked = self._marks.current(document)
        return bool(marked and marked.lines) or self._diagnostics.failures.found_by(document)

    async def _go_live(self, opened: OpenedDocument) -> bool:
        """Show the first failure if it can be had at once, and say whether the other tests may follow."""
        workspace, texts = opened.workspace, [opened.text, *(document.text for document in self._edited)]
        # Half-typed code must never reach a database, even one that background work may use.
        if not workspace.settings.live_results or allowance_for(workspace.root).when_unattended().needs:
            return False
        if not await asyncio.to_thread(lambda: all(parse(text) for text in texts if text != opened.text)):
            return False
        await self._first_failures.take(opened)
        return bool(await asyncio.to_thread(parse, opened.text))

    async def _are_quick(self, opened: OpenedDocument) -> bool:
        quick, complete = await opened.service.are_tests_quick(opened.where)
        return quick and (complete or opened.document not in self._cut_short)

    async def _mark_by_callers(self, opened: OpenedDocument, budget: float) -> None:
        """These tests run out of their order, so a failure counts only if it is being shown already."""
        run, root = await opened.service.run_callers(opened.where, budget), opened.workspace.root
        unsure = [t for t in run.having("failed") if not self._diagnostics.failures.any_of(root, [t.id])]
        if opened.document.version is not None:
            await self._marks.record(opened, without_lines_of(unsure, run, opened.workspace.path))

    async def _at_pause(self) -> None:
        await asyncio.sleep(_PAUSE_SECONDS)
        await self._progress_bars.until_user_is_served()
        for document in list(self._typed):
            settings = (await self._sessions.open(document)).workspace.settings
            if document in self._typed and settings.live_results and settings.test_diagnostics:
                self.retest(document, live=True)
            self._typed.pop(document, None)

    async def _work(self) -> None:
        with self._status.doing(Activity("running tests")):
            while self._queue:
                document, live = self._queue.popitem()
                self._overtaken = False
                self._current = _Running(document, live, self._tasks.spawn(self._run_queued(document, live)))
                await asyncio.wait([self._current.task])
                self._current = None

    async def _run_queued(self, document: Document, live: bool) -> None:
        await self.run(document, live=live)
