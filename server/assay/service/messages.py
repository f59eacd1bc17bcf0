"""Requests and replies. Importing them loads nothing of the engine."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel

from assay.core.outcome import Outcome
from assay.core.results import TestRun
from assay.core.settings import Settings
from assay.core.snapshot import Content
from assay.core.task import CheckRequest


@dataclass(frozen=True)
class Where:
    """What a request is about: the workspace that holds `file`, or else `folder`, as the caller sees it."""

    file: Path | None = None
    folder: Path | None = None
    buffers: Mapping[Path, Content] = field(default_factory=dict[Path, Content])
    editor: Mapping[str, object] | None = None
    """The editor's settings. None if no editor is asking."""
    flags: Mapping[str, object] = field(default_factory=dict[str, object])
    unattended: bool = False


@dataclass(frozen=True)
class Workspace:
    root: Path
    folder: Path
    """Of the project whose tests are run."""
    path: str
    """Of the file, from the root, or "" for the whole project."""
    settings: Settings
    notices: list[str]


@dataclass(frozen=True)
class TestsRun:
    __test__ = False

    run: TestRun
    texts: Mapping[str, str]
    """The files that its failures point to, as they were when the tests ran."""
    wants_map: bool


@dataclass(frozen=True)
class Delivered:
    outcome: Outcome
    written: bool = False
    branch: str | None = None


class CheckCall(BaseModel):
    """A check, as it is sent to a daemon."""

    where: Where
    request: CheckRequest = CheckRequest()
    trace_id: str | None = None
