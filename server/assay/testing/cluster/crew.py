"""The workers that serve one request, and the jobs that they are given."""

import asyncio
import uuid
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

from assay.core.addresses import is_protected
from assay.core.allowance import Allowance
from assay.core.events import Listener, Noticed, Stage
from assay.core.results import TestResult, TestRun
from assay.core.secrets import Redactor
from assay.core.settings import Settings
from assay.core.snapshot import Snapshot
from assay.core.wording import counted, listed
from assay.execution.runner import Limits
from assay.execution.suite import Plan, Suite, TestCase
from assay.testing.cluster import host
from assay.testing.cluster.doubts import doubt
from assay.testing.cluster.host import Answer, Order
from assay.testing.cluster.shipment import Cargo, SavedAgainError, own_code
from assay.testing.map.inputs import Inputs
from assay.testing.state import WorkspaceState

_ATTEMPTS = 3
"""For a job whose worker is lost. The job may be what kills them."""
_CANCEL_SECONDS = 2
T = TypeVar("T")


class _UnfitError(Exception):
    """A worker cannot take jobs. The message says why."""


class Crew:
    """A call gives None if its job must run on this machine. The user is then told why."""

    def __init__(
        self,
        state: WorkspaceState,
        settings: Settings,
        allowed: Allowance,
        redactor: Redactor,
        emit: Listener,
    ) -> None:
        self._state, self._settings, self._allowed = state, settings, allowed
        self._scheduler, self._redactor, self._emit = settings.cluster or "", redactor, emit
        self.workers: list[str] = []
        """Those that are fit, and not lost."""
        self.remarks: list[str] = []
        self._is_assembled = False
        self._assembling = asyncio.Lock()
        self._lanes: dict[int, str] = {}
        self._cargoes: dict[str, asyncio.Future[tuple[Cargo, Inputs]]] = {}
        self._loads: dict[tuple[int, str, Suite], bool] = {}
        """Whether a lane's worker loads a suite as this machine would."""

    def _tell(self, message: str) -> None:
        if (message := self._redactor.redact(message)) not in self.remarks:
            self.remarks.append(message)
            self._emit(Noticed(message))

    async def _cargo(self, snapshot: Snapshot) -> tuple[Cargo, Inputs]:
        def prepare() -> tuple[Cargo, Inputs]:
            cargo = Cargo(self._state, snapshot, self._settings, self._allowed)
            return cargo, self._state.inputs(snapshot, self._allowed)

        if snapshot.digest not in self._cargoes:
            self._cargoes[snapshot.digest] = asyncio.ensure_future(asyncio.to_thread(prepare))
        return await asyncio.shield(self._cargoes[snapshot.digest])

    async def _call(self, worker: str, function: Callable[..., Awaitable[T]], *arguments: object) -> T:
        try:
            return await self._state.link.call(self._scheduler, worker, function, *arguments)
        except OSError as error:
            raise _UnfitError(f"it was lost, or has no room ({type(error).__name__})") from None
        except ImportError:
            raise _UnfitError("Assay is not installed there") from None
        except Exception as error:  # noqa: BLE001 - Whatever fails there can still be run here.
            raise _UnfitError(str(error).removesuffix(".") or type(error).__name__) from None

    async def _ask(self, worker: str, snapshot: Snapshot, order: Order) -> Answer:
        (cargo, _), name = await self._cargo(snapshot), uuid.uuid4().hex
        try:
            answer = await self._call(worker, host.work, name, cargo.shipment, order)
            if answer.lacking:
                for batch in cargo.batches(answer.lacking):
                    await self._call(worker, host.receive, batch)
                answer = await self._call(worker, host.work, name, cargo.shipment, order)
        except asyncio.CancelledError:
            with suppress(_UnfitError, TimeoutError):
                await asyncio.wait_for(self._call(worker, host.cancel, name), _CANCEL_SECONDS)
            raise
        if answer.lacking or answer.difference:
            raise _UnfitError(answer.difference or "it does not keep the files that it is sent")
        return answer

    async def _objection_to(self, worker: str, snapshot: Snapshot, limits: Limits) -> str:
        try:
            if not is_protected(worker):
                return "a worker on another machine needs Dask's TLS"
            if await self._call(worker, host.identify) != own_code():
                return "another version of Assay is installed there"
            await self._ask(worker, snapshot, Order(limits))
        except (_UnfitError, SavedAgainError, ValueError) as error:
            return str(error)
        return ""

    async def assemble(self, snapshot: Snapshot, limits: Limits) -> None:
        """Find the workers that are fit, and send them the files that they lack."""
        async with self._assembling:
            if not self._is_assembled:
                await self._assemble(snapshot, limits)
                self._is_assembled = True

    async def _assemble(self, snapshot: Snapshot, limits: Limits) -> None:
        if self._allowed.needs:
            self._tell("The cluster is not used, because what `assay allow` allows is not there.")
            return
        try:
            workers = await self._state.link.workers(self._scheduler)
        except OSError as error:
            self._tell(f"The cluster is not used, because {self._scheduler} does not answer: {error}.")
            return
        if not workers:
            self._tell(f"The cluster is not used, because {self._scheduler} has no workers.")
        objections = await asyncio.gather(
            *(self._objection_to(worker, snapshot, limits) for worker in workers)
        )
        for why in filter(None, dict.fromkeys(objections)):
            refused = [
                worker for worker, objection in zip(workers, objections, strict=True) if objection == why
            ]
            self._tell(
                f"Refused {counted(len(refused), 'worker')} of the cluster ({listed(refused)}): {why}."
            )
        self.workers = [
            worker for worker, objection in zip(workers, objections, strict=True) if not objection
        ]
        if self.workers:
            self._emit(Stage("test", f"running on {counted(len(self.workers), 'worker')}"))

    async def _on_a_worker(self, lane: int, job: Callable[[str], Awaitable[T | None]]) -> T | None:
        """A lane keeps to its worker, which has its tests collected. If that is lost, it goes to the least busy."""
        for _ in range(_ATTEMPTS):
            if not self.workers:
                break
            if self._lanes.get(lane) not in self.workers:
                self._lanes[lane] = min(self.workers, key=list(self._lanes.values()).count)
            worker = self._lanes[lane]
            try:
                return await job(worker)
            except SavedAgainError:
                break
            except _UnfitError as error:
                self.workers = [other for other in self.workers if other != worker]
                self._tell(f"The jobs of the worker {worker} were run again elsewhere: {error}.")
        return None

    async def _trusted(self, worker: str, snapshot: Snapshot, order: Order) -> Answer | None:
        answer = await self._ask(worker, snapshot, order)
        cargo, inputs = await self._cargo(snapshot)
        if why := await asyncio.to_thread(doubt, answer.run, answer.values, cargo, inputs, self._redactor):
            self._tell(f"Some tests ran on this machine and not on the cluster, because {why}.")
            return None
        return answer

    def _redacted(self, test: TestResult) -> TestResult:
        """The worker has done so too, but it knows less of what is private."""
        if test.status == "passed":
            return test
        opened = [
            entry.partition(" ")[2] for entry in test.footprint if entry.startswith(("read ", "loaded "))
        ]
        self._redactor.note_opened(opened)
        redact = self._redactor.redact_output
        frames = tuple(replace(frame, code=redact(frame.code)) for frame in test.frames)
        return replace(
            test, message=redact(test.message), values=tuple(map(redact, test.values)), frames=frames
        )

    async def run(
        self,
        lane: int,
        snapshot: Snapshot,
        suite: Suite,
        choose: Callable[[Sequence[TestCase]], Plan],
        limits: Limits,
    ) -> TestRun | None:
        """As `Runner.run`. The worker collects, the plan is made here, and the worker follows it."""

        async def job(worker: str) -> TestRun | None:
            answer = await self._trusted(worker, snapshot, Order(limits, suite))
            if answer and ((plan := choose(answer.cases)).required or plan.optional):
                answer = await self._trusted(worker, snapshot, Order(limits, suite, plan))
            if answer is None:
                return None
            return replace(
                answer.run, results={name: self._redacted(one) for name, one in answer.run.results.items()}
            )

        return await self._on_a_worker(lane, job)

    async def run_job(
        self, lane: int, snapshot: Snapshot, suite: Suite, job: Mapping[str, object], limits: Limits
    ) -> list[dict[str, Any]] | None:
        """As `Runner.run_job`."""
        if (key := (lane, snapshot.digest, suite)) not in self._loads:
            self._loads[key] = await self.run(lane, snapshot, suite, lambda _: Plan([]), limits) is not None

        async def events(worker: str) -> list[dict[str, Any]]:
            return (await self._ask(worker, snapshot, Order(limits, suite, job=job))).events

        return await self._on_a_worker(lane, events) if self._loads[key] else None
