"""What was asked for, and what a proposer offers in answer."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

Action = Literal["fix", "generate", "refine", "verify"]
ProposerName = Literal["autofix", "search", "agent"]
LEAVE = "Change nothing"
"""A choice that any question may offer."""
THEN = "; and then: "
"""Joins the answers to several questions in a row, since a request holds only one."""


def answers_in(answer: str | None) -> list[str]:
    return answer.split(THEN) if answer else []


@dataclass(frozen=True)
class Request:
    """A request as a front end has it. With no function and no lines, it is about the whole file."""

    action: Literal["fix", "generate", "refine"]
    function: str | None = None
    lines: tuple[int, int] | None = None
    """The first and last line of the cursor or selection, counted from 1."""
    prompt: str = ""
    answer: str | None = None
    """One of the choices of an earlier `question`."""
    rule: str | None = None
    """Fix the diagnostic with this code on those lines, even if tests fail there too."""


@dataclass(frozen=True)
class Target:
    """A place that may be edited. Lines count from 1, and `end` is included.

    - `function`: the function or method `name`, with its decorators.
    - `new`: new code goes after line `end` (0 in an empty file). `name` is set if it is known.
    - `file`: anything in the file. The lines are those of most interest.
    """

    kind: Literal["function", "new", "file"]
    path: str
    start: int
    end: int
    name: str | None = None

    def __str__(self) -> str:
        return f"{self.path}::{self.name}" if self.name else self.path


@dataclass(frozen=True)
class Task:
    action: Action
    targets: tuple[Target, ...]
    """What may be edited, likeliest first. Imports, and new definitions that a target uses, may be added."""
    prompt: str = ""
    answer: str | None = None

    @property
    def target(self) -> Target:
        return self.targets[0]


@dataclass(frozen=True)
class Question:
    """Different behaviours pass the checks, and only the user can say which is meant."""

    text: str
    choices: tuple[str, ...]
    """The behaviour of the candidate that carries the question comes first."""


@dataclass(frozen=True)
class Candidate:
    """The whole new text of each file that would change."""

    texts: Mapping[str, str] = field(default_factory=dict[str, str])
    proposer: ProposerName | None = None
    """None for an edit that was handed in."""
    approach: str = ""
    """A few words on how it was made, for the report."""
    defect: str | None = None
    """Why a reply gave no usable edit. Such a candidate is rejected without a check."""
    question: Question | None = None
    roams: bool = False
    """It was made with tools, and may reach beyond the targets as far as the task needs."""
    counted: bool = False
    """A tool has run tests on it, so its round is counted already."""
