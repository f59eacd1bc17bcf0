"""The one rule for an edit that passes the tests: it is offered plainly only if there is no doubt about it.

Search tries thousands of edits, so passing the tests proves less of its edit than it would of a person's. `harm.py`
looks for a doubt by running the edit on other inputs, and `doubt_by_chance` by counting the checks that it passed. A
*certain* doubt discards the edit. Any other is put to the user as a question, unless they have answered it already.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from assay.core.question import LEAVE, Choice, Question
from assay.core.wording import counted
from assay.proposers.search.patch import Patch, describe_patch

_ENOUGH_CHECKS = 4


@dataclass(frozen=True)
class Decision:
    patch: Patch
    question: Question | None = None
    hint: str | None = None
    """What is in question, for a model to read."""
    chosen: bool = False
    """The user picked its behaviour."""


@dataclass(frozen=True)
class Doubt:
    question: str
    hint: str | None = None


def doubt_by_harm(patch: Patch, harm: str) -> Doubt:
    """`harm` is what the edit does, in words that follow "it"."""
    return Doubt(
        f"The best edit found passes the tests, but it {harm}. Is that right? If not, add a test of it.",
        f"Changing {describe_patch(patch)} passes the tests, but it {harm}. Do so only if that mends the cause.",
    )


def doubt_by_chance(patch: Patch, checks: int) -> Doubt | None:
    """`checks` counts the assertions and tests that the edit had to pass."""
    if checks >= _ENOUGH_CHECKS or not patch.far_fetched:
        return None
    return Doubt(
        f"The best edit found is an unlikely one, and may pass its {counted(checks, 'check')} by chance. "
        "Is it right? If not, add an assertion that it fails, and fix again."
    )


def with_doubt(decision: Decision, doubt: Doubt | None, answers: Sequence[str]) -> Decision:
    """An edit with a question is only a fallback, and a model is asked for a better one if there is a model."""
    keep = f"Yes: {describe_patch(decision.patch)}"
    if not doubt or decision.question or decision.chosen or keep in answers:
        return decision
    return Decision(decision.patch, Question(doubt.question, (Choice(keep), LEAVE)), doubt.hint)
