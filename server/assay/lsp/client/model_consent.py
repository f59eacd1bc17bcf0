"""Which model is in use, and the user's consent to it. Call these only once a session is open.

By then the engine has loaded the modules that they import.
"""

from __future__ import annotations

import asyncio
from pathlib import Path

from assay.core.errors import InputError
from assay.lsp.client.editor import Editor
from assay.lsp.client.status import StatusBar
from assay.service.messages import Workspace

ALLOW, REFUSE = "Use OpenAI", "Keep my code local"


class ModelConsent:
    def __init__(self, editor: Editor, status: StatusBar) -> None:
        self._editor, self._status = editor, status
        self._asking = asyncio.Lock()
        self._dismissed: set[Path] = set()

    def show(self, workspace: Workspace) -> str | None:
        """Put the workspace's model in the status, and return its name."""
        from assay.proposers.models.choice import choose_model

        try:
            choice = choose_model(workspace.settings, workspace.root)
        except InputError:
            choice = None  # A run that needs the model says what is wrong with it.
        name = choice.label if choice else None
        self._status.set_model(name)
        return name

    async def seek_consent(self, workspace: Workspace) -> None:
        from assay.proposers.models.choice import needs_consent
        from assay.proposers.models.consent import record_consent

        async with self._asking:
            if workspace.root in self._dismissed or not needs_consent(workspace.settings, workspace.root):
                return
            answer = await self._editor.ask(
                f"OPENAI_API_KEY is set. May code from {workspace.root} be sent to OpenAI, at your expense?",
                [ALLOW, REFUSE],
            )
            if answer is None:
                self._dismissed.add(workspace.root)
            else:
                record_consent(workspace.settings, workspace.root, answer == ALLOW)
