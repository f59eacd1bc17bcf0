"""The project's compiled modules and its migrated test database, kept from one process to the next.

Whatever runs in the sandbox can write to them. So they are copied out once, before anything runs there that is not the
user's own: a candidate, a mutant, or an agent's command.
"""

import asyncio
from contextlib import suppress
from pathlib import Path

from assay.core.snapshot import Snapshot
from assay.execution.mirror import copy_plain_files
from assay.workspace.kept_folders import KeptFolder, redactor_of

_WORTH_KEEPING = 50
"""Newly compiled modules."""
_VERSIONS = 3
"""For each of the project's files, on average."""


def _is_of_a_database(file: Path) -> bool:
    return file.name.startswith("database-")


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
            if len(self._ran) > _VERSIONS:
                await self.seal()

    async def seal(self) -> None:
        """Keep what there is now, and nothing that is written later."""
        self._saving = self._saving or asyncio.ensure_future(asyncio.to_thread(self._save))
        await asyncio.shield(self._saving)

    async def aclose(self) -> None:
        """It starts no thread, since Python may be ending."""
        if self._saving:
            await self._saving
        self._save()

    def _save(self) -> None:
        snapshots, self._ran = list(self._ran.values()), {}
        if not snapshots:
            return
        with suppress(OSError):
            files = sorted(self._in_use.iterdir(), key=lambda file: file.lstat().st_mtime, reverse=True)
            new = set(files) - self._restored
            is_worth_it = len(new) >= _WORTH_KEEPING or any(map(_is_of_a_database, new))
            if is_worth_it and not _has_a_secret_in_a_database(snapshots[0], files):
                modules = [file for file in files if not _is_of_a_database(file)]
                outdated = set(modules[_VERSIONS * len(snapshots[0].python_files()) :])
                self._kept.replace(snapshots, lambda to: _copy(set(files) - outdated, to))


def _has_a_secret_in_a_database(snapshot: Snapshot, files: list[Path]) -> bool:
    """A migration may have put a password into the database."""
    redact = redactor_of(snapshot).redact
    databases = (
        file for file in files if file.suffix == ".sqlite" and not file.is_symlink() and file.is_file()
    )
    texts = (file.read_bytes().decode(errors="replace") for file in databases)
    return any(redact(text) != text for text in texts)


def _copy(files: set[Path], to: Path) -> None:
    for file in files:
        copy_plain_files(file, to / file.name)
