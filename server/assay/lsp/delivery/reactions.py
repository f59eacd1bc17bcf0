"""Telling the journal what the user did with an edit."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass
from typing import Literal

from assay.core.outcome import Outcome
from assay.core.settings import Settings
from assay.lsp.text.documents import Document

_KEPT = 8
_UNDOS_KEPT = 1000


@dataclass
class _Applied:
    settings: Settings
    outcome: Outcome
    standing: bool = True
    was_saved: bool = False
    went_at: tuple[Document, int | None] | None = None
    """The version in which its old text came back in one step, if it did."""


class Reactions:
    def __init__(self, is_told_of_undo: bool) -> None:
        self._is_told_of_undo = is_told_of_undo
        self._applied: deque[_Applied] = deque(maxlen=_KEPT)
        self._undos: deque[tuple[Document, int]] = deque(maxlen=_UNDOS_KEPT)

    def applied(self, settings: Settings, outcome: Outcome) -> None:
        self._applied.append(_Applied(settings, outcome))
        _note(settings, outcome, "accepted")

    def rejected(self, settings: Settings, outcome: Outcome) -> None:
        _note(settings, outcome, "rejected")

    def saved(self, document: Document) -> None:
        for edit in self._applied:
            edit.was_saved |= edit.standing and any(c.file == document.file for c in edit.outcome.changes)

    def undid(self, document: Document, version: int) -> None:
        """An undo made this version. The editor may say so before or after it sends the change."""
        self._undos.append((document, version))

    def _is_undone(self, edit: _Applied) -> bool:
        """As against the same slip, typed again. If the editor does not say, a fix that was saved was meant to stay."""
        if self._is_told_of_undo:
            return edit.went_at in self._undos
        return edit.went_at is not None and not edit.was_saved

    def was_undone(self, tests: list[str]) -> bool:
        """Whether the user took back an edit that had fixed any of these tests."""
        undone = (edit.outcome.report for edit in self._applied if self._is_undone(edit))
        return any(set(tests) & set(report.fixed_tests) for report in undone)

    def edited(self, document: Document, before: str) -> bool:
        """Whether an edit has just arrived, or was undone or redone. Each gives exactly its old or new text."""
        whole = False
        for edit in self._applied:
            for change in (change for change in edit.outcome.changes if change.file == document.file):
                whole |= document.text in (change.old, change.new)
                if document.text == (change.old if edit.standing else change.new):
                    edit.standing = not edit.standing
                    in_one_step = not edit.standing and before == change.new
                    edit.went_at = (document, document.version) if in_one_step else None
                    _note(edit.settings, edit.outcome, "accepted" if edit.standing else "undone")
        return whole


def _note(settings: Settings, outcome: Outcome, kind: Literal["accepted", "rejected", "undone"]) -> None:
    from assay.history.journal import Journal  # The engine has loaded it by now.

    Journal(settings).note(outcome.report.trace_id, kind)
