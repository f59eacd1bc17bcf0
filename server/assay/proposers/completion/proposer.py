"""Each round is a prompt of its own, and the code in the reply is the candidate."""

import asyncio

from assay.core.task import Candidate, Target
from assay.proposers.base import Case, Proposals
from assay.proposers.completion.logprob_repair import doubted_versions
from assay.proposers.models.exchange import PromptTooLong, Reply
from assay.proposers.prompting import approaches
from assay.proposers.prompting.approaches import Approach
from assay.proposers.prompting.prompt import Brief
from assay.proposers.rounds import Rounds
from assay.syntax.layout import plain_lines


def applies(case: Case) -> bool:
    """A model that starts with tools may turn out to need this too."""
    return case.models is not None


async def propose(case: Case) -> Proposals:
    rounds = Rounds(case)
    completion = _Completion(rounds)
    while not case.uses_tools and await rounds.begin():
        if candidate := await completion.ask():
            rounds.record((yield candidate))


class _Completion:
    def __init__(self, rounds: Rounds) -> None:
        self._rounds = rounds
        self._small = rounds.choice.kind == "local"
        self._plans: dict[Target, list[Approach]] = {}
        self._doubts: dict[Target, list[str]] = {}

    async def ask(self) -> Candidate | None:
        """None if the approach gave nothing, and the round is to be taken again."""
        rounds = self._rounds
        brief = rounds.brief()
        approach = self._choose_approach(brief)
        try:
            if approach is approaches.ONE_LINE:
                return await self._change_one_line(brief)
            query = await asyncio.to_thread(brief.query, approach, rounds.last)
            reply = await rounds.link.ask(query)
        except PromptTooLong:
            if rounds.send_less("refused the prompt as too long"):
                return None
            raise
        rounds.notice_cut_prompt(query, reply)
        return await rounds.read(reply, approach, {})

    def _choose_approach(self, brief: Brief) -> Approach:
        rounds, case = self._rounds, self._rounds.case
        usual = rounds.choose_approach(brief)
        if rounds.is_polishing:
            return usual
        if not rounds.last or brief.target not in self._plans:
            planned, fixing = self._small and brief.head, case.task.action == "fix"
            self._plans[brief.target] = approaches.for_small_model(fixing, brief.specified) if planned else []
            return usual if len(self._plans) == 1 else approaches.FIRST
        plan = self._plans[brief.target]
        return plan.pop(0) if plan and case.settings.feedback else usual

    async def _change_one_line(self, brief: Brief) -> Candidate | None:
        rounds, case = self._rounds, self._rounds.case
        if brief.target not in self._doubts:
            lines = plain_lines(case.redactor.redact("\n".join(brief.source)))
            query = brief.query(approaches.ONE_LINE, None)
            self._doubts[brief.target] = await doubted_versions(rounds.link.ask, query, lines, case.budget)
        versions = self._doubts[brief.target]
        while versions:
            candidate = await rounds.read(Reply(versions.pop(0)), approaches.ONE_LINE, {})
            is_new = all(candidate.texts != tried.candidate.texts for tried in case.attempts)
            if is_new and not candidate.defect:
                return candidate
        return None
