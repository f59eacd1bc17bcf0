"""The engine as a whole: it opens sessions, and owns what outlives them."""

import hashlib
import tempfile
from collections.abc import Mapping
from pathlib import Path

from assay.core.snapshot import Content
from assay.engine.session import Session
from assay.engine.warm import WarmProjects
from assay.proposers.models.exchange import EditorModel
from assay.workspace.opening import pin_workspace


class Engine:
    def __init__(self, editor_model: EditorModel | None = None) -> None:
        self._editor_model = editor_model
        self._warm = WarmProjects()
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
        return Session(self._warm, *pinned, self._editor_model, unattended, in_editor=editor is not None)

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

    async def aclose(self) -> None:
        await self._warm.aclose()
        if self._scratch:
            self._scratch.cleanup()
