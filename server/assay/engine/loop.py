"""The loop: propose, verify, feed the evidence back."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Sequence
from contextlib import aclosing
from dataclasses import replace

from assay.checks.verify import Verifier
from assay.core.errors import ModelError
from assay.core.events import Noticed, Stage
from assay.core.evidence import GOOD_QUALITY, Attempt, Evidence
from assay.core.report import Review
from assay.core.task import Candidate
from assay.core.text import split_lines
from assay.engine.history import Recall
from assay.engine.minimize import judge_widely
from assay.engine.run import Run, diff_of
from assay.proposers.autofix import apply_safe_fixes
from assay.proposers.base import Case, Proposer
from assay.testing.baseline import Tester

_STUCK = 3
"""Repeats in a row. The agent changes its approach after each, so by then it has tried its others."""
_REJECTED_BEFORE = "The user has rejected this very edit before. Find another."

Reviewer = Callable[[str], Awaitable[Review | None]]
"""A model's opinion of a diff."""


def _essence(candidate: Candidate) -> Hashable:
    def code(text: str) -> tuple[str, ...]:
        return tuple(line.rstrip() for line in split_lines(text) if line.strip())

    return candidate.defect, frozenset((path, code(text)) for path, text in candidate.texts.items())


def _is_doubted(attempt: Attempt) -> bool:
    return bool(attempt.review and attempt.review.objects)


def _worth(attempt: Attempt) -> tuple[bool, bool, bool, int]:
    evidence, asks = attempt.evidence, attempt.candidate.question
    return (
        not asks,
        evidence.proven,
        not _is_doubted(attempt),
        evidence.quality.score if evidence.quality else 0,
    )


class Loop:
    def __init__(
        self, run: Run, case: Case, tester: Tester, recall: Recall, reviewer: Reviewer | None
    ) -> None:
        self._run, self._case, self._tester, self._recall, self._reviewer = (
            run,
            case,
            tester,
            recall,
            reviewer,
        )
        self._seen: dict[Hashable, Attempt] = {}
        self._polished = False
        self.best: Attempt | None = None
        """A candidate that passes is only ever given up for a better one."""
        self.stopped: str | None = None
        """Why the loop ended early."""

    async def solve(self, proposers: Sequence[Proposer]) -> None:
        deadline = asyncio.timeout(self._run.budget.seconds_left)
        try:
            async with deadline:
                for proposer in proposers:
                    if await self._exhaust(proposer):
                        return
        except TimeoutError:
            if not deadline.expired():
                raise
        except ModelError as error:
            if not self.best:
                raise
            self._run.emit(Noticed(str(error)))
        finally:
            self.stopped = self.stopped or self._run.budget.exhausted()

    async def _exhaust(self, proposer: Proposer) -> bool:
        """Returns whether the loop is over."""
        async with aclosing(proposer.propose(self._case)) as candidates:
            async for candidate in candidates:
                attempt = await self._judge(candidate)
                if attempt.evidence.passed:
                    attempt = await self._keep_if_best(attempt)
                if self._is_over(attempt):
                    return True
                if candidate.proposer == "agent" and attempt.evidence.objections:
                    self._run.emit(Stage("diagnose", attempt.evidence.objections[0].splitlines()[0]))
        return False

    async def _judge(self, candidate: Candidate) -> Attempt:
        run, case = self._run, self._case
        candidate = await apply_safe_fixes(case, candidate)
        if earlier := self._seen.get(essence := _essence(candidate)):
            again = replace(earlier.candidate, proposer=candidate.proposer, question=candidate.question)
            again = replace(again, approach=candidate.approach, counted=candidate.counted)
            attempt = replace(earlier, candidate=again, repeat=True)
        else:
            number = run.budget.rounds + (not candidate.counted)
            what = f"round {number}" if candidate.proposer == "agent" else candidate.approach
            run.emit(Stage("retest" if number > 1 else "test", f"{what}: checking the edit"))
            attempt = self._seen[essence] = await self._verified(candidate)
        case.attempts.append(attempt)
        run.record(case.snapshot, attempt)
        return attempt

    async def _verified(self, candidate: Candidate) -> Attempt:
        case = self._case
        if candidate.roams:
            attempt = await judge_widely(self._tester, case, candidate)
        else:
            verifier = Verifier(self._tester, case.snapshot, case.task, case.baseline)
            attempt = Attempt(candidate, await verifier.verify(candidate, candidate.proposer == "agent"))
        if attempt.evidence.passed and self._recall.was_rejected(diff_of(case.snapshot, attempt.candidate)):
            return replace(attempt, evidence=Evidence((_REJECTED_BEFORE,)))
        return attempt

    async def _keep_if_best(self, attempt: Attempt) -> Attempt:
        """A review only ranks candidates that passed, and losing it never loses the edit."""
        best, self.best = self.best, self.best or attempt
        by_agent = attempt.candidate.proposer == "agent" and not attempt.repeat
        if self._reviewer and by_agent and not self._run.budget.exhausted():
            review = await self._reviewer(diff_of(self._case.snapshot, attempt.candidate))
            attempt = self._case.attempts[-1] = replace(attempt, review=review)
        if not best or (_worth(attempt) > _worth(best) and not (attempt.repeat and _is_doubted(best))):
            self.best = attempt
        return attempt

    def _is_over(self, attempt: Attempt) -> bool:
        run, recent = self._run, self._case.attempts[-_STUCK:]
        by_agent = attempt.candidate.proposer == "agent"
        if self._polished or (by_agent and run.budget.rounds >= run.settings.max_rounds):
            return True
        if attempt.evidence.passed and not attempt.candidate.question:
            poor = attempt.evidence.quality and attempt.evidence.quality.score < GOOD_QUALITY
            # An edit that needed no model stays free, and as small as it is.
            self._polished = bool(poor or _is_doubted(attempt)) and by_agent and run.settings.feedback
            return not self._polished
        if run.settings.feedback and len(recent) == _STUCK and all(tried.repeat for tried in recent):
            self.stopped = "the model kept giving the same edit"
        return bool(self.stopped)
