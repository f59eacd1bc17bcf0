"""A commit's files in a scratch folder. The repository that they come from is only read."""

import os
from collections.abc import Callable
from pathlib import Path

from assay.core.errors import InputError
from assay.workspace.git import OWN_REPOSITORY, OWN_SETTINGS, Git, GitError

_LINK, _EXECUTABLE = b"120000", b"100755"


def read(repository: Path, *arguments: str, given: bytes = b"") -> bytes:
    """For commands that change nothing."""
    return Git(repository).output("--literal-pathspecs", *arguments, given=given)


def has_commit(repository: Path, commit: str) -> bool:
    try:
        read(repository, "cat-file", "-e", f"{commit}^{{commit}}")
    except GitError:
        return False
    return True


def _paths(listing: bytes) -> list[str]:
    return [os.fsdecode(path) for path in listing.split(b"\0") if path]


class TaskCheckout:
    """A checkout is a repository with one commit, so nothing in it can show what came later."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def _git(self, *arguments: str, given: bytes = b"") -> bytes:
        return Git(self.root, OWN_SETTINGS, OWN_REPOSITORY).output(
            "--literal-pathspecs", *arguments, given=given
        )

    def take(self, repository: Path, commit: str, wanted: Callable[[str], bool] = bool) -> None:
        """Write a commit's files. `git archive` would leave out those marked export-ignore, as tests often are."""
        listing = read(repository, "ls-tree", "-rz", "--full-tree", commit)
        rows = [row.split(b"\t", 1) for row in listing.split(b"\0") if row]
        entries = [(*head.split(), os.fsdecode(path)) for head, path in rows]
        blobs = [(mode, name, path) for mode, kind, name, path in entries if kind == b"blob" and wanted(path)]
        data = read(repository, "cat-file", "--batch", given=b"".join(name + b"\n" for _, name, _ in blobs))
        end = 0
        for mode, _, path in blobs:
            start = data.index(b"\n", end) + 1
            size = data[end:start].split()[-1]
            if not size.isdigit():
                raise InputError(f"{repository} lacks {path} of commit {commit[:12]}. Use a full clone.")
            end = start + int(size) + 1
            self._write(path, mode, data[start : end - 1])

    def _write(self, path: str, mode: bytes, content: bytes) -> None:
        file = self._inside(path)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.unlink(missing_ok=True)
        if mode == _LINK:
            file.symlink_to(os.fsdecode(content))
        else:
            file.write_bytes(content)
            file.chmod(0o755 if mode == _EXECUTABLE else 0o644)

    def _inside(self, path: str) -> Path:
        file = self.root / path
        place = file.parent.resolve() / file.name
        if not place.is_relative_to(self.root) or ".git" in place.relative_to(
            self.root
        ).as_posix().lower().split("/"):
            raise InputError(f"The path {path} leads out of the checkout.")
        return file

    def remove(self, path: str) -> None:
        self._inside(path).unlink(missing_ok=True)

    def commit(self) -> None:
        self._git("init", "-q", "--template=")
        self._git("add", "--all", "--force")
        self._git("commit", "-q", "--allow-empty", "-m", "Start")

    def apply(self, patch: str) -> None:
        if patch.strip():
            self._git("apply", "--whitespace=nowarn", given=_whole(patch))

    def force(self, patch: str) -> list[str]:
        """Give the files of a patch the content that it gives them in the commit, whatever an edit did to them."""
        self._git("apply", "--cached", "--whitespace=nowarn", given=_whole(patch))
        changed = ("diff", "--cached", "--name-only", "--no-renames", "-z")
        for path in _paths(self._git(*changed, "--diff-filter=D")):
            self.remove(path)
        kept = self._git(*changed, "--diff-filter=d")
        self._git("checkout-index", "--force", "-z", "--stdin", given=kept)
        return _paths(kept)


def _whole(patch: str) -> bytes:
    return (patch if patch.endswith("\n") else f"{patch}\n").encode()
