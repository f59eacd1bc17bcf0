"""Watching which lines run. This, and never an exit status, is the proof that a test ran the code."""

from __future__ import annotations

import json
import os
import sys
from contextlib import suppress
from dis import opname
from itertools import islice
from types import CodeType, FrameType
from typing import Any

from .tracers import Tracing

_IS_FUNCTION = 0x1  # CO_OPTIMIZED, which module and class bodies lack.
_TOOL = 4
_PATIENCE = 200_000
"""Before Python 3.12 a trace function slows every line, so it gives up after so many with nothing new."""

_monitoring: Any = getattr(sys, "monitoring", None)
# Bound now, because tests may patch these modules.
_open, _write, _close, _getpid, _dumps = os.open, os.write, os.close, os.getpid, json.dumps


class Watch:
    """`wanted` maps a path to its `lines`, or None for all, and to the `crowded` ones among them.

    Any process but the `owner` leaves what it sees in `folder` at once: a pool's worker is killed, or exits
    without running exit handlers.
    """

    def __init__(self, root: str, wanted: dict[str, Any], folder: str = "", owner: int = 0) -> None:
        self._folder, self._owner = folder, owner
        self._tracing: Tracing | None = None
        self._paths = {os.path.normcase(os.path.join(root, path)): path for path in wanted}
        self._lines = {p: None if w["lines"] is None else set(w["lines"]) for p, w in wanted.items()}
        self._crowded = {path: set(w["crowded"]) for path, w in wanted.items()}
        self._files: dict[str, str | None] = {}
        self._codes: dict[tuple[str, CodeType], bool] = {}
        self._idle = 0
        self._seen: set[tuple[str, str, Any]] = set()

    def _path(self, code: CodeType) -> str | None:
        """The watched file that holds `code`, if the code has a wanted line."""
        name = code.co_filename
        if name not in self._files:
            self._files[name] = self._paths.get(os.path.normcase(os.path.realpath(name)))
        path = self._files[name]
        if path is None:
            return None
        if (path, code) not in self._codes:
            from dis import findlinestarts

            lines = self._lines[path]
            self._codes[path, code] = lines is None or any(line in lines for _, line in findlinestarts(code))
        return path if self._codes[path, code] else None

    def _add(self, hit: tuple[str, str, Any]) -> None:
        if hit not in self._seen and self._folder and _getpid() != self._owner:
            with suppress(OSError):
                file = _open(f"{self._folder}/{_getpid()}.seen", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
                _write(file, f"{_dumps(hit)}\n".encode())
                _close(file)
        self._seen.add(hit)

    def _on_line(self, path: str, code: CodeType, line: int) -> None:
        hit = ("lines" if code.co_flags & _IS_FUNCTION else "imported", path, line)
        self._idle = self._idle + 1 if hit in self._seen else 0
        self._add(hit)

    def _on_instruction(self, path: str, code: CodeType, offset: int) -> None:
        # The compiler lends a neighbour's position to the jumps that it adds.
        if hasattr(code, "co_positions") and "JUMP" not in opname[code.co_code[offset]]:
            line, _, column, _ = next(islice(code.co_positions(), offset // 2, None))
            if line in self._crowded[path] and column is not None:
                self._add(("columns", path, (line, column)))

    def _trace_call(self, frame: FrameType, _event: str, _argument: Any) -> Any:
        code = frame.f_code
        if self._files.get(code.co_filename, "") is None or (path := self._path(code)) is None:
            return None
        crowded = self._crowded[path]

        def trace(frame: FrameType, event: str, _argument: Any) -> Any:
            if event == "line":
                self._on_line(path, code, frame.f_lineno)
                frame.f_trace_opcodes = frame.f_lineno in crowded
                if self._idle > _PATIENCE and self._tracing:
                    self._tracing.leave_thread()
            elif event == "opcode":
                self._idle += 10
                self._on_instruction(path, code, frame.f_lasti)
            return trace

        return trace

    def _monitor(self) -> None:
        events = _monitoring.events

        def on_start(code: CodeType, _offset: int) -> Any:
            if path := self._path(code):
                extra = events.INSTRUCTION if self._crowded[path] else 0
                _monitoring.set_local_events(_TOOL, code, events.LINE | extra)
            return _monitoring.DISABLE

        def forward(record: Any) -> Any:
            def callback(code: CodeType, place: int) -> Any:
                if path := self._path(code):
                    record(path, code, place)
                return _monitoring.DISABLE

            return callback

        if _monitoring.get_tool(_TOOL) is None:
            _monitoring.use_tool_id(_TOOL, "assay")
        _monitoring.register_callback(_TOOL, events.PY_START, on_start)
        _monitoring.register_callback(_TOOL, events.LINE, forward(self._on_line))
        _monitoring.register_callback(_TOOL, events.INSTRUCTION, forward(self._on_instruction))
        _monitoring.set_events(_TOOL, events.PY_START)
        _monitoring.restart_events()

    def start(self) -> None:
        self._seen, self._idle = set(), 0
        self.resume()

    def resume(self) -> None:
        """Also for when a coverage tool has started since, and taken the trace function."""
        if not self._paths:
            return
        if _monitoring:
            self._monitor()
        else:
            if self._tracing:
                self._tracing.remove()
            self._tracing = Tracing(self._trace_call)

    def stop(self) -> list[Any]:
        """What ran since `start`, as (kind, path, place)."""
        if self._paths and _monitoring:
            _monitoring.set_events(_TOOL, 0)
        elif self._tracing:
            self._tracing.remove()
        seen, self._seen = self._seen, set()
        return list(seen.copy())  # A thread of the test may still be adding to it.


def invite_children(root: str, wanted: dict[str, Any], folder: str) -> None:
    """Have each Python that a test starts watch the same lines, and leave what it saw in `folder`."""
    os.makedirs(folder, exist_ok=True)
    with open(os.path.join(folder, "wanted"), "w") as file:
        json.dump([root, wanted], file)
    os.environ["_ASSAY_WATCH"] = folder


def watch_as_child(folder: str) -> None:
    with suppress(OSError, ValueError), open(os.path.join(folder, "wanted")) as file:
        root, wanted = json.load(file)
        Watch(root, wanted, folder).start()


def seen_by_children(folder: str) -> list[Any]:
    seen: list[Any] = []
    with suppress(OSError, ValueError):
        for name in os.listdir(folder):
            if name.endswith(".seen"):
                with open(os.path.join(folder, name)) as file:
                    lines = file.readlines()
                os.remove(file.name)
                seen += map(json.loads, lines)
    return seen
