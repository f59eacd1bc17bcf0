"""Before Python 3.12: following the project's code where it has no probes.

That is a script which is run and not imported, a module that another import hook compiles, and the run that confirms
a failure. A trace function makes Python several times slower, so it starts only when such code does.
"""

from __future__ import annotations

import sys
import threading
from types import CodeType, FrameType
from typing import Any

from .probes import END
from .sink import ANYTHING, IS_FUNCTION, Sink

_MOST_LINES = 200_000
"""A test that runs more watched lines than this is followed by its calls alone."""


class Unprobed:
    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self._paths: dict[str, str] = {}
        self._lines_left = _MOST_LINES

    def follow(self, code: CodeType, path: str) -> None:
        self._paths[code.co_filename] = path
        self.hear_again()

    def aim(self) -> None:
        """The watched lines are looked up at each call, so nothing needs to change."""

    def hear_again(self) -> None:
        self._lines_left = _MOST_LINES
        if not self._paths or sys.gettrace() == self._on_call:
            return
        if sys.gettrace() is None:  # A recursion error switches a trace function off.
            threading.settrace(self._on_call)
            sys.settrace(self._on_call)
        else:  # A coverage tool or a debugger has Python's one trace function.
            self._sink.calls[ANYTHING] = None

    def _on_call(self, frame: FrameType, _event: str, _argument: Any) -> Any:
        code = frame.f_code
        if (path := self._paths.get(code.co_filename)) is None:
            return None
        if code.co_flags & IS_FUNCTION:
            self._sink.calls[f"call {code.co_firstlineno} {path}"] = None
        is_watched = path in self._sink.watched and self._lines_left > 0
        return self._on_line if is_watched or code.co_name == "<module>" else None

    def _on_line(self, frame: FrameType, event: str, _argument: Any) -> Any:
        if event == "line":
            code, self._lines_left = frame.f_code, self._lines_left - 1
            path = self._paths[code.co_filename]
            if code.co_name == "<module>":
                self._sink.begin_statement(path, frame.f_lineno, frame)
            elif self._lines_left < 0:
                frame.f_trace_lines = False
            if path in self._sink.watched:
                self._sink.ran_line(path, code, frame.f_lineno)
        elif event == "return" and frame.f_code.co_name == "<module>":
            self._sink.begin_statement(self._paths[frame.f_code.co_filename], END, frame)
        return self._on_line
