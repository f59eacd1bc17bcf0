"""A model that works with tools, on the Agents SDK's runner, until it submits an edit or gives up."""

import json
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, cast

import agents
from agents.run_config import CallModelData, ModelInputData, ToolErrorFormatterArgs, ToolExecutionConfig
from agents.tool_context import ToolContext as CallContext

from assay.core.errors import InputError
from assay.core.events import Stage, ToolCalled
from assay.core.evidence import Attempt
from assay.proposers.agent.toolkit import Toolkit
from assay.proposers.agent.transcript import Transcript
from assay.proposers.base import Case, GaveUp
from assay.proposers.models.client import ModelClient
from assay.proposers.models.exchange import PromptTooLong, Query, Reply, ToolSpec, ToolsRefused
from assay.proposers.prompting.prompt import rendered
from assay.syntax.layout import in_style_of, plain_lines
from assay.tools.calling import TOOLS, checked_input
from assay.tools.context import Draft, ToolContext
from assay.tools.editing import VerifyInput, proposed

_MOST_TURNS, _MOST_CALLS = 30, 32
"""Model calls in one round, and tool calls in one reply."""
_MOST_FUMBLES, _MOST_IDLE = 3, 4
"""Replies in a row in which no call could be made, and in which no call was new."""
_REPEATED = "\nYou have made this call before, with the same result. Try something else, or call give_up."
_GIVE_UP = ToolSpec(
    "give_up",
    "End with no edit, if the fault cannot be reproduced or the task cannot be done.",
    {"type": "object", "properties": {"reason": {"type": "string"}}, "required": ["reason"]},
)


class _RoundOver(Exception):
    """Stops the runner before its next call of the model."""


def _parse(arguments: str) -> dict[str, Any]:
    try:
        parsed = json.loads(arguments or "{}")
    except (ValueError, RecursionError):
        parsed = None
    if not isinstance(parsed, dict):
        raise InputError("The arguments are not a JSON object.")
    return cast("dict[str, Any]", parsed)


class Conversation:
    query: Query

    def __init__(self, case: Case, model: ModelClient) -> None:
        assert case.checks
        self._case, self._model = case, model
        self._draft = Draft()
        self._draft.put(case.snapshot, case.task.earlier.texts if case.task.earlier else {})
        self._context = ToolContext(case.snapshot, self._draft, case.checks)
        self._small = model.choice.is_tiny
        self._toolkit = Toolkit(self._context, case.emit, self._small)
        self._transcript = Transcript("")
        self._judged = dict(self._draft.texts)
        self._submission: tuple[str, str] | None = None
        """The id and the arguments of a call of verify_edit that waits for its answer."""
        self._gave_up: GaveUp | None = None
        self._made: set[object] = set()
        self._turns: list[Counter[str]] = []
        """For each reply of this round, how many of its calls there were, were `ok`, and were `new`."""
        self.has_called = False

    async def open(self) -> None:
        await self._toolkit.open(self._case.settings.mcp_servers)

    async def aclose(self) -> None:
        self._answer_submission("It was judged, and the run ended.")
        await self._toolkit.aclose()

    @property
    def texts(self) -> dict[str, str | None]:
        """The draft, with each file's own line endings."""
        read = self._case.snapshot.get
        return {
            path: in_style_of(old, plain_lines(text)) if text and (old := read(path)) else text
            for path, text in self._draft.texts.items()
        }

    @property
    def is_unjudged(self) -> bool:
        return bool(self._draft.texts) and self._draft.texts != self._judged

    def start(self, query: Query) -> None:
        self.query, self._transcript = query, Transcript(query.prompt)

    def tell_verdict(self, attempt: Attempt, advice: Sequence[str]) -> None:
        """The model goes on from the text that was judged."""
        if not self.has_called:
            return
        if not attempt.candidate.defect:
            with suppress(InputError):  # The objections say why the file cannot hold that text.
                self._draft.put(self._case.snapshot, attempt.candidate.texts)
        self._judged, evidence = dict(self._draft.texts), attempt.evidence
        said = rendered(
            "verdict",
            objections=evidence.objections[:5],
            warnings=[f.message for f in evidence.findings if f.code == "warning"][:5],
            repeat=attempt.repeat,
            quality=evidence.quality.findings[:6] if evidence.quality else (),
            review=attempt.review,
            advice=advice,
            small=self._small,
        )
        if not self._answer_submission(said := self._case.redactor.redact(said)):
            self._transcript.say(said)

    def _answer_submission(self, said: str) -> bool:
        submission, self._submission = self._submission, None
        if submission:
            self._transcript.answer(submission[0], said)
            self._case.emit(ToolCalled("verify_edit", submission[1], said, True, 0.0))
        return bool(submission)

    async def run(self) -> Reply | GaveUp | None:
        """Run a round. None means that the draft is to be judged. Raises ToolsRefused if tools do not work."""
        self._turns = []
        while True:
            try:
                reply = await self._run_agent()
                return None if self.is_unjudged else reply
            except PromptTooLong:
                if not self._transcript.trim(most=0, keep=1):
                    raise
            except _RoundOver as over:
                if self._gave_up or self._submission or self.is_unjudged:
                    return self._gave_up
                return GaveUp(str(over))

    async def _run_agent(self) -> Reply:
        tools: list[agents.Tool] = [
            agents.FunctionTool(t.name, t.description, t.schema, self._invoke, strict_json_schema=False)
            for t in (*self._toolkit.specs, _GIVE_UP)
        ]
        agent = agents.Agent[None](
            "assay",
            instructions=self.query.instructions,
            tools=tools,
            model=self._model,
            model_settings=self._model.settings_for(self.query, with_tools=True),
        )
        config = agents.RunConfig(
            tracing_disabled=True,
            call_model_input_filter=self._before_turn,
            # The calls share one draft, so each sees what the one before it did.
            tool_execution=ToolExecutionConfig(max_function_tool_concurrency=1),
            tool_not_found_behavior="return_error_to_model",
            tool_error_formatter=self._explain_unknown_tool,
        )
        try:
            result = await agents.Runner.run(agent, self._transcript.items, max_turns=None, run_config=config)
            self._transcript.update(result.to_input_list())
        except (agents.ModelBehaviorError, agents.ModelRefusalError):
            pass  # What it said is read like any other reply that holds no edit.
        return self._model.last_reply

    def _before_turn(self, turn: CallModelData[Any]) -> ModelInputData:
        self._transcript.update(turn.model_data.input)
        fumbles = [calls for calls in self._turns[-_MOST_FUMBLES:] if calls["all"] and not calls["ok"]]
        if len(fumbles) == _MOST_FUMBLES and not self._made and not self._draft.texts:
            raise ToolsRefused("its calls kept failing")
        if reason := self._why_stop():
            raise _RoundOver(reason)
        self._transcript.trim()
        self._turns.append(Counter())
        return ModelInputData([*self._transcript.items], turn.model_data.instructions)

    def _why_stop(self) -> str | None:
        budget, settings, recent = self._case.budget, self._case.settings, self._turns[-_MOST_IDLE:]
        # A small model never submits: it goes on editing until it has spoilt what was right.
        if self._submission or self._gave_up or (self._small and self.is_unjudged):
            return "the model has finished"
        if len(recent) == _MOST_IDLE and not any(calls["new"] for calls in recent):
            return "the model kept making the same calls"
        if len(self._turns) >= _MOST_TURNS:
            return f"the model had no new edit after {_MOST_TURNS} replies"
        # An edit is judged while there is still time for that.
        if self.is_unjudged and budget.seconds_left < min(settings.model_timeout, settings.time_budget / 4):
            return "the time budget is nearly spent"
        return budget.exhausted()

    def _explain_unknown_tool(self, error: ToolErrorFormatterArgs[Any]) -> str | None:
        if error.kind != "tool_not_found":
            return None
        names = ", ".join(tool.name for tool in self._toolkit.specs)
        said = f"There is no tool {error.tool_name}. Use one of {names}."
        return self._finish_call(error.tool_name, "", said, False, 0.0)

    async def _invoke(self, call: CallContext[Any], arguments: str) -> str:
        name, began, redact = call.tool_name, time.monotonic(), self._case.redactor.redact
        try:
            if self._submission or self._gave_up or self._turns[-1]["all"] >= _MOST_CALLS:
                raise InputError("It was not run. Wait for the results of the calls before it.")
            given = _parse(arguments)
            subject = next(filter(None, map(given.get, ("path", "query", "command", "tests"))), "")
            self._case.emit(Stage("implement", redact(f"{name} {subject}").partition("\n")[0][:100].strip()))
            if name == "verify_edit":
                self._submit(given)
                self._submission, self.has_called = (call.tool_call_id, arguments), True
                return "It is being judged."
            if name == _GIVE_UP.name:
                reason = " ".join(str(given.get("reason") or "it gave no reason").split())[:600]
                self._gave_up = GaveUp(f"the model gave up, saying: {reason.removesuffix('.')}")
            said, ok = ("The run ends.", True) if self._gave_up else await self._toolkit.call(name, given)
        except InputError as error:
            said, ok = redact(str(error)), False
        return self._finish_call(name, arguments, said, ok, time.monotonic() - began)

    def _submit(self, arguments: dict[str, Any]) -> None:
        """A proposer never judges its own work, so the loop gives the answer to this call."""
        if self._turns[-1]["failed edits"]:
            raise InputError("It was not run, since an edit before it failed. Mend that first.")
        given = checked_input(TOOLS["verify_edit"], self._context, arguments)
        self._draft.put(self._case.snapshot, proposed(self._context, cast(VerifyInput, given)))

    def _finish_call(self, name: str, arguments: str, said: str, ok: bool, seconds: float) -> str:
        call = name, arguments, said, hash(frozenset(self._draft.texts.items()))
        is_new = ok and call not in self._made
        failed_edit = not ok and name in TOOLS and TOOLS[name].edits
        self._turns[-1].update({"all": 1, "ok": ok, "new": is_new, "failed edits": failed_edit})
        self._made.update([call] if ok else [])
        self.has_called = True
        self._case.emit(ToolCalled(name, arguments, said, ok, seconds))
        return said + _REPEATED if ok and not is_new else said
