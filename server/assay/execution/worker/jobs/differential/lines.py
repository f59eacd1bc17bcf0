"""Which lines of a function an input runs. Swapped code has no probes, so this takes a trace function."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from types import FrameType
from typing import Any

_MOST_LINES = 200_000


class LineTracer:
    def __init__(self, root: str, paths: Iterable[str]) -> None:
        self._paths = {os.path.normcase(os.path.join(root, path)): path for path in paths}
        self._files: dict[str, str | None] = {}
        self._left = 0
        self.ran: set[tuple[str, int]] = set()

    def __enter__(self) -> None:
        self.ran, self._left = set(), _MOST_LINES
        sys.settrace(self._on_call if self._paths else None)

    def __exit__(self, *_: object) -> None:
        sys.settrace(None)

    def _on_call(self, frame: FrameType, _event: str, _argument: object) -> Any:
        if (file := frame.f_code.co_filename) not in self._files:
            self._files[file] = self._paths.get(os.path.normcase(os.path.realpath(file)))
        return self._on_line if self._files[file] else None

    def _on_line(self, frame: FrameType, event: str, _argument: object) -> Any:
        if event == "line":
            self.ran.add((self._files[frame.f_code.co_filename] or "", frame.f_lineno))
            self._left -= 1
            if self._left < 0:
                sys.settrace(None)
        return self._on_line
