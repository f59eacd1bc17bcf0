"""Each provider's own replies, demands and errors, as its docs and its users' reports give them.

One server on loopback plays them all. Every request is sent there, whatever host it names.
"""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import agents
import httpx2
import pytest

from assay.core.errors import ModelError
from assay.core.events import ModelCalled, Noticed
from assay.core.settings import Settings
from assay.engine.doctor import examine_model
from assay.proposers.models.choice import choose_model
from assay.proposers.models.client import ModelClient
from assay.proposers.models.exchange import PromptTooLong, Query, ToolSpec, ToolsRefused

KEY = "a-key-of-ours"


@dataclass
class Provider:
    model: str
    url: str
    cost: float
    """Of two calls, each of 1,000 tokens read and 100 written."""
    path: str = "/v1/chat/completions"
    key_header: str = "authorization"
    refuses: dict = field(default_factory=dict)
    """A field of the request, and what is said of it."""
    thoughts: dict = field(default_factory=dict)
    """They come with a message that calls a tool, and must be sent back."""
    call: dict = field(default_factory=dict)
    usage: dict = field(default_factory=dict)
    answers_as: str = ""


NO_TEMPERATURE = "Unsupported value: 'temperature' does not support 0.7 with this model."
NO_MAX_TOKENS = "Unsupported parameter: 'max_tokens' is not supported. Use 'max_completion_tokens' instead."
SIGNED = {"extra_content": {"google": {"thought_signature": "sealed"}}}
PROVIDERS = {
    "OpenAI, reasoning": Provider(
        "openai:gpt-5",
        "https://api.openai.com/v1",
        2 * (200 * 1.25 + 800 * 0.125 + 100 * 10) / 1e6,
        "/v1/responses",
        refuses={"temperature": "Unsupported parameter: 'temperature' is not supported with this model."},
        usage={"input_tokens_details": {"cached_tokens": 800}},
    ),
    "OpenAI, older": Provider(
        "openai:gpt-4o",
        "https://api.openai.com/v1",
        2 * (1000 * 2.5 + 100 * 10) / 1e6,
        "/v1/responses",
        refuses={
            "include": "Encrypted content is not supported with this model.",
            "reasoning": "Unsupported parameter: 'reasoning.effort' is not supported with this model.",
        },
    ),
    "Azure, versioned": Provider(
        "openai:ours",
        "https://team.openai.azure.com/openai/deployments/ours/chat/completions?api-version=2024-12-01-preview",
        2 * (1000 * 1.25 + 100 * 10) / 1e6,
        "/openai/deployments/ours/chat/completions?api-version=2024-12-01-preview",
        "api-key",
        refuses={"max_tokens": NO_MAX_TOKENS, "temperature": NO_TEMPERATURE},
        answers_as="gpt-5-2025-08-07",
    ),
    "Azure, v1": Provider(
        "openai:ours",
        "https://team.openai.azure.com/openai/v1/",
        2 * (1000 * 2.5 + 100 * 10) / 1e6,
        "/openai/v1/chat/completions",
        refuses={"reasoning_effort": "Unrecognized request argument supplied: reasoning_effort"},
        answers_as="gpt-4o-2024-11-20",
    ),
    "OpenRouter": Provider(
        "openai:google/gemini-3-pro-preview",
        "https://openrouter.ai/api/v1",
        0.02,
        "/api/v1/chat/completions",
        thoughts={"reasoning_details": [{"type": "reasoning.encrypted", "data": "sealed", "index": 0}]},
        usage={"cost": 0.01},
    ),
    "Moonshot": Provider(
        "openai:unlisted",
        "https://api.moonshot.ai/v1",
        2 * (1000 * 15 + 100 * 75) / 1e6,
        thoughts={"reasoning_content": "I should look."},
    ),
    "Anthropic": Provider(
        "openai:claude-haiku-4-5", "https://api.anthropic.com/v1/", 2 * (1000 * 1 + 100 * 5) / 1e6
    ),
    "Gemini": Provider(
        "openai:gemini-2.5-pro",
        "https://generativelanguage.googleapis.com/v1beta/openai/",
        2 * (1000 * 1.25 + 100 * 10) / 1e6,
        "/v1beta/openai/chat/completions",
        call={"id": "", **SIGNED},
        usage={"completion_tokens": 10},
    ),
    "Ollama": Provider(
        "ollama:coder",
        "http://127.0.0.1:11434",
        0,
        key_header="",
        refuses={"reasoning_effort": '"coder" does not support thinking'},
    ),
    "vLLM": Provider(
        "openai:Qwen/Qwen3-8B", "http://localhost:8000/v1", 0, thoughts={"reasoning_content": "Hm."}
    ),
    "LM Studio": Provider("openai:coder", "http://localhost:1234/v1", 0),
}


def error(message, **more):
    return {"error": {"message": message, **more}}


def answer(provider, path, headers, body):
    """A call of the first tool, and once that has its result, words."""
    if path != provider.path:
        return 404, error("Resource not found")
    if provider.key_header and KEY not in headers.get(provider.key_header, ""):
        return 401, error("Incorrect API key provided")
    if refused := [name for name in provider.refuses if name in body]:
        return 400, error(provider.refuses[refused[0]], type="invalid_request_error")
    turns = body.get("messages") or body["input"]
    calling = "tools" in body and "result" not in json.dumps(turns[-1])
    head = {"id": "r", "model": provider.answers_as or body["model"]}
    function = {"name": "look", "arguments": "{}"}
    if "input" in body:
        words = {
            "type": "message",
            "role": "assistant",
            "content": [{"type": "output_text", "text": "Done."}],
        }
        item = {"type": "function_call", "call_id": "call_0", **function} if calling else words
        usage = {"input_tokens": 1000, "output_tokens": 100, "total_tokens": 1100} | provider.usage
        return 200, head | {
            "status": "completed",
            "error": None,
            "output": [{"id": "i", **item}],
            "usage": usage,
        }
    for turn in (turn for turn in turns if turn.get("tool_calls")):
        signature = turn["tool_calls"][0].get("extra_content")
        if turn != turn | provider.thoughts or signature != provider.call.get("extra_content"):
            return 400, error("The reasoning that came with a call must be passed back.")
    call = {"id": "call_0", "type": "function", "function": function} | provider.call
    message = {"tool_calls": [call], **provider.thoughts} if calling else {"content": "Done."}
    choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": "stop"}
    usage = {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100} | provider.usage
    return 200, head | {"choices": [choice], "usage": usage}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        """Keep test output quiet."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.bodies.append(body)
        faults = self.server.faults
        status, said = (
            faults.pop(0) if faults else answer(self.server.provider, self.path, self.headers, body)
        )
        data = (said if isinstance(said, str) else json.dumps(said)).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)


class ToLoopback(httpx2.AsyncHTTPTransport):
    def __init__(self, port):
        super().__init__(verify=False)
        self.port = port

    async def handle_async_request(self, request):
        request.url = request.url.copy_with(scheme="http", host="127.0.0.1", port=self.port)
        return await super().handle_async_request(request)


@pytest.fixture
def play(monkeypatch, fixed_prices):
    """Returns a client of that provider, with the events that it emits and the requests that it sends."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(
            httpx2.AsyncClient, "_transport_for_url", lambda *_: ToLoopback(server.server_port)
        )
        monkeypatch.setattr("openai._base_client.INITIAL_RETRY_DELAY", 0.001)

        def start(name, faults=(), key=KEY, **settings):
            server.provider, server.faults, server.bodies = PROVIDERS[name], [*faults], []
            for variable in ("OPENAI_BASE_URL", "OLLAMA_HOST"):
                monkeypatch.setenv(variable, server.provider.url)
            monkeypatch.setenv("OPENAI_API_KEY", key)
            chosen, events = Settings(model=server.provider.model, **settings), []
            return ModelClient(choose_model(chosen, Path()), chosen, events.append), events, server.bodies

        yield start
        server.shutdown()


@agents.function_tool
def look() -> str:
    return "the result"


@pytest.mark.parametrize("name", PROVIDERS)
async def test_every_provider_keeps_its_tools_and_has_a_cost(play, name):
    client, events, bodies = play(name, max_tokens=500, reasoning_effort="low")
    chosen = agents.ModelSettings(temperature=0.7)
    agent = agents.Agent(name="test", model=client, tools=[look], model_settings=chosen)
    assert (await agents.Runner.run(agent, "Look.")).final_output == "Done."
    calls = [event for event in events if isinstance(event, ModelCalled)]
    assert [(call.prompt, call.input_tokens, call.output_tokens) for call in calls] == [
        ("Look.", 1000, 100),
        ("", 1000, 100),
    ]
    assert sum(call.cost for call in calls) == pytest.approx(PROVIDERS[name].cost)
    assert len(bodies) == 2 + len(PROVIDERS[name].refuses), "what was refused is not sent again"
    assert [value for name, value in bodies[-1].items() if name.startswith("max_")] == [500]


@pytest.mark.parametrize(
    ("name", "settings", "note"),
    [
        ("Moonshot", {}, "The price of openai:unlisted is not known"),
        ("Azure, versioned", {"temperature": 0.2}, "openai:ours refuses the setting temperature"),
        ("Azure, versioned", {"max_tokens": 50}, None),
    ],
)
async def test_the_user_is_told_once_of_a_guess_or_a_setting_left_out(play, name, settings, note):
    client, events, _ = play(name, **settings)
    for _ in range(2):
        await client.ask(Query("", "Hi.", 0.7))
    notes = [event.message for event in events if isinstance(event, Noticed)]
    assert [message.startswith(note) for message in notes] == [True] * bool(note)


def ended_badly(**more):
    return {
        "choices": [{"message": {"role": "assistant", "content": "def"}, "finish_reason": "error", **more}]
    }


def failed(code):
    return {"id": "r", "status": "failed", "output": [], "error": {"code": code, "message": "It went wrong"}}


PASSING = [
    (
        "OpenRouter",
        200,
        error("Provider returned error", code=502, metadata={"raw": "Busy"}),
        "error: Busy. Try",
    ),
    ("OpenRouter", 200, error("Slow down", code=429), "Slow down. Wait"),
    ("OpenRouter", 200, ended_badly(), "stopped with an error"),
    ("OpenRouter", 200, ended_badly(**error("It took too long", code=504)), "took too long. Try again"),
    ("OpenRouter", 200, f": wait\n\ndata: {json.dumps(error('Lost', code='server_error'))}\n\n", "Lost. Try"),
    ("OpenAI, reasoning", 200, failed("server_error"), "It went wrong. Try again"),
    ("OpenAI, reasoning", 200, failed("rate_limit_exceeded"), "It went wrong. Wait"),
    ("Anthropic", 529, error("Overloaded", type="overloaded_error"), "529: Overloaded"),
    ("Gemini", 429, [error("You exceeded your current quota", code=429)], "429: You exceeded.*Wait"),
]
WITH_A_TOOL = Query("", "Look.", 0, tools=(ToolSpec("look", "Looks.", {"type": "object"}),))


@pytest.mark.parametrize(("name", "status", "body", "cause"), PASSING)
async def test_a_fault_that_may_pass_is_retried_and_then_named(play, name, status, body, cause):
    client, _, bodies = play(name, [(status, body)] * 5)
    with pytest.raises(ModelError, match=cause) as raised:
        await client.ask(WITH_A_TOOL)
    assert (raised.type, len(bodies)) == (ModelError, 3)
    assert (await client.ask(WITH_A_TOOL)).calls


NO_CREDIT, BAD_KEY, FILTER = "no credit left", "Check OPENAI_API_KEY", "content filter stopped"
LASTING = [
    ("OpenRouter", 402, error("Insufficient credits", code=402), NO_CREDIT),
    ("OpenRouter", 403, error("Your input was flagged", code=403), FILTER),
    ("OpenRouter", 404, error("No endpoints found that support tool use", code=404), ToolsRefused),
    ("OpenRouter", 200, error("The maximum context length is 8192 tokens", code=400), PromptTooLong),
    (
        "OpenAI, reasoning",
        429,
        error("You exceeded your current quota", code="insufficient_quota"),
        NO_CREDIT,
    ),
    ("OpenAI, reasoning", 400, error("Too much", code="context_length_exceeded"), PromptTooLong),
    ("Azure, v1", 400, error("The response was filtered", code="content_filter"), FILTER),
    ("Azure, v1", 404, error("It does not exist", code="DeploymentNotFound"), "model's name"),
    ("Anthropic", 400, error("Your credit balance is too low to access the Anthropic API"), NO_CREDIT),
    ("Anthropic", 400, error("prompt is too long: 210000 tokens > 200000 maximum"), PromptTooLong),
    ("Gemini", 400, [error("API key not valid. Please pass a valid API key.", code=400)], BAD_KEY),
    ("Gemini", 400, [error("The input token count exceeds the maximum number of tokens")], PromptTooLong),
    ("Ollama", 400, error("coder does not support tools"), ToolsRefused),
    ("Ollama", 404, error("model 'coder' not found"), "ollama pull coder"),
    ("Ollama", 401, {"error": "unauthorized"}, "ollama signin"),
    ("vLLM", 400, {"object": "error", "message": "It requires --enable-auto-tool-choice"}, ToolsRefused),
    ("LM Studio", 200, {"error": "Unexpected endpoint or method. (POST /chat/completions)"}, "ends in /v1"),
    ("LM Studio", 400, {"error": "The tokens to keep are greater than the context length"}, PromptTooLong),
]


@pytest.mark.parametrize(("name", "status", "body", "expected"), LASTING)
async def test_a_fault_that_lasts_is_not_retried_and_has_the_right_cure(play, name, status, body, expected):
    client, _, bodies = play(name, [(status, body)])
    kind, cure = (ModelError, expected) if isinstance(expected, str) else (expected, None)
    with pytest.raises(ModelError, match=cure) as raised:
        await client.ask(WITH_A_TOOL)
    assert (raised.type, len(bodies)) == (kind, 1)


async def test_a_reply_that_failed_is_charged_too(play):
    billed = ended_badly() | {"usage": {"prompt_tokens": 1000, "completion_tokens": 5, "cost": 0.5}}
    client, events, _ = play("OpenRouter", [(200, billed)])
    await client.ask(WITH_A_TOOL)
    assert (events[0].input_tokens, events[0].cost) == (2000, 0.51)


async def test_a_call_id_that_comes_again_is_replaced(play):
    client, _, _ = play("vLLM")
    assert len({(await client.ask(WITH_A_TOOL)).calls[0].id for _ in range(2)}) == 2


@pytest.mark.parametrize(
    ("name", "more", "paid", "requests", "ok", "words"),
    [
        ("Anthropic", {}, False, 0, True, "--try-model"),
        ("Anthropic", {}, True, 1, True, "answers"),
        ("Anthropic", {"key": "wrong"}, True, 1, False, BAD_KEY),
        ("Ollama", {"faults": [(404, error("not found"))]}, False, 1, False, "ollama pull"),
        ("vLLM", {"faults": [(400, error("It needs a tool parser"))]}, False, 2, True, "without tools"),
    ],
)
async def test_the_doctor_tries_a_model_where_that_is_free_or_asked_for(
    play, name, more, paid, requests, ok, words
):
    client, _, bodies = play(name, **more)
    found = await examine_model(client.settings, Path(), None, paid)
    assert [body["max_tokens"] for body in bodies] == [16] * requests
    assert found.ok == ok and words in found.detail + found.cure
