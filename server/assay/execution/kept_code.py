"""The project's compiled modules and its migrated test database, kept from one process to the next.

Whatever runs in the sandbox can write to them. So they are copied out once, before anything runs there that is not the
user's own: a candidate, a mutant, or an agent's command.
"""

import asyncio
import shutil
import stat
from contextlib import suppress
from pathlib import Path

from assay.core.snapshot import Snapshot
from assay.execution.mirror import copy_plain_files
from assay.workspace.kept_folders import KeptFolder, redactor_of
from assay.workspace.secrets import is_private

DATABASES = "database-"
"""Starts the name of each file of a migrated database, among the compiled modules."""
_MOST_SNAPSHOTS = 3
_WORTH_KEEPING = 50
"""Newly compiled modules."""
_VERSIONS = 3
"""For each of the project's files, on average."""


class KeptCode:
    def __init__(self, kept: KeptFolder, in_use: Path) -> None:
        """`in_use` is the folder that the project's runners share, and is filled now."""
        self._kept, self._in_use = kept, in_use
        copy_plain_files(kept.files, in_use)
        self._restored = set(in_use.iterdir())
        self._ran: dict[str, Snapshot] = {}
        self._saving: asyncio.Future[None] | None = None

    async def before_running(self, snapshot: Snapshot) -> None:
        if not snapshot.is_users_own:
            await self.seal()
        elif not self._saving:
            self._ran[snapshot.digest] = snapshot
            if len(self._ran) > _MOST_SNAPSHOTS:
                await self.seal()

    async def seal(self) -> None:
        """Keep what there is now, and nothing that is written later."""
        self._saving = self._saving or asyncio.ensure_future(asyncio.to_thread(self._save))
        await asyncio.shield(self._saving)

    async def aclose(self) -> None:
        if self._saving:
            await self._saving
        else:
            self._save()  # In no thread, since Python may be ending.

    def _save(self) -> None:
        snapshots, self._ran = list(self._ran.values()), {}
        if not snapshots:
            return
        with suppress(OSError):
            plain = (file for file in self._in_use.iterdir() if stat.S_ISREG(file.lstat().st_mode))
            files = sorted(plain, key=lambda file: file.lstat().st_mtime, reverse=True)
            databases = [file for file in files if file.name.startswith(DATABASES)]
            modules = [file for file in files if not file.name.startswith(DATABASES)]
            is_new = not self._restored.issuperset(databases)
            if is_new or len(set(modules) - self._restored) >= _WORTH_KEEPING:
                kept = modules[: _VERSIONS * len(snapshots[0].python_files())]
                kept += [] if _may_hold_private_data(snapshots[0], databases) else databases
                self._kept.replace(snapshots, lambda to: _copy(kept, to))


def _may_hold_private_data(snapshot: Snapshot, databases: list[Path]) -> bool:
    """A migration may have put a password into a row, or what it read from a private file."""

    def texts(suffix: str) -> list[str]:
        return [file.read_bytes().decode(errors="replace") for file in databases if file.suffix == suffix]

    redact, read = redactor_of(snapshot).redact, "".join(texts(".read")).splitlines()
    return any(is_private(snapshot.disk, path) for path in read) or any(
        redact(t) != t for t in texts(".sqlite")
    )


def _copy(files: list[Path], to: Path) -> None:
    to.mkdir()
    for file in files:
        shutil.copy2(file, to, follow_symlinks=False)
