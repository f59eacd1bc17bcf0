"""Putting back what one candidate changed, so that the next can run in the same process."""

from __future__ import annotations

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from enum import Enum
from functools import partial
from operator import is_
from types import FunctionType, MethodType, ModuleType
from typing import Any

from .swap import LiveFunction, Patcher, codes_in, is_a, kind_of

_MOST_OBJECTS = 4000
_PLAIN = (int, float, complex, str, bytes, bool, type(None), range)


def _same(these: Any, those: Any) -> bool:
    return len(these) == len(those) and all(map(is_, these, those))


def _keep_items(items: Any) -> Callable[[], None]:
    saved = list(items)
    fill = items.update if is_a(items, set) else items.extend

    def restore() -> None:
        if not _same(items, saved):
            items.clear()
            fill(saved)

    return restore


def _keep_entries(entries: Any) -> Callable[[], None]:
    keys, values = list(entries), list(entries.values())

    def restore() -> None:
        if not (_same(entries.values(), values) and _same(entries, keys)):
            # A submodule that was imported meanwhile stays imported, so its name must stay too.
            modules = [(key, value) for key, value in entries.items() if is_a(value, ModuleType)]
            entries.clear()
            for key, value in (*zip(keys, values), *modules):
                entries[key] = value

    return restore


def _keep_class(kind: type) -> Callable[[], None]:
    entries = vars(kind)
    saved = dict(entries)

    def restore() -> None:
        if not _same(entries.values(), saved.values()):
            for name in entries.keys() - saved.keys():
                type.__delattr__(kind, name)
            for name, value in saved.items():
                if entries.get(name, saved) is not value:
                    type.__setattr__(kind, name, value)

    return restore


class SavedState:
    """The project's mutable values that some functions can reach: globals, classes, defaults, closures, caches."""

    def __init__(self, root: str, used: Iterable[object], nearby: Iterable[ModuleType]) -> None:
        """An edit may start to use anything in the `nearby` modules."""
        self._root = root
        self._seen: dict[int, object] = {}
        self._restorers: list[Callable[[], object]] = []
        self._whole = True
        self._walk(used)
        self.restorable = self._whole
        """False if something that is used, such as an iterator, cannot be put back."""
        self._walk(value for module in nearby for value in self._globals(vars(module), list(vars(module))))
        if chance := sys.modules.get("random"):
            self._restorers.append(partial(chance.seed, 0))

    def restore(self) -> None:
        for restore in self._restorers:
            restore()

    def _walk(self, roots: Iterable[object]) -> None:
        pending = deque(roots)
        while pending and len(self._seen) < _MOST_OBJECTS:
            value = pending.popleft()
            if type(value) not in _PLAIN and id(value) not in self._seen:
                self._seen[id(value)] = value
                pending.extend(self._inside(value))

    def _is_ours(self, names: dict[str, Any]) -> bool:
        file = str(names.get("__file__"))
        return file.startswith(self._root) and f"{os.sep}site-packages{os.sep}" not in file

    def _is_our_class(self, kind: type) -> bool:
        return self._is_ours(getattr(sys.modules.get(str(kind.__module__)), "__dict__", {}))

    def _globals(self, entries: dict[str, Any], names: list[str]) -> Iterator[object]:
        if id(entries) not in self._seen:
            self._seen[id(entries)] = entries
            self._restorers.append(_keep_entries(entries))
        return (entries[name] for name in names if name in entries and not name.startswith("__"))

    def _in_function(self, function: FunctionType) -> Iterator[object]:
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # The cell is empty.
                yield cell.cell_contents
                if self._is_ours(function.__globals__):
                    self._restorers.append(partial(setattr, cell, "cell_contents", cell.cell_contents))
        if not self._is_ours(function.__globals__):
            return
        yield from (*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values())
        if any(not name.startswith(("__", "pytestmark")) for name in vars(function)):
            yield vars(function)
        names = [name for code in codes_in(function.__code__) for name in code.co_names]
        for value in self._globals(function.__globals__, names):
            yield value
            if type(value) is ModuleType and self._is_ours(vars(value)):
                yield from self._globals(vars(value), names)

    def _in_container(self, value: Any) -> Iterable[object]:
        if is_a(value, dict):
            self._restorers.append(_keep_entries(value))
            return list(value.values())
        if is_a(value, list, set, deque, bytearray):
            self._restorers.append(_keep_items(value))
        return list(value)

    def _inside(self, value: Any) -> Iterable[object]:
        kind = kind_of(value)
        if kind is FunctionType:
            return self._in_function(value)
        if is_a(value, dict, list, set, deque, bytearray, tuple, frozenset):
            return self._in_container(value)
        if is_a(value, type):
            if not self._is_our_class(value):
                return ()
            self._restorers.append(_keep_class(value))
            own = (
                v for k, v in value.__dict__.items() if not k.startswith(("__", "pytestmark")) or callable(v)
            )
            return [*value.__bases__, *own]
        if is_a(value, MethodType, staticmethod, classmethod):
            return [value.__func__, getattr(value, "__self__", None)]
        if is_a(value, property):
            return [value.fget, value.fset]
        if hasattr(kind, "cache_clear"):
            self._restorers.append(value.cache_clear)
            return [getattr(value, "__wrapped__", None)]
        return () if is_a(value, ModuleType, Enum) else self._in_instance(value, kind)

    def _in_instance(self, value: Any, kind: type) -> Iterable[object]:
        if self._is_our_class(kind) or kind.__name__ == "SimpleNamespace":
            with suppress(AttributeError):
                return [kind, object.__getattribute__(value, "__dict__")]
            self._whole = self._whole and not getattr(kind, "__slots__", ())
        elif hasattr(kind, "getstate") and hasattr(kind, "setstate"):
            with suppress(NotImplementedError):
                self._restorers.append(partial(value.setstate, value.getstate()))
        elif hasattr(kind, "__next__") or hasattr(kind, "__setitem__"):
            self._whole = False
        return ()


def keep_state(root: str, patcher: Patcher, used: Iterable[object] = ()) -> SavedState:
    """From now on, each patch starts from the present state. `used` is what else may be touched."""
    present = [unit for unit in patcher.units if unit]
    functions = [unit.function for unit in present if isinstance(unit, LiveFunction)]
    state = SavedState(root, [*functions, *used], {unit.module for unit in present})
    patcher.restore_state = state.restore
    return state
