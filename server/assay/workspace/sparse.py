"""The files that a sparse checkout leaves off the disk. Tests among them can notice a change like any others."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from assay.core.snapshot import MAX_SOURCE_BYTES, Stamp
from assay.workspace.blobs import check_out, converted_paths, read_stored, stored_sizes
from assay.workspace.files import stamp
from assay.workspace.git import Git, GitError, own_folder
from assay.workspace.index import read_index

_MOST_FILES, _MOST_BYTES = 5_000, 30_000_000


@dataclass(frozen=True)
class LeftOut:
    restored: Mapping[str, bytes] = field(default_factory=dict[str, bytes])
    """Read from git, to be laid over the disk."""
    missing: tuple[str, ...] = ()
    """Too many, too large, or not in this clone."""


def left_out(root: Path) -> LeftOut:
    """Empty unless Python files are left out: without them, the tests see what the user's own command sees."""
    try:
        folder = own_folder(root)
        if not (folder / "info" / "sparse-checkout").exists():
            return LeftOut()
        found = _read(root, stamp((folder / "index").stat()))
    except (OSError, GitError):
        return LeftOut()
    # A file can be written outside the cone without the index changing.
    restored = {path: data for path, data in found.restored.items() if not os.path.lexists(f"{root}/{path}")}
    return LeftOut(restored, found.missing)


@lru_cache(maxsize=2)
def _read(root: Path, _index: Stamp) -> LeftOut:
    git = Git(root)
    blobs = {path: entry.blob for path, entry in read_index(git).absent.items() if entry.is_file}
    if not any(path.endswith(".py") for path in blobs):
        return LeftOut()
    try:
        restored = _restore(git, blobs) if len(blobs) <= _MOST_FILES else {}
    except GitError:  # Some versions of git stop at the first object that they may not fetch.
        restored = {}
    return LeftOut(restored, tuple(path for path in blobs if path not in restored))


def _restore(git: Git, blobs: Mapping[str, str]) -> dict[str, bytes]:
    sizes = {path: size for path, size in stored_sizes(git, blobs).items() if size <= MAX_SOURCE_BYTES}
    if sum(sizes.values()) > _MOST_BYTES:
        return {}
    files = read_stored(git, {path: blobs[path] for path in sizes})
    room = _MOST_BYTES - sum(sizes.values())
    for path in sorted(converted_paths(git, files)):
        stored = files.pop(path)
        if room > 0 and (data := check_out(git, path, blobs[path], stored)) is not None:
            files[path] = data
            room -= len(data)
    return files
