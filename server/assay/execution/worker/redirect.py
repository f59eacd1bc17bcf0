"""Where the view is not mounted over the workspace: importing from the view all the same."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location
from types import ModuleType
from typing import Any


def inside(path: str, folder: str) -> bool:
    if os.name == "nt":
        path, folder = (name.lower().replace("/", "\\").removeprefix("\\\\?\\") for name in (path, folder))
    return path == folder or path.startswith(folder + os.sep)


class Redirect:
    """An import finder. Editable installs name the real workspace, in paths or in finders of their own."""

    def __init__(self, real: str, view: str) -> None:
        self._real, self._view = real, view

    def moved(self, path: str) -> str:
        resolved = os.path.realpath(path)
        if not inside(resolved, self._real) or inside(resolved, self._view):
            return path
        twin = self._view + resolved[len(self._real) :]
        # A borrowed folder, such as the environment, is a link back to where it came from.
        return twin if os.path.exists(twin) and inside(os.path.realpath(twin), self._view) else path

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        finders: list[Any] = list(sys.meta_path)
        for finder in finders[finders.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                return self._moved_spec(spec)
        return None

    def _moved_spec(self, spec: ModuleSpec) -> ModuleSpec | None:
        if spec.has_location and spec.origin and self.moved(spec.origin) != spec.origin:
            return spec_from_file_location(spec.name, self.moved(spec.origin))
        places = list(spec.submodule_search_locations or [])
        if (moved := [self.moved(place) for place in places]) != places:
            spec.submodule_search_locations = moved
        return spec

    def install(self) -> None:
        sys.path[:] = [self.moved(entry) if entry else entry for entry in sys.path]
        sys.meta_path.insert(0, self)
