"""The project's compiled modules and its migrated test database, kept from one process to the next.

Whatever runs in the sandbox can write to them. So they are copied out once, before anything runs there that is not the
user's own: a candidate, a mutant, or an agent's command.
"""

import asyncio
import os
from contextlib import suppress
from pathlib import Path

from assay.core.snapshot import Snapshot
from assay.execution.mirror import copy_plain_files
from assay.workspace.kept_folders import has_a_secret_in_code, redactor_of, replace_folder

_WORTH_KEEPING = 50
"""Newly compiled modules."""
_VERSIONS = 3
"""For each of the project's files, on average."""


def _is_of_a_database(file: Path) -> bool:
    return file.name.startswith("database-")


class KeptCode:
    def __init__(self, kept: Path, in_use: Path) -> None:
        """`in_use` is the folder that the project's runners share, and is filled now."""
        self._kept, self._in_use = kept, in_use
        copy_plain_files(kept, in_use)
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

    def _save(self) -> None:
        snapshots, self._ran = list(self._ran.values()), {}
        with suppress(OSError):
            files = sorted(self._in_use.iterdir(), key=lambda file: file.lstat().st_mtime, reverse=True)
            new = set(files) - self._restored
            is_worth_it = len(new) >= _WORTH_KEEPING or any(map(_is_of_a_database, new))
            if snapshots and is_worth_it and not _hold_a_secret(snapshots, files):
                modules = [file for file in files if not _is_of_a_database(file)]
                outdated = set(modules[_VERSIONS * len(snapshots[0].python_files()) :])
                replace_folder(self._kept, lambda to: _copy(set(files) - outdated, to))


def _hold_a_secret(snapshots: list[Snapshot], files: list[Path]) -> bool:
    """A migration may have put a password into the database."""
    redact = redactor_of(snapshots[0]).redact
    databases = (file for file in files if file.suffix == ".sqlite" and os.path.isfile(file))
    texts = (file.read_bytes().decode(errors="replace") for file in databases)
    return any(map(has_a_secret_in_code, snapshots)) or any(redact(text) != text for text in texts)


def _copy(files: set[Path], to: Path) -> None:
    for file in files:
        copy_plain_files(file, to / file.name)
