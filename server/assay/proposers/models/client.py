"""Asking a model through the Agents SDK. This takes seconds to import, so it is loaded on first use."""

import asyncio
import re
from dataclasses import replace
from typing import Any

import agents
import openai
from openai.types.shared import Reasoning

from assay.core.errors import ModelError
from assay.core.settings import Settings
from assay.proposers.base import EditorModel
from assay.proposers.models.choice import ModelChoice
from assay.proposers.models.editor_model import EditorBackedModel
from assay.proposers.models.exchange import Call, PromptTooLong, Query, Reply, ToolsRefused
from assay.proposers.models.http_client import NotAModel, Wire

# Left alone, the SDK uploads its traces, code included, to OpenAI.
agents.set_trace_processors([])

_RETRIES = 2
_CONNECT_SECONDS = 3
_TOO_LONG = re.compile(r"(?i)context.(length|size|window)|too (long|many tokens)")
# After the function, a small model goes on to examples, each of which costs seconds.
_STOPS = ["\n```", "\nprint(", "\nassert ", "\nif __name__", "\n# Test", "\n# Example"]


def _model_settings(
    choice: ModelChoice, settings: Settings, query: Query, vary: bool
) -> agents.ModelSettings:
    chosen = agents.ModelSettings(
        temperature=query.temperature if vary and settings.temperature is None else settings.temperature,
        top_p=settings.top_p,
        max_tokens=settings.max_tokens,
        reasoning=Reasoning(effort=settings.reasoning_effort) if settings.reasoning_effort else None,
        store=False if choice.kind == "openai" else None,
    )
    if query.tools and choice.kind == "openai":
        # With nothing stored there, a model's reasoning between calls must travel with them.
        return replace(chosen, response_include=["reasoning.encrypted_content"])
    if choice.kind != "local":
        return chosen
    if query.extent != "code":
        odds = {"stop": ["\n"], "logprobs": True, "top_logprobs": 20}
        return replace(chosen, temperature=0, max_tokens=60 if query.extent == "line" else 1, extra_body=odds)
    # The limit ends a model that has begun to repeat itself.
    limit = settings.max_tokens or 256 + 2 * query.expected_tokens
    ending = {"grammar": query.grammar} if query.grammar else {} if query.tools else {"stop": _STOPS}
    return replace(chosen, max_tokens=limit, extra_body=ending)


async def _never(*_: object) -> str:
    raise AssertionError("The conversation makes the calls, so that it can count and trace each.")


async def _turn(model: agents.Model, chosen: agents.ModelSettings, query: Query) -> Reply:
    """One reply of a model that has tools."""
    response = await model.get_response(
        query.instructions,
        [{"role": "user", "content": query.prompt}, *query.history],
        chosen,
        [
            agents.FunctionTool(t.name, t.description, t.schema, _never, strict_json_schema=False)
            for t in query.tools
        ],
        None,
        [],
        agents.ModelTracing.DISABLED,
        previous_response_id=None,
        conversation_id=None,
        prompt=None,
    )
    output = response.output
    calls = (Call(item.call_id, item.name, item.arguments) for item in output if item.type == "function_call")
    parts = (part for item in output if item.type == "message" for part in item.content)
    text = "".join(part.text if part.type == "output_text" else part.refusal for part in parts)
    return Reply(text, calls=tuple(calls), items=tuple(response.to_input_items()))


async def _reply(model: agents.Model, chosen: agents.ModelSettings, query: Query) -> Reply:
    try:
        return await _turn(model, chosen, query) if query.tools else Reply(await _run(model, chosen, query))
    except (agents.ModelBehaviorError, agents.MaxTurnsExceeded):
        return Reply("")
    except agents.ModelRefusalError as refusal:
        return Reply(str(refusal))


async def _run(model: agents.Model, chosen: agents.ModelSettings, query: Query) -> str:
    agent = agents.Agent[None](
        name="Assay", instructions=query.instructions, model=model, model_settings=chosen
    )
    items: list[agents.TResponseInputItem] = [{"role": "user", "content": query.prompt}]
    if query.opening:
        items.append({"role": "assistant", "content": query.opening})
    result = await agents.Runner.run(
        agent, items, max_turns=1, run_config=agents.RunConfig(tracing_disabled=True)
    )
    text = str(result.final_output or "")
    return text if text.startswith(query.opening.rstrip()) else query.opening + text


def _refusal(choice: ModelChoice, error: openai.APIStatusError, tools: bool) -> ModelError:
    body: Any = error.body
    try:
        detail = str(body["message"])
    except (KeyError, TypeError):
        detail = str(body or "no reason given")
    detail = " ".join((detail.replace(choice.key, "<key>") if len(choice.key) > 7 else detail).split())[:300]
    said = f"{choice.label} answered HTTP {error.status_code}: {detail.rstrip('.')}."
    match error.status_code:
        case 400 | 413 if _TOO_LONG.search(detail):
            return PromptTooLong(f"{said} Choose a smaller target, or a model with a larger context.")
        case status if tools and (
            status in (400, 422) or (status in (404, 500, 501) and "tool" in detail.lower())
        ):
            return ToolsRefused(f"it answered HTTP {status}: {detail.rstrip('.')}")
        case 401 | 403 if choice.kind != "ollama":
            return ModelError(f"{said} Check OPENAI_API_KEY.")
        case 404 if choice.kind == "ollama":
            return ModelError(f"{said} Run `ollama pull {choice.name}`.")
        case 404:
            return ModelError(f"{said} Check the model's name, and OPENAI_BASE_URL (it usually ends in /v1).")
        case 429:
            return ModelError(f"{said} Wait a little, or check the account's quota.")
        case status if status >= 500:
            return ModelError(f"{said} Try again later, or look at the server's log.")
        case _:
            return ModelError(f"{said} Check the model's name and settings.")


def _unreachable(choice: ModelChoice, error: BaseException) -> ModelError:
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


async def _over_http(choice: ModelChoice, settings: Settings, query: Query, wire: Wire) -> Reply:
    client = openai.AsyncOpenAI(
        api_key=choice.key or "none",
        base_url=choice.url,
        http_client=wire,
        max_retries=0 if choice.kind == "local" else _RETRIES,
        timeout=openai.Timeout(None, connect=_CONNECT_SECONDS),
    )
    kind = agents.OpenAIResponsesModel if choice.kind == "openai" else agents.OpenAIChatCompletionsModel
    model = kind(choice.name, client)
    try:
        # OpenAI's reasoning models refuse a temperature, whether called directly or through a gateway.
        reply = await _reply(
            model, _model_settings(choice, settings, query, vary=choice.kind != "openai"), query
        )
    except openai.BadRequestError as error:
        if "temperature" not in error.message or settings.temperature is not None:
            raise
        reply = await _reply(model, _model_settings(choice, settings, query, vary=False), query)
    read, written = wire.usage
    return replace(reply, input_tokens=read, output_tokens=written, cut_off=wire.cut_off, tokens=wire.tokens)


def _silent(choice: ModelChoice, settings: Settings, status: int | None = None) -> ModelError:
    last = f" Its last answer was HTTP {status}." if status else ""
    return ModelError(
        f"{choice.label} timed out: no reply came within {settings.model_timeout:g} s.{last} "
        "Try again, or raise ASSAY_MODEL_TIMEOUT."
    )


async def ask_server(choice: ModelChoice, settings: Settings, query: Query) -> Reply:
    """Raises ModelError once the retries are spent. Cancelling hangs up, which stops the server."""
    # Once a model has called tools well, a wrong name is a slip that it can be told of.
    offered = None if query.history else {tool.name for tool in query.tools}
    # Loading the certificates takes tens of milliseconds.
    async with await asyncio.to_thread(Wire, choice, offered) as wire:
        try:
            # The embedded server may be slow but is never queued, so only the run's budget limits it.
            async with asyncio.timeout(None if choice.kind == "local" else settings.model_timeout):
                return await _over_http(choice, settings, query, wire)
        except TimeoutError:
            raise _silent(choice, settings, wire.status) from None
        except openai.APIStatusError as error:
            raise _refusal(choice, error, bool(query.tools)) from None
        except (openai.APIError, NotAModel) as error:
            raise _unreachable(choice, error) from None


async def ask_editor(editor: EditorModel, settings: Settings, query: Query) -> Reply:
    try:
        async with asyncio.timeout(settings.model_timeout):
            return await _reply(EditorBackedModel(editor), agents.ModelSettings(), query)
    except TimeoutError:
        raise _silent(ModelChoice("editor"), settings) from None
