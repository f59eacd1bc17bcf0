"""The warm runners and indexes of one project, and what they have already found out."""

import os
from collections import deque
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

from assay.core.allowance import Allowance
from assay.core.errors import InputError
from assay.core.results import TestId
from assay.core.settings import Settings
from assay.core.snapshot import Snapshot, digest_of
from assay.execution.dask_link import Link
from assay.execution.kept_code import KeptCode
from assay.execution.runner import Runner
from assay.execution.sandbox import Sandbox
from assay.execution.sandbox_levels import choose_level
from assay.execution.scratch import WORKER
from assay.execution.suite import Suite
from assay.execution.variables import is_read_unseen
from assay.testing.map.inputs import Inputs, on_disk
from assay.testing.map.store import Store
from assay.testing.setups import Setup, setup_of
from assay.workspace.files import Files
from assay.workspace.folders import cache_folder
from assay.workspace.import_index import ImportIndex
from assay.workspace.interpreter import Interpreter
from assay.workspace.kept_folders import KeptFolder
from assay.workspace.packages import Packages, installed_packages
from assay.workspace.project import Project
from assay.workspace.result_cache import ResultCache
from assay.workspace.steps.plan import Steps
from assay.workspace.symbol_index import SymbolIndex
from assay.workspace.versions import Versions


class WorkspaceState:
    def __init__(
        self, project: Project, settings: Settings, interpreter: Interpreter | None, keeps_code: bool = False
    ) -> None:
        """`interpreter` is None in an untrusted workspace, where none of its programs may run.

        With `keeps_code`, the saved files are the user's own, and what is compiled from them outlives the process.
        """
        self._keeps_code = keeps_code
        self._kept: KeptCode | None = None
        self.project, self.interpreter, self._settings = project, interpreter, settings
        self.index, self.symbols = ImportIndex(), SymbolIndex()
        self._packages = interpreter and interpreter.packages_stamp()
        self.cache = ResultCache()
        self.last_failed: deque[TestId] = deque(maxlen=4)
        """The tests that rejected the latest candidates, which are the likeliest to reject the next."""
        self.cache_folder = cache_folder(settings)
        self.store = Store(self.cache_folder, f"{project.root} {project.prefix}")
        self.judged: deque[tuple[str, str]] = deque(maxlen=8)
        """The digests of the base and the head of the latest changes whose tests passed."""
        self.last_base = ""
        """The digest of the snapshot on which an edit of one function was last tried."""
        self.link = Link()
        self.versions = Versions(project.root, self.cache_folder)
        self._runners: dict[int, Runner] = {}
        self._outside: dict[str, str | None] = {}
        """What runs have read that no snapshot holds, as it was then."""
        self._noted: set[str] = set()

    @property
    def outdated(self) -> bool:
        """Packages were installed or removed since its processes started, or the cache was cleared."""
        wiped = any(not runner.sandbox.scratch.exists() for runner in self._runners.values())
        return wiped or self._packages != (self.interpreter and self.interpreter.packages_stamp())

    @property
    def runner(self) -> Runner:
        return self.runner_in(0)

    def runner_in(self, lane: int) -> Runner:
        """Each lane has its own copy of the workspace. A negative one also has its own hash seed."""
        if lane not in self._runners:
            runner = self._runners[lane] = self.new_runner(like=self.runner.sandbox if lane > 0 else None)
            # Compiled code holds the path of its file, which is the same next time only where the copy is mounted.
            if lane == 0 and self._keeps_code and runner.sandbox.mirror.mounted:
                self._kept = KeptCode(self._folder_for_code(), runner.sandbox.compiled)
            runner.kept = self._kept if lane >= 0 else None
        return self._runners[lane]

    def _folder_for_code(self) -> KeptFolder:
        revision = max(file.stat().st_mtime for file in WORKER.rglob("*.py"))
        key = f"{self.project.folder} {self.interpreter and self.interpreter.executable} {self._packages} {revision}"
        return KeptFolder(self.cache_folder / "compiled-1" / digest_of(key)[:16])

    def lane_with(self, snapshot: Snapshot, suite: Suite, among: Iterable[int]) -> int | None:
        """The first of those lanes that has the suite loaded."""
        runners = self._runners
        return next((n for n in among if n in runners and suite in runners[n].loaded(snapshot)), None)

    def steps(self, snapshot: Snapshot) -> Steps:
        """None are known in an untrusted workspace, since finding them runs its code."""
        return self.runner.loader.steps(snapshot) if self.interpreter else Steps()

    async def close_lane(self, lane: int) -> None:
        if runner := self._runners.pop(lane, None):
            await runner.aclose()

    def new_runner(self, visible: tuple[str, ...] = (), like: Sandbox | None = None) -> Runner:
        """The caller closes it. Its sandbox also shows the `visible` places."""
        if self.interpreter is None:
            raise InputError(
                "This workspace is not trusted, so its tests cannot run. Trust it in the editor first."
            )
        settings = self._settings
        level = choose_level(settings.sandbox)
        python = replace(self.interpreter, prefixes=(*self.interpreter.prefixes, *visible))
        cache, command, excluded = self.cache_folder, settings.test_command, settings.exclude_tests
        return Runner(self.project, python, level, settings.fork, cache, command, excluded, like)

    @cached_property
    def packages(self) -> Packages:
        return installed_packages(self.interpreter) if self.interpreter else Packages()

    def variables(self, allowed: Allowance) -> dict[str, str]:
        """Those of the user's that the tests get. The sandbox makes up some values anew for each runner."""
        given = replace(self.runner.sandbox, allowed=allowed).environment()
        return {name: value for name, value in os.environ.items() if name in given}

    def _portable_variables(self, allowed: Allowance) -> dict[str, str]:
        """A path into the workspace means the same in every clone."""
        root = str(self.project.root)
        return {name: value.replace(root, "\0") for name, value in self.variables(allowed).items()}

    def setup(self, snapshot: Snapshot, allowed: Allowance) -> Setup:
        sandbox, command = replace(self.runner.sandbox, allowed=allowed), self.runner.loader.command(snapshot)
        settings = self.project.prefix, self._settings.exclude_tests
        return setup_of(sandbox, self.packages, command, self._portable_variables(allowed), *settings)

    def inputs(self, snapshot: Snapshot, allowed: Allowance) -> Inputs:
        setup, variables = self.setup(snapshot, allowed).digest, self._portable_variables(allowed)
        return Inputs(snapshot, self.project.root, setup, variables, self.packages, self.store)

    def _value_outside(self, entry: str) -> str | None:
        kind, _, name = entry.partition(" ")
        return os.environ.get(name) if kind == "variable" else on_disk(self.project.root / name)

    def note_outside(self, snapshot: Snapshot) -> None:
        """Remember what the runs so far have read, other than the snapshot's files."""
        for runner in list(self._runners.values()):
            for entry in runner.seen - self._noted:
                kind, _, name = entry.partition(" ")
                if kind in ("variable", "outside") or (kind in ("read", "loaded") and not snapshot.has(name)):
                    self._outside[entry] = self._value_outside(entry)
                self._noted.add(entry)

    def notice_outside_changes(self) -> None:
        """Forget what is loaded and what was found, if something that went into them has changed since."""
        now = {entry: self._value_outside(entry) for entry in list(self._outside)}
        now |= {f"variable {name}": value for name, value in os.environ.items() if is_read_unseen(name)}
        if now != self._outside:
            self._outside = now
            self.cache.clear()
            for runner in self._runners.values():
                runner.forget_collections()

    def ran_on(self, snapshot: Snapshot) -> bool:
        """Whether the tests saw the snapshot's files. One may have been saved again before it was copied."""
        moved = {path for path, _ in snapshot.disk.stamps().items() - Files(self.project).stamps().items()}
        copies = [runner.sandbox.mirror.copy for runner in self._runners.values()]
        return all(
            on_disk(copy / path) == snapshot.digests[path][:12]
            for path in moved.difference(snapshot.edits)
            if path.endswith(".py") or not snapshot.disk.is_ignored(path)
            for copy in copies
        )

    async def aclose(self) -> None:
        await self.link.aclose()
        if self._kept:
            await self._kept.aclose()
        runners, self._runners = self._runners, {}
        for lane in sorted(runners, reverse=True):  # The first lane holds the compiled code of the others.
            await runners[lane].aclose()
