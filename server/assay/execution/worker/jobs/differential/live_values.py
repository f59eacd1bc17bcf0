"""Values as JSON, read while a test is still using them. So no iterator is run, and no lazy object is loaded.

A framework's module says what there is to its own objects. Any other library's object is read by its fields.
"""

from __future__ import annotations

from functools import partial
from types import FunctionType
from typing import Any

from ... import frameworks
from ..swap import is_a, kind_of
from .serialize import Serializer, fields, is_table

_LIBRARY_DEPTH = 2
"""How far into libraries' objects an argument is followed. Beyond lie their connections, registries and caches."""


class UnreadableError(Exception):
    pass


class LiveSerializer(Serializer):
    def __init__(self, root: str, whole: bool = False) -> None:
        """`whole` is for a result, of which private fields count too, at any depth."""
        super().__init__(root)
        self._whole, self._depth = whole, 0
        self._readers = frameworks.value_readers()

    def _note(self, value: object) -> None:
        if not self._depth:  # What a library's objects share among themselves is its own business.
            super()._note(value)

    def _compound(self, value: Any) -> list[Any]:
        for reader in self._readers:
            if view := reader.view_of(value):
                return self._object(view.kind, view.fields, view.is_partial)
        if is_a(value, frameworks.View):
            return self._object(value.kind, value.fields, value.is_partial)
        return super()._compound(value)

    def _active(self, value: Any) -> list[Any] | None:
        """Only using a new function or an iterator would show what it is, and that is for the test to do."""
        is_new_function = is_a(value, FunctionType, partial) and self._is_made_here(value)
        found = None if self._whole and is_new_function else super()._active(value)
        if self._whole and not found and (is_new_function or hasattr(kind_of(value), "__next__")):
            raise UnreadableError
        return found

    def _object(self, kind: str, parts: dict[str, Any], is_partial: bool = False) -> list[Any]:
        self._depth += 1
        try:
            found = ["object", {name: self.serialize(part) for name, part in parts.items()}, kind]
        finally:
            self._depth -= 1
        return [*found, "partial"] if is_partial else found

    def _foreign(self, value: Any) -> list[Any]:
        kind = kind_of(value)
        # A value such as a UUID or a path says all in its repr. One in angle brackets does not claim to.
        shown = super()._foreign(value)
        if shown[0] not in ("object", "opaque") or is_table(value) or not (parts := fields(value)):
            return shown
        if not self._whole:
            if self._depth >= _LIBRARY_DEPTH:
                return ["atom", f"<{kind.__name__}>"]
            parts = {name: part for name, part in parts.items() if not name.startswith("_")}
        return self._object(kind.__name__, parts)
