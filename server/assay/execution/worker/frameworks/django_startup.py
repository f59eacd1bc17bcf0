"""Noting which modules Django starts with: the settings, the apps, their models, and whatever those import."""

from __future__ import annotations

import sys
from functools import wraps
from typing import Any

modules: list[str] = []


def observe(module: Any, _recorder: Any) -> None:
    populate = module.Apps.populate

    @wraps(populate)
    def noted(apps: Any, *arguments: Any, **options: Any) -> None:
        is_starting = apps is module.apps and not apps.ready  # Migrations make registries of their own.
        populate(apps, *arguments, **options)
        if is_starting:
            modules.extend(sys.modules)

    module.Apps.populate = noted
