"""What is wrong with a session's file, with no edit in view."""

from dataclasses import replace

from assay.checkers import ruff
from assay.core.diagnostic import Diagnostic
from assay.core.results import TestRun
from assay.engine.session import Session
from assay.testing.baseline import GRACE
from assay.testing.selection import Reach, has_many_tests


async def lint(session: Session) -> list[Diagnostic]:
    return await ruff.lint(session.root, session.path, session.snapshot.text(session.path), named=False)


async def typecheck(session: Session) -> list[Diagnostic]:
    return await (await session.checks()).checkers.diagnose("types", session.snapshot, [session.path])


async def run_tests(session: Session, budget: float | None = None) -> TestRun:
    """The tests that the file could affect. Flaky ones are left out."""
    file, tester = frozenset([session.path]), (await session.checks(budget)).tester
    survey = await tester.survey(session.snapshot, Reach(file, wide=file), complete=True)
    return replace(survey.run, results={k: v for k, v in survey.run.results.items() if k not in survey.flaky})


def would_gain_from_map(session: Session, run: TestRun) -> bool:
    """A suite that is simply run whole needs none. `run` comes from `run_tests`."""
    slow = sum(result.seconds for result in run.results.values()) > GRACE
    return (
        slow
        or len(run.results) < len(run.collected)
        or has_many_tests(session.snapshot, session.project.prefix)
    )
