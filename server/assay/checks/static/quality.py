"""The quality of the changed functions, before and after. It rejects only where the goal is to raise it."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import replace

from assay.checkers.quality import scorer
from assay.checks.context import CheckContext
from assay.core.change import Change
from assay.core.errors import CheckError
from assay.core.evidence import Diagnosed, Quality
from assay.core.finding import Finding, fact, note, reject
from assay.core.goal import Goal
from assay.syntax.statement_diff import SourceDiff, source_diffs
from assay.syntax.symbols import functions

_NUMBER = re.compile(r"\d+")


async def _score(source: SourceDiff, goal: Goal, diagnosed: Sequence[Diagnosed]) -> Quality:
    names = source.functions | {t.name for t in goal.focus[:1] if t.path == source.path and t.name}
    if not names & {function.name for function in functions(source.new)}:
        names = {""}
    new = (await scorer(source.path, source.new, [f for one in diagnosed for f in one.after], names))(names)
    if not (new.findings or goal.focus):
        return new
    old = (await scorer(source.path, source.old, [f for one in diagnosed for f in one.before], names))(names)
    if goal.behaviour == "must stay":
        return replace(new, before=old.score)
    # Only what the edit adds is worth polishing.
    known = {_NUMBER.sub("", finding) for finding in old.findings}
    return Quality(new.score, tuple(f for f in new.findings if _NUMBER.sub("", f) not in known), old.score)


async def run(change: Change, goal: Goal, context: CheckContext) -> list[Finding]:
    diagnosed = context.found.data(Diagnosed)
    try:
        sources = [source for source in source_diffs(change) if source.new]
        scores = await asyncio.gather(*(_score(source, goal, diagnosed) for source in sources))
    except CheckError as error:
        if goal.quality_above is not None:
            raise
        return [note("did-not-run", f"Quality was not scored: {error}")]
    if not (worst := min(scores, key=lambda quality: quality.score, default=None)):
        return []
    if goal.quality_above is None or worst.score > goal.quality_above:
        return [fact(worst)]
    summary = f"Quality did not rise: it was {goal.quality_above} and is {worst.score}."
    return [reject("no-better", "\n  ".join([summary, *worst.findings[:3]]), data=worst)]
