"""Values as JSON, so that Assay can compare them without running any of the project's code.

A value becomes `[kind, content]`. The content is a number for `int` and `float`, text for `atom` and `opaque`,
fields by name for `object` (whose class comes third), and otherwise a list of such values. A result that is a special
kind of dict or tuple has that kind third, and an array its dtype. An object may be marked `partial` after its class.
"""

from __future__ import annotations

import copy
import inspect
import io
import re
from collections import OrderedDict, deque
from collections.abc import Iterator, Mapping, MappingView
from contextlib import suppress
from enum import Enum
from functools import cached_property, partial
from types import BuiltinMethodType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

from ..swap import is_a, kind_of
from .pickling import is_mock
from .subject import Yielded, drain, owns

_MOST_PARTS, _DEEPEST, _LONGEST = 30_000, 60, 200_000
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+| id='\d+'")
_COLLECTIONS: tuple[Any, ...] = (list, tuple, deque, set, frozenset)
_COPYABLE_ITERATORS = ("list_iterator", "tuple_iterator", "range_iterator")
TABLE_PACKAGES = ("numpy", "pandas")
_PROBES: tuple[Any, ...] = (0, 3, -2, "", "a B", [2, 1])


class TooLarge(Exception):
    pass


def steady(text: str) -> str:
    if len(text) > _LONGEST:
        raise TooLarge
    return _ADDRESS.sub("", text)


def fields(value: Any) -> dict[str, Any]:
    kind = kind_of(value)
    held: dict[str, Any] = getattr(value, "__dict__", {})
    found = {k: v for k, v in held.items() if not is_a(getattr(kind, k, None), cached_property)}
    for base in kind.__mro__:
        if "__slots__" in base.__dict__:
            slots = (name for name, slot in base.__dict__.items() if inspect.ismemberdescriptor(slot))
            found.update({name: getattr(value, name) for name in slots if hasattr(value, name)})
    return found


def is_record(value: Any, root: str) -> bool:
    """An object whose fields are all there is to it."""
    kind = kind_of(value)
    plain = not is_a(value, type, Enum, BaseException, str, bytes, int, float, tuple)
    return kind is SimpleNamespace or (plain and owns(root, kind))


def _flavour(value: Any) -> str | None:
    """What `==` does not show, though a caller will notice: a missing key that raises no error, or named items."""
    kind = kind_of(value)
    if is_a(value, tuple) and hasattr(kind, "_fields"):
        return f"{kind.__name__}[{', '.join(kind._fields)}]"
    return kind.__name__ if is_a(value, Mapping) and kind not in (dict, OrderedDict) else None


class Serializer:
    """Serializes one value. With `use`, iterators are run and functions are tried, as suits a result."""

    def __init__(self, root: str, use: bool = False) -> None:
        self._root, self._use = root, use
        self._left = _MOST_PARTS
        self._path: list[int] = []
        self.mutable: dict[int, object] = {}
        """Held, so that no other object takes one's id."""
        self.repeats = False
        """Whether one mutable object is in two places."""

    def serialize(self, value: Any) -> list[Any]:
        self._left -= 1
        if self._left < 0:
            raise TooLarge
        kind = kind_of(value)
        if kind is int:
            return ["int", value] if value.bit_length() < 1000 else ["atom", steady(hex(value))]
        if kind is float:
            return ["float", value]
        if value is None or kind in (str, bool, bytes):
            return ["atom", steady(repr(value))]
        if id(value) in self._path or len(self._path) > _DEEPEST:
            return ["atom", "..."]
        self._path.append(id(value))
        try:
            return self._compound(value)
        finally:
            self._path.pop()

    def _note(self, value: object) -> None:
        self.repeats = self.repeats or id(value) in self.mutable
        self.mutable[id(value)] = value

    def _compound(self, value: Any) -> list[Any]:
        kind = kind_of(value)
        record = is_record(value, self._root)
        fixed = getattr(getattr(kind, "__dataclass_params__", None), "frozen", False)
        if (record and not fixed) or is_a(value, list, dict, set, deque, bytearray):
            self._note(value)
        contents = self._contents(value)
        if contents and not record and self._use and (flavour := _flavour(value)):
            return [*contents, flavour]
        if not record:
            return contents or self._active(value) or self._foreign(value)
        serialized = {name: self.serialize(item) for name, item in fields(value).items()}
        return ["object", {**serialized, "items()": contents} if contents else serialized, kind.__name__]

    def _contents(self, value: Any) -> list[Any] | None:
        if is_a(value, Yielded):
            ending = [["atom", f"<raises {kind_of(value.error).__name__}>"]] if value.error else []
            return [value.kind, [*map(self.serialize, value.items), *ending]]
        if is_a(value, dict) or (is_a(value, Mapping) and not owns(self._root, kind_of(value))):
            pairs = [["pair", [self.serialize(key), self.serialize(item)]] for key, item in value.items()]
            return ["OrderedDict" if is_a(value, OrderedDict) else "dict", pairs]
        for base in _COLLECTIONS:
            if is_a(value, base):
                items = [*map(self.serialize, value)]
                return [base.__name__, sorted(items, key=repr) if base in (set, frozenset) else items]
        return [kind_of(value).__name__, [*map(self.serialize, value)]] if is_a(value, MappingView) else None

    def _active(self, value: Any) -> list[Any] | None:
        """Things that are known by what they do, or by what was done to them."""
        kind = kind_of(value)
        if is_mock(value):
            # The order in which keywords are written means nothing.
            calls = [(name, given, dict(sorted(named.items()))) for name, given, named in value.mock_calls]
            return ["Mock", [*map(self.serialize, calls)]]
        if is_a(value, io.StringIO, io.BytesIO):
            return [kind.__name__, [] if value.closed else [self.serialize(value.getvalue())]]
        if kind.__name__ in _COPYABLE_ITERATORS:
            return self._contents(drain(copy.copy(value)))
        if self._use and hasattr(kind, "__next__"):
            return self._contents(drain(value))
        if self._use and is_a(value, FunctionType, partial) and self._is_made_here(value):
            return self._tried(value)
        if kind is FunctionType:
            cells = zip(value.__code__.co_freevars, value.__closure__ or ())
            return [
                "object",
                {name: self.serialize(cell.cell_contents) for name, cell in cells},
                value.__name__,
            ]
        if kind in (MethodType, BuiltinMethodType) and not is_a(value.__self__, ModuleType):
            return ["object", {"self": self.serialize(value.__self__)}, value.__name__]
        return None

    def _is_made_here(self, function: Any) -> bool:
        return (
            is_a(function, partial)
            or "<" in function.__code__.co_name
            or bool(function.__code__.co_flags & inspect.CO_NESTED)
        )

    def _tried(self, function: Any) -> list[Any]:
        """What a returned function is meant to take is not known, so only its answers count."""
        answers: list[Any] = []
        self._use = False
        for count in (0, 0, 1, 2):
            for probe in _PROBES if count else _PROBES[:1]:
                answers.append(["unknown", ""])
                with suppress(Exception):
                    answer = function(*(copy.copy(probe) for _ in range(count)))
                    if not callable(answer):
                        answers[-1] = Serializer(self._root).serialize(answer)
        self._use = True
        known = any(answer[0] != "unknown" for answer in answers)
        return ["function", answers] if known else ["opaque", "<function>"]

    def _foreign(self, value: Any) -> list[Any]:
        kind = kind_of(value)
        if is_table(value):
            return self._table(value)
        text = steady(repr(value))
        if not text.startswith("<") or is_a(value, Enum, type, ModuleType, re.Match):
            return ["atom", text]
        simple = {name: self.serialize(item) for name, item in _simple_fields(value)}
        return ["object", simple, kind.__name__] if simple else ["opaque", f"<{kind.__name__}>"]

    def _table(self, value: Any) -> list[Any]:
        """Its repr leaves out the middle, and rounds."""
        name = kind_of(value).__name__
        if name == "ndarray":
            return ["array", [self.serialize(value.tolist())], value.dtype.name]
        if not hasattr(kind_of(value), "to_csv"):
            return self.serialize(value.tolist())
        parts = {"index": value.index.tolist(), "index_names": list(value.index.names)}
        if value.ndim == 1:
            parts.update(name=value.name, dtype=str(value.dtype), values=value.tolist())
        else:
            parts.update(
                columns=[(label, str(cells.dtype), cells.tolist()) for label, cells in value.items()]
            )
        return ["object", {part: self.serialize(item) for part, item in parts.items()}, name]


def is_table(value: Any) -> bool:
    """An array or a number of NumPy, or an index, a series or a data frame of pandas."""
    kind = kind_of(value)
    return kind.__module__.partition(".")[0] in TABLE_PACKAGES and (
        hasattr(kind, "tolist") or hasattr(kind, "to_csv")
    )


def _simple_fields(value: Any) -> Iterator[tuple[str, Any]]:
    """Following the others would lead through the whole of a library."""
    for name, item in fields(value).items():
        if name[0] != "_" and (item is None or kind_of(item) in (str, bytes, int, float, bool)):
            yield name, item
