"""Where an object lies in the heap: who can reach it, and by what path."""

from __future__ import annotations

from collections.abc import Container, Iterator
from functools import cached_property
from gc import get_referents
from types import FunctionType
from typing import Any, NamedTuple

from .chunks import Link, link
from .fingerprint import fingerprint
from .heap import Heap, Root
from .kinds import own_dict

_MOST_HOLDERS = 3000


class _Step(NamedTuple):
    """From a holder to what it holds."""

    text: str | None
    """None for a key of a dictionary. Its digest is costly, so it is taken only for the path that is named."""
    key: object

    def __str__(self) -> str:
        return f"[{fingerprint(self.key)}]" if self.text is None else self.text


class HeapPlace:
    """Every way from a root to one object, found by going from holder to holder."""

    def __init__(self, heap: Heap, start: object, key: object, replaced: Container[Link] = ()) -> None:
        """A way through a `replaced` link is left out, since that link's own digest covers what lies behind it."""
        self.owners: set[str] = set()
        self._heap, self._replaced = heap, replaced
        self._paths: list[tuple[int, Root, tuple[_Step, ...]]] = []
        """Each with its root's place in the order in which the roots were met."""
        first = _Step(f".{key}" if id(start) in heap.namespaces else "", key)
        pending: list[tuple[object, tuple[_Step, ...]]] = [(start, (first,))]
        seen = {id(start)}
        for held, path in pending:
            if len(pending) > _MOST_HOLDERS:
                self.owners.add("process")
                break
            if id(held) in heap.roots:
                self._reach(*heap.roots[id(held)], path)
                continue
            if type(held) is FunctionType:
                self._enter_function(held)
            for holder in {id(one): one for one in heap.holders.get(id(held), ())}.values():
                if id(holder) not in seen or id(holder) in heap.roots:
                    longer = [(holder, (step, *path)) for step in self._steps(holder, held)]
                    seen.update([id(holder)] if longer else [])
                    pending += longer if id(holder) in heap.roots else longer[:1]

    def _enter_function(self, function: FunctionType) -> None:
        """A function reads its own closure and defaults, whoever calls it and by whatever name."""
        if path := self._heap.paths.of(function.__code__.co_filename):
            self.owners.add(f"call {function.__code__.co_firstlineno} {path}")

    def _steps(self, holder: Any, held: object) -> Iterator[_Step]:
        """How the holder holds the object. There is no step if it has let go."""
        if issubclass(type(holder), dict) and own_dict(holder) is not held:  # pyright: ignore[reportUnknownArgumentType]
            is_namespace = id(holder) in self._heap.namespaces
            entries: list[Any] = list(dict.items(holder))  # pyright: ignore[reportUnknownArgumentType, reportUnknownMemberType]
            for key in [key for key, value in entries if value is held or key is held][:10]:
                if link(holder, key) not in self._replaced:  # pyright: ignore[reportUnknownArgumentType]
                    yield _Step(f".{key}" if is_namespace else None, key)
        elif own_dict(holder) is held:
            yield _Step("", None)
        elif places := [n for n, value in enumerate(get_referents(holder)) if value is held]:
            yield _Step("[]" if type(holder) is not tuple else f"[{places[0]}]", None)

    def _reach(self, order: int, root: Root, path: tuple[_Step, ...]) -> None:
        key = path[0].key
        name = root.name or str(key)
        kind, _, file = root.owner.partition(" ")
        self.owners.add(f"global {name} {file}" if kind == "global" else root.owner)
        if kind == "global" and root.name and type(key) is str:
            self.owners.add(f"member {key} {name} {file}")
        self._paths.append((order, root, path))

    @property
    def is_reachable(self) -> bool:
        return bool(self._paths)

    @cached_property
    def names(self) -> tuple[str, str]:
        """The path from the root that was met first, and its title."""
        first = min(order for order, _, _ in self._paths)
        return min(
            (root.title + "".join(map(str, path)), f"{root.title}.{path[0].key}")
            for order, root, path in self._paths
            if order == first
        )
