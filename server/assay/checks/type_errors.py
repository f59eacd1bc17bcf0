"""The type checkers, on each changed file and on those that use a name which changed or is gone."""

import asyncio

from assay.checkers.base import Checker
from assay.checks.context import CheckContext
from assay.checks.diagnostics import Sides, judge_diagnostics, timed
from assay.core.change import Change
from assay.core.diagnostic import difference
from assay.core.finding import Finding, note
from assay.core.goal import Goal
from assay.core.wording import counted
from assay.syntax.slicing import sliced
from assay.syntax.statement_diff import bound_names, source_diffs
from assay.workspace.import_index import ImportIndex, module_name

_MOST_USERS = 12


def _users(change: Change, paths: list[str], index: ImportIndex) -> list[str]:
    names = {
        name
        for source in source_diffs(change)
        for changed in source.everything
        if not changed.scope.in_function and not changed.new
        for name in bound_names(changed.node) | {changed.scope.name}
    }
    names |= {module_name(path) for path in paths if not change.head.has(path)}
    users = index.dependents(change.base, paths) if names else {}
    return sorted(path for path, words in users.items() if names & words and path not in paths)


async def _sides(
    checker: Checker, change: Change, goal: Goal, paths: list[str], context: CheckContext
) -> Sides:
    async def check(part: Change) -> Sides:
        before = await context.checkers.run(checker, part.base, paths)
        return before, await context.checkers.run(checker, part.head, paths)

    # Emptied functions would mislead other files, and could hide the diagnostic that is to go.
    alone = len(change.paths) == len(paths) == 1 and all(f.source != checker.name for f in goal.must_clear)
    sources = source_diffs(change)
    if alone and sources and (parts := await asyncio.to_thread(sliced, sources[0])):
        before, after = await check(
            Change.of(change.base.with_texts({paths[0]: parts[0]}), {paths[0]: parts[1]})
        )
        # What looks unused in a slice may not be, and only the whole file can say.
        if not any(found.rule.startswith("reportUnused") for found in difference(after, before)):
            return before, after
    return await check(change)


async def run(change: Change, goal: Goal, context: CheckContext) -> list[Finding]:
    paths = [path for path in change.paths if path.endswith((".py", ".pyi"))]
    users = await asyncio.to_thread(_users, change, paths, context.state.index)
    findings: list[Finding] = []
    for checker in context.checkers.of_kind("types"):
        checking = _sides(checker, change, goal, [*paths, *users[:_MOST_USERS]], context)
        findings += judge_diagnostics(
            checker.name, await timed(checker.name, checking, context), change, goal
        )
    if left_out := users[_MOST_USERS:]:
        findings.append(note("capped", f"Types were not checked in {counted(len(left_out), 'more file')}."))
    return findings
