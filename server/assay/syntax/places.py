"""The places that a change touches beyond its goal's focus, and taking one of them back."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from assay.core.change import Change
from assay.core.goal import Goal
from assay.core.text import hunks, split_lines
from assay.syntax.symbols import function_at, function_named


@dataclass(frozen=True)
class ChangedPlace:
    path: str
    name: str | None = None
    """A function. None stands for the rest of the file."""

    def __str__(self) -> str:
        return f"{self.path}::{self.name}" if self.name else self.path


def _owners(old: str, new: str) -> Iterator[tuple[str | None, int, int, list[str]]]:
    """Each hunk, with the old function that it changes."""
    after = split_lines(new)
    for i, j, k, m in hunks(split_lines(old), after):
        first = next((n for n in range(k, m) if after[n].strip()), k)
        touched = function_at(old, i + 1) if j > i else function_at(new, first + 1)
        yield touched.name if touched and function_named(old, touched.name) else None, i, j, after[k:m]


def unasked_places(change: Change, goal: Goal) -> list[ChangedPlace]:
    """New tests are welcome, and so are imports and definitions beside a target, and what the request names."""
    found: list[ChangedPlace] = []
    for path in change.paths:
        targets = [target for target in goal.focus if target.path == path]
        if change.head.is_test(path) or any(target.kind == "file" for target in targets):
            continue
        for name, i, j, _ in _owners(change.base.get(path) or "", change.head.get(path) or ""):
            word = name.rpartition(".")[2] if name else path.rpartition("/")[2]
            asked = name in {t.name for t in targets if t.name} or re.search(
                rf"(?<!\w){re.escape(word)}(?!\w)", goal.request
            )
            if not asked and (name or j > i or not targets):
                found.append(ChangedPlace(path, name))
    return list(dict.fromkeys(found))


def revert(change: Change, place: ChangedPlace) -> str | None:
    """The file's text in the head, with that place as it is in the base."""
    old = change.base.get(place.path)
    lines = split_lines(old or "")
    for name, i, j, new in reversed([*_owners(old or "", change.head.get(place.path) or "")]):
        if name != place.name:
            lines[i:j] = new
    return "".join(lines) or old
