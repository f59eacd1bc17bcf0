"""The one way in which git is run, and what it knows of a workspace. The index, HEAD and stash are only read."""

import os
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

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
        inherited = {name: value for name, value in os.environ.items() if name not in _ELSEWHERE}
        env = {**inherited, "GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "LC_ALL": "C", **self.env}
        options = (part for setting in (*_SETTINGS, *self.settings) for part in ("-c", setting))
        command = ["git", "-C", str(self.folder), *options, *arguments]
        try:
            done = subprocess.run(command, env=env, input=given, capture_output=True, check=False)
        except OSError as error:
            raise GitError(f"This needs git, which did not start: {error.strerror}. Install it.") from None
        if done.returncode:
            said = " ".join(done.stderr.decode(errors="replace").split()).removeprefix("fatal: ")
            raise GitError(f"git refused: {said[:300] or 'it gave no reason'}")
        return done.stdout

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
    return Repository(
        own, common, (git.ask("config", "user.name") or "", git.ask("config", "user.email") or "")
    )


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
