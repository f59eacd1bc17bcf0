"""Telling the journal what the user did with an edit."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass
from typing import Literal

from assay.core.outcome import Outcome
from assay.core.settings import Settings
from assay.lsp.text.documents import Document, Documents

_KEPT = 8


@dataclass
class _Applied:
    settings: Settings
    outcome: Outcome
    standing: bool = True
    was_saved: bool = False
    was_undone: bool = False
    """It went in one step before it was ever saved. Otherwise the user has only made the same slip again."""


class Reactions:
    def __init__(self, documents: Documents) -> None:
        self._documents = documents
        self._applied: deque[_Applied] = deque(maxlen=_KEPT)

    def applied(self, settings: Settings, outcome: Outcome) -> None:
        self._applied.append(_Applied(settings, outcome))
        _note(settings, outcome, "accepted")

    def rejected(self, settings: Settings, outcome: Outcome) -> None:
        _note(settings, outcome, "rejected")

    def saved(self, document: Document) -> None:
        for edit in self._applied:
            edit.was_saved |= edit.standing and any(c.file == document.file for c in edit.outcome.changes)

    def was_undone(self, tests: list[str]) -> bool:
        """Whether the user took back an edit that had fixed any of these tests."""
        undone = (edit.outcome.report for edit in self._applied if edit.was_undone)
        return any(set(tests) & set(report.fixed_tests) for report in undone)

    def edited(self, document: Document, before: str) -> bool:
        """Whether an edit has just arrived, or was undone or redone. Each gives exactly its old or new text."""
        whole = False
        for edit in self._applied:
            for change in (change for change in edit.outcome.changes if change.file == document.file):
                whole |= document.text in (change.old, change.new)
                if document.text == (change.old if edit.standing else change.new):
                    edit.standing = not edit.standing
                    edit.was_undone = not (edit.standing or edit.was_saved) and before == change.new
                    _note(edit.settings, edit.outcome, "accepted" if edit.standing else "undone")
        return whole


def _note(settings: Settings, outcome: Outcome, kind: Literal["accepted", "rejected", "undone"]) -> None:
    from assay.history.journal import Journal  # The engine has loaded it by now.

    Journal(settings).note(outcome.report.trace_id, kind)
