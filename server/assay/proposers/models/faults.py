"""What a server's error means. Providers differ in where they put one, and in the status that they give it."""

import json
import re
from dataclasses import dataclass
from typing import Any, cast

from assay.core.errors import ModelError
from assay.proposers.models.choice import ModelChoice
from assay.proposers.models.exchange import PromptTooLong, ToolsRefused

_TOO_LONG, _FILTERED = 413, 451
_MEANINGS = (
    (402, r"insufficient_quota|credit balance is too low"),
    (429, r"rate_limit"),
    (401, r"api key not valid|valid api key|api key expired"),
    (_TOO_LONG, r"context.(length|size|window)|too (long|many tokens)|exceeds the maximum number of tokens"),
    (_FILTERED, r"content_filter|content management policy|flagged"),
    (404, r"unexpected endpoint|not a valid model|no models loaded|model_not_found"),
    (400, r"invalid_prompt"),
)
"""By words and codes, for servers that answer these with a status of 200, 400, 403 or 429."""


@dataclass(frozen=True)
class Fault:
    status: int
    """As the server gave it."""
    meaning: int
    """The status that says what it is, and so whether a retry can help."""
    detail: str
    parameter: str = ""
    """The field of the request that the server blames."""


def _fields(value: object) -> dict[str, Any]:
    return cast("dict[str, Any]", value) if isinstance(value, dict) else {}


def _items(value: object) -> list[object]:
    return cast("list[object]", value) if isinstance(value, list) else []


def _find_error(body: object) -> object:
    # Gemini wraps an error in a list.
    fields = _fields(body) or _fields(next(iter(_items(body)), None))
    if fields.get("error"):
        return fields["error"]
    for choice in map(_fields, _items(fields.get("choices"))):
        if choice.get("error") or choice.get("finish_reason") == "error":
            return choice.get("error") or "the model stopped with an error"
    if fields.get("status") in ("failed", "cancelled") and "output" in fields:
        return f"the response's status is {fields['status']}"
    return fields if fields.get("object") == "error" else None


def read_fault(status: int, body: object) -> Fault | None:
    """`body` is the reply as JSON, or else its text. None if it is a success."""
    error = _find_error(body)
    if status < 300 and not error:
        return None
    fields = _fields(error or body)
    said = fields.get("message") or error or body or "no reason given"
    # A gateway's own message may say only that the provider behind it failed.
    raw = _fields(fields.get("metadata")).get("raw")
    detail = (said if isinstance(said, str) else json.dumps(said)) + (f": {raw}" if raw else "")
    code = fields.get("code")
    meaning = status if status >= 300 else code if isinstance(code, int) and 400 <= code < 600 else 502
    if meaning in (400, 403, 429) or (status < 300 and not isinstance(code, int)):
        words = f"{code} {fields.get('type')} {detail}"
        found = (meant for meant, pattern in _MEANINGS if re.search(pattern, words, re.IGNORECASE))
        meaning = next((meant for meant in found if meaning != 429 or meant == 402), meaning)
    return Fault(status, meaning, detail, str(fields.get("param") or ""))


def _find_cure(choice: ModelChoice, meaning: int) -> str:
    ollama = choice.kind == "ollama"
    match meaning:
        case 401 | 403 if ollama:
            return "Run `ollama signin`, or set OLLAMA_API_KEY if OLLAMA_HOST is ollama.com."
        case 401 | 403:
            return "Check OPENAI_API_KEY."
        case 402:
            return "The account has no credit left. Add some, or choose another model."
        case 404 if ollama:
            return f"Run `ollama pull {choice.name}`."
        case 404:
            return "Check the model's name, and OPENAI_BASE_URL (it usually ends in /v1)."
        case 429:
            return "Wait a little, or check the account's quota."
        case 451:
            return "The provider's content filter stopped it. Choose another target or model."
        case _ if meaning >= 500 or meaning == 408:
            return "Try again later, or look at the server's log."
        case _:
            return "Check the model's name and settings."


def explain_fault(choice: ModelChoice, fault: Fault, tools: bool) -> ModelError:
    detail = fault.detail.replace(choice.key, "<key>") if len(choice.key) > 7 else fault.detail
    detail = " ".join(detail.split())[:300].rstrip(".")
    answer = f"answered {'with an error' if fault.status < 300 else f'HTTP {fault.status}'}: {detail}"
    if fault.meaning == _TOO_LONG:
        return PromptTooLong(
            f"{choice.label} {answer}. Choose a smaller target, or a model with a larger context."
        )
    about_tools = fault.meaning in (404, 500, 501) and "tool" in detail.lower()
    if tools and (fault.meaning in (400, 422) or about_tools):
        return ToolsRefused(f"it {answer}")
    return ModelError(f"{choice.label} {answer}. {_find_cure(choice, fault.meaning)}")
