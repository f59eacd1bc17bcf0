"""What the server is doing, for a status bar."""

from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import dataclass

from assay.lsp.client.capabilities import ClientFeatures
from assay.lsp.client.editor import Editor


@dataclass(eq=False)
class Activity:
    detail: str
    trace_id: str | None = None


class StatusBar:
    def __init__(self, editor: Editor, client: ClientFeatures) -> None:
        self._editor, self._client = editor, client
        self._model: str | None = None
        self._loading = True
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
        if self._loading:  # No model is known yet, which is not to say that there is none.
            status["loading"] = True
        if self._client.wants_status and status != self._sent:
            self._sent = status
            self._editor.notify("assay/status", status)
