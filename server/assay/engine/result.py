"""How the work on a request ended. Everything inside the engine returns this, and `report.py` publishes it."""

from dataclasses import dataclass, field

from assay.core.change import Change
from assay.core.evidence import Baseline, Evidence
from assay.core.finding import gap
from assay.core.goal import Goal
from assay.core.question import Question
from assay.core.report import Review, Strength
from assay.core.task import Candidate, Task


@dataclass(frozen=True)
class Result:
    task: Task | None = None
    baseline: Baseline = field(default_factory=Baseline)
    goal: Goal = field(default_factory=Goal)
    candidate: Candidate | None = None
    """Assay's edit: the candidate that passed, or else the one that came closest."""
    handed_in: Change | None = None
    """Someone else's change, which is reported on and is not Assay's to make."""
    evidence: Evidence = field(default_factory=lambda: Evidence.refusal(""))
    """On the candidate, or on the change that was handed in. The default makes the verdict `failed`."""
    review: Review | None = None
    message: str = ""
    """If nothing passed, it says why."""
    question: Question | None = None
    strength: Strength | None = None
    """For new tests, the strength of the code that they are for. An edit's own is in its evidence."""

    @classmethod
    def nothing_to_do(
        cls, message: str, task: Task | None = None, baseline: Baseline | None = None
    ) -> "Result":
        """The verdict is `clean`, or `unproven` if some check of the baseline could not be made."""
        baseline = baseline or Baseline()
        evidence = Evidence(tuple(gap("not-seen", reason) for reason in baseline.gaps))
        return cls(task, baseline, evidence=evidence, message=message)

    @property
    def passed(self) -> bool:
        """There is an edit or a handed-in change, and no check rejected it."""
        return bool(self.candidate or self.handed_in) and self.evidence.passed

    @property
    def needs_no_edit(self) -> bool:
        return self.evidence.passed and not self.passed

    @property
    def edit(self) -> Candidate | None:
        """The candidate, if it passed."""
        return self.candidate if self.passed else None
