"""Repair search as a proposer: follow the clues, then screen small edits, and offer the likeliest survivor."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from contextlib import aclosing, suppress
from itertools import islice

from assay.core.events import Checked, Stage
from assay.core.evidence import Attempt
from assay.core.task import Candidate
from assay.core.wording import counted
from assay.proposers.base import Case, Hint, Proposals
from assay.proposers.search.catalogue import Catalogue
from assay.proposers.search.clues import clued_candidates
from assay.proposers.search.doubts import Decision, doubt_by_chance, doubt_by_harm, with_doubt
from assay.proposers.search.harm import find_harm, takes_back_a_slip
from assay.proposers.search.line_scores import LineScores
from assay.proposers.search.patch import Patch, describe_patch
from assay.proposers.search.rivals import Rivals, compare_rivals
from assay.proposers.search.screening import Screener
from assay.proposers.search.stages import MARGIN, Stages
from assay.proposers.search.subject import SearchSubject, subject_of
from assay.testing.baseline import survey_tests
from assay.testing.reach import reach_of_targets
from assay.testing.tester import Tester
from assay.workspace.git import earlier_text

_MOST_VERIFIED = 5
"""Survivors that the verifier may reject before search gives up."""
_MOST_RIVALS, _MOST_HARMFUL = 12, 8
_MOST_UNSCREENED, _BEFORE_AN_AGENT = 24, 6
"""Edits that go to the verifier where no swap can judge them. Each costs an import and a collection."""


def applies(case: Case) -> bool:
    return (
        case.settings.search
        and case.task.action == "fix"
        and not case.task.earlier
        and bool(case.goal.must_pass or case.goal.must_clear)
    )


async def propose(case: Case) -> Proposals:
    for candidate in await asyncio.to_thread(clued_candidates, case):
        yield candidate
    if case.goal.must_pass and case.checks:
        async with aclosing(_Search(case.checks.tester, case).proposals()) as proposals:
            attempt = None
            with suppress(StopAsyncIteration):
                while True:
                    attempt = yield await proposals.asend(attempt)


def _earlier(case: Case, subject: SearchSubject) -> dict[str, str]:
    texts = {site.path: site.text for site in subject.sites}
    return {path: found for path, text in texts.items() if (found := earlier_text(case.root, path, text))}


def _unpinned(patch: Patch, attempt: Attempt) -> str | None:
    if not (strength := attempt.evidence.strength):
        return None
    head = (
        f"Changing {describe_patch(patch)} passes the tests, but they are too weak to show that it is right."
    )
    return "\n  ".join([f"{head} Choose by what the code is for.", *map(str, strength.survivors[:3])])


class _Search:
    def __init__(self, tester: Tester, case: Case) -> None:
        self._tester, self._case = tester, case
        self._answers = [choice.says for choice in case.task.answers]
        self._deadline = self._reported_at = 0.0
        self._counted: set[Patch] = set()

    @property
    def _seconds(self) -> float:
        return self._deadline - time.monotonic()

    def _announce(self, detail: str) -> None:
        self._case.emit(Stage("implement", f"search: {detail}"))

    def _report(self, stages: Stages, offered: Patch | None = None) -> None:
        """The loop counts the candidate that is offered."""
        tried = stages.outcomes.keys() - self._counted
        passed = sum(stages.outcomes[patch].kind == "survived" for patch in tried)
        summary = f"{counted(len(tried), 'edit')} tried, {passed} passed the tests"
        if tried:
            self._case.emit(
                Checked("search", summary, time.monotonic() - self._reported_at, len(tried - {offered}))
            )
        self._counted |= tried
        self._reported_at = time.monotonic()

    async def proposals(self) -> Proposals:
        case = self._case
        survey = await survey_tests(self._tester, case.snapshot, reach_of_targets(case.task.targets))
        self._reported_at = time.monotonic()
        self._deadline = self._reported_at + case.settings.search_budget
        subject = await asyncio.to_thread(subject_of, case, survey.without(case.goal.excused))
        if not subject.sites:
            return
        self._announce("trying small edits")
        suite = survey.suite.including(test.path for test in subject.failing)
        screener = await asyncio.to_thread(Screener, self._tester, case.snapshot, suite, subject)
        seen, earlier = await asyncio.gather(
            screener.observe(self._seconds), asyncio.to_thread(_earlier, case, subject)
        )
        scores = LineScores(subject, seen, earlier)
        catalogue = Catalogue(subject, seen, scores, earlier, case.task.prompt)
        stages = Stages(screener, catalogue, seen.merit, self._announce)
        checks = max(len(seen.checks), len(subject.failing)) + len(subject.passing) + len(subject.examples)
        for _ in range(_MOST_VERIFIED if screener.usable else 0):
            decision = await self._best(subject, screener, stages, earlier, checks)
            self._report(stages, decision and decision.patch)
            if not decision:
                break
            paused = time.monotonic()
            attempt = yield Candidate(
                decision.patch.texts(),
                "search",
                decision.patch.approach,
                question=decision.question,
                by_trial=True,
            )
            self._deadline += time.monotonic() - paused
            if attempt and attempt.evidence.passed:
                if hint := decision.hint or _unpinned(decision.patch, attempt) or scores.hint():
                    yield Hint(hint)
                return
            stages.discard(decision.patch)
        for patch in self._unscreened(subject, screener, stages, await stages.small()):
            attempt = yield Candidate(patch.texts(), "search", patch.approach, by_trial=True)
            if attempt and attempt.evidence.passed:
                if hint := _unpinned(patch, attempt):
                    yield Hint(hint)
                return
            if self._seconds <= 0:
                break
        if hint := scores.hint():
            yield Hint(hint)

    async def _best(
        self,
        subject: SearchSubject,
        screener: Screener,
        stages: Stages,
        earlier: Mapping[str, str],
        checks: int,
    ) -> Decision | None:
        """The likeliest passing edit that does no certain harm, with a question if there is any doubt about it."""
        for _ in range(_MOST_HARMFUL):
            if not (decision := await self._decide(subject, screener, stages)):
                break
            paused, patch = time.monotonic(), decision.patch
            harm = await find_harm(
                screener, subject, self._case.snapshot, patch, stages.outcomes[patch].lines
            )
            self._deadline += time.monotonic() - paused
            if harm and harm.certain:
                stages.discard(patch)
            elif harm and not takes_back_a_slip(patch.changes, earlier):
                return with_doubt(decision, doubt_by_harm(patch, harm.reason), self._answers)
            else:
                return with_doubt(decision, doubt_by_chance(patch, checks), self._answers)
        return None

    async def _decide(self, subject: SearchSubject, screener: Screener, stages: Stages) -> Decision | None:
        costs = await stages.survivors(self._seconds)
        if len(costs) < 2:
            return next(map(Decision, costs), None)
        least = min(costs.values())
        rivals = dict(
            islice(((p, cost) for p, cost in costs.items() if cost <= least + MARGIN), _MOST_RIVALS)
        )
        calls, behaviours = (
            await compare_rivals(screener, subject, list(rivals)) if len(rivals) > 1 else ([], {})
        )
        return Rivals(rivals, calls, behaviours).decide(self._answers)

    def _unscreened(
        self, subject: SearchSubject, screener: Screener, stages: Stages, small: Sequence[Patch]
    ) -> list[Patch]:
        def is_open(patch: Patch) -> bool:
            kind = stages.outcomes[patch].kind if patch in stages.outcomes else None
            return (
                not screener.usable
                or kind == "unswappable"
                or (patch.parts[0][0] in subject.used_at_import and kind != "survived")
            )

        return list(
            islice(filter(is_open, small), _BEFORE_AN_AGENT if self._case.models else _MOST_UNSCREENED)
        )
