"""Folders of the cache that hold what was made from a project's code, and that outlive the process."""

import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import cast

from assay.core.secrets import Redactor
from assay.core.snapshot import Snapshot
from assay.workspace.files import Files
from assay.workspace.import_index import source_of
from assay.workspace.secrets import redactor_for

_MOST_PROJECTS = 6


def redactor_of(snapshot: Snapshot) -> Redactor:
    return redactor_for(cast(Files, snapshot.disk))


def has_a_secret_in_code(snapshot: Snapshot) -> bool:
    """Then nothing that is made from the code is kept, since it would hold the values of constants."""
    redact = redactor_of(snapshot).redact
    texts = (source_of(snapshot, path) for path in snapshot.paths() if path.endswith((".py", ".pyi")))
    return any(redact(text) != text for text in texts)


def replace_folder(kept: Path, fill: Callable[[Path], object]) -> None:
    """Of the folders beside it, the oldest go. It is only a cache, so a failure is passed over."""
    with suppress(OSError):
        kept.parent.mkdir(parents=True, exist_ok=True)
        fill(new := Path(tempfile.mkdtemp(dir=kept.parent)))
        shutil.rmtree(kept, ignore_errors=True)
        new.rename(kept)
        oldest_first = sorted(kept.parent.iterdir(), key=lambda folder: folder.stat().st_mtime)
        for folder in oldest_first[:-_MOST_PROJECTS]:
            shutil.rmtree(folder)
