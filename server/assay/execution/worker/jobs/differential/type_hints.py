"""Type hints as JSON shapes, and values from the recipes that Hypothesis makes for those shapes.

Hypothesis has native code, so it stays in Assay's own interpreter. A shape and a recipe are each a list
that starts with its kind.
"""

from __future__ import annotations

import collections
import datetime
import decimal
import inspect
import sys
import typing
from collections import abc
from contextlib import suppress
from enum import Enum
from functools import reduce
from importlib import import_module
from types import SimpleNamespace
from typing import Any

from ..swap import is_a, kind_of
from .subject import LoadedFunction, owns

_DEEPEST = 5
_SCALARS: dict[Any, str] = {
    type(None): "none",
    bool: "bool",
    int: "int",
    float: "float",
    str: "str",
    bytes: "bytes",
    decimal.Decimal: "decimal",
    datetime.date: "date",
    datetime.datetime: "datetime",
    datetime.timedelta: "timedelta",
}
_COLLECTIONS: dict[Any, tuple[str, ...]] = {
    **dict.fromkeys((list, abc.Sequence, abc.MutableSequence, abc.Collection), ("list",)),
    **dict.fromkeys((set, abc.Set, abc.MutableSet), ("set",)),
    tuple: ("tuple",),
    frozenset: ("frozenset",),
    collections.deque: ("deque",),
    abc.Iterable: ("list", "iterator"),
    abc.Iterator: ("iterator",),
}
_BUILDERS: dict[str, Any] = {
    "list": list,
    "set": set,
    "tuple": tuple,
    "frozenset": frozenset,
    "deque": collections.deque,
    "iterator": iter,
    "dict": dict,
}
_READERS: dict[str, Any] = {
    "bytes": bytes.fromhex,
    "decimal": decimal.Decimal,
    "date": datetime.date.fromisoformat,
    "datetime": datetime.datetime.fromisoformat,
    "timedelta": lambda seconds: datetime.timedelta(seconds=seconds),  # pyright: ignore[reportUnknownLambdaType, reportUnknownArgumentType]
}


def resolved(holder: Any) -> dict[str, Any]:
    """Its type hints, each resolved alone, since a name imported only for type checkers would spoil the rest."""
    found: dict[str, Any] = {}
    owners: list[Any] = list(reversed(holder.__mro__)) if is_a(holder, type) else [holder]
    for owner in owners:
        names = getattr(owner, "__globals__", None) or getattr(
            sys.modules.get(getattr(owner, "__module__", "")), "__dict__", {}
        )
        with suppress(Exception):
            for name, hint in getattr(owner, "__annotations__", {}).items():
                with suppress(Exception):
                    found[name] = _resolve(hint, names)
    return found


def _resolve(hint: Any, names: dict[str, Any]) -> Any:
    try:
        return typing.get_type_hints(SimpleNamespace(__annotations__={"it": hint}), names)["it"]
    except TypeError:  # Python 3.9 cannot evaluate `int | None`.
        union: Any = typing.Union  # pyright: ignore[reportDeprecated]
        return union[tuple(eval(part, names) for part in hint.split(" | "))]


def _address(kind: Any) -> str:
    return f"{kind.__module__}:{kind.__qualname__}"


def _at(address: str) -> Any:
    module, _, name = address.partition(":")
    return reduce(getattr, name.split("."), import_module(module))


def shape_of(hint: Any, subject: LoadedFunction, depth: int = 0) -> list[Any] | None:
    """None where values cannot be made."""
    origin: Any = typing.get_origin(hint) or hint
    if depth > _DEEPEST or not is_a(origin, abc.Hashable):
        return None
    if origin in _SCALARS:
        return [_SCALARS[origin]]
    if origin is typing.Literal:
        return _any_of([*map(_literal, typing.get_args(hint))])
    if hasattr(hint, "__supertype__") or kind_of(hint).__name__ == "TypeAliasType":
        return shape_of(getattr(hint, "__supertype__", None) or hint.__value__, subject, depth + 1)
    if kind_of(hint) is typing.TypeVar:
        bounds = hint.__constraints__[:1] or [hint.__bound__ or int]
        return shape_of(bounds[0], subject, depth + 1)
    parts = [shape_of(part, subject, depth + 1) for part in typing.get_args(hint) if part is not ...]
    if origin is typing.Union or getattr(origin, "__name__", "") == "UnionType":  # pyright: ignore[reportDeprecated]
        return _any_of(parts)
    if is_a(origin, type) and (owns(subject.root, origin) or issubclass(origin, Enum)):
        return None if "<" in origin.__qualname__ else _class_shape(origin, subject, depth)
    return _container(origin, parts, ... in typing.get_args(hint)) if parts and all(parts) else None


def _container(origin: Any, parts: list[Any], open_ended: bool) -> list[Any] | None:
    if origin is tuple and not open_ended:
        return ["fixed", parts]
    if origin in (dict, abc.Mapping, abc.MutableMapping):
        return ["many", "dict", ["fixed", parts]]
    return _any_of([["many", kind, parts[0]] for kind in _COLLECTIONS.get(origin, ())])


def _any_of(shapes: list[Any]) -> list[Any] | None:
    return ["union", [*filter(None, shapes)]] if any(shapes) else None


def _literal(value: Any) -> list[Any] | None:
    if is_a(value, Enum):
        return ["just", ["member", _address(kind_of(value)), value.name]]
    return None if is_a(value, bytes) else ["just", ["value", value]]


def _class_shape(kind: Any, subject: LoadedFunction, depth: int) -> list[Any] | None:
    if is_a(kind, kind_of(Enum)):
        return _any_of([*map(_literal, kind)])
    if hasattr(kind, "__required_keys__"):
        hints = resolved(kind)
        required = {name: name in kind.__required_keys__ for name in kind.__annotations__}
    else:
        declared = any(hasattr(kind, mark) for mark in ("__dataclass_fields__", "_fields", "model_fields"))
        hints = resolved(kind if declared else kind.__init__)
        try:
            given = inspect.signature(kind).parameters.values()
        except ValueError:
            return None
        # Private fields must agree with the others in ways that only the class knows.
        named = (p for p in given if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD))
        required = {p.name: p.default is p.empty for p in named if p.name[0] != "_" or p.default is p.empty}
    shapes = {name: shape_of(hints[name], subject, depth + 1) for name in required if name in hints}
    if inspect.isabstract(kind) or any(needed and not shapes.get(name) for name, needed in required.items()):
        return None
    needed = {name: shape for name, shape in shapes.items() if required[name]}
    optional = {name: shape for name, shape in shapes.items() if shape and not required[name]}
    return ["object", _address(kind), needed, optional]


def build(recipe: list[Any]) -> Any:
    kind, content = recipe[:2]
    if kind == "value":
        return content
    if kind == "member":
        return _at(content)[recipe[2]]
    if kind == "object":
        return _at(content)(**{name: build(part) for name, part in recipe[2].items()})
    return _READERS[kind](content) if kind in _READERS else _BUILDERS[kind]([*map(build, content)])
