"""Values that move from run to run, such as the time or a database's next id.

The old version runs before the new one and again after it. Where its two runs differ in a time or a number, the new
version's must lie between them. So `now()` agrees with `now()`, and `now() + timedelta(hours=1)` does not.
A plain number that lies outside may be a duration, which need not grow, so nothing follows from it.
"""

import re
from typing import Any

_MOVING = re.compile(r"(\d{4}-\d\d-\d\d[T ][\d:.]+|datetime\.datetime\([\d, ]+\d|\d+(?:\.\d+)?)")


class UnsteadyError(Exception):
    """The old version's two runs differ in something that does not simply grow."""


def _position(text: str) -> list[float]:
    return [float(number) for number in re.findall(r"\d+(?:\.\d+)?", text)]


def _settled_text(first: str, new: str, second: str) -> str:
    before, ours, after = (_MOVING.split(text) for text in (first, new, second))
    if before[::2] != after[::2]:
        raise UnsteadyError
    if len(ours) == len(before):
        for index in range(1, len(ours), 2):
            low, value, high = (_position(parts[index]) for parts in (before, ours, after))
            if low > high:
                raise UnsteadyError
            if low <= value <= high:
                ours[index] = before[index]
            elif len(low) == 1 and low != high:
                raise UnsteadyError
    return "".join(ours)


def without_drift(first: Any, new: Any, second: Any) -> Any:
    """`new`, with the old version's `first` value wherever it has only drifted. All three are JSON."""
    if first == second:
        return new
    kind: Any = first.__class__
    if second.__class__ is not kind:
        raise UnsteadyError
    if new.__class__ is not kind:
        return new
    if kind is str:
        return _settled_text(first, new, second)
    if kind in (int, float) and first <= new <= second:
        return first
    if kind is list and len(first) == len(second):
        return [*map(without_drift, first, new, second)] if len(new) == len(first) else new
    if kind is dict and first.keys() == second.keys():
        return {k: without_drift(first[k], v, second[k]) if k in first else v for k, v in new.items()}
    raise UnsteadyError
