"""One question to a model, and its answer."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from assay.core.errors import ModelError
from assay.core.events import Purpose

FENCE = "```python\n"


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    schema: dict[str, Any]


@dataclass(frozen=True)
class ToolRequest:
    id: str
    name: str
    arguments: str


@dataclass(frozen=True)
class Query:
    instructions: str
    prompt: str
    temperature: float
    expected_tokens: int = 0
    """About how long a good reply is."""
    opening: str = ""
    """The start of the reply, for the model to continue. Only the embedded server can do that."""
    extent: Literal["code", "line", "token"] = "code"
    """How far it continues. A line or a token comes with its odds."""
    purpose: Purpose = "edit"
    grammar: str = ""
    """The form of the reply, in GBNF. Only the embedded server can hold a model to it."""
    tools: tuple[ToolSpec, ...] = ()

    @property
    def tokens(self) -> int:
        return estimate_tokens(self.instructions + self.prompt + self.opening)


@dataclass(frozen=True)
class ScoredToken:
    text: str
    odds: Mapping[str, float]
    """The log probabilities of the likeliest tokens at this place."""


@dataclass(frozen=True)
class TokenUsage:
    """What a server says that one response took."""

    read: int = 0
    written: int = 0
    cached: int = 0
    """The part of `read` that came from the provider's cache."""
    billed: float | None = None
    """In US dollars."""
    model: str = ""
    """The one that answered, of which the name asked for may be an alias or a deployment."""


@dataclass(frozen=True)
class Reply:
    text: str
    input_tokens: int = 0
    """0 if the server did not say."""
    output_tokens: int = 0
    cut_off: bool = False
    tokens: tuple[ScoredToken, ...] = ()
    calls: tuple[ToolRequest, ...] = ()


class PromptTooLong(ModelError):
    """The prompt does not fit the model's context."""


class ToolsRefused(ModelError):
    """The model, or its server, cannot work with tools. The message ends the sentence "since ..."."""


def estimate_tokens(text: str) -> int:
    return -(-len(text) // 4)


EditorModel = Callable[[str, str], Awaitable[str]]
"""Asks the editor's own model: instructions and a prompt in, the reply out. Raises ModelError."""
