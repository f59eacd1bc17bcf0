"""Which branches of a template were rendered, told as the recorder tells of lines that hold several statements.

A branch is the body of a tag, or the template as a whole, unless it is empty. The branches that touch a line are
numbered from 0, which is the one in which the line begins. Column `2 * n` of a watched line says that it has a branch
`n`, and column `2 * n + 1` that this branch was rendered to its end.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple


class Branch(NamedTuple):
    first: int
    """The line on which its opening tag ends. It is 0 for the template as a whole."""
    last: int
    """The line of the tag that closes it."""


WHOLE = Branch(0, 1 << 30)


def columns_of(branches: list[Branch], lines: Iterable[int]) -> list[list[tuple[int, int]]]:
    """For each branch, what to report when it is rendered. The branches are in the order in which they end."""
    columns: list[list[tuple[int, int]]] = [[] for _ in branches]
    for line in lines:
        around = [n for n, branch in enumerate(branches) if branch.first < line <= branch.last]
        opening = [n for n, branch in enumerate(branches) if branch.first == line]
        # The innermost ends first. Text after a closing tag lies in an outer branch, which has to finish too.
        outer = [n for n in around[1:] if branches[around[around.index(n) - 1]].last == line]
        for place, number in enumerate([*around[:1], *outer, *opening]):
            columns[number].append((line, 2 * place + 1))
    return columns


class ObservedTemplate:
    """A file of the workspace that is being compiled as a template."""

    def __init__(self, recorder: Any, path: str) -> None:
        self._sink, self._path = recorder.sink, path
        watched = self._sink.watched.get(path)
        self._lines = sorted(watched.crowded) if watched else []
        self.is_watched = bool(self._lines)

    def _key(self, line: int, column: int) -> str:
        return f"columns {line} {line} {column} {self._path}"

    def compiled(self, branches: list[Branch]) -> list[tuple[str, ...]]:
        """Returns the keys that each branch is to pass to `note_rendered`."""
        # Every use of it is seen from here on, so a test is not taken to need it for running after this one.
        self._sink.calls.pop(f"loaded {self._path}", None)
        self._sink.calls[f"template {self._path}"] = None
        columns = columns_of(branches, self._lines)
        existing = [self._key(line, column - 1) for some in columns for line, column in some]
        note_rendered(self._sink, self._path, existing)
        return [(*existing, *(self._key(*place) for place in some)) for some in columns]


def note_rendered(sink: Any, path: str, keys: Iterable[str]) -> None:
    sink.calls[f"read {path}"] = None
    for key in keys:
        sink.lines[key] = None
