"""A task, and one trial of it under one arm."""

from dataclasses import dataclass
from typing import Protocol

from assay.evals.harness import Harness
from assay.evals.results import Arm, Grade


class EvalTask(Protocol):
    """Anything that can be tried and graded. It must survive pickling, to reach a cluster."""

    @property
    def id(self) -> str: ...

    @property
    def category(self) -> str: ...

    def check(self, arm: Arm) -> None:
        """Raise InputError if the task cannot be run under this arm."""

    async def attempt(self, harness: Harness, arm: Arm) -> Grade: ...


@dataclass(frozen=True)
class EvalJob:
    task: EvalTask
    arm: Arm
    trial: int
    """Counted from 1."""

    @property
    def key(self) -> tuple[str, str, int]:
        return self.task.id, self.arm.name, self.trial
