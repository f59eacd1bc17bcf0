"""Mypy's cache, kept from one process to the next. Without it, each command would check every library again."""

import json
import shutil
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from assay.execution.mirror import copy_plain_files

FOLDER = ".mypy_cache"
_MOST_PROJECTS = 6


@dataclass(frozen=True)
class KeptCache:
    kept: Path
    in_use: Path
    """In the sandbox's copy of the workspace."""

    def restore(self) -> Mapping[str, str] | None:
        """Returns the digests of the files that it was made on, or None if there is no cache."""
        try:
            digests = json.loads((self.kept / "digests.json").read_bytes())
            shutil.copytree(self.kept / "files", self.in_use)
            return digests
        except (OSError, ValueError):
            shutil.rmtree(self.in_use, ignore_errors=True)
            return None

    def save(self, digests: Mapping[str, str]) -> None:
        """It is only a cache, so a failure is passed over."""
        if self.in_use.resolve() != self.in_use:
            return
        with suppress(OSError):
            self.kept.parent.mkdir(parents=True, exist_ok=True)
            new = Path(tempfile.mkdtemp(dir=self.kept.parent))
            copy_plain_files(self.in_use, new / "files")
            (new / "digests.json").write_text(json.dumps(dict(digests)), encoding="utf-8")
            shutil.rmtree(self.kept, ignore_errors=True)
            new.rename(self.kept)
            oldest_first = sorted(self.kept.parent.iterdir(), key=lambda folder: folder.stat().st_mtime)
            for folder in oldest_first[:-_MOST_PROJECTS]:
                shutil.rmtree(folder)
