"""The warm tools of one project, and what they have already found out."""

import asyncio
import hashlib
import os
import sys
from collections import OrderedDict, deque
from collections.abc import Awaitable, Callable, Hashable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from assay.checkers import ruff
from assay.checkers.pyright import Pyright
from assay.core.errors import InputError
from assay.core.evidence import Diagnostic
from assay.core.settings import Settings
from assay.core.snapshot import Snapshot
from assay.execution.runner import Runner, fingerprint
from assay.execution.sandbox_levels import choose_level
from assay.testing.testmap import TestMap
from assay.workspace.folders import cache_folder
from assay.workspace.import_index import ImportIndex
from assay.workspace.interpreter import Interpreter
from assay.workspace.project import Project
from assay.workspace.symbol_index import SymbolIndex

_REMEMBERED = 64
T = TypeVar("T")


class WorkspaceState:
    def __init__(self, project: Project, settings: Settings, interpreter: Interpreter | None) -> None:
        """`interpreter` is None in an untrusted workspace, where none of its programs may run."""
        self.project, self.interpreter, self._settings = project, interpreter, settings
        self.index, self.symbols = ImportIndex(), SymbolIndex()
        self._packages = interpreter and interpreter.packages_stamp()
        self.pyright = Pyright(project, interpreter.executable if interpreter else sys.executable)
        self.last_failed: deque[str] = deque(maxlen=4)
        """The tests that rejected the latest candidates, which are the likeliest to reject the next."""
        self.map_version = 0
        self._map: TestMap | None = None
        self._runners: dict[int, Runner] = {}
        self._known: OrderedDict[Hashable, Any] = OrderedDict()

    @property
    def outdated(self) -> bool:
        """Packages were installed or removed since its processes started."""
        return self._packages != (self.interpreter and self.interpreter.packages_stamp())

    @property
    def runner(self) -> Runner:
        return self.runner_for(0)

    def runner_for(self, core: int) -> Runner:
        if core not in self._runners:
            self._runners[core] = self.new_runner()
        return self._runners[core]

    def new_runner(self) -> Runner:
        """The caller closes it."""
        if self.interpreter is None:
            raise InputError(
                "This workspace is not trusted, so its tests cannot run. Trust it in the editor first."
            )
        settings = self._settings
        level = choose_level(settings.sandbox)
        return Runner(self.project, self.interpreter, level, settings.fork, cache_folder(settings))

    @property
    def _map_file(self) -> Path:
        owner = f"{self.project}|{self.interpreter and self.interpreter.executable}"
        return (
            cache_folder(self._settings)
            / "maps"
            / f"{hashlib.sha256(os.fsencode(owner)).hexdigest()[:24]}.json"
        )

    @property
    def test_map(self) -> TestMap:
        if self._map is None:
            self._map = TestMap.load(self._map_file)
        return self._map

    def keep_map(self, built: TestMap) -> None:
        self._map = built.copy()
        self._map.save(self._map_file)
        self.map_version += not built.pending

    async def cached(self, snapshot: Snapshot, key: Hashable, find: Callable[[], Awaitable[T]]) -> T:
        """The result of `find`, reused for as long as the files have the same content."""
        key = await asyncio.to_thread(fingerprint, snapshot), key
        if key not in self._known:
            self._known[key] = await find()
        self._known.move_to_end(key)
        while len(self._known) > _REMEMBERED:
            self._known.popitem(last=False)
        return self._known[key]

    async def lint(self, snapshot: Snapshot, paths: Sequence[str]) -> list[Diagnostic]:
        texts = {path: text for path in paths if (text := snapshot.get(path)) is not None}
        found = await asyncio.gather(*(ruff.lint(self.project.root, *item) for item in texts.items()))
        return [diagnostic for diagnostics in found for diagnostic in diagnostics]

    async def typecheck(self, snapshot: Snapshot, paths: Sequence[str]) -> list[Diagnostic]:
        present = tuple(sorted(path for path in paths if snapshot.get(path) is not None))
        if not present:
            return []
        return await self.cached(
            snapshot, ("pyright", present), lambda: self.pyright.check(snapshot, present)
        )

    async def aclose(self) -> None:
        await self.pyright.aclose()
        runners, self._runners = self._runners, {}
        await asyncio.gather(*(runner.aclose() for runner in runners.values()))
