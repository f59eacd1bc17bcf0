"""The HTTP client under the Agents SDK. It evens out servers, and keeps what the SDK does not pass on."""

import json
from collections.abc import Collection
from typing import Any
from uuid import uuid4

import httpx2

from assay.proposers.models.choice import ModelChoice
from assay.proposers.models.exchange import Token

_MAX_REPLY_BYTES = 20_000_000
_PLAIN_HEADERS = ("host", "accept", "accept-encoding", "content-type", "content-length")


def _gathered(events: str) -> dict[str, Any]:
    """The completion that a stream of chunks adds up to."""
    data = [line[5:].strip() for line in events.split("\n") if line.startswith("data:")]
    chunks = [json.loads(item) for item in data if item != "[DONE]"]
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


def _even_calls(message: dict[str, Any], offered: Collection[str] | None) -> None:
    """Calls of nothing but tools that were not offered become text, since their arguments may hold the code."""
    calls: list[Any] = message.pop("tool_calls", None) or []
    if not any(offered is None or call.get("function", {}).get("name") in offered for call in calls):
        message["content"] = message.get("content") or (json.dumps(calls) if calls else "")
        return
    for call in calls:
        arguments = call["function"].get("arguments") or "{}"
        call["function"]["arguments"] = arguments if isinstance(arguments, str) else json.dumps(arguments)
        call.update(id=call.get("id") or f"call_{uuid4().hex[:12]}", type="function")
    message["tool_calls"] = calls


class Wire(httpx2.AsyncClient):
    def __init__(self, choice: ModelChoice, offered: Collection[str] | None) -> None:
        self._offered = offered
        self._private = choice.kind in ("local", "ollama")
        self._key = choice.key
        self.status: int | None = None
        """Of the last response."""
        self.cut_off = False
        self.usage = 0, 0
        self.tokens: tuple[Token, ...] = ()
        # A proxy would carry the code somewhere that the user did not choose.
        direct = self._private or choice.on_this_machine
        super().__init__(transport=httpx2.AsyncHTTPTransport() if direct else None)

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        if self._private:
            # OpenAI's client adds headers from OPENAI_* variables, and cannot be told not to.
            headers = {name: value for name, value in request.headers.items() if name in _PLAIN_HEADERS}
            request.headers = httpx2.Headers(headers | {"authorization": f"Bearer {self._key or 'none'}"})
        # Read whole, so that a reply which breaks off is retried like any other lost connection.
        options["stream"] = True
        response = await _whole(await super().send(request, **options))
        self.status = response.status_code
        if not response.is_success:
            return response
        try:
            streamed = response.text.lstrip().startswith(("data:", "event:", ":"))
            body: dict[str, Any] = _gathered(response.text) if streamed else response.json()
            self._note(body)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise NotAModel(response.text[:200]) from None
        return httpx2.Response(200, json=body, request=request)

    def _note(self, body: dict[str, Any]) -> None:
        usage: dict[str, Any] = body.get("usage") or {}
        if "output" in body:
            self.cut_off = body.get("status") == "incomplete"
            self.usage = int(usage.get("input_tokens") or 0), int(usage.get("output_tokens") or 0)
        else:
            if not all(isinstance(choice["message"].get("content") or "", str) for choice in body["choices"]):
                raise TypeError("the content is not text")
            for choice in body["choices"]:
                _even_calls(choice["message"], self._offered)
            self.cut_off = any(choice.get("finish_reason") == "length" for choice in body["choices"])
            self.usage = int(usage.get("prompt_tokens") or 0), int(usage.get("completion_tokens") or 0)
            self.tokens = tuple(
                Token(token["token"], {other["token"]: other["logprob"] for other in token["top_logprobs"]})
                for choice in body["choices"]
                if choice.get("logprobs")
                for token in choice["logprobs"].get("content") or ()
            )
