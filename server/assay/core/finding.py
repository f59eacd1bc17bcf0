"""What a check has to say of a change."""

from dataclasses import dataclass
from typing import Literal

Level = Literal["reject", "gap", "note"]


@dataclass(frozen=True)
class Location:
    path: str
    line: int = 1


@dataclass(frozen=True)
class Finding:
    level: Level
    code: str
    """Its kind, for programs. It stays the same when the wording changes."""
    message: str
    """A rejection is a sentence, exact enough for a model to act on. A gap is a clause in lower case."""
    location: Location | None = None
    data: object = None
    """A value for later checks and the report. A plain dict is also shown in the report's own findings."""
    check: str = ""
    """The verifier fills it in."""


def reject(code: str, message: str, location: Location | None = None, data: object = None) -> Finding:
    return Finding("reject", code, message, location, data)


def gap(code: str, message: str, location: Location | None = None, data: object = None) -> Finding:
    return Finding("gap", code, message, location, data)


def note(code: str, message: str, location: Location | None = None, data: object = None) -> Finding:
    return Finding("note", code, message, location, data)


def fact(data: object) -> Finding:
    """Something that was measured, and needs no words of its own."""
    return Finding("note", "fact", "", data=data)
