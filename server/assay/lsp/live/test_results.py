"""Keeping a `LiveSuite` for each project that has an open document."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from assay.core.errors import InputError
from assay.core.live import KnownFailure, LiveRequest
from assay.lsp.client.status import Activity
from assay.lsp.live.live_suite import LiveSuite, SuiteParts
from assay.lsp.live.shown import ProjectKey
from assay.lsp.live.watcher import Watcher
from assay.lsp.sessions import OpenedDocument, Sessions
from assay.lsp.text.documents import Document, Documents


class LiveTests:
    def __init__(self, documents: Documents, sessions: Sessions, watcher: Watcher, parts: SuiteParts) -> None:
        self._documents, self._sessions, self._watcher, self._parts = documents, sessions, watcher, parts
        self._suites: dict[ProjectKey, LiveSuite] = {}
        self._opened: dict[Document, OpenedDocument] = {}
        """For their projects and settings, which typing does not change."""
        self._typed: set[Document] | None = set()
        """The documents that have changed since the last refresh. None if anything else has."""
        self._wanted: set[Document] = set()
        self._refreshing: asyncio.Task[None] | None = None

    def typed(self, document: Document) -> None:
        if self._typed is not None:
            self._typed.add(document)
        self._refreshing = self._parts.tasks.replace(self, self._refresh())

    def refresh(self, *, quietly: bool = False) -> None:
        """For any change but typing. With `quietly`, the status bar shows nothing unless tests have to run."""
        self._typed = None
        self._refreshing = self._parts.tasks.replace(self, self._refresh())
        if not quietly:
            looking = self._parts.tasks.spawn(self.until_settled(for_good=False))
            self._parts.status.show_during(looking, Activity("running tests"))

    def accepted(self, files: Iterable[Path]) -> None:
        """An edit has arrived in these files, or was undone."""
        for document in filter(None, map(self._documents.at, files)):
            self._parts.tested.accepted(document)
        self.refresh()

    async def until_settled(self, for_good: bool = True) -> None:
        waited = None
        while self._refreshing is not waited:
            if waited := self._refreshing:
                await asyncio.wait([waited])
            for suite in list(self._suites.values()):
                await suite.until_settled(for_good)

    async def failures_in(self, document: Document) -> list[KnownFailure]:
        """Once its project's tests have run, which they do even if none are to be shown."""
        self._wanted.add(document)
        self.refresh()
        await self.until_settled(for_good=False)
        if (opened := self._opened.get(document)) and (suite := self._suites.get(_project_of(opened))):
            await suite.until_settled()
        return [
            f for f in self._parts.shown.failures() if any(place.file == document.file for place in f.places)
        ]

    async def _by_project(self) -> dict[ProjectKey, list[OpenedDocument]]:
        known, opened = self._opened if self._typed is not None else {}, dict[Document, OpenedDocument]()
        for document in (document for document in self._documents.all() if document.is_python):
            try:
                opened[document] = known.get(document) or await self._sessions.open(document, unattended=True)
            except InputError as error:
                self._parts.editor.warn_once(str(error))
        self._opened = opened
        self._watcher.watch(self, (one.workspace.project for one in opened.values()))
        projects: defaultdict[ProjectKey, list[OpenedDocument]] = defaultdict(list)
        for one in sorted(opened.values(), key=lambda one: one.file):
            if one.workspace.settings.trusted:
                projects[_project_of(one)].append(one)
        return projects

    async def _refresh(self) -> None:
        projects = await self._by_project()
        typed, wanted, self._typed, self._wanted = self._typed, self._wanted, set(), set()
        for project in self._suites.keys() - projects.keys():
            self._suites.pop(project).close()
        buffers, edited = self._documents.buffers(), [d for d in self._documents.all() if d.is_edited]
        for project, opened in projects.items():
            root, first = project[0], opened[0]
            if typed is not None and not any(d.file and d.file.is_relative_to(root) for d in typed):
                continue
            is_wanted = any(one.document in wanted for one in opened)
            if not (first.workspace.settings.test_diagnostics or is_wanted or project in self._suites):
                continue
            self._suites.setdefault(project, LiveSuite(project, self._parts)).update(
                replace(first, where=replace(first.where, buffers=buffers)),
                LiveRequest({one.workspace.path: one.document.first_text for one in opened}),
                typed=typed is not None,
                wanted=is_wanted,
                saved=not any(d.file and d.file.is_relative_to(root) for d in edited),
            )


def _project_of(opened: OpenedDocument) -> ProjectKey:
    return opened.workspace.root, opened.workspace.folder
