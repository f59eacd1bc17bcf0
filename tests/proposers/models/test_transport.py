"""Servers that fail, and what is sent where."""

import asyncio
import json

import httpx2
import pytest

from assay.core.errors import ModelError
from assay.core.settings import Settings
from assay.proposers.models.choice import ModelChoice
from assay.proposers.models.client import ModelClient
from assay.proposers.models.exchange import Query
from mock_model import MockModel, Reply, fenced

FILES = {"m.py": "def f(x):\n    return x\n"}
CODE = "def f(x):\n    return -x\n"
GOOD = fenced(CODE)
SOON = {"Retry-After": "0.001"}


@pytest.fixture(autouse=True)
def _no_backoff(monkeypatch):
    monkeypatch.setattr("openai._base_client.INITIAL_RETRY_DELAY", 0.001)


@pytest.mark.parametrize(
    "first",
    [
        Reply(status=429, headers=SOON),
        Reply(status=500),
        Reply(GOOD, drop=True),
        Reply(GOOD, drop=True, stream=True),
        Reply("Unsupported parameter: temperature", status=400),
    ],
)
async def test_a_passing_fault_is_retried(serve, loop, first):
    model = serve([first, Reply(GOOD, stream=True)])
    assert (await loop(FILES).round()).texts == {"m.py": CODE}
    assert len(model.prompts) == 2


@pytest.mark.parametrize(
    ("reply", "calls", "message"),
    [
        (Reply("Bad key mock-key", status=401), 1, "401: Bad key <key>. Check OPENAI_API_KEY"),
        (Reply("No such model", status=404), 1, "404: No such model"),
        (Reply(status=429, headers=SOON), 3, "429.*quota"),
        (Reply("Out of memory", status=500), 3, "500: Out of memory"),
        (Reply(GOOD, drop=True), 3, "lost the connection"),
        (Reply("context length exceeded", status=400), 3, "smaller target"),
    ],
)
async def test_a_lasting_fault_is_reported_with_its_cause(serve, loop, reply, calls, message):
    model = serve([reply])
    with pytest.raises(ModelError, match=message):
        await loop(FILES).round()
    assert len(model.prompts) == calls


async def test_a_hang_ends_at_the_timeout(serve, loop):
    serve([Reply(hang=True)])
    with pytest.raises(ModelError, match="timed out.*ASSAY_MODEL_TIMEOUT"):
        await loop(FILES, model_timeout=0.1).round()


async def test_an_unreachable_server_is_named(monkeypatch, loop):
    with MockModel([GOOD]) as closed:
        monkeypatch.setenv("OPENAI_BASE_URL", closed.url)
    with pytest.raises(ModelError, match=f"Could not reach openai:mock at {closed.url}"):
        await loop(FILES, model="openai:mock").round()


async def test_cancelling_hangs_up(serve, loop):
    model = serve([Reply(hang=True)])
    asking = asyncio.ensure_future(loop(FILES).round())
    assert await asyncio.to_thread(model.asked.wait, 60)
    asking.cancel()
    assert await asyncio.to_thread(model.abandoned.wait, 60)


async def test_ollama_gets_nothing_of_openais_and_no_proxy_sees_it(serve, loop, monkeypatch):
    ollama, elsewhere = serve([GOOD]), serve([GOOD])
    monkeypatch.setenv("OLLAMA_HOST", ollama.url.removeprefix("http://").removesuffix("/v1"))
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_ADMIN_KEY"):
        monkeypatch.setenv(name, "private")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: private\nAuthorization: private")
    for name in ("http_proxy", "all_proxy"):
        monkeypatch.setenv(name, elsewhere.url.removesuffix("/v1"))
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    assert (await loop(FILES, model="ollama:coder").round()).texts == {"m.py": CODE}
    assert "private" not in str(ollama.headers)
    assert not elsewhere.prompts


def answer_in_process(monkeypatch, response):
    requests = []
    transport = httpx2.MockTransport(lambda request: requests.append(request) or response)
    monkeypatch.setattr(httpx2, "AsyncHTTPTransport", lambda: transport)
    return requests


@pytest.mark.parametrize("status", ["completed", "incomplete"])
async def test_openai_itself_is_asked_by_the_responses_api(monkeypatch, status):
    content = [{"type": "output_text", "text": GOOD, "annotations": []}]
    message = {"id": "m", "type": "message", "role": "assistant", "status": "completed", "content": content}
    usage = {"input_tokens": 7, "output_tokens": 9, "total_tokens": 16}
    body = {"id": "r", "status": status, "output": [message], "usage": usage}
    requests = answer_in_process(monkeypatch, httpx2.Response(200, json=body))
    choice = ModelChoice("openai", "gpt-5-mini", "http://localhost/v1", "key")
    reply = await ModelClient(choice, Settings()).ask(Query("Be brief.", "Negate.", 0.8))
    sent = json.loads(requests[0].content)
    assert (requests[0].url.path, sent["store"], "temperature" in sent) == ("/v1/responses", False, False)
    assert (reply.input_tokens, reply.output_tokens) == (7, 9)
    assert reply.text == GOOD if status == "completed" else reply.cut_off


@pytest.mark.parametrize(
    "body", ["<html>Sign in</html>", "[]", '{"busy": true}', '{"choices": [{"message": 3}]}']
)
async def test_an_answer_that_is_not_the_api_is_explained(monkeypatch, body):
    answer_in_process(monkeypatch, httpx2.Response(200, text=body))
    with pytest.raises(ModelError, match="does not answer like a model server"):
        await ModelClient(ModelChoice("compatible", "m", "http://localhost/v1"), Settings()).ask(
            Query("", "Hi", 0)
        )
