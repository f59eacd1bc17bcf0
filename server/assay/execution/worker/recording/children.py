"""What the Python processes that tests start have recorded. Each leaves it in a file of its own."""

from __future__ import annotations

import json
import os
import sys
from contextlib import suppress
from typing import Any

from .sink import Sink

VARIABLE = "_ASSAY_WATCH"
"""Names the folder of those files. A Python that finds it set records itself."""

# Bound now, because tests may patch these modules.
_open, _listdir, _replace, _kill, _loads = open, os.listdir, os.replace, os.kill, json.loads


def invite(folder: str, setup: dict[str, Any]) -> None:
    with _open(os.path.join(folder, "wanted"), "w") as file:
        json.dump(setup, file)
    os.environ[VARIABLE] = folder


def invitation() -> dict[str, Any] | None:
    with suppress(OSError, ValueError, KeyError), _open(os.path.join(os.environ[VARIABLE], "wanted")) as file:
        return json.load(file)
    return None


def _is_running(process: int) -> bool:
    if sys.platform == "win32":  # There, asking would end it.
        return True
    with suppress(OSError):
        _kill(process, 0)
        return True
    return False


def gather(folder: str, sink: Sink) -> set[str]:
    """Put what children have left into the sink. Returns the entries of those that are still running."""
    lasting: set[str] = set()
    with suppress(OSError):
        for name in (name for name in _listdir(folder) if name.endswith(".seen")):
            is_running = _is_running(int(name.partition(".")[0]))
            _replace(f"{folder}/{name}", f"{folder}/taken")
            with _open(f"{folder}/taken") as file:
                for table, key in (_loads(line) for line in file if line.endswith("\n")):
                    getattr(sink, table)[key] = None
                    if is_running and table == "calls":
                        lasting.add(key)
    return lasting
