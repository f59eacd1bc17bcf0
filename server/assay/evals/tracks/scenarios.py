"""The behavioural scenarios, as tasks."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

from assay.evals.arms import require_via
from assay.evals.behavioural import Scenario, run_scenario
from assay.evals.harness import Harness, flags_of
from assay.evals.results import Arm, Grade


@dataclass(frozen=True)
class ScenarioTask:
    scenario: Scenario

    @property
    def id(self) -> str:
        return self.scenario.id

    @property
    def category(self) -> str:
        return self.scenario.category

    def check(self, arm: Arm) -> None:
        require_via(arm, "behavioural", "engine")

    async def attempt(self, harness: Harness, arm: Arm) -> Grade:
        async with harness.workspace() as root:
            result = await run_scenario(self.scenario, harness.engine, root, flags_of(arm))
        return Grade(
            success=result.passed,
            passed=sum(result.checks.values()),
            total=len(result.checks),
            checks=result.checks,
            failures=[check for check, passed in result.checks.items() if not passed][:5],
            edit=result.report.diff if result.report else "",
            report=result.report and result.report.model_dump(mode="json"),
            error=result.refusal or None,
        )


def identity(scenarios: Sequence[Scenario]) -> str:
    """A digest of all that decides a result, which a scenario's description does not.

    Stored evals hold it, and it goes by `repr`. So renaming a class or field in it would stop them being resumed.
    """
    parts = [
        (s.id, s.state, s.request, s.path, s.writes_tests, s.choose, s.checks, s.hidden, s.bugs)
        for s in scenarios
    ]
    return f"scenarios {hashlib.sha256(ascii(parts).encode()).hexdigest()}"
