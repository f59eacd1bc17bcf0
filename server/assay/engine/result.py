"""How the work on a request ended."""

from dataclasses import dataclass, field

from assay.core.change import Change
from assay.core.evidence import Attempt, Baseline, Evidence
from assay.core.finding import gap
from assay.core.goal import Goal
from assay.core.question import Question
from assay.core.report import Strength
from assay.core.task import Task


@dataclass(frozen=True)
class Result:
    task: Task | None
    baseline: Baseline = field(default_factory=Baseline)
    goal: Goal = field(default_factory=Goal)
    attempt: Attempt | None = None
    """The one that passed, or else the one that came closest."""
    message: str = ""
    """With no attempt that passed, it says why."""
    question: Question | None = None
    nothing_to_do: bool = False
    change: Change | None = None
    """One that was handed in. It is reported on, and is no edit for Assay to make."""
    strength: Strength | None = None
    """Where it is of other code than the edit's."""

    @property
    def winner(self) -> Attempt | None:
        return self.attempt if self.attempt and self.attempt.evidence.passed else None

    @property
    def evidence(self) -> Evidence:
        if self.nothing_to_do:
            return Evidence(tuple(gap("not-seen", reason) for reason in self.baseline.gaps))
        return self.attempt.evidence if self.attempt else Evidence.refusal("")
