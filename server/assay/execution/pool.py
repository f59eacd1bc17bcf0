"""The warm workers of one mirror, and the suite that each has collected. Its callers take turns."""

import asyncio
import time
from dataclasses import dataclass
from typing import Any, cast

from assay.core.errors import CheckError
from assay.core.secrets import Redactor
from assay.core.snapshot import Snapshot
from assay.execution.collection import Collection, Key, Loader
from assay.execution.connection import Connection
from assay.execution.masking import Masking
from assay.execution.sandbox import Sandbox
from assay.execution.scratch import Scratch
from assay.execution.suite import FootprintReader, Suite
from assay.execution.variables import differences, is_read_unseen
from assay.workspace.files import Files

_WORKERS = 2
"""One keeps the snapshot collected while the other takes candidates."""
_WORKERS_WITHOUT_FORK = 3
"""A quick rejection takes one each to find a failure, to see it fail alone, and to see that test pass before."""
_IMPORT_SECONDS = 20
_MOST_PATIENCE = 10
"""Even with no budget, an import that takes this many times as long as a test may is taken to hang."""


@dataclass
class Slot:
    connection: Connection | None = None
    collection: Collection | None = None
    opened: Sandbox | None = None
    """For a worker that may use services. It serves one call, and never forks: forks would share connections."""

    def holds(self, key: Key) -> bool:
        """Whether it has that suite collected, and is waiting for a plan."""
        held, alive = self.collection, self.connection and self.connection.alive
        return bool(held and alive and held.key == key and held.reusable and held.open)

    def drop(self) -> None:
        if self.connection:
            self.connection.kill()
        self.connection = self.collection = None

    async def settle(self, last: dict[str, Any]) -> None:
        """After a plan's last event, keep the worker only if it is known to be waiting again."""
        assert self.connection and self.collection
        if last["event"] == "done" and self.collection.forks:
            last = await self.connection.receive(5)
        if last["event"] != ("ended" if self.collection.forks else "done"):
            self.drop()


class WorkerPool:
    def __init__(self, sandbox: Sandbox, scratch: Scratch, loader: Loader, fork: bool) -> None:
        self._sandbox, self._scratch, self._loader, self._fork = sandbox, scratch, loader, fork
        self._slots = [Slot() for _ in range(_WORKERS if fork else _WORKERS_WITHOUT_FORK)]
        self.seen: set[str] = set()
        """Every entry of a footprint that its workers have reported."""
        self.masking = Masking(sandbox.mirror.real, Redactor())
        """It has the redactor of the latest run."""
        self.keeps_suites = True
        """Whether the last suite that was collected could serve a second plan."""
        self._syncing: asyncio.Future[None] | None = None

    def holds(self, key: Key) -> bool:
        return any(slot.holds(key) for slot in self._slots)

    def suites_of(self, digest: str) -> list[Suite]:
        """Those that are collected from that snapshot, and waiting for a plan."""
        keys = (slot.collection.key for slot in self._slots if slot.collection)
        return [suite for held, suite in keys if held == digest and self.holds((held, suite))]

    def all_hold(self, key: Key) -> bool:
        return all(slot.holds(key) for slot in self._slots)

    def forget_collections(self) -> None:
        """Something outside the snapshot has changed, and what is loaded may have read it."""
        for slot in self._slots:
            if slot.collection:
                slot.collection.reusable = False

    def slot_for(self, key: Key) -> Slot:
        """The slot that has this suite collected, else the one unused for longest."""
        slot = next((s for s in self._slots if s.holds(key)), self._slots[0])
        self._slots = [*(other for other in self._slots if other is not slot), slot]
        return slot

    async def sync(self, snapshot: Snapshot) -> None:
        def copy() -> None:
            listing = cast(Files, snapshot.disk).listing
            texts = {path: snapshot.read(path) for path in snapshot.edits}
            self._scratch.clean()
            self._sandbox.mirror.sync(listing, {**snapshot.pinned(), **texts})

        if self._syncing:  # A thread cannot be cancelled, so a cancelled run's may still be at work.
            await asyncio.wait([self._syncing])
        for slot in () if self._fork else self._slots:
            # It has had its one use, or on Windows it might hold a file that is about to be removed.
            if (held := slot.collection) and not (slot.holds(held.key) and held.key[0] == snapshot.digest):
                slot.drop()
        borrowed = self._sandbox.mirror.borrowed
        self._syncing = asyncio.ensure_future(asyncio.to_thread(copy))
        try:
            await asyncio.shield(self._syncing)
        finally:
            if self._sandbox.mirror.borrowed != borrowed:
                for slot in self._slots:
                    slot.drop()

    async def _connect(self, slot: Slot) -> Connection:
        """A worker with no suite loaded."""
        if slot.connection and slot.collection:
            if slot.collection.open:
                slot.connection.send(None)
            if (await slot.connection.receive(5))["event"] != "closed":
                slot.drop()
            slot.collection = None
        if slot.opened:
            slot.drop()
            slot.connection = await Connection.start(slot.opened, fork=False)
        for other in self._slots:  # Starting the spare now hides its start-up behind this run.
            if not (other.connection and other.connection.alive):
                other.drop()
                other.connection = await Connection.start(self._sandbox, self._fork)
        assert slot.connection
        await slot.connection.ready()
        return slot.connection

    async def collect(
        self,
        slot: Slot,
        snapshot: Snapshot,
        suite: Suite,
        test_seconds: float,
        deadline: float,
        repeat: bool = False,
    ) -> Collection:
        await self.sync(snapshot)
        key, environment = (snapshot.digest, suite), (slot.opened or self._sandbox).environment()
        if slot.connection and any(
            map(is_read_unseen, differences(slot.connection.environment, environment))
        ):
            slot.drop()
        if slot.collection and slot.holds(key) and not repeat:
            return slot.collection
        connection = await self._connect(slot)
        more = {
            "tear_down": bool(slot.opened),
            "environment": differences(connection.environment, environment),
        }
        connection.send({**self._loader.request(snapshot, suite), **more})
        seconds = max(test_seconds, _IMPORT_SECONDS)
        event = await connection.receive(
            max(seconds, min(deadline - time.monotonic(), seconds * _MOST_PATIENCE))
        )
        units = FootprintReader(self.seen.update, self.masking).read(event)
        if event["event"] != "collected":
            slot.drop()
            return Collection.broken(key, event)
        slot.collection = collection = self._loader.read(key, event, snapshot, suite, repeat, self.masking)
        collection.units, collection.environment = units, environment
        if collection.in_doubt:
            return await self.collect(slot, snapshot, suite, test_seconds, deadline, repeat=True)
        # Files written during import would be cleaned away under a second plan.
        tidy = not self._sandbox.mirror.disturbed() and not self._scratch.litter()
        tidy = tidy and not snapshot.disk.has_moved()  # Else it may hold other code than its key says.
        collection.reusable &= tidy
        self.keeps_suites = collection.reusable
        return collection

    async def stock(self, snapshot: Snapshot, suite: Suite, test_seconds: float, seconds: float) -> bool:
        """Collect the suite in a worker that lacks it. False if that failed."""
        key = snapshot.digest, suite
        slot = next(slot for slot in self._slots if not slot.holds(key))
        try:
            if not await asyncio.to_thread(snapshot.disk.has_moved):
                await self.collect(slot, snapshot, suite, test_seconds, time.monotonic() + seconds)
        except CheckError:  # A job will meet it too, and has someone to tell.
            slot.drop()
        except BaseException:
            slot.drop()
            raise
        return slot.holds(key)

    async def aclose(self) -> None:
        await asyncio.gather(*(slot.connection.close() for slot in self._slots if slot.connection))
        if self._syncing:
            await asyncio.wait([self._syncing])
