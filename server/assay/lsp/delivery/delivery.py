"""Getting an edit into the editor without ever losing typed text, or applying what was not verified."""

from __future__ import annotations

from collections import deque
from dataclasses import replace
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from assay.core.errors import InputError
from assay.core.outcome import FileEdit, Outcome, Standing
from assay.core.text import rebase
from assay.lsp.client.capabilities import ClientFeatures
from assay.lsp.client.editor import Editor
from assay.lsp.client.progress import EditorProgress
from assay.lsp.delivery import store
from assay.lsp.delivery.half_typed import find_half_typed
from assay.lsp.delivery.outcome import EditorOutcome
from assay.lsp.delivery.reactions import Reactions
from assay.lsp.delivery.workspace_edit import with_renames, workspace_edit
from assay.lsp.sessions import Opened, Sessions
from assay.lsp.text.documents import Documents, saved_text
from assay.service.messages import Workspace

_REBASES = 10
_KEPT_CHANGING = "The code kept changing while the edit was verified, so nothing was changed. Try again."
_PAUSE_SECONDS = 0.3
_ECHO_SECONDS = 0.5
"""How long an editor may take to tell of a change. Neovim holds one back for 150 ms."""


class Delivery:
    def __init__(
        self, editor: Editor, client: ClientFeatures, documents: Documents, sessions: Sessions
    ) -> None:
        self._editor, self._client, self._documents, self._sessions = editor, client, documents, sessions
        self._waiting: dict[str, EditorOutcome] = {}
        self._applied: deque[Outcome] = deque(maxlen=store.KEPT)
        self._declined: deque[str] = deque(maxlen=store.KEPT)
        self._seen: set[str] = set()
        """The traces that this server has held or dropped, which must not be restored from the disk."""
        self.reactions = Reactions(client.tells_of_undo)

    def hold(self, result: EditorOutcome) -> None:
        """Keep an edit for `assay.apply`, or drop it if it was applied or has failed for good."""
        result = result.overtaken or result
        settings = result.opened.workspace.settings
        self._seen.add(result.trace_id)
        if not result.has_edit or result.applied:
            store.discard(settings, result.trace_id)
            return
        self._waiting[result.trace_id] = result
        for trace_id in list(self._waiting)[: -store.KEPT]:
            del self._waiting[trace_id]
        if self._client.reviews:
            store.save(settings, store.StoredEdit(result.opened.uri, result.outcome))

    async def restore(self, trace_id: str) -> None:
        """Hold an edit that was waiting when an earlier server ended."""
        if trace_id in self._seen:
            return
        settings = (await self._sessions.open_workspace(None)).workspace.settings
        if stored := store.load(settings, trace_id):
            opened = await self._sessions.open_workspace(stored.uri)
            # The file that stood for an untitled buffer or a notebook went with that server.
            inside = all(c.file.is_relative_to(opened.workspace.root) for c in stored.outcome.changes)
            if inside and trace_id not in self._seen:
                self.hold(EditorOutcome(opened, stored.outcome, restored=True))

    def peek(self, trace_id: str) -> EditorOutcome | None:
        return self._waiting.get(trace_id)

    def workspaces(self) -> list[Workspace]:
        """Of the edits that wait."""
        return [result.opened.workspace for result in self._waiting.values()]

    def was_declined(self, trace_id: str) -> bool:
        return trace_id in self._declined

    def holds(self, trace_id: str) -> bool:
        return trace_id in self._waiting

    def was_applied(self, trace_id: str) -> bool:
        return any(outcome.report.trace_id == trace_id for outcome in self._applied)

    def take(self, trace_id: str) -> EditorOutcome:
        if trace_id not in self._waiting:
            raise InputError("No edit is waiting any more: it was accepted or rejected, or has expired.")
        return self._waiting.pop(trace_id)

    def decline(self, trace_id: str) -> None:
        """An edit that has expired is gone already."""
        if result := self._waiting.pop(trace_id, None):
            self._declined.append(trace_id)
            store.discard(result.opened.workspace.settings, trace_id)
            self.reactions.rejected(result.opened.workspace.settings, result.outcome)

    def describe(self, result: EditorOutcome, anyway: bool = False) -> dict[str, Any]:
        """The report, as the client gets it. With `anyway`, it has the files even if they no longer fit."""
        report: dict[str, Any] = result.outcome.report.model_dump(mode="json") | {"applied": result.applied}
        if result.overtaken:
            report["overtaken"] = True
        root = result.opened.workspace.root
        survivors: list[dict[str, Any]] = report["strength"]["survivors"] if report["strength"] else []
        for survivor in survivors:
            survivor["uri"] = self._documents.uri_of(root / survivor["path"])
        if result.applied:
            report["changed"] = [self._name(change.file, root) for change in result.outcome.changes]
        elif result.has_edit and (anyway or self._fits(result)):
            report |= {"edit": self._edit(result)} if self._fits(result) else {}
            report["files"] = [
                part for one in with_renames(result.outcome.changes) for part in self._parts(*one)
            ]
        return report

    def _name(self, file: Path, root: Path) -> str:
        document = self._documents.at(file)
        is_scratch = document and (document.untitled or document.notebook)
        return document.name if document and is_scratch else file.relative_to(root).as_posix()

    def _parts(self, source: Path, change: FileEdit) -> list[dict[str, str | None]]:
        """The file, or a notebook's changed cells."""
        if (document := self._documents.at(change.file)) and document.notebook:
            cells = document.notebook.parted(change.new or "")
            return [{"uri": cell.uri, "old": cell.text, "new": text} for cell, text in cells]
        renamed = {"old_uri": self._documents.uri_of(source)} if source != change.file else {}
        return [{"uri": self._documents.uri_of(change.file), "old": change.old, "new": change.new, **renamed}]

    def is_current(self, result: EditorOutcome) -> bool:
        """Whether the editor still shows the snapshot that the outcome was verified on."""
        then, now = result.opened.where.buffers, self._documents.buffers()

        def same(file: Path) -> bool:
            before, after = (texts[file] if file in texts else saved_text(file) for texts in (then, now))
            return before == after

        return all(map(same, {*then, *now})) and self._fits(result)

    async def is_fresh(self, result: EditorOutcome) -> bool:
        """Whether it is current, and the files that are not open are unchanged too."""
        return not await self._disk_changed(result) and self.is_current(result)

    async def standing(self, result: EditorOutcome) -> Standing:
        now = await self._reopen(result)
        standing = await now.service.standing(now.where, result.outcome)
        is_unsure = result.restored or not self.is_current(result)
        return "outdated" if standing == "current" and is_unsure else standing

    async def settle(self, result: EditorOutcome, progress: EditorProgress) -> EditorOutcome:
        """Carry the edit over whatever was typed or saved, until it is current or has failed."""
        if not result.has_edit:
            return result
        stale = result.restored or await self._disk_changed(result)
        rebases = 0
        while stale or not self.is_current(result):
            if rebases == _REBASES:
                return replace(result, outcome=result.outcome.withdraw(_KEPT_CHANGING), overtaken=result)
            rebased = await self._rebase(result, progress)
            if not rebased.has_edit:
                return replace(rebased, overtaken=result)
            result, stale, rebases = rebased, False, rebases + 1
        return result

    async def apply(self, result: EditorOutcome, progress: EditorProgress) -> EditorOutcome:
        while (result := await self.settle(result, progress)).has_edit:
            result = await self.send(result, progress)
            # A refusal with nothing typed is the editor's or the user's choice, and would be repeated.
            if result.applied or self.is_current(result):
                break
        return result

    async def send(self, result: EditorOutcome, progress: EditorProgress) -> EditorOutcome:
        """There must be no `await` between checking `is_current` and calling this."""
        for source, change in with_renames(result.outcome.changes):
            # An editor's undo brings back only what was on disk.
            if change.new is None and change.old != saved_text(source):
                raise InputError(
                    f"The edit deletes {source.name}, which has unsaved text. Save it, and try again."
                )
        report = result.outcome.report
        params = types.ApplyWorkspaceEditParams(
            self._edit(result), f"Assay: {report.action} ({report.verdict})"
        )
        versions = {document: document.version for document in self._documents.all()}
        with progress.uninterrupted():
            try:
                answer = await self._editor.request(types.WORKSPACE_APPLY_EDIT, params)
            except JsonRpcException:
                return result
            if all(document.version == version for document, version in versions.items()):
                await self._documents.next_change(_ECHO_SECONDS)
        if not (answer and answer.applied) or self._was_refused(result):
            return result
        self._applied.append(result.outcome)
        self.reactions.applied(result.opened.workspace.settings, result.outcome)
        return replace(result, applied=True)

    async def _reopen(self, result: EditorOutcome) -> Opened:
        return await self._sessions.open_workspace(result.opened.uri)

    async def _rebase(self, result: EditorOutcome, progress: EditorProgress) -> EditorOutcome:
        """Verify the edit on the text as it is at the next pause in typing.

        A line that the user has only begun would fail any edit, so the edit waits for that line. A line that does
        not parse is known at once. An unfinished name is suspected only if the edit fares worse than it did.
        """
        told = False
        while True:
            progress.say("waiting for a pause in typing")
            while await self._documents.next_change(_PAUSE_SECONDS):
                pass
            opened = await self._reopen(result)
            if not (line := await find_half_typed(result.opened, opened, names=False)):
                outcome = await opened.service.rebase(opened.verdict_first, result.outcome, progress.listen)
                no_worse = ("verified", result.outcome.report.verdict)
                as_good = outcome.has_edit and outcome.report.verdict in no_worse
                if as_good or not (line := await find_half_typed(result.opened, opened, names=True)):
                    return EditorOutcome(opened, outcome)
            progress.say(f"waiting for you to finish {line}")
            if not told:
                told = True
                self._editor.show(
                    f"An edit is ready, and will be verified again once you have finished {line}."
                )
            if opened.where.buffers == self._documents.buffers():
                await self._documents.next_change(None)

    async def _disk_changed(self, result: EditorOutcome) -> bool:
        """Whether files that are not open have changed, as after a checkout of another branch."""
        now = await self._reopen(result)
        return await now.service.is_stale(now.where, result.outcome)

    def _was_refused(self, result: EditorOutcome) -> bool:
        """Neovim answers `applied` even when it refused a stale edit, so go by the text that it then sent."""
        texts = [
            (c.old or "", c.new or "", self._documents.text_of(c.file) or "") for c in result.outcome.changes
        ]
        return all(now not in (old, new) and rebase(new, old, now) is None for old, new, now in texts)

    def _fits(self, result: EditorOutcome) -> bool:
        return all(self._documents.text_of(change.file) == change.old for change in result.outcome.changes)

    def _edit(self, result: EditorOutcome) -> types.WorkspaceEdit:
        return workspace_edit(result.outcome.changes, self._documents, self._client)
