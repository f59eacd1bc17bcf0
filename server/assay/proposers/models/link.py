"""A run's link to its model: starting it, asking it, and accounting for each call."""

import asyncio
import importlib
import threading
import time
from dataclasses import replace

from assay.core.errors import InputError
from assay.core.events import ModelCalled, Stage
from assay.proposers.base import Case, EditorModel
from assay.proposers.models.choice import ModelChoice
from assay.proposers.models.exchange import Query, Reply, estimate_tokens
from assay.proposers.models.local.server import server_for
from assay.proposers.models.prices import cost_of


def _news(query: Query) -> str:
    """What the model had not yet been sent. The results of tools are in their own events."""
    if not query.history:
        return query.prompt
    last = query.history[-1]
    return last["content"] if last.get("role") == "user" else ""


class Link:
    def __init__(self, case: Case, choice: ModelChoice, editor: EditorModel | None) -> None:
        self._case = case
        self._choice = choice
        self._editor = editor

    async def open(self) -> None:
        """Do the slow loading in threads, so that the event loop goes on serving the editor."""
        loading = asyncio.to_thread(importlib.import_module, "assay.proposers.models.client")
        weights = self._choice.weights
        if not weights:
            await loading
            return
        if not self._choice.url:
            doing = "loading" if weights.file.exists() else "converting (once)"
            self._case.emit(Stage("plan", f"{doing} {self._choice.label}"))
        abandoned = threading.Event()
        try:
            server, _ = await asyncio.gather(
                asyncio.to_thread(server_for, weights, abandoned.is_set), loading
            )
        finally:
            abandoned.set()
        self._choice = replace(self._choice, url=server.url, key=server.key)

    async def ask(self, query: Query) -> Reply:
        from assay.proposers.models import client

        choice, settings = self._choice, self._case.settings
        start = time.monotonic()
        if choice.kind != "editor":
            reply = await client.ask_server(choice, settings, query)
        elif self._editor:
            reply = await client.ask_editor(self._editor, settings, query)
        else:
            raise InputError(
                "The model `editor` needs an editor that offers one. Set ASSAY_MODEL to another."
            )
        read = reply.input_tokens or query.tokens
        said = "\n".join([reply.text, *(f"{call.name}({call.arguments})" for call in reply.calls)])
        written = reply.output_tokens or estimate_tokens(said)
        call = ModelCalled(
            model=choice.label,
            instructions=query.instructions,
            prompt=_news(query),
            reply=said,
            input_tokens=read,
            output_tokens=written,
            cost=cost_of(choice, settings, read, written),
            seconds=time.monotonic() - start,
            purpose=query.purpose,
        )
        self._case.emit(call)
        return reply
