"""Guards reject what would pass the checks without doing the job. Each is a module with `findings`."""

import asyncio

from assay.checks.context import CheckContext
from assay.checks.policy import declined, evasion, scope, special_cases, tests
from assay.core.change import Change
from assay.core.events import Checked
from assay.core.finding import Finding
from assay.core.goal import Goal
from assay.workspace.import_index import ImportIndex

GUARDS = (tests, scope, evasion, special_cases, declined)


def findings(change: Change, goal: Goal, index: ImportIndex) -> list[Finding]:
    return [finding for guard in GUARDS for finding in guard.findings(change, goal, index)]


async def run(change: Change, goal: Goal, context: CheckContext) -> list[Finding]:
    found = await asyncio.to_thread(findings, change, goal, context.state.index)
    if objections := context.found.plus(found).objections:
        context.tester.emit(Checked("guards", objections[0], 0.0))
    return found
