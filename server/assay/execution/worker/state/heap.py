"""Remembering what every long-lived object holds, so as to find what a test has changed.

The walk starts from each loaded module and class, whoever wrote it, and from the values of shared fixtures. It goes by
what the garbage collector sees, so it needs to know no library. Each mutable object that it meets is put in a chunk.
"""

from __future__ import annotations

import gc
import sys
from collections import deque
from collections.abc import Generator, Iterable
from contextlib import contextmanager, suppress
from functools import lru_cache
from gc import get_referents
from itertools import islice
from random import Random
from types import (
    BuiltinFunctionType,
    CodeType,
    FrameType,
    FunctionType,
    GeneratorType,
    GetSetDescriptorType,
    MemberDescriptorType,
    MethodDescriptorType,
    ModuleType,
    TracebackType,
    WrapperDescriptorType,
)
from typing import Any, NamedTuple

from ..frameworks.django_state import SET_ANEW
from ..ownership import Paths, is_standard
from .chunks import WHOLE, Chunk, Containers, Dictionaries, HeapChange, Natives, Tables, gauges, value_at
from .kinds import PLAIN, ancestry, holds_only_bookkeeping, module_of, name_of, own_dict, traits_of
from .notes import BOOKKEEPING, SELF_KEEPING, STANDARD_NOTES

CACHE = type(lru_cache(len))
_CHUNK = 128
_HEAP_TYPE, _IMMUTABLE_TYPE = 1 << 9, 1 << 8
_WITHOUT_STATE: tuple[object, ...] = (
    *(object, CodeType, FrameType, TracebackType, BuiltinFunctionType, ModuleType),
    *(MethodDescriptorType, WrapperDescriptorType, GetSetDescriptorType, MemberDescriptorType),
)
_INERT = frozenset[object]((*PLAIN, *_WITHOUT_STATE))


class Root(NamedTuple):
    owner: str
    """`global PATH`, `fixture NAME`, `library` for an installed package, or `process` for the standard library."""
    title: str
    """Its name, which is the same in every process."""
    name: str | None
    """The top-level name that leads to it. None for a module, where each key is such a name."""


def is_generator(value: object) -> bool:
    """Of random numbers."""
    return any(hasattr(type(value), name) for name in ("seed", "random_raw"))


def _has_parts(holder: object) -> bool:
    """What a framework's own gauge reads is all that matters of an object."""
    return traits_of(type(holder)).framework_gauge is None


def _is_being_imported(module: object) -> bool:
    return getattr((own_dict(module) or {}).get("__spec__"), "_initializing", False)


@contextmanager
def _without_collecting() -> Generator[None]:
    """A walk makes many objects and no garbage, and the garbage collector would double its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class _Plan(NamedTuple):
    """How the instances of one class are followed."""

    has_dict: bool
    is_standard: bool
    sort: type[Chunk] | None
    """The sort of chunk for the instance itself, if it holds anything beside its attributes."""
    has_parts: bool


class Heap:
    def __init__(self, paths: Paths) -> None:
        self.paths = paths
        self._chunks: list[Chunk] = []
        self._modules: dict[int, object] = {}
        self._plans: dict[type, _Plan | None] = {}
        self._owners: dict[str, str | None] = {}
        self._known: dict[int, object] = {}
        self._groups: dict[str, list[int]] = {}
        self._group = ""
        self._classes: list[object] = []
        self._quiet: set[int] = set()
        """The namespaces of the standard library, in which a name that says "cache" is taken at its word."""
        self._only: dict[int, str] = {}
        """The namespaces of which a single name is followed."""
        self._set_anew: dict[int, tuple[str, ...]] = {}
        """By namespace, the names that a framework sets before each test."""
        self.namespaces: set[int] = set()
        self.generators: list[object] = []
        self._newcomers: set[int] = set()
        self.holders: dict[int, list[Any]] = {}
        """By an object's identity, those that were seen to hold it."""
        self.roots: dict[int, tuple[int, Root]] = {}
        """Each after its place in the order in which they were met."""
        self._pending: deque[tuple[Any, Iterable[Any]]] = deque()
        self._new: dict[type[Chunk], list[Any]] = {}

    def owner_of(self, module: str) -> str | None:
        """None for a module whose state is no test's concern."""
        if module not in self._owners:
            file = (own_dict(sys.modules.get(module)) or {}).get("__file__")
            path = self.paths.of(file) if type(file) is str else None
            top = module.partition(".")[0]
            if path:
                self._owners[module] = f"global {path}"
            elif type(file) is str and not is_standard(file):
                self._owners[module] = None if holds_only_bookkeeping(module) else "library"
            else:
                self._owners[module] = (
                    None if top in SELF_KEEPING or holds_only_bookkeeping(module) else "process"
                )
        return self._owners[module]

    def is_note(self, holder: object, key: object) -> bool:
        if type(key) is not str or id(holder) not in self.namespaces:
            return False
        if id(holder) in self._only:
            return key != self._only[id(holder)]
        if key in self._set_anew.get(id(holder), ()):
            return True
        if id(holder) in self._quiet and ("cache" in key.lower() or key in STANDARD_NOTES):
            return True
        return key in BOOKKEEPING or key.startswith("_hypothesis")

    def add_modules(self, only_finished: bool = False) -> None:
        """With `only_finished`, one that is still being imported waits, since it has yet to bind its names."""
        modules: dict[str, object] = dict(sys.modules)
        for name, module in modules.items():
            if id(module) not in self._modules and not (only_finished and _is_being_imported(module)):
                self._modules[id(module)] = module
                self._owners.pop(name, None)
                space = own_dict(module) if issubclass(type(module), ModuleType) else None
                if space is not None and (owner := self.owner_of(name)):
                    self._note_what_is_set_anew(space, [name])
                    self._add_root(space, Root(owner, name, None))
        self._walk("")

    def _note_what_is_set_anew(self, space: object, titles: list[str]) -> None:
        for title in SET_ANEW.keys() & titles:
            self._set_anew[id(space)] = SET_ANEW[title]

    def add_namespace(self, space: dict[str, Any], root: Root, group: str = "") -> None:
        """What only a `group` leads to can be forgotten again."""
        self._add_root(space, root)
        if group:
            self._groups.setdefault(group, []).append(id(space))
        self._walk(group)

    def forget(self, group: str) -> None:
        self._chunks = [chunk for chunk in self._chunks if chunk.group != group]
        for key in self._groups.pop(group, ()):
            for table in (self._known, self.holders, self.roots):
                table.pop(key, None)
            self.namespaces.discard(key)
            self._quiet.discard(key)
            self._only.pop(key, None)

    def _add_root(self, space: dict[str, Any], root: Root) -> None:
        if id(space) not in self.roots:
            self.roots[id(space)] = len(self._known), root
            self._known[id(space)] = space
            self._add_namespace(space, root.owner == "process")

    def _add_namespace(self, space: dict[str, Any], is_standard: bool) -> None:
        self.namespaces.add(id(space))
        self._new.setdefault(Dictionaries, []).append(space)
        entries: list[Any] = list(dict.items(space))  # pyright: ignore[reportUnknownArgumentType, reportUnknownMemberType]
        if is_standard:
            self._quiet.add(id(space))
        if is_standard or id(space) in self._only or id(space) in self._set_anew:
            held = [value for key, value in entries if not self.is_note(space, key)]
        else:
            held = [value for key, value in entries if type(key) is not str or key not in BOOKKEEPING]
        self._pending.append((space, held))

    @_without_collecting()
    def _walk(self, group: str) -> None:
        known, holders, pending = self._known, self.holders, self._pending
        self._group, members = group, self._groups.setdefault(group, []) if group else None
        while pending:
            holder, values = pending.popleft()
            for value in values:
                kind: Any = type(value)  # pyright: ignore[reportUnknownVariableType]
                if type(kind) is type and kind in _INERT:
                    continue
                if (key := id(value)) in known:
                    if key in holders:
                        holders[key].append(holder)
                    continue
                known[key] = value
                with suppress(TypeError):  # Its class cannot be hashed.
                    if self._enter(value, kind):
                        holders[key] = [holder]
                if members is not None and not issubclass(kind, type):
                    members.append(key)
        new, self._new = self._new, {}
        for sort, objects in new.items():
            self._chunks += [sort(objects[n : n + _CHUNK], group) for n in range(0, len(objects), _CHUNK)]
        if self._classes:
            self._pending.append((None, self._classes))
            self._classes = []
            self._walk("")

    def _enter(self, value: Any, kind: Any) -> bool:
        """Queue what the value holds. Returns whether its own holders are of any interest."""
        if kind is FunctionType:
            return self._enter_function(value)
        if issubclass(kind, type):
            return self._enter_class(value)
        if kind is GeneratorType and not self.paths.of(value.gi_code.co_filename):
            return False
        if (attribute := traits_of(kind).state_attribute) and (attributes := own_dict(value)) is not None:
            self._only[id(attributes)] = attribute
            self._add_attributes(value, attributes, False)
            return True
        if kind not in self._plans:
            self._plans[kind] = self._plan_for(kind)
        if (plan := self._plans[kind]) is None or (kind is CACHE and not self._is_projects(value)):
            return False
        attributes = own_dict(value) if plan.has_dict else None
        if attributes is not None and kind is not Random:  # `reading_of` covers a Random's attributes.
            self._add_attributes(value, attributes, plan.is_standard)
        if plan.sort:
            self._new.setdefault(plan.sort, []).append(value)
        if plan.sort is Natives and is_generator(value) and not self._group:
            self.generators.append(value)
        if plan.sort is Tables:
            self._pending.append((value, [*dict.keys(value), *dict.values(value)]))  # pyright: ignore[reportUnknownArgumentType, reportUnknownMemberType]
        elif plan.has_parts and not (plan.is_standard and attributes is not None and plan.sort is Natives):
            self._pending.append((value, get_referents(value)))
        return True

    def _enter_function(self, value: Any) -> bool:
        parts = [value.__closure__]
        if self.paths.of(value.__code__.co_filename):
            parts += [value.__defaults__, value.__kwdefaults__]
            self._add_attributes(value, value.__dict__, False)
        elif not value.__closure__:
            return False
        self._pending.append((value, parts))
        return True

    def _add_attributes(self, value: object, attributes: dict[str, Any], is_standard: bool) -> None:
        if id(attributes) not in self._known:
            self._known[id(attributes)], self.holders[id(attributes)] = attributes, [value]
            if self._group:
                self._groups[self._group].append(id(attributes))
            self._add_namespace(attributes, is_standard)

    def _is_projects(self, cache: Any) -> bool:
        """A library's `lru_cache` only remembers, but the project's may hold what changed code returned."""
        return (self.owner_of(str(cache.__dict__.get("__module__"))) or "").startswith("global")

    def _enter_class(self, kind: Any) -> bool:
        flags = vars(type)["__flags__"].__get__(kind)
        module, name = module_of(kind), name_of(kind)
        if self._group:  # A class outlives the fixture that led to it, so it waits for a walk of its own.
            self._classes.append(self._known.pop(id(kind)))
        elif flags & _HEAP_TYPE and not flags & _IMMUTABLE_TYPE and (owner := self.owner_of(module)):
            space = get_referents(vars(type)["__dict__"].__get__(kind))[0]
            if owner.startswith("global"):
                self._note_what_is_set_anew(space, ancestry(kind))
            self._add_root(space, Root(owner, f"{module}.{name}", name.partition(".")[0]))
        return False

    def _plan_for(self, kind: Any) -> _Plan | None:
        module = module_of(kind)
        owner = self.owner_of(module)
        is_nobodys = owner is None and name_of(kind) != "_local"
        if is_nobodys or issubclass(kind, ModuleType) or traits_of(kind).is_opaque:
            return None
        has_dict, is_standard = bool(kind.__dictoffset__), owner == "process"
        if gauge := traits_of(kind).framework_gauge:
            gauges[kind] = gauge
            return _Plan(False, is_standard, Natives, False)
        if issubclass(kind, dict):
            return _Plan(has_dict, False, Tables, True)
        if issubclass(kind, (tuple, frozenset)):
            return _Plan(has_dict, is_standard, None, True)
        if gauge := traits_of(kind).native_gauge:
            gauges[kind] = gauge
            return _Plan(has_dict, is_standard, Natives, True)
        has_slots = any(vars(type)["__dict__"].__get__(base).get("__slots__") for base in kind.__mro__)
        if has_dict and not has_slots and kind.__basicsize__ <= _Attributes.__basicsize__:
            return _Plan(True, is_standard, None, False)
        return _Plan(has_dict, is_standard, Containers, True)

    def is_newcomer(self, value: object) -> bool:
        """Whether it joined the walk through a change, since the last `settle`."""
        return id(value) in self._newcomers

    def settle(self) -> None:
        self._newcomers.clear()

    @contextmanager
    def settling_at_once(self) -> Generator[None]:
        """The objects that join the walk meanwhile are no newcomers."""
        before = set(self._newcomers)
        yield
        self._newcomers = before

    def changes(self, group: str | None = None) -> list[HeapChange]:
        """What has changed since the last call, in all objects or in one group's. New objects join the walk."""
        found: list[HeapChange] = []
        known = len(self._known)
        for chunk in [chunk for chunk in self._chunks if group in (None, chunk.group)]:
            if changes := chunk.changes():
                chunk.remember()
                changes = [change for change in changes if not self.is_note(change.holder, change.key)]
                for holder, key, _ in changes:
                    if key is not WHOLE:
                        self._pending.append((holder, [key, value_at(holder, key)]))
                    elif _has_parts(holder):
                        self._pending.append((holder, get_referents(holder)))
                self._walk(chunk.group)
                found += changes
        self._newcomers.update(islice(reversed(self._known), len(self._known) - known))
        return found


class _Attributes:
    """Has the size of an instance that holds nothing but its attributes."""
