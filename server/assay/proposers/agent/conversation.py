"""A model that works with tools: it asks for calls, and gets their results, until it has an edit."""

import json
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, cast

from assay.core.errors import InputError
from assay.core.events import Stage, ToolCalled
from assay.core.evidence import Attempt
from assay.proposers.agent.toolkit import Toolkit
from assay.proposers.base import Case
from assay.proposers.models.exchange import Call, Query, Reply, ToolsRefused
from assay.proposers.models.link import Link
from assay.proposers.prompting.prompt import rendered
from assay.tools.calling import TOOLS, checked_input
from assay.tools.context import Draft, ToolContext
from assay.tools.editing import VerifyInput, proposed

_MOST_TURNS, _MOST_CALLS = 20, 16
"""Model calls in one round, and tool calls in one reply."""
_MOST_FUMBLES = 3
"""Replies in a row in which no call could be made."""


@dataclass(frozen=True)
class Step:
    """How a round ended: with edits made through tools, a reply in words, or both."""

    reply: Reply
    texts: Mapping[str, str]
    edited: bool = False
    """The texts changed in this round, or were handed in."""


def _arguments(call: Call) -> dict[str, Any]:
    try:
        parsed = json.loads(call.arguments or "{}")
    except (ValueError, RecursionError):
        parsed = None
    if not isinstance(parsed, dict):
        raise InputError("The arguments are not a JSON object.")
    return cast("dict[str, Any]", parsed)


class Conversation:
    def __init__(self, case: Case, link: Link, label: str) -> None:
        self._case, self._link, self._label = case, link, label
        assert case.checks
        self._context = ToolContext(case.snapshot, Draft(), case.checks)
        self._toolkit = Toolkit(self._context, case.emit)
        self._history: list[Any] = []
        """Empty until the model calls a tool. Till then each round has a prompt of its own."""
        self._query: Query | None = None
        self._submitted: Call | None = None

    async def open(self) -> None:
        await self._toolkit.open(self._case.settings.mcp_servers)

    async def aclose(self) -> None:
        if self._submitted:  # The last call, too, has its answer in the trace.
            self._answer(self._submitted, "It was judged, and the run ended.", True, 0.0)
        await self._toolkit.aclose()

    def judged(self, attempt: Attempt, advice: Sequence[str]) -> None:
        """Tell the model the verdict, and let it go on from the text that was judged."""
        if not self._history:
            return
        with suppress(InputError):  # The objections say why the file cannot hold that text.
            self._context.draft.put(
                self._case.snapshot, {p: t for p, t in attempt.candidate.texts.items() if t is not None}
            )
        evidence = attempt.evidence
        said = rendered(
            "verdict",
            objections=evidence.objections[:5],
            repeat=attempt.repeat,
            quality=evidence.quality.findings[:6] if evidence.quality else (),
            review=attempt.review,
            advice=advice,
        )
        call, self._submitted = self._submitted, None
        if call:
            self._answer(call, self._case.redactor.redact(said), True, 0.0)
        else:
            self._history.append({"role": "user", "content": self._case.redactor.redact(said)})

    async def step(self, query: Query) -> Step:
        """Raises ToolsRefused if the model or its server cannot work with tools."""
        draft, fumbles = self._context.draft, 0
        before = dict(draft.texts)
        if not self._history or not self._query:
            self._query = replace(query, tools=tuple(self._toolkit.specs))
        for _ in range(_MOST_TURNS):
            reply = await self._link.ask(replace(self._query, history=tuple(self._history)))
            self._history += reply.items if reply.calls or self._history else ()
            if not reply.calls:
                return Step(reply, dict(draft.texts), draft.texts != before)
            made = [await self._call(call, number) for number, call in enumerate(reply.calls)]
            fumbles = 0 if any(made) else fumbles + 1
            if fumbles == _MOST_FUMBLES and not draft.texts:
                raise ToolsRefused("its calls kept failing")
            if self._submitted or self._case.budget.exhausted():
                break
        return Step(Reply(""), dict(draft.texts), bool(draft.texts))

    async def _call(self, call: Call, number: int) -> bool:
        began = time.monotonic()
        self._case.emit(Stage("implement", f"{self._label} calls {call.name}"))
        try:
            if self._submitted or number >= _MOST_CALLS:
                raise InputError("It was not run. Wait for the results of the calls before it.")
            if call.name == "verify_edit":
                self._submit(call)
                return True
            said, ok = await self._toolkit.call(call.name, _arguments(call))
        except InputError as error:
            said, ok = self._case.redactor.redact(str(error)), False
        self._answer(call, said, ok, time.monotonic() - began)
        return ok

    def _submit(self, call: Call) -> None:
        """A proposer never judges its own work, so the loop gives the answer to this call."""
        given = checked_input(TOOLS[call.name], self._context, _arguments(call))
        self._context.draft.put(self._case.snapshot, proposed(self._context, cast(VerifyInput, given)))
        self._submitted = call

    def _answer(self, call: Call, said: str, ok: bool, seconds: float) -> None:
        self._history.append({"type": "function_call_output", "call_id": call.id, "output": said})
        self._case.emit(ToolCalled(call.name, call.arguments, said, ok, seconds))
