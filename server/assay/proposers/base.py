"""What every proposer is given, and what it gives back."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from assay.checks.context import CheckContext
from assay.core.budget import Budget
from assay.core.events import Listener
from assay.core.evidence import Attempt, Baseline
from assay.core.goal import Goal
from assay.core.secrets import Redactor
from assay.core.settings import Settings
from assay.core.snapshot import Snapshot
from assay.core.task import Candidate, Task
from assay.proposers.models.choice import ModelChoice
from assay.proposers.models.exchange import EditorModel


@dataclass(frozen=True)
class Models:
    """Those that a run may ask."""

    first: ModelChoice
    stronger: ModelChoice | None = None
    editor: EditorModel | None = None
    """Needed where a choice is the editor's model."""


@dataclass(frozen=True)
class Case:
    """A task, with all that is known of it."""

    task: Task
    goal: Goal
    root: Path
    snapshot: Snapshot
    baseline: Baseline
    settings: Settings
    budget: Budget
    redactor: Redactor
    """Everything sent to a model goes through `redact`, and its reply through `restore`."""
    emit: Listener
    """Emitting `ModelCalled` also charges the budget."""
    models: Models | None = None
    checks: CheckContext | None = None
    """None where there is no workspace to look around in."""
    attempts: Sequence[Attempt] = ()
    """Oldest first."""
    hints: Sequence[str] = ()
    advise: "Callable[[Case], Awaitable[Sequence[str]]] | None" = None
    """Finds lessons, and what became of other edits here. A lesson counts as given once this returns it."""
    advice: Sequence[str] = ()


@dataclass(frozen=True)
class Hint:
    """What a proposer learned, for a model to read."""

    text: str


Proposals = AsyncGenerator[Candidate | Hint, Attempt | None]


class Proposer(Protocol):
    def applies(self, case: Case) -> bool: ...

    def propose(self, case: Case) -> Proposals:
        """Yield candidates until the loop has had enough. Each `yield` of one returns its attempt.

        If that passed and asks no question, the same behaviour is wanted with better quality.
        """
        ...
