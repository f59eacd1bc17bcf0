"""Ruff's safe fixes at the moment of saving, which must never hold the save up."""

import asyncio
from dataclasses import dataclass, replace
from typing import Literal

from assay.core.settings import Settings
from assay.lsp.client.tasks import Tasks
from assay.lsp.sessions import Sessions
from assay.lsp.text.documents import Document
from assay.service.saving import safe_fixes

Route = Literal["named action", "action", "will save"]
"""How the editor asked. A `named action` is `source.fixAll.assay` in full, which no setting overrides."""

_DEADLINE_SECONDS = 0.4


@dataclass(frozen=True)
class _Given:
    by_action: bool
    before: str | None
    """None once the save is over."""
    after: str


class SafeFixes:
    def __init__(self, sessions: Sessions, tasks: Tasks) -> None:
        self._sessions, self._tasks = sessions, tasks
        self._given: dict[Document, _Given] = {}

    async def fixed_text(self, document: Document, route: Route) -> str | None:
        """The document's present text after the fixes, or None if there is nothing to apply."""
        text, by_action = document.text, route != "will save"
        given = self._given.get(document)
        if given and (text == given.after or (text == given.before and by_action != given.by_action)):
            return None
        task = self._tasks.spawn(self._fix(document, route))
        try:
            # `wait_for` would also wait for the cancelled task to clean up.
            await asyncio.wait([task], timeout=_DEADLINE_SECONDS)
        finally:
            late = task.cancel()
        fixed = None if late or task.cancelled() or task.exception() else task.result()
        # An editor applies these edits without looking at versions.
        if fixed is None or fixed == text or document.text != text:
            return None
        self._given[document] = _Given(by_action, text, fixed)
        return fixed

    def saved(self, document: Document) -> None:
        if given := self._given.get(document):
            self._given[document] = _Given(given.by_action, None, given.after)

    def forget(self, document: Document) -> None:
        self._given.pop(document, None)

    async def _fix(self, document: Document, route: Route) -> str | None:
        def wanted(settings: Settings) -> bool:
            unasked = route == "will save" and document.autosaving and not settings.on_autosave
            return route == "named action" or (settings.fix_on_save and not unasked)

        text, file = document.text, document.file or (await self._sessions.open(document)).file
        where = await self._sessions.locate(file)
        return await safe_fixes(replace(where, buffers={**where.buffers, file: text}), wanted)
