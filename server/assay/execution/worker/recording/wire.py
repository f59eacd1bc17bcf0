"""Footprints as the runner gets them. Thousands of tests share most entries, so each is spelt out only once."""

from __future__ import annotations

import sys
from typing import Any

from ..ownership import Paths


class FootprintWriter:
    def __init__(self, paths: Paths) -> None:
        self._paths = paths
        self._numbers: dict[str, int] = {}

    def _spelt(self, entry: str) -> str:
        """A module that was imported by name is known by its file. Only the project's modules matter."""
        kind, _, name = entry.partition(" ")
        if kind not in ("inspected", "handed"):
            return entry
        name, colons, variable = name.partition("::")
        try:
            path = self._paths.of(object.__getattribute__(sys.modules[name], "__dict__")["__file__"])
        except (KeyError, AttributeError, TypeError):
            return ""
        return f"{kind} {path}{colons}{variable}" if path else ""

    def encode(self, units: dict[str, set[str]]) -> dict[str, Any]:
        """`entries` continues the list of all entries so far, and `units` has places in that list."""
        numbers, new = self._numbers, list[str]()
        for entries in units.values():
            for entry in entries.difference(numbers):
                numbers[entry] = len(numbers)
                new.append(self._spelt(entry))
        return {"entries": new, "units": {unit: [numbers[entry] for entry in units[unit]] for unit in units}}
