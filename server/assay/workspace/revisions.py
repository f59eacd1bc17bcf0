"""A git revision, or the index, as a snapshot: the disk, with each file that differs put back as git has it."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from assay.core.errors import InputError
from assay.core.secrets import is_dotenv
from assay.core.snapshot import MAX_SOURCE_BYTES, Content, Snapshot
from assay.core.task import CheckRequest
from assay.workspace.blobs import check_out, converted_paths, hash_files, is_pointer, read_stored
from assay.workspace.files import is_left_by_tools, stamp
from assay.workspace.git import Git, GitError
from assay.workspace.index import FILE, NOTHING, PROGRAM, GitIndex, IndexEntry, read_index
from assay.workspace.sparse import left_out

_CONFLICT = re.compile(rb"(?ms)^<{7} .*^={7}\r?$.*^>{7} ")


@dataclass(frozen=True)
class Revision:
    snapshot: Snapshot
    opaque: dict[str, str]
    """What differs from the disk in a way that a snapshot cannot hold, each with how git has it."""


def find_head(git: Git) -> str:
    """HEAD's commit, or before the first commit the empty tree."""
    if commit := git.ask("rev-parse", "--verify", "--quiet", "HEAD^{commit}"):
        return commit
    branch = git.run("symbolic-ref", "HEAD")
    if git.ask("rev-parse", "--verify", "--quiet", branch):
        raise InputError("The commit that HEAD names cannot be read. Run `git fsck`.")
    return git.run("hash-object", "-t", "tree", "--stdin")


def find_fork_point(git: Git, base: str) -> str:
    """Where HEAD parted from `base`. During a merge, it is as if the merge had been committed."""
    if not (other := git.ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{base}^{{commit}}")):
        git.run("rev-parse", "--git-dir")  # It says why, if the repository itself cannot be read.
        raise InputError(f"There is no revision {base} here. Check its name, or fetch it.")
    if common := git.ask("merge-base", other, "HEAD", "MERGE_HEAD") or git.ask("merge-base", other, "HEAD"):
        return common
    raise InputError(
        f"HEAD and {base} have no commit in common here. In a shallow clone, fetch more history."
    )


def uncommitted_paths(git: Git) -> list[str]:
    """Every path that may differ from HEAD, unless git ignores it."""
    status = git.entries("status", "--porcelain", "--untracked-files=all", "--no-renames")
    return list(dict.fromkeys([*(line[3:] for line in status), *read_index(git).unwatched]))


def _differences(git: Git, commit: str | None) -> dict[str, tuple[IndexEntry, str]]:
    """Each path as git has it, with its mode on the disk. A file whose times changed is among them."""
    # Unlike `git diff`, these never rewrite the index.
    try:
        fields = git.entries(*(("diff-index", commit) if commit else ("diff-files",)), "--no-renames", "--")
    except GitError:
        if commit != "HEAD":
            raise
        return _differences(git, find_head(git))
    rows = {path: line.lstrip(":").split() for line, path in zip(fields[::2], fields[1::2], strict=True)}
    return {path: (IndexEntry(was, blob), now) for path, (was, now, blob, *_) in rows.items()}


def _hash(git: Git, path: str) -> str | None:
    """For a link or a huge file. None for a submodule, or if it is gone."""
    if os.path.islink(file := git.folder / path):
        return git.run("hash-object", "--stdin", given=os.fsencode(os.readlink(file)))
    return git.ask("hash-object", "--", path)


def _is_huge(git: Git, path: str) -> bool:
    return (file := git.folder / path).is_file() and file.stat().st_size > MAX_SOURCE_BYTES


def _refuse_conflicts(git: Git, index: GitIndex, snapshot: Snapshot, staged: bool) -> None:
    """In the working tree, a conflict is resolved once its markers are gone, whether or not it was added."""
    for path in index.unmerged:
        if staged or _is_huge(git, path) or _CONFLICT.search(snapshot.read(path) or b""):
            raise InputError(f"{path} has a conflict. Resolve it, and add it with `git add`.")


def _with_crlf(git: Git, snapshot: Snapshot, stored: dict[str, bytes]) -> dict[str, bytes]:
    """The files that have CRLF in the work tree because git converts them. In others, it is part of the change."""
    paths = [
        path
        for path, data in stored.items()
        if b"\r\n" in (snapshot.saved(path) or b"") and b"\r" not in data and b"\0" not in data
    ]
    converted, raw = hash_files(git, paths), hash_files(git, paths, "--no-filters")
    return {path: stored[path].replace(b"\n", b"\r\n") for path in paths if converted[path] != raw[path]}


def _read_files(git: Git, snapshot: Snapshot, blobs: dict[str, str]) -> dict[str, bytes | None]:
    """Each as a checkout would write it, or None where that cannot be had."""
    stored = read_stored(git, blobs)
    if len(stored) < len(blobs):
        raise InputError("A part of that revision is missing from this clone. Fetch it in full.")
    differing = {path: data for path, data in stored.items() if data != snapshot.saved(path)}
    filtered = converted_paths(git, differing) | {path for path in differing if is_pointer(stored[path])}
    plain = {path: data for path, data in differing.items() if path not in filtered}
    files: dict[str, bytes | None] = {**stored, **_with_crlf(git, snapshot, plain)}
    on_disk = hash_files(git, [path for path in filtered if snapshot.saved(path) is not None])
    for path in filtered:
        only_touched = on_disk.get(path) == blobs[path]
        files[path] = (
            snapshot.saved(path) if only_touched else check_out(git, path, blobs[path], stored[path])
        )
    return files


def read_revision(git: Git, snapshot: Snapshot, commit: str | None, keep_dotenvs: bool = True) -> Revision:
    """A commit, or with None the index. `snapshot` lies over git's work tree.

    What git ignores stays as it is. So does an untracked `.env` file, which is part of the user's set-up: tests that
    need it would otherwise seem to have failed before the change.
    """
    differences, index = _differences(git, commit), read_index(git)
    _refuse_conflicts(git, index, snapshot, staged=commit is None)
    stamps, restored = snapshot.disk.stamps(), left_out(git.folder).restored
    untracked = {
        path: (IndexEntry(NOTHING, ""), NOTHING)
        for path in index.untracked
        if path in stamps and not (keep_dotenvs and is_dotenv(path))
    }
    unwatched = {path: (entry, entry.mode) for path, entry in index.unwatched.items() if entry.is_file}
    edits: dict[str, Content] = {path: restored.get(path, snapshot.saved(path)) for path in snapshot.edits}
    opaque, blobs = dict[str, str](), dict[str, str]()
    for path, (was, now) in (untracked | unwatched | differences).items():
        if path in index.absent and path not in restored:
            if snapshot.role(path) != "doc":
                opaque[path] = was.blob
        elif not {was.mode, now} <= {FILE, PROGRAM, NOTHING} or _is_huge(git, path):
            if was.mode != now or was.mode == NOTHING or _hash(git, path) != was.blob:
                opaque[path] = was.blob
        elif was.is_file:
            blobs[path] = was.blob
            if (was.mode, now) == (PROGRAM, FILE):
                opaque[path] = was.mode
        elif (path in stamps or path in restored) and not is_left_by_tools(path):
            edits[path] = None
    files = _read_files(git, snapshot, blobs)
    edits |= {path: data for path, data in files.items() if data is not None}
    opaque |= {path: blobs[path] for path, data in files.items() if data is None}
    return Revision(snapshot.with_texts(edits, from_git=True), opaque)


def with_earlier_work(root: Path, base: Revision, now: Snapshot, request: CheckRequest) -> Revision:
    """The base, with the work that the request says was uncommitted already.

    A file of which there is no copy is the same on both sides. If it has changed since, it cannot be compared.
    """
    try:
        edits: dict[str, Content] = {
            path: Path(copy).read_bytes() if copy else None for path, copy in request.earlier.items()
        }
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from None
    uncopied = request.uncopied or {}
    edits |= {path: now.content(path) for path in uncopied if path in base.snapshot.edits}
    opaque = {path: held for path, held in base.opaque.items() if path not in uncopied}
    for path, then in uncopied.items():
        if not os.path.lexists(root / path) or stamp((root / path).lstat()) != then:
            opaque[path] = ""
    return Revision(base.snapshot.with_texts(edits), opaque)
