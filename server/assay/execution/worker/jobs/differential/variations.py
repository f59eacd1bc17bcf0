"""Calls like those of the tests, but at the edges. A value keeps its type, which may be all that the code expects."""

from __future__ import annotations

import copy
import datetime
import math
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from functools import partial
from itertools import zip_longest
from random import Random
from typing import Any

from ..swap import is_a, kind_of
from .pickling import CapturedCall
from .places import SEQUENCES, SETS, ValuePlace, items_of, places, refilled
from .subject import LoadedFunction

_NUMBERS: tuple[Any, ...] = (int, float, Decimal, Fraction)
_INTEGERS = (0, 1, -1, 2, 3, -2, -3, 4, 5, 7, 9, 10, -7, 12, 25, 100, 1500)
_FRACTIONS = ("0.5", "-0.5", "1.5", "2.5", "-2.5", "0.001", "0.125", "2.675", "1234.5678")
_TEXTS = ("", " ", "a", "A", "0", "-1", "1.5", "007", "ab", "a b", "é", "ß", "it's", "a_b-c", "a.b.c", "a,b")
_ODD_DIGITS = ("²", "٣")
_MARKS = (" ", "\n", "\t", "\r\n", "_", "-", ".", "1", "É")
_MOST_CONSTANTS, _LONGEST = 24, 300
_PAST_THE_STACK = 1100


def in_turn(groups: Sequence[Sequence[Any]]) -> list[Any]:
    """The first of each group, then the second, so that any beginning of the list is a fair sample."""
    return [item for row in zip_longest(*groups) for item in row if item is not None]


class Variations:
    def __init__(
        self, subject: LoadedFunction, seeds: list[CapturedCall], constants: list[Any], typical: bool
    ) -> None:
        """`typical` keeps to the tests' ranges, since what lies beyond may not be what the function is for."""
        self._subject, self._seeds, self._typical, self._chance = subject, seeds, typical, Random(0)
        self._numbers = [c for c in constants if kind_of(c) in _NUMBERS and abs(c) < 1e18][:_MOST_CONSTANTS]
        self._words = [c for c in constants if kind_of(c) is str and c][:_MOST_CONSTANTS]
        self._lengths = sorted(
            {
                n + step
                for n in self._numbers
                if kind_of(n) is int and 2 <= n < _LONGEST
                for step in (-1, 0, 1)
            }
        )
        self._peers: defaultdict[str, list[Any]] = defaultdict(list)
        """What the tests had in each place."""
        for seed in seeds:
            for place in places(seed, subject, private=True):
                self._peers[place.label].append(place.value)
        for parameter in subject.parameters:
            if parameter.default is None:
                self._peers[parameter.name].insert(0, None)

    def edges(self) -> list[Callable[[], CapturedCall]]:
        """Each differs from a test's call in one place."""
        if self._typical:
            return in_turn(self._single(private=False))
        summing = (list(self._summing(seed)) for seed in self._seeds[:3])
        return in_turn([*self._single(private=False), list(self._long()), *summing])

    def private_edges(self) -> list[Callable[[], CapturedCall]]:
        """Each differs from a test's call in one private field."""
        return in_turn(self._single(private=True))

    def _single(self, private: bool) -> list[list[Callable[[], CapturedCall]]]:
        groups: defaultdict[str, list[list[Callable[[], CapturedCall]]]] = defaultdict(list)
        for seed in self._seeds[:8]:
            found = places(seed, self._subject, private)
            for place in [place for place in found if place.private == private][:40]:
                groups[place.label].append([partial(place.put, v) for v in self._others(place, found)])
        # Each value is tried once in some seed before any is tried in a second.
        return [_diagonals(rows) for rows in groups.values()]

    def _long(self) -> Iterator[Callable[[], CapturedCall]]:
        """Longer than a recursion can go."""
        for name in self._seeds[0].arguments:
            seed = next((s for s in self._seeds if _is_filled_list(s.arguments.get(name))), None)
            if seed and kind_of((items := seed.arguments[name])[0]) in (str, int, float):
                long = (items * _PAST_THE_STACK)[:_PAST_THE_STACK]
                yield partial(CapturedCall, {**seed.arguments, name: long}, seed.files)

    def _summing(self, call: CapturedCall) -> Iterator[Callable[[], CapturedCall]]:
        """With one item in each list and 1 for the other numbers, a total or a product meets a constant too."""
        with suppress(Exception):
            for _ in range(_MOST_CONSTANTS):
                for place in places(call, self._subject):
                    if _is_filled_list(place.value) and len(place.value) > 1:
                        call = place.put(place.value[:1])
                        break
                    if kind_of(place.value) in _NUMBERS and place.value != 1:
                        call = place.put(kind_of(place.value)(1))
                        break
            for number in self._numbers[:8]:
                for place in places(call, self._subject)[:12]:
                    if kind_of(place.value) in _NUMBERS:
                        yield partial(place.put, kind_of(place.value)(number))

    def combined(self) -> CapturedCall:
        """Differs from a test's call in several places."""
        call = self._chance.choice(self._seeds)
        for _ in range(self._chance.choice((2, 2, 3, 4, 6))):
            found = places(call, self._subject)
            place = self._chance.choice(found)
            if others := self._others(place, found):
                # The plainest edges come first, and meet each other most often.
                call = place.put(others[int(len(others) * self._chance.random() ** 1.5)])
        return call

    def _others(self, place: ValuePlace, beside: list[ValuePlace]) -> list[Any]:
        value, peers = place.value, self._peers[place.label][:8]
        if value is None:
            value = next((peer for peer in peers if peer is not None), None)
        found: list[Any] = []
        with suppress(Exception):  # A subclass may be built in some other way.
            found = self._like(value, place.label, [other.value for other in beside[:30]])
        if self._typical:
            found = list(filter(_range_of([value, *self._peers[place.label]]), found))
            self._chance.shuffle(found)
        return [*found, *peers]

    def _like(self, value: Any, label: str, beside: list[Any]) -> list[Any]:
        kind = kind_of(value)
        if kind is bool:
            return [not value, value]
        if is_a(value, Enum):
            return list(kind)
        if kind in _NUMBERS:
            return self._near_number(value, beside)
        if kind is str:
            return self._near_text(value, beside)
        if kind is bytes:
            return [text.encode() for text in self._near_text(value.decode("latin-1"), [])] + [b"\xff\x00"]
        if kind in (datetime.date, datetime.datetime, datetime.timedelta):
            return self._near_time(value, beside)
        if is_a(value, dict):
            return self._near_dict(value, label, beside)
        # A tuple is taken for a record, unless the tests give it several lengths.
        lengths = {len(peer) for peer in self._peers[label] if kind_of(peer) is tuple}
        starred = any(p.name == label and p.kind is p.VAR_POSITIONAL for p in self._subject.parameters)
        if kind in (list, deque, *SETS) or (kind is tuple and (starred or len(lengths) > 1)):
            return self._near_collection(value, label, beside)
        return []

    def _near_number(self, value: Any, beside: list[Any]) -> list[Any]:
        kind = kind_of(value)
        marks = [*self._numbers, *(other for other in beside if kind_of(other) in _NUMBERS)]
        marks += [len(other) for other in beside if is_a(other, str, dict, *SEQUENCES, *SETS)]
        marks = [mark for mark in dict.fromkeys(marks) if abs(mark) < 1e300]
        found: list[Any] = [*_INTEGERS[:3], *marks, *(mark + step for mark in marks for step in (-1, 1))]
        found += [*_INTEGERS, -value, value * 2, *(n * k for n in self._numbers[:6] for k in (2, 10, -1))]
        if kind is int:
            return list(dict.fromkeys(map(int, [*found, self._chance.randint(0, 200), 10**17 + 1])))
        found[3:3] = _FRACTIONS
        found += [round(float(mark) + step, 6) for mark in self._numbers for step in (-0.01, 0.01)]
        found.append(round(self._chance.uniform(0, 200), 2))
        return [number for number in dict.fromkeys(kind(str(n)) for n in found) if math.isfinite(number)]

    def _near_text(self, text: str, beside: list[Any]) -> list[str]:
        half = len(text) // 2
        found = ["", *self._words, text.upper(), text.lower(), text.title(), f" {text} ", *_TEXTS]
        found += [other for other in beside if kind_of(other) is str]
        found += [text[:1], text[1:], text[:-1], text[:half], text[::-1], text * 2, f"{text} {text}"]
        found += [text[:1] + text, text + text[-1:], text.swapcase(), *_ODD_DIGITS]
        marks = [*dict.fromkeys(c for c in text if not c.isalnum())][:4]
        for mark in marks:
            found += [text.replace(mark, mark * 2), text.replace(mark, ""), text.replace(mark, "\t")]
            found += [text + mark + text.rpartition(mark)[2], text.partition(mark)[0] + mark]
        for mark in dict.fromkeys([*self._words, *marks, *_MARKS]):
            found += [text + mark, mark + text, text[:half] + mark + text[half:]]
        found += [((text or "a") * length)[:length] for length in self._lengths]
        found += [change(word) for word in self._words for change in (str.swapcase, _halved, _doubled)]
        return list(dict.fromkeys(found))

    def _near_time(self, value: Any, beside: list[Any]) -> list[Any]:
        days = [0, 1, 7, 31, 365, 366, *(length for length in self._lengths)]
        steps = [datetime.timedelta(days=n) for n in days]
        if kind_of(value) is not datetime.date:
            steps += [datetime.timedelta(seconds=n) for n in (1, 0.5, 3600, 43200, *self._lengths)]
        starts = dict.fromkeys([value, *(other for other in beside if kind_of(other) is kind_of(value))])
        found = [start + step * sign for step in steps for start in starts for sign in (1, -1)]
        if kind_of(value) is datetime.timedelta:
            return [*steps, *found]
        return [*found, value.replace(2024, 2, 29), value.replace(2021, 1, 1), value.replace(2024, 12, 31)]

    def _near_collection(self, value: Any, label: str, beside: list[Any]) -> list[Any]:
        items = items_of(value)
        pool = items or self._peers[f"{label}[]"][:3]
        again = [copy.deepcopy(item) for item in pool[:20]]
        found = [[], pool[:1], items[::-1], items + again[:1], again[:1] + items, items + again, items[1:]]
        found += [items[:-1], items[-1:], items[:2], self._chance.sample(items, len(items))]
        found += [items + again[-1:], items + self._peers[f"{label}[]"][-2:]]
        found += [(again * length)[:length] for length in self._lengths]
        for item in again[:1]:
            if kind_of(item) in (str, *_NUMBERS):
                fresh = self._like(item, label, beside)
                found += [sorted(items, key=repr), [fresh[0]] * 2, *([new] for new in fresh[:8])]
                found += [items + [new] for new in self._chance.sample(fresh, 6)]
                found += [self._chance.sample(fresh, n) for n in (2, 3, 4, 7, 12)]
        return [refilled(value, kept) for kept in found]

    def _near_dict(self, value: Any, label: str, beside: list[Any]) -> list[Any]:
        items = items_of(value)
        pool = items or [pair for peer in self._peers[label] if is_a(peer, dict) for pair in peer.items()]
        found = [[], pool[:1], items[::-1], *(items[:n] + items[n + 1 :] for n in range(min(len(items), 8)))]
        # Unknown keywords would only be refused.
        if pool and all(p.name != label or p.kind is not p.VAR_KEYWORD for p in self._subject.parameters):
            key, item = pool[0]
            keys = self._like(key, label, beside) if kind_of(key) in (str, int) else []
            found += [[*items, (new, copy.deepcopy(item))] for new in keys[:8] if new not in value]
            shared = (other for other in beside if is_a(other, dict) and other is not value)
            found += [[*items, (new, copy.deepcopy(item))] for other in shared for new in list(other)[:1]]
        return [refilled(value, kept) for kept in found]


def _range_of(seen: list[Any]) -> Callable[[Any], bool]:
    """Says whether a value lies within what the tests had in one place."""
    kind = kind_of(seen[0])
    peers = [peer for peer in seen if kind_of(peer) is kind]
    if kind in _NUMBERS:
        low, high = min(peers), max(peers)
        if low == high:
            low, high = (low if 0 <= low <= 1 else low - 1), high + 2
        broken = all(peer % 1 for peer in peers)  # A whole number among fractions is an edge of its own.
        return lambda value: low <= value <= high and (value % 1 != 0 or not broken)
    if kind is dict:
        return lambda value: any(value.keys() == peer.keys() for peer in peers)
    if kind not in (str, *SEQUENCES, *SETS):
        return lambda _: True
    lengths, items = {len(peer) for peer in peers}, [item for peer in peers for item in peer][:300]
    several = len(peers) > 3
    fits: Callable[[Any], bool] = items.__contains__
    if items and {*map(kind_of, items)} <= {*_NUMBERS}:
        fits = _range_of(items)
    if several and len(lengths) == 1:
        return lambda value: len(value) in lengths and all(map(fits, value))
    return lambda value: len(value) >= min(*lengths, 2 if several else 1) and all(map(fits, value))


def _is_filled_list(value: Any) -> bool:
    return kind_of(value) is list and bool(value)


def _halved(word: str) -> str:
    return word[: len(word) // 2]


def _doubled(word: str) -> str:
    return word * 2


def _diagonals(rows: list[list[Any]]) -> list[Any]:
    def walk() -> Iterator[Any]:
        for shift in range(len(rows)):
            for column in range(max(map(len, rows))):
                yield from rows[(column + shift) % len(rows)][column : column + 1]

    return list(walk())
