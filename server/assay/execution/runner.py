"""The one way in which project code runs: in a mirror, confined, without secrets, and cancellable."""

import sys
import time
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, cast

from assay.core.allowance import Allowance
from assay.core.results import TestId, TestRun
from assay.core.secrets import Redactor
from assay.core.snapshot import Snapshot
from assay.execution.collection import Collection, Key, Loader
from assay.execution.following import Progress, follow, request_for
from assay.execution.kept_code import DATABASES, KeptCode
from assay.execution.mirror import Mirror
from assay.execution.pool import Slot, WorkerPool
from assay.execution.sandbox import Sandbox
from assay.execution.sandbox_levels import Level, isolates
from assay.execution.scratch import Scratch
from assay.execution.services import Services
from assay.execution.shell import Shell
from assay.execution.suite import FootprintReader, Plan, ResultReader, Suite, TestCase
from assay.execution.turns import Turns
from assay.execution.variables import differences
from assay.workspace.interpreter import Interpreter
from assay.workspace.project import Project

NO_BUDGET = 7 * 86_400.0
"""Seconds, for a run that goes on to its end."""


@dataclass(frozen=True)
class Limits:
    test: float
    """Seconds for one test."""
    total: float
    allowed: Allowance = field(default_factory=Allowance)

    @property
    def has_budget(self) -> bool:
        return self.total < NO_BUDGET


class Runner:
    """Cancelling a call ends every process that it started."""

    def __init__(
        self,
        project: Project,
        interpreter: Interpreter,
        level: Level,
        fork: bool,
        cache: Path,
        command: str | None = None,
        excluded: Sequence[str] = (),
        like: Sandbox | None = None,
    ) -> None:
        """`command` and `excluded` are the settings `test_command` and `exclude_tests`.

        A runner that is `like` another's sandbox shares its hash seed and its compiled code.
        """
        # On macOS the system's own libraries crash in a forked child.
        self._fork = fork and sys.platform == "linux"
        self._scratch = Scratch(cache, isolates(level))
        self._services = Services(cache)
        mirror = Mirror(project, self._scratch.folder / "view" / project.root.name, isolates(level))
        if mirror.repository:
            self._scratch.set_git_user(*mirror.repository.user)
        folder = self._scratch.folder
        self.sandbox = Sandbox(
            level, interpreter, mirror, folder, self._scratch.temporary, folder / "compiled"
        )
        if like:
            self.sandbox = replace(self.sandbox, compiled=like.compiled, hash_seed=like.hash_seed)
        self._scratch.keep(self.sandbox.fixtures())
        self._scratch.lend(interpreter.lent)
        self.loader = Loader(project, self.sandbox, command, excluded)
        self._pool = WorkerPool(self.sandbox, self._scratch, self.loader, self._fork)
        self._turns = Turns()
        self._stocked: Key | None = None
        self.kept: KeptCode | None = None
        """Runners that share their compiled code must share this too."""

    @property
    def forks(self) -> bool:
        return self._fork

    @property
    def keeps_suites(self) -> bool:
        """If not, each run imports the project again, as when that import writes a file."""
        return self._pool.keeps_suites

    @property
    def isolated(self) -> bool:
        """Whether its tests share nothing, not even ports, with those of another runner."""
        return self.sandbox.isolated

    @property
    def seen(self) -> set[str]:
        """Every entry of a footprint that any of its runs has had."""
        return self._pool.seen

    def loaded(self, snapshot: Snapshot) -> list[Suite]:
        return self._pool.suites_of(snapshot.digest)

    def forget_collections(self) -> None:
        self._pool.forget_collections()

    def forget_databases(self) -> None:
        """The workers keep copies of migrated test databases."""
        for file in self.sandbox.compiled.glob(f"{DATABASES}*"):
            file.unlink(missing_ok=True)

    def reader(self, snapshot: Snapshot, redactor: Redactor) -> ResultReader:
        modules = frozenset(part for file in snapshot.python_files() for part in file[:-3].split("/"))
        return ResultReader(redactor, modules, self.sandbox, Allowance())

    async def copy(self, snapshot: Snapshot) -> None:
        """Fill the mirror now, as the next run would."""
        async with self._turns.take():
            await self._pool.sync(snapshot)

    async def run(
        self,
        snapshot: Snapshot,
        suite: Suite,
        choose: Callable[[Sequence[TestCase]], Plan],
        limits: Limits,
        redactor: Redactor,
        listener: Callable[[Progress], None] = lambda _: None,
    ) -> TestRun:
        """Load `suite` from the snapshot by ordinary import, and run the tests that `choose` picks."""
        services, allowed, wanted = self._services, limits.allowed, False
        self._pool.masking = replace(self._pool.masking, redactor=redactor)

        def unless_served(cases: Sequence[TestCase]) -> Plan:
            nonlocal wanted
            plan = choose(cases)
            wanted = services.wanted_by([*plan.required, *plan.optional], allowed)
            return Plan([]) if wanted else plan

        async def run_in(slot: Slot, pick: Callable[[Sequence[TestCase]], Plan]) -> TestRun:
            reader = replace(
                self.reader(snapshot, redactor), sandbox=slot.opened or self.sandbox, allowed=allowed
            )
            try:
                return await self._run(
                    slot,
                    snapshot,
                    suite,
                    pick,
                    limits,
                    Progress(time.monotonic() + limits.total, reader, listener),
                )
            except BaseException:
                slot.drop()
                raise

        if self.kept:
            await self.kept.before_running(snapshot)
        async with self._turns.take():
            run = await run_in(self._pool.slot_for((snapshot.digest, suite)), unless_served)
            if not (services.learn(run.results.values(), allowed) or wanted):
                return run
            async with self._opened(allowed) as slot:
                return await run_in(slot, choose)

    @asynccontextmanager
    async def _opened(self, allowed: Allowance) -> AsyncGenerator[Slot]:
        async with self._services.turn():
            slot = Slot(opened=replace(self.sandbox, allowed=allowed))
            try:
                yield slot
            finally:
                slot.drop()

    async def run_job(
        self,
        snapshot: Snapshot,
        suite: Suite,
        job: Mapping[str, object],
        limits: Limits,
        served: bool = False,
    ) -> list[dict[str, Any]]:
        """Run `worker.jobs.<job["job"]>` in a process that has `suite` collected.

        Returns the events that it sent before it finished, died, ran out of time, or was silent for as
        long as a test may take. What it finds may reject a candidate, but never accept one if it swaps code.
        With `served`, it may use the services that `limits` allow.
        """
        if self.kept:
            await self.kept.seal()
        key = snapshot.digest, suite
        coming = key == self._stocked and not self._pool.holds(key)
        async with self._turns.take(patient=coming), AsyncExitStack() as stack:
            if not self._fork:
                self._stocked, self._turns.chore = key, partial(self._stock, snapshot, suite, limits)
            slot = self._pool.slot_for(key)
            tests = cast("Sequence[str]", job.get("tests", ()))
            if allowed := limits.allowed if served else self._services.for_job(tests):
                slot = await stack.enter_async_context(self._opened(allowed))
            deadline = time.monotonic() + limits.total
            events: list[dict[str, Any]] = []
            try:
                collection = await self._pool.collect(slot, snapshot, suite, limits.test, deadline)
                if not slot.connection:
                    return events
                slot.connection.send({**job, **self._for_any_plan(slot, collection)})
                collection.open = collection.forks
                while True:
                    event = await slot.connection.receive(min(limits.test, deadline - time.monotonic()))
                    if event["event"] in ("done", "ended", "closed", "silent", "gone"):
                        await slot.settle(event)
                        return events
                    events.append(event)
            except BaseException:
                slot.drop()
                raise

    def _for_any_plan(self, slot: Slot, collection: Collection) -> dict[str, object]:
        changes = differences(collection.environment, (slot.opened or self.sandbox).environment())
        return {"aliases": collection.aliases, "environment": changes}

    async def _stock(self, snapshot: Snapshot, suite: Suite, limits: Limits) -> bool:
        """Without fork a worker serves one job, so the next ones collect the suite while nobody waits."""
        if self._pool.all_hold((snapshot.digest, suite)):
            return False
        if not (stocked := await self._pool.stock(snapshot, suite, limits.test, limits.total)):
            self._turns.chore = None
        return stocked

    @asynccontextmanager
    async def shell(self, snapshot: Snapshot) -> AsyncGenerator[Shell]:
        """Commands on the snapshot, never with services. The runner's other calls wait until it is left."""
        if self.kept:
            await self.kept.seal()
        async with self._turns.take():
            await self._pool.sync(snapshot)
            async with aclosing(Shell(self.sandbox, self._scratch, self.loader.imports(snapshot))) as shell:
                yield shell

    async def aclose(self) -> None:
        await self._turns.aclose()
        await self._pool.aclose()
        self._scratch.discard()

    async def _run(
        self,
        slot: Slot,
        snapshot: Snapshot,
        suite: Suite,
        choose: Callable[[Sequence[TestCase]], Plan],
        limits: Limits,
        progress: Progress,
    ) -> TestRun:
        collection = await self._pool.collect(slot, snapshot, suite, limits.test, progress.deadline)
        progress.results.update({TestId(e["id"]): progress.reader.read(e, None) for e in collection.problems})
        progress.collection = collection
        progress.add_units(collection.units)
        progress.plan = rest = choose(list(collection.cases.values()))
        while rest.required or rest.optional:
            if not (slot.connection and set(rest.required) <= collection.cases.keys()):
                break
            slot.connection.send(
                {**request_for(rest, collection, limits.test), **self._for_any_plan(slot, collection)}
            )
            collection.open = collection.forks
            footprints = FootprintReader(self.seen.update, self._pool.masking)
            if await follow(slot, rest, collection, footprints, limits.test, progress):
                break
            # A test took its process down. The others still deserve their turn.
            rest = replace(
                rest, required=[t for t in rest.required if t not in progress.results], optional=()
            )
            if rest.required:
                collection = await self._pool.collect(slot, snapshot, suite, limits.test, progress.deadline)
        tampered = [
            path
            for path in self.sandbox.mirror.disturbed()
            if path.endswith(".py")
            and snapshot.has(path)
            and (path in snapshot.edits or snapshot.is_test(path))
        ]
        return replace(
            progress.as_run(), fault=f"running the tests changed {tampered[0]}" if tampered else None
        )
