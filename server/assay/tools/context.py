"""What a tool is, and what it works on."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from assay.checks.context import CheckContext
from assay.core.errors import InputError
from assay.core.report import Report
from assay.core.snapshot import Snapshot, refuse_if_huge
from assay.testing.tester import Tester
from assay.workspace.secrets import is_private

MOST_CHARACTERS = 20_000
"""Of any one text in a result."""


class Input(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Edited(BaseModel):
    diff: str = Field(description="All the edits in the private view.")


def clipped(text: str) -> str:
    half, extra = MOST_CHARACTERS // 2, len(text) - MOST_CHARACTERS
    return text if extra <= 0 else f"{text[:half]}\n[{extra} characters left out]\n{text[-half:]}"


@dataclass
class Draft:
    """The edits made so far in the private view."""

    texts: dict[str, str | None] = field(default_factory=dict[str, str | None])
    """None for a file that is deleted."""
    bases: dict[str, str | None] = field(default_factory=dict[str, str | None])
    placeholders: dict[str, str] = field(default_factory=dict[str, str])
    """For the secrets that its author has been shown."""

    def copy(self) -> "Draft":
        return Draft(dict(self.texts), dict(self.bases), dict(self.placeholders))

    def put(self, snapshot: Snapshot, texts: Mapping[str, str | None]) -> None:
        for path, text in texts.items():
            refuse_if_huge(path, len(text or ""))
            snapshot.encoded(path, text or "")
        self.bases |= {path: snapshot.get(path) for path in texts}
        self.texts = {p: text for p, text in {**self.texts, **texts}.items() if text != self.bases[p]}

    def refresh(self, snapshot: Snapshot) -> None:
        """An edit of a file that has since changed would undo that change."""
        changed = {p: text for p, text in self.texts.items() if snapshot.get(p) != self.bases[p]}
        self.texts = {path: text for path, text in self.texts.items() if path not in changed}
        if lost := [path for path, text in changed.items() if text != snapshot.get(path)]:
            raise InputError(
                f"{', '.join(lost)} changed on disk, so its private edits were dropped. Read it, and try again."
            )


@dataclass(frozen=True)
class ToolContext:
    snapshot: Snapshot
    draft: Draft
    checks: CheckContext
    verify: Callable[[Mapping[str, str | None]], Awaitable[Report]] | None = None
    """None for Assay's own agent, whose edits go to the loop."""

    @property
    def tester(self) -> Tester:
        return self.checks.tester

    @property
    def root(self) -> Path:
        return self.tester.state.project.root

    @property
    def view(self) -> Snapshot:
        return self.snapshot.with_texts(self.draft.texts)

    def path(self, given: str) -> str:
        """From the root, with links resolved. Refuses what is outside the workspace, or private."""
        try:
            file = (self.root / given).resolve()
            file.is_dir()
        except (OSError, ValueError, RuntimeError):
            raise InputError(f"{given!r} is not a usable path.") from None
        if not file.is_relative_to(self.root):
            raise InputError(f"{given} is outside the workspace. Give a path from its root.")
        path = file.relative_to(self.root).as_posix()
        if self.hides(path):
            raise InputError(f"{given} is private: tools leave out .env, .git and what git ignores.")
        return path

    def hides(self, path: str) -> bool:
        # The folder of a lone file, which may be the home folder, is no workspace.
        astray = self.tester.state.project.shallow and ("/" in path or not path.endswith((".py", ".")))
        return astray or is_private(self.snapshot.disk, path)

    def python_file(self, given: str) -> str:
        path = self.path(given)
        if not path.endswith((".py", ".pyi")):
            raise InputError(f"{given} is not a Python file.")
        self.view.text(path)
        return path


@dataclass(frozen=True)
class Tool:
    """A coroutine from a context and an input model to an output model. Its docstring is what a model reads."""

    run: Callable[[ToolContext, Any], Awaitable[BaseModel]]

    @property
    def name(self) -> str:
        return self.run.__name__

    @property
    def description(self) -> str:
        return " ".join((self.run.__doc__ or "").split())

    @property
    def edits(self) -> bool:
        """Whether it changes the private view."""
        return self.output is Edited

    @property
    def input(self) -> type[Input]:
        return self.run.__annotations__["given"]

    @property
    def output(self) -> type[BaseModel]:
        return self.run.__annotations__["return"]
