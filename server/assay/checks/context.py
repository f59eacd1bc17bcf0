"""What a check is, and what it is given besides the change and the goal."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Protocol

from assay.checkers.registry import Checkers
from assay.core.change import Change
from assay.core.evidence import Evidence
from assay.core.finding import Finding
from assay.core.goal import Goal
from assay.core.settings import Settings
from assay.testing.state import WorkspaceState
from assay.testing.tester import Tester


@dataclass(frozen=True)
class CheckContext:
    tester: Tester
    checkers: Checkers
    thorough: bool = False
    """Go on past the first objection, for fuller feedback. The verdict is the same."""
    found: Evidence = field(default_factory=Evidence)
    """By the stages before this one."""

    @property
    def state(self) -> WorkspaceState:
        return self.tester.state

    @property
    def settings(self) -> Settings:
        return self.tester.settings


class CheckModule(Protocol):
    __name__: str

    async def run(self, change: Change, goal: Goal, context: CheckContext) -> Iterable[Finding]:
        """Raises CheckError if it cannot run, which gives a gap."""
        ...
