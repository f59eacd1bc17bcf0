"""Taking turns at a mirror, with a chore that is done only while nobody else wants one."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import asynccontextmanager

_QUIET_SECONDS = 0.2
"""The calls of one request follow each other more closely than this."""


class Turns:
    def __init__(self) -> None:
        self.chore: Callable[[], Awaitable[bool]] | None = None
        """Does one step, and returns whether there may be another."""
        self._lock = asyncio.Lock()
        self._idling: asyncio.Future[None] | None = None

    @asynccontextmanager
    async def take(self, patient: bool = False) -> AsyncGenerator[None]:
        """A step of the chore that is under way is cancelled, unless the caller is `patient`."""
        if not patient:
            self._interrupt()
        async with self._lock:
            self._interrupt()
            try:
                yield
            finally:
                self._idling = self.chore and asyncio.ensure_future(self._idle())

    def _interrupt(self) -> None:
        if self._idling:
            self._idling.cancel()

    async def _idle(self) -> None:
        await asyncio.sleep(_QUIET_SECONDS)
        more = True
        while more:
            async with self._lock:
                more = self.chore and await self.chore()

    async def aclose(self) -> None:
        self.chore = None
        self._interrupt()
        if self._idling:
            await asyncio.wait([self._idling])
