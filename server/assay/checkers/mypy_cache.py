"""Mypy's cache, kept from one process to the next. Without it, each command would check every library again."""

import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from assay.core.snapshot import Snapshot
from assay.execution.mirror import copy_plain_files
from assay.workspace.kept_folders import KeptFolder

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
    kept: KeptFolder
    in_use: Path
    """In the sandbox's copy of the workspace."""

    @property
    def _lies_behind_a_link(self) -> bool:
        """The link could lead out of the sandbox's copy."""
        return self.in_use.resolve() != self.in_use

    def restore(self) -> Mapping[str, str] | None:
        """Returns the digests of the files that it was made on, or None if there is no cache."""
        if self._lies_behind_a_link or (digests := self.kept.made_on()) is None:
            return None
        try:
            shutil.copytree(self.kept.files, self.in_use)
            return digests
        except OSError:
            shutil.rmtree(self.in_use, ignore_errors=True)
            return None

    def save(self, snapshot: Snapshot) -> None:
        if not self._lies_behind_a_link:
            self.kept.replace([snapshot], lambda to: copy_plain_files(self.in_use, to))
