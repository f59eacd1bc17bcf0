"""The warm runners and indexes of one project, and what they have already found out."""

import hashlib
import os
import re
from collections import deque
from dataclasses import replace
from pathlib import Path

from assay.core.allowance import Allowance
from assay.core.errors import InputError
from assay.core.results import TestId
from assay.core.settings import Settings
from assay.core.snapshot import Snapshot
from assay.execution.runner import Runner
from assay.execution.sandbox_levels import choose_level
from assay.testing.inputs import Inputs
from assay.testing.testmap import TestMap
from assay.workspace.folders import cache_folder
from assay.workspace.import_index import ImportIndex
from assay.workspace.interpreter import Interpreter
from assay.workspace.project import Project
from assay.workspace.result_cache import ResultCache
from assay.workspace.steps.plan import Steps
from assay.workspace.symbol_index import SymbolIndex

_READ_BY_ANY = re.compile(r"PYTHON|PYTEST_(?!CURRENT|VERSION)|LC_|LD_|DYLD_|(TZ|LANG)$")
"""Variables that Python, pytest or the C library read unseen."""


class WorkspaceState:
    def __init__(self, project: Project, settings: Settings, interpreter: Interpreter | None) -> None:
        """`interpreter` is None in an untrusted workspace, where none of its programs may run."""
        self.project, self.interpreter, self._settings = project, interpreter, settings
        self.index, self.symbols = ImportIndex(), SymbolIndex()
        self._packages = interpreter and interpreter.packages_stamp()
        self.cache = ResultCache()
        self.last_failed: deque[TestId] = deque(maxlen=4)
        """The tests that rejected the latest candidates, which are the likeliest to reject the next."""
        self._map: TestMap | None = None
        self._runner: Runner | None = None

    @property
    def outdated(self) -> bool:
        """Packages were installed or removed since its processes started, or the cache was cleared."""
        wiped = self._runner is not None and not self._runner.sandbox.scratch.exists()
        return wiped or self._packages != (self.interpreter and self.interpreter.packages_stamp())

    @property
    def runner(self) -> Runner:
        if self._runner is None:
            self._runner = self.new_runner()
        return self._runner

    def steps(self, snapshot: Snapshot) -> Steps:
        """None are known in an untrusted workspace, since finding them runs its code."""
        return self.runner.loader.steps(snapshot) if self.interpreter else Steps()

    def new_runner(self, visible: tuple[str, ...] = ()) -> Runner:
        """The caller closes it. Its sandbox also shows the `visible` places."""
        if self.interpreter is None:
            raise InputError(
                "This workspace is not trusted, so its tests cannot run. Trust it in the editor first."
            )
        settings = self._settings
        level = choose_level(settings.sandbox)
        python = replace(self.interpreter, prefixes=(*self.interpreter.prefixes, *visible))
        cache, command, excluded = cache_folder(settings), settings.test_command, settings.exclude_tests
        return Runner(self.project, python, level, settings.fork, cache, command, excluded)

    @property
    def _map_file(self) -> Path:
        owner = f"{self.project}|{self.interpreter and self.interpreter.executable}"
        return (
            cache_folder(self._settings)
            / "maps"
            / f"{hashlib.sha256(os.fsencode(owner)).hexdigest()[:24]}.json"
        )

    @property
    def test_map(self) -> TestMap:
        if self._map is None:
            self._map = TestMap.load(self._map_file)
        return self._map

    def keep_map(self, built: TestMap) -> None:
        self._map = built
        built.save(self._map_file)

    def inputs(self, snapshot: Snapshot, allowed: Allowance) -> Inputs:
        sandbox, settings = self.runner.sandbox, self._settings
        given = replace(sandbox, allowed=allowed).environment()
        # The sandbox makes up some values anew for each runner.
        variables = {name: value for name, value in os.environ.items() if name in given}
        general = sorted(item for item in variables.items() if _READ_BY_ANY.match(item[0]))
        needs = [sorted(part) for part in (allowed.ports, allowed.sockets, allowed.variables)]
        how = sandbox.level, settings.test_command, settings.exclude_tests, needs, general
        environment = repr((sandbox.interpreter.version, self._packages, how))
        return Inputs(snapshot, self.project.root, environment, variables, self.test_map.outlines)

    async def aclose(self) -> None:
        runner, self._runner = self._runner, None
        if runner:
            await runner.aclose()
