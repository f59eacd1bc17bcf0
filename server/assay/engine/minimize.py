"""What an edit changes beyond its focus stays only if the goal needs it."""

from dataclasses import replace

from assay.checks.context import CheckContext
from assay.checks.verify import verify
from assay.core.change import Change
from assay.core.events import Noticed
from assay.core.evidence import Attempt, Evidence
from assay.proposers.autofix import apply_safe_fixes
from assay.proposers.base import Case
from assay.syntax.places import revert, unasked_places


def _is_as_good(evidence: Evidence, other: Evidence) -> bool:
    return (
        evidence.passed
        and evidence.proven >= other.proven
        and {*evidence.tested.cured} >= {*other.tested.cured}
    )


async def minimize(case: Case, checks: CheckContext, best: Attempt) -> Attempt:
    if case.goal.confined or case.goal.is_wide or case.task.earlier or not best.evidence.passed:
        return best
    change = Change.of(case.snapshot, best.candidate.texts)
    for place in unasked_places(change, case.goal):
        if place not in unasked_places(change, case.goal):
            continue
        texts = {**best.candidate.texts, place.path: revert(change, place)}
        fewer = await apply_safe_fixes(case, replace(best.candidate, texts=texts))
        smaller = Change.of(case.snapshot, fewer.texts)
        if _is_as_good(evidence := await verify(smaller, case.goal, checks), best.evidence):
            case.emit(Noticed(f"The model also changed {place}. No check needs that, so it was left out."))
            best, change = Attempt(fewer, evidence), smaller
    return best
