"""A local stand-in for GitHub Actions: a project's workflows, run in the sandbox as the last check."""

from assay.checks.context import CheckContext
from assay.core.change import Change
from assay.core.finding import Finding
from assay.core.goal import Goal


async def run(change: Change, goal: Goal, context: CheckContext) -> list[Finding]:
    if not context.settings.ci:
        return []
    from assay.checks.workflows.judging import (
        check_workflows,  # Few projects need it, and it is slow to load.
    )

    checking = check_workflows(context.tester, change.base, change.head)
    return (await context.tester.timed("ci", checking, lambda found: found[0]))[1]
