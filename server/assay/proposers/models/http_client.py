"""The HTTP client under the Agents SDK. It evens out servers, and keeps what the SDK does not pass on."""

import json
from collections.abc import Collection
from typing import Any

import httpx2

from assay.proposers.models.choice import ModelChoice
from assay.proposers.models.dialect import Dialect
from assay.proposers.models.exchange import ScoredToken, TokenUsage
from assay.proposers.models.faults import Fault, read_fault
from assay.proposers.models.local import json_calls

_MAX_REPLY_BYTES = 20_000_000
_PLAIN_HEADERS = ("host", "accept", "accept-encoding", "content-type")


def _gathered(events: str) -> dict[str, Any]:
    """The completion that a stream of chunks adds up to."""
    data = [line[5:].strip() for line in events.split("\n") if line.startswith("data:")]
    chunks = [json.loads(item) for item in data if item != "[DONE]"]
    if failed := next((chunk for chunk in chunks if read_fault(200, chunk)), None):
        return failed
    choices = [choice for chunk in chunks for choice in chunk.get("choices") or ()]
    endings = [choice["finish_reason"] for choice in choices if choice.get("finish_reason")]
    if not endings and "[DONE]" not in data:
        raise httpx2.ReadError("the stream ended before the reply did")
    text = "".join(choice.get("delta", {}).get("content") or "" for choice in choices)
    calls: dict[int, Any] = {}
    for part in (part for choice in choices for part in choice.get("delta", {}).get("tool_calls") or ()):
        empty = {"id": part.get("id"), "type": "function", "function": {"name": "", "arguments": ""}}
        function = calls.setdefault(part.get("index", len(calls)), empty)["function"]
        for name in function:
            function[name] += part.get("function", {}).get(name) or ""
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": text, "tool_calls": [*calls.values()]},
        "finish_reason": [None, *endings][-1],
    }
    return {"choices": [choice], "usage": chunks[-1].get("usage") if chunks else None}


class NotAModel(Exception):
    """The server's answer is not one of the OpenAI API."""


async def _whole(response: httpx2.Response) -> httpx2.Response:
    body = bytearray()
    try:
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > _MAX_REPLY_BYTES:
                raise NotAModel(f"its reply is over {_MAX_REPLY_BYTES // 10**6} MB")
    finally:
        await response.aclose()
    decoded = {name: value for name, value in response.headers.items() if not name.startswith("content-")}
    return httpx2.Response(
        response.status_code, headers=decoded, content=bytes(body), request=response.request
    )


def _parse(response: httpx2.Response) -> Any:
    """The reply as JSON, or else its text."""
    try:
        streamed = response.text.lstrip().startswith(("data:", "event:", ":"))
        return _gathered(response.text) if streamed else response.json()
    except ValueError:
        return response.text


def _read_usage(body: dict[str, Any]) -> TokenUsage:
    usage: dict[str, Any] = body.get("usage") or {}
    reading, writing = ("input", "output") if "output" in body else ("prompt", "completion")
    read, written = int(usage.get(f"{reading}_tokens") or 0), int(usage.get(f"{writing}_tokens") or 0)
    details: dict[str, Any] = usage.get(f"{reading}_tokens_details") or {}
    billed = usage.get("cost") if isinstance(usage.get("cost"), int | float) else None
    return TokenUsage(
        read,
        # Gemini bills its thinking, and counts it only in the total.
        max(written, int(usage.get("total_tokens") or 0) - read) if read else written,
        min(read, int(details.get("cached_tokens") or 0)),
        # With the user's own key at the provider behind it, OpenRouter's figure is only its fee.
        None if usage.get("is_byok") else billed,
        str(body.get("model") or ""),
    )


class Wire(httpx2.AsyncClient):
    """Carries one call, with its retries."""

    def __init__(self, choice: ModelChoice, dialect: Dialect, offered: Collection[str] | None) -> None:
        self._dialect, self._offered = dialect, offered
        self._private = choice.kind in ("local", "ollama")
        self._key = choice.key
        self._tiny, self._calls_as_json = choice.is_tiny, False
        self.fault: Fault | None = None
        """What was wrong with the last response."""
        self.cut_off = False
        self.usage: list[TokenUsage] = []
        """The tokens of each response, since a response that failed may be billed too."""
        self.tokens: tuple[ScoredToken, ...] = ()
        # A proxy would carry the code somewhere that the user did not choose.
        direct = choice.on_loopback or (self._private and not choice.paid)
        super().__init__(transport=httpx2.AsyncHTTPTransport() if direct else None)

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        headers = {name: value for name, value in request.headers.items() if name != "content-length"}
        if self._private:
            # OpenAI's client adds headers from OPENAI_* variables, and cannot be told not to.
            headers = {name: value for name, value in headers.items() if name in _PLAIN_HEADERS}
            headers["authorization"] = f"Bearer {self._key or 'none'}"
        # Read whole, so that a reply which breaks off is retried like any other lost connection.
        options["stream"] = True
        while True:
            sent = self._dialect.adapt(json.loads(request.content))
            self._calls_as_json = self._tiny and bool(sent.get("tools"))
            sent = json_calls.without_tools(sent) if self._calls_as_json else sent
            adapted = httpx2.Request(
                "POST", request.url, headers=headers, content=json.dumps(sent), extensions=request.extensions
            )
            response = await _whole(await super().send(adapted, **options))
            try:
                body = self._read(response)
            except (ValueError, LookupError, TypeError, AttributeError):
                raise NotAModel(response.text[:200]) from None
            if not self.fault:
                return httpx2.Response(200, json=body, request=request)
            if not self._dialect.learn(self.fault, sent):
                # OpenAI's client decides by the status whether to try again.
                waits = {name: value for name, value in response.headers.items() if "retry" in name}
                return httpx2.Response(self.fault.meaning, headers=waits, request=request)

    def _read(self, response: httpx2.Response) -> Any:
        body = _parse(response)
        self.fault = read_fault(response.status_code, body)
        if response.is_success and "usage" in body:
            self.usage.append(_read_usage(body))
        if self.fault:
            return body
        if "output" in body:
            self.cut_off = body.get("status") == "incomplete"
            return body
        if not all(isinstance(choice["message"].get("content") or "", str) for choice in body["choices"]):
            raise TypeError("the content is not text")
        for choice in body["choices"]:
            if self._calls_as_json:
                json_calls.read_calls(choice["message"])
            self._dialect.normalize_calls(choice["message"], self._offered)
        self.cut_off = any(choice.get("finish_reason") == "length" for choice in body["choices"])
        self.tokens = tuple(
            ScoredToken(token["token"], {other["token"]: other["logprob"] for other in token["top_logprobs"]})
            for choice in body["choices"]
            if choice.get("logprobs")
            for token in choice["logprobs"].get("content") or ()
        )
        return body
