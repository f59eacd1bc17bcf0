"""What stays warm from task to task in one process: an engine, a scratch folder, and the simulated IDE."""

import asyncio
import json
import os
import shutil
import sys
import tempfile
import threading
import uuid
from collections.abc import AsyncGenerator, Generator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from assay.core.errors import InputError, ModelError
from assay.core.results import TestRun
from assay.core.snapshot import Snapshot
from assay.engine.actions.inspect_file import typecheck
from assay.engine.actions.solve_snippet import solve
from assay.engine.engine import Engine
from assay.evals.results import Arm
from assay.execution.suite import Plan, Suite
from assay.ide import Ide, ServerError
from assay.proposers.models.choice import ModelChoice, choose_model
from assay.proposers.models.local.server import server_for
from assay.testing.tester import Tester
from assay.workspace.config import load_settings

_QUIET = {"pyright_diagnostics": False, "test_diagnostics": False}
"""Checks in the background would take the CPU from the model."""
_MACHINE = ("python", "home", "sandbox", "fork")
"""Grading takes only these from an arm, so that every arm is graded alike."""


def flags_of(arm: Arm) -> dict[str, Any]:
    flags = {"python": sys.executable, **arm.settings}
    if folder := flags.get("lessons_folder"):  # The language server starts in another folder.
        flags["lessons_folder"] = os.path.abspath(os.path.expanduser(folder))
    return flags


def _variables(arm: Arm) -> dict[str, str]:
    """The environment outranks the editor's settings, and is all that `solve` reads."""
    return {
        f"ASSAY_{name.upper()}": value if isinstance(value, str) else json.dumps(value)
        for name, value in flags_of(arm).items()
        if name != "mcp_servers"
    }


@contextmanager
def _environment(variables: Mapping[str, str]) -> Generator[None]:
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)


class Harness:
    """A harness runs one job at a time."""

    def __init__(self) -> None:
        self.engine = Engine()
        self._scratch = tempfile.TemporaryDirectory(prefix="assay-eval-", ignore_cleanup_errors=True)
        self._editors = AsyncExitStack()
        self._ide: tuple[Arm, Ide] | None = None
        self._warm: set[str] = set()

    def folder(self, name: str) -> Path:
        """The same name gives the same folder, and so the same warm tools."""
        folder = Path(self._scratch.name).resolve() / name
        folder.mkdir(exist_ok=True)
        return folder

    @asynccontextmanager
    async def workspace(self) -> AsyncGenerator[Path]:
        """An empty folder for one job. Its tools end with it, since no other job could use them."""
        folder = self.folder(uuid.uuid4().hex[:8]) / "project"
        folder.mkdir()
        try:
            yield folder
        finally:
            self._warm.clear()
            await self.engine.aclose()
            await asyncio.to_thread(shutil.rmtree, folder.parent, ignore_errors=True)

    async def load_model(self, arm: Arm) -> None:
        """Loading takes seconds, which would otherwise count against the first task of the first arm."""
        if arm.via == "ide" or not arm.model or not (choice := _model_of(arm)):
            return
        await asyncio.to_thread(import_module, "assay.proposers.models.client")
        if choice.weights:
            abandoned = threading.Event()
            try:
                await asyncio.to_thread(server_for, choice.weights, abandoned.is_set)
            finally:
                abandoned.set()

    async def warm(self, file: Path, arm: Arm) -> None:
        """Start pyright and the test workers, so that the first task is not charged for them."""
        if (key := repr([file, *map(arm.settings.get, _MACHINE)])) not in self._warm:
            self._warm.add(key)
            session = self.engine.open(file, buffers={file: "pass\n"}, flags=flags_of(arm))
            await typecheck(session)
            await (await session.checks()).tester.run(
                session.snapshot, Suite(frozenset()), lambda _: Plan([])
            )

    async def grader(
        self, root: Path, arm: Arm, seconds: float, texts: Mapping[str, str] | None = None
    ) -> tuple[Tester, Snapshot]:
        """The sandboxed runner for a folder with `texts` laid over it. `seconds` is for one test."""
        flags = {name: value for name, value in flags_of(arm).items() if name in _MACHINE}
        buffers = {root / path: text for path, text in (texts or {}).items()}
        session = self.engine.open(
            None, folder=root, buffers=buffers, flags=flags | {"test_timeout": seconds}, unattended=True
        )
        return (await session.checks(budget=seconds * 10)).tester, session.snapshot

    async def through_ide(
        self, arm: Arm, file: Path, action: str, selection: str
    ) -> tuple[dict[str, Any], str]:
        """The report of a command, and the buffer's text after it."""
        if not self._ide or self._ide[0] != arm or self._ide[1].connection.process.returncode is not None:
            await self._editors.aclose()
            ide = Ide(file.parent, settings=_QUIET, environment=_variables(arm))
            self._ide = arm, await self._editors.enter_async_context(ide)
        ide = self._ide[1]
        buffer = ide.open(file)
        try:
            buffer.select(selection)
            return await ide.run(action, buffer), buffer.text
        except ServerError as error:
            if _blames_model(str(error), arm):
                raise ModelError(str(error)) from None
            raise InputError(str(error)) from None
        finally:
            # An edit may have opened other files, whose unsaved text would reach the next task.
            for opened in list(ide.buffers.values()):
                ide.close(opened)
            ide.received.clear()

    async def through_solve(self, arm: Arm, prompt: str, code: str, tests: str | None) -> dict[str, Any]:
        with _environment(_variables(arm)):
            return await solve(prompt, code, tests)

    async def aclose(self) -> None:
        try:
            await self._editors.aclose()
            await self.engine.aclose()
        finally:
            self._scratch.cleanup()


def _model_of(arm: Arm) -> ModelChoice | None:
    return choose_model(load_settings([], flags=arm.settings)[0], Path.cwd())


def _blames_model(message: str, arm: Arm) -> bool:
    """The protocol carries no kind of error, but every ModelError names the model or its address."""
    choice = _model_of(arm)
    if not choice or "larger context" in message:
        return False
    names = (choice.label, choice.address, choice.weights and choice.weights.name)
    return any(name and name in message for name in names)


def failures(run: TestRun, most: int = 5) -> list[str]:
    """For a result: why tests did not pass, in a line each."""
    found = [str(test) for test in run.results.values() if test.status != "passed"]
    found += [f"{test}: not reached in time" for test in run.unfinished]
    return [line.splitlines()[0][:300] for line in [*filter(None, [run.fault]), *found][:most]]
