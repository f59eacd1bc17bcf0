"""How a worker is confined: what it can see, where it can write, and what its environment holds."""

import json
import os
import random
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from assay.core.allowance import Allowance
from assay.core.secrets import is_withheld
from assay.execution import seatbelt, visibility
from assay.execution.mirror import Mirror
from assay.execution.ports import SERVICES, listening_ports
from assay.execution.sandbox_levels import Level, isolates, launcher_command
from assay.execution.scratch import BYTECODE
from assay.workspace.interpreter import Interpreter

_OUTSIDE_ONLY = (
    "ASSAY_",
    "_ASSAY_",
    "XDG_",
    *(
        "GIT_DIR",
        "GIT_WORK_TREE",
        "GIT_INDEX_",
        "GIT_COMMON_DIR",
        "GIT_OBJECT_",
        "GIT_ALTERNATE_",
        "GIT_PREFIX",
    ),
    *("GIT_CONFIG", "GIT_ASKPASS", "GIT_SSH", "GIT_EDITOR", "GIT_EXEC_PATH", "GIT_TRACE", "GIT_TEMPLATE_DIR"),
    "PYTEST_",
    "COVERAGE_",
    "COV_CORE_",
    "PYTHONPYCACHEPREFIX",
    "PYTHONDONTWRITEBYTECODE",
    "PYTHONSAFEPATH",
)
"""No secrets, but they would point tests at the real machine or change how the worker runs."""
_PART_OF_THE_COMMAND = ("PYTEST_ADDOPTS", "PYTEST_PLUGINS", "PYTEST_DISABLE_PLUGIN_AUTOLOAD")
_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/shm", "/dev/ptmx", "/dev/pts")

Mount = tuple[str, str, str]
"""One of bubblewrap's options, its source and its place."""


@dataclass(frozen=True)
class Sandbox:
    level: Level
    interpreter: Interpreter
    mirror: Mirror
    scratch: Path
    """Holds the mirror, the worker's code in `lib`, and the throwaway folders."""
    temporary: Path
    """The throwaway temporary folder, as tests outside a file system of their own see it."""
    compiled: Path
    """Where the project's modules are kept once compiled. The runners of one project share it."""
    allowed: Allowance = field(default_factory=Allowance)
    hash_seed: int = field(default_factory=lambda: random.randrange(1, 1 << 32))
    """One for all its workers, or the order of a set would differ between the snapshot and a candidate."""

    @property
    def isolated(self) -> bool:
        return isolates(self.level)

    @property
    def root(self) -> Path:
        """Where the tests see the workspace."""
        return self.mirror.real if self.mirror.mounted else self.mirror.copy

    @property
    def temporary_inside(self) -> str:
        """Where the tests see their temporary folder."""
        return "/tmp/work" if self.isolated else str(self.temporary)

    @cached_property
    def _readable(self) -> list[Path]:
        return visibility.readable(self.interpreter, self.mirror.covers)

    @cached_property
    def _aliases(self) -> dict[Path, Path]:
        found = visibility.aliases(self.interpreter, self.mirror.covers)
        return {link: end for link, end in found.items() if not any(map(link.is_relative_to, self._readable))}

    @property
    def _own(self) -> list[Path]:
        """The parts of the scratch folder that tests write to by their real names."""
        return [self.compiled, *(self.scratch / name for name in ("home", "notes", *BYTECODE))]

    @property
    def throwaway(self) -> list[str]:
        """The temporary folder and the home folder, as tests see them."""
        return [self.temporary_inside, str(self.scratch / "home")]

    def hides(self, path: Path) -> bool:
        """Whether tests are kept from reading this place."""
        return not any(map(path.is_relative_to, (*self._readable, self.mirror.covers, self.scratch)))

    def _in_tmp(self, place: Path) -> Path | None:
        inside = self.isolated and place.is_relative_to("/tmp")
        return self.scratch / "tmp" / place.relative_to("/tmp") if inside else None

    def fixtures(self) -> dict[Path, Path | None]:
        """What the scratch `tmp` must hold: places on which something is mounted, and links with their targets."""
        places = (
            dict.fromkeys([*self._readable, self.scratch / "lib", *self._own[:3], self.root]) | self._aliases
        )
        return {inner: end for place, end in places.items() if (inner := self._in_tmp(place))}

    def _mounts(self) -> list[Mount]:
        throwaway = {"/tmp": "tmp", "/var/tmp": "var", "/dev/shm": "shm"}
        sockets = filter(Path.is_socket, map(Path, self.allowed.sockets))
        mounts = [
            *(("bind", self.scratch / name, place) for place, name in throwaway.items()),
            *(
                ("ro-bind", place, place)
                for place in (*self._readable, self.scratch / "lib")
                if place.exists()
            ),
            *(("symlink", end, link) for link, end in self._aliases.items() if not self._in_tmp(link)),
            *(("bind", place, place) for place in self._own),
            ("bind", self.mirror.copy, self.root),
            *(("ro-bind", source, self.root / path) for path, source in self.mirror.borrowed.items()),
            *(("bind", socket, socket) for socket in sockets),
        ]
        return [(kind, str(source), str(place)) for kind, source, place in mounts]

    def _places(self) -> tuple[list[str], list[str]]:
        """What may be read, and what written, where tests share the machine's file system."""
        readable = [*self._readable, *self.mirror.borrowed.values(), self.scratch / "lib"]
        writable = [*self._own, self.mirror.copy, self.scratch / "tmp"]
        return [os.path.realpath(place) for place in readable], [str(place) for place in writable]

    def _closed_ports(self) -> set[int]:
        return {*listening_ports(), *SERVICES} - self.allowed.ports

    def _landlock(self, worker: list[str]) -> list[str]:
        if self.isolated:
            mounts, readable, closed = self._mounts(), ["/"], set[int]()
            writable = ["/dev", *(place for kind, _, place in mounts if kind == "bind")]
        else:
            mounts, (readable, writable) = [], self._places()
            readable += ["/proc", "/dev/urandom", "/dev/random"]
            writable += [*_DEVICES, *self.allowed.sockets]
            closed = self._closed_ports() | set(range(1024)) - self.allowed.ports
        return launcher_command(
            mounts=mounts,
            stage=str(self.scratch / "stage"),
            readable=readable,
            writable=writable,
            closed_ports=sorted(closed),
            folder=str(self.scratch / "lib"),
            command=worker,
        )

    def command(self, program: Sequence[str] = ()) -> list[str]:
        """What starts the worker, or another program in its place."""
        worker = [*program] or [self.interpreter.executable, "-m", "_assay_worker"]
        if self.level == "bubblewrap":
            options = ["--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
            options += ["--proc", "/proc", "--dev", "/dev"]
            options += [part for kind, *places in self._mounts() for part in (f"--{kind}", *places)]
            options += ["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", str(self.scratch / "lib")]
            return [shutil.which("bwrap") or "bwrap", *options, *worker]
        if self.level == "seatbelt":
            sockets = [os.path.realpath(socket) for socket in self.allowed.sockets]
            return [
                seatbelt.PROGRAM,
                "-p",
                seatbelt.profile(*self._places(), sockets, self._closed_ports()),
                *worker,
            ]
        return self._landlock(worker) if self.level == "landlock" else worker

    def withheld(self) -> set[str]:
        """The names of the secrets in the environment that tests do not get."""
        return {
            name for name, value in os.environ.items() if is_withheld(name, value)
        } - self.allowed.variables

    def environment(self) -> dict[str, str]:
        withheld = self.withheld()
        variables = {
            name: value
            for name, value in os.environ.items()
            if name in self.allowed.variables
            or (name not in withheld and (name in _PART_OF_THE_COMMAND or not name.startswith(_OUTSIDE_ONLY)))
        }
        readable, writable = self._places()
        setup = {
            "real": self.mirror.real,
            "view": self.root,
            "isolated": self.isolated,
            "home": Path.home().resolve(),
            "scratch": self.scratch,
            "readable": [] if self.isolated else readable,
            "writable": [] if self.isolated else writable,
            "withheld": sorted(withheld),
            "ports": sorted(self.allowed.ports),
            "sockets": sorted(self.allowed.sockets),
        }
        python_path = [str(self.scratch / "lib"), *filter(None, [variables.get("PYTHONPATH")])]
        return variables | {
            **dict.fromkeys(("HOME", "USERPROFILE"), str(self.scratch / "home")),
            **dict.fromkeys({"APPDATA", "LOCALAPPDATA"} & variables.keys(), str(self.scratch / "home")),
            **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), self.temporary_inside),
            "PATH": os.pathsep.join([os.path.dirname(self.interpreter.executable), *os.get_exec_path()]),
            "PYTHONPATH": os.pathsep.join(python_path),
            "PYTHONHASHSEED": variables.get("PYTHONHASHSEED", "").replace("random", "")
            or str(self.hash_seed),
            "PYTHONUSERBASE": self.interpreter.user_base,
            "_ASSAY_VIEW": json.dumps(setup, default=str),
        }
