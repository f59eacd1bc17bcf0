"""The latest runs' edits, for going on from one. It is a cache."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from assay.core.errors import InputError
from assay.core.goal import Goal
from assay.core.settings import Settings
from assay.core.snapshot import digest_of
from assay.core.task import Task
from assay.workspace.folders import cache_folder

LAST = "last"
_KEPT = 20


@dataclass(frozen=True)
class KeptEdit:
    task: Task
    goal: Goal
    files: Mapping[str, tuple[str | None, str | None]]
    """The old and the new text of each."""
    evidence: str


def _file(settings: Settings, root: Path, name: str) -> Path:
    return cache_folder(settings) / "edits-1" / digest_of(str(root)) / digest_of(name)


def keep_edit(settings: Settings, root: Path, names: list[str], edit: KeptEdit) -> None:
    with suppress(OSError, ValueError):
        data, folder = TypeAdapter(KeptEdit).dump_json(edit), _file(settings, root, LAST).parent
        folder.mkdir(0o700, parents=True, exist_ok=True)
        for name in names:
            _file(settings, root, name).write_bytes(data)
        old = sorted(folder.iterdir(), key=lambda file: file.stat().st_mtime)[:-_KEPT]
        for file in {*old} - {_file(settings, root, LAST)}:
            file.unlink()


def read_edit(settings: Settings, root: Path, name: str) -> KeptEdit:
    """`name` is a trace id, or LAST."""
    try:
        return TypeAdapter(KeptEdit).validate_json(_file(settings, root, name).read_bytes())
    except (OSError, ValueError):
        raise InputError("There is no earlier edit here to go on from. Ask for it anew.") from None
