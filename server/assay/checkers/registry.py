"""The checkers of one project, kept warm."""

import sys
from collections.abc import Sequence

from assay.checkers.base import Checker, Kind
from assay.checkers.pyright import Pyright
from assay.checkers.ruff import Ruff
from assay.core.diagnostic import Diagnostic
from assay.core.snapshot import Snapshot
from assay.testing.state import WorkspaceState


class Checkers:
    def __init__(self, state: WorkspaceState) -> None:
        self._cache = state.cache
        python = state.interpreter.executable if state.interpreter else sys.executable
        self.pyright = Pyright(state.project, python)
        """It also finds definitions and references."""
        self._all: tuple[Checker, ...] = (Ruff(state.project), self.pyright)

    def of_kind(self, kind: Kind) -> list[Checker]:
        return [checker for checker in self._all if checker.kind == kind]

    async def run(self, checker: Checker, snapshot: Snapshot, paths: Sequence[str]) -> list[Diagnostic]:
        present = tuple(sorted(path for path in paths if snapshot.content(path) is not None))
        if not present:
            return []
        return await self._cache.get(
            snapshot, (checker.name, present), lambda: checker.diagnose(snapshot, present)
        )

    async def diagnose(self, kind: Kind, snapshot: Snapshot, paths: Sequence[str]) -> list[Diagnostic]:
        return [found for checker in self.of_kind(kind) for found in await self.run(checker, snapshot, paths)]

    async def aclose(self) -> None:
        for checker in self._all:
            await checker.aclose()
