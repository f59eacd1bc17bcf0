"""The loop: propose, verify, send the evidence back."""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass, replace
from typing import Protocol

from assay.core.errors import InputError, ModelError
from assay.core.events import Noticed
from assay.core.evidence import GOOD_QUALITY, Attempt
from assay.core.task import Candidate
from assay.proposers.base import Case, GaveUp, Hint, Proposals, Proposer

_STUCK = 3
"""Repeats in a row. A model is asked in another way after each, so by then it has had its chances."""


class Judge(Protocol):
    async def verify(self, candidate: Candidate) -> Attempt: ...

    async def review(self, attempt: Attempt) -> Attempt: ...


@dataclass(frozen=True)
class Tried:
    attempts: Sequence[Attempt]
    stopped: str | None
    """Why the loop ended early."""


async def run_loop(case: Case, proposers: Sequence[Proposer], judge: Judge) -> Tried:
    attempts: list[Attempt] = []
    hints: list[Hint] = []
    deadline = asyncio.timeout(case.budget.seconds_left)
    try:
        async with deadline:
            await _loop(case, proposers, judge, attempts, hints)
    except TimeoutError:
        if not deadline.expired():
            raise
    except ModelError as error:
        if not (best_of(attempts) or any(a.candidate.by_model and a.candidate.texts for a in attempts)):
            raise
        case.emit(Noticed(str(error)))
        return Tried(attempts, str(error).removesuffix("."))
    stuck = "the model kept giving the same edit" if _is_stuck(case, attempts) else None
    gave_up = next((hint.text for hint in reversed(hints) if isinstance(hint, GaveUp)), None)
    return Tried(attempts, stuck or gave_up or case.budget.exhausted())


async def _loop(
    case: Case, proposers: Sequence[Proposer], judge: Judge, attempts: list[Attempt], hints: list[Hint]
) -> None:
    """It fills `attempts` as it goes, so that running out of time loses none."""
    for proposer in proposers:
        known, attempt = (
            replace(case, attempts=tuple(attempts), hints=tuple(hint.text for hint in hints)),
            None,
        )
        with suppress(StopAsyncIteration):
            async with aclosing(proposer.propose(known)) as proposals:
                while True:
                    proposal = await _next(case, proposals, attempt)
                    if isinstance(proposal, Hint):
                        hints.append(proposal)
                        continue
                    attempts.append(await judge.verify(proposal))
                    attempt = attempts[-1] = await judge.review(attempts[-1])
                    if _is_over(case, attempts):
                        return


async def _next(case: Case, proposals: Proposals, attempt: Attempt | None) -> Candidate | Hint:
    """A fault in one proposer leaves the others their turn."""
    try:
        return await proposals.asend(attempt)
    except (StopAsyncIteration, InputError, ModelError):
        raise
    except Exception as error:
        case.emit(Noticed(f"One way of finding an edit ended in a fault of Assay's own: {error!r}."))
        raise StopAsyncIteration from error


def _is_over(case: Case, attempts: Sequence[Attempt]) -> bool:
    *earlier, last = attempts
    out_of_rounds = last.candidate.by_model and case.budget.rounds >= case.settings.max_rounds
    if out_of_rounds or any(attempt.settles for attempt in earlier) or _is_stuck(case, attempts):
        return True
    # An edit that needed no model stays free, and as small as it is. A model gets one round to polish.
    polish = (
        last.candidate.by_model and case.settings.feedback and (_is_poor(case, last) or _is_doubted(last))
    )
    return last.settles and not polish


def _is_stuck(case: Case, attempts: Sequence[Attempt]) -> bool:
    recent = attempts[-_STUCK:]
    return case.settings.feedback and len(recent) == _STUCK and all(attempt.repeat for attempt in recent)


def _is_poor(case: Case, attempt: Attempt) -> bool:
    """What was poor before is not the edit's to polish, unless that is the goal."""
    quality = attempt.evidence.quality
    if not quality or quality.score >= GOOD_QUALITY or not quality.findings:
        return False
    is_the_goal = case.goal.behaviour == "must stay" and not case.goal.renames
    return is_the_goal or quality.before is None or quality.score < quality.before


def _is_doubted(attempt: Attempt) -> bool:
    return bool(attempt.review and attempt.review.objects)


def best_of(attempts: Sequence[Attempt]) -> Attempt | None:
    """Of those that passed. Between equals, the first."""

    def worth(attempt: Attempt) -> tuple[int, ...]:
        evidence, asks = attempt.evidence, bool(attempt.candidate.question)
        score = evidence.quality.score if evidence.quality else 0
        return not asks, evidence.proven, attempt.is_pinned, attempt.settles, not _is_doubted(attempt), score

    return max((attempt for attempt in attempts if attempt.evidence.passed), key=worth, default=None)


def closest_of(attempts: Sequence[Attempt]) -> Attempt | None:
    """Where neither cures a test, what a model meant as a fix says more than a guess."""

    def closeness(attempt: Attempt) -> tuple[bool, int, bool, int]:
        evidence, tested = attempt.evidence, attempt.evidence.tested
        gain = len(tested.cured) - len(evidence.failing)
        return (
            bool(tested.run.results),
            gain,
            bool(tested.cured) or attempt.candidate.by_model,
            -len(evidence.objections),
        )

    return max((attempt for attempt in attempts if attempt.candidate.texts), key=closeness, default=None)
