"""Commands in the mirror, confined as tests are. `Runner.shell` opens one."""

import asyncio
import json
import os
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from assay.core.errors import InputError
from assay.execution.connection import Connection
from assay.execution.mirror import copy_plain_files
from assay.execution.sandbox import Sandbox
from assay.execution.scratch import Scratch
from assay.workspace.files import CACHES
from assay.workspace.steps.task import Command

_PATIENCE = 10.0
"""Seconds beyond a command's own for the worker to answer."""
_KILLED = 137
_LARGEST_TEXT = 1 << 20


@dataclass(frozen=True)
class Ran:
    status: int | None
    """None if it ran out of time. As in a shell, 127 is a missing program, and 128 + N is signal N."""
    output: str
    """stdout and stderr together, not yet redacted. Of a long one, the start and the end, unless `whole`."""


class Shell:
    """Files last from one command to the next, and so does what runs in the background."""

    def __init__(self, sandbox: Sandbox, scratch: Scratch, imports: Sequence[Path]) -> None:
        """`imports`: the folders that Python imports from, the project's own first."""
        self._sandbox, self._scratch, self._imports = sandbox, scratch, imports
        self._connection: Connection | None = None
        self.folder = imports[0]
        self.home = sandbox.scratch / "home"
        """Empty at first, and at the same place inside the sandbox and out."""
        self.launchers = self._write_launchers()
        self.path = os.pathsep.join([str(self.launchers), sandbox.environment()["PATH"]])
        """The PATH that commands get."""

    def _write_launchers(self) -> Path:
        """The `python` beside an interpreter such as /usr/bin/python3.9 may be another one, or missing.

        They also put the worker's code back on PYTHONPATH, which a script may have set anew.
        """
        python, lib = self._sandbox.interpreter, self._sandbox.scratch / "lib"
        programs = {name: [python.executable] for name in ("python", "python3")}
        if python.has_pytest:
            programs["pytest"] = [python.executable, "-m", "pytest"]
        for script in (
            Path(python.executable).with_name(name) for name in ("pytest", "coverage", "django-admin")
        ):
            programs |= {script.name: [str(script)]} if script.exists() else {}
        first, last = shlex.quote(str(lib)), f":{shlex.quote(str(lib / 'lent'))}" if python.lent else ""
        restore = f'case ":$PYTHONPATH:" in *:{first}:*) ;; *) PYTHONPATH={first}${{PYTHONPATH:+:$PYTHONPATH}} ;; esac'
        folder = lib / "python-launchers"
        folder.mkdir(exist_ok=True)
        for name, words in programs.items():
            text = f'#!/bin/sh\n{restore}\nexport PYTHONPATH="$PYTHONPATH"{last}\nexec {shlex.join(words)} "$@"\n'
            if not (folder / name).exists():
                (folder / name).write_bytes(os.fsencode(text))
                (folder / name).chmod(0o755)
        return folder

    def place(self, command: Command) -> Command:
        """With the paths that its folders have in this sandbox."""
        return command.placed(str(self.folder), self._sandbox.temporary_inside)

    def portable(self, output: str) -> str:
        """Without the path of the copy, which differs from sandbox to sandbox."""
        return output.replace(f"{self._sandbox.root}{os.sep}", "")

    def files_read(self) -> list[str]:
        """The workspace's files that the commands were seen to open, any of which their output may quote."""
        notes = self._sandbox.scratch / "notes" / "asked"
        text = notes.read_text(errors="replace") if notes.is_file() and not notes.is_symlink() else ""
        return [json.loads(path) for path in re.findall(r'(?m)^\["read", (".*")\]$', text)]

    async def run(
        self,
        argv: Sequence[str],
        *,
        seconds: float,
        cwd: str = "",
        env: Mapping[str, str] | None = None,
        whole: bool = False,
    ) -> Ran:
        """`cwd` counts from the project's folder, and `env` is laid over the sandbox's environment."""
        if not argv:
            raise InputError("The command is empty. Name a program.")
        request = {
            "action": "run",
            "argv": [*argv],
            "cwd": str(self.folder / cwd),
            "env": {"PATH": self.path, **(env or {})},
            "path": [str(folder) for folder in self._imports],
            "seconds": seconds,
            "whole": whole,
        }
        event = await self._ask(request, seconds)
        if event["event"] == "gone":
            return Ran(_KILLED, f"The command did not finish: {event.get('message', 'its shell ended')}.\n")
        return Ran(event.get("status"), event.get("output", ""))

    async def write(self, texts: Mapping[Path, str]) -> None:
        """From inside the sandbox, like `read`, since a command may have left a link in a file's place."""
        await self._ask({"action": "write", "texts": {str(self.folder / p): t for p, t in texts.items()}})

    async def read(self, path: Path) -> str | None:
        """The first megabyte of a file, or None if there is no such file."""
        return (await self._ask({"action": "read", "path": str(self.folder / path)})).get("text")

    async def texts_written(self, hides: Callable[[str], bool]) -> dict[str, str]:
        """End every process, and return the workspace's text files that the commands made or changed."""
        await self.aclose()
        mirror = self._sandbox.mirror

        def gather() -> dict[str, str]:
            texts, pending = dict[str, str](), mirror.disturbed()
            for path in pending:
                file = mirror.copy / path
                if hides(path) or file.name in CACHES or file.resolve() != file:
                    continue
                if file.is_dir():
                    pending += (f"{path}/{child.name}" for child in file.iterdir())
                elif file.is_file() and file.stat().st_size <= _LARGEST_TEXT:
                    with suppress(UnicodeDecodeError):
                        texts[path] = file.read_bytes().decode()
            return {path: text for path, text in sorted(texts.items()) if "\0" not in text}

        return await asyncio.to_thread(gather)

    async def keep_files(self, folder: Path, but: Path) -> None:
        """End every process, and copy what the commands wrote to `workspace`, `home` and `tmp` in `folder`."""
        await self.aclose()
        mirror = self._sandbox.mirror

        def keep() -> None:
            for path in mirror.disturbed():
                # One that is gone is listed too, and a folder above it may now be a link.
                if not path.startswith(".git/") and (mirror.copy / path).resolve() == mirror.copy / path:
                    copy_plain_files(mirror.copy / path, folder / "workspace" / path, but)
            for file in self._scratch.litter():
                copy_plain_files(file, folder / file.relative_to(self._scratch.folder), but)

        await asyncio.to_thread(keep)

    async def _ask(self, request: Mapping[str, object], seconds: float = 0) -> dict[str, Any]:
        try:
            if not self._connection:
                self._connection = await Connection.start(self._sandbox, fork=False, shell=True)
                await self._connection.ready()
            self._connection.send(request)
            event = await self._connection.receive(seconds + _PATIENCE)
        except BaseException:
            await self.aclose()
            raise
        if event["event"] != "done":
            await self.aclose()
        return event

    async def aclose(self) -> None:
        """End every process. The files stay until the runner is next used."""
        connection, self._connection = self._connection, None
        if connection:
            await connection.close()
