"""Telling a test that the sandbox stopped from one that is wrong.

The worker notes what a test asked for. Here that is held against what the machine really has: a refusal is a
block only if the same request could have succeeded outside.
"""

import errno
import os
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from assay.core.allowance import Allowance, allow_command, in_words, is_need
from assay.execution.ports import SERVICES, listening_ports
from assay.execution.sandbox import Sandbox

_NO_ROUTE = re.compile(
    r"(?i)network is unreachable|temporary failure in name resolution|could not resolve host"
)
_NO_CONNECTION = re.compile(r"(?i)connect|refused|socket")
_EXPLAINS_NONE = re.compile(r"\W*where None = ")
"""How pytest says where the value of a failed assertion came from."""
_NO_WRITING = re.compile(r"(?i)read-only file system")


@dataclass(frozen=True)
class Block:
    reason: str | None = None
    """None if the failure stands as a failure."""
    needs: tuple[str, ...] = ()
    """What the test asked for, was refused, and could be allowed."""
    confined: bool = True
    """False if the test could not have run outside the sandbox either."""


class _Case:
    def __init__(self, event: dict[str, Any], sandbox: Sandbox) -> None:
        self._event, self._sandbox = event, sandbox
        self._message: str = event.get("message", "")
        self._skipped = event["status"] == "skipped"
        self._notes: list[list[str]] = event.get("asked", [])
        if self._skipped:  # The condition of a skip is often worked out during import.
            self._notes = [*self._notes, *event.get("asked_on_import", [])]

    def _asked(self, kind: str) -> list[str]:
        own = self._event.get("bound", [])
        # The worker says "variable of a test" for one that a test file read.
        asked = (value for noted, value in self._notes if noted.partition(" ")[0] == kind)
        return list(dict.fromkeys(value for value in asked if value not in own))

    @cached_property
    def _listening(self) -> frozenset[int]:
        return listening_ports()

    def _ports(self) -> set[int]:
        ports = set(map(int, self._asked("port")))
        # A native client, such as libpq, tells Python nothing. Its own network counts what it refused.
        counted = bool(self._asked("native"))
        spoken = bool(_NO_CONNECTION.search(self._message))
        if counted or (spoken and not self._sandbox.isolated and self._sandbox.level != "copy"):
            named = {int(port) for port in re.findall(r"(?:port |:)(\d{2,5})\b", self._message)}
            if counted and not named and (spoken or self._skipped):
                named = SERVICES & self._listening
            ports |= {port for port in named if str(port) not in self._event.get("bound", [])}
        return ports

    def _sockets(self) -> list[str]:
        spoken = _NO_CONNECTION.search(self._message) and self._sandbox.level != "copy"
        named: list[str] = re.findall(r"/[^\s'\"():]+", self._message) if spoken else []
        paths = (path for path in dict.fromkeys([*self._asked("socket"), *named]) if os.path.exists(path))
        return [
            path for path in paths if Path(path).is_socket() and path not in self._sandbox.allowed.sockets
        ]

    def _cause(self) -> str:
        """The part of a failure that says what was wrong, and not merely what was used on the way."""
        headline, _, rest = self._message.partition("\n")
        if headline.startswith(("assert ", "AssertionError")):
            explained = rest.partition("\n")[0]
            return f"{headline} {explained}" if _EXPLAINS_NONE.match(explained) else headline
        if "NoneType" in headline:
            return " ".join([self._message, *(frame[3] for frame in self._event.get("frames", [])[-1:])])
        return self._message

    def _variables(self) -> list[str]:
        """Code and tests read many variables that they can do without, so reading one does not excuse a failure."""
        cause = self._cause()
        named = {name for name in self._sandbox.withheld() if re.search(rf"\b{re.escape(name)}\b", cause)}
        return sorted(named.union(self._asked("variable")) if self._skipped else named)

    def _can_rename_outside(self) -> bool:
        return os.stat(self._sandbox.mirror.real).st_dev == os.stat(tempfile.gettempdir()).st_dev

    def _files(self) -> Iterator[str]:
        sandbox = self._sandbox
        home = sandbox.scratch / "home"
        for number, name in self._event.get("files", []):
            path = Path(name)
            if path.is_relative_to(home):
                path = Path.home() / path.relative_to(home)
            denied = number in (errno.EACCES, errno.EPERM) and not sandbox.isolated
            if number == errno.EROFS:
                yield f"the sandbox keeps it from writing to {path}"
            elif number == errno.EXDEV and self._can_rename_outside():
                yield (
                    f"it renames {path.name} between the workspace and a temporary folder, which the sandbox "
                    "mounts apart (use `shutil.move`, or list the test in exclude_tests)"
                )
            elif not path.is_absolute() or not sandbox.hides(path):
                continue
            elif (number == errno.ENOENT or denied) and os.access(path, os.R_OK):
                yield f"the sandbox hides {path}"
            elif denied and os.access(path.parent, os.W_OK):
                yield f"the sandbox keeps it from writing to {path}"
        if _NO_WRITING.search(self._message):
            yield f"the sandbox stopped it ({self._message.splitlines()[0]})"

    def _beyond_allowing(self) -> Iterator[str]:
        for host in self._asked("host"):
            yield f"the sandbox has no network, so {host} is out of reach"
        if self._sandbox.isolated and _NO_ROUTE.search(self._message):
            yield f"the sandbox has no network ({self._message.splitlines()[0]})"
        yield from self._files()

    def block(self, allowed: Allowance) -> Block:
        ports, open_ports = self._ports(), self._sandbox.allowed.ports
        running = ports & self._listening if ports else set[int]()
        refused = [*map(str, sorted(running - open_ports)), *self._sockets(), *self._variables()]
        if needs := tuple(filter(is_need, refused)):
            cure = "assay allow --unattended" if allowed.paused.issuperset(needs) else allow_command(needs)
            return Block(
                f"it needs {in_words(needs)}, which the sandbox withholds (`{cure}` allows that)", needs
            )
        if refused:
            return Block(f"it needs {in_words(refused)}, which the sandbox withholds")
        if stopped := sorted((ports - running) & (SERVICES | allowed.ports)):
            return Block(
                f"it needs a service on port {stopped[0]}, where nothing is listening", confined=False
            )
        read = (
            value
            for kind, value in (*self._notes, *self._event.get("asked_on_import", []))
            if kind.startswith("variable")
        )
        return Block(next(self._beyond_allowing(), None), tuple(sorted(set(read))))


def find_block(event: dict[str, Any], sandbox: Sandbox, allowed: Allowance) -> Block:
    """`allowed` is what the run may use; `sandbox.allowed` is what this worker was given."""
    if event["status"] == "passed" or event.get("message") == "expected to fail":
        return Block()
    return _Case(event, sandbox).block(allowed)
