"""The engine's outcome, with what the editor adds to it."""

from __future__ import annotations

from dataclasses import dataclass

from assay.core.outcome import Outcome
from assay.lsp.sessions import Opened


@dataclass(frozen=True)
class EditorOutcome:
    """An outcome, with the snapshot that it holds for."""

    opened: Opened
    outcome: Outcome
    applied: bool = False
    restored: bool = False
    """An earlier server verified it, so it holds for nothing until it is verified again."""
    overtaken: EditorOutcome | None = None
    """The edit as it last passed, if it failed only on text that the user has changed since. That one goes on
    waiting, because the user may undo the change."""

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
