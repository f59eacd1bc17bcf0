"""The variables of a module and its classes: seeing a call change them, and putting them back."""

from __future__ import annotations

import pickle
import re
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import suppress
from enum import Enum
from types import ModuleType
from typing import Any

from ..swap import is_a
from .pickling import frozen
from .serialize import Serializer, is_record
from .subject import LoadedFunction, holds, owns

_LARGEST = 50_000
_CACHE = re.compile(r"(?i)cache|memo(?!ry)")
_GONE = object()


def _holders(subject: LoadedFunction) -> Iterator[tuple[str, Any]]:
    yield "", subject.module
    for name, value in list(vars(subject.module).items()):
        own_class = is_a(value, type) and owns(subject.root, value) and not issubclass(value, Enum)
        if own_class or (is_a(value, ModuleType) and holds(subject.root, value.__dict__.get("__file__"))):
            yield f"{name}.", value


class _Variable:
    def __init__(self, subject: LoadedFunction, holder: Any, name: str) -> None:
        self._subject, self._holder, self._name = subject, holder, name
        self._value = holder.__dict__[name]
        self._mutable = is_a(self._value, list, dict, set, deque) or is_record(self._value, subject.root)
        self._copy = self._frozen()
        self._mutable = self._copy is not None

    def _frozen(self) -> bytes | None:
        with suppress(Exception):
            if self._mutable and len(copy := frozen(self._value, self._subject.module)) <= _LARGEST:
                return copy
        return None

    @property
    def now(self) -> Any:
        return self._holder.__dict__.get(self._name)

    @property
    def before(self) -> Any:
        return self._value if self._copy is None else pickle.loads(self._copy)

    @property
    def touched(self) -> bool:
        return self._holder.__dict__.get(self._name, _GONE) is not self._value or self._frozen() != self._copy

    def restore(self) -> None:
        setattr(self._holder, self._name, self._value)
        if self._copy is None:
            return
        value, saved = self._value, pickle.loads(self._copy)
        if hasattr(value, "__dict__"):
            value.__dict__.clear()
            value.__dict__.update(saved.__dict__)
        if is_a(value, list, deque, set, dict):
            value.clear()
            if is_a(value, list, deque):
                value.extend(saved)
            else:
                value.update(saved)
        self._copy = self._frozen()


class ModuleState:
    def __init__(self, subject: LoadedFunction, names: Collection[str] | None = None) -> None:
        self._subject = subject
        data: Any = (type(None), int, float, str, bytes, tuple, list, dict, set, deque, Enum)
        self._variables = {
            prefix + name: _Variable(subject, holder, name)
            for prefix, holder in _holders(subject)
            for name, value in list(holder.__dict__.items())
            if not name.startswith("__")
            and (names is None or prefix + name in names)
            and (is_a(value, *data) or is_record(value, subject.root))
        }

    @property
    def names(self) -> list[str]:
        """Without caches, whose content is the code's own business."""
        return [name for name in self._variables if not _CACHE.search(name)]

    def changes(self, restore: bool = True) -> dict[str, list[Any]]:
        """Each variable that was touched, serialized before and after."""
        found: dict[str, list[Any]] = {}
        for name, variable in self._variables.items():
            if variable.touched:
                after = Serializer(self._subject.root).serialize(variable.now)
                if restore:
                    variable.restore()
                before = variable.now if restore else variable.before
                found[name] = [Serializer(self._subject.root).serialize(before), after]
        return found

    def restore(self) -> None:
        for variable in self._variables.values():
            if variable.touched:
                variable.restore()
