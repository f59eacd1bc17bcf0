"""Loading pytest before any suite is asked for, and dropping it again where it has loaded the project's code.

pytest imports packages such as `pluggy` and `packaging`. If the project is one of them, the preloaded module is an old
text with no recorder in it, and must never stand in for a candidate.
"""

from __future__ import annotations

import sys
from contextlib import suppress
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import find_spec

from .failures import relative
from .ownership import is_standard

_SLOW_TO_IMPORT = ("anyio._backends._asyncio", "execnet")
"""What common plugins load at every start of pytest."""
_BOUND_TO_PYTEST = ("with_pytest", "stray_warnings")
"""The worker's modules that import pytest."""
_preloaded: dict[str, str] = {}
"""The file of each top-level package."""


def preload() -> None:
    """An error is left for the collection to meet and report, since an edit may be its cause."""
    with suppress(Exception):
        import_module(".with_pytest", __package__)
        for plugin in import_module("_pytest.config").default_plugins:
            import_module(f"_pytest.{plugin}")
    if find_spec("anyio") or find_spec("pytest_asyncio"):
        import_module("asyncio")
    for module in _SLOW_TO_IMPORT:
        with suppress(Exception):
            import_module(module)
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__file__", None) if "." not in name else None
        if file and not is_standard(file):
            _preloaded[name] = file


def _is_the_projects(package: str, file: str, root: str) -> bool:
    """Whether the project holds it, or has one of the same name that would go first."""
    found = PathFinder.find_spec(package)
    return any(relative(place, root) for place in (file, found and found.origin) if place)


def unload_if_stale(root: str) -> None:
    """Drop every preloaded package if one is the project's, since any of the others may have imported it."""
    if not any(_is_the_projects(package, file, root) for package, file in _preloaded.items()):
        return
    for name in [name for name in sys.modules if name.partition(".")[0] in _preloaded]:
        del sys.modules[name]
    for name in _BOUND_TO_PYTEST:
        sys.modules.pop(f"{__package__}.{name}", None)
