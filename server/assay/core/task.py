"""What was asked for, and what a proposer offers in answer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from assay.core.question import Answers, Question
from assay.core.roles import is_test_file
from assay.core.snapshot import Stamp

Action = Literal["fix", "generate", "refine", "verify", "check"]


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
    tests: tuple[str, ...] = ()
    """With no file, start from these failing tests, and not from all."""
    continues: str | None = None
    """Go on from the edit of the run with this trace id, or of the latest for "last". The prompt is a remark on it."""
    chosen: Answers = ()
    """What `answer` means. The engine fills it in."""


@dataclass(frozen=True)
class CheckRequest:
    """Which change to judge. By default, the working tree against HEAD."""

    base: str | None = None
    """Judge all since HEAD parted from this revision."""
    staged: bool = False
    index_file: str | None = None
    """Where git keeps the index, if it was told of another place."""
    commit: str | None = None
    """Judge against exactly this commit."""
    earlier: Mapping[str, str | None] = field(default_factory=dict[str, str | None])
    """Work that was uncommitted before, and so belongs to the base: a copy of each file, or None if it was gone."""
    uncopied: Mapping[str, Stamp] | None = None
    """More such work, too private or too large to copy, with how each file stood. None if nobody looked."""
    strength: bool = False
    thorough: bool = False
    """Go on past the first failure."""
    everything: bool = False
    """Run every test, reuse nothing, and go on past the first failure."""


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
class EarlierEdit:
    """What a task goes on from."""

    texts: Mapping[str, str | None]
    """Empty if the user has taken it."""
    diff: str
    evidence: str
    remark: str


@dataclass(frozen=True)
class Task:
    action: Action
    targets: tuple[Target, ...]
    """What may be edited, likeliest first. Imports, and new definitions that a target uses, may be added."""
    prompt: str = ""
    answers: Answers = ()
    suspects: tuple[Target, ...] = ()
    """Where Assay chose the targets: every guess, likeliest first."""
    anywhere: bool = False
    """The user named no file."""
    earlier: EarlierEdit | None = None
    likelihoods: tuple[float, ...] = ()
    """Where failing tests ranked the suspects: the score of each, as a share of the best."""

    @property
    def target(self) -> Target:
        return self.targets[0]


@dataclass(frozen=True)
class Candidate:
    """The whole new text of each file that would change. None deletes the file."""

    texts: Mapping[str, str | None] = field(default_factory=dict[str, str | None])
    proposer: str | None = None
    """None for an edit that was handed in."""
    approach: str = ""
    """A few words on how it was made, for the report."""
    defect: str | None = None
    """Why a reply gave no usable edit. Such a candidate is rejected without a check."""
    left_out: tuple[str, ...] = ()
    """Functions that the reply rewrote too, and that the task does not let it change."""
    question: Question | None = None
    by_model: bool = False
    """It cost a round, so it earns full feedback, a review and a second try at quality."""
    by_trial: bool = False
    """It was picked among many for passing the tests, so it is only as good as they are."""


def is_about_tests(targets: Sequence[Target]) -> bool:
    """Whether the user made a test the target."""
    return any(
        is_test_file(t.path) or (t.name or "").rpartition(".")[2].startswith("test_") for t in targets[:1]
    )
