"""The rule for every checker: no new diagnostic, and none left that the goal was to clear."""

from collections.abc import Awaitable, Iterator
from dataclasses import replace

from assay.checks.context import CheckContext
from assay.core.change import Change
from assay.core.diagnostic import Diagnostic, difference
from assay.core.evidence import Diagnosed
from assay.core.finding import Finding, Location, fact, note, reject
from assay.core.goal import Goal
from assay.core.text import split_lines
from assay.core.wording import counted

Sides = tuple[list[Diagnostic], list[Diagnostic]]
"""In the base, and in the head."""


def judge_diagnostics(checker: str, sides: Sides, change: Change, goal: Goal) -> Iterator[Finding]:
    moved = {file.old_path: file.path for file in change.files}
    before, after = [replace(found, path=moved.get(found.path, found.path)) for found in sides[0]], sides[1]
    removed = difference(before, after)
    for found in difference(after, before):
        place, source = Location(found.path, found.line), split_lines(change.head.text(found.path))
        if found.advisory:
            yield note("warning", f"{checker} warns: {found}", place, found)
        else:
            lines = (line.strip() for line in source[found.line - 1 : found.line])
            yield reject(
                "new-diagnostic", "\n  ".join([f"New {checker} finding: {found}", *lines]), place, found
            )
    for found in difference([fault for fault in goal.must_clear if fault.source == checker], removed):
        yield reject("not-cleared", f"Still there: {found}", Location(found.path, found.line), found)
    yield fact(Diagnosed(tuple(before), tuple(after), tuple(removed)))


async def timed(checker: str, work: Awaitable[Sides], context: CheckContext) -> Sides:
    def summarise(sides: Sides) -> str:
        return counted(len(difference(sides[1], sides[0])), "new finding")

    return await context.tester.timed(checker, work, summarise)
