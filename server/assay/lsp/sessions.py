"""Turning what the editor holds into requests to the service, which is loaded late, off the event loop."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from assay.lsp.client.capabilities import ClientFeatures
from assay.lsp.client.configuration import Configuration
from assay.lsp.client.editor import Editor
from assay.lsp.text.documents import Document, Documents, spelled_path
from assay.service.messages import Where, Workspace

if TYPE_CHECKING:
    from assay.service.facade import Service


@dataclass(frozen=True)
class Opened:
    """A workspace as the editor held it at one moment, and the service to ask about it."""

    service: Service
    where: Where
    workspace: Workspace
    uri: str | None
    """What to open to see the same workspace later."""

    @property
    def verdict_first(self) -> Where:
        """For a request whose verdict must not wait for its strength."""
        if self.workspace.settings.strength == "off":
            return self.where
        return replace(self.where, flags={**self.where.flags, "strength": "later"})


@dataclass(frozen=True)
class OpenedDocument(Opened):
    document: Document
    file: Path
    text: str


class Sessions:
    def __init__(
        self, editor: Editor, client: ClientFeatures, documents: Documents, configuration: Configuration
    ) -> None:
        self._editor, self._client = editor, client
        self._documents, self._configuration = documents, configuration
        self._service: Service | None = None

    async def service(self) -> Service:
        if self._service is None:
            await asyncio.to_thread(import_module, "assay.service.facade")
        if self._service is None:
            from assay.service.facade import Service

            self._service = Service(self._editor.ask_model if self._client.has_model else None)
            self._documents.keep_untitled_in(self._service.scratch_file)
        return self._service

    async def open(
        self,
        document: Document,
        text: str | None = None,
        flags: Mapping[str, object] | None = None,
        unattended: bool = False,
    ) -> OpenedDocument:
        """`text` is what the document held when the user asked, if they may have typed since."""
        service = await self.service()
        file = document.file or service.scratch_file("untitled.py")
        where = await self.locate(file)
        text = document.text if text is None else text
        where = replace(
            where, buffers={**where.buffers, file: text}, flags=flags or {}, unattended=unattended
        )
        return OpenedDocument(
            service, where, self._describe(service, where), document.uri, document, file, text
        )

    async def locate(self, file: Path) -> Where:
        """This alone does not wait for the service to load."""
        folder_uri = self._documents.folder_uri_of(file)
        settings = await self._configuration.of(folder_uri)
        return Where(file, _resolved(folder_uri), self._documents.buffers(), settings)

    async def open_workspace(self, uri: str | None) -> Opened:
        """The project of a document or folder; by default, of the first folder."""
        uri = uri or next(iter(self._documents.folder_uris), None)
        path = _resolved(uri)
        if uri and not is_folder(uri):
            return await self.open(self._documents.find(uri))
        service = await self.service()
        settings = await self._configuration.of(path and self._documents.folder_uri_of(path))
        where = Where(None, path, self._documents.buffers(), settings)
        return Opened(service, where, self._describe(service, where), uri)

    async def close(self) -> None:
        if self._service:
            await self._service.aclose()

    def _describe(self, service: Service, where: Where) -> Workspace:
        workspace = service.describe(where)
        for notice in workspace.notices:
            self._editor.warn_once(notice)
        return workspace


def is_folder(uri: str) -> bool:
    path = spelled_path(uri)
    return path is not None and os.path.isdir(path)


def _resolved(uri: str | None) -> Path | None:
    path = spelled_path(uri) if uri else None
    return path and path.resolve()
