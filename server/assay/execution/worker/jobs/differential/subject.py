"""The function that is compared, and how to call it."""

from __future__ import annotations

import inspect
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property, reduce
from importlib import import_module
from itertools import islice
from types import CoroutineType
from typing import Any

from ..swap import LiveFunction, Unswappable, is_a, module_at

_MOST_ITEMS = 2000


class Yielded:
    """What an iterator gave, and the exception that ended it."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self.items: list[Any] = []
        self.error: Exception | None = None


def holds(root: str, file: object) -> bool:
    return str(file).startswith(root + os.sep) and "site-packages" not in str(file)


@cache
def owns(root: str, kind: type) -> bool:
    """Whether a class is defined in the workspace."""
    return holds(root, getattr(sys.modules.get(kind.__module__), "__file__", ""))


def _nothing() -> None:
    pass


def _import(file: str) -> None:
    folder, name = os.path.split(file[: -len(".py")])
    parts = [] if name == "__init__" else [name]
    while os.path.exists(os.path.join(folder, "__init__.py")):
        folder, package = os.path.split(folder)
        parts.insert(0, package)
    above = [entry for entry in sys.path if entry and (folder + os.sep).startswith(entry + os.sep)]
    if above:  # A package needs no __init__.py.
        parts[:0] = filter(None, folder[len(max(above, key=len)) :].split(os.sep))
    else:
        sys.path.insert(0, folder)
    import_module(".".join(parts))


class LoadedFunction:
    """`unit` is as for a LiveFunction. It also has the old `parameters`, and says whether to call it `decorated`."""

    def __init__(self, root: str, unit: dict[str, Any]) -> None:
        self.root, self._unit = root, unit
        try:
            module_at(root, unit["path"])
        except Unswappable:
            _import(os.path.join(root, *unit["path"].split("/")))
        slot = LiveFunction(root, unit)
        self.module = slot.module
        self.function: Any = slot.function
        *owners, self._name = unit["name"].split(".")
        self.owner: Any = reduce(getattr, owners, self.module)
        self.parameters = list(inspect.signature(self.function, follow_wrapped=False).parameters.values())

    def spread(self, arguments: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        """By position where that is possible, since an edit may have been asked to rename parameters."""
        positional: list[Any] = []
        named: dict[str, Any] = {}
        ours, skipped = [parameter.name for parameter in self.parameters], False
        for index, (name, kind) in enumerate(self._unit["parameters"]):
            if name not in arguments:
                skipped = True
            elif kind == "*":
                positional += arguments[name]
            elif kind == "**":
                named.update(arguments[name])
            elif kind == "keyword" or skipped:
                renamed = name not in ours and len(ours) == len(self._unit["parameters"])
                named[ours[index] if renamed else name] = arguments[name]
            else:
                positional.append(arguments[name])
        return positional, named

    def call(
        self, positional: list[Any], named: dict[str, Any], midway: Callable[[], None] = _nothing
    ) -> Any:
        """Its result, with a coroutine awaited and an iterator run. `midway` is called after the first item."""
        result = self._start(positional, named)
        if is_a(result, CoroutineType):
            result = self._loop.run_until_complete(result)
        if any(result is argument for argument in positional[:1]) and owns(self.root, result.__class__):
            return result  # As from __iter__ or a chained method, where running it would change `self`.
        if hasattr(result.__class__, "__anext__"):
            return self._loop.run_until_complete(_drain_async(result, midway))
        return drain(result, midway) if hasattr(result.__class__, "__next__") else result

    def _start(self, positional: list[Any], named: dict[str, Any]) -> Any:
        if not self._unit["decorated"]:
            return self.function(*positional, **named)
        if self._unit["binding"] == "property":
            return getattr(positional[0], self._name)
        if self._unit["binding"] == "none":
            return getattr(self.owner, self._name)(*positional, **named)
        first, *rest = positional
        owner: Any = (None, first) if self._unit["binding"] == "class" else (first, first.__class__)
        return self.owner.__dict__[self._name].__get__(*owner)(*rest, **named)

    @cached_property
    def _loop(self) -> Any:
        return import_module("asyncio").new_event_loop()

    def abandon_tasks(self) -> None:
        """A coroutine that was cut short must not go on during the next call."""
        if "_loop" in vars(self) and import_module("asyncio").all_tasks(self._loop):
            with suppress(Exception):
                vars(self).pop("_loop").close()


def drain(iterator: Any, midway: Callable[[], None] = _nothing) -> Yielded:
    found = Yielded("iterator")
    try:
        for item in islice(iterator, _MOST_ITEMS):
            found.items.append(item)
            if len(found.items) == 1:
                midway()
    except Exception as error:  # noqa: BLE001 - It is the project's.
        found.error = error
    return found


async def _drain_async(iterator: Any, midway: Callable[[], None]) -> Yielded:
    found = Yielded("async iterator")
    try:
        async for item in iterator:
            found.items.append(item)
            if len(found.items) == 1:
                midway()
            if len(found.items) >= _MOST_ITEMS:
                break
    except Exception as error:  # noqa: BLE001 - It is the project's.
        found.error = error
    return found
