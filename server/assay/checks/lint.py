"""The linters, on each changed file."""

import asyncio
from functools import partial

from assay.checks.context import CheckContext
from assay.checks.diagnostics import judge_diagnostics, timed
from assay.core.change import Change
from assay.core.finding import Finding
from assay.core.goal import Goal


async def run(change: Change, goal: Goal, context: CheckContext) -> list[Finding]:
    paths = [path for path in change.paths if path.endswith((".py", ".pyi"))]
    findings: list[Finding] = []
    for checker in context.checkers.of_kind("lint"):
        lint = partial(context.checkers.run, checker, paths=paths)
        sides = await timed(checker.name, asyncio.gather(lint(change.base), lint(change.head)), context)
        findings += judge_diagnostics(checker.name, sides, change, goal)
    return findings
