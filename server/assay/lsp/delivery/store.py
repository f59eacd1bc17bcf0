"""Edits that wait for review, kept on disk so that they outlive the server. It is a cache.

Nothing read from here is trusted: a restored edit is verified again before it is shown or applied.
"""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter

from assay.core.outcome import Outcome
from assay.core.settings import Settings
from assay.workspace.folders import cache_folder

KEPT = 32


@dataclass(frozen=True)
class StoredEdit:
    uri: str | None
    outcome: Outcome


@cache
def _adapter() -> TypeAdapter[StoredEdit]:
    return TypeAdapter(StoredEdit)


def _file(settings: Settings, trace_id: str) -> Path:
    return cache_folder(settings) / "waiting-1" / f"{trace_id}.json"


def save(settings: Settings, stored: StoredEdit) -> None:
    file = _file(settings, stored.outcome.report.trace_id)
    with suppress(OSError, ValueError):
        file.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        file.write_bytes(_adapter().dump_json(stored))
        for old in sorted(file.parent.iterdir(), key=os.path.getmtime)[:-KEPT]:
            old.unlink()


def load(settings: Settings, trace_id: str) -> StoredEdit | None:
    with suppress(OSError, ValueError):
        if re.fullmatch(r"[0-9a-f]{32}", trace_id):
            return _adapter().validate_json(_file(settings, trace_id).read_bytes())
    return None


def discard(settings: Settings, trace_id: str) -> None:
    with suppress(OSError):
        _file(settings, trace_id).unlink()
