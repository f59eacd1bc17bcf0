"""Mypy's cache, kept from one process to the next. Without it, each command would check every library again."""

import json
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from assay.core.snapshot import Snapshot
from assay.execution.mirror import copy_plain_files
from assay.workspace.files import Files
from assay.workspace.import_index import source_of
from assay.workspace.secrets import redactor_for

FOLDER = ".mypy_cache"
_MOST_PROJECTS = 6


def has_own_plugin(snapshot: Snapshot, plugins: Iterable[str]) -> bool:
    """Whether one of mypy's `plugins` is the project's code. A cache would hide a change to what that reads."""
    for name in (plugin.partition(":")[0] for plugin in plugins):
        stem = "/" + name.replace(".", "/")
        endings = f"{stem}.py", f"{stem}/__init__.py"
        if name.endswith(".py") or any(f"/{path}".endswith(endings) for path in snapshot.python_files()):
            return True
    return False


def _has_a_secret_in_code(snapshot: Snapshot) -> bool:
    """Mypy's cache holds the values of constants."""
    redact = redactor_for(cast(Files, snapshot.disk)).redact
    texts = (source_of(snapshot, path) for path in snapshot.paths() if path.endswith((".py", ".pyi")))
    return any(redact(text) != text for text in texts)


@dataclass(frozen=True)
class KeptCache:
    kept: Path
    in_use: Path
    """In the sandbox's copy of the workspace."""

    @property
    def _lies_behind_a_link(self) -> bool:
        """The link could lead out of the sandbox's copy."""
        return self.in_use.resolve() != self.in_use

    def restore(self) -> Mapping[str, str] | None:
        """Returns the digests of the files that it was made on, or None if there is no cache."""
        if self._lies_behind_a_link:
            return None
        try:
            digests = json.loads((self.kept / "digests.json").read_bytes())
            shutil.copytree(self.kept / "files", self.in_use)
            return digests
        except (OSError, ValueError):
            shutil.rmtree(self.in_use, ignore_errors=True)
            return None

    def save(self, snapshot: Snapshot) -> None:
        """It is only a cache, so a failure is passed over."""
        if self._lies_behind_a_link or _has_a_secret_in_code(snapshot):
            return
        with suppress(OSError):
            self.kept.parent.mkdir(parents=True, exist_ok=True)
            new = Path(tempfile.mkdtemp(dir=self.kept.parent))
            copy_plain_files(self.in_use, new / "files")
            (new / "digests.json").write_text(json.dumps(dict(snapshot.digests)), encoding="utf-8")
            shutil.rmtree(self.kept, ignore_errors=True)
            new.rename(self.kept)
            oldest_first = sorted(self.kept.parent.iterdir(), key=lambda folder: folder.stat().st_mtime)
            for folder in oldest_first[:-_MOST_PROJECTS]:
                shutil.rmtree(folder)
