"""Folders of the cache that hold what was made from a project's code, and that outlive the process."""

import json
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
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


@dataclass(frozen=True)
class KeptFolder:
    """It is only a cache, so a failure is passed over."""

    place: Path

    @property
    def files(self) -> Path:
        return self.place / "files"

    def made_on(self) -> Mapping[str, str] | None:
        """The digests of the project's files as they were, or None if nothing is kept."""
        with suppress(OSError, ValueError):
            return json.loads((self.place / "digests.json").read_bytes())
        return None

    def _has_a_secret(self, snapshots: Sequence[Snapshot]) -> bool:
        """A file is read only in a version that has not been kept before."""
        redact, clean = redactor_of(snapshots[0]).redact, set((self.made_on() or {}).items())
        for snapshot in snapshots:
            paths = (path for path, _ in snapshot.digests.items() - clean if path.endswith((".py", ".pyi")))
            if any(redact(text) != text for text in (source_of(snapshot, path) for path in paths)):
                return True
            clean.update(snapshot.digests.items())
        return False

    def replace(self, snapshots: Sequence[Snapshot], fill: Callable[[Path], object]) -> None:
        """With what was made from these, unless they hold a secret. Of the folders beside it, the oldest go."""
        # A file that was saved meanwhile may have had a secret that can no longer be seen.
        if self._has_a_secret(snapshots) or any(snapshot.disk.has_moved() for snapshot in snapshots):
            return
        with suppress(OSError), ExitStack() as stack:
            self.place.parent.mkdir(parents=True, exist_ok=True)
            new = Path(tempfile.mkdtemp(dir=self.place.parent))
            stack.callback(shutil.rmtree, new, ignore_errors=True)
            fill(new / "files")
            (new / "digests.json").write_text(json.dumps(dict(snapshots[0].digests)), encoding="utf-8")
            shutil.rmtree(self.place, ignore_errors=True)
            new.rename(self.place)
            oldest_first = sorted(self.place.parent.iterdir(), key=lambda folder: folder.stat().st_mtime)
            for folder in oldest_first[:-_MOST_PROJECTS]:
                shutil.rmtree(folder)
