"""How one model wants to be spoken to, learnt from its own replies, since a name does not tell."""

import json
import re
from collections.abc import Collection
from typing import Any
from uuid import uuid4

from assay.proposers.models.faults import Fault

_OPTIONAL = {
    "include": r"encrypted.content",
    "temperature": r"\btemperature\b",
    "top_p": r"\btop_p\b",
    "reasoning": r"reasoning\.effort|^reasoning ",
    "reasoning_effort": r"reasoning_?effort|does not support thinking",
    "max_tokens": r"max_completion_tokens",
}
"""The fields that a request can do without, each with the words that refuse it."""
_THOUGHTS = ("reasoning_details", "reasoning_content")


class Dialect:
    def __init__(self) -> None:
        self.refused: set[str] = set()
        self._thoughts: dict[str, dict[str, Any]] = {}
        """What came with each call, by its id, and must go back with it."""
        self._signatures: dict[str, Any] = {}

    def learn(self, fault: Fault, sent: Collection[str]) -> bool:
        """Whether the fault refuses a field that was sent, and that later requests will do without."""
        words = f"{fault.parameter} {fault.detail}"
        blamed = (name for name, refusal in _OPTIONAL.items() if re.search(refusal, words, re.IGNORECASE))
        name = next((name for name in blamed if name in sent), None)
        if name is None or fault.meaning not in (400, 422):
            return False
        self.refused.add(name)
        return True

    def adapt(self, request: dict[str, Any]) -> dict[str, Any]:
        adapted = {name: value for name, value in request.items() if name not in self.refused}
        if "max_tokens" in self.refused and "max_tokens" in request:
            adapted["max_completion_tokens"] = request["max_tokens"]
        for message in adapted.get("messages", ()):
            for call in message.get("tool_calls") or ():
                message.update(self._thoughts.get(call["id"], {}))
                if signature := self._signatures.get(call["id"]):
                    call["extra_content"] = signature
        return adapted

    def normalize_calls(self, message: dict[str, Any], offered: Collection[str] | None) -> None:
        """Calls of nothing but tools that were not offered become text, since their arguments may hold the code."""
        calls: list[Any] = message.pop("tool_calls", None) or []
        if not any(offered is None or call.get("function", {}).get("name") in offered for call in calls):
            message["content"] = message.get("content") or (json.dumps(calls) if calls else "")
            return
        thoughts = {name: message[name] for name in _THOUGHTS if message.get(name) is not None}
        for call in calls:
            arguments = call["function"].get("arguments") or "{}"
            call["function"]["arguments"] = arguments if isinstance(arguments, str) else json.dumps(arguments)
            # Some servers give no id, or the same one in each reply. The SDK needs one for each call.
            if not call.get("id") or call["id"] in self._thoughts:
                call["id"] = f"call_{uuid4().hex[:12]}"
            call["type"] = "function"
            self._thoughts[call["id"]] = thoughts
            self._signatures[call["id"]] = call.get("extra_content")
        message["tool_calls"] = calls
