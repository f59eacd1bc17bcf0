"""Serialized values, written as Python would write them."""

from collections.abc import Iterable, Iterator, Mapping
from os.path import commonprefix
from typing import Any

from assay.testing.differential.versions import Seen

Serialized = list[Any]
"""See `execution.worker.jobs.differential.serialize`."""

_SHOWN = 160
_BRACKETS = {"list": "[{}]", "dict": "{{{}}}", "iterator": "iter([{}])"}


def format_value(value: Serialized) -> str:
    kind, content = value[:2]
    if kind in ("int", "float", "atom", "opaque", "unknown"):
        return str(content)
    if kind == "object":
        # A group of fields has no name of its own.
        fields = ", ".join(f"{name}={format_value(part)}".removeprefix("=") for name, part in content.items())
        return f"{value[2]}({fields})" if value[2] else fields
    if kind == "pair":
        return ": ".join(map(format_value, content))
    if kind == "function":
        return f"<a function that gave {', '.join(filter(None, map(format_value, content)))} when tried>"
    if len(value) > 2:
        return f"{value[2]}({format_value(value[:2])})"
    items = ", ".join(map(format_value, content))
    if kind == "tuple":
        return f"({items},)" if len(content) == 1 else f"({items})"
    if kind == "set":
        return f"{{{items}}}" if items else "set()"
    return _BRACKETS.get(kind, f"{kind}([{{}}])").format(items)


def short(text: str, start: int = 0) -> str:
    shown = text[start : start + _SHOWN]
    shown = f"...{shown}" if start else shown
    return f"{shown}..." if len(text) > start + _SHOWN else shown


def contrasted(old: str, new: str) -> tuple[str, str]:
    """Both, cut down to where they differ."""
    alike = len(commonprefix([old, new]))
    start = alike - _SHOWN // 4 if alike > _SHOWN * 3 // 4 else 0
    return short(old, start), short(new, start)


def format_call(unit: Mapping[str, Any], seen: Seen) -> str:
    given: dict[str, Serialized] = seen["given"]
    parts: list[str] = []
    skipped = False
    for name, kind in unit["parameters"]:
        if name not in given:
            skipped = True
        elif kind in ("*", "**"):
            parts += [kind + short(format_value(given[name]))] if given[name][1] else []
        else:
            value = short(format_value(given[name]))
            parts.append(f"{name}={value}" if skipped or kind == "keyword" else value)
    name = unit["name"]
    if unit["binding"] != "none" and parts:
        receiver = parts.pop(0)
        name = name if unit["binding"] == "class" else f"{receiver}.{name.rpartition('.')[2]}"
    call = name if unit["binding"] == "property" else f"{name}({', '.join(parts)})"
    files = [f"{path.rpartition('/')[2]} holds {short(text)}" for path, text in seen["files"].items()]
    return f"{call}, where {' and '.join(files[:3])}" if files else call


def numbers_in(values: Iterable[Serialized], kinds: tuple[str, ...] = ("int", "float")) -> Iterator[float]:
    for kind, content, *_ in values:
        if kind in kinds:
            yield content
        elif not isinstance(content, str | int | float):
            yield from numbers_in(content.values() if kind == "object" else content, kinds)


def size(seen: Seen) -> tuple[int, float]:
    """Shorter to write, and then nearer to zero."""
    given = seen["given"].values()
    length = sum(map(len, [*map(format_value, given), *seen["files"].values()]))
    return length, sum(map(abs, numbers_in(given)), 0.0)
