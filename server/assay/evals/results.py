"""What an eval runs, and what it keeps. Stored fields may be added, but never removed."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

FORMAT = 1

Via = Literal["engine", "ide", "solve", "solve-no-tests", "reference", "empty"]
"""How a task reaches Assay. The last two skip it, and grade the known answer or no edit."""


class Arm(BaseModel):
    """One way of running every task."""

    model_config = ConfigDict(frozen=True)

    name: str
    settings: dict[str, Any] = {}
    via: Via = "engine"
    model: str | None = None
    """What the setting `model` came to, once the arm is resolved."""


class Grade(BaseModel):
    """How one run fared."""

    success: bool = False
    """Assay returned an edit that passed all the grading tests, or a scenario passed all its checkers."""
    plausible: bool | None = None
    """The edit passes the tests that Assay could see. None on a track that has no such tests."""
    passed: int = 0
    total: int = 0
    """The grading tests, on the code as the run left it; for a scenario, its checkers."""
    failures: list[str] = []
    """The first few of those that failed."""
    checks: dict[str, bool] = {}
    edit: str = ""
    """The edit that was graded, as a diff."""
    report: dict[str, Any] | None = None
    """Assay's report, whole."""
    error: str | None = None
    """Why the run or its grading did not finish."""


class EvalResult(Grade):
    format: int = FORMAT
    task: str
    arm: str
    trial: int
    category: str = ""
    finished: float = 0.0
    """Seconds since 1970."""

    @property
    def key(self) -> tuple[str, str, int]:
        return self.task, self.arm, self.trial

    def reported(self, field: str, default: Any = None) -> Any:
        return (self.report or {}).get(field, default)


def returns_edit(report: Mapping[str, Any]) -> bool:
    """A `question` carries its likeliest edit too, but the user has not been given it."""
    return report["verdict"] in ("verified", "unproven")
