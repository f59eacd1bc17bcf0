"""Showing the first failure at once, ahead of the run of all the affected tests.

A worker already has the tests collected on an earlier text. If the present text differs from that in one function,
the function is swapped into that worker and its likeliest tests are run. That quick look is called a *glance*.
"""

import asyncio

from assay.lsp.client.tasks import Tasks
from assay.lsp.live.diagnostics import Diagnostics
from assay.lsp.sessions import OpenedDocument
from assay.lsp.text.documents import Document


class FirstFailures:
    def __init__(self, tasks: Tasks, diagnostics: Diagnostics) -> None:
        self._tasks, self._diagnostics = tasks, diagnostics
        self._texts: dict[Document, tuple[str, str]] = {}
        """The text on which a worker has the tests collected, and the text at the last glance."""
        self._current: asyncio.Task[None] | None = None

    def start_from(self, opened: OpenedDocument) -> None:
        self._texts[opened.document] = opened.text, opened.text

    def forget(self, document: Document) -> None:
        self._texts.pop(document, None)

    async def take(self, opened: OpenedDocument) -> None:
        """A glance outlives a cancelled caller, since cancelling would kill the worker that the next one needs."""
        if self._current:
            await asyncio.wait([self._current])
        if opened.document in self._texts:
            self._current = self._tasks.spawn(self._take(opened))
            await asyncio.wait([self._current])

    async def _take(self, opened: OpenedDocument) -> None:
        if not (texts := self._texts.get(document := opened.document)):
            return
        # Once the typing has moved on to a second function, the older text is of no more use.
        earlier, tests = await opened.service.first_failure(opened.where, texts)
        if self._texts.get(document) == texts:
            self._texts[document] = earlier or texts[0], opened.text
        if document.version is not None and document.text == opened.text:
            self._diagnostics.failures.record_glance(opened, tests)
            self._diagnostics.failures_changed()
