"""Which changes in the heap are state, and what to call them.

A *cell* is one place that holds state: a variable, an attribute, a key of a dictionary, a list, a native object or a
file. Its name is a digest of the path that leads to it, so that two runs can be compared while no value leaves the
worker.
"""

from __future__ import annotations

import os
import random
import sys
from collections import deque
from collections.abc import Container, Iterator
from gc import get_referents
from operator import is_
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from .. import processes
from ..frameworks.django_state import is_set_up_by_django, is_unset
from ..frameworks.sqlalchemy_state import NO_LISTENERS, is_container_class, is_of_the_schema
from .chunks import ABSENT, WHOLE, HeapChange, Link, identity, link, reading_of, value_at
from .fingerprint import definitions_in, fingerprint, fingerprint_of_the_start
from .heap import CACHE, Heap, is_generator
from .kinds import PLAIN, holds_only_bookkeeping, is_unset_logger, name_of, own_dict, traits_of
from .memos import holds_no_state, is_memo
from .places import HeapPlace

_CONTAINERS, _DEEPEST_CONTAINER = (dict, list, set, tuple, deque), 5
_MOST_KEYS = 40
"""If more keys of one dictionary have changed, it counts as a single cell."""

_CURRENT_TEST = vars(os.environ)["encodekey"]("PYTEST_CURRENT_TEST")

Cells = dict[str, dict[str, Any]]
"""By name: the `title` for messages, the `owners` through which code reaches it, its `digest` and its `kind`."""


def unknown(title: str) -> Cells:
    return {f"{title}/": {"title": title, "owners": ["process"], "digest": None, "kind": "value"}}


class Look(NamedTuple):
    """What the cells of one look have in common."""

    at_import: bool
    """Then each cell also says what it `holds`."""
    replaced: Container[Link]
    """The links that hold another object than at the look before. Their digests cover the new objects behind them."""
    renewed: Container[Link]
    """The links that test after test sets anew."""


def cells_of(heap: Heap, changes: list[HeapChange], look: Look) -> Iterator[tuple[str, dict[str, Any]]]:
    """`changes` are all of one holder."""
    if not changes:
        return
    holder: object = changes[0].holder
    place = None
    is_namespace = id(holder) in heap.namespaces
    if not is_namespace and _fills_a_memo(heap, changes):
        return
    if len(changes) > _MOST_KEYS and not is_namespace:
        changes = [HeapChange(holder, WHOLE, None)]
    for _, key, old in changes:
        if is_namespace or place is None:
            place = HeapPlace(heap, holder, key, look.replaced if heap.is_newcomer(holder) else ())
        if not place.is_reachable or _only_remembers(place, holder, old):
            continue
        path, title = place.names
        value = holder if key is WHOLE else value_at(holder, key)
        container, entry = path, ""
        if key is not WHOLE and not is_namespace:
            entry = fingerprint(key)
        elif key is not WHOLE and (family := _family(heap, holder, key, old)):
            container, entry = family, fingerprint(path)
        is_new = entry and (old is ABSENT or (old is None and is_namespace))
        digest = _digest_of(key, value, look.at_import)
        if digest is None and place.owners == {"library"} and not look.at_import:
            digest = fingerprint_of_the_start(value)  # Such as the data of a locale, loaded on first use.
        draws = [f"draws {name_of(type(holder))}"] if any(holder is one for one in heap.generators) else []
        cell: dict[str, Any] = {"title": title, "owners": sorted([*place.owners, *draws]), "digest": digest}
        if look.at_import:
            cell["holds"] = _own_definitions(heap, [key, value])
        cell["kind"] = "added" if is_new else _kind_of(holder)
        if link(holder, key) in look.renewed:
            cell["kind"] = "renewed"
        yield f"{fingerprint(container)}/{entry}", cell


def _fills_a_memo(heap: Heap, changes: list[HeapChange]) -> bool:
    """The memo must be a library's alone. One that the project can reach may hold what changed code returned."""
    table: object = changes[0].holder
    return (
        all(old is ABSENT and holds_no_state(value_at(table, key)) for _, key, old in changes)
        and HeapPlace(heap, table, changes[0].key).owners == {"library"}
        and is_memo(heap, table)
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


def _digest_of(key: object, value: object, at_import: bool) -> str | None:
    if value is ABSENT:
        return "absent"
    is_pid = type(key) is str and "pid" in key.lower() and type(value) is int and value == os.getpid()
    return "pid" if is_pid else fingerprint(value, at_import)


def _kind_of(holder: object) -> str:
    if type(holder) is CACHE:
        return "cache"
    return "generator" if is_generator(holder) else "value"


def _is_bookkeeping(held: object) -> bool:
    """The test runner and its plugins put callbacks of their own into lists such as `gc.callbacks`.

    SQLAlchemy likewise adds a placeholder for each event that has no listener.
    """
    if type(held) is FunctionType:
        return holds_only_bookkeeping(str(held.__module__))
    return name_of(type(held)) == NO_LISTENERS


def _lies_in_a_schema(heap: Heap, held: object, depth: int = 0) -> bool:
    """Whether it is a part of a schema, or a container that only such parts hold."""
    if id(held) in heap.roots:
        return is_of_the_schema(heap.roots[id(held)][1].title)
    traits = traits_of(type(held))
    if traits.is_schema:
        return True
    is_container = issubclass(traits.kind, _CONTAINERS) or is_container_class(f"{traits.module}.")
    holders = heap.holders.get(id(held), ()) if is_container and depth < _DEEPEST_CONTAINER else ()
    return bool(holders) and all(_lies_in_a_schema(heap, holder, depth + 1) for holder in holders)


def _is_a_setting_of_a_subclass(heap: Heap, change: HeapChange) -> bool:
    """Such as the key of a column type that encrypts. SQLAlchemy's own notes are new attributes, or objects."""
    if id(change.holder) in heap.roots or not any(type(change.old) is kind for kind in PLAIN):
        return False
    instance: object = heap.holders[id(change.holder)][0]
    owner = traits_of(type(instance))
    return owner.is_schema and (heap.owner_of(owner.module) or "").startswith("global")


def is_real(heap: Heap, change: HeapChange, at_import: bool) -> bool:
    """An import is no change of state, and neither is a value that was put back or replaced by an equal one."""
    holder, key, old = change
    if holder is vars(random)["_inst"] and not processes.is_seeded():
        return False  # Its numbers are chance, whichever tests came before.
    if not at_import and _lies_in_a_schema(heap, holder) and not _is_a_setting_of_a_subclass(heap, change):
        return False
    before: object
    if key is WHOLE:
        if type(old) is not list:
            return old != reading_of(holder)
        before, after = (
            [one for one in held if not _is_bookkeeping(one)] for held in (change.old, get_referents(holder))
        )
        if len(before) == len(after) and all(map(is_, before, after)):
            return False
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
    return (digest := fingerprint(before, at_import)) is None or digest != fingerprint(after, at_import)
