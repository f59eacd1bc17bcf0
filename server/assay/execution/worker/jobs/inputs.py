"""Inputs like those that the tests use, and a spelling of values by which results can be compared."""

from __future__ import annotations

import copy
import math
import re
from collections import deque
from collections.abc import Sequence
from random import Random
from typing import Any

from .swap import is_a, kind_of

_DEEPEST = 8


def plain(value: Any, depth: int = 0) -> str:
    """Like repr, but the same for equal values, and from one process to the next."""
    if depth > _DEEPEST:
        return "..."
    kind = kind_of(value)
    if kind is float and math.isfinite(value):
        rounded = round(value, 6) if abs(value) >= 1 else float(f"{value:.6g}")
        return repr(int(rounded) if rounded == int(rounded) and abs(rounded) < 1e15 else rounded)
    if kind is int and value.bit_length() > 4000:
        return hex(value)
    if is_a(value, dict):
        return (
            "{"
            + ", ".join(sorted(f"{plain(k, depth + 1)}: {plain(v, depth + 1)}" for k, v in value.items()))
            + "}"
        )
    if is_a(value, list, tuple, deque, set, frozenset):
        items = [plain(item, depth + 1) for item in value]
        if is_a(value, set, frozenset):
            return "{" + ", ".join(sorted(items)) + "}" if items else "set()"
        return (
            f"({', '.join(items)}{',' * (len(items) == 1)})"
            if is_a(value, tuple)
            else f"[{', '.join(items)}]"
        )
    if kind.__repr__ is object.__repr__ and hasattr(value, "__dict__"):
        fields = ", ".join(f"{name}={plain(item, depth + 1)}" for name, item in value.__dict__.items())
        return f"{kind.__name__}({fields})"
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))


def _number(value: Any, peers: Sequence[Any], chance: Random) -> Any:
    """Values beyond those that the tests use may well be outside what the function is for."""
    low, high = min(peers), max(peers)
    if low == high:
        low, high = (low if 0 <= low <= 1 else low - 1), high + 2
    if kind_of(value) is float:
        return round(chance.uniform(low, high), 2)
    near = value + chance.choice((-2, -1, 1, 2))
    wide = chance.randint(low, min(high, max(low + 20, 2 * abs(value))))
    return min(high, max(low, chance.choice((near, wide, chance.choice(peers)))))


def _sequence(value: Any, peers: Sequence[Any], chance: Random) -> Any:
    items, pool = list(value), [item for peer in peers for item in peer][:300]
    if not pool:
        return value
    lengths = {len(peer) for peer in peers}
    fixed = len(lengths) == 1 and (len(peers) > 2 or kind_of(value) is tuple)
    at, other = chance.randrange(len(items) or 1), chance.randrange(len(items) or 1)
    move = chance.randrange(3 if fixed else 7) if items else 3
    if move == 0:
        items[at], items[other] = items[other], items[at]
    elif move == 1 or (move == 2 and kind_of(value) is str):
        items[at] = chance.choice([peer[at] for peer in peers] if fixed else pool)
    elif move == 2:
        items[at] = varied(items[at], pool, chance)
    elif move == 3:
        items.insert(at + chance.randrange(2), chance.choice(pool))
    elif move == 4:
        del items[at]
    elif move == 5:
        items = items[min(at, other) : max(at, other) + 1]
    else:
        items = items[:at] + list(chance.choice(peers))[other:]
    if len(items) < min(min(lengths), 1 + (len(peers) > 2)):
        return value
    return "".join(items) if kind_of(value) is str else value.__class__(items)


def varied(value: Any, peers: Sequence[Any], chance: Random) -> Any:
    """A value near this one. `peers` are those that were seen in the same place."""
    kind: Any = value.__class__
    peers = [peer for peer in (*peers, value) if peer.__class__ is kind]
    if kind is bool:
        return not value
    if kind in (int, float):
        return _number(value, [peer for peer in peers if math.isfinite(peer)] or [0], chance)
    if kind in (str, list, tuple):
        return _sequence(value, peers, chance)
    if kind is set:
        return set(_sequence(sorted(value, key=plain), [sorted(peer, key=plain) for peer in peers], chance))
    if kind is dict and value:
        key = chance.choice(list(value))
        return {**value, key: varied(value[key], [peer[key] for peer in peers if key in peer], chance)}
    # An object's fields are left alone, since they must agree with each other in ways that we cannot see.
    return chance.choice(peers)


def derived(seeds: Sequence[dict[str, Any]], count: int) -> list[dict[str, Any]]:
    """Arguments for one function, always the same for the same seeds, and the shortest first."""
    chance = Random(0)
    found = {plain(seed): seed for seed in seeds}
    small = [seed for spelling, seed in found.items() if len(spelling) < 400 and seed]
    for _ in range(count * 2 if small else 0):
        arguments = dict(chance.choice(small))
        for _ in range(chance.choice((1, 1, 2, 3))):
            name = chance.choice(list(arguments))
            arguments[name] = varied(arguments[name], [seed[name] for seed in small], chance)
        found.setdefault(plain(arguments), arguments)
        if len(found) >= count + len(seeds):
            break
    return [copy.deepcopy(found[spelling]) for spelling in sorted(found, key=lambda s: (len(s), s))]
