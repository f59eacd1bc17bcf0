"""Redacting what leaves the engine. It goes by the shape of a value, so a field that is added later is covered too."""

from collections.abc import Callable
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar, cast

from pydantic import BaseModel

from assay.core.change import Change
from assay.core.report import Report
from assay.core.secrets import Redactor, is_dotenv

T = TypeVar("T")

_OWN_WORDS = frozenset(
    {"verdict", "level", "code", "check", "action", "proposer", "sandbox", "selection", "label", "trace_id"}
    | {"name", "purpose", "tool", "topic", "model", "path", "target"}
)
"""Fields that programs act on. They hold Assay's own words or a file's name, and nothing that a test made."""


def _walk(value: Any, redact: Callable[[str], str]) -> Any:
    def changed(names: list[str]) -> dict[str, Any]:
        return {name: _walk(getattr(value, name), redact) for name in names if name not in _OWN_WORDS}

    match value:
        case str():
            return value if (text := redact(value)) == value else text
        case BaseModel():
            return value.model_copy(update=changed(list(type(value).model_fields)))
        case list() | tuple() | set() | frozenset():
            items = cast(Any, value)
            return cast(Any, type(items))(_walk(item, redact) for item in items)
        case dict():
            return {key: _walk(item, redact) for key, item in cast("dict[Any, Any]", value).items()}
        case _ if is_dataclass(value) and not isinstance(value, type):
            return replace(value, **changed([field.name for field in fields(value)]))
        case _:
            return value


def redacted(value: T, redactor: Redactor) -> T:
    """A copy of an event, or of any plain data, with each text in it redacted."""
    if isinstance(report := getattr(value, "report", None), Report):
        return replace(cast(Any, value), report=redacted_report(report, redactor))
    return _walk(value, redactor.redact)


def redacted_report(report: Report, redactor: Redactor) -> Report:
    """The diff of an edit that Assay made stays exact, since it is there to be applied."""
    hidden: Report = _walk(report, redactor.redact)
    return hidden if report.action in ("check", "verify") else hidden.model_copy(update={"diff": report.diff})


def note_dotenvs(change: Change, redactor: Redactor) -> None:
    """Tests read each side's `.env` files, and only one side is on the disk."""
    for path in filter(is_dotenv, {*change.base.edits, *change.head.edits}):
        for side in (change.base, change.head):
            redactor.note_dotenv(side.read(path) or b"")
