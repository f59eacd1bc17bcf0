"""The order of a dict's keys counts, except where the old code took it from a set.

Where a set orders some of the keys, the order of all is ignored. A set that is walked by `pop()` or inside a library
is not noticed, so a change to that order counts as a difference.
"""

from collections.abc import Callable, Iterable
from typing import Any, cast

from assay.testing.differential.formatting import Serialized
from assay.testing.differential.versions import Seen

Where = tuple[str, ...]
"""The way to a dict: names of fields, and a mark for each dict on the way. Items of one collection share it."""

_UNNAMED = ("calls", "given", "leaves", "midway")
"""An argument is the same dict before a call and after it."""


def _mapped(node: Any, where: Where, change: Callable[[Where, list[Serialized]], list[Serialized]]) -> Any:
    if isinstance(node, dict):
        return {
            name: _mapped(part, where if name in _UNNAMED else (*where, name), change)
            for name, part in cast("dict[str, Any]", node).items()
        }
    if not isinstance(node, list):
        return node
    parts = cast("list[Any]", node)
    if len(parts) > 1 and parts[0] == "dict" and isinstance(parts[1], list):
        return ["dict", change(where, _mapped(parts[1], (*where, "{}"), change)), *parts[2:]]
    return [_mapped(part, where, change) for part in parts]


def settled(seen: Any, loose: Callable[[Where], bool]) -> Any:
    """With the keys sorted wherever their order is loose."""
    return _mapped(seen, (), lambda where, pairs: sorted(pairs, key=repr) if loose(where) else pairs)


def _orders(seen: Seen) -> set[tuple[Where, tuple[str, ...]]]:
    found: set[tuple[Where, tuple[str, ...]]] = set()

    def note(where: Where, pairs: list[Serialized]) -> list[Serialized]:
        found.add((where, tuple(repr(pair[1][0]) for pair in pairs)))
        return pairs

    _mapped(seen, (), note)
    return found


def loose_places(runs: Iterable[tuple[Seen, Seen]]) -> frozenset[Where]:
    """Each run is of the old code on one input: as it is, and with its sets shuffled."""
    found: set[Where] = set()
    for plain, shuffled in runs:
        usual = _orders(plain)
        same_keys = {(where, frozenset(keys)) for where, keys in usual}
        found |= {where for where, keys in _orders(shuffled) - usual if (where, frozenset(keys)) in same_keys}
    return frozenset(found)
