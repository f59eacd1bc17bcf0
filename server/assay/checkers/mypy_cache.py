"""Mypy's cache, kept from one process to the next. Without it, each command would check every library again."""

import json
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from assay.core.snapshot import Snapshot
from assay.execution.mirror import copy_plain_files
from assay.workspace.kept_folders import has_a_secret_in_code, replace_folder

FOLDER = ".mypy_cache"


def has_own_plugin(snapshot: Snapshot, plugins: Iterable[str]) -> bool:
    """Whether one of mypy's `plugins` is the project's code. A cache would hide a change to what that reads."""
    for name in (plugin.partition(":")[0] for plugin in plugins):
        stem = "/" + name.replace(".", "/")
        endings = f"{stem}.py", f"{stem}/__init__.py"
        if name.endswith(".py") or any(f"/{path}".endswith(endings) for path in snapshot.python_files()):
            return True
    return False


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
        def fill(folder: Path) -> None:
            copy_plain_files(self.in_use, folder / "files")
            (folder / "digests.json").write_text(json.dumps(dict(snapshot.digests)), encoding="utf-8")

        if not (self._lies_behind_a_link or has_a_secret_in_code(snapshot)):
            replace_folder(self.kept, fill)
