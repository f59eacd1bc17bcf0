"""A git revision as a snapshot: the disk, with each file that differs put back as it was."""

import io
import os

from assay.core.snapshot import Content, Snapshot
from assay.workspace.git import Git

_FILE_MODES = ("100644", "100755")


def _blobs(git: Git, names: list[str]) -> list[bytes]:
    stream = io.BytesIO(
        git.output("cat-file", "--batch", given=os.fsencode("".join(f"{n}\n" for n in names)))
    )
    return [stream.read(int(stream.readline().split()[2]) + 1)[:-1] for _ in names]


def _as_checked_out(blob: bytes, saved: bytes | None) -> bytes:
    """Git may keep LF for a file that has CRLF in the work tree."""
    converted = saved and b"\r\n" in saved and b"\r" not in blob and b"\0" not in blob
    return blob.replace(b"\n", b"\r\n") if converted else blob


def snapshot_at(git: Git, snapshot: Snapshot, revision: str) -> Snapshot:
    """`snapshot` lies over git's work tree. What git ignores stays as it is on disk."""
    # Unlike `git diff`, this never rewrites the index.
    fields = git.entries("diff-index", "--no-renames", "--ignore-submodules", revision, "--")
    entries = {path: line.lstrip(":").split() for line, path in zip(fields[::2], fields[1::2], strict=True)}
    untracked = git.entries("ls-files", "--others", "--exclude-standard")
    listed = snapshot.disk.stamps()
    edits: dict[str, Content] = {path: None for path in (*untracked, *entries) if path in listed}
    kept = {path: entry[2] for path, entry in entries.items() if entry[0] in _FILE_MODES}
    for path, blob in zip(kept, _blobs(git, list(kept.values())), strict=True):
        edits[path] = _as_checked_out(blob, snapshot.saved(path))
    unsaved = {path: snapshot.saved(path) for path in snapshot.edits}
    return snapshot.with_texts(unsaved | edits)
