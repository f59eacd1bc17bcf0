"""Everything that the server holds for one editor."""

import asyncio
from collections import deque
from pathlib import Path

from lsprotocol import types
from pygls.lsp.server import LanguageServer
from pygls.uris import from_fs_path

from assay.lsp.client.allowances import AllowancePrompts
from assay.lsp.client.capabilities import ClientFeatures
from assay.lsp.client.configuration import Configuration
from assay.lsp.client.editor import Editor
from assay.lsp.client.model_consent import ModelConsent
from assay.lsp.client.progress import ProgressBars
from assay.lsp.client.status import StatusBar
from assay.lsp.client.tasks import Tasks
from assay.lsp.delivery.delivery import Delivery
from assay.lsp.live.check_page import CheckPage
from assay.lsp.live.diagnostics import Diagnostics
from assay.lsp.live.live_suite import SuiteParts
from assay.lsp.live.marks import Marks
from assay.lsp.live.prepared_fixes import PreparedFixes
from assay.lsp.live.shown import ShownResults
from assay.lsp.live.test_results import LiveTests
from assay.lsp.live.tested_texts import TestedTexts
from assay.lsp.live.testmap_updates import Mapper
from assay.lsp.live.watcher import Watcher
from assay.lsp.on_save.after_save import AfterSave
from assay.lsp.on_save.safe_fixes import SafeFixes
from assay.lsp.sessions import Sessions
from assay.lsp.text.documents import Documents

_PAUSE_SECONDS = 0.1


def _folder_uris(params: types.InitializeParams) -> list[str]:
    if params.workspace_folders:
        return [folder.uri for folder in params.workspace_folders]
    root = params.root_uri or (params.root_path and from_fs_path(params.root_path))
    return [root] if root else []


class ServerState:
    def __init__(self, server: LanguageServer, params: types.InitializeParams) -> None:
        self.client = client = ClientFeatures.of(params)
        self.editor = editor = Editor(server)
        self.tasks = tasks = Tasks(editor)
        self.status = status = StatusBar(editor, client)
        self.models = ModelConsent(editor, status)
        self.allowances = AllowancePrompts(editor, tasks)
        self.progress_bars = progress_bars = ProgressBars(editor, client, status)
        self.documents = documents = Documents(client.encoding, _folder_uris(params))
        self.configuration = Configuration(editor, client, tasks, params.initialization_options)
        self.sessions = sessions = Sessions(editor, client, documents, self.configuration)
        self.shown = shown = ShownResults()
        shown.listen(lambda: status.set_failing(len(shown.failures())))
        self.diagnostics = diagnostics = Diagnostics(editor, client, documents, sessions, tasks, shown)
        self.delivery = delivery = Delivery(editor, client, documents, sessions)
        self.prepared = prepared = PreparedFixes(delivery, diagnostics, shown, status, tasks)
        self.safe_fixes = SafeFixes(sessions, tasks)
        self.cut_short: deque[str] = deque(maxlen=32)
        """The runs for which finishing the tests has been offered."""
        self.marks = Marks(editor, client, documents, shown)
        self.tested = tested = TestedTexts(documents)
        self.watcher = watcher = Watcher(editor, tasks)
        watcher.on_change = self._disk_changed
        parts = SuiteParts(editor, tasks, status, progress_bars, shown, tested, Mapper(editor, tasks))
        self.tests = tests = LiveTests(documents, sessions, watcher, parts)
        self.check_page = CheckPage(documents, sessions, watcher, tests, self.allowances, parts)
        self.after_save = AfterSave(
            editor, client, sessions, tasks, status, progress_bars, tests, delivery, prepared
        )

    def look_again(self, *, quietly: bool = False) -> None:
        """Something other than typing has happened, which may have changed a snapshot or the settings."""
        self.tests.refresh(quietly=quietly)
        self.update_pages()

    def update_pages(self) -> None:
        self.check_page.look_again()
        if self.client.reviews and (waiting := self.delivery.workspaces()):
            self.watcher.watch(self.delivery, (workspace.project for workspace in waiting))
            self.tasks.replace(self.update_pages, self._announce_change())

    async def _announce_change(self) -> None:
        await asyncio.sleep(_PAUSE_SECONDS)
        self.editor.notify("assay/changed", {})

    def _disk_changed(self, files: set[Path]) -> None:
        self.look_again(quietly=True)
        saved_here = {one.file for one in self.documents.all() if not one.is_edited and one.is_on_disk}
        for document in self.documents.all() if files - saved_here else ():
            self.diagnostics.refresh(document)

    async def close(self) -> None:
        await self.tasks.close()
        await self.sessions.close()
