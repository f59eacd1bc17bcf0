"""A snapshot as real files in a sandbox, for checkers. It has a runner of its own, so no test waits for it."""

import asyncio
import copy
import os
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from assay.checkers.mypy_cache import KeptCache
from assay.core.snapshot import Snapshot, digest_of
from assay.execution.runner import Runner
from assay.execution.shell import Ran, Shell
from assay.workspace.kept_folders import KeptFolder
from assay.workspace.steps.task import Command

SECONDS = 300


class Tree:
    def __init__(self, runner: Runner, kept: Path) -> None:
        """`kept` is the folder for caches that outlive the process."""
        self._runner, self.sandbox, self._kept = runner, runner.sandbox, kept
        self._shell: Shell | None = None
        self._digests: Mapping[str, str] | None = None
        self._varied: set[str] = set()

    @asynccontextmanager
    async def showing(self, snapshot: Snapshot, cache: str = "") -> AsyncGenerator[None]:
        """The tree is the snapshot until this is left. `cache` is mypy's cache folder, or empty for other checkers.

        Mypy runs the project's plugins. So its cache is kept only from a first run on the saved files, and never
        after a candidate's code could have written to it.
        """
        kept = self._kept_cache(cache) if cache and self._digests is None else None
        borrowed = self.sandbox.mirror.borrowed
        async with self._runner.shell(snapshot) as shell:
            if self._shell and self.sandbox.mirror.borrowed != borrowed:
                await self._shell.aclose()
            # The runner closes its shell each time, and starting one takes longer than ruff does.
            self._shell = self._shell or copy.copy(shell)
            if kept:
                self._digests = await asyncio.to_thread(kept.restore)
            is_outdated = self._digests != snapshot.digests
            self._date_by_content(snapshot.digests)
            yield
            if kept and is_outdated and not snapshot.edits:
                await asyncio.to_thread(kept.save, snapshot)

    def _kept_cache(self, path: str) -> KeptCache:
        mirror = self.sandbox.mirror
        return KeptCache(KeptFolder(self._kept / digest_of(f"{mirror.real} {path}")[:16]), mirror.copy / path)

    def _date_by_content(self, digests: Mapping[str, str]) -> None:
        """Mypy's cache goes by size and whole seconds, which two versions of a file can share."""
        before, self._digests = self._digests or digests, digests
        self._varied |= {
            path for path, _ in before.items() ^ digests.items() if path.endswith((".py", ".pyi"))
        }
        for path in self._varied & digests.keys():
            if file := self._own(path):
                with suppress(OSError):
                    os.utime(file, (0, hash(digests[path]) % 10**9))

    def _own(self, path: str) -> Path | None:
        """Never by way of a link, which could lead to the user's real file."""
        file = self.sandbox.mirror.copy / path
        return file if file.resolve() == file and file.is_file() else None

    @property
    def shell(self) -> Shell:
        """Only inside `showing`."""
        assert self._shell
        return self._shell

    async def run(self, argv: Sequence[str], folder: str, variables: Mapping[str, str]) -> Ran:
        command = self.shell.place(Command(tuple(argv), variables))
        cwd = str(self.sandbox.root / folder)
        return await self.shell.run(
            command.words, seconds=SECONDS, cwd=cwd, env=command.variables, whole=True
        )

    def read(self, path: str) -> bytes | None:
        """A file as the last command left it."""
        file = self._own(path)
        return file.read_bytes() if file else None

    def path_of(self, name: str, folder: str) -> str:
        """The workspace's path for a file that a tool has named."""
        place = Path(os.path.normpath(self.sandbox.root / folder / name))
        roots = (root for root in (self.sandbox.root, self.sandbox.mirror.real) if place.is_relative_to(root))
        return next((place.relative_to(root).as_posix() for root in roots), name)

    async def aclose(self) -> None:
        if self._shell:
            await self._shell.aclose()
        await self._runner.aclose()
