"""A digest of a value that is the same for an equal value in another process.

It goes by structure, and calls no method that is written in Python: that could be the project's code, and do anything.
"""

from __future__ import annotations

import re
import weakref
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from gc import get_referents
from hashlib import blake2b
from itertools import count
from types import BuiltinFunctionType, CodeType, FrameType, FunctionType, ModuleType
from typing import Any

from ..frameworks import django_state, sqlalchemy_state
from ..ownership import is_runner

Gauge = Callable[[Any], object]

PLAIN = frozenset({int, float, complex, str, bytes, bool, type(None), range})
WEAK = (
    weakref.ref,
    weakref.WeakSet,
    weakref.WeakKeyDictionary,
    weakref.WeakValueDictionary,
    *weakref.ProxyTypes,
)
"""What these hold comes and goes with the garbage collector."""

_GAUGES = {**django_state.GAUGES, **sqlalchemy_state.GAUGES}
_WORKER = __name__.partition(".")[0]
_LOGGERS = ("Logger", "PlaceHolder", "Manager")
_AMONG_LOGGERS = ("parent", "manager", "_cache", "loggerMap", "loggerDict", "root")
_MOST_PARTS = 20_000
_SQLITE_HEADER = 100
"""It counts transactions, even those that were rolled back."""
_ADDRESS = re.compile(r"0x[0-9a-fA-F]{6,}")
_NAMED_BY_ADDRESS = re.compile(r"(?<=\w:)\d{14,15}\b|(?<= at )0x[0-9a-fA-F]{6,}")
"""As in `Order:94823749823104` or `<Order at 0x563d>`. It differs between processes."""
_of_frameworks: dict[int, tuple[type, tuple[str | None, Gauge | None]]] = {}
_of_a_schema: dict[int, tuple[type, bool]] = {}
"""Both are by identity, since not every class can be hashed."""
_class_dict, _bases = vars(type)["__dict__"].__get__, vars(type)["__mro__"].__get__


def module_of(kind: type) -> str:
    with suppress(AttributeError):
        name = vars(type)["__module__"].__get__(kind)
        return name if type(name) is str else ""
    return ""


def name_of(kind: type) -> str:
    return vars(type)["__qualname__"].__get__(kind)


def ancestry(kind: type) -> list[str]:
    """The full names of a class and of its bases."""
    return [f"{module_of(base)}.{name_of(base)}" for base in _bases(kind)]


def is_runners(module: str) -> bool:
    """Whether its objects are a test runner's or a framework's own bookkeeping."""
    return module.partition(".")[0] == _WORKER or is_runner(module) or django_state.keeps_only_notes(module)


def known_to_a_framework(kind: type) -> tuple[str | None, Gauge | None]:
    """The only attribute of its instances that holds state, or else how to read them. Most classes have neither."""
    if id(kind) not in _of_frameworks:
        names = ancestry(kind)
        attribute = next(filter(None, map(django_state.STATE_ATTRIBUTES.get, names)), None)
        _of_frameworks[id(kind)] = kind, (attribute, next(filter(None, map(_GAUGES.get, names)), None))
    return _of_frameworks[id(kind)][1]


def is_schema(kind: type) -> bool:
    """Whether its instances describe a database's tables or a statement."""
    if id(kind) not in _of_a_schema:
        _of_a_schema[id(kind)] = kind, sqlalchemy_state.is_schema_class(ancestry(kind))
    return _of_a_schema[id(kind)][1]


def own_dict(value: object) -> dict[Any, Any] | None:
    """An instance's attributes, unless getting them would run a property of a proxy."""
    for kind in type(value).__mro__:
        if (descriptor := _class_dict(kind).get("__dict__")) is not None:
            if type(descriptor).__name__ not in ("getset_descriptor", "member_descriptor"):
                continue
            with suppress(Exception):
                found: Any = descriptor.__get__(value)
                return found if issubclass(type(found), dict) else None  # pyright: ignore[reportUnknownArgumentType]
    return None


def _rows(database: Any) -> object:
    serialize = getattr(database, "serialize", None)  # From Python 3.11.
    return serialize()[_SQLITE_HEADER:] if serialize else database.total_changes


def gauge_for(kind: type) -> Gauge | None:
    """How to read an object whose state is in native memory: as bytes, or as the state that it would pickle."""
    bases = [_class_dict(base) for base in kind.__mro__[:-1]]
    if kind is count:
        return repr
    if kind is bytearray:
        return bytes
    if any("total_changes" in base and "executescript" in base for base in bases):
        return _rows
    is_value = next((base["__hash__"] for base in bases if "__hash__" in base), None) is not None
    is_container = issubclass(kind, (dict, list, set, deque, BaseException))
    if is_value or is_container or any("__call__" in base or "__get__" in base for base in bases):
        return None
    for name in ("tobytes", "getstate", "__getstate__", "__reduce__"):
        for method in (base[name] for base in bases if name in base):
            if type(method) is not FunctionType and callable(method):
                return partial(_without_the_maker, method) if name == "__reduce__" else method
    return None


def _without_the_maker(reduce: Callable[[Any], Any], value: object) -> object:
    """`__reduce__` starts with the function that would make the object again, which is no part of its state."""
    return reduce(value)[1:]


def is_logger(value: object) -> bool:
    return any(module_of(base) == "logging" and name_of(base) in _LOGGERS for base in type(value).__mro__)


def is_unset_logger(value: object) -> bool:
    """A logger comes into being when it is first asked for, and until it is set up it changes nothing."""
    settings = own_dict(value) or {}
    is_set = any(settings.get(name) for name in ("level", "handlers", "filters", "disabled"))
    return is_logger(value) and not is_set and settings.get("propagate", True)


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
        if kind is bytes or kind is str:
            value = _NAMED_BY_ADDRESS.sub("", value) if kind is str and len(value) < 200 else value
            return repr(value) if len(value) < 200 else _digest(value)
        if kind is int:
            return hex(value)
        if type(kind) is type and kind in PLAIN:
            return repr(value)
        self.definitions.add(_definition_of(value, kind))
        if any(known := known_to_a_framework(kind)):
            attribute, gauge = known
            state = gauge(value) if gauge else (own_dict(value) or {}).get(attribute)
            return f"{name_of(kind)}({self.describe(state)})"
        if (name := _name(value, kind)) is not None:
            return name
        if is_schema(kind):
            if self._at_import:
                raise _TooLarge  # Each part of a schema leads to all the others.
            return name_of(kind)
        if id(value) in self._seen:
            return f"@{self._seen[id(value)][0]}"
        if kind is not tuple and kind is not frozenset:  # Whether equal constants are one object is chance.
            self._seen[id(value)] = len(self._seen), value
        return f"{name_of(kind)}({', '.join(self._parts(value, kind))})"

    def _member(self, item: Any) -> str:
        """Of a set, whose order is chance. So what was met in one member counts as unseen in the next."""
        known, text = len(self._seen), self.describe(item)
        while len(self._seen) > known:
            self._seen.popitem()
        return text

    def _parts(self, value: Any, kind: Any) -> list[str]:
        if kind is FunctionType:
            held: list[object] = [value.__closure__, value.__defaults__, value.__dict__]
            return [value.__qualname__, *map(self.describe, held)]
        attributes = own_dict(value)
        if attributes is not None and is_logger(value):  # Each leads to every other, through these.
            attributes = {name: part for name, part in attributes.items() if name not in _AMONG_LOGGERS}
            return [self.describe(attributes)]
        parts = [] if attributes is None else [self.describe(attributes)]
        if issubclass(kind, dict):
            entries: list[Any] = list(dict.items(value))  # pyright: ignore[reportUnknownArgumentType, reportUnknownMemberType]
            return parts + [f"{self.describe(key)}: {self.describe(item)}" for key, item in entries]
        if issubclass(kind, (set, frozenset)):
            return parts + sorted(map(self._member, get_referents(value)))
        if gauge := gauge_for(kind):
            with suppress(TypeError, ValueError, AttributeError, NotImplementedError):
                return [*parts, self.describe(gauge(value))]
        held = [item for item in get_referents(value) if item is not attributes and item is not kind]
        if attributes is not None:  # Python may list an instance's attributes in place of its dictionary.
            listed = set(map(id, attributes.values()))
            held = [item for item in held if id(item) not in listed]
        parts += [self.describe(item) for item in held if not issubclass(type(item), WEAK)]  # pyright: ignore[reportUnknownArgumentType]
        native = next(_class_dict(b)["__repr__"] for b in kind.__mro__ if _has_native_repr(b))
        return parts if held else [*parts, _ADDRESS.sub("", native(value))]


def _definition_of(value: Any, kind: type) -> tuple[str, str]:
    if kind is FunctionType:
        return str(value.__module__), value.__qualname__
    named: Any = value if type in _bases(kind) else kind
    return module_of(named), name_of(named)


def _has_native_repr(kind: type) -> bool:
    method = _class_dict(kind).get("__repr__")
    return method is not None and type(method).__name__ == "wrapper_descriptor"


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
    if kind is CodeType or kind is FrameType or issubclass(kind, WEAK) or is_runners(module_of(kind)):
        return name_of(kind)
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


def definitions_in(value: object) -> set[tuple[str, str]]:
    """What its fingerprint knows only by name. Where the value has no fingerprint, some are left out."""
    describer = _Describer()
    with suppress(Exception):
        describer.describe(value)
    return describer.definitions
