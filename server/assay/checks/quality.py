"""The quality of the changed functions, before and after. It rejects only where the goal is to raise it."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from assay.checkers.quality import scorer
from assay.checks.context import CheckContext
from assay.core.change import Change
from assay.core.evidence import Diagnosed, Quality
from assay.core.finding import Finding, fact, reject
from assay.core.goal import Goal
from assay.syntax.statement_diff import SourceDiff, source_diffs
from assay.syntax.symbols import functions


async def _score(source: SourceDiff, goal: Goal, diagnosed: Sequence[Diagnosed]) -> Quality:
    names = source.functions | {t.name for t in goal.focus[:1] if t.path == source.path and t.name}
    if not names & {function.name for function in functions(source.new)}:
        names = {""}
    before, after = await asyncio.gather(
        scorer(source.path, source.old, [found for one in diagnosed for found in one.before]),
        scorer(source.path, source.new, [found for one in diagnosed for found in one.after]),
    )
    return replace(after(names), before=before(names).score)


async def run(change: Change, goal: Goal, context: CheckContext) -> list[Finding]:
    diagnosed = context.found.data(Diagnosed)
    scores = [await _score(source, goal, diagnosed) for source in source_diffs(change) if source.new]
    if not (worst := min(scores, key=lambda quality: quality.score, default=None)):
        return []
    if goal.quality_above is None or worst.score > goal.quality_above:
        return [fact(worst)]
    summary = f"Quality did not rise: it was {goal.quality_above} and is {worst.score}."
    return [reject("no-better", "\n  ".join([summary, *worst.findings[:3]]), data=worst)]
