"""From Python 3.12: hearing what the project's code does through `sys.monitoring`, with no change to the code.

Only the project's code objects are monitored. Each event switches itself off, so a function costs one callback for
each test that calls it, however often it does.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from dis import findlinestarts, opname
from itertools import islice
from types import CodeType
from typing import Any

from .probes import END
from .sink import IS_FUNCTION, Sink

_monitoring: Any = getattr(sys, "monitoring", None)
_get_frame = sys._getframe  # pyright: ignore[reportPrivateUsage]
_TOOL_IDS = (4, 3, 5, 2)
"""Those with no customary owner come first."""

IS_AVAILABLE = _monitoring is not None


class Monitor:
    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self._codes: dict[int, tuple[CodeType, str, str]] = {}
        """By identity, since equal code may come from two files: the code, its path, and its entry as a call."""
        self._with_lines: list[CodeType] = []
        self._use_tool_id, self._get_tool = _monitoring.use_tool_id, _monitoring.get_tool
        self._claim()
        _monitoring.use_tool_id, _monitoring.get_tool = self._give_way, self._tool_named

    def _claim(self, besides: int = -1) -> None:
        self._tool = next(tool for tool in _TOOL_IDS if tool != besides and self._get_tool(tool) is None)
        self._use_tool_id(self._tool, "assay")
        events = _monitoring.events
        _monitoring.register_callback(self._tool, events.PY_START, self._on_start)
        _monitoring.register_callback(self._tool, events.PY_RESUME, self._on_start)
        _monitoring.register_callback(self._tool, events.PY_RETURN, self._on_return)
        _monitoring.register_callback(self._tool, events.LINE, self._on_line)
        _monitoring.register_callback(self._tool, events.INSTRUCTION, self._on_instruction)
        for code, path, _ in list(self._codes.values()):
            self._listen(code, path)

    def _give_way(self, tool: int, name: str) -> None:
        """The project's own code may want the very id that is in use here."""
        if tool == self._tool:
            for code, _, _ in self._codes.values():
                _monitoring.set_local_events(tool, code, 0)
            _monitoring.free_tool_id(tool)
            self._claim(besides=tool)
        self._use_tool_id(tool, name)

    def _tool_named(self, tool: int) -> str | None:
        return None if tool == self._tool else self._get_tool(tool)

    def follow(self, code: CodeType, path: str) -> None:
        """Monitor `code`, and all the code that is nested in it."""
        pending = [code]
        for found in pending:
            if id(found) not in self._codes:
                self._codes[id(found)] = found, path, f"call {found.co_firstlineno} {path}"
                self._listen(found, path)
                pending += [value for value in found.co_consts if type(value) is CodeType]

    def _listen(self, code: CodeType, path: str) -> None:
        events, watched = _monitoring.events, self._sink.watched.get(path)
        wanted = events.PY_START | events.PY_RESUME if code.co_flags & IS_FUNCTION else 0
        if code.co_name == "<module>":
            wanted = events.LINE | events.PY_RETURN
        if watched:
            lines = {line for _, line in findlinestarts(code)}
            if watched.lines is None or not (code.co_flags & IS_FUNCTION and lines.isdisjoint(watched.lines)):
                wanted |= (
                    events.LINE if lines.isdisjoint(watched.crowded) else events.LINE | events.INSTRUCTION
                )
                self._with_lines.append(code)
        if wanted:
            _monitoring.set_local_events(self._tool, code, wanted)

    def aim(self) -> None:
        """The watched lines have changed."""
        before, self._with_lines = {id(code) for code in self._with_lines}, []
        for key, (code, path, _) in list(self._codes.items()):
            if key in before or path in self._sink.watched:
                self._listen(code, path)

    def hear_again(self) -> None:
        _monitoring.restart_events()

    def _on_start(self, code: CodeType, _offset: int) -> Any:
        self._sink.calls[self._codes[id(code)][2]] = None
        return _monitoring.DISABLE

    def _on_return(self, code: CodeType, _offset: int, _value: object) -> None:
        self._sink.begin_statement(self._codes[id(code)][1], END, _get_frame(1))

    def _on_line(self, code: CodeType, line: int) -> Any:
        sink, path = self._sink, self._codes[id(code)][1]
        if code.co_name == "<module>":
            sink.begin_statement(path, line, _get_frame(1))
        if path in sink.watched:
            sink.ran_line(path, code, line)
        return _monitoring.DISABLE

    def _on_instruction(self, code: Any, offset: int) -> Any:
        path = self._codes[id(code)][1]
        watched = self._sink.watched.get(path)
        # The compiler lends a neighbour's position to the jumps that it adds.
        if watched and "JUMP" not in opname[code.co_code[offset]]:
            positions: Iterator[tuple[int, int, int | None, int | None]] = code.co_positions()
            line, _, column, _ = next(islice(positions, offset // 2, None))
            if line in watched.crowded and column is not None:
                self._sink.lines[f"columns {line} {line} {column} {path}"] = None
        return _monitoring.DISABLE
