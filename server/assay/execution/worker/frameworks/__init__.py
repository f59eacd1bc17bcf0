"""What the worker knows of application frameworks. Each module has one job for one framework.

- `*_migrations` have `examine(inquiry)`, which asks the framework about its models, migrations and settings.
- `*_templates`, `*_settings` and `*_databases` have `observe(module, recorder)`, which runs when
  the project imports a module that is named below.
- `*_state` say which of the framework's objects hold no test's leftovers, and `*_patches` when they may after all.
- `*_values` have `view_of(value)`, `unsaved_changes()` and `COMPARED`, by which refine compares objects.

None of them imports its framework unless the project uses it.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from importlib import import_module
from importlib.machinery import PathFinder
from types import ModuleType
from typing import Any

_OBSERVERS = {
    "django.conf": "django_settings",
    "django.db.backends.base.creation": "django_databases",
    "django.template.base": "django_templates",
    "jinja2.environment": "jinja_templates",
}
_VALUE_READERS = {"django.utils.functional": "django_values", "sqlalchemy.orm": "sqlalchemy_values"}

job: dict[str, Any] = {}
"""What this process is doing, if that is a job and not an ordinary run."""

lingering: dict[str, object] = {}
"""By title, the values that a test has put back, and that a framework may still remember."""

long_set_up: list[Callable[[], AbstractContextManager[object]]] = []
"""To be entered around set-up that may rightly take longer than a test."""


@dataclass
class View:
    """All that counts of a framework's object."""

    kind: str
    fields: dict[str, Any]
    is_partial: bool = False
    """It has only the fields that happen to be loaded, so one that is missing is no difference."""


def value_readers() -> list[Any]:
    return [import_module(f"{__name__}.{own}") for used, own in _VALUE_READERS.items() if used in sys.modules]


class _Finder:
    """Finds those modules as Python would, and has their observers run once they are loaded."""

    def __init__(self, recorder: Any) -> None:
        self._recorder = recorder

    def observe(self, module: ModuleType) -> None:
        import_module(f"{__name__}.{_OBSERVERS[module.__name__]}").observe(module, self._recorder)

    def find_spec(self, name: str, path: Any = None, _target: object = None) -> Any:
        spec: Any = PathFinder.find_spec(name, path) if name in _OBSERVERS else None
        if not (spec and hasattr(spec.loader, "path")):  # Only a file's loader serves no other module.
            return None
        load = spec.loader.exec_module

        def exec_module(module: ModuleType) -> None:
            del spec.loader.exec_module
            load(module)
            self.observe(module)

        spec.loader.exec_module = exec_module
        return spec


def observe_frameworks(recorder: Any) -> None:
    finder = _Finder(recorder)
    sys.meta_path.insert(0, finder)
    for name in _OBSERVERS.keys() & sys.modules.keys():
        finder.observe(sys.modules[name])
