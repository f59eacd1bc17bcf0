"""Putting a scenario through the engine, and grading how it ended."""

import asyncio
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from assay.core.errors import CheckError, InputError, ModelError
from assay.core.outcome import Outcome
from assay.core.report import Report
from assay.core.results import TestRun
from assay.core.task import Request
from assay.engine.actions.edit import edit
from assay.engine.actions.write_tests import write_tests
from assay.engine.engine import Engine
from assay.engine.session import Session
from assay.evals.behavioural.checkers import Grader
from assay.evals.behavioural.scenario import Ending, Scenario, Texts
from assay.evals.behavioural.staging import contents, lay_out
from assay.execution.suite import Plan, Suite


@dataclass(frozen=True)
class ScenarioResult:
    report: Report | None
    """The last one, with the cost of the question before it. None if the engine refused the request."""
    checks: dict[str, bool]
    """By each checker's line."""
    refusal: str = ""

    @property
    def passed(self) -> bool:
        return all(self.checks.values())


def grader(scenario: Scenario, ending: Ending, session: Session) -> Grader:
    """The files are laid over the session's snapshot, so hidden tests never touch the disk."""

    async def run_tests(texts: Texts) -> TestRun:
        tester, snapshot = (await session.checks()).tester, session.snapshot.with_texts(texts)
        return await tester.run(snapshot, Suite(), lambda cases: Plan([case.id for case in cases]))

    return Grader(scenario, ending, run_tests)


def _with_cost_of(first: Report, last: Report) -> Report:
    counts = ("iterations", "candidates", "model_calls", "tokens", "seconds")
    cost = None if first.cost is None or last.cost is None else first.cost + last.cost
    sums = {name: getattr(first, name) + getattr(last, name) for name in counts}
    lessons = list(dict.fromkeys([*first.lessons, *last.lessons]))
    return last.model_copy(update={**sums, "cost": cost, "lessons": lessons})


async def _converse(scenario: Scenario, session: Session) -> Ending:
    async def send(request: Request) -> Outcome:
        return await (write_tests if scenario.writes_tests else edit)(session, request)

    outcome = await send(scenario.request)
    report, asked = outcome.report, ""
    if report.verdict == "question":
        asked = "\n".join([report.message, *report.choices])
        if chosen := [choice for choice in report.choices if scenario.choose and scenario.choose in choice]:
            outcome = await send(replace(scenario.request, answer=chosen[0]))
            report = _with_cost_of(report, outcome.report)
    # A question may come with the likeliest edit, which no front end applies.
    changes = () if report.verdict == "question" else outcome.changes
    return Ending(report, {c.file.relative_to(session.root).as_posix(): c.new or "" for c in changes}, asked)


async def run_scenario(
    scenario: Scenario, engine: Engine, folder: Path, flags: Mapping[str, object]
) -> ScenarioResult:
    """`folder` must be empty. A model or a check that breaks raises its error, since that is no result."""
    root = folder.resolve()
    await asyncio.to_thread(lay_out, scenario.state, root)
    before = contents(root)
    session = engine.open(
        root / scenario.path if scenario.path else None,
        folder=root,
        buffers={root / path: text for path, text in scenario.state.buffers.items()},
        flags={"python": sys.executable, **flags},
    )
    try:
        ending = await _converse(scenario, session)
    except (ModelError, CheckError):
        raise
    except InputError as error:
        return ScenarioResult(None, {str(check): False for check in scenario.checks}, str(error))
    ending = replace(ending, written=frozenset(path for path, _ in before ^ contents(root)))
    judge = grader(scenario, ending, session)
    return ScenarioResult(ending.report, {str(check): await judge.passes(check) for check in scenario.checks})
