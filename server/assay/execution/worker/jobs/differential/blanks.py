"""Calls that tell None from a missing value and from an empty one, where no type hint rules that out."""

from __future__ import annotations

import typing
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from ..swap import is_a, kind_of
from .pickling import CapturedCall
from .places import ValuePlace, places
from .serialize import is_record
from .subject import LoadedFunction
from .type_hints import resolved

_EMPTY: tuple[Any, ...] = (0, "", [], {})
_SEEDS, _PLACES = 4, 40


class Blank(NamedTuple):
    """The calls that put one blank value, such as None, into each place that has a given label."""

    calls: list[Callable[[], CapturedCall]]
    doubtful: bool
    """The program may well never make these calls."""


def _is_open(hint: Any) -> bool:
    free = kind_of(hint) is typing.TypeVar and not (hint.__bound__ or hint.__constraints__)
    return free or hint is Any or hint is object


def _hint_at(place: ValuePlace, subject: LoadedFunction) -> Any:
    """Any, where nothing is said."""
    if place.within is None:
        return resolved(subject.function).get(place.label, Any)
    outer, key = place.within.value, place.key
    if is_record(outer, subject.root):
        hints = {**resolved(kind_of(outer).__init__), **resolved(kind_of(outer))}
        return hints.get(key, hints.get(key.lstrip("_"), Any))
    if is_a(outer, tuple) and hasattr(outer, "_fields"):
        return resolved(kind_of(outer)).get(outer._fields[key], Any)
    hint = _hint_at(place.within, subject)
    starred = (p.name for p in subject.parameters if p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD))
    return hint if place.within.label in starred else _item_hint(hint, outer, key)


def _item_hint(hint: Any, collection: Any, key: Any) -> Any:
    parts = [part for part in typing.get_args(hint) if part is not ...]
    if hasattr(hint, "__required_keys__"):
        return resolved(hint).get(key, Any)
    if "Union" in str(typing.get_origin(hint)):
        members = [part for part in parts if part is not type(None)]
        return _item_hint(members[0], collection, key) if len(members) == 1 else hint
    if not parts:
        return Any
    return parts[key] if is_a(collection, tuple) and len(parts) == len(collection) else parts[-1]


def blanks(subject: LoadedFunction, seeds: list[CapturedCall]) -> list[Blank]:
    """None for an item of a collection, and empty values where the tests have nothing but None."""
    alike: defaultdict[str, list[ValuePlace]] = defaultdict(list)
    for seed in seeds[:_SEEDS]:
        for place in places(seed, subject, private=True)[:_PLACES]:
            alike[place.label].append(place)
    found: list[Blank] = []
    for group in alike.values():
        first = group[0]
        stored = first.within is not None and not is_record(first.within.value, subject.root)
        if all(place.value is None for place in group):
            # The tests give only None here, so the type of any other value is a guess.
            values, doubtful = _EMPTY, True
        else:
            values, doubtful = (None,) if stored else (), first.private
        if values and _is_open(_hint_at(first, subject)):
            found += [Blank([partial(place.put, value) for place in group], doubtful) for value in values]
    return sorted(found, key=lambda blank: blank.doubtful)
