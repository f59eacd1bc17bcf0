"""Comparing many objects at once with what they held before.

A chunk has some objects of one sort, beside a flat list of what they hold. Looking for changes is then one comparison
by identity, which runs in C: a process with NumPy and pandas loaded takes some ten milliseconds.
"""

from __future__ import annotations

import marshal
from collections.abc import Iterable, Iterator
from contextlib import suppress
from gc import get_referents
from itertools import chain
from operator import is_
from random import Random
from typing import Any, NamedTuple

from .fingerprint import fingerprint
from .kinds import Gauge

ABSENT, WHOLE = object(), object()
"""The value of a key that is not there, and the key for an object that has no keys."""

Link = tuple[int, object]
"""Stands for one key of one holder."""


class HeapChange(NamedTuple):
    holder: Any
    key: Any
    old: Any


def _same(these: Iterable[Any], those: list[Any]) -> bool:
    return all(map(is_, these, those))


class Chunk:
    """Some objects of one sort, and what they held at the last look."""

    def __init__(self, objects: list[Any], group: str) -> None:
        self.objects, self.group = objects, group
        self.remember()

    def remember(self) -> None:
        raise NotImplementedError

    def changes(self) -> list[HeapChange]:
        raise NotImplementedError


class Dictionaries(Chunk):
    def _flat(self) -> Iterator[Any]:
        return chain.from_iterable(map(dict.values, self.objects))  # pyright: ignore[reportUnknownArgumentType, reportUnknownMemberType]

    def _flat_keys(self) -> Iterator[Any]:
        return chain.from_iterable(map(dict.keys, self.objects))  # pyright: ignore[reportUnknownArgumentType, reportUnknownMemberType]

    def _sizes_now(self) -> list[int]:
        return list(map(dict.__len__, self.objects))  # pyright: ignore[reportUnknownArgumentType, reportUnknownMemberType]

    def remember(self) -> None:
        self._sizes, self._keys, self._values = self._sizes_now(), list(self._flat_keys()), list(self._flat())

    def _is_unchanged(self) -> bool:
        return self._sizes_now() == self._sizes and _same(self._flat(), self._values)

    def changes(self) -> list[HeapChange]:
        if self._is_unchanged():
            return []
        found: list[HeapChange] = []
        end = 0
        for holder, size in zip(self.objects, self._sizes):
            start, end = end, end + size
            keys, values = self._keys[start:end], self._values[start:end]
            now: list[Any] = list(dict.items(holder))  # pyright: ignore[reportUnknownArgumentType, reportUnknownMemberType]
            if len(now) == size and _same(
                chain.from_iterable(now), [*chain.from_iterable(zip(keys, values))]
            ):
                continue
            before = {identity(key): (key, value) for key, value in zip(keys, values)}
            for key, value in now:
                if (old := before.pop(identity(key), (key, ABSENT))[1]) is not value:
                    found.append(HeapChange(holder, key, old))
            found += [HeapChange(holder, key, old) for key, old in before.values()]
        return found


class Tables(Dictionaries):
    """Dictionaries that are no namespace. One key may take another's place with the same value."""

    def _is_unchanged(self) -> bool:
        return super()._is_unchanged() and _same(self._flat_keys(), self._keys)


class Containers(Chunk):
    def remember(self) -> None:
        self._held = [get_referents(holder) for holder in self.objects]
        self._flat = list(chain.from_iterable(self._held))

    def changes(self) -> list[HeapChange]:
        flat = get_referents(*self.objects)
        if len(flat) == len(self._flat) and _same(flat, self._flat):
            return []
        now = zip(self.objects, self._held, map(get_referents, self.objects))
        return [
            HeapChange(holder, WHOLE, old)
            for holder, old, new in now
            if len(old) != len(new) or not _same(old, new)
        ]


class Natives(Chunk):
    def remember(self) -> None:
        self._readings = [*map(reading_of, self.objects)]

    def changes(self) -> list[HeapChange]:
        now = zip(self.objects, self._readings, map(reading_of, self.objects))
        return [HeapChange(holder, WHOLE, old) for holder, old, new in now if old != new]


gauges: dict[type, Gauge | None] = {}
"""How to read the instances of each native class that the walk has met."""


def _by_identity(state: Any, followed: set[int]) -> object:
    """What the native object visibly holds is followed by the walk, and need not be read at each look."""
    if type(state) is tuple and followed:
        return [_by_identity(part, followed) for part in state]  # pyright: ignore[reportUnknownVariableType]
    return id(state) if id(state) in followed else state  # pyright: ignore[reportUnknownArgumentType, reportUnknownVariableType]


def reading_of(native: object) -> str | None:
    """It is only ever compared with an earlier reading in this process."""
    gauge = gauges[type(native)]
    with suppress(Exception):  # It is closed, or cannot be pickled.
        state: Any = gauge(native) if gauge else None
        if hasattr(type(native), "random_raw") and type(state).__name__ == "tuple":
            state = state[0]  # The rest says how a bit generator was first seeded, and is slow to read.
        elif type(native) is Random:
            state = state, vars(native)  # `gauss` draws two numbers, and keeps the second in an attribute.
        elif type(state).__name__ == "tuple":
            held: list[object] = get_referents(native)
            state = _by_identity(state, {id(one) for one in held if type(one).__name__ == "dict"})
        with suppress(ValueError):  # It is not plain data.
            return str(hash(marshal.dumps(state, 2)))
        return fingerprint(state)
    return None


def identity(key: Any) -> object:
    """Stands for a key, without calling a `__hash__` or an `__eq__` that is written in Python."""
    return key if type(key) is str or type(key) is bytes else (id(key),)


def link(holder: object, key: object) -> Link:
    return id(holder), identity(key)


def value_at(holder: Any, key: Any) -> Any:
    if type(key) is str or type(key) is bytes:
        return dict.get(holder, key, ABSENT)  # pyright: ignore[reportUnknownMemberType, reportUnknownVariableType]
    entries: list[Any] = list(dict.items(holder))  # pyright: ignore[reportUnknownArgumentType, reportUnknownMemberType]
    return next((value for found, value in entries if found is key), ABSENT)
