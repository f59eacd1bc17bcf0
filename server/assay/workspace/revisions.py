"""A git revision, or the index, as a snapshot: the disk, with each file that differs put back as git has it."""

import io
import os
import re
from dataclasses import dataclass

from assay.core.errors import InputError
from assay.core.snapshot import MAX_SOURCE_BYTES, Content, Snapshot
from assay.workspace.git import Git, GitError

_FILE, _PROGRAM, _NOTHING = "100644", "100755", "000000"
_LEFT_BY_TOOLS = re.compile(
    r"\.egg-info/|(^|/)(\.coverage(\.[\w.-]+)?|\.testmondata.*|\.DS_Store)$|(\.swp|~)$"
)
"""Untracked, these are no part of a change even where nobody has told git to ignore them."""
_UNFINISHED = {"MERGE_HEAD": "merge", "CHERRY_PICK_HEAD": "cherry-pick", "REVERT_HEAD": "revert"}


@dataclass(frozen=True)
class Revision:
    snapshot: Snapshot
    opaque: dict[str, str]
    """What differs from the disk in a way that a snapshot cannot hold, each with how git has it."""


def find_commit(git: Git, base: str | None) -> str:
    """HEAD, or where it parted from `base`."""
    try:
        folder, head = git.run(
            "rev-parse", "--absolute-git-dir", "--verify", "--quiet", "HEAD^{commit}"
        ).split("\n")
    except GitError:
        git.run("rev-parse", "--git-dir")
        raise InputError(
            "The repository has no commit yet, so there is nothing to compare with. Commit first."
        ) from None
    for name, operation in _UNFINISHED.items():
        if os.path.exists(f"{folder}/{name}"):
            raise InputError(f"A {operation} is in progress. Finish it, or run `git {operation} --abort`.")
    if base is None:
        return head
    if not (other := git.ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{base}^{{commit}}")):
        raise InputError(f"There is no revision {base} here. Check its name, or fetch it.")
    if not (common := git.ask("merge-base", head, other)):
        raise InputError(
            f"HEAD and {base} have no commit in common here. In a shallow clone, fetch more history."
        )
    return common


def _blobs(git: Git, names: list[str]) -> list[bytes]:
    given = "".join(f"{name}\n" for name in names).encode()
    stream = io.BytesIO(git.output("cat-file", "--batch", given=given) if names else b"")
    try:
        return [stream.read(int(stream.readline().split()[2]) + 1)[:-1] for _ in names]
    except IndexError:
        raise InputError("A part of that revision is missing from this clone. Fetch it in full.") from None


def _as_checked_out(blob: bytes, saved: bytes | None) -> bytes:
    """Git may keep LF for a file that has CRLF in the work tree."""
    converted = saved and b"\r\n" in saved and b"\r" not in blob and b"\0" not in blob
    return blob.replace(b"\n", b"\r\n") if converted else blob


def _hash(git: Git, path: str) -> str | None:
    """Git lists a file whose times changed, without looking whether its content did."""
    if os.path.islink(file := git.folder / path):
        return git.run("hash-object", "--stdin", given=os.fsencode(os.readlink(file)))
    return git.ask("hash-object", "--", path)


def read_revision(git: Git, snapshot: Snapshot, commit: str | None) -> Revision:
    """A commit, or with None the index. `snapshot` lies over git's work tree. What git ignores stays as it is."""
    # Unlike `git diff`, these never rewrite the index.
    fields = git.entries(*(("diff-index", commit) if commit else ("diff-files",)), "--no-renames", "--")
    entries = {path: line.lstrip(":").split() for line, path in zip(fields[::2], fields[1::2], strict=True)}
    if conflicted := [path for path, entry in entries.items() if entry[4] == "U"]:
        raise InputError(f"{conflicted[0]} has a conflict. Resolve it, and add it with `git add`.")
    stamps, opaque = snapshot.disk.stamps(), dict[str, str]()
    others = git.entries("ls-files", "--others", "--exclude-standard")
    edits: dict[str, Content] = {path: snapshot.saved(path) for path in snapshot.edits}
    kept: dict[str, str] = {}
    for path, (was, now, blob, *_) in ({p: [_NOTHING, _NOTHING, ""] for p in others} | entries).items():
        if (path in stamps and stamps[path][0] > MAX_SOURCE_BYTES) or not {was, now} <= {
            _FILE,
            _PROGRAM,
            _NOTHING,
        }:
            opaque |= {} if was == now and _hash(git, path) == blob else {path: blob}
        elif was != _NOTHING:
            kept[path] = blob
            opaque |= {path: was} if (was, now) == (_PROGRAM, _FILE) else {}
        elif path in stamps and not _LEFT_BY_TOOLS.search(path):
            edits[path] = None
    for path, data in zip(kept, _blobs(git, list(kept.values())), strict=True):
        edits[path] = _as_checked_out(data, snapshot.saved(path))
    return Revision(snapshot.with_texts(edits), opaque)
