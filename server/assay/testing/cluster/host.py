"""What runs on a Dask worker. It does one job at a time, in its own sandbox and under the sender's variables."""

import asyncio
import os
from collections.abc import Generator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import PurePath
from typing import Any

from assay.core.results import TestRun
from assay.core.settings import Settings
from assay.core.snapshot import Snapshot
from assay.execution.mirror import remove
from assay.execution.runner import Limits, Runner
from assay.execution.scratch import own_folder
from assay.execution.suite import Plan, Suite, TestCase
from assay.testing.cluster.checkout import Checkout, Contents
from assay.testing.cluster.doubts import entries_of, is_of_a_file
from assay.testing.cluster.shipment import OF_THE_MACHINE, Shipment, own_code
from assay.testing.state import WorkspaceState
from assay.workspace.config import load_settings
from assay.workspace.files import Files
from assay.workspace.folders import cache_folder
from assay.workspace.interpreter import find_interpreter
from assay.workspace.project import Project
from assay.workspace.secrets import redactor_for

_MOST_WORKSPACES = 2


@dataclass(frozen=True)
class Order:
    """With no suite, it only asks whether the worker is fit."""

    limits: Limits
    suite: Suite | None = None
    plan: Plan = field(default_factory=lambda: Plan([]))
    job: Mapping[str, object] | None = None
    """For `Runner.run_job`, in place of the plan."""


@dataclass(frozen=True)
class Answer:
    lacking: Sequence[str] = ()
    """The digests of contents that it must be sent first."""
    difference: str = ""
    """Of its setup from the sender's. If there is one, nothing ran."""
    run: TestRun = field(default_factory=TestRun)
    cases: Sequence[TestCase] = ()
    values: Mapping[str, str] = field(default_factory=dict[str, str])
    """The digest, on the worker, of each file and folder that the run used."""
    events: list[dict[str, Any]] = field(default_factory=list[dict[str, Any]])


@contextmanager
def _under(variables: Mapping[str, str]) -> Generator[None]:
    """The sandbox takes its variables from the process. So tests see none of the worker's, such as its credentials."""
    before = dict(os.environ)
    os.environ.clear()
    os.environ.update(
        {**variables, **{name: before[name] for name in filter(OF_THE_MACHINE.fullmatch, before)}}
    )
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


class _Guest:
    """One sender's workspace, with the processes that are warm for it."""

    def __init__(self, checkout: Checkout, settings: Settings) -> None:
        self.checkout, self._settings = checkout, settings
        self._warm: tuple[WorkspaceState, Runner] | None = None
        self._warm_for: object = None

    async def _python(self, project: Project, shipment: Shipment) -> str:
        """The worker's own setting, or else the sender's interpreter if this machine has it at the same place."""
        named = self._settings.python or (shipment.python if os.path.exists(shipment.python) else None)
        return named or (await find_interpreter(project, None)).executable

    async def _warmed(
        self, project: Project, python: str, shipment: Shipment
    ) -> tuple[WorkspaceState, Runner]:
        key = project, python, shipment.settings, shipment.hash_seed, shipment.setup.digest
        if not self._warm or self._warm[0].outdated or key != self._warm_for:
            await self.cool()
            settings = self._settings.model_copy(update=shipment.settings)
            state = WorkspaceState(project, settings, await find_interpreter(project, python))
            runner = state.new_runner(like=replace(state.runner.sandbox, hash_seed=shipment.hash_seed))
            self._warm, self._warm_for = (state, runner), key
        return self._warm

    async def cool(self) -> None:
        if self._warm:
            (state, runner), self._warm = self._warm, None
            await runner.aclose()
            await state.aclose()

    async def answer(self, shipment: Shipment, order: Order) -> Answer:
        if lacking := self.checkout.sync(shipment):
            return Answer(lacking)
        project = Project(self.checkout.root, self.checkout.root / shipment.prefix)
        python = await self._python(project, shipment)
        with _under(
            {name: self.checkout.moved(value, shipment) for name, value in shipment.variables.items()}
        ):
            state, runner = await self._warmed(project, python, shipment)
            snapshot = Snapshot(Files(project))
            setup = await asyncio.to_thread(state.setup, snapshot, order.limits.allowed)
            if (difference := shipment.setup.difference(setup)) or order.suite is None:
                return Answer(difference=difference)
            if order.job:
                return Answer(events=await runner.run_job(snapshot, order.suite, order.job, order.limits))
            cases: list[TestCase] = []

            def choose(collected: Sequence[TestCase]) -> Plan:
                cases[:] = collected
                return order.plan

            run = await runner.run(snapshot, order.suite, choose, order.limits, redactor_for(Files(project)))
            inputs = state.inputs(snapshot, order.limits.allowed)
            values = {entry: inputs.value(entry) for entry in filter(is_of_a_file, entries_of(run))}
            return Answer(run=run, cases=cases, values=values)


class _Host:
    def __init__(self) -> None:
        self._settings, _ = load_settings([])
        self._folder = cache_folder(self._settings) / "cluster"
        self.contents = Contents(self._folder / "contents")
        self._guests: dict[str, _Guest] = {}
        """The least recently used comes first."""
        self.turn = asyncio.Lock()
        self.working: dict[str, asyncio.Task[Any]] = {}

    async def guest_for(self, shipment: Shipment) -> _Guest:
        guest = self._guests.pop(shipment.root, None)
        if not guest:
            root = own_folder(self._folder / "checkouts") / PurePath(shipment.root).name
            guest = _Guest(Checkout(root, self.contents), self._settings)
        self._guests[shipment.root] = guest
        if len(self._guests) > _MOST_WORKSPACES:
            oldest = self._guests.pop(next(iter(self._guests)))
            await oldest.cool()
            remove(oldest.checkout.root.parent)
        return guest


@cache
def _host() -> _Host:
    return _Host()


async def identify() -> str:
    return own_code()


async def receive(contents: Sequence[bytes]) -> None:
    await asyncio.to_thread(_host().contents.add, contents)


async def work(name: str, shipment: Shipment, order: Order) -> Answer:
    """`name` is for cancelling it, which gives an empty answer."""
    host = _host()

    async def in_turn() -> Answer:
        async with host.turn:
            return await (await host.guest_for(shipment)).answer(shipment, order)

    host.working[name] = task = asyncio.ensure_future(in_turn())
    await asyncio.wait([task])
    del host.working[name]
    return Answer(difference="the job was cancelled") if task.cancelled() else task.result()


async def cancel(name: str) -> None:
    if task := _host().working.get(name):
        task.cancel()
