"""The agent's side of the loop: choose an approach, ask, and turn the reply into a candidate."""

import asyncio
import importlib
import re
from contextlib import aclosing
from dataclasses import replace
from typing import TYPE_CHECKING

from assay.core.events import Noticed, Stage
from assay.core.evidence import Attempt
from assay.core.task import Candidate, Target
from assay.proposers.base import Case, Proposals
from assay.proposers.completion import approaches
from assay.proposers.completion.approaches import Approach
from assay.proposers.completion.logprob_repair import doubted_versions
from assay.proposers.models.choice import ModelChoice
from assay.proposers.models.exchange import PromptTooLong, Query, Reply, ToolsRefused
from assay.proposers.models.link import Link
from assay.proposers.prompting.prompt import ROOMY, TIGHT, Brief
from assay.proposers.replies.code_blocks import Defect
from assay.proposers.replies.splice import splice, with_writing_kept
from assay.syntax.layout import plain_lines

if TYPE_CHECKING:
    from assay.proposers.agent.conversation import Conversation

_CUT_OFF = "The reply was cut off at the token limit. Give only the code, and keep it short."
_SMALLEST_CONTEXT_TOKENS = 512
"""No server cuts a prompt shorter than this, so a low count for one is only a careless count."""
_CALL_AS_TEXT = re.compile(r"""<tool_call>|<function[=>]|\[TOOL_CALLS]|["'](arguments|parameters)["']\s*:""")
_KEPT_FOR_STRONGER = 2
"""Rounds."""


def _is_stalled(case: Case, attempts: list[Attempt]) -> bool:
    if not attempts or attempts[-1].evidence.passed:
        return False
    useless = len(attempts) > 1 and all(attempt.candidate.defect for attempt in attempts[-2:])
    return (
        attempts[-1].repeat or useless or case.settings.max_rounds - case.budget.rounds <= _KEPT_FOR_STRONGER
    )


def applies(case: Case) -> bool:
    return case.models is not None


async def _advised(case: Case) -> Case:
    return replace(case, advice=await case.advise(case)) if case.advise else case


async def propose(case: Case) -> Proposals:
    assert case.models
    first, stronger, editor = case.models.first, case.models.stronger, case.models.editor
    settings = case.settings
    for choice in filter(None, [first, stronger]):
        async with aclosing(_Rounds(case, choice, Link(case, choice, editor))) as rounds:
            attempt = None
            while not case.budget.exhausted() and case.budget.rounds < settings.max_rounds:
                attempts = [tried for tried in case.attempts if tried.candidate.by_model]
                if stronger and choice is first and _is_stalled(case, attempts):
                    case.emit(Noticed(f"{choice.label} stalled, so {stronger.label} took over."))
                    break
                case = rounds.case = await _advised(case) if settings.feedback or not attempts else case
                rounds.tell(attempt)
                await rounds.open()
                detail = f"round {case.budget.rounds + 1}: asking {choice.label}"
                case.emit(Stage("refine" if attempts else "implement", detail))
                candidate = await rounds.next(attempts)
                attempt = (yield replace(candidate, by_model=True)) if candidate else None
                case = replace(case, attempts=(*case.attempts, attempt)) if attempt else case


class _Rounds:
    """What one model has tried in one run, and has yet to try."""

    def __init__(self, case: Case, choice: ModelChoice, link: Link) -> None:
        self.case = case
        self._label = choice.label
        self._link = link
        self._wants_tools = choice.uses_tools(case.settings) and case.checks is not None
        self._talk: Conversation | None = None
        self._small = choice.kind == "local" and not self._wants_tools
        # Ollama's models are mostly small too, and its default context is short.
        self._limits = (TIGHT if choice.kind in ("local", "ollama") else ROOMY).within(case.settings)
        self._plans: dict[Target, list[Approach]] = {}
        self._doubts: dict[Target, list[str]] = {}

    async def open(self) -> None:
        await self._link.open()
        if not self._wants_tools:
            await self.aclose()
        elif not self._talk:
            module = await asyncio.to_thread(importlib.import_module, "assay.proposers.agent.conversation")
            talk: Conversation = module.Conversation(self.case, self._link, self._label)
            self._talk = talk
            await talk.open()

    async def aclose(self) -> None:
        talk, self._talk, self._wants_tools = self._talk, None, False
        if talk:
            await talk.aclose()

    def tell(self, attempt: Attempt | None) -> None:
        if self._talk and attempt:
            self._talk.judged(attempt, self.case.advice)

    async def next(self, attempts: list[Attempt]) -> Candidate | None:
        """None if the approach gave nothing, and the round is to be taken again."""
        case = self.case
        latest = case.attempts[-1] if case.attempts else None
        # An edit that passes but carries a question leaves the behaviour to be decided, not polished.
        polishing = bool(latest and latest.evidence.passed and not latest.candidate.question)
        last = (case.attempts if polishing else attempts or [None])[-1]
        brief = Brief(case, self._targets(len(attempts) - polishing), self._limits, self._small)
        approach = approaches.POLISH if polishing else self._approach(brief, last)
        try:
            if approach is approaches.ONE_LINE:
                return await self._one_line(brief)
            query = await asyncio.to_thread(brief.query, approach, last, bool(self._talk))
            if self._talk:
                return await self._with_tools(self._talk, query, approach, last)
            return await self._from_reply(query, await self._link.ask(query), approach, last)
        except ToolsRefused as error:
            case.emit(Noticed(f"{self._label} went on without tools, since {error}."))
        except PromptTooLong:
            if not self._send_less("refused the prompt as too long") and not self._talk:
                raise
            if self._talk:
                case.emit(
                    Noticed(f"{self._label} went on without tools, for which its context is too short.")
                )
        await self.aclose()
        return None

    async def _with_tools(
        self, talk: "Conversation", query: Query, approach: Approach, last: Attempt | None
    ) -> Candidate:
        step = await talk.step(query)
        read, request = self.case.snapshot.get, self.case.task.prompt
        texts = await asyncio.to_thread(
            lambda: {
                path: with_writing_kept(path, read(path), text, request) for path, text in step.texts.items()
            }
        )
        if step.edited and texts:
            return Candidate(texts, "agent", "edited with tools")
        candidate = await self._from_reply(query, step.reply, approach, last, texts)
        if candidate.defect and _CALL_AS_TEXT.search(step.reply.text):
            raise ToolsRefused("it wrote a call as plain text")
        return candidate

    async def _from_reply(
        self,
        query: Query,
        reply: Reply,
        approach: Approach,
        last: Attempt | None,
        drafted: dict[str, str] | None = None,
    ) -> Candidate:
        if query.tokens > _SMALLEST_CONTEXT_TOKENS and 0 < reply.input_tokens < query.tokens / 2:
            self._send_less(
                f"seems to have cut the prompt: it read {reply.input_tokens} of {query.tokens} tokens"
            )
            self._wants_tools = False
        # A large file takes long enough to hold up the editor.
        return await asyncio.to_thread(self._candidate, reply, approach, last, drafted or {})

    def _targets(self, done: int) -> list[Target]:
        """Where they do not all fit a prompt, each leads for two rounds."""
        targets = list(self.case.task.targets)
        turn = max(done, 0) // 2 % len(targets) if len(targets) > self._limits.items else 0
        return [*targets[turn:], *targets[:turn]][: self._limits.items]

    def _approach(self, brief: Brief, last: Attempt | None) -> Approach:
        feedback = self.case.settings.feedback
        if not last or brief.target not in self._plans:
            fixing = self.case.task.action == "fix"
            planned = self._small and brief.head
            self._plans[brief.target] = approaches.for_small_model(fixing, brief.specified) if planned else []
            taking_over = last and feedback and len(self._plans) == 1
            return approaches.TAKE_OVER if taking_over else approaches.FIRST
        if not feedback:
            return approaches.SAMPLE
        plan = self._plans[brief.target]
        return plan.pop(0) if plan else approaches.after_feedback(last, brief.specified)

    async def _one_line(self, brief: Brief) -> Candidate | None:
        case = self.case
        if brief.target not in self._doubts:
            lines = plain_lines(case.redactor.redact("\n".join(brief.source)))
            query = brief.query(approaches.ONE_LINE, None)
            self._doubts[brief.target] = await doubted_versions(self._link.ask, query, lines, case.budget)
        versions = self._doubts[brief.target]
        while versions:
            candidate = await asyncio.to_thread(
                self._candidate, Reply(versions.pop(0)), approaches.ONE_LINE, None, {}
            )
            if not candidate.defect and all(
                candidate.texts != tried.candidate.texts for tried in case.attempts
            ):
                return candidate
        return None

    def _send_less(self, reason: str) -> bool:
        if not self._limits.context:
            return False
        self._limits = TIGHT if self._limits.context > TIGHT.context else replace(TIGHT, context=0)
        self.case.emit(Noticed(f"{self._label} {reason}, so Assay sends less. Give it a larger context."))
        return True

    def _candidate(
        self, reply: Reply, approach: Approach, last: Attempt | None, drafted: dict[str, str]
    ) -> Candidate:
        """`drafted` holds the edits that were made with tools, on which the reply builds."""
        case = self.case
        candidate = Candidate(proposer="agent", approach=approach.name)
        # A reply that was cut off after its code block has lost only its explanation.
        if reply.cut_off and (not (fences := reply.text.count("```")) or fences % 2):
            return replace(candidate, defect=_CUT_OFF)
        earlier = {path: text or "" for path, text in last.candidate.texts.items()} if last else None
        view = case.snapshot.with_texts(drafted)
        try:
            texts = splice(case.redactor.restore(reply.text), case.task, view.get, earlier)
        except Defect as defect:
            return replace(candidate, defect=_CUT_OFF if reply.cut_off else str(defect))
        return replace(candidate, texts=drafted | texts)
