"""The linters and the formatter, on each changed file."""

from assay.checkers.base import Checker
from assay.checks.context import CheckContext
from assay.checks.static.diagnostics import Job, judge_checkers
from assay.core.change import Change
from assay.core.finding import Finding
from assay.core.goal import Goal


async def _plan(checker: Checker, change: Change) -> Job:
    return Job(change, [path for path in change.paths if path.endswith((".py", ".pyi"))])


async def run(change: Change, goal: Goal, context: CheckContext) -> list[Finding]:
    return await judge_checkers(("lint", "format"), _plan, change, goal, context)
