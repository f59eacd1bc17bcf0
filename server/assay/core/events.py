"""The one stream of events that a run emits. Progress and traces are its readers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from assay.core.report import Report, Round
from assay.core.task import Action

Purpose = Literal["edit", "tests", "explanation", "review", "lesson"]
StageName = Literal["analyse", "plan", "implement", "test", "diagnose", "refine", "retest", "submit"]


@dataclass(frozen=True)
class Started:
    action: Action
    target: str
    prompt: str


@dataclass(frozen=True)
class Stage:
    name: StageName
    detail: str
    """A phrase for a progress bar, such as "round 2: asking openai:gpt-5"."""


@dataclass(frozen=True)
class TestsProgressed(Stage):
    """It comes several times a second, so it is shown and not traced."""

    __test__ = False

    done: int
    total: int


@dataclass(frozen=True)
class Checked:
    check: str
    summary: str
    seconds: float
    candidates: int = 0
    """Those that it tried by a shortcut, and that the verifier will never see."""
    baseline: bool = False
    """It ran on the snapshot, and not on a candidate."""


@dataclass(frozen=True)
class ModelCalled:
    model: str
    instructions: str
    prompt: str
    reply: str
    input_tokens: int
    output_tokens: int
    cost: float | None
    seconds: float
    purpose: Purpose = "edit"
    cached_tokens: int = 0
    """The part of `input_tokens` that the provider had in its cache."""


@dataclass(frozen=True)
class ToolCalled:
    """A call that the model chose. What the engine runs by itself is `Checked`."""

    tool: str
    arguments: str
    """As the model wrote them, which is JSON if it wrote them well."""
    result: str
    ok: bool
    """False if the call was refused, or could not be made. Failing tests are a good call's result."""
    seconds: float


@dataclass(frozen=True)
class Judged:
    round: Round
    diff: str


@dataclass(frozen=True)
class Noticed:
    """Something the user should know. It goes into the report's notes."""

    message: str


@dataclass(frozen=True)
class Finished:
    """The last event of every run that started, even a cancelled one."""

    report: Report


Event = Started | Stage | Checked | ModelCalled | ToolCalled | Judged | Noticed | Finished
Listener = Callable[[Event], None]
