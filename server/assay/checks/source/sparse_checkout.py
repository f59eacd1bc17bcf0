"""A gap for the files outside a sparse checkout that could not be read from git. Any of them may be a test."""

import asyncio

from assay.checks.context import CheckContext
from assay.core.change import Change
from assay.core.finding import Finding, gap
from assay.core.goal import Goal
from assay.core.wording import listed
from assay.workspace.sparse import left_out


async def run(change: Change, goal: Goal, context: CheckContext) -> list[Finding]:
    project = context.state.project
    missing = (await asyncio.to_thread(left_out, project.root)).missing
    needed = [path for path in missing if path.startswith(project.prefix) and change.head.role(path) != "doc"]
    if not needed or len(change.having("doc")) == len(change.files):
        return []
    reason = f"the sparse checkout leaves out {listed(needed)}, which could not be read from git"
    return [gap("sparse-checkout", f"{reason} (`git sparse-checkout add` brings a folder in)")]
