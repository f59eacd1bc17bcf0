"""The one tracer: which lines run, and which functions are called.

This, and never an exit status, is the proof that a test ran the code.
"""

from __future__ import annotations

import json
import os
import sys
from contextlib import suppress
from dis import findlinestarts, opname
from itertools import islice
from types import CodeType, FrameType
from typing import Any

from .footprint import ANYTHING, IS_FUNCTION, Footprint
from .tracers import Tracing

_TOOL = 4
_PATIENCE = 200_000
"""Before Python 3.12 a trace function slows every line, so it gives them up after so many with nothing new."""

_monitoring: Any = getattr(sys, "monitoring", None)
# Bound now, because tests may patch these modules.
_open, _write, _close, _getpid, _dumps = os.open, os.write, os.close, os.getpid, json.dumps
_get_frame = sys._getframe  # pyright: ignore[reportPrivateUsage]


class Watch:
    """Any process but the one that aimed it leaves what it sees in `folder` at once.

    A pool's worker is killed, or exits without running exit handlers.
    """

    def __init__(self, root: str, wanted: dict[str, Any], record: bool = False) -> None:
        self._root, self.folder = root, ""
        self._tracing: Tracing | None = None
        self._seen: set[tuple[str, str, Any]] = set()
        self._idle = 0
        self._foreign: set[object] = set()
        self._called: set[tuple[object, int]] = set()
        self.footprint = Footprint(root, self._tell, self._forget_calls)
        if record:
            self.footprint.install()
        self.aim(wanted, record)

    def aim(self, wanted: dict[str, Any], record: bool) -> None:
        """`wanted` maps a path to its `lines`, or None for all, and to the `crowded` ones among them."""
        self.owner, self._record = _getpid(), record
        self._paths = {os.path.normcase(os.path.join(self._root, path)): path for path in wanted}
        self._lines = {p: None if w["lines"] is None else set(w["lines"]) for p, w in wanted.items()}
        self._crowded = {path: set(w["crowded"]) for path, w in wanted.items()}
        self._files: dict[str, str | None] = {}
        self._codes: dict[tuple[str, CodeType], bool] = {}
        self._foreign.clear()

    def _file(self, name: str) -> str | None:
        if name not in self._files:
            self._files[name] = self._paths.get(os.path.normcase(os.path.realpath(name)))
        return self._files[name]

    def _path(self, code: CodeType) -> str | None:
        """The watched file that holds `code`, if the code has a wanted line."""
        if (path := self._file(code.co_filename)) is None:
            return None
        if (path, code) not in self._codes:
            lines = self._lines[path]
            self._codes[path, code] = lines is None or any(line in lines for _, line in findlinestarts(code))
        return path if self._codes[path, code] else None

    def _tell(self, news: object) -> None:
        if self.folder and _getpid() != self.owner:
            with suppress(OSError):
                file = _open(f"{self.folder}/{_getpid()}.seen", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
                _write(file, f"{_dumps(news)}\n".encode())
                _close(file)

    def _add(self, hit: tuple[str, str, Any]) -> None:
        if hit not in self._seen:
            self._tell(hit)
            self._seen.add(hit)

    def _forget_calls(self) -> None:
        self._called.clear()
        if _monitoring:
            _monitoring.restart_events()

    def _on_line(self, path: str, code: CodeType, line: int) -> None:
        hit = ("lines" if code.co_flags & IS_FUNCTION else "imported", path, line)
        self._idle = self._idle + 1 if hit in self._seen else 0
        self._add(hit)

    def _on_instruction(self, path: str, code: CodeType, offset: int) -> None:
        # The compiler lends a neighbour's position to the jumps that it adds.
        if hasattr(code, "co_positions") and "JUMP" not in opname[code.co_code[offset]]:
            line, _, column, _ = next(islice(code.co_positions(), offset // 2, None))
            if line in self._crowded[path] and column is not None:
                self._add(("columns", path, (line, column)))

    def _trace_call(self, frame: FrameType, _event: str, _argument: Any) -> Any:
        # This runs at every call. Reading `f_code` raises an audit event, which would double its cost.
        file = frame.f_globals.get("__file__")
        if file in self._foreign or (file, frame.f_lineno) in self._called:
            return None
        code = frame.f_code
        own = self._record and self.footprint.called(code, frame)
        if self._idle <= _PATIENCE and (path := self._path(code)):
            return self._line_tracer(path, code)
        if file == code.co_filename and not own and self._file(code.co_filename) is None:
            self._foreign.add(file)
        elif file == code.co_filename and code.co_flags & IS_FUNCTION:
            self._called.add((file, frame.f_lineno))
        return None

    def _line_tracer(self, path: str, code: CodeType) -> Any:
        crowded = self._crowded[path]

        def trace(frame: FrameType, event: str, _argument: Any) -> Any:
            if self._idle > _PATIENCE:
                if self._tracing and not self._record:
                    self._tracing.leave_thread()
                elif not (self._tracing and self._tracing.is_shared):
                    frame.f_trace_lines = False
                frame.f_trace_opcodes = False
            elif event == "line":
                self._on_line(path, code, frame.f_lineno)
                frame.f_trace_opcodes = frame.f_lineno in crowded
            elif event == "opcode":
                self._idle += 10
                self._on_instruction(path, code, frame.f_lasti)
            return trace

        return trace

    def _monitor(self) -> None:
        events = _monitoring.events

        def on_start(code: CodeType, _offset: int) -> Any:
            if self._record:
                self.footprint.called(code, _get_frame(1))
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
        self._called.clear()
        self.footprint.active = self._record
        self.resume()

    def resume(self) -> None:
        """Also for when a coverage tool has started since, and taken the trace function."""
        if not (self._paths or self._record):
            return
        if _monitoring:
            self._monitor()
        else:
            if self._tracing:
                self._tracing.remove()
            self._tracing = Tracing(self._trace_call)

    def stop(self) -> list[Any]:
        """What ran since `start`, as (kind, path, place)."""
        self.footprint.active = False
        if _monitoring and (self._paths or self._record):
            _monitoring.set_events(_TOOL, 0)
        elif self._tracing:
            # A debugger, or a recursion error, switches a trace function off.
            if not self._tracing.remove() and self._record:
                self.footprint.add(ANYTHING)
            self._tracing = None
        seen, self._seen = self._seen, set()
        return list(seen.copy())  # A thread of the test may still be adding to it.

    def invite_children(self, wanted: dict[str, Any], folder: str) -> None:
        """Have each Python that a test starts watch in the same way."""
        os.makedirs(folder, exist_ok=True)
        with open(os.path.join(folder, "wanted"), "w") as file:
            json.dump([self._root, wanted, self._record], file)
        os.environ["_ASSAY_WATCH"] = self.folder = folder


def watch_as_child(folder: str) -> None:
    with suppress(OSError, ValueError), open(os.path.join(folder, "wanted")) as file:
        root, wanted, record = json.load(file)
        watch = Watch(root, wanted, record)
        watch.owner, watch.folder = 0, folder
        watch.start()


def _is_running(process: int) -> bool:
    if sys.platform == "win32":  # There, asking would end it.
        return True
    with suppress(OSError):
        os.kill(process, 0)
        return True
    return False


def seen_by_children(folder: str) -> tuple[list[Any], list[str], list[str]]:
    """Lines, then the footprint of the processes that have ended, and that of those still running."""
    seen, ended, running = list[Any](), list[str](), list[str]()
    with suppress(OSError):
        for name in (name for name in os.listdir(folder) if name.endswith(".seen")):
            entries = running if _is_running(int(name.partition(".")[0])) else ended
            os.replace(os.path.join(folder, name), taken := os.path.join(folder, "taken"))
            with open(taken) as file:
                for news in (json.loads(line) for line in file if line.endswith("\n")):
                    (entries if isinstance(news, str) else seen).append(news)
    return seen, ended, running
