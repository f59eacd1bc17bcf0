"""What is known of a class, and so of how to read its instances. None of it calls a method written in Python."""

from __future__ import annotations

import weakref
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import count
from types import CodeType, FrameType, FunctionType
from typing import Any

from ..frameworks import django_state, pydantic_state, sqlalchemy_state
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
_LOGGERS = frozenset({"logging.Logger", "logging.PlaceHolder", "logging.Manager"})
_SQLITE_HEADER = 100
"""It counts transactions, even those that were rolled back."""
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


def holds_only_bookkeeping(module: str) -> bool:
    """Whether its objects are a test runner's or a framework's own bookkeeping."""
    return module.partition(".")[0] == _WORKER or is_runner(module) or django_state.keeps_only_notes(module)


def _rows(database: Any) -> object:
    serialize = getattr(database, "serialize", None)  # From Python 3.11.
    return serialize()[_SQLITE_HEADER:] if serialize else database.total_changes


def _native_gauge(kind: type) -> Gauge | None:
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


class Traits:
    """Worked out once for each class, since a look may meet a million objects."""

    def __init__(self, kind: type) -> None:
        self.kind, self.module, self.name = kind, module_of(kind), name_of(kind)
        names, spaces = ancestry(kind), [_class_dict(base) for base in _bases(kind)]
        self.state_attribute = next(filter(None, map(django_state.STATE_ATTRIBUTES.get, names)), None)
        """The only attribute that holds state, if a framework says so."""
        self.framework_gauge = next(filter(None, map(_GAUGES.get, names)), None)
        self.native_gauge = _native_gauge(kind)
        is_compiled = names[0] in pydantic_state.COMPILED_CLASSES
        self.is_schema = is_compiled or sqlalchemy_state.is_schema_class(names)
        """Its instances describe a model, a database's tables or a statement."""
        self.is_statement = sqlalchemy_state.is_statement_class(names)
        self.is_logger = not _LOGGERS.isdisjoint(names)
        self.is_opaque = (
            is_compiled
            or issubclass(kind, (CodeType, FrameType, *WEAK))
            or holds_only_bookkeeping(self.module)
        )
        """What its instances hold is no state."""
        self.dict_descriptors = _native_members(spaces, "__dict__", "getset_descriptor", "member_descriptor")
        self.native_repr = _native_members(spaces, "__repr__", "wrapper_descriptor")[0]
        self.times_too_large = 0
        """How often an instance has held too much to be given a fingerprint."""


def _native_members(spaces: list[Any], name: str, *sorts: str) -> list[Any]:
    return [space[name] for space in spaces if type(space.get(name)).__name__ in sorts]


_traits: dict[int, Traits] = {}
"""By identity, since not every class can be hashed."""


def traits_of(kind: type) -> Traits:
    if (traits := _traits.get(id(kind))) is None:
        traits = _traits[id(kind)] = Traits(kind)
    return traits


def own_dict(value: object) -> dict[Any, Any] | None:
    """An instance's attributes, unless getting them would run a property of a proxy."""
    for descriptor in traits_of(type(value)).dict_descriptors:
        with suppress(Exception):
            found: Any = descriptor.__get__(value)
            return found if issubclass(type(found), dict) else None  # pyright: ignore[reportUnknownArgumentType]
    return None


def is_unset_logger(value: object) -> bool:
    """A logger comes into being when it is first asked for, and until it is set up it changes nothing."""
    settings = own_dict(value) or {}
    is_set = any(settings.get(name) for name in ("level", "handlers", "filters", "disabled"))
    return traits_of(type(value)).is_logger and not is_set and settings.get("propagate", True)
