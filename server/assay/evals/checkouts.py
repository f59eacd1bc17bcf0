"""A commit's files in a scratch folder. The repository that they come from is only read."""

import os
import subprocess
from collections.abc import Callable
from pathlib import Path

from assay.core.errors import InputError

_LINK, _EXECUTABLE = b"120000", b"100755"
_OWN = ("-c", "user.name=Assay", "-c", "user.email=assay@example.invalid", "-c", "gc.auto=0")


class GitError(InputError):
    """Git ran, and refused."""


def _git(folder: Path, arguments: tuple[str, ...], given: bytes, variables: dict[str, str]) -> bytes:
    # Inside a hook, GIT_DIR and GIT_INDEX_FILE would point every command at the user's own repository.
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    try:
        done = subprocess.run(
            ["git", "-C", str(folder), "-c", "core.fsmonitor=false", "--literal-pathspecs", *arguments],
            input=given,
            capture_output=True,
            env={**inherited, "GIT_OPTIONAL_LOCKS": "0", **variables},
            check=False,
        )
    except OSError as error:
        raise InputError(f"This track needs git, which does not start: {error.strerror}.") from None
    if done.returncode:
        raise GitError(" ".join(done.stderr.decode(errors="replace").split()) or "git gave no reason")
    return done.stdout


def read(repository: Path, *arguments: str, given: bytes = b"") -> bytes:
    """For commands that change nothing."""
    return _git(repository, arguments, given, {"GIT_NO_LAZY_FETCH": "1"})


def has_commit(repository: Path, commit: str) -> bool:
    try:
        read(repository, "cat-file", "-e", f"{commit}^{{commit}}")
    except GitError:
        return False
    return True


def _paths(listing: bytes) -> list[str]:
    return [os.fsdecode(path) for path in listing.split(b"\0") if path]


class Checkout:
    """It is a repository with one commit, so nothing in it can show what came later."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def _git(self, *arguments: str, given: bytes = b"") -> bytes:
        """Without the user's configuration, and so without their hooks, filters and signing."""
        alone = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        return _git(self.root, (*_OWN, *arguments), given, alone)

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
