"""Ask frameworks about the project's models, migrations and settings. No code is swapped, so this can prove."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from typing import Any

from ..frameworks import inquiry
from ..plans import Collected


def run(_collected: Collected, root: str, job: dict[str, Any], send: Callable[..., None]) -> None:
    asked = inquiry.Inquiry(root, job, send)
    for framework in job["frameworks"]:
        import_module(f"..{framework}_migrations", inquiry.__name__).examine(asked)
    send("finished")
