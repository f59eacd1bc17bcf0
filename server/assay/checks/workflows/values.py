"""The values of GitHub's expressions: their conversions, comparisons and built-in functions."""

import json
import math
import re
from collections.abc import Callable
from typing import TypeAlias

Value: TypeAlias = "None | bool | int | float | str | list[Value] | dict[str, Value]"

NUMBER = r"[-+]?(?:0x[0-9a-fA-F]+|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)"


class UnsupportedError(Exception):
    """A part of a workflow that cannot be run here. The message is a phrase that says why."""


def truthy(value: Value) -> bool:
    return isinstance(value, list | dict) or (
        bool(value) and not (isinstance(value, float) and math.isnan(value))
    )


def as_text(value: Value) -> str:
    match value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case float():
            return f"{value:.15g}"
        case list() | dict():
            return "Array" if isinstance(value, list) else "Object"
        case _:
            return str(value)


def as_number(value: Value) -> float:
    if isinstance(value, list | dict):
        return math.nan
    if not isinstance(value, str):
        return float(value or 0)
    if not re.fullmatch(NUMBER, text := value.strip() or "0"):
        return math.nan
    try:
        return float.fromhex(text) if "x" in text else float(text)
    except OverflowError:
        return math.inf


def order(left: Value, right: Value) -> float:
    """Negative, zero or positive; NaN where there is no order. Unlike types are compared as numbers."""
    if isinstance(left, str) and isinstance(right, str):
        if left.upper() == right.upper():
            return 0
        return 1 if left.upper() > right.upper() else -1
    return 0 if left is right else as_number(left) - as_number(right)


def member(value: Value, key: Value) -> Value:
    if isinstance(value, dict):
        name = as_text(key).lower()
        return next((item for known, item in value.items() if known.lower() == name), None)
    if isinstance(value, list) and 0 <= (index := as_number(key)) < len(value):
        return value[int(index)]
    return None


def _contains(whole: Value, part: Value) -> Value:
    if isinstance(whole, list):
        return any(order(item, part) == 0 for item in whole)
    return not isinstance(whole, dict) and as_text(part).lower() in as_text(whole).lower()


def _starts_with(whole: Value, part: Value) -> Value:
    return as_text(whole).lower().startswith(as_text(part).lower())


def _ends_with(whole: Value, part: Value) -> Value:
    return as_text(whole).lower().endswith(as_text(part).lower())


def _format(template: Value, *values: Value) -> Value:
    def filled(found: re.Match[str]) -> str:
        return as_text(values[int(found[1])]) if found[1] else found[0][0]

    return re.sub(r"\{\{|\}\}|\{(\d+)\}", filled, as_text(template))


def _join(items: Value, separator: Value = ",") -> Value:
    return as_text(separator).join(map(as_text, items)) if isinstance(items, list) else as_text(items)


def _to_json(value: Value) -> Value:
    return json.dumps(value, indent=2, ensure_ascii=False)


def _from_json(text: Value) -> Value:
    return json.loads(as_text(text))


def _case(*parts: Value) -> Value:
    """Pairs of a condition and a value, and then the default."""
    conditions = parts[:-1:2]
    if len(parts) < 3 or len(parts) % 2 == 0 or not all(isinstance(one, bool) for one in conditions):
        raise ValueError
    return next((value for holds, value in zip(conditions, parts[1::2], strict=True) if holds), parts[-1])


FUNCTIONS: dict[str, Callable[..., Value]] = {
    "case": _case,
    "contains": _contains,
    "startswith": _starts_with,
    "endswith": _ends_with,
    "format": _format,
    "join": _join,
    "tojson": _to_json,
    "fromjson": _from_json,
}
