"""Every setting, in one model. docs/reference.md describes them."""

import re
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from assay.core.addresses import is_protected


class McpServer(BaseModel):
    """One of the user's own MCP servers: a program to start, or an address."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    command: str | None = None
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    url: str | None = None

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give either command or url")
        return self


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    model: str = "auto"
    stronger_model: str | None = None
    python: str | None = None
    home: Path | None = None

    temperature: float | None = Field(None, ge=0, le=2)
    top_p: float | None = Field(None, gt=0, le=1)
    max_tokens: int | None = Field(None, gt=0)
    reasoning_effort: Literal["none", "minimal", "low", "medium", "high", "xhigh"] | None = None
    model_timeout: float = Field(120, gt=0)
    input_price: float | None = Field(None, ge=0)
    output_price: float | None = Field(None, ge=0)

    max_rounds: int = Field(5, ge=1, le=5)
    feedback: bool = True
    tools: Literal["auto", "on", "off"] = "auto"
    mcp_servers: dict[str, McpServer] = {}
    context_tokens: int | None = Field(None, ge=0)
    instructions: str | None = Field(None, max_length=20_000)
    write_tests: bool = True
    self_review: Literal["auto", "on", "off"] = "auto"
    lessons: bool = True
    lessons_folder: Path | None = None
    withhold_lessons: float = Field(0.1, ge=0, le=1)
    journal: bool = True
    time_budget: float = Field(600, gt=0)
    token_budget: int = Field(100_000, gt=0)
    cost_budget: float = Field(0.5, gt=0)

    search: bool = True
    search_budget: float = Field(5, gt=0)
    test_timeout: float = Field(30, gt=0)
    test_budget: float = Field(120, gt=0)
    workers: int | None = Field(None, ge=1, le=64)
    audit: bool = True
    test_command: str | None = None
    exclude_tests: tuple[str, ...] = ()
    ci: bool = False
    checkers: tuple[str, ...] = ()
    strength: Literal["on", "off", "later"] = "on"
    """`later` measures only what choosing an edit needs, for an editor to ask again. `check` has its own flag."""
    strength_budget: float = Field(10, gt=0)

    otlp_endpoint: str | None = None
    otlp_content: bool = False

    trusted: bool = True
    sandbox: Literal["auto", "bubblewrap", "landlock", "seatbelt", "copy"] = "auto"
    fork: bool = True
    daemon: bool = True
    cluster: str | None = None
    cluster_private: bool = False

    ruff_diagnostics: bool = True
    pyright_diagnostics: bool = True
    test_diagnostics: bool = True
    live_results: bool = True

    fix_on_save: bool = True
    on_save: Literal["off", "suggest", "apply"] = "suggest"
    on_autosave: bool = False
    paid_on_save: bool = False

    @field_validator("tools", "self_review", "strength", mode="before")
    @classmethod
    def _switch(cls, value: object) -> object:
        return {"1": "on", "true": "on", "0": "off", "false": "off"}.get(str(value).lower(), value)

    @field_validator("checkers", "exclude_tests", mode="before")
    @classmethod
    def _entries(cls, value: object) -> object:
        return (
            [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value
        )

    @field_validator("cluster")
    @classmethod
    def _protected(cls, value: str | None) -> str | None:
        if value and not is_protected(value):
            raise ValueError("a cluster on another machine needs Dask's TLS, so use tls://HOST:PORT")
        return value

    @field_validator("model", "stronger_model")
    @classmethod
    def _known_kind(cls, value: str) -> str:
        if not re.fullmatch(r"auto|none|editor|(openai|ollama|local):.+", value):
            raise ValueError("use auto, none, editor, openai:NAME, ollama:NAME or local:HUB_REPO_OR_FILE")
        return value


WORKSPACE_MAY_SET = frozenset(
    {
        "python",
        "temperature",
        "top_p",
        "max_tokens",
        "reasoning_effort",
        "max_rounds",
        "feedback",
        "context_tokens",
        "write_tests",
        "lessons",
        "ci",
        "checkers",
        "time_budget",
        "search",
        "search_budget",
        "test_timeout",
        "test_budget",
        "workers",
        "audit",
        "test_command",
        "exclude_tests",
        "strength",
        "strength_budget",
        "fork",
        "ruff_diagnostics",
        "pyright_diagnostics",
        "test_diagnostics",
        "live_results",
        "fix_on_save",
    }
)
"""The rest choose where code is sent, what is spent or how it is confined, so only the user sets them."""
