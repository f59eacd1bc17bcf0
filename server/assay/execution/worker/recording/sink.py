"""Where every source of observations puts them, until the recorder gives them to a test or another unit."""

from __future__ import annotations

import builtins
import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from types import CodeType, FrameType
from typing import Any, NamedTuple

from . import probes

IS_FUNCTION = 0x1
"""The flag CO_OPTIMIZED, which the code of a module or a class body lacks."""

ANYTHING = "anything"
"""The entry for work that cannot be followed."""

# Bound now, because tests may patch these modules.
_open, _write, _close, _getpid, _dumps = os.open, os.write, os.close, os.getpid, json.dumps
_get_frame = sys._getframe  # pyright: ignore[reportPrivateUsage]


class WatchedLines(NamedTuple):
    lines: frozenset[int] | None
    """Functions with none of these lines are not watched. None means every line."""
    crowded: frozenset[int]
    """Lines that hold several statements, for which columns are recorded."""


class _Telling(dict):  # pyright: ignore[reportMissingTypeArgument]
    """For a child process, which may be killed at any moment: it writes each new key to a file at once."""

    def __init__(self, folder: str, table: str) -> None:
        self._folder, self._table = folder, table

    def __setitem__(self, key: str, value: None) -> None:
        if key not in self:
            dict.__setitem__(self, key, value)  # pyright: ignore[reportUnknownMemberType]
            with suppress(OSError):
                file = _open(f"{self._folder}/{_getpid()}.seen", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
                _write(file, f"{_dumps([self._table, key])}\n".encode())
                _close(file)


def drain(table: dict[str, None]) -> list[str]:
    """Empty the table, losing nothing that another thread adds meanwhile."""
    keys = list(table)
    for key in keys:
        table.pop(key, None)
    return keys


class Sink:
    """Dictionaries stand for sets here, because a probe stores a key faster than it calls a method."""

    def __init__(self, begin_statement: Callable[[str, int, FrameType], None]) -> None:
        self.begin_statement = begin_statement
        self.watched: dict[str, WatchedLines] = {}
        self.calls: dict[str, None] = {}
        """Entries of a footprint."""
        self.lines: dict[str, None] = {}
        """Each key is `KIND FIRST LAST COLUMN PATH`."""
        self.keep()

    def _announce(self, path: str, line: int) -> None:
        self.begin_statement(path, line, _get_frame(1))

    def _use(self, calls: dict[str, None], lines: dict[str, None]) -> None:
        self.calls, self.lines = calls, lines
        for name, value in ((probes.CALLS, calls), (probes.LINES, lines), (probes.STATEMENT, self._announce)):
            setattr(builtins, name, value)

    def keep(self) -> None:
        self._use({}, {})

    def pass_on_to(self, folder: str) -> None:
        self._use(_Telling(folder, "calls"), _Telling(folder, "lines"))

    def watch(self, wanted: dict[str, Any]) -> None:
        self.watched = {
            path: WatchedLines(
                None if one["lines"] is None else frozenset(one["lines"]), frozenset(one["crowded"])
            )
            for path, one in wanted.items()
        }

    def ran_line(self, path: str, code: CodeType, line: int) -> None:
        self.lines[f"{'lines' if code.co_flags & IS_FUNCTION else 'imported'} {line} {line} -1 {path}"] = None

    def take_lines(self) -> list[Any]:
        """What ran of the watched files since the last time, each as (kind, path, place)."""
        return [hit for key in drain(self.lines) for hit in self._hits(key)]

    def _hits(self, key: str) -> Iterator[Any]:
        kind, first, last, column, path = key.split(" ", 4)
        if (watched := self.watched.get(path)) is None:
            return
        lines = range(int(first), int(last) + 1)
        if column != "-1" and lines[0] in watched.crowded:
            yield "columns", path, (lines[0], int(column))
        # A module's probes serve every plan, and a plan may ask for fewer lines.
        if kind == "imported" or (
            kind == "lines" and (watched.lines is None or not watched.lines.isdisjoint(lines))
        ):
            yield from ((kind, path, line) for line in lines)
