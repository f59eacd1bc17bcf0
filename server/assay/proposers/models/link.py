"""A run's link to its model. Importing it loads neither the Agents SDK nor a model."""

import asyncio
import importlib
import threading
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

from assay.core.events import Listener, Stage
from assay.core.settings import Settings
from assay.proposers.models.choice import ModelChoice
from assay.proposers.models.exchange import EditorModel, Query, Reply
from assay.proposers.models.local.server import server_for

if TYPE_CHECKING:
    from assay.proposers.models.client import ModelClient


def _load(choice: ModelChoice) -> None:
    importlib.import_module("assay.proposers.models.client")
    if choice.paid:
        importlib.import_module("genai_prices.data")


def load_ahead(choice: ModelChoice, settings: Settings) -> None:
    """The Agents SDK and MCP take seconds to import, which can pass while the first tests run."""

    def load() -> None:
        _load(choice)
        if choice.uses_tools(settings):
            importlib.import_module("assay.proposers.agent.conversation")

    threading.Thread(target=load).start()


class ModelCaller(Protocol):
    @property
    def settings(self) -> Settings: ...
    @property
    def emit(self) -> Listener: ...


class ModelLink:
    def __init__(self, caller: ModelCaller, choice: ModelChoice, editor: EditorModel | None) -> None:
        self._caller = caller
        self._choice = choice
        self._editor = editor

    @cached_property
    def model(self) -> "ModelClient":
        """For the Agents SDK's Runner, once the link is open."""
        from assay.proposers.models.client import ModelClient

        return ModelClient(self._choice, self._caller.settings, self._caller.emit, self._editor)

    async def open(self) -> None:
        """Do the slow loading in threads, so that the event loop goes on serving the editor."""
        loading = asyncio.to_thread(_load, self._choice)
        weights = self._choice.weights
        if not weights:
            await loading
            return
        if not self._choice.url:
            doing = "loading" if weights.file.exists() else "converting (once)"
            self._caller.emit(Stage("plan", f"{doing} {self._choice.label}"))
        abandoned = threading.Event()
        try:
            server, _ = await asyncio.gather(
                asyncio.to_thread(server_for, weights, abandoned.is_set), loading
            )
        finally:
            abandoned.set()
        self.model.choice = self._choice = replace(self._choice, url=server.url, key=server.key)

    async def ask(self, query: Query) -> Reply:
        return await self.model.ask(query)
