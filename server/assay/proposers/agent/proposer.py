"""Each round is a conversation's next submission, and the loop's verdict is the answer to it."""

import asyncio
import importlib
import re
from contextlib import aclosing
from typing import TYPE_CHECKING

from assay.core.errors import ModelError
from assay.core.events import Noticed
from assay.core.task import Candidate
from assay.proposers.base import Case, GaveUp, Proposals
from assay.proposers.models.exchange import PromptTooLong, ToolsRefused
from assay.proposers.rounds import Rounds, propose_texts

if TYPE_CHECKING:
    from assay.proposers.agent.conversation import Conversation

_WITH_TOOLS = "edited with tools"
_CALL_AS_TEXT = re.compile(r"""<tool_call>|<function[=>]|\[TOOL_CALLS]|["'](arguments|parameters)["']\s*:""")


def applies(case: Case) -> bool:
    return case.uses_tools


async def propose(case: Case) -> Proposals:
    rounds = Rounds(case)
    if not await rounds.begin():
        return
    # The Agents SDK and MCP take seconds to import.
    module = await asyncio.to_thread(importlib.import_module, "assay.proposers.agent.conversation")
    talk: Conversation = module.Conversation(case, rounds.link.model)
    async with aclosing(talk):
        await talk.open()
        while True:
            try:
                proposal = await _take_round(rounds, talk)
            except ModelError as error:
                if talk.is_unjudged:  # The draft was paid for, and may be right.
                    yield propose_texts(talk.texts, _WITH_TOOLS)
                if not isinstance(error, ToolsRefused | PromptTooLong):
                    raise
                _go_on_without_tools(rounds, error)
                return
            attempt = yield proposal
            if isinstance(proposal, GaveUp) or not attempt:
                return
            rounds.record(attempt)
            if not (case.uses_tools and await rounds.begin()):
                return
            talk.tell_verdict(attempt, rounds.case.advice)


def _go_on_without_tools(rounds: Rounds, error: ModelError) -> None:
    label, why = rounds.choice.label, f"since {error}"
    if isinstance(error, PromptTooLong):
        rounds.send_less("refused the prompt as too long")
        why = "for which its context is too short"
    rounds.models.without_tools.add(label)
    rounds.case.emit(Noticed(f"{label} went on without tools, {why}."))


async def _take_round(rounds: Rounds, talk: "Conversation") -> Candidate | GaveUp:
    brief = rounds.brief()
    approach = rounds.choose_approach(brief)
    if not talk.has_called:  # Until it does, a prompt of its own for each round says more in fewer words.
        talk.start(await asyncio.to_thread(brief.query, approach, rounds.last, True))
    ending = await talk.run()
    if isinstance(ending, GaveUp):
        return ending
    if ending is None:
        return propose_texts(talk.texts, _WITH_TOOLS)
    if not talk.has_called and rounds.notice_cut_prompt(talk.query, ending):
        rounds.models.without_tools.add(rounds.choice.label)
    candidate = await rounds.read(ending, approach, talk.texts)
    if candidate.defect and _CALL_AS_TEXT.search(ending.text):
        raise ToolsRefused("it wrote a call as plain text")
    return candidate
