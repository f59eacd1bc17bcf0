"""The one way in which git is run, and what it knows of a workspace. The index, HEAD and stash are only read.

It uses GitPython's commands and not its `Repo`, which keeps processes open and cannot read every kind of repository.
"""

import os
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from assay.core.encoding import decode
from assay.core.errors import InputError
from assay.core.text import split_lines

_ELSEWHERE = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
)
"""Set when Assay is called from a hook, and then perhaps for another repository."""
_SETTINGS = ("core.fsmonitor=false", f"core.hooksPath={os.devnull}")
"""A repository's own configuration could otherwise name a program for git to run."""
_READ_ONLY = {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1"}
_NOT_INSTALLED = "This needs git, which did not start. Install it."
OWN_REPOSITORY = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
OWN_SETTINGS = ("user.name=Assay", "user.email=assay@example.invalid", "maintenance.auto=false", "gc.auto=0")
"""For a scratch repository: none of the user's configuration, and no maintenance in the background."""


class GitError(InputError):
    """Git did not start, or refused."""


@dataclass(frozen=True)
class Git:
    folder: Path
    settings: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict[str, str])

    def output(self, *arguments: str, given: bytes = b"") -> bytes:
        """Each command is a process of its own, which has ended on return."""
        process = self._start(arguments)
        try:
            printed, complaint = process.communicate(given)
        finally:
            process.kill()
            status = process.proc.wait()
        if status:
            said = " ".join(complaint.decode(errors="replace").split()).removeprefix("fatal: ")
            raise GitError(f"git refused: {said[:300] or 'it gave no reason'}")
        return printed

    def _start(self, arguments: Sequence[str]) -> Any:
        # GitPython gives git this process's whole environment, and has no way to leave a variable out.
        for name in _ELSEWHERE:
            os.environ.pop(name, None)
        try:
            import git as gitpython  # Only now, since importing it fails where git is not installed.
        except ImportError:
            raise GitError(_NOT_INSTALLED) from None
        # With -C, since GitPython would use the current folder in place of one that is gone.
        command = ["git", "-C", str(self.folder)]
        command += [part for setting in (*_SETTINGS, *self.settings) for part in ("-c", setting)]
        try:
            return gitpython.Git().execute(
                [*command, *arguments], subprocess.PIPE, as_process=True, env={**_READ_ONLY, **self.env}
            )
        except (gitpython.GitCommandNotFound, OSError):
            raise GitError(_NOT_INSTALLED) from None

    def run(self, *arguments: str, given: bytes = b"") -> str:
        return os.fsdecode(self.output(*arguments, given=given)).removesuffix("\n")

    def ask(self, *arguments: str) -> str | None:
        """None where `run` would raise."""
        try:
            return self.run(*arguments)
        except GitError:
            return None

    def entries(self, command: str, *arguments: str) -> list[str]:
        return self.run(command, "-z", *arguments).split("\0")[:-1]


def git_at(root: Path) -> Git | None:
    """None unless a repository starts at `root`."""
    return Git(root) if (root / ".git").exists() else None


def own_folder(root: Path) -> Path:
    """Where the work tree's HEAD and index are, found without starting git. Raises OSError."""
    if (folder := root / ".git").is_dir():
        return folder
    return root / os.fsdecode(folder.read_bytes()).removeprefix("gitdir:").strip()


def read_git(root: Path, *arguments: str) -> str:
    """The output of a command that only reads. Paths are never patterns."""
    if not (git := git_at(root)):
        raise InputError("The workspace is not a git repository.")
    return git.output("--literal-pathspecs", *arguments).decode(errors="replace")


@dataclass(frozen=True)
class Repository:
    own: Path
    """Holds HEAD and the index."""
    common: Path
    """Holds the objects and refs. It differs from `own` in a linked work tree."""
    user: tuple[str, str]
    """The name and address that commits would carry, or empty strings."""


def find_repository(root: Path) -> Repository | None:
    if not (git := git_at(root)) or not (folders := git.ask("rev-parse", "--git-dir", "--git-common-dir")):
        return None
    own, common = ((root / folder).resolve() for folder in folders.split("\n"))
    entries = (git.ask("config", "-z", "--get-regexp", r"^user\.(name|email)$") or "").split("\0")
    user = {key: value for key, _, value in (entry.partition("\n") for entry in entries)}
    return Repository(own, common, (user.get("user.name", ""), user.get("user.email", "")))


def ignored_among(root: Path, paths: Sequence[str]) -> list[str]:
    """Those that git ignores, or would if they existed."""
    if git := git_at(root):
        with suppress(GitError):  # `check-ignore` exits with 1 if no path is ignored.
            listing = git.run("check-ignore", "-z", "--stdin", given=os.fsencode("\0".join(paths)))
            return listing.split("\0")[:-1]
    return []


def committed_text(root: Path, path: str) -> str | None:
    """The file in HEAD, or "" if it is new. None outside a repository."""
    if not (git := git_at(root)):
        return None
    try:
        return decode(git.output("cat-file", "blob", f"HEAD:{path}"), path)
    except InputError:
        return ""


def earlier_text(root: Path, path: str, text: str) -> str | None:
    """The file before its recent changes: those not yet committed, or else those of the last commit."""

    def bare(source: str) -> list[str]:
        return [line.rstrip() for line in split_lines(source)]

    for revision in ("HEAD", "HEAD~") if git_at(root) else ():
        try:
            # A plain blob, since `git show` may run a converter that the repository names.
            earlier = decode(Git(root).output("cat-file", "blob", f"{revision}:{path}"), path)
        except InputError:
            return None
        if bare(earlier) != bare(text):
            return earlier
    return None
