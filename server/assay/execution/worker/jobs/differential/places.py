"""Taking a call apart, so that any one value in it can be exchanged for another."""

from __future__ import annotations

import copy
import re
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from ..swap import is_a, kind_of
from .pickling import CapturedCall
from .serialize import fields, is_record
from .side_effects import temporary_folder
from .subject import LoadedFunction

_DEEPEST, _WIDEST = 4, 12
_CACHE = re.compile(r"(?i)_.*(cache|memo(?!ry))")
SEQUENCES: tuple[Any, ...] = (list, tuple, deque)
SETS: tuple[Any, ...] = (set, frozenset)


class ValuePlace(NamedTuple):
    label: str
    """The same for values that play the same part, such as `orders[].price`."""
    value: Any
    put: Callable[[Any], Any]
    """Gives a copy of the whole with another value here."""
    key: Any = None
    """Its name, key or index in what holds it."""
    within: ValuePlace | None = None
    private: bool = False
    """The value is a private field, or lies inside one."""


def items_of(collection: Any) -> list[Any]:
    if is_a(collection, dict):
        return list(collection.items())
    return sorted(collection, key=repr) if is_a(collection, *SETS) else list(collection)


def refilled(collection: Any, items: list[Any]) -> Any:
    """A collection of the same kind, with other items."""
    if is_a(collection, str):
        return "".join(items)
    if is_a(collection, dict):
        made = copy.copy(collection)
        made.clear()
        for key, item in items:
            made[key] = item
        return made
    if is_a(collection, deque):
        return deque(items, collection.maxlen)
    return getattr(collection, "_make", kind_of(collection))(items)


def _with_item(collection: Any, index: int, item: Any) -> Any:
    items = items_of(collection)
    items[index] = (items[index][0], item) if is_a(collection, dict) else item
    return refilled(collection, items)


def _with_field(record: Any, name: str, value: Any) -> Any:
    made = copy.copy(record)
    object.__setattr__(made, name, value)
    return made


def _parts(value: Any, subject: LoadedFunction) -> Iterator[ValuePlace]:
    if is_record(value, subject.root):
        for name, field in fields(value).items():
            if not _CACHE.match(name):
                put = partial(_with_field, value, name)
                yield ValuePlace(f".{name}", field, put, name, private=name[0] == "_")
    elif is_a(value, dict, *SEQUENCES, *SETS):
        items = items_of(value)
        for index in sorted({*range(min(len(items), _WIDEST)), len(items) - 1} - {-1}):
            put = partial(_with_item, value, index)
            if is_a(value, dict):
                yield ValuePlace(f"[{items[index][0]!r}]", items[index][1], put, items[index][0])
            else:
                yield ValuePlace(f"[{index}]" if is_a(value, tuple) else "[]", items[index], put, index)


def _through(outer: Callable[[Any], Any], inner: Callable[[Any], Any], value: Any) -> Any:
    return outer(inner(value))


def _with_argument(call: CapturedCall, name: str, value: Any) -> CapturedCall:
    return CapturedCall({**call.arguments, name: value}, call.files)


def _with_file(call: CapturedCall, path: str, text: Any) -> CapturedCall:
    return CapturedCall(call.arguments, {**call.files, path: text})


def _inner(place: ValuePlace, part: ValuePlace) -> ValuePlace:
    put = partial(_through, place.put, part.put)
    return ValuePlace(
        place.label + part.label, part.value, put, part.key, place, place.private or part.private
    )


def places(call: CapturedCall, subject: LoadedFunction, private: bool = False) -> list[ValuePlace]:
    """Outermost first. Parameters that were left to their defaults are among them.

    Private fields are left out unless asked for: they must agree in ways that only their class knows.
    """
    defaults = {p.name: p.default for p in subject.parameters if p.default is not p.empty}
    level = [
        ValuePlace(name, value, partial(_with_argument, call, name))
        for name, value in {**defaults, **call.arguments}.items()
    ]
    level += [
        ValuePlace("<file>", text, partial(_with_file, call, path))
        for path, text in call.files.items()
        if text
    ]
    found = list(level)
    for _ in range(_DEEPEST):
        level = [
            _inner(place, part)
            for place in level[:60]
            for part in _parts(place.value, subject)
            if private or not part.private
        ]
        found += level
    temporary = temporary_folder()
    return [place for place in found if not (is_a(place.value, str) and place.value.startswith(temporary))]


def _smaller_values(value: Any) -> list[Any]:
    kind = kind_of(value)
    if kind in (int, float) and abs(value) < float("inf"):
        nearer = [0, 1, 2, -1, int(value), int(value / 10), int(value / 2), value - (1 if value > 0 else -1)]
        return [kind(other) for other in nearer if abs(other) < abs(value)]
    if kind not in (str, bytes, list, deque, *SETS) and not is_a(value, dict):
        return []
    items = items_of(value)
    half, some = len(items) // 2, range(min(len(items), 16))
    fewer = [[], items[:half], items[half:], items[: half + half // 2], items[:-1]]
    fewer += [*([items[n]] for n in some), *(items[:n] + items[n + 1 :] for n in some)]
    fewer += [items[n : n + 2] for n in some]
    return [refilled(value, kept) for kept in fewer if len(kept) < len(items)]


def smaller(call: CapturedCall, subject: LoadedFunction) -> Iterator[Callable[[], CapturedCall]]:
    """Ways to make a call simpler by one step."""
    for parameter in subject.parameters:
        if parameter.default is not parameter.empty and parameter.name in call.arguments:
            rest = {name: value for name, value in call.arguments.items() if name != parameter.name}
            yield partial(CapturedCall, rest, call.files)
    for place in places(call, subject):
        for value in _smaller_values(place.value):
            yield partial(place.put, value)
