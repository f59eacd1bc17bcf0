"""What is wrong with a session's file, with no edit in view."""

from dataclasses import replace

from assay.checkers.pyright import Pyright
from assay.checkers.ruff import TextLinter
from assay.core.diagnostic import Diagnostic
from assay.core.results import TestRun
from assay.engine.session import Session
from assay.testing.baseline import GRACE
from assay.testing.selection import Reach, has_many_tests


async def lint(session: Session) -> list[Diagnostic]:
    linter = TextLinter.of(session.project, session.settings, session.snapshot, session.path)
    found = await linter.violations(session.path, session.snapshot.text(session.path), named=False)
    return [violation.diagnostic for violation in found]


async def typecheck(session: Session) -> list[Diagnostic]:
    """By pyright alone, the one type checker that keeps up with typing."""
    checkers, paths = (await session.checks()).checkers, [session.path]
    found = next((c for c in checkers.of(session.snapshot, paths) if isinstance(c, Pyright)), None)
    checker = checkers.pyright if found and found.missing else found
    return await checkers.examine(checker, session.snapshot, paths) if checker else []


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
