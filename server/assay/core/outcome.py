"""How a run ended, as plain data: its report, its edit, and what is needed to judge that edit again."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from assay.core.goal import Goal
from assay.core.question import Question
from assay.core.report import Report
from assay.core.task import Task
from assay.core.verdict import abort

Standing = Literal["current", "outdated", "overtaken"]
"""Of an edit that waits. `outdated`: other code has changed since its verdict. `overtaken`: its own code has."""


@dataclass(frozen=True)
class FileEdit:
    file: Path
    old: str | None
    """None for a new file."""
    new: str | None
    """None for a file that is deleted."""


@dataclass(frozen=True)
class Outcome:
    report: Report
    changes: tuple[FileEdit, ...] = ()
    """Empty unless a candidate passed."""
    task: Task | None = None
    goal: Goal = field(default_factory=Goal)
    question: Question | None = None
    withheld: tuple[str, ...] = ()
    """The lessons that were kept from the model."""
    inputs: Mapping[str, str] = field(default_factory=dict[str, str])
    """The digests of the files that the verdict holds for."""

    @property
    def has_edit(self) -> bool:
        return bool(self.changes) and self.report.verdict in ("verified", "unproven")

    def with_notes(self, *notes: str) -> "Outcome":
        every = list(dict.fromkeys([*self.report.notes, *notes]))
        return replace(self, report=self.report.model_copy(update={"notes": every}))

    def withdraw(self, reason: str) -> "Outcome":
        return replace(self, report=abort(self.report, reason), changes=())
