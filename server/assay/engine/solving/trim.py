"""Trimming an edit that passed: what it changes beyond its focus stays only if the goal needs that."""

from dataclasses import replace

from assay.core.change import Change
from assay.core.events import Noticed
from assay.core.evidence import Attempt, Evidence
from assay.engine.run import Run
from assay.engine.verification.projects import verify_change
from assay.proposers.autofix import apply_safe_fixes
from assay.proposers.base import Case
from assay.syntax.places import revert, unasked_places


async def trim(run: Run, case: Case, best: Attempt) -> Attempt:
    """Revert each place that was not asked for, one at a time, and keep the smaller edit if it is as good."""
    if case.goal.confined or case.goal.is_wide or case.task.earlier or not best.evidence.passed:
        return best
    change = Change.of(case.snapshot, best.candidate.texts)
    for place in unasked_places(change, case.goal):
        if place not in unasked_places(change, case.goal):  # It went with a place that was reverted earlier.
            continue
        texts = {**best.candidate.texts, place.path: revert(change, place)}
        trimmed = await apply_safe_fixes(case, replace(best.candidate, texts=texts))
        smaller = Change.of(case.snapshot, trimmed.texts)
        evidence = await verify_change(run, smaller, case.goal)
        if _is_as_good(evidence, best.evidence):
            case.emit(Noticed(f"The model also changed {place}. No check needs that, so it was left out."))
            best, change = Attempt(trimmed, evidence), smaller
    return best


def _is_as_good(smaller: Evidence, larger: Evidence) -> bool:
    lost_its_proof = larger.proven and not smaller.proven
    return smaller.passed and not lost_its_proof and set(smaller.tested.cured) >= set(larger.tested.cured)
