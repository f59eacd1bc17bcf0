"""Results, kept by the content of the files that they were found on."""

import asyncio
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Hashable
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from assay.core.snapshot import Snapshot

_KEPT = 128

T = TypeVar("T")


class ResultCache:
    def __init__(self) -> None:
        self._known: OrderedDict[Hashable, Any] = OrderedDict()
        self._turns: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()

    def clear(self) -> None:
        self._known.clear()

    async def get(
        self,
        snapshot: Snapshot,
        key: Hashable,
        find: Callable[[], Awaitable[T]],
        keep: Callable[[T], bool] = lambda _: True,
    ) -> T:
        """The result of `find`. An equal request that is under way is waited for, and not repeated."""
        key = await asyncio.to_thread(lambda: snapshot.digest), key
        async with self._turns.setdefault(key, asyncio.Lock()):
            if key in self._known:
                self._known.move_to_end(key)
                return self._known[key]
            result = await find()
            if keep(result):
                await self._keep(snapshot, key, result)
            return result

    def peek(self, snapshot: Snapshot, key: Hashable) -> Any:
        """The result if it is known, and otherwise None."""
        if (key := (snapshot.digest, key)) in self._known:
            self._known.move_to_end(key)
        return self._known.get(key)

    async def put(self, snapshot: Snapshot, key: Hashable, result: object) -> None:
        await self._keep(snapshot, (snapshot.digest, key), result)

    async def _keep(self, snapshot: Snapshot, key: Hashable, result: object) -> None:
        # After a save, it may have been found on other content than the key says.
        if not await asyncio.to_thread(snapshot.disk.has_moved):
            self._known[key] = result
        while len(self._known) > _KEPT:
            self._known.popitem(last=False)
