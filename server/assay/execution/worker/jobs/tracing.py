"""Following the functions under repair while a test runs: their lines and their values."""

from __future__ import annotations

import sys
from collections import Counter, deque
from collections.abc import Sequence
from itertools import islice
from types import FrameType
from typing import Any

from .swap import LiveConstant, LiveFunction, codes_in, is_a, kind_of

_MOST_EVENTS = 30_000
"""Tracing is slow, so a long run is followed only this far between assertions."""
_LOOKS = 6
_KINDS: dict[str, tuple[type, ...]] = {
    "bool": (bool,),
    "int": (int,),
    "float": (float,),
    "str": (str,),
    "list": (list, deque),
    "tuple": (tuple,),
    "set": (set, frozenset),
    "dict": (dict,),
    "none": (type(None),),
}


def _kind(value: object) -> str:
    other = "callable" if callable(value) else "object"
    return next((name for name, kinds in _KINDS.items() if is_a(value, *kinds)), other)


class Tracer:
    def __init__(self, units: Sequence[LiveFunction | LiveConstant | None], values: bool = False) -> None:
        slots = [(index, unit) for index, unit in enumerate(units) if isinstance(unit, LiveFunction)]
        self._units = {id(code): index for index, slot in slots for code in codes_in(slot.function.__code__)}
        self._looks: Counter[tuple[int, int]] | None = Counter() if values else None
        self._lines: set[tuple[int, int]] = set()
        self._events = 0
        self.cut_short = False
        self.kinds: list[dict[str, set[str]]] = [{} for _ in units]
        """For each unit, what its variables held. `x[]` is an item of x, and `x.y` an attribute."""

    def __enter__(self) -> None:
        self._events = 0
        sys.settrace(self._call)

    def __exit__(self, *_: object) -> None:
        sys.settrace(None)

    def take(self) -> list[tuple[int, int]]:
        """Each (unit, line) that ran since the last time."""
        lines, self._lines = self._lines, set()
        self.__enter__()  # Python drops a trace function that raises, as at the recursion limit.
        return sorted(lines)

    def _call(self, frame: FrameType, _event: str, _argument: object) -> Any:
        return self._step if id(frame.f_code) in self._units else None

    def _step(self, frame: FrameType, _event: str, _argument: object) -> Any:
        unit = self._units[id(frame.f_code)]
        place = unit, frame.f_lineno or 0
        self._lines.add(place)
        self._events += 1
        if self._events > _MOST_EVENTS:
            self.cut_short = True
            sys.settrace(None)
        elif self._looks is not None and self._looks[place] < _LOOKS * 4:
            self._looks[place] += 1
            if self._looks[place] <= _LOOKS or not self._looks[place] % _LOOKS:
                for name, value in list(frame.f_locals.items()):
                    self._note(self.kinds[unit], name, value, 2)
        return self._step

    def _note(self, kinds: dict[str, set[str]], name: str, value: Any, depth: int) -> None:
        kind = _kind(value)
        kinds.setdefault(name, set()).add(kind)
        if depth and kind in ("list", "tuple", "set", "dict"):
            for item in islice(value.values() if kind == "dict" else value, 2):
                self._note(kinds, f"{name}[]", item, depth - 1)
        elif depth == 2 and kind == "object" and kind_of(value).__dictoffset__:
            for attribute, item in islice(object.__getattribute__(value, "__dict__").items(), 30):
                self._note(kinds, f"{name}.{attribute}", item, 1)
