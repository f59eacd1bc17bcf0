"""What stays warm between requests."""

import asyncio
import hashlib
import tempfile
from collections.abc import Hashable, Mapping
from pathlib import Path

from assay.checkers.registry import Checkers
from assay.core.settings import Settings
from assay.core.snapshot import Content
from assay.engine.session import Session
from assay.proposers.models.exchange import EditorModel
from assay.testing.state import WorkspaceState
from assay.workspace.interpreter import find_interpreter, named_interpreter
from assay.workspace.opening import pin_workspace
from assay.workspace.project import Project

_MOST_WORKSPACES = 6


async def _close(state: WorkspaceState, checkers: Checkers) -> None:
    await checkers.aclose()
    await state.aclose()


class Engine:
    def __init__(self, editor_model: EditorModel | None = None) -> None:
        self._editor_model = editor_model
        self._warm: dict[Hashable, tuple[WorkspaceState, Checkers]] = {}
        self._lock = asyncio.Lock()
        self._scratch: tempfile.TemporaryDirectory[str] | None = None

    def open(
        self,
        file: Path | None,
        *,
        folder: Path | None = None,
        buffers: Mapping[Path, Content] | None = None,
        editor: Mapping[str, object] | None = None,
        flags: Mapping[str, object] | None = None,
        unattended: bool = False,
    ) -> Session:
        """Pin a snapshot of the workspace that holds `file`, or else `folder`."""
        pinned = pin_workspace(file, folder, buffers, editor, flags)
        return Session(self._warm_up, *pinned, self._editor_model, unattended)

    def scratch_file(self, name: str) -> Path:
        """A path for a buffer that has no file, alone in an empty folder."""
        self._scratch = self._scratch or tempfile.TemporaryDirectory(
            prefix="assay-", ignore_cleanup_errors=True
        )
        folder = (
            Path(self._scratch.name).resolve()
            / hashlib.sha256(name.encode(errors="replace")).hexdigest()[:12]
        )
        folder.mkdir(exist_ok=True)
        return folder / "untitled.py"

    async def _warm_up(self, project: Project, settings: Settings) -> tuple[WorkspaceState, Checkers]:
        python = settings.trusted and named_interpreter(project, settings.python)
        key = project, python, settings.sandbox, settings.fork, settings.home, settings.checkers
        key += settings.test_command, settings.exclude_tests
        async with self._lock:
            warm = self._warm.pop(key, None)
            if warm is None or warm[0].outdated:
                if warm:
                    await _close(*warm)
                interpreter = await find_interpreter(project, settings.python) if settings.trusted else None
                state = WorkspaceState(project, settings, interpreter)
                warm = state, Checkers(state, settings.checkers)
            self._warm[key] = warm
            if len(self._warm) > _MOST_WORKSPACES:
                await _close(*self._warm.pop(next(iter(self._warm))))
            return warm

    async def aclose(self) -> None:
        warm, self._warm = self._warm, {}
        await asyncio.gather(*(_close(*parts) for parts in warm.values()))
        if self._scratch:
            self._scratch.cleanup()
