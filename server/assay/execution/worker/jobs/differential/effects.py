"""What a call does to the world around it, heard by a profile function and audit events. Nothing is refused.

It hears the rows that the call changes, the files that it writes, and what it prints. The state of a library, such as
an outbox or a cache, cannot be read in general. So it lists the calls that must be there for their effect: those of a
library whose result the project's code throws away, and those of a mock.
"""

from __future__ import annotations

import dis
import os
import sys
import sysconfig
from collections.abc import Generator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from functools import cache
from inspect import getargvalues
from types import CodeType, FrameType
from typing import Any

from ... import frameworks
from ..swap import is_a
from .databases import DatabaseLog
from .live_values import LiveSerializer
from .pickling import is_mock
from .serialize import TABLE_PACKAGES, steady
from .side_effects import ACTS, WRITING, content_of
from .subject import holds

_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
_AWAITING = ("GET_AWAITABLE", "LOAD_CONST", "SEND", "YIELD_VALUE", "YIELD_FROM", "RESUME", "END_SEND")
_STATEMENTS = ("execute", "executemany", "executescript", "commit", "rollback")
_HANDS_OVER = {("threading", "start"), ("concurrent.futures.thread", "submit")}
_SENDS = ("send", "sendall", "sendto", "sendmsg", "write")
_listening: list[EffectLog] = []


@cache
def _discarding(code: CodeType) -> frozenset[int]:
    """The offsets at which this code is in a call whose result it then throws away."""
    found: set[int] = set()
    start = None
    for instruction in dis.get_instructions(code):
        name = instruction.opname
        if name == "POP_TOP" and start is not None:
            found.update(range(start, instruction.offset))
        if name.startswith(("CALL", "PRECALL")):
            start = instruction.offset
        elif name not in _AWAITING and name != "JUMP_BACKWARD_NO_INTERRUPT":
            start = None
    return frozenset(found)


def _is_library(file: str) -> bool:
    is_standard = file.startswith(("<", _STANDARD_LIBRARY)) and "-packages" not in file
    return not is_standard and not file.startswith(os.path.dirname(os.path.dirname(frameworks.__file__)))


@cache
def _listen_to_audit_events() -> None:
    """A hook cannot be taken away again, so there is one for the whole process."""

    def hear(event: str, arguments: tuple[Any, ...]) -> None:
        if _listening and (event == "open" or event in ACTS):
            _listening[-1].hear_event(event, arguments)

    sys.addaudithook(hear)


class _Tee:
    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self.written: list[str] = []

    def write(self, text: str) -> Any:
        self.written.append(str(text))
        return self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


class EffectLog:
    def __init__(self, root: str) -> None:
        self._root = root
        self._databases = DatabaseLog()
        self._out: Any = _Tee(sys.stdout)
        self._err: Any = _Tee(sys.stderr)
        self._files: set[str] = set()
        self._calls: list[list[Any]] = []
        self._asked: list[list[Any]] = []
        self._entered: set[FrameType] = set()
        self._compared = (*TABLE_PACKAGES, *(m for r in frameworks.value_readers() for m in r.COMPARED))
        self.unfollowed = ""
        """What the call did that cannot be compared, if anything."""

    @contextmanager
    def listening(self) -> Generator[None]:
        _listen_to_audit_events()
        _listening.append(self)
        try:
            with redirect_stdout(self._out), redirect_stderr(self._err):
                sys.setprofile(self._profile)
                yield
        finally:
            sys.setprofile(None)
            _listening.remove(self)
            self._databases.close()

    def take(self) -> dict[str, Any]:
        sys.setprofile(None)
        rows, queries = self._databases.changed_rows(), self._databases.conditions()
        written = {path: content_of(path) for path in sorted(self._files)}
        return {
            "prints": [steady("".join(tee.written)) for tee in (self._out, self._err)],
            "writes": {path: repr(content)[1:] for path, content in written.items() if content is not None},
            "rows": {
                table: {verb: LiveSerializer(self._root).serialize(found) for verb, found in changes.items()}
                for table, changes in rows.items()
            },
            "queries": queries,
            "effects": self._calls,
            "asks": self._asked,
        }

    def hear_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open":
            self._calls.append([event, self._serialize([a for a in arguments if not is_a(a, dict)])])
        elif arguments[2] & WRITING and not isinstance(arguments[0], int) and arguments[0] != os.devnull:
            self._files.add(os.path.realpath(os.fsdecode(arguments[0])))

    def _serialize(self, value: object) -> list[Any]:
        try:
            return LiveSerializer(self._root).serialize(value)
        except Exception:  # noqa: BLE001 - A __repr__ may raise anything.
            self.unfollowed = "passes a library something that cannot be inspected"
            return ["unknown", ""]

    def _profile(self, frame: FrameType, event: str, function: Any) -> None:
        if event == "call":
            self._on_call(frame)
        elif event == "c_call" and function.__name__ in _STATEMENTS:
            self._on_statement(function.__self__, {})
        elif event == "c_return" and function.__name__ in _STATEMENTS:
            self._databases.after_statement(function.__self__)
        elif event == "c_call" and function.__name__ in _SENDS:
            kinds = function.__self__.__class__.__mro__
            if any(kind.__module__ in ("_socket", "_ssl") for kind in kinds):
                self.unfollowed = "uses the network"

    def _on_statement(self, receiver: object, arguments: dict[str, Any]) -> None:
        try:
            self._databases.before_statement(receiver, arguments)
        except Exception:  # noqa: BLE001 - It is the driver's.
            self.unfollowed = "uses a database whose rows cannot be read"

    def _on_call(self, frame: FrameType) -> None:
        code, caller = frame.f_code, frame.f_back
        module, name = frame.f_globals.get("__name__", ""), code.co_name
        if name in _STATEMENTS and not holds(self._root, code.co_filename):
            self._on_statement(frame.f_locals.get("self"), frame.f_locals)
        if (module, name) in _HANDS_OVER:
            self.unfollowed = "hands work to another thread"
        if not caller or not holds(self._root, caller.f_code.co_filename) or frame in self._entered:
            return
        discarded = caller.f_lasti in _discarding(caller.f_code)
        if module == "unittest.mock" and name == "__call__" and is_mock(mock := frame.f_locals["self"]):
            named = dict(sorted(frame.f_locals["kwargs"].items()))
            call = [mock._extract_mock_name(), self._serialize([*frame.f_locals["args"], named])]
            if discarded:
                self._calls.append(call)
            elif call not in self._asked:  # A value may rightly be fetched once and kept.
                self._asked.append(call)
        elif holds(self._root, code.co_filename) or not _is_library(code.co_filename):
            return
        elif name in ("__enter__", "__aenter__"):
            self._entered.add(frame)
            self._calls.append([f"{module}.{frame.f_locals.get('self').__class__.__name__}", ["list", []]])
        elif discarded and (name == "commit" or not module.startswith(self._compared)):
            self._entered.add(frame)  # A coroutine is called again each time that it is resumed.
            self._calls.append([f"{module}.{name}", self._arguments_of(frame)])

    def _arguments_of(self, frame: FrameType) -> list[Any]:
        given = getargvalues(frame)
        names = [name for name in (*given.args, given.varargs, given.keywords) if name and name != "self"]
        return self._serialize([given.locals[name] for name in names if name in given.locals])
