"""The arguments of our commands and requests, checked so that a mistake gets one clear message."""

from typing import Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pygls.exceptions import JsonRpcInvalidParams

from assay.lsp.text.positions import selected_lines


class Argument(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True, defer_build=True)

    @classmethod
    def parse(cls, value: object, of: str) -> Self:
        try:
            return cls.model_validate(value)
        except ValidationError as error:
            problem = error.errors()[0]
            where = ".".join(map(str, problem["loc"]))
            fault = f"{where}: {problem['msg']}" if where else "it is not an object"
            fields = ", ".join(
                name if field.is_required() else f"{name}?" for name, field in cls.model_fields.items()
            )
            raise JsonRpcInvalidParams(
                f"Bad argument for {of} ({fault}). Give one object with {fields}."
            ) from None


class _Position(Argument):
    line: int = Field(ge=0)
    character: int = Field(ge=0)


class _Range(Argument):
    start: _Position
    end: _Position


class SelectionArgument(Argument):
    uri: str
    """A document; or a folder, for a request with no target."""
    range: _Range | None = None
    prompt: str | None = None
    answer: str | None = None
    rule: str | None = None
    tests: list[str] = []
    continues: str | None = None
    """The trace of an earlier edit, which `prompt` says how to change."""
    apply: bool = True
    wait: bool = True

    def lines(self, count: int) -> tuple[int, int] | None:
        """In a document of `count` lines. As in LSP, a position past the end means the end."""
        if self.range is None:
            return None
        start, end = self.range.start, self.range.end
        first, last = selected_lines((start.line, start.character), (end.line, end.character))
        return min(first, count), min(last, count)


class NextText(Argument):
    uri: str
    text: str


class VersionArgument(Argument):
    uri: str
    version: int


class ScopeArgument(Argument):
    uri: str | None = None


class CheckArgument(ScopeArgument):
    base: str | None = None
    strength: bool = True


class FoldersArgument(Argument):
    uris: list[str]


class TraceArgument(Argument):
    trace_id: str


class ApplyArgument(TraceArgument):
    pinned: bool = False
    """Apply it only if it is verified and pinned as it stands. Otherwise it goes on waiting."""


class ScopedTrace(ScopeArgument):
    """The workspace's settings say where traces are kept."""

    trace_id: str | None = None


class DoctorArgument(ScopeArgument):
    tryModel: bool = False
    """Even if that may cost money."""


class PullArgument(ScopeArgument):
    workDoneToken: int | str | None = None
