"""Putting an edit on a new branch, for `--commit`. The work tree, index, HEAD and stash are only read."""

import os
import re
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from assay.core.encoding import decode, encode
from assay.core.errors import InputError
from assay.core.outcome import FileEdit
from assay.core.snapshot import Stamp
from assay.workspace.files import Files
from assay.workspace.git import Git, GitError
from assay.workspace.project import Project
from assay.workspace.writing import StaleError

_SETTINGS = (
    "core.splitIndex=false",
    "core.sparseCheckout=false",
    "i18n.commitEncoding=UTF-8",
    "user.useConfigOnly=true",
)
_BASE_MESSAGE = (
    "Record uncommitted changes\n\nThey were in the work tree when Assay verified the next commit.\n"
)


@dataclass(frozen=True)
class Committed:
    branch: str
    earlier: tuple[str, ...]
    """Files with uncommitted changes, which got a commit of their own before the edit."""
    left_out: tuple[str, ...]
    """Files that the tests could see, and whose present text is not on the branch. None is ignored by git."""


def _update(git: Git, paths: Iterable[str], *options: str) -> None:
    git.run("update-index", *options, "-z", "--stdin", given=b"".join(os.fsencode(p) + b"\0" for p in paths))


def _commit(git: Git, tree: str, parent: str | None, message: str) -> str:
    nameless = [role for role in ("AUTHOR", "COMMITTER") if git.ask("var", f"GIT_{role}_IDENT") is None]
    ours = {"NAME": "Assay", "EMAIL": "assay@localhost"}
    env = {f"GIT_{role}_{key}": value for role in nameless for key, value in ours.items()}
    parents = ["-p", parent] if parent else []
    return replace(git, env=env).run("commit-tree", tree, *parents, given=message.encode(errors="replace"))


def repository_top(root: Path) -> Path:
    """The top of the work tree that holds the workspace."""
    try:
        return Path(Git(root).run("rev-parse", "--show-toplevel")).resolve()
    except GitError as error:
        if "not a git repository" in str(error):
            cure = "Run `git init`, or use --apply."
            raise InputError(f"--commit needs a git repository, and {root} is not in one. {cure}") from None
        raise InputError(f"--commit cannot use the repository of {root}. {error}") from None


def _free_name(git: Git, wish: str) -> str:
    refs = git.run("for-each-ref", "--format=%(refname)", "refs/heads").split("\n")
    # An unborn branch has no ref yet, and making it would move HEAD.
    taken = {
        ref.removeprefix("refs/heads/").lower() for ref in (*refs, git.ask("symbolic-ref", "HEAD") or "")
    }
    stem = ("assay-" if "assay" in taken else "assay/") + re.sub(r"\W+", "-", wish.lower())[:50].strip("-")
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(name for name in names if not any(f"{other}/".startswith(f"{name}/") for other in taken))


def _stage_uncommitted(git: Git, root: Path, seen: set[str], edited: set[str]) -> tuple[set[str], set[str]]:
    """Bring the temporary index up to the work tree. Returns the paths that it took, and those it left out."""
    real = Git(root, _SETTINGS)
    options = ("--porcelain", "--untracked-files=all", "--no-renames", "--ignore-submodules=dirty")
    status = [(line[:2], line[3:]) for line in real.entries("status", *options, "--", ".")]
    untracked = {path for code, path in status if code == "??" and path in seen}
    # After `git rm --cached`, as of a file with secrets, it is on disk and must stay out all the same.
    dropped = {path for code, path in status if code == "D "}
    taken = {path for code, path in status if code not in ("??", "D ")}
    taken |= {path for path in untracked if path.endswith((".py", ".pyi"))} | (edited & seen)
    _update(git, dropped, "--force-remove")
    _update(git, sorted(taken), "--add", "--remove", "--replace")
    hidden = {line[2:] for line in real.entries("ls-files", "-v", "--full-name") if line[0] in "Ssh"}
    return taken | dropped, (untracked | (hidden & seen)) - taken


def _check_committable(git: Git, path: str) -> None:
    if git.ask("check-ignore", "--", f"./{path}") is not None:
        raise InputError(f"The edit changes {path}, which git ignores, so no branch was made. Use --apply.")
    if any((git.folder / folder / ".git").exists() for folder in Path(path).parents[:-1]):
        raise InputError(f"The edit changes {path}, which is in another repository. Use --apply.")


def _stage_edit(git: Git, path: str, old: str | None, new: str | None) -> None:
    file = git.folder / path
    try:
        data = file.read_bytes() if os.path.lexists(file) else None
    except OSError:
        raise StaleError(file) from None
    if (data if data is None else decode(data, path)) != old:
        raise StaleError(file)
    if new is None:
        _update(git, [path], "--force-remove")
        return
    # With its path, so that line endings are converted as `git add` would convert them.
    blob = git.run(
        "hash-object", "-w", "--stdin", f"--path={path}", given=encode(new, path, like=data or b"")
    )
    mode = git.run("ls-files", "--stage", "--", f":(literal){path}").partition(" ")[0] or "100644"
    git.run("update-index", "--add", "--cacheinfo", mode, blob, path)


def commit_edit(
    project: Project,
    stamps: Mapping[str, Stamp],
    changes: Sequence[FileEdit],
    name: str,
    message: str,
) -> Committed:
    """`stamps` are those of the snapshot."""
    real = Git(repository_top(project.root), _SETTINGS)

    def from_top(file: Path) -> str:
        return file.relative_to(real.folder).as_posix()

    edits = {from_top(change.file.resolve()): (change.old, change.new) for change in changes}
    for path in edits:
        _check_committable(real, path)
    seen = {from_top(project.root / path) for path in (*stamps, *Files(project).listing.links)}
    tip = real.ask("rev-parse", "--verify", "--quiet", "HEAD^{commit}")
    with tempfile.TemporaryDirectory(prefix="assay-") as folder:
        git = replace(real, env={"GIT_INDEX_FILE": str(Path(folder, "index"))})
        git.run("read-tree", tip or "--empty")
        committed = git.run("write-tree")
        taken, left_out = _stage_uncommitted(git, project.root, seen, set(edits))
        base = git.run("write-tree")
        for path, (old, new) in edits.items():
            _stage_edit(git, path, old, new)
        tree, held = git.run("write-tree"), taken | set(git.entries("ls-files"))
    # Only now, so that a file saved while git was reading it is caught too.
    now = Files(project)
    for path, _ in sorted(now.stamps().items() ^ stamps.items()):
        if from_top(project.root / path) in held or (path.endswith(".py") and not now.is_ignored(path)):
            raise StaleError(project.root / path)
    earlier = real.entries("diff-tree", "-r", "--name-only", committed, base)
    tip = _commit(real, tree, _commit(real, base, tip, _BASE_MESSAGE) if earlier else tip, message)
    branch = _free_name(real, name)
    real.run("update-ref", "-m", "assay --commit", f"refs/heads/{branch}", tip, "")
    return Committed(branch, tuple(earlier), tuple(sorted(left_out)))
