"""The user's model, as a model of the Agents SDK. This takes seconds to import, so it is loaded on first use."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, cast
from urllib.parse import parse_qsl

import agents
import openai
from agents.items import TResponseStreamEvent
from openai.types.responses import ResponseOutputMessage, ResponseOutputText
from openai.types.shared import Reasoning

from assay.core.errors import InputError, ModelError
from assay.core.events import Listener, ModelCalled, Noticed, Purpose
from assay.core.settings import Settings
from assay.proposers.models.choice import ModelChoice
from assay.proposers.models.dialect import Dialect
from assay.proposers.models.exchange import (
    EditorModel,
    Query,
    Reply,
    TokenUsage,
    ToolRequest,
    estimate_tokens,
)
from assay.proposers.models.faults import Fault, explain_fault
from assay.proposers.models.http_client import NotAModel, Wire
from assay.proposers.models.prices import HIGH_PRICES, compute_cost

# Left alone, the SDK uploads its traces, code included, to OpenAI.
agents.set_trace_processors([])

_RETRIES = 2
_CONNECT_SECONDS = 3
# After the function, a small model goes on to examples, each of which costs seconds.
_STOPS = ["\n```", "\nprint(", "\nassert ", "\nif __name__", "\n# Test", "\n# Example"]


@dataclass(frozen=True)
class _Request:
    instructions: str
    items: Sequence[Any]
    settings: agents.ModelSettings
    tools: list[agents.Tool]
    purpose: Purpose
    opening: str = ""


async def _never(*_: object) -> str:
    raise AssertionError("Only the SDK's runner makes calls.")


def _say(text: str) -> agents.ModelResponse:
    content = ResponseOutputText(type="output_text", text=text, annotations=[])
    message = ResponseOutputMessage(
        id="msg_0", type="message", role="assistant", status="completed", content=[content]
    )
    return agents.ModelResponse(output=[message], usage=agents.Usage(requests=1), response_id=None)


def _read_reply(response: agents.ModelResponse, opening: str) -> Reply:
    output = response.output
    calls = (
        ToolRequest(item.call_id, item.name, item.arguments)
        for item in output
        if item.type == "function_call"
    )
    parts = (part for item in output if item.type == "message" for part in item.content)
    text = "".join(part.text if part.type == "output_text" else part.refusal for part in parts)
    text = text if text.startswith(opening.rstrip()) else opening + text
    return Reply(text, calls=tuple(calls))


def _explain_silence(choice: ModelChoice, settings: Settings, fault: Fault | None = None) -> ModelError:
    last = f" Its last answer was HTTP {fault.status}." if fault else ""
    return ModelError(
        f"{choice.label} timed out: no reply came within {settings.model_timeout:g} s.{last} "
        "Try again, or raise ASSAY_MODEL_TIMEOUT."
    )


def _explain_unreachable(choice: ModelChoice, error: BaseException) -> ModelError:
    cause = error.__cause__ or error
    cure = {
        "local": "The embedded server stopped, perhaps for lack of memory. The next run starts it again.",
        "ollama": "Start it with `ollama serve`, or set OLLAMA_HOST.",
        "compatible": "Check that the server is running, and OPENAI_BASE_URL.",
    }.get(choice.kind, "Check the network.")
    if isinstance(cause, NotAModel):
        return ModelError(f"{choice.address} does not answer like a model server: {str(cause)!r}. {cure}")
    why = str(cause).rstrip(".") or type(cause).__name__
    return ModelError(
        f"Could not reach {choice.label} at {choice.address}, or lost the connection: {why}. {cure}"
    )


def _connect(choice: ModelChoice, wire: Wire) -> agents.Model:
    url, _, query = choice.url.partition("?")
    parameters = dict(parse_qsl(query))
    client = openai.AsyncOpenAI(
        api_key=choice.key or "none",
        base_url=url,
        default_query=parameters,
        # Azure's versioned API takes a bearer for an Entra token, and a key in a header of its own.
        default_headers={"api-key": choice.key} if "api-version" in parameters else None,
        http_client=wire,
        max_retries=0 if choice.kind == "local" else _RETRIES,
        timeout=openai.Timeout(None, connect=_CONNECT_SECONDS),
    )
    kind = agents.OpenAIResponsesModel if choice.kind == "openai" else agents.OpenAIChatCompletionsModel
    return kind(choice.name, client)


@dataclass(eq=False)
class ModelClient(agents.Model):
    """Give it to an `Agent` as its model, or `ask` it one question.

    Each call takes the user's settings, is timed out and retried, and emits `ModelCalled` with its cost.
    It raises only InputError, of which PromptTooLong and ToolsRefused invite another try. Cancelling hangs up,
    which stops the server. It holds no connection between calls, so it needs no closing.
    """

    choice: ModelChoice
    settings: Settings
    emit: Listener = lambda _: None
    editor: EditorModel | None = None
    last_reply: Reply = field(default_factory=lambda: Reply(""))
    """To the SDK's runner, which keeps less of it."""
    _dialect: Dialect = field(default_factory=Dialect)
    _noticed: set[str] = field(default_factory=set[str])

    def settings_for(self, query: Query, with_tools: bool) -> agents.ModelSettings:
        """What a query asks beyond the user's settings, for an `Agent`'s `model_settings`."""
        if self.choice.kind != "local":
            # Most of OpenAI's own models refuse a temperature.
            return agents.ModelSettings(
                temperature=None if self.choice.kind == "openai" else query.temperature
            )
        if query.extent != "code":
            odds = {"temperature": 0, "stop": ["\n"], "logprobs": True, "top_logprobs": 20}
            return agents.ModelSettings(max_tokens=60 if query.extent == "line" else 1, extra_body=odds)
        # The limit ends a model that has begun to repeat itself.
        limit = self.settings.max_tokens or (768 if with_tools else 256) + 2 * query.expected_tokens
        ending = {"grammar": query.grammar} if query.grammar else {} if with_tools else {"stop": _STOPS}
        return agents.ModelSettings(temperature=query.temperature, max_tokens=limit, extra_body=ending)

    async def ask(self, query: Query) -> Reply:
        opening = [{"role": "assistant", "content": query.opening}] if query.opening else []
        items = [{"role": "user", "content": query.prompt}, *opening]
        tools: list[agents.Tool] = [
            agents.FunctionTool(tool.name, tool.description, tool.schema, _never, strict_json_schema=False)
            for tool in query.tools
        ]
        chosen = self.settings_for(query, bool(tools))
        _, reply = await self._call(
            _Request(query.instructions, items, chosen, tools, query.purpose, query.opening)
        )
        return reply

    async def get_response(
        self,
        system_instructions: str | None,
        input: str | list[agents.TResponseInputItem],
        model_settings: agents.ModelSettings,
        tools: list[agents.Tool],
        *_: Any,
        **__: Any,
    ) -> agents.ModelResponse:
        items = [{"role": "user", "content": input}] if isinstance(input, str) else input
        response, self.last_reply = await self._call(
            _Request(system_instructions or "", items, model_settings, tools, "edit")
        )
        return response

    def stream_response(self, *_: Any, **__: Any) -> AsyncIterator[TResponseStreamEvent]:
        raise TypeError("Replies are read whole. Use Runner.run, not Runner.run_streamed.")

    async def _call(self, request: _Request) -> tuple[agents.ModelResponse, Reply]:
        start = time.monotonic()
        if self.choice.kind == "editor":
            response = await self._ask_editor(request)
            reply, usage = _read_reply(response, request.opening), []
        else:
            # Once a model has called tools well, a wrong name is a slip that it can be told of.
            has_called = any(item.get("type") == "function_call" for item in request.items)
            offered = None if has_called else {tool.name for tool in request.tools}
            # Loading the certificates takes tens of milliseconds.
            async with await asyncio.to_thread(Wire, self.choice, self._dialect, offered) as wire:
                response = await self._ask_server(request, wire)
            reply = replace(_read_reply(response, request.opening), cut_off=wire.cut_off, tokens=wire.tokens)
            usage = wire.usage
        *failed, last = usage or [TokenUsage()]
        self._charge(request, reply, last, failed, time.monotonic() - start)
        return response, replace(reply, input_tokens=last.read, output_tokens=last.written)

    async def _ask_editor(self, request: _Request) -> agents.ModelResponse:
        if not self.editor:
            raise InputError(
                "The model `editor` needs an editor that offers one. Set ASSAY_MODEL to another."
            )
        prompt = "\n\n".join(str(item.get("content")) for item in request.items)
        try:
            async with asyncio.timeout(self.settings.model_timeout):
                return _say(await self.editor(request.instructions, prompt))
        except TimeoutError:
            raise _explain_silence(self.choice, self.settings) from None

    def _add_user_settings(self, request: _Request) -> agents.ModelSettings:
        settings, given, official = self.settings, request.settings, self.choice.kind == "openai"
        return replace(
            given,
            temperature=given.temperature if settings.temperature is None else settings.temperature,
            top_p=settings.top_p,
            max_tokens=given.max_tokens or settings.max_tokens,
            reasoning=Reasoning(effort=settings.reasoning_effort) if settings.reasoning_effort else None,
            store=False if official else None,
            # With nothing stored there, a model's reasoning between calls must travel with them.
            response_include=["reasoning.encrypted_content"] if official and request.tools else None,
        )

    async def _ask_server(self, request: _Request, wire: Wire) -> agents.ModelResponse:
        choice, settings = self.choice, self.settings
        try:
            # The embedded server may be slow but is never queued, so only the run's budget limits it.
            async with asyncio.timeout(None if choice.kind == "local" else settings.model_timeout):
                return await _connect(choice, wire).get_response(
                    request.instructions,
                    cast("list[agents.TResponseInputItem]", request.items),
                    self._add_user_settings(request),
                    request.tools,
                    None,
                    [],
                    agents.ModelTracing.DISABLED,
                    previous_response_id=None,
                    conversation_id=None,
                    prompt=None,
                )
        except agents.ModelBehaviorError:
            # The model used up its tokens before it said anything, which is charged like any other reply.
            return _say("")
        except TimeoutError:
            raise _explain_silence(choice, settings, wire.fault) from None
        except (openai.APIError, NotAModel) as error:
            if wire.fault and isinstance(error, openai.APIStatusError):
                raise explain_fault(choice, wire.fault, bool(request.tools)) from None
            raise _explain_unreachable(choice, error) from None

    def _charge(
        self, request: _Request, reply: Reply, last: TokenUsage, failed: list[TokenUsage], seconds: float
    ) -> None:
        said = "\n".join([reply.text, *(f"{call.name}({call.arguments})" for call in reply.calls)])
        sent = request.instructions + "".join(str(item.get("content") or item) for item in request.items)
        last = replace(
            last, read=last.read or estimate_tokens(sent), written=last.written or estimate_tokens(said)
        )
        usage = [*failed, last]
        # The results of tools are in their own events.
        newest = request.items[-2 if request.opening else -1]
        self.emit(
            ModelCalled(
                model=self.choice.label,
                instructions=request.instructions,
                prompt=str(newest["content"]) if newest.get("role") == "user" else "",
                reply=said,
                input_tokens=sum(one.read for one in usage),
                output_tokens=sum(one.written for one in usage),
                cost=self._price(usage),
                seconds=seconds,
                purpose=request.purpose,
                cached_tokens=sum(one.cached for one in usage),
            )
        )
        for name in sorted(self._dialect.refused):
            setting = "reasoning_effort" if name == "reasoning" else name
            if name != "max_tokens" and getattr(self.settings, setting, None) is not None:
                self._notice(f"{self.choice.label} refuses the setting {setting}, so it was left out.")

    def _price(self, usage: list[TokenUsage]) -> float | None:
        if self.choice.kind == "editor" and None in (self.settings.input_price, self.settings.output_price):
            return None  # A subscription pays for it, and the editor does not say which model it is.
        costs = [compute_cost(self.choice, self.settings, one) for one in usage]
        if not all(known for _, known in costs):
            self._notice(
                f"The price of {self.choice.label} is not known, so a million tokens count as "
                f"${HIGH_PRICES[0]:g} read and ${HIGH_PRICES[1]:g} written. Set input_price and output_price."
            )
        return sum(cost for cost, _ in costs)

    def _notice(self, message: str) -> None:
        if message not in self._noticed:
            self._noticed.add(message)
            self.emit(Noticed(message))
