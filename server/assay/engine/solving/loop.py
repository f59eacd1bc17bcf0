"""The loop: propose, verify, send the evidence back."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import replace
from typing import Protocol

from assay.core.errors import InputError, ModelError
from assay.core.events import Noticed
from assay.core.evidence import GOOD_QUALITY, Attempt
from assay.core.task import Candidate
from assay.engine.solving.ranking import best_of, is_doubted
from assay.proposers.base import Case, GaveUp, Hint, Proposals, Proposer

_STUCK = 3
"""Repeats in a row. A model is asked in another way after each repeat, so by then it has had its chances."""


class Judge(Protocol):
    async def verify(self, candidate: Candidate) -> Attempt: ...

    async def review(self, attempt: Attempt) -> Attempt: ...


class Loop:
    def __init__(self, case: Case, proposers: Sequence[Proposer], judge: Judge) -> None:
        self._case, self._proposers, self._judge = case, proposers, judge
        self.attempts: list[Attempt] = []
        """Each is added as soon as it is verified, so that running out of time loses none."""
        self._hints: list[Hint] = []

    async def run(self) -> str | None:
        """Go on until a candidate settles the goal. If something else ended the loop, returns what, as a clause."""
        case, deadline = self._case, asyncio.timeout(self._case.budget.seconds_left)
        try:
            async with deadline, aclosing(self._candidates()) as candidates:
                async for candidate in candidates:
                    self.attempts.append(await self._judge.verify(candidate))
                    self.attempts[-1] = await self._judge.review(self.attempts[-1])
                    if self._is_over():
                        break
        except TimeoutError:
            if not deadline.expired():
                raise
        except ModelError as error:
            if not self._has_something_to_show():
                raise
            case.emit(Noticed(str(error)))
            return str(error).removesuffix(".")
        if self._is_stuck():
            return "the model kept giving the same edit"
        gave_up = [hint.text for hint in self._hints if isinstance(hint, GaveUp)]
        return gave_up[-1] if gave_up else case.budget.exhausted()

    async def _candidates(self) -> AsyncGenerator[Candidate]:
        """Each proposer's candidates in turn. A proposer is sent the attempt on its last before it makes its next."""
        for proposer in self._proposers:
            hints = tuple(hint.text for hint in self._hints)
            case = replace(self._case, attempts=tuple(self.attempts), hints=hints)
            last: Attempt | None = None
            async with aclosing(proposer.propose(case)) as proposals:
                while (proposal := await self._next(proposals, last)) is not None:
                    if isinstance(proposal, Hint):
                        self._hints.append(proposal)
                    else:
                        yield proposal
                        last = self.attempts[-1]

    async def _next(self, proposals: Proposals, last: Attempt | None) -> Candidate | Hint | None:
        """None ends this proposer's turn. So does a fault in it, which leaves the other proposers theirs."""
        try:
            return await proposals.asend(last)
        except StopAsyncIteration:
            return None
        except (InputError, ModelError):
            raise
        except Exception as error:  # noqa: BLE001
            self._case.emit(
                Noticed(f"One way of finding an edit ended in a fault of Assay's own: {error!r}.")
            )
            return None

    def _has_something_to_show(self) -> bool:
        from_model = any(attempt.candidate.by_model and attempt.candidate.texts for attempt in self.attempts)
        return from_model or best_of(self.attempts) is not None

    def _is_over(self) -> bool:
        case, (*earlier, last) = self._case, self.attempts
        out_of_rounds = last.candidate.by_model and case.budget.rounds >= case.settings.max_rounds
        was_the_polish = any(attempt.settles for attempt in earlier)
        if out_of_rounds or was_the_polish or self._is_stuck():
            return True
        # An edit that needed no model stays free, and as small as it is. A model gets one round to polish its edit.
        may_polish = last.candidate.by_model and case.settings.feedback
        return last.settles and not (may_polish and (_is_poor(case, last) or is_doubted(last)))

    def _is_stuck(self) -> bool:
        recent = self.attempts[-_STUCK:]
        return (
            self._case.settings.feedback
            and len(recent) == _STUCK
            and all(attempt.repeat for attempt in recent)
        )


def _is_poor(case: Case, attempt: Attempt) -> bool:
    """Code that was as poor before the edit is not the edit's to polish, unless quality is the goal."""
    quality = attempt.evidence.quality
    if not quality or quality.score >= GOOD_QUALITY or not quality.findings:
        return False
    is_the_goal = case.goal.behaviour == "must stay" and not case.goal.renames
    return is_the_goal or quality.before is None or quality.score < quality.before
