"""Everything that the server holds for one editor."""

from collections import deque

from lsprotocol import types
from pygls.lsp.server import LanguageServer
from pygls.uris import from_fs_path

from assay.lsp.allowances import Services
from assay.lsp.background import Background
from assay.lsp.capabilities import Client
from assay.lsp.configuration import Configuration
from assay.lsp.delivery import Delivery
from assay.lsp.diagnostics import Diagnostics
from assay.lsp.documents import Documents
from assay.lsp.editor import Editor
from assay.lsp.marks import Marks
from assay.lsp.models import Models
from assay.lsp.prepared import Prepared
from assay.lsp.runs import Runs
from assay.lsp.safe_fixes import SafeFixes
from assay.lsp.sessions import Sessions
from assay.lsp.status import Status
from assay.lsp.tasks import Tasks
from assay.lsp.testing import Testing


def _folder_uris(params: types.InitializeParams) -> list[str]:
    if params.workspace_folders:
        return [folder.uri for folder in params.workspace_folders]
    root = params.root_uri or (params.root_path and from_fs_path(params.root_path))
    return [root] if root else []


class State:
    def __init__(self, server: LanguageServer, params: types.InitializeParams) -> None:
        self.client = client = Client.of(params)
        self.editor = editor = Editor(server)
        self.tasks = tasks = Tasks(editor)
        self.status = status = Status(editor, client)
        self.models = Models(editor, status)
        self.services = Services(editor, tasks)
        self.runs = runs = Runs(editor, client, status)
        self.documents = documents = Documents(client.encoding, _folder_uris(params))
        self.configuration = Configuration(editor, client, tasks, params.initialization_options)
        self.sessions = sessions = Sessions(editor, client, documents, self.configuration)
        self.diagnostics = diagnostics = Diagnostics(editor, client, documents, sessions, tasks)
        self.delivery = delivery = Delivery(editor, client, documents, sessions)
        self.prepared = prepared = Prepared(delivery, diagnostics, status, tasks)
        self.safe_fixes = SafeFixes(sessions, tasks)
        self.cut_short: deque[str] = deque(maxlen=32)
        """The runs for which finishing the tests has been offered."""
        self.marks = marks = Marks(editor, client)
        self.testing = testing = Testing(
            editor, documents, sessions, tasks, status, runs, diagnostics, prepared, marks
        )
        self.background = Background(
            editor, client, sessions, tasks, status, runs, testing, delivery, prepared
        )

    async def close(self) -> None:
        await self.tasks.close()
        await self.sessions.close()
