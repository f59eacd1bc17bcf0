"""A project's steps, by who runs each: a warm worker, Assay's checkers, or a shell in the sandbox."""

from dataclasses import dataclass, field

from assay.workspace.steps.discovery import Role
from assay.workspace.steps.names import Naming
from assay.workspace.steps.task import Command
from assay.workspace.test_command import TestCommand


@dataclass(frozen=True)
class ProjectStep:
    """Commands that run in order, and on the same files."""

    commands: tuple[Command, ...]
    role: Role
    origin: str = field(compare=False)
    required: bool = field(default=True, compare=False)
    """If not, it is only a note when it cannot run."""
    obstacle: str = field(default="", compare=False)
    """What keeps a warm worker from taking it."""
    naming: Naming = field(default="clear", compare=False)
    """That of its task."""

    def __str__(self) -> str:
        return "; ".join(map(str, self.commands))


@dataclass(frozen=True)
class Mention:
    """A step that does not run as written, for the doctor and the report."""

    what: str
    origin: str
    how: str


@dataclass(frozen=True)
class Steps:
    warm: TestCommand = field(default_factory=TestCommand)
    warm_step: ProjectStep | None = None
    """The warm command as the project wrote it, if it did."""
    as_written: tuple[ProjectStep, ...] = ()
    checkers: tuple[tuple[Command, str], ...] = ()
    """The commands that run a tool whose findings Assay reads, each with its origin."""
    hook_stages: frozenset[str] = frozenset()
    """Those that the project's tasks ask pre-commit for."""
    elsewhere: tuple[Mention, ...] = ()
    """Steps that another step or the hooks take care of."""
    passed_over: tuple[Mention, ...] = ()
    """Whole tasks that may test or lint come first, and then the chores inside the tasks that run."""
    other_work: tuple[str, ...] = ()
    """The tasks of which nothing suggests that they test or lint."""
    problems: tuple[str, ...] = ()
    """Each says which file's steps could not be found, and why."""


@dataclass(frozen=True)
class RunnerStep:
    """A step that runs tests, with the nearest thing to it that a warm worker could do."""

    step: ProjectStep
    command: TestCommand

    @property
    def can_be_warm(self) -> bool:
        return not self.step.obstacle
