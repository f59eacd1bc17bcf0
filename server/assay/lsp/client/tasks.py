"""All work in flight, so that none fails unseen or outlives the server."""

import asyncio
import traceback
from collections.abc import Coroutine, Hashable
from typing import Any, TypeVar

from assay.core.errors import InputError
from assay.lsp.client.editor import Editor

T = TypeVar("T")


class Tasks:
    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self._running: set[asyncio.Task[Any]] = set()
        self._slots: dict[Hashable, asyncio.Task[Any]] = {}

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._keep(task)
        task.add_done_callback(self._report_failure)
        return task

    def replace(self, slot: Hashable, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Start `work` in place of whatever was started in this slot before."""
        self.cancel(slot)
        self._slots[slot] = task = self.spawn(work)
        return task

    def cancel(self, slot: Hashable) -> None:
        if task := self._slots.pop(slot, None):
            task.cancel()

    def adopt_current(self) -> None:
        """For a request's task, whose failure goes to the client as its answer."""
        if task := asyncio.current_task():
            self._keep(task)

    async def close(self) -> None:
        while self._running:
            for task in self._running:
                # A second cancellation would interrupt the task's own cleaning up.
                if not task.cancelling():
                    task.cancel()
            await asyncio.wait(self._running)

    def _keep(self, task: asyncio.Task[Any]) -> None:
        self._running.add(task)
        task.add_done_callback(self._running.discard)

    def _report_failure(self, task: asyncio.Task[Any]) -> None:
        error = None if task.cancelled() else task.exception()
        if isinstance(error, InputError):
            self._editor.warn_once(str(error))
        elif error:
            traceback.print_exception(error)
            self._editor.warn_once(f"Internal error: {error!r}. Please report it, with the server's log.")
