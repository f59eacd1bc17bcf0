"""What earlier runs have to say to this one: lessons, and what became of other edits."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace
from functools import cached_property
from random import Random
from typing import TYPE_CHECKING

from assay.core.errors import InputError
from assay.core.events import Noticed
from assay.core.evidence import Evidence
from assay.core.snapshot import Snapshot
from assay.core.task import Candidate
from assay.core.text import split_lines
from assay.engine.outcome import Result
from assay.engine.run import Run, diff_of
from assay.history.journal import Entry, Journal
from assay.proposers.base import Case, Proposer

if TYPE_CHECKING:
    from assay.history.bandit import Choice
    from assay.history.lessons import Lesson

_MOST_EARLIER, _MOST_RUNS = 2, 2000
_SHOWN = 300


def _told(entry: Entry) -> str | None:
    added = "\n".join(
        line[1:] for line in entry.diff.split("\n") if line.startswith("+") and line[:3] != "+++"
    )
    if entry.diff and entry.feedback[-1:] in (["rejected"], ["undone"]):
        verb = "rejected" if entry.rejected else "undid"
        return f"The user {verb} an earlier edit here, so offer another. It had:\n{added[:_SHOWN]}"
    tried = [attempt for attempt in entry.attempts if attempt.proposer == "agent" and attempt.objections]
    if entry.verdict == "failed" and tried:
        why = tried[-1].objections[-1].splitlines()[0][:_SHOWN]
        return f"An earlier run failed here after {len(tried)} attempts. The last was rejected: {why}"
    return None


def _triggers(case: Case) -> str:
    """The prompt, the target's text, rule codes and exceptions."""
    target, evidence = case.task.target, [attempt.evidence for attempt in case.attempts]
    source = split_lines(case.snapshot.get(target.path) or "")[max(target.start - 1, 0) : target.end]
    found = [*case.baseline.faults, *(test.message for test in case.baseline.failing)]
    objections = (objection for one in evidence for objection in one.objections)
    return "\n".join([case.task.prompt, "".join(source), *map(str, found), *objections])


class Recall:
    """A journal that cannot be read costs a notice, and never the run."""

    def __init__(self, run: Run) -> None:
        self._run = run

    def _entries(self, target: str | None = None, *, lessons: bool = False) -> list[Entry]:
        run, journal = self._run, Journal(self._run.settings)
        try:
            if not run.settings.journal:
                return []
            return (
                journal.with_lessons(_MOST_RUNS) if lessons else journal.entries(run.root, target, limit=20)
            )
        except InputError as error:
            run.emit(Noticed(str(error)))
            return []

    def was_rejected(self, diff: str) -> bool:
        run = self._run
        try:
            return run.settings.journal and Journal(run.settings).was_rejected(run.root, diff)
        except InputError:
            return False  # Writing the entry will say so.

    def unless_rejected(self, snapshot: Snapshot, result: Result) -> Result:
        """The loop sees the parts of an edit one by one, but the user rejected the whole."""
        attempt = result.attempt
        if (
            attempt
            and result.passed
            and attempt.candidate.proposer
            and self.was_rejected(diff_of(snapshot, attempt.candidate))
        ):
            message = (
                "The only edit found is one that you rejected before. `assay journal accept` lifts that."
            )
            return replace(result, attempt=replace(attempt, evidence=Evidence((message,))), message=message)
        return result

    @cached_property
    def _lessons(self) -> "tuple[list[Lesson], Choice]":
        from assay.history.bandit import Choice, arms_of
        from assay.history.lessons import load_lessons

        run, settings = self._run, self._run.settings
        lessons, notices = load_lessons(settings, run.root)
        run.notes += notices
        # With no journal to record it, withholding would teach nothing.
        withholding = settings.withhold_lessons * settings.journal
        choice = Choice(arms_of(self._entries(lessons=True)), withholding, Random())
        return [lesson for lesson in lessons if lesson.status == "active"], choice

    def _advice(self, case: Case) -> list[str]:
        earlier = [*filter(None, map(_told, self._entries(str(case.task.target))))][:_MOST_EARLIER]
        if not self._run.settings.lessons:
            return earlier
        (lessons, choice), text = self._lessons, _triggers(case)
        choice.consider([lesson for lesson in lessons if lesson.matches(text, self._run.tools)])
        self._run.lessons = [lesson.id for lesson in choice.given]
        self._run.withheld = [lesson.id for lesson in choice.withheld]
        return [*earlier, *(lesson.text for lesson in choice.given)]

    def advising(self, agent: Proposer) -> Proposer:
        return _Advised(agent, self)

    async def advise(self, case: Case) -> None:
        if self._run.budget.rounds < self._run.settings.max_rounds:
            case.advice = await asyncio.to_thread(self._advice, case)


class _Advised:
    """Only the agent reads advice, so a lesson counts as given only when the agent is asked."""

    def __init__(self, agent: Proposer, recall: Recall) -> None:
        self._agent, self._recall = agent, recall

    async def propose(self, case: Case) -> AsyncGenerator[Candidate]:
        await self._recall.advise(case)
        async with aclosing(self._agent.propose(case)) as candidates:
            async for candidate in candidates:
                yield candidate
                if case.settings.feedback:
                    await self._recall.advise(case)
