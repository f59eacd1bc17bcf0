"""Getting an edit into the editor without ever losing typed text, or applying what was not verified."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from assay.core.errors import InputError
from assay.core.outcome import FileEdit, Outcome
from assay.core.text import rebase
from assay.lsp import waiting
from assay.lsp.capabilities import Client
from assay.lsp.documents import Documents, saved_text
from assay.lsp.editor import Editor
from assay.lsp.edits import with_renames, workspace_edit
from assay.lsp.half_typed import find_half_typed
from assay.lsp.reactions import Reactions
from assay.lsp.runs import Run
from assay.lsp.sessions import Opened, Sessions

_REBASES = 10
_PAUSE_SECONDS = 0.3
_ECHO_SECONDS = 0.5
"""How long an editor may take to tell of a change. Neovim holds one back for 150 ms."""


@dataclass(frozen=True)
class Result:
    """An outcome, with the snapshot that it holds for."""

    opened: Opened
    outcome: Outcome
    applied: bool = False
    restored: bool = False
    """An earlier server verified it, so it holds for nothing until it is verified again."""

    @property
    def trace_id(self) -> str:
        return self.outcome.report.trace_id

    @property
    def has_edit(self) -> bool:
        return self.outcome.has_edit

    @property
    def is_pinned(self) -> bool:
        strength = self.outcome.report.strength
        return strength is not None and strength.pinned


class Delivery:
    def __init__(self, editor: Editor, client: Client, documents: Documents, sessions: Sessions) -> None:
        self._editor, self._client, self._documents, self._sessions = editor, client, documents, sessions
        self._waiting: dict[str, Result] = {}
        self._applied: deque[Outcome] = deque(maxlen=waiting.KEPT)
        self._declined: deque[str] = deque(maxlen=waiting.KEPT)
        self._seen: set[str] = set()
        self.reactions = Reactions(documents)

    def hold(self, result: Result) -> None:
        """Keep an edit for `assay.apply`."""
        settings = result.opened.workspace.settings
        self._seen.add(result.trace_id)
        if not result.has_edit or result.applied:
            waiting.discard(settings, result.trace_id)
            return
        self._waiting[result.trace_id] = result
        for trace_id in list(self._waiting)[: -waiting.KEPT]:
            del self._waiting[trace_id]
        if self._client.reviews:
            waiting.store(settings, waiting.Stored(result.opened.uri, result.outcome))

    async def restore(self, trace_id: str) -> None:
        """Hold an edit that was waiting when an earlier server ended."""
        if trace_id in self._seen:
            return
        settings = (await self._sessions.open_workspace(None)).workspace.settings
        if stored := waiting.load(settings, trace_id):
            opened = await self._sessions.open_workspace(stored.uri)
            # The file that stood for an untitled buffer or a notebook went with that server.
            inside = all(c.file.is_relative_to(opened.workspace.root) for c in stored.outcome.changes)
            if inside and trace_id not in self._seen:
                self.hold(Result(opened, stored.outcome, restored=True))

    def peek(self, trace_id: str) -> Result | None:
        return self._waiting.get(trace_id)

    def was_declined(self, trace_id: str) -> bool:
        return trace_id in self._declined

    def holds(self, trace_id: str) -> bool:
        return trace_id in self._waiting

    def was_applied(self, trace_id: str) -> bool:
        return any(outcome.report.trace_id == trace_id for outcome in self._applied)

    def take(self, trace_id: str) -> Result:
        if trace_id not in self._waiting:
            raise InputError(
                f"No edit is waiting under {trace_id}: it was applied, or has expired. Run the command again."
            )
        return self._waiting.pop(trace_id)

    def decline(self, trace_id: str) -> None:
        """An edit that has expired is gone already."""
        if result := self._waiting.pop(trace_id, None):
            self._declined.append(trace_id)
            waiting.discard(result.opened.workspace.settings, trace_id)
            self.reactions.rejected(result.opened.workspace.settings, result.outcome)

    def describe(self, result: Result) -> dict[str, Any]:
        """The report, as the client gets it."""
        report = result.outcome.report.model_dump(mode="json") | {"applied": result.applied}
        self.locate_survivors(report, result.opened.workspace.root)
        if result.has_edit and not result.applied and self._fits(result):
            report["edit"] = self._edit(result)
            report["files"] = [
                part for one in with_renames(result.outcome.changes) for part in self._parts(*one)
            ]
        return report

    def locate_survivors(self, report: dict[str, Any], root: Path) -> list[dict[str, Any]]:
        survivors: list[dict[str, Any]] = report["strength"]["survivors"] if report["strength"] else []
        for survivor in survivors:
            survivor["uri"] = self._documents.uri_of(root / survivor["path"])
        return survivors

    def _parts(self, source: Path, change: FileEdit) -> list[dict[str, str | None]]:
        """The file, or a notebook's changed cells."""
        if (document := self._documents.at(change.file)) and document.notebook:
            cells = document.notebook.parted(change.new or "")
            return [{"uri": cell.uri, "old": cell.text, "new": text} for cell, text in cells]
        renamed = {"old_uri": self._documents.uri_of(source)} if source != change.file else {}
        return [{"uri": self._documents.uri_of(change.file), "old": change.old, "new": change.new, **renamed}]

    def is_current(self, result: Result) -> bool:
        """Whether the editor still shows the snapshot that the outcome was verified on."""
        then, now = result.opened.where.buffers, self._documents.buffers()

        def same(file: Path) -> bool:
            before, after = (texts[file] if file in texts else saved_text(file) for texts in (then, now))
            return before == after

        return all(map(same, {*then, *now})) and self._fits(result)

    async def is_fresh(self, result: Result) -> bool:
        """Whether it is current, and the files that are not open are unchanged too."""
        return not await self._disk_changed(result) and self.is_current(result)

    def was_undone(self, tests: list[str]) -> bool:
        """Whether the user took back an edit that had fixed any of these tests."""
        return any(
            rebase(change.old or "", change.new or "", self._documents.text_of(change.file) or "") is not None
            for outcome in self._applied
            if set(tests) & set(outcome.report.fixed_tests)
            for change in outcome.changes
        )

    async def settle(self, result: Result, run: Run) -> Result:
        """Carry the edit over whatever was typed, until it is current or has failed."""
        if result.has_edit and (result.restored or await self._disk_changed(result)):
            result = await self._rebase(result, run)
        for _ in range(_REBASES):
            if not result.has_edit or self.is_current(result):
                return result
            result = await self._rebase(result, run)
        if not result.has_edit or self.is_current(result):
            return result
        message = "The code kept changing while the edit was verified, so nothing was changed. Try again."
        return replace(result, outcome=result.outcome.withdraw(message))

    async def apply(self, result: Result, run: Run) -> Result:
        while (result := await self.settle(result, run)).has_edit:
            result = await self.send(result, run)
            # A refusal with nothing typed is the editor's or the user's choice, and would be repeated.
            if result.applied or self.is_current(result):
                break
        return result

    async def send(self, result: Result, run: Run) -> Result:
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
        with run.uninterrupted():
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

    async def _reopen(self, result: Result) -> Opened:
        return await self._sessions.open_workspace(result.opened.uri)

    async def _rebase(self, result: Result, run: Run) -> Result:
        told = False
        while True:
            run.say("waiting for a pause in typing")
            while await self._documents.next_change(_PAUSE_SECONDS):
                pass
            opened = await self._reopen(result)
            if not (line := await find_half_typed(result.opened, opened, names=False)):
                outcome = await opened.service.rebase(opened.verdict_first, result.outcome, run.listen)
                as_good = outcome.has_edit and outcome.report.verdict in (
                    "verified",
                    result.outcome.report.verdict,
                )
                if as_good or not (line := await find_half_typed(result.opened, opened, names=True)):
                    return Result(opened, outcome)
            run.say(f"waiting for you to finish {line}")
            if not told:
                told = True
                self._editor.show(
                    f"An edit is ready, and will be verified again once you have finished {line}."
                )
            if opened.where.buffers == self._documents.buffers():
                await self._documents.next_change(None)

    async def _disk_changed(self, result: Result) -> bool:
        """Whether files that are not open have changed, as after a checkout of another branch."""
        now = await self._reopen(result)
        return await now.service.is_stale(now.where, result.outcome)

    def _was_refused(self, result: Result) -> bool:
        """Neovim answers `applied` even when it refused a stale edit, so go by the text that it then sent."""
        texts = [
            (c.old or "", c.new or "", self._documents.text_of(c.file) or "") for c in result.outcome.changes
        ]
        return all(now not in (old, new) and rebase(new, old, now) is None for old, new, now in texts)

    def _fits(self, result: Result) -> bool:
        return all(self._documents.text_of(change.file) == change.old for change in result.outcome.changes)

    def _edit(self, result: Result) -> types.WorkspaceEdit:
        return workspace_edit(result.outcome.changes, self._documents, self._client)
