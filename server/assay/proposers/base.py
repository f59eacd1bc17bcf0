"""What every proposer is given, and what it gives back."""

from collections import Counter
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from dataclasses import dataclass, field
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
    """The models that a run may ask."""

    first: ModelChoice
    stronger: ModelChoice | None = None
    editor: EditorModel | None = None
    """Needed where a choice is the editor's model."""
    without_tools: set[str] = field(default_factory=set[str])
    """The labels of those that turned out, in this run, not to work with tools."""
    overflows: Counter[str] = field(default_factory=Counter[str])
    """How often a prompt was too long for each."""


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

    @property
    def uses_tools(self) -> bool:
        if not (self.checks and (models := self.models)):
            return False
        return models.first.uses_tools(self.settings) and models.first.label not in models.without_tools


@dataclass(frozen=True)
class Hint:
    """What a proposer learned, for a model to read."""

    text: str


@dataclass(frozen=True)
class GaveUp(Hint):
    """Why a proposer has no more to offer, as a clause. If no other has, the report says so."""


Proposals = AsyncGenerator[Candidate | Hint, Attempt | None]


class Proposer(Protocol):
    def applies(self, case: Case) -> bool: ...

    def propose(self, case: Case) -> Proposals:
        """Yield candidates until the loop has had enough. Each `yield` of one returns its attempt.

        If that passed and asks no question, the same behaviour is wanted with better quality.
        """
        ...
