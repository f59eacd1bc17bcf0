"""A gap where tests fail on both sides, and the change includes a file that git was told not to watch.

Such a file often holds the user's own set-up. The base lacks that, and the tests may fail there for no other reason.
"""

import asyncio

from assay.checks.context import CheckContext
from assay.core.change import Change
from assay.core.finding import Finding, Location, gap
from assay.core.goal import Goal
from assay.core.wording import listed
from assay.workspace.git import git_at
from assay.workspace.index import read_index


async def run(change: Change, goal: Goal, context: CheckContext) -> list[Finding]:
    failing = [test.id for test in context.found.tested.run.having("failed")]
    if not failing or len(change.files) < 2 or not (git := git_at(context.state.project.root)):
        return []
    unwatched = (await asyncio.to_thread(read_index, git)).unwatched
    if not (paths := [path for path in change.paths if path in unwatched]):
        return []
    reason = (
        f"{listed(failing)} failed without the change too, but perhaps only for lack of your edits to {listed(paths)}, "
        "which git was told not to watch (a file that git ignores stays on both sides)"
    )
    return [gap("no-baseline", reason, Location(paths[0]))]
