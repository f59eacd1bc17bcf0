"""The messages of a conversation. They only grow at the end, so that a server can reuse its work on the rest."""

from collections.abc import Sequence
from typing import Any

_MOST_CHARACTERS = 48_000
"""The limit on tools' results. Past it, all old results go at once, since each cut empties the server's cache."""
_NEWEST, _SHORT = 4, 400
_LEFT_OUT = "[An old result, left out. Call the tool again if you need it.]"


def _is_result(item: dict[str, Any]) -> bool:
    return item.get("type") == "function_call_output"


class Transcript:
    def __init__(self, prompt: str) -> None:
        self.items: list[Any] = [{"role": "user", "content": prompt}]
        self._replaced: dict[str, str] = {}

    def say(self, text: str) -> None:
        self.items.append({"role": "user", "content": text})

    def answer(self, call_id: str, text: str) -> None:
        """Give a call another result than it had."""
        self._replaced[call_id] = text
        self.update(self.items)

    def update(self, items: Sequence[Any]) -> None:
        self.items = [
            item | {"output": self._replaced.get(item["call_id"], item["output"])}
            if _is_result(item)
            else item
            for item in items
        ]

    def trim(self, most: int = _MOST_CHARACTERS, keep: int = _NEWEST) -> bool:
        """Whether anything was left out. The results that the model has yet to read always stay."""
        read = max((n for n, item in enumerate(self.items) if item.get("type") == "function_call"), default=0)
        results = [(n, item) for n, item in enumerate(self.items) if _is_result(item)]
        if sum(len(item["output"]) for _, item in results) <= most:
            return False
        old = [item for n, item in results[:-keep] if n < read and len(item["output"]) > _SHORT]
        self._replaced |= {item["call_id"]: _LEFT_OUT for item in old}
        self.update(self.items)
        return bool(old)
