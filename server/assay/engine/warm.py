"""The test workers and type checkers that stay running between requests, and when they are closed.

Several requests may use a project's processes at once. The processes are *retired* when packages were installed
since they started, or when too many other projects have been used since. Retired processes are lent to no further
request, and are closed when the last request that holds them ends. To close them any sooner would make that
request start new workers, which nothing would ever close.
"""

import asyncio
from collections.abc import Hashable
from dataclasses import dataclass

from assay.checkers.registry import Checkers
from assay.core.settings import Settings
from assay.testing.state import WorkspaceState
from assay.workspace.interpreter import find_interpreter, named_interpreter
from assay.workspace.project import Project

_MOST_PROJECTS = 6


@dataclass(eq=False)
class WarmProject:
    state: WorkspaceState
    checkers: Checkers
    borrowers: int = 0
    retired: bool = False


def _key(project: Project, settings: Settings) -> Hashable:
    """Requests with equal keys can share processes."""
    return (
        project,
        settings.trusted and named_interpreter(project, settings.python),
        settings.sandbox,
        settings.fork,
        settings.home,
        settings.checkers,
        settings.test_command,
        settings.exclude_tests,
    )


class WarmProjects:
    def __init__(self) -> None:
        self._current: dict[Hashable, WarmProject] = {}
        """The least recently used comes first."""
        self._unclosed: set[WarmProject] = set()
        self._lock = asyncio.Lock()

    async def borrow(self, project: Project, settings: Settings) -> WarmProject:
        """The caller must pass the result to `give_back`."""
        key = _key(project, settings)
        async with self._lock:
            if key in self._current and self._current[key].state.outdated:
                await self._retire(key)
            if key not in self._current and len(self._current) >= _MOST_PROJECTS:
                await self._retire(next(iter(self._current)))
            warm = self._current.pop(key, None) or await self._start(project, settings)
            self._current[key] = warm
            warm.borrowers += 1
            return warm

    async def give_back(self, warm: WarmProject) -> None:
        warm.borrowers -= 1
        if warm.retired and not warm.borrowers:
            await self._close(warm)

    async def aclose(self) -> None:
        """Close everything now. What a request still holds is closed again when that request ends."""
        self._current = {}
        for warm in self._unclosed:
            warm.retired = True
        await asyncio.gather(*map(self._close, list(self._unclosed)))

    async def _start(self, project: Project, settings: Settings) -> WarmProject:
        interpreter = await find_interpreter(project, settings.python) if settings.trusted else None
        state = WorkspaceState(project, settings, interpreter, keeps_code=True)
        warm = WarmProject(state, Checkers(state, settings.checkers))
        self._unclosed.add(warm)
        return warm

    async def _retire(self, key: Hashable) -> None:
        warm = self._current.pop(key)
        warm.retired = True
        if not warm.borrowers:
            await self._close(warm)

    async def _close(self, warm: WarmProject) -> None:
        await warm.checkers.aclose()
        await warm.state.aclose()
        self._unclosed.discard(warm)
