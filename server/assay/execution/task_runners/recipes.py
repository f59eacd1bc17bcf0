"""The lines of a recipe of make or just. A dry run would not show their variables, folder or ignored failures."""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from assay.workspace.steps.task import Command, UnreadableError

_RUNNERS_OWN = re.compile(
    r"MAKE(FLAGS|LEVEL|OVERRIDES|_TERM\w+|_RESTARTS)|MFLAGS|(OLD)?PWD|SHLVL|SHELL|_|_ASSAY_\w+"
)


def output_of(words: Sequence[str]) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(words, capture_output=True, text=True, errors="replace", check=False)
    except OSError:
        raise UnreadableError(f"{words[0]} is not installed") from None


def record(
    call: Callable[[str], Sequence[str]], shell: str, may_ignore_failures: bool
) -> tuple[Command, ...]:
    """`call` gives the tool's command for the path of a shell. `shell` is the one that it would really use."""
    with tempfile.TemporaryDirectory() as folder:
        log, stand_in = Path(folder, "log"), Path(folder, "shell")
        script = [sys.executable, "-IS", str(Path(__file__).with_name("recording_shell.py")), str(log)]
        stand_in.write_text(f'#!/bin/sh\nexec {shlex.join([*script, *shell.split()])} "$@"\n')
        stand_in.chmod(0o755)

        def run(failing: int | None) -> subprocess.CompletedProcess[str]:
            log.write_text("")
            variables = os.environ | {"_ASSAY_FAIL_AT": str(failing)}
            return subprocess.run(
                call(str(stand_in)),
                env=variables,
                stderr=subprocess.PIPE,
                text=True,
                errors="replace",
                check=False,
            )

        if (done := run(None)).returncode:
            raise UnreadableError(" ".join(done.stderr.split())[:300])
        commands: list[Command] = []
        for number, (words, variables, where) in enumerate(map(json.loads, log.read_text().splitlines())):
            own = {
                k: v for k, v in variables.items() if v != os.environ.get(k) and not _RUNNERS_OWN.fullmatch(k)
            }
            words = words[1:] if words[0].endswith("/env") else words
            commands.append(
                Command(tuple(words), own, where, may_ignore_failures and not run(number).returncode)
            )
        return tuple(commands)
