"""The outcome of a run, as every front end gives it. Fields may be added, but never removed."""

from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel

from assay.core.finding import Level
from assay.core.task import Action
from assay.core.wording import counted

Verdict = Literal["verified", "unproven", "failed", "question", "clean"]


class TestCounts(BaseModel):
    __test__ = False

    total: int = 0
    """The tests of the suite, as far as they are known."""
    ran: int = 0
    """Those that passed or failed in a run for this verdict."""
    passed: int = 0
    failed: int = 0
    reused: int = 0
    """Those that did not run, because their stored results still hold."""
    stopped: bool = False
    """The run ended at its first new failure, so more may fail."""


class Round(BaseModel):
    """One candidate that went through the verifier."""

    proposer: str | None
    approach: str
    passed: bool
    objections: list[str]
    quality: int | None
    seconds: float
    """From the start of the run to this candidate's verdict."""
    tokens: int
    """Likewise, the tokens used so far."""


class Review(BaseModel):
    """A model's opinion of an edit that passed, each score from 1 to 5. It is no evidence."""

    fit: int
    scope: int
    clarity: int
    comment: str = ""
    model: str
    label: Literal["model-labelled"] = "model-labelled"

    @property
    def scores(self) -> str:
        return f"fit {self.fit}, scope {self.scope}, clarity {self.clarity} of 5"

    @property
    def objects(self) -> bool:
        return min(self.fit, self.scope) <= 2


class Survivor(BaseModel):
    """A seeded bug that no test notices."""

    path: str
    line: int
    """In the new text."""
    change: str
    input: str | None = None
    """A call that tells it from the real code, if one was found."""
    message: str = ""

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.message}"


class Strength(BaseModel):
    """Whether the tests would notice a bug in the changed lines. It has no bearing on the verdict."""

    mutants: int = 0
    """Those that were tried: the sum of the caught, the timeouts, the equivalent and the survivors."""
    caught: int = 0
    pinned: bool = False
    """Mutants ran, every one was tried, and none is a survivor."""
    survivors: list[Survivor] = []
    timeouts: int = 0
    """Those under which a test did not finish."""
    equivalent: int = 0
    """Those that no test noticed, but that did the same as the real code on every input that was tried."""
    untested: int = 0
    """Those whose tests failed even with no mutant, when run apart from the others."""
    cut_short: bool = False

    @property
    def summary(self) -> str:
        if not (self.mutants or self.untested or self.cut_short):
            return "not pinned: there is no changed line to seed a bug in"
        parts = {
            f"the tests caught {self.caught} of {counted(self.mutants, 'seeded bug')}": True,
            f"{self.timeouts} timed out": self.timeouts,
            f"{self.equivalent} made no difference on any input": self.equivalent,
            f"{self.untested} more could not be tried, as their tests do not pass alone": self.untested,
            "the rest did not fit in strength_budget": self.cut_short,
        }
        return f"{'pinned' if self.pinned else 'not pinned'}: " + "; ".join(p for p in parts if parts[p])


class ReportedFinding(BaseModel):
    check: str
    code: str
    level: Level
    message: str
    path: str | None = None
    line: int | None = None
    data: dict[str, Any] = {}


class Report(BaseModel):
    verdict: Verdict
    message: str
    diff: str = ""
    proposer: str | None = None
    iterations: int = 0
    candidates: int = 0
    model_calls: int = 0
    tokens: int = 0
    seconds: float = 0.0
    quality: int | None = None
    tests: TestCounts = TestCounts()
    trace_id: str

    action: Action | None = None
    target: str | None = None
    choices: list[str] = []
    best_attempt: str = ""
    """For `failed`, the diff of the candidate that came closest."""
    gaps: list[str] = []
    """For `unproven`, what is missing from the proof."""
    unfinished: int = 0
    """For `unproven`, the chosen tests that the budget left no time for."""
    unloaded: int = 0
    """For `unproven`, the test files that it left no time even to load. There may be more."""
    fixed_tests: list[str] = []
    reproduced: list[str] = []
    """The edit's own tests that fail on the old code, and pass on the new."""
    failing_tests: list[str] = []
    """The tests that were run and still fail."""
    diagnostics_gone: list[str] = []
    quality_before: int | None = None
    inputs_agreed: int | None = None
    """For refine, the inputs on which the old and the new code did the same."""
    speedup: float | None = None
    """For a request for speed, the old time divided by the new."""
    strength: Strength | None = None
    """For an edit whose tests pass, unless it was not asked for."""
    review: Review | None = None
    lessons: list[str] = []
    """Those that the model was given."""
    selection: str = ""
    whole_suite: str = ""
    """Why every test had to run, if so."""
    rounds: list[Round] = []
    model: str | None = None
    cost: float | None = 0.0
    """In US dollars; None if the model's price is not known."""
    sandbox: str | None = None
    needs: list[str] = []
    """Ports, sockets and variables that blocked tests need, on which the user has not yet been asked."""
    notes: list[str] = []
    findings: list[ReportedFinding] = []
    """Each objection, gap and note of the checks, with its kind and its place."""


@dataclass(frozen=True)
class SetUpItem:
    topic: str
    ok: bool
    detail: str
    cure: str = ""
