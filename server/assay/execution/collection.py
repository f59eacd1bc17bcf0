"""Asking a worker to load a suite as the project's own command would, and what it has then loaded."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from assay.core.results import WHOLE_SUITE, Loaded, TestId
from assay.core.snapshot import Snapshot
from assay.execution.masking import Masking
from assay.execution.sandbox import Sandbox
from assay.execution.steps import find_steps
from assay.execution.suite import Suite, TestCase, Watched, read_cells, recorder_setup
from assay.execution.test_ids import first_ids, is_named
from assay.workspace.project import Project
from assay.workspace.steps.plan import Steps
from assay.workspace.test_command import TestCommand

_NATIVE = (".c", ".cc", ".cpp", ".pyx", ".rs")
Key = tuple[str, Suite]
"""A snapshot's digest, and what was loaded from it."""


def top_level_names(snapshot: Snapshot, prefix: str) -> set[str]:
    """What can be imported from a folder that is on the path."""
    inside = (path.removeprefix(prefix) for path in snapshot.python_files() if path.startswith(prefix))
    return set(filter(str.isidentifier, (path.partition("/")[0].removesuffix(".py") for path in inside)))


@dataclass
class Collection:
    key: Key
    cases: Mapping[TestId, TestCase]
    problems: list[dict[str, Any]]
    seen_at_import: list[Any]
    open: bool
    """It is waiting for a plan."""
    forks: bool = False
    reusable: bool = False
    """Importing left no thread, process or file behind, so it can wait for a later call."""
    whole: bool = False
    """No file was left unloaded."""
    aliases: Mapping[TestId, TestId] = field(default_factory=dict[TestId, TestId])
    """The worker's id for each of the cases that goes by an earlier one, or by a masked one."""
    in_doubt: bool = False
    """Some ids are new, and only collecting again will show whether they always are."""
    judges: tuple[str, ...] = ()
    absent: tuple[str, ...] = ()
    excluded: tuple[TestId, ...] = ()
    units: Mapping[str, frozenset[str]] = field(default_factory=dict[str, frozenset[str]])
    loaded: Loaded = field(default_factory=Loaded)
    environment: Mapping[str, str] = field(default_factory=dict[str, str])
    """The sandbox's variables when it was collected."""

    @classmethod
    def broken(cls, key: Key, event: dict[str, Any]) -> "Collection":
        late = event["event"] == "silent"
        why = (
            "importing the tests did not finish in time"
            if late
            else "the process ended while importing the tests"
        )
        problem = {"message": why, **event, "id": WHOLE_SUITE, "status": "failed"}
        return cls(key, {}, [problem], event.get("imported", []), False)


@dataclass(frozen=True)
class Loader:
    project: Project
    sandbox: Sandbox
    setting: str | None
    excluded: Sequence[str]

    @property
    def _folder(self) -> Path:
        return self.sandbox.root / self.project.prefix

    def steps(self, snapshot: Snapshot) -> Steps:
        return find_steps(self.project, self.sandbox, snapshot, self.setting)

    def command(self, snapshot: Snapshot) -> TestCommand:
        return self.steps(snapshot).warm.placed(self._folder.as_posix(), self.sandbox.temporary_inside)

    def imports(self, snapshot: Snapshot, command: TestCommand | None = None) -> list[Path]:
        """The folders that Python imports from, the project's own first."""
        folder, command = self._folder, command or self.command(snapshot)
        given = filter(None, command.variables.get("PYTHONPATH", "").split(os.pathsep))
        path = [folder, *(folder / command.folder / entry for entry in given)]
        source = [file for file in snapshot.paths() if file.startswith(f"{self.project.prefix}src/")]
        # An installed copy must not stand in for the candidate, unless it has compiled parts that src/ lacks.
        if source and not any(f.endswith(_NATIVE) or f.endswith("src/__init__.py") for f in source):
            path.append(folder / "src")
        return path

    def added_folders(self, snapshot: Snapshot) -> list[str]:
        """Of "" and "src/", those that are on the path though neither the command nor an install puts them there."""
        command, python = self.command(snapshot), self.sandbox.interpreter
        if str(self.project.folder) in python.editable:
            return []
        entries = filter(None, command.variables.get("PYTHONPATH", "").split(os.pathsep))
        given = [self._folder / command.folder / entry for entry in entries]
        step = self.steps(snapshot).warm_step
        as_a_module = step is not None and step.commands[0].program in ("python", "coverage")
        if as_a_module or command.runner != "pytest" or command.django:
            given.append(self._folder / command.folder)  # As `python -m` does.
        added = set(self.imports(snapshot, command)).difference(given)
        own = [folder for folder in ("", "src/") if self._folder / folder in added]
        return [
            f for f in own if not any(map(python.locate, top_level_names(snapshot, self.project.prefix + f)))
        ]

    def request(self, snapshot: Snapshot, suite: Suite) -> dict[str, object]:
        loader, path = self, list[Path]()
        if suite.project is not None:
            other = replace(self.project, folder=self.project.root / suite.project)
            loader, path = replace(self, project=other, setting=None), self.imports(snapshot)
        command, effects = loader.command(snapshot), dict[str, list[list[int]]]()
        watch = dict.fromkeys(suite.watched, Watched()) | dict(suite.within)
        imports = loader.imports(snapshot, command)
        for folder in loader.added_folders(snapshot) if suite.bare_path else ():
            imports.remove(loader._folder / folder)
        for file, first, last in suite.effects:
            effects.setdefault(file, []).append([first, last])
        return {
            "root": str(self.sandbox.root),
            "folder": str(loader._folder / command.folder),
            "path": [str(entry) for entry in (*imports, *path)],
            "files": None if suite.files is None else sorted(suite.files),
            "without": sorted(suite.without),
            "extra": sorted(suite.extra),
            "recorder": recorder_setup(self.sandbox, watch, suite.probes),
            "temporary": self.sandbox.throwaway,
            "folders": ["", *self.sandbox.mirror.folders],
            "effects": effects,
            "warm_up": suite.warm_up,
            "command": {
                "runner": command.runner,
                "options": command.options,
                "paths": command.paths,
                "guessed": not command.exact,
                "pattern": command.pattern,
                "coverage": command.coverage,
                "django": command.django,
                "parallel": command.parallel,
                "variables": {
                    name: value for name, value in command.variables.items() if name != "PYTHONPATH"
                },
            },
        }

    def read(
        self,
        key: Key,
        event: dict[str, Any],
        snapshot: Snapshot,
        suite: Suite,
        repeat: bool,
        masking: Masking,
    ) -> Collection:
        cases = [TestCase.read(test) for test in event["tests"]]
        names = first_ids((case.id for case in cases), snapshot.digests, repeat)
        renamed = dict(names or {})
        steady = {case.id: renamed.get(case.id, case.id) for case in cases}
        masked = masking.ids(steady.values(), event.get("entries", ()))
        renamed |= {now: masked[first] for now, first in steady.items() if first in masked}
        cases = [replace(case, id=renamed[case.id]) if case.id in renamed else case for case in cases]
        ids = (*(case.id for case in cases), *(TestId(problem["id"]) for problem in event["problems"]))
        excluded = {
            test for test in ids if self.excluded and is_named(test, self.excluded, self.project.prefix)
        }
        return Collection(
            key,
            {case.id: case for case in cases if case.id not in excluded},
            [problem for problem in event["problems"] if problem["id"] not in excluded],
            event["imported"],
            open=True,
            forks=event["forks"],
            reusable=event["reusable"],
            whole=suite.files is None and not suite.without,
            aliases={first: now for now, first in renamed.items()},
            in_doubt=names is None,
            judges=tuple(event["judges"]),
            absent=tuple(event["absent"]),
            loaded=Loaded(
                {case.id: case.signature for case in cases},
                event["seconds"],
                frozenset(renamed.get(guest, guest) for guest in map(TestId, event["guests"])),
                read_cells(event["left"], masking.redactor),
                event["parallel"],
                event["sees_native"],
            ),
            excluded=tuple(sorted(excluded)),
        )
