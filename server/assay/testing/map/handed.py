"""The modules that a library imports by name, and which of their variables it may read.

Say that Django imports `settings.py`. It asks for `MIDDLEWARE`, and may keep the answer, so a change to that name bears
on every test. Only the project asks for `SHOP_NAME`, so a change to that bears on the tests that were seen to.
Of most other modules it is not known what the library reads.
"""

import posixpath
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from assay.syntax.definitions import Definition, Index
from assay.syntax.mentions import token
from assay.workspace.import_index import module_name


@dataclass(frozen=True)
class HandedModules:
    entries: frozenset[str]
    """The map's `handed`."""
    indexes: Mapping[str, Index]

    def __contains__(self, path: str) -> bool:
        return path in self.entries

    @cached_property
    def _settings(self) -> frozenset[str]:
        asked = (entry.partition("::") for entry in self.entries)
        return frozenset(path for path, _, name in asked if name not in ("", "*"))

    def is_followed(self, path: str) -> bool:
        """Whether it is known which of its variables libraries ask for."""
        return path in self._settings and f"{path}::*" not in self.entries

    def may_read(self, path: str, definition: Definition) -> bool:
        """Where the module is followed, that depends on the names that a statement turns out to change."""
        if path not in self or definition.kind in ("function", "import"):
            return False
        return not (definition.kind == "statement" and self.is_followed(path))

    def may_read_constant(self, path: str, name: str) -> bool:
        """It may come from another module, as by `from .base import *`. If it is never used, it is for the library."""
        if self.is_followed(path):
            return f"{path}::{name}" in self.entries
        return path in self._settings or (path in self and not self._mentions(path, name))

    def holders_of(self, path: str) -> list[str]:
        """The files that may have a module of settings itself, and not only Django's object of the same name."""
        name, package = module_name(path), module_name(f"{posixpath.dirname(path)}/__init__.py")
        return [
            other
            for other in self.indexes
            if not self._mentions(other, f"conf.{name}")
            or self._mentions(other, f"{package}.{name}")
            or self._mentions(other, f"^.{name}")
        ]

    def _mentions(self, path: str, text: str) -> bool:
        return path in self.indexes and token(text) in self.indexes[path].mentions
