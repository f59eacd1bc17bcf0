"""Requests and replies. Importing them loads nothing of the engine."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel

from assay.core.outcome import Outcome
from assay.core.settings import Settings
from assay.core.snapshot import Content
from assay.core.task import CheckRequest
from assay.workspace.project import Project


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
    project: Project
    path: str
    """Of the file, from the root, or "" for the whole project."""
    settings: Settings
    notices: list[str]

    @property
    def root(self) -> Path:
        return self.project.root

    @property
    def folder(self) -> Path:
        """Of the project whose tests are run."""
        return self.project.folder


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
