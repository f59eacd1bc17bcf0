"""Files as git stores them, and as a checkout would write them.

The two differ where `.gitattributes` names a filter or an encoding. For Git LFS, git stores only a pointer.
"""

import io
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from assay.core.snapshot import MAX_SOURCE_BYTES
from assay.workspace.git import Git, GitError

_CONVERSIONS = ("filter", "ident", "working-tree-encoding")
_LFS_POINTER = re.compile(rb"version https://\S+/spec/v1\n(?:.*\n)*?oid \S+\nsize (\d+)\n")
_NO_DOWNLOAD = ("lfs.url=file:///nowhere", "lfs.skipdownloaderrors=true", "lfs.transfer.maxretries=1")
"""Git LFS then gives the pointer back for a file that this clone lacks, and asks no server for it."""


def _lines(blobs: Iterable[str]) -> bytes:
    return "".join(f"{blob}\n" for blob in blobs).encode()


def stored_sizes(git: Git, blobs: Mapping[str, str]) -> dict[str, int]:
    """By path, as `blobs` is. Those that a partial clone lacks are left out."""
    rows = git.run("cat-file", "--batch-check", given=_lines(blobs.values())).splitlines()
    return {
        path: int(size) for path, row in zip(blobs, rows, strict=True) if (size := row.split()[-1]).isdigit()
    }


def read_stored(git: Git, blobs: Mapping[str, str]) -> dict[str, bytes]:
    """By path, as `blobs` is. Those that a partial clone lacks are left out."""
    stream = io.BytesIO(git.output("cat-file", "--batch", given=_lines(blobs.values())) if blobs else b"")
    stored: dict[str, bytes] = {}
    for path in blobs:
        if (size := stream.readline().split()[-1]).isdigit():
            stored[path] = stream.read(int(size) + 1).removesuffix(b"\n")
    return stored


def converted_paths(git: Git, paths: Iterable[str]) -> set[str]:
    """Those that git converts in more than their line endings."""
    if not (given := b"".join(os.fsencode(path) + b"\0" for path in paths)):
        return set()
    fields = git.run("check-attr", "-z", "--stdin", *_CONVERSIONS, given=given).split("\0")[:-1]
    values = zip(fields[::3], fields[2::3], strict=True)
    return {path for path, value in values if value not in ("unspecified", "unset")}


def hash_files(git: Git, paths: Sequence[str], *options: str) -> dict[str, str]:
    """The name under which git would store each file that is on the disk."""
    quoted = (re.sub(r'["\\]', r"\\\g<0>", path).replace("\n", r"\n") for path in paths)
    given = b"".join(os.fsencode(f'"{path}"\n') for path in quoted)
    names = git.run("hash-object", *options, "--stdin-paths", given=given).split() if paths else []
    return dict(zip(paths, names, strict=True))


def is_pointer(data: bytes) -> bool:
    return bool(_LFS_POINTER.match(data))


def check_out(git: Git, path: str, blob: str, stored: bytes) -> bytes | None:
    """None if its filter fails, or Git LFS does not have it here, or it is too large to hold."""
    if (pointer := _LFS_POINTER.match(stored)) and int(pointer[1]) > MAX_SOURCE_BYTES:
        return None
    offline = replace(git, settings=(*git.settings, *_NO_DOWNLOAD))
    with suppress(GitError):
        data = offline.output("cat-file", "--filters", f"--path={path}", blob)
        return None if is_pointer(data) else data
    return None
