"""The editor's settings for each workspace folder."""

import asyncio

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from assay.lsp.client.capabilities import ClientFeatures, as_object
from assay.lsp.client.editor import Editor
from assay.lsp.client.tasks import Tasks

SECTION = "assay"


def _unwrapped(options: object) -> dict[str, object]:
    values = as_object(options)
    for wrapper in ("settings", SECTION):
        values = as_object(values.get(wrapper, values))
    return {name: value for name, value in values.items() if name != "client"}


class Configuration:
    def __init__(self, editor: Editor, client: ClientFeatures, tasks: Tasks, options: object) -> None:
        self._editor, self._client, self._tasks = editor, client, tasks
        self._initial = _unwrapped(options)
        self._pushed: dict[str, object] = {}
        self._pulled: dict[str | None, asyncio.Task[dict[str, object]]] = {}

    def changed(self, settings: object) -> None:
        if SECTION in as_object(settings):
            self._pushed = as_object(as_object(settings)[SECTION])
        self._pulled.clear()

    async def of(self, folder_uri: str | None) -> dict[str, object]:
        if folder_uri not in self._pulled:
            self._pulled[folder_uri] = self._tasks.spawn(self._pull(folder_uri))
        layers = (self._initial, self._pushed, await asyncio.shield(self._pulled[folder_uri]))
        values = {name: value for layer in layers for name, value in layer.items() if value not in (None, "")}
        # A folder's settings can come from a file in it, so they cannot vouch for it.
        return values | {"trusted": False} if self._initial.get("trusted") is False else values

    async def _pull(self, folder_uri: str | None) -> dict[str, object]:
        if not self._client.configuration:
            return {}
        params = types.ConfigurationParams([types.ConfigurationItem(folder_uri, SECTION)])
        try:
            sections: list[object] = await self._editor.request(types.WORKSPACE_CONFIGURATION, params)
        except JsonRpcException:
            return {}
        return as_object(sections[0]) if sections else {}
