"""What every proposer is given, and what it gives back."""

from collections.abc import AsyncGenerator, Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from assay.core.budget import Budget
from assay.core.events import Listener
from assay.core.evidence import Attempt, Baseline
from assay.core.secrets import Redactor
from assay.core.settings import Settings
from assay.core.snapshot import Snapshot
from assay.core.task import Candidate, Task
from assay.testing.baseline import Tester

EditorModel = Callable[[str, str], Awaitable[str]]
"""Asks the editor's own model: instructions and a prompt in, the reply out. Raises ModelError."""


@dataclass
class Case:
    """A task with the evidence so far."""

    task: Task
    root: Path
    snapshot: Snapshot
    baseline: Baseline
    settings: Settings
    budget: Budget
    redactor: Redactor
    """Everything sent to a model goes through `redact`, and its reply through `restore`."""
    emit: Listener
    """Emitting `ModelCalled` also charges the budget."""
    tester: Tester | None = None
    """None where there is no workspace to look around in."""
    attempts: list[Attempt] = field(default_factory=list[Attempt])
    """Every proposer's attempts, oldest first."""
    hints: list[str] = field(default_factory=list[str])
    """What earlier proposers learned, for a model to read."""
    advice: list[str] = field(default_factory=list[str])
    """From earlier runs: lessons, and what became of other edits to this target."""


class Proposer(Protocol):
    def propose(self, case: Case) -> AsyncGenerator[Candidate]:
        """Yield candidates until the engine has had enough, or there are no more.

        Before the generator is resumed, the verdict on what it yielded is `case.attempts[-1]`.
        If it passed and asks no question, the engine wants the same behaviour with better quality.
        """
        ...
