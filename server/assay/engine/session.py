"""What one request works with: a pinned snapshot, its settings, and the tools that it has borrowed."""

import asyncio
import errno
import os
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self, cast

from assay.checks.context import CheckContext
from assay.core.errors import BlockedError, CheckError, InputError, cannot_write
from assay.core.events import Listener
from assay.core.secrets import Redactor
from assay.core.settings import Settings
from assay.core.snapshot import Snapshot
from assay.engine.warm import WarmProject, WarmProjects
from assay.execution.runner import NO_BUDGET, Limits
from assay.proposers.base import Models
from assay.proposers.models.choice import ModelChoice, choose_model
from assay.proposers.models.exchange import EditorModel
from assay.testing.cluster.crew import Crew
from assay.testing.tester import Tester, is_small
from assay.workspace.allowances import allowance_for
from assay.workspace.files import Files
from assay.workspace.folders import cache_folder
from assay.workspace.project import Project
from assay.workspace.secrets import redactor_for


@dataclass(frozen=True)
class Session:
    """Use it with `async with`. Otherwise the tools that `checks` borrows stay open until the engine closes."""

    warm: WarmProjects
    project: Project
    settings: Settings
    snapshot: Snapshot
    path: str
    """The file that the session is about, or "" for the whole project."""
    notices: list[str]
    editor_model: EditorModel | None
    unattended: bool
    """The user did not ask for this work, so it uses services only if they have opted in."""
    in_editor: bool = False
    reuses: bool = True
    """Whether stored results may stand in for a run of a test."""
    _borrowed: list[WarmProject] = field(default_factory=list[WarmProject])
    """Copies of the session share this list, so leaving the original gives back what they borrowed too."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        while self._borrowed:
            await self.warm.give_back(self._borrowed.pop())
        if isinstance(error, Exception):
            self._explain(error)

    def _explain(self, error: Exception) -> None:
        """A deleted workspace or a full disk can make anything fail, so they are named here, whatever did."""
        if not self.root.exists():
            raise InputError(f"{self.root} was deleted or moved while Assay was at work on it.") from None
        full = os.strerror(errno.ENOSPC)
        if isinstance(error, OSError) and full in str(error):  # Copying a folder gives no error number.
            raise cannot_write(cache_folder(self.settings), OSError(errno.ENOSPC, full)) from None
        if isinstance(error, CheckError | BlockedError):  # These quote what the project's code printed.
            error.args = (self.redactor.redact(str(error)),)

    @property
    def root(self) -> Path:
        return self.project.root

    @cached_property
    def redactor(self) -> Redactor:
        return redactor_for(cast(Files, self.snapshot.disk), self.path)

    def relative(self, file: Path) -> str:
        """The file's path in the snapshot."""
        if not file.resolve().is_relative_to(self.root):
            raise InputError(f"{file} is outside the workspace {self.root}.")
        return file.resolve().relative_to(self.root).as_posix()

    def with_settings(self, **values: object) -> Self:
        return replace(self, settings=self.settings.model_copy(update=values))

    def on_current_disk(self) -> Self:
        """The same session, with the same unsaved text, over the files as they are saved now."""
        return replace(self, snapshot=Snapshot(Files(self.project), self.snapshot.edits))

    async def checks(
        self, budget: float | None = None, emit: Listener = lambda _: None, project: Project | None = None
    ) -> CheckContext:
        """The test runner and checkers of the session's project, or of another `project` in the workspace."""
        warm = await self.warm.borrow(project or self.project, self.settings)
        self._borrowed.append(warm)
        # The files are listed before any is read, so that a save in between shows up as a change.
        await asyncio.to_thread(lambda: self.snapshot.digest)
        warm.state.notice_outside_changes()
        allowed = allowance_for(self.root)
        allowed = allowed.when_unattended() if self.unattended else allowed
        limits = Limits(self.settings.test_timeout, budget or self._test_budget, allowed)
        tester = Tester(warm.state, limits, self.redactor, self.settings, emit)
        if self.settings.cluster and not (self.in_editor or self.unattended):
            tester = replace(tester, crew=Crew(warm.state, self.settings, allowed, self.redactor, emit))
        return CheckContext(
            replace(tester, reuses=self.reuses, is_small=is_small(self.snapshot)), warm.checkers
        )

    @property
    def _test_budget(self) -> float:
        """Outside an editor the tests run to their end, as pytest's do, unless the user has set a budget."""
        has_budget = self.in_editor or "test_budget" in self.settings.model_fields_set
        return self.settings.test_budget if has_budget else NO_BUDGET

    def models(self, paid: bool = True) -> Models | None:
        """The models that a run may ask. With `paid` false, a model that costs money is left out."""

        def choose(name: str) -> ModelChoice | None:
            choice = choose_model(self.settings.model_copy(update={"model": name}), self.root)
            return choice if choice and (paid or not choice.paid) else None

        first, stronger = choose(self.settings.model), choose(self.settings.stronger_model or "none")
        return Models(first, stronger, self.editor_model) if first else None
