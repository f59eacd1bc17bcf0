"""Notes on what a test asked of the world outside. They go through a file, so that its children add theirs."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from typing import Any

# Bound now, because tests may patch these modules.
_open, _read, _write, _close, _unlink = os.open, os.read, os.write, os.close, os.unlink
_dumps, _loads = json.dumps, json.loads
_MOST_BYTES = 1 << 20

_folder = ""
_last: list[str] = []


def keep_in(folder: str) -> None:
    global _folder
    _folder = folder


def contents(file: str) -> bytes:
    try:
        descriptor = _open(file, os.O_RDONLY)
    except OSError:
        return b""
    try:
        return _read(descriptor, _MOST_BYTES)
    finally:
        _close(descriptor)


def foreign_ports() -> list[int]:
    """Those on which something listened before the tests began. Empty in a network of their own."""
    return _loads(contents(f"{_folder}/listening") or b"[]")


def note(kind: str, value: object) -> None:
    if _last == [kind, str(value)]:
        return
    _last[:] = kind, str(value)
    try:
        descriptor = _open(f"{_folder}/asked", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        _write(descriptor, f"{_dumps(_last)}\n".encode())
        _close(descriptor)
    except OSError:
        return  # A note must never be what fails a test.


def note_reads_in(root: str) -> Any:
    """An audit hook for the workspace's files that are opened. Any of them may hold what a failure then shows."""
    seen: set[str] = set()

    def opened(path: Any, *_: object) -> None:
        name = os.fsdecode(path) if isinstance(path, (str, bytes)) or hasattr(path, "__fspath__") else ""
        if name and not name.endswith(".pyc") and name not in seen:
            with suppress(OSError):  # The current folder is gone.
                seen.add(full := os.path.abspath(name))
                if full.startswith(root + os.sep) and "site-packages" not in full:
                    note("read", full[len(root) + 1 :].replace(os.sep, "/"))

    return opened


def _take() -> list[list[str]]:
    _last.clear()
    if not (text := contents(f"{_folder}/asked")):
        return []
    _unlink(f"{_folder}/asked")
    return [_loads(line) for line in dict.fromkeys(text.split(b"\n")[:-1]) if line.endswith(b'"]')]


def _refused_by_kernel() -> int:
    """How many connections the sandbox's own network has refused, whoever tried them."""
    if os.path.exists(f"{_folder}/listening"):
        return 0
    rows = [line.split() for line in contents("/proc/net/snmp").splitlines() if line.startswith(b"Tcp:")]
    return int(dict(zip(*rows))[b"AttemptFails"]) if rows else 0


class Ledger:
    """Puts the notes with the result that they could explain."""

    def __init__(self) -> None:
        self._bound: set[str] = set()
        self._read: set[str] = set()
        self._on_import: list[list[str]] = []
        self._by_failure: dict[str, list[list[str]]] = {}
        self._owner, self._refused = 0, 0
        self.begin()

    def begin(self) -> None:
        if self._owner != os.getpid():  # Earlier forks were refused too, and nothing of it is this one's.
            self._owner, self._refused = os.getpid(), _refused_by_kernel()

    def _asked(self, count: bool) -> list[list[str]]:
        notes = _take()
        self._bound.update(value for kind, value in notes if kind == "bound")
        self._read.update(value for kind, value in notes if kind == "read")
        by_python = any(kind == "port" for kind, _ in notes)
        if count or by_python:
            before, self._refused = self._refused, _refused_by_kernel()
            notes += [["native", ""]] if self._refused > before and not by_python else []
        return [entry for entry in notes if entry[0] not in ("bound", "read")]

    def files_read(self) -> list[str]:
        self._asked(count=False)
        return list(self._read)

    def imported(self) -> list[list[str]]:
        asked = self._asked(count=True)
        self._on_import += [entry for entry in asked if entry not in self._on_import]
        return asked

    def explain(self, result: dict[str, Any], importing: bool = False) -> dict[str, Any]:
        passed = result.get("status") == "passed"
        asked = self.imported() if importing else self._asked(count=not passed)
        if passed:
            return result
        # A fixture that failed is not run again for the next test, which just gets the same error.
        failure = repr((result.get("message"), result.get("frames", [])[-1:]))
        asked = self._by_failure[failure] = asked or self._by_failure.get(failure, [])
        notes = {"asked_on_import": self._on_import, "bound": sorted(self._bound), "read": list(self._read)}
        return {**result, "asked": asked, **notes}
