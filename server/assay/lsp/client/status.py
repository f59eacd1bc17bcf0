"""What the server is doing, for a status bar."""

import asyncio
from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import dataclass

from assay.lsp.client.capabilities import ClientFeatures
from assay.lsp.client.editor import Editor


@dataclass(eq=False)
class Activity:
    detail: str
    trace_id: str | None = None
    left: int = 0
    """The tests that have yet to run."""


class StatusBar:
    def __init__(self, editor: Editor, client: ClientFeatures) -> None:
        self._editor, self._client = editor, client
        self._model: str | None = None
        self._loading = True
        self._failing = 0
        self._ready: Activity | None = None
        self._activities: list[Activity] = []
        self._sent: dict[str, object] = {}

    @contextmanager
    def doing(self, activity: Activity) -> Generator[None]:
        self._activities.append(activity)
        self.send()
        try:
            yield
        finally:
            self._activities.remove(activity)
            self.send()

    def show_during(self, task: asyncio.Task[None], activity: Activity) -> None:
        """From this very moment, so that there is no gap between one piece of work and the next."""

        def end(_: object) -> None:
            self._activities.remove(activity)
            self.send()

        self._activities.append(activity)
        self.send()
        task.add_done_callback(end)

    def set_failing(self, count: int) -> None:
        self._failing = count
        self.send()

    def set_model(self, name: str | None) -> None:
        self._model, self._loading = name, False
        self.send()

    def set_ready(self, fix: Activity | None) -> None:
        self._ready = fix
        self.send()

    def send(self) -> None:
        if self._activities:
            # A run can be cancelled, so it matters more than a round of tests.
            state, shown = "checking", max(reversed(self._activities), key=lambda a: a.trace_id is not None)
        else:
            state, shown = ("fixReady", self._ready) if self._ready else ("idle", Activity(""))
        status: dict[str, object] = {
            "state": state,
            "model": self._model,
            "detail": shown.detail,
            "trace_id": shown.trace_id,
        }
        counts = {"left": sum(activity.left for activity in self._activities), "failing": self._failing}
        status |= {name: count for name, count in counts.items() if count}
        if self._loading:  # No model is known yet, which is not to say that there is none.
            status["loading"] = True
        if self._client.wants_status and status != self._sent:
            self._sent = status
            self._editor.notify("assay/status", status)
