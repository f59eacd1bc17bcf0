"""Long work as the user sees it: a progress bar that can be cancelled."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any, TypeVar

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from assay.core.errors import InputError
from assay.core.events import Event, Finished, Judged, Stage
from assay.core.report import Report
from assay.core.verdict import abort
from assay.lsp.client.capabilities import ClientFeatures
from assay.lsp.client.editor import Editor
from assay.lsp.client.status import Activity, StatusBar

_MOST_RUNS = 32

T = TypeVar("T")


class Stopped(Exception):
    """The user cancelled a run's progress."""

    def __init__(self, report: Report) -> None:
        super().__init__(report.message)
        self.report = report


class EditorProgress:
    def __init__(
        self, editor: Editor, client: ClientFeatures, status: StatusBar, trace_id: str, title: str
    ) -> None:
        self.trace_id = trace_id
        self.activity = Activity(title, trace_id)
        self.model: str | None = None
        self.error: str | None = None
        self.token: types.ProgressToken | None = None
        self._editor, self._client, self._status = editor, client, status
        self._title = title
        self._task = asyncio.current_task()
        self._report: Report | None = None
        self._stopped = False
        self._interruptible = True

    def listen(self, event: Event) -> None:
        match event:
            case Stage(name, detail):
                unnamed = f" ({self.model})" if self.model and self.model not in detail else ""
                self.say(f"{name}: {detail}{unnamed}")
                self._forward("stage", {"name": name, "detail": detail})
            case Judged(judged, diff):
                self._forward("judged", {"round": judged.model_dump(mode="json"), "diff": diff})
            case Finished(report):
                self._report = report
            case _:
                pass

    def say(self, message: str, percentage: int | None = None) -> None:
        self.activity.detail = message
        self._status.send()
        self._progress(types.WorkDoneProgressReport(cancellable=True, message=message, percentage=percentage))

    @contextmanager
    def uninterrupted(self) -> Generator[None]:
        """For a step that cannot be called back, so that the report never denies what it did."""
        self._interruptible = False
        try:
            yield
        finally:
            self._interruptible = True

    def stop(self) -> None:
        if self._task and self._interruptible and not self._task.cancelling():
            self._stopped = True
            self._task.cancel()

    @asynccontextmanager
    async def shown(self, token: types.ProgressToken | None, *, create: bool) -> AsyncGenerator[None]:
        """Raises Stopped in place of the cancellation that `stop` caused."""
        try:
            if token is None and create:
                with suppress(JsonRpcException):
                    params = types.WorkDoneProgressCreateParams(self.trace_id)
                    await self._editor.request(types.WINDOW_WORK_DONE_PROGRESS_CREATE, params)
                    token = self.trace_id
            self.token = token
            self._progress(types.WorkDoneProgressBegin(f"Assay: {self._title}", cancellable=True))
            yield
        except asyncio.CancelledError:
            if not self._stopped or (self._task and self._task.uncancel()):
                raise
            raise Stopped(self._cancelled_report()) from None
        finally:
            self._progress(types.WorkDoneProgressEnd())
            self.token = None

    def _cancelled_report(self) -> Report:
        if self._report and self._report.verdict == "failed":
            return self._report
        return abort(self.trace_id, "Cancelled. Nothing was changed.")

    def _progress(self, value: object) -> None:
        if self.token is not None:
            self._editor.notify(types.PROGRESS, types.ProgressParams(self.token, value))

    def _forward(self, kind: str, fields: dict[str, object]) -> None:
        if self._client.wants_events:
            self._editor.notify("assay/event", {"trace_id": self.trace_id, "kind": kind, **fields})


class ProgressBars:
    def __init__(self, editor: Editor, client: ClientFeatures, status: StatusBar) -> None:
        self._editor, self._client, self._status = editor, client, status
        self._in_background: dict[EditorProgress, bool] = {}
        self._ended = asyncio.Event()
        self._giving_way: set[asyncio.Future[Any]] = set()
        self.last: EditorProgress | None = None
        """The last run to end, among the runs that the user asked for and that give a report."""

    @property
    def user_is_waiting(self) -> bool:
        return not all(self._in_background.values())

    async def giving_way(self, work: Callable[[], Awaitable[T]]) -> T:
        """Do work that nobody asked for. Whenever the user asks for something, it stops, and starts again after."""
        while True:
            while self.user_is_waiting:
                self._ended.clear()
                await self._ended.wait()
            self._giving_way.add(job := asyncio.ensure_future(work()))
            try:
                return await job
            except asyncio.CancelledError:
                if (caller := asyncio.current_task()) and caller.cancelling():
                    raise
            finally:
                self._giving_way.discard(job)

    @asynccontextmanager
    async def track(
        self,
        title: str,
        trace_id: str,
        token: types.ProgressToken | None = None,
        *,
        background: bool = False,
        reported: bool = True,
    ) -> AsyncGenerator[EditorProgress]:
        """Raises Stopped if the user cancels. What the user asks for displaces background work."""
        if len(self._in_background) >= _MOST_RUNS:
            raise InputError(
                f"Assay is already working on {_MOST_RUNS} requests. Wait for one, or cancel it."
            )
        for other, in_background in self._in_background.items():
            if in_background and not background:
                other.stop()
        while self._giving_way and not background:
            self._giving_way.pop().cancel()
        progress = EditorProgress(self._editor, self._client, self._status, trace_id, title)
        self._in_background[progress] = background
        create = self._client.progress and not (background and self._client.wants_status)
        try:
            with self._status.doing(progress.activity):
                async with progress.shown(token, create=create):
                    yield progress
        except InputError as error:
            progress.error = str(error)
            raise
        finally:
            del self._in_background[progress]
            self._ended.set()
            if reported and not background:
                self.last = progress

    def stop(self, token: types.ProgressToken) -> None:
        for progress in self._in_background:
            if token in (progress.token, progress.trace_id):
                progress.stop()
