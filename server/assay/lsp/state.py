"""Everything that the server holds for one editor."""

from collections import deque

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
from assay.lsp.live.diagnostics import Diagnostics
from assay.lsp.live.marks import Marks
from assay.lsp.live.prepared_fixes import PreparedFixes
from assay.lsp.live.test_runs import Testing
from assay.lsp.on_save.after_save import AfterSave
from assay.lsp.on_save.safe_fixes import SafeFixes
from assay.lsp.sessions import Sessions
from assay.lsp.text.documents import Documents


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
        self.diagnostics = diagnostics = Diagnostics(editor, client, documents, sessions, tasks)
        self.delivery = delivery = Delivery(editor, client, documents, sessions)
        self.prepared = prepared = PreparedFixes(delivery, diagnostics, status, tasks)
        self.safe_fixes = SafeFixes(sessions, tasks)
        self.cut_short: deque[str] = deque(maxlen=32)
        """The runs for which finishing the tests has been offered."""
        self.marks = marks = Marks(editor, client)
        self.testing = testing = Testing(
            editor, documents, sessions, tasks, status, progress_bars, diagnostics, prepared, marks
        )
        self.after_save = AfterSave(
            editor, client, sessions, tasks, status, progress_bars, testing, delivery, prepared
        )

    async def close(self) -> None:
        await self.tasks.close()
        await self.sessions.close()
