"""A snapshot's steps. Its task runners run the project's code, so they are asked in a sandbox."""

import asyncio
import hashlib
import json
import os
import re
import shutil
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, cast
from weakref import WeakKeyDictionary

from assay.core.snapshot import Snapshot
from assay.execution.mirror import Mirror
from assay.execution.sandbox import Sandbox
from assay.execution.scratch import Scratch
from assay.execution.shell import Shell
from assay.workspace.files import Files
from assay.workspace.project import Project
from assay.workspace.steps.files import ProjectFiles
from assay.workspace.steps.inputs import find_inputs
from assay.workspace.steps.plan import Steps
from assay.workspace.steps.planning import plan_steps
from assay.workspace.steps.task import Command, ProjectTask, UnreadableError

_SECONDS = 60
_OWN = ("tox", "nox")
"""The runners that come with Assay."""
_FORMAT = 3
_MOST_ANSWERS = 64
_PACKAGES = Path(__file__).resolve().parents[2]

_lock = threading.Lock()
_planned: WeakKeyDictionary[Snapshot, dict[object, Steps]] = WeakKeyDictionary()
_answers: dict[str, str] = {}


def _own_python() -> tuple[str, ...]:
    """What a sandbox must show for Assay's own Python to start."""
    links = [Path(sys.executable)]
    while links[-1].is_symlink():
        links.append(links[-1].parent / links[-1].readlink())
    return (sys.prefix, sys.base_prefix, str(_PACKAGES), *(str(link.parent.parent) for link in links))


def _task(fields: dict[str, Any]) -> ProjectTask:
    commands = (Command(**one | {"words": tuple(one["words"])}) for one in fields.pop("commands"))
    return ProjectTask(commands=tuple(commands), **fields)


class _Asker:
    """Asks in a sandbox of its own, so that no test waits for it."""

    def __init__(self, project: Project, like: Sandbox, files: ProjectFiles) -> None:
        self._project, self._like, self._files = project, like, files
        self._cache = like.scratch.parent.parent
        self._opened: tuple[Sandbox, Scratch] | None = None

    def __call__(self, command: Command, everything: bool) -> Sequence[ProjectTask]:
        program, python = command.program, self._like.interpreter.executable
        path = os.pathsep.join([os.path.dirname(python), *os.get_exec_path()])
        if program not in _OWN and not shutil.which(command.words[0], path=path):
            raise UnreadableError(f"{program} is not installed")
        inputs = find_inputs(command, self._files)
        asked = _FORMAT, _PACKAGES, self._project, command, everything, inputs
        key = hashlib.sha256(repr(asked).encode(errors="replace")).hexdigest()[:32]
        if key not in _answers:
            stored = self._cache / "steps" / f"{key}.json"
            _answers[key] = _load(stored) or self._ask(command, everything)
            # make and just answer quickly, and may have run any program to do so.
            if program in _OWN and not (stored.exists() or inputs.may_show_in(_answers[key])):
                _store(stored, _answers[key])
        answer = json.loads(_answers[key])
        while len(_answers) > _MOST_ANSWERS:
            del _answers[next(iter(_answers))]
        if "problem" in answer:
            raise UnreadableError(answer["problem"])
        return [_task(fields) for fields in answer["tasks"]]

    def _open(self) -> tuple[Sandbox, Scratch]:
        like, snapshot = self._like, self._files.snapshot
        scratch = Scratch(self._cache, like.isolated)
        mirror = Mirror(self._project, scratch.folder / "view" / self._project.root.name, like.isolated)
        python = replace(like.interpreter, prefixes=(*like.interpreter.prefixes, *_own_python()))
        self._opened = (
            Sandbox(
                like.level, python, mirror, scratch.folder, scratch.temporary, scratch.folder / "compiled"
            ),
            scratch,
        )
        scratch.keep(self._opened[0].fixtures())
        scratch.clean()
        texts = {path: snapshot.read(path) for path in snapshot.edits}
        mirror.sync(cast(Files, snapshot.disk).listing, {**snapshot.pinned(), **texts})
        return self._opened

    def _ask(self, command: Command, everything: bool) -> str:
        sandbox, scratch = self._opened or self._open()
        root = str(sandbox.root / self._project.prefix)
        placed = command.placed(root, sandbox.temporary_inside)
        variables = {"PYTHONPATH": os.environ.get("PYTHONPATH", ""), **placed.variables}
        request = {"words": placed.words, "variables": variables, "everything": everything, "root": root}

        async def ask() -> str:
            async with aclosing(Shell(sandbox, scratch, [_PACKAGES])) as shell:
                argv = [sys.executable, "-P", "-m", "assay.execution.task_runners", json.dumps(request)]
                ran = await shell.run(argv, seconds=_SECONDS, cwd=placed.folder, whole=True)
            if ran.status != 0:
                why = f"it took over {_SECONDS} s" if ran.status is None else ran.output.strip()[-300:]
                raise UnreadableError(f"{command.program} gave no answer: {why}")
            return ran.output.splitlines()[-1]

        # The caller may be in an event loop, and cannot wait in it.
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, ask()).result()

    def close(self) -> None:
        if self._opened:
            self._opened[1].discard()


def _load(file: Path) -> str | None:
    with suppress(OSError):
        return file.read_text(encoding="utf-8")
    return None


def _store(file: Path, text: str) -> None:
    if re.search(r'"problem": "[^"]', text):
        return  # Its cause may lie outside the project.
    with suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True)
        partial = file.with_suffix(f".{os.getpid()}")
        partial.write_text(text, encoding="utf-8")
        partial.replace(file)
        for old in sorted(file.parent.iterdir(), key=os.path.getmtime)[: -8 * _MOST_ANSWERS]:
            old.unlink()


def find_steps(project: Project, sandbox: Sandbox, snapshot: Snapshot, setting: str | None) -> Steps:
    """`sandbox` is that of the project's tests. A runner is asked again only when its inputs have changed."""
    key = project, setting, sandbox.interpreter.version
    if steps := _planned.get(snapshot, {}).get(key):
        return steps
    files = ProjectFiles(snapshot, project.prefix)
    with _lock, closing(_Asker(project, sandbox, files)) as asker:
        steps = plan_steps(files, asker, sandbox.interpreter.version, setting)
        return _planned.setdefault(snapshot, {}).setdefault(key, steps)
