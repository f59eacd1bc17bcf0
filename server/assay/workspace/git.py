"""What git knows about a workspace. Only reads: the index, branches and stash are never touched."""

import os
from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from assay.core.errors import InputError

if TYPE_CHECKING:
    from git import Repo


@dataclass(frozen=True)
class Repository:
    own: Path
    """Holds HEAD and the index."""
    common: Path
    """Holds the objects and refs. It differs from `own` in a linked work tree."""
    user: tuple[str, str]
    """The name and address that commits would carry, or empty strings."""


@contextmanager
def open_repo(root: Path) -> Generator["Repo | None"]:
    """None where there is no repository at `root`, or no git program."""
    if not (root / ".git").exists():
        yield None
        return
    os.environ.setdefault("GIT_PYTHON_REFRESH", "quiet")  # Else the import raises when git is missing.
    import git

    try:
        repo = git.Repo(root, expand_vars=False)
    except (git.GitError, OSError):
        yield None
        return
    # A repository's own configuration could otherwise name a program for git to run.
    repo.git.set_persistent_git_options(c="core.fsmonitor=false")
    repo.git.update_environment(GIT_OPTIONAL_LOCKS="0")
    with repo:
        yield repo


def _ask(repo: "Repo", command: str, *arguments: str) -> str | None:
    import git

    try:
        return getattr(repo.git, command)(*arguments, strip_newline_in_stdout=False)
    except (git.GitError, OSError):
        return None


def read_git(root: Path, *arguments: str) -> str:
    """The output of a command that only reads. Paths are never patterns. Raises InputError if it fails."""
    with open_repo(root) as repo:
        if repo is None:
            raise InputError("The workspace is not a git repository.")
        import git

        repo.git.update_environment(GIT_LITERAL_PATHSPECS="1")
        try:
            return getattr(repo.git, arguments[0])(*arguments[1:], strip_newline_in_stdout=False)
        except git.GitCommandError as error:
            said = " ".join(error.stderr.split()).removeprefix("stderr: ").strip("'")
            raise InputError(f"git refused: {said[:300]}") from None


def find_repository(root: Path) -> Repository | None:
    with open_repo(root) as repo:
        if repo is None:
            return None
        name, email = ((_ask(repo, "config", f"user.{key}") or "").strip() for key in ("name", "email"))
        return Repository(Path(repo.git_dir).resolve(), Path(repo.common_dir).resolve(), (name, email))


def ignored_paths(root: Path) -> frozenset[str]:
    """The topmost ignored files and folders."""
    with open_repo(root) as repo:
        listing = repo and _ask(repo, "ls_files", "-z", "-oi", "--exclude-standard", "--directory")
    return frozenset(path.rstrip("/") for path in (listing or "").split("\0") if path)
