"""What is wrong with a session's file, with no edit in view."""

from dataclasses import replace

from assay.checkers.pyright import Pyright, is_certain
from assay.checkers.ruff import TextLinter
from assay.core.diagnostic import Diagnostic
from assay.core.results import TestRun
from assay.engine.session import Session
from assay.testing.baseline import survey_tests
from assay.testing.reach import Reach


async def lint(session: Session) -> list[Diagnostic]:
    """Ruff's findings. If the project has chosen another linter, only the likely bugs."""
    linter = TextLinter.of(session.project, session.settings, session.snapshot, session.path)
    found = await linter.violations(session.path, session.snapshot.text(session.path), named=False)
    return [
        violation.diagnostic for violation in found if not (linter.spare and violation.diagnostic.advisory)
    ]


async def typecheck(session: Session) -> list[Diagnostic]:
    """Pyright's findings, since no other keeps up with typing. If the project chose another, only certain bugs."""
    checkers, paths = (await session.checks()).checkers, [session.path]
    every = checkers.of(session.snapshot, paths)
    found = next((c for c in every if isinstance(c, Pyright)), None)
    checker = checkers.pyright if found and found.missing else found
    if not checker:
        return []
    errors = await checkers.examine(checker, session.snapshot, paths)
    # The project's choice stands even where that tool is not installed.
    has_another = any(c.chosen and c.kind == checker.kind and not isinstance(c, Pyright) for c in every)
    is_unwanted = has_another and not (found and found.chosen)
    return [error for error in errors if not is_unwanted or is_certain(error)]


async def run_tests(session: Session, budget: float | None = None, reach: Reach | None = None) -> TestRun:
    """The tests that use the file or `reach`, and those that the map has not seen pass, but no flaky ones."""
    file, tester = frozenset([session.path]), (await session.checks(budget)).tester
    survey = await survey_tests(tester, session.snapshot, reach or Reach(file, wide=file), "complete")
    return replace(survey.run, results={k: v for k, v in survey.run.results.items() if k not in survey.flaky})
