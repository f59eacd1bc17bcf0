"""A digest of a value that is the same for an equal value in another process.

It goes by structure, and calls no method that is written in Python: that could be the project's code, and do anything.
"""

from __future__ import annotations

import re
from contextlib import suppress
from gc import get_referents
from hashlib import blake2b
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

from ..clocks import is_now_in_nanoseconds, minutes_ahead
from .kinds import PLAIN, WEAK, Traits, module_of, name_of, own_dict, traits_of

_AMONG_LOGGERS = ("parent", "manager", "_cache", "loggerMap", "loggerDict", "root")
_MOST_PARTS, _FIRST_PARTS = 20_000, 2_000
_LONG_TEXT = 200
_LEAST_READING, _LEAST_NANOSECONDS = 100.0, 10**18
"""Of a clock, as a float and as an integer. Smaller numbers are too common to be taken for one."""
_MOST_TRIES = 3
"""After so many instances of one class were too large, as an application object is, the others are not tried."""
_ADDRESS = re.compile(r"0x[0-9a-fA-F]{6,}")
_NAMED_BY_ADDRESS = re.compile(r"(?<=\w:)\d{14,15}\b|(?<= at )0x[0-9a-fA-F]{6,}")
"""As in `Order:94823749823104` or `<Order at 0x563d>`. It differs between processes."""


class _TooLarge(Exception):
    pass


class _Describer:
    def __init__(self, at_import: bool = False) -> None:
        self._left, self._at_import = _MOST_PARTS, at_import
        self._seen: dict[int, tuple[int, object]] = {}
        self.definitions: set[tuple[str, str]] = set()
        """The module and the name of each class and function that it met, and of each instance's class."""

    def describe(self, value: Any) -> str:
        kind: Any = type(value)  # pyright: ignore[reportUnknownVariableType]
        self._left -= 1
        if self._left < 0:
            raise _TooLarge
        if type(kind) is type and kind in PLAIN:
            return _describe_plain(value)
        traits = traits_of(kind)
        self.definitions.add(_definition_of(value, traits))
        if traits.framework_gauge:
            return f"{traits.name}({self.describe(traits.framework_gauge(value))})"
        if traits.state_attribute:
            return f"{traits.name}({self.describe((own_dict(value) or {}).get(traits.state_attribute))})"
        if (name := _name(value, kind)) is not None:
            return name
        if traits.is_schema and self._at_import:
            raise _TooLarge  # Each part of a schema leads to all the others.
        if traits.is_opaque:
            return traits.name
        if traits.is_schema and not traits.is_statement:
            label = (own_dict(value) or {}).get("name")
            return f"{traits.name} {str.__str__(label) if isinstance(label, str) else ''}"
        if id(value) in self._seen:
            return f"@{self._seen[id(value)][0]}"
        if kind is not tuple and kind is not frozenset:  # Whether equal constants are one object is chance.
            self._seen[id(value)] = len(self._seen), value
        return self._describe_parts(value, traits)

    def _describe_parts(self, value: Any, traits: Traits) -> str:
        if traits.times_too_large >= _MOST_TRIES and not self._at_import:
            raise _TooLarge
        left = self._left
        try:
            return f"{traits.name}({', '.join(self._parts(value, traits))})"
        except _TooLarge:
            # The innermost object that has used up most of the parts takes the blame.
            if self._left < 0 and left > _MOST_PARTS / 2 and traits.module != "builtins":
                traits.times_too_large += 1
                self._left = 0
            raise

    def _member(self, item: Any) -> str:
        """Of a set, whose order is chance. So what was met in one member counts as unseen in the next."""
        known, text = len(self._seen), self.describe(item)
        while len(self._seen) > known:
            self._seen.popitem()
        return text

    def _parts(self, value: Any, traits: Traits) -> list[str]:
        kind = traits.kind
        if kind is FunctionType:
            held: list[object] = [value.__closure__, value.__defaults__, value.__dict__]
            return [value.__qualname__, *map(self.describe, held)]
        attributes = own_dict(value)
        if attributes is not None and traits.is_logger:  # Each leads to every other, through these.
            attributes = {name: part for name, part in attributes.items() if name not in _AMONG_LOGGERS}
            return [self.describe(attributes)]
        parts = [] if attributes is None else [self.describe(attributes)]
        if issubclass(kind, dict):
            entries: list[Any] = list(dict.items(value))  # pyright: ignore[reportUnknownArgumentType, reportUnknownMemberType]
            return parts + [f"{self.describe(key)}: {self.describe(item)}" for key, item in entries]
        if issubclass(kind, (set, frozenset)):
            return parts + sorted(map(self._member, get_referents(value)))
        if gauge := traits.native_gauge:
            with suppress(TypeError, ValueError, AttributeError, NotImplementedError):
                return [*parts, self.describe(gauge(value))]
        held = [item for item in get_referents(value) if item is not attributes and item is not kind]
        if attributes is not None:  # Python may list an instance's attributes in place of its dictionary.
            listed = set(map(id, attributes.values()))
            held = [item for item in held if id(item) not in listed]
        parts += [self.describe(item) for item in held if not issubclass(type(item), WEAK)]  # pyright: ignore[reportUnknownArgumentType]
        return parts if held else [*parts, _ADDRESS.sub("", traits.native_repr(value))]


def _describe_plain(value: Any) -> str:
    if type(value) is str and len(value) < _LONG_TEXT:
        return repr(_NAMED_BY_ADDRESS.sub("", value))
    if type(value) in (str, bytes) and len(value) >= _LONG_TEXT:
        return _digest(value)
    if type(value) is float and value > _LEAST_READING and (minutes := minutes_ahead(value)) is not None:
        return f"now + {minutes} min"
    if type(value) is int and value > _LEAST_NANOSECONDS and is_now_in_nanoseconds(value):
        return "now"
    return hex(value) if type(value) is int else repr(value)


def _definition_of(value: Any, traits: Traits) -> tuple[str, str]:
    if traits.kind is FunctionType:
        return str(value.__module__), value.__qualname__
    named = traits_of(value) if issubclass(traits.kind, type) else traits
    return named.module, named.name


def _name(value: Any, kind: Any) -> str | None:
    """For what is known by its name: the selection by names follows any change within it."""
    if issubclass(kind, type):
        return f"{module_of(value)}.{name_of(value)}"
    if issubclass(kind, ModuleType):
        return str((own_dict(value) or {}).get("__name__"))
    if kind is dict and "__spec__" in value and "__name__" in value:
        return str(value["__name__"])  # A module's variables, to which a compiled function leads.
    if kind is FunctionType:
        return None if "<" in value.__qualname__ else f"{value.__module__}.{value.__qualname__}"
    if kind is BuiltinFunctionType:
        return value.__qualname__
    return None


def _digest(data: str | bytes) -> str:
    return blake2b(
        data.encode(errors="replace") if isinstance(data, str) else data, digest_size=6
    ).hexdigest()


def fingerprint(value: object, at_import: bool = False) -> str | None:
    """None if the value is too large or too strange to be compared. A schema counts only `at_import`."""
    try:
        return _digest(_Describer(at_import).describe(value))
    except Exception:  # noqa: BLE001 - Native code may raise anything, and a thread may be changing the value.
        return None


class _DescriberOfTheStart(_Describer):
    def describe(self, value: Any) -> str:
        return super().describe(value) if self._left > _MOST_PARTS - _FIRST_PARTS else ""

    def _describe_parts(self, value: Any, traits: Traits) -> str:
        return f"{traits.name}({', '.join(self._parts(value, traits))})"


def fingerprint_of_the_start(value: object) -> str | None:
    """For a value that is too large. It has the first parts, and the length of each container that it has entered."""
    with suppress(Exception):
        return _digest(_DescriberOfTheStart().describe(value))
    return None


def definitions_in(value: object) -> set[tuple[str, str]]:
    """What its fingerprint knows only by name. Where the value has no fingerprint, some are left out."""
    describer = _Describer(at_import=True)
    with suppress(Exception):
        describer.describe(value)
    return describer.definitions
