"""Noticing that a test left something behind, through which it could bear on a later one."""

from __future__ import annotations

import os
import random
import sys
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from gc import get_referents
from operator import is_
from types import BuiltinFunctionType, CodeType, FrameType, FunctionType, ModuleType
from typing import Any

from . import processes
from .clocks import wall_time

_FREE_SECONDS, _SHARE = 0.25, 0.04
"""What looking may cost: so much, and then this share of the tests' own time."""
_INERT = frozenset(
    {int, float, complex, str, bytes, bool, type(None), range, CodeType, FrameType, BuiltinFunctionType}
)
_MACHINERY = frozenset(
    {"_pytest", "pluggy", "logging", "typing", "_abc", "re", "importlib", "_frozen_importlib", "pathlib"}
    | {"_frozen_importlib_external", "__future__", "hypothesis", "coverage", __package__}
)
"""Their objects change by themselves, or only to remember what they would work out again."""
_BOOKKEEPING = frozenset(
    {"__warningregistry__", "__slotnames__", "__annotations__", "__builtins__", "__spec__", "__loader__"}
    | {"pytestmark", "_classSetupFailed", "_class_cleanups", "tearDown_exceptions", "_"}
)
_GAUGES: dict[str, Callable[[Any], object]] = {
    "bytearray": bytes,
    "array": bytes,
    "count": repr,
    "ndarray": lambda array: array.flat[:10_000].tobytes(),
    "StringIO": lambda stream: stream.getvalue(),
    "BytesIO": lambda stream: stream.getvalue(),
    "Connection": lambda database: database.total_changes,
    "ContextVar": lambda variable: id(variable.get(None)),
    "list_iterator": lambda iterator: iterator.__length_hint__(),
    "range_iterator": lambda iterator: iterator.__length_hint__(),
}
"""For objects that hold their state where the garbage collector does not look."""
_CACHE = type(cache(len))
_stat, _getcwd, _environ = os.stat, os.getcwd, os.environ


def _same(these: list[Any], those: list[Any]) -> bool:
    return len(these) == len(those) and all(map(is_, these, those))


def _contents(value: Any) -> list[Any]:
    if type(value) is not dict:
        return get_referents(value)
    entries: list[tuple[Any, Any]] = list(value.items())  # pyright: ignore[reportUnknownArgumentType]
    # A submodule that a test imports is no state, and neither is what Python and the runners note.
    kept = (e for e in entries if type(e[1]) is not ModuleType)
    return [part for e in kept if not (type(e[0]) is str and e[0] in _BOOKKEEPING) for part in e]


def _measure(gauge: Callable[[Any], object], value: object) -> object:
    with suppress(Exception):  # It is closed, gone, or only has that name.
        return gauge(value)
    return None


def _use_of_cache(cache: Any) -> object:
    return cache.cache_info(), [*map(id, get_referents(cache))]


def _seeded_state(generator: random.Random) -> object:
    """Until something seeds it, its numbers are chance whichever tests came before."""
    return processes.is_seeded() and generator.getstate()


def _stamp(file: str) -> object:
    status = _stat(file)
    return status.st_size, status.st_mtime_ns


def _process(_: object) -> object:
    variables = {name: value for name, value in _environ.items() if name != "PYTEST_CURRENT_TEST"}
    decimal, logging = sys.modules.get("decimal"), sys.modules.get("logging")
    context = decimal and decimal.getcontext()
    rounding = (context.prec, context.rounding) if context else (28, "ROUND_HALF_EVEN")
    disabled = logging.root.manager.disable if logging else 0
    return variables, _getcwd(), list(sys.path), sys.getrecursionlimit(), rounding, disabled


class Leftovers:
    """Everything mutable that the workspace's modules and shared fixtures lead to, and files that tests wrote."""

    def __init__(self, root: str) -> None:
        self._root, self._spent = root + os.sep, 0.0
        self._known: dict[int, object] = {}
        self._modules: set[str] = set()
        self._own: set[str] = set()
        self._cells: list[object] = []
        self._contents: list[list[Any]] = []
        self._gauged: list[tuple[Callable[[Any], object], object]] = [(_process, None)]
        self._readings: list[object] = [_measure(_process, None)]
        self._files: set[str] = set()
        self._shared: list[tuple[str, Callable[[Any], object], object]] = []
        """State that cannot be read without changing it, so that its readers are known: caches, and `random`."""
        self._uses: list[object] = []
        self._share(generator := vars(random)["_inst"], "random", _seeded_state)
        self._known[id(generator)] = generator
        self._add_modules()
        self._referents = get_referents(*self._cells)
        self.touched()
        self._began, self._spent = wall_time(), 0.0

    def _share(self, value: object, name: str, gauge: Callable[[Any], object]) -> None:
        self._shared.append((name, gauge, value))
        self._uses.append(None)

    def touched(self) -> list[str]:
        """The names of the shared state that was used since the last answer."""
        began, before = wall_time(), self._uses
        self._uses = [_measure(gauge, value) for _, gauge, value in self._shared]
        self._spent += wall_time() - began
        return sorted({entry[0] for entry, was, now in zip(self._shared, before, self._uses) if was != now})

    def _add_modules(self) -> bool:
        """Returns whether any were new. What became of their state since their import has gone unseen."""
        spaces: list[object] = []
        for name in sys.modules.keys() - self._modules:
            self._modules.add(name)
            with suppress(AttributeError, KeyError):  # A lazy module must not be woken.
                space = object.__getattribute__(sys.modules[name], "__dict__")
                file = str(space["__file__"])
                if file.startswith(self._root) and "site-packages" not in file:
                    self._own.add(name)
                    spaces.append(space)
        self.add(spaces)
        return bool(spaces)

    def add(self, values: Iterable[object]) -> None:
        pending = deque(values)
        while pending:
            value = pending.popleft()
            if type(value) not in _INERT and id(value) not in self._known:
                self._known[id(value)] = value
                pending.extend(self._enter(value))

    def _enter(self, value: Any) -> Iterable[object]:
        kind: type = type(value)  # pyright: ignore[reportUnknownVariableType]
        if kind is FunctionType:
            own = value.__globals__.get("__name__") in self._own
            parts = (value.__defaults__, value.__kwdefaults__, value.__dict__) if own else ()
            return (value.__closure__, *parts)
        if issubclass(kind, type):
            space = vars(type)["__dict__"].__get__(value)
            return get_referents(space) if str(space.get("__module__")) in self._own else ()
        if issubclass(kind, ModuleType) or str(kind.__module__).partition(".")[0] in _MACHINERY:
            return ()
        if kind in (tuple, frozenset):
            return value
        if kind is _CACHE:
            about: dict[str, object] = value.__dict__
            self._share(value, f"{about.get('__module__')}.{about.get('__qualname__')}", _use_of_cache)
            return (about,)
        if kind is random.Random:
            self._share(value, "random.Random", random.Random.getstate)
            return ()
        if gauge := _GAUGES.get(kind.__name__):
            self._gauged.append((gauge, value))
            self._readings.append(_measure(gauge, value))
        with suppress(Exception):  # Asking for it first makes it, which would later look like a change.
            object.__getattribute__(value, "__dict__")
        self._cells.append(value)
        self._contents.append(_contents(value))
        return self._contents[-1]

    def wrote(self, files: Iterable[str]) -> None:
        for file in files:
            if file not in self._files and _measure(_stamp, file):
                self._files.add(file)
                self._gauged.append((_stamp, file))
                self._readings.append(None)

    def _look(self) -> bool:
        readings = [_measure(gauge, value) for gauge, value in self._gauged]
        changed, self._readings = readings != self._readings, readings
        # One call into C settles nearly every test.
        if not _same(get_referents(*self._cells), self._referents):
            now = [*map(_contents, self._cells)]
            differing = [new for new, old in zip(now, self._contents) if not _same(new, old)]
            changed, self._contents = changed or bool(differing), now
            self.add(value for contents in differing for value in contents)
        changed = self._add_modules() or changed
        self._referents = get_referents(*self._cells)
        return changed

    def check(self, last: bool) -> bool | None:
        """Whether anything changed since the last answer. None if there is no time to look after this test."""
        began = wall_time()
        if not last and self._spent > _FREE_SECONDS + _SHARE * (began - self._began):
            return None
        try:
            return self._look()
        except Exception:  # noqa: BLE001 - A thread of the test may be changing things still.
            return True
        finally:
            self._spent += wall_time() - began
