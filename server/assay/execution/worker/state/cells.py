"""Which changes in the heap are state, and what to call them.

A *cell* is one place that holds state: a variable, an attribute, a key of a dictionary, a list, a native object or a
file. Its name is a digest of the path that leads to it, so that two runs can be compared while no value leaves the
worker.
"""

from __future__ import annotations

import os
import random
import sys
from collections.abc import Iterator
from gc import get_referents
from types import FunctionType, ModuleType
from typing import Any

from .. import processes
from ..frameworks.django_state import is_set_up_by_django, is_unset
from .chunks import ABSENT, WHOLE, HeapChange, identity, reading_of, value_at
from .fingerprint import definitions_in, fingerprint, is_runners, is_unset_logger, name_of, own_dict
from .heap import CACHE, Heap, Root, is_generator

_MOST_HOLDERS = 3000
_MOST_KEYS = 40
"""If more keys of one dictionary have changed, it counts as a single cell."""

_CURRENT_TEST = vars(os.environ)["encodekey"]("PYTEST_CURRENT_TEST")

Cells = dict[str, dict[str, Any]]
"""By name: the `title` for messages, the `owners` through which code reaches it, its `digest` and its `kind`."""


def unknown(title: str) -> Cells:
    return {f"{title}/": {"title": title, "owners": ["process"], "digest": None, "kind": "value"}}


class HeapPlace:
    """Every way from a root to one object, found by going from holder to holder."""

    def __init__(self, heap: Heap, start: object, key: object) -> None:
        self.owners: set[str] = set()
        self._heap = heap
        self._paths: list[tuple[int, str, str]] = []
        first = f".{key}" if id(start) in heap.namespaces else ""
        pending, seen = [(start, first, key)], {id(start)}
        for held, path, last_key in pending:
            if len(pending) > _MOST_HOLDERS:
                self.owners.add("process")
                break
            if id(held) in heap.roots:
                self._reach(*heap.roots[id(held)], path, last_key)
                continue
            if type(held) is FunctionType:
                self._enter_function(held)
            for holder in {id(one): one for one in heap.holders.get(id(held), ())}.values():
                if id(holder) not in seen or id(holder) in heap.roots:
                    steps = [(holder, step + path, name) for step, name in self._steps(holder, held)]
                    seen.update([id(holder)] if steps else [])
                    pending += steps if id(holder) in heap.roots else steps[:1]

    def _enter_function(self, function: FunctionType) -> None:
        """A function reads its own closure and defaults, whoever calls it and by whatever name."""
        if path := self._heap.paths.of(function.__code__.co_filename):
            self.owners.add(f"call {function.__code__.co_firstlineno} {path}")

    def _steps(self, holder: Any, held: object) -> Iterator[tuple[str, object]]:
        """How the holder holds the object. There is no step if it has let go."""
        if issubclass(type(holder), dict) and own_dict(holder) is not held:  # pyright: ignore[reportUnknownArgumentType]
            is_namespace = id(holder) in self._heap.namespaces
            entries: list[Any] = list(dict.items(holder))  # pyright: ignore[reportUnknownArgumentType, reportUnknownMemberType]
            for key in [key for key, value in entries if value is held or key is held][:10]:
                yield f".{key}" if is_namespace else f"[{fingerprint(key)}]", key
        elif own_dict(holder) is held:
            yield "", None
        elif places := [n for n, value in enumerate(get_referents(holder)) if value is held]:
            yield "[]" if type(holder) is not tuple else f"[{places[0]}]", None

    def _reach(self, order: int, root: Root, path: str, key: object) -> None:
        name = root.name or str(key)
        kind, _, file = root.owner.partition(" ")
        self.owners.add(f"global {name} {file}" if kind == "global" else root.owner)
        if kind == "global" and root.name and type(key) is str:
            self.owners.add(f"member {key} {name} {file}")
        self._paths.append((order, root.title + path, f"{root.title}.{key}"))

    @property
    def names(self) -> tuple[str, str] | None:
        """The path by the root that was met first, and its title. None if nothing leads to the object any more."""
        return min(self._paths)[1:] if self._paths else None


def cells_of(heap: Heap, changes: list[HeapChange], at_import: bool) -> Iterator[tuple[str, dict[str, Any]]]:
    """`changes` are all of one holder. With `at_import`, each cell also says what it `holds`."""
    if not changes:
        return
    holder: object = changes[0].holder
    place = None
    is_namespace = id(holder) in heap.namespaces
    if len(changes) > _MOST_KEYS and not is_namespace:
        changes = [HeapChange(holder, WHOLE, None)]
    for _, key, old in changes:
        if is_namespace or place is None:
            place = HeapPlace(heap, holder, key)
        if place.names is None or _only_remembers(place, holder, old):
            continue
        path, title = place.names
        value = holder if key is WHOLE else value_at(holder, key)
        container, entry = path, ""
        if key is not WHOLE and not is_namespace:
            entry = fingerprint(key)
        elif key is not WHOLE and (family := _family(heap, holder, key, old)):
            container, entry = family, fingerprint(path)
        is_new = entry and (old is ABSENT or (old is None and is_namespace))
        digest = _digest_of(key, value)
        draws = [f"draws {name_of(type(holder))}"] if any(holder is one for one in heap.generators) else []
        cell: dict[str, Any] = {"title": title, "owners": sorted([*place.owners, *draws]), "digest": digest}
        if at_import:
            cell["holds"] = _own_definitions(heap, [key, value])
        yield (
            f"{fingerprint(container)}/{entry}",
            {**cell, "kind": "added" if is_new else _kind_of(holder)},
        )


def _own_definitions(heap: Heap, value: object) -> list[str]:
    found = ((name.partition(".")[0], heap.owner_of(module) or "") for module, name in definitions_in(value))
    return [f"{name} {owner.removeprefix('global ')}" for name, owner in found if owner.startswith("global ")]


def _family(heap: Heap, space: object, key: object, old: object) -> str | None:
    """What an attribute is one of: those of its name on all instances of a class, or a module's new names.

    An attribute that is filled in on first use, on many objects, is a cache just as a dictionary is.
    """
    if id(space) in heap.roots:
        root = heap.roots[id(space)][1]
        return root.title if root.name is None and old is ABSENT else None
    instance: object = heap.holders[id(space)][0]
    return f"{name_of(type(instance))}.{key}"


def _only_remembers(place: HeapPlace, holder: object, old: object) -> bool:
    """A counter or a self-filling table of the standard library, or a lazy object that Django has set up."""
    if type(holder).__name__ == "count" or type(vars(type(holder)).get("__missing__")) is FunctionType:
        return place.owners == {"process"}
    return is_unset(old) and (place.owners == {"library"} or is_set_up_by_django(holder))


def _digest_of(key: object, value: object) -> str | None:
    if value is ABSENT:
        return "absent"
    is_pid = type(key) is str and "pid" in key.lower() and type(value) is int and value == os.getpid()
    return "pid" if is_pid else fingerprint(value)


def _kind_of(holder: object) -> str:
    if type(holder) is CACHE:
        return "cache"
    return "generator" if is_generator(holder) else "value"


def _without_the_runners(held: list[object]) -> list[object]:
    """The test runner and its plugins put callbacks of their own into lists such as `gc.callbacks`."""
    return [one for one in held if not (type(one) is FunctionType and is_runners(str(one.__module__)))]


def is_real(change: HeapChange) -> bool:
    """An import is no change of state, and neither is a value that was put back or replaced by an equal one."""
    holder, key, old = change
    if holder is vars(random)["_inst"] and not processes.is_seeded():
        return False  # Its numbers are chance, whichever tests came before.
    before: object
    if key is WHOLE:
        if type(old) is not list:
            return old != reading_of(holder)
        before, after = (_without_the_runners(held) for held in (change.old, get_referents(holder)))
    else:
        before, after = old, value_at(holder, key)
        if before is after or identity(key) == _CURRENT_TEST:
            return False
        if before is ABSENT and issubclass(type(after), ModuleType):
            return holder is sys.modules and (own_dict(after) or {}).get("__spec__") is None
        is_logger = is_unset_logger(after) or is_unset_logger(key)  # Loggers list their children as keys.
        if is_logger and (before is ABSENT or is_unset_logger(before)):
            return False
        if before is ABSENT or after is ABSENT:
            return True
    return (digest := fingerprint(before)) is None or digest != fingerprint(after)
