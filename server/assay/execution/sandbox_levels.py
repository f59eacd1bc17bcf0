"""Which sandboxes work on this machine. Each is tried once, since having its program proves nothing."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path
from typing import Literal

from assay.core.errors import InputError
from assay.execution import seatbelt
from assay.execution.launcher import landlock

Level = Literal["bubblewrap", "landlock", "seatbelt", "copy"]

_LAUNCH = "import sys; sys.path.append(sys.argv.pop()); import launcher; launcher.main()"


def launcher_command(**setup: object) -> list[str]:
    return [sys.executable, "-I", "-S", "-c", _LAUNCH, json.dumps(setup), str(Path(__file__).parent)]


def _succeeds(command: list[str]) -> bool:
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=10, check=False)
    except (OSError, subprocess.TimeoutExpired):
        return False
    return done.returncode == 0


@cache
def _bubblewrap_works(program: str) -> bool:
    everything = ["--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev"]
    return _succeeds([program, "--unshare-all", *everything, "true"])


@cache
def namespaces_work() -> bool:
    """Many containers and some distributions forbid them, and then bubblewrap does not work either."""
    with tempfile.TemporaryDirectory() as stage:
        rules = {"readable": ["/"], "writable": [], "closed_ports": []}
        mounts = [["ro-bind", "/etc", "/etc"]]
        return _succeeds(launcher_command(mounts=mounts, stage=stage, folder="/", command=[], **rules))


@cache
def _seatbelt_works() -> bool:
    """Python must start under the profile, and the profile must keep it from writing."""
    with tempfile.TemporaryDirectory() as folder:
        readable = [*seatbelt.SYSTEM, sys.prefix, sys.base_prefix]
        profile = seatbelt.profile([os.path.realpath(place) for place in readable], [], [], [])
        code = "import os, sys\ntry: os.mkdir(sys.argv[1])\nexcept PermissionError: sys.exit(0)\nsys.exit(1)"
        return _succeeds([seatbelt.PROGRAM, "-p", profile, sys.executable, "-I", "-c", code, f"{folder}/new"])


def _works(level: Level) -> bool:
    if level == "bubblewrap":
        return bool((program := shutil.which("bwrap")) and _bubblewrap_works(program))
    if level == "landlock":
        return landlock.version() > 0
    return level == "copy" or (sys.platform == "darwin" and _seatbelt_works())


def available_levels() -> list[Level]:
    """Strongest first."""
    return [level for level in ("bubblewrap", "landlock", "seatbelt", "copy") if _works(level)]


def choose_level(setting: Level | Literal["auto"]) -> Level:
    if setting == "auto":
        return available_levels()[0]
    if not _works(setting):
        raise InputError(f"The sandbox {setting} does not work on this machine. Set ASSAY_SANDBOX=auto.")
    return setting


def isolates(level: Level) -> bool:
    """Whether tests get a file system, a network and a process table of their own."""
    return level == "bubblewrap" or (level == "landlock" and namespaces_work())
