"""What is checked out, as far as a workflow is told."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from assay.workspace.git import open_repo


@dataclass(frozen=True)
class Head:
    """Each is empty where there is none."""

    branch: str = ""
    commit: str = ""
    origin: str = ""
    """As OWNER/NAME."""


def read_head(root: Path) -> Head:
    with open_repo(root) as repo:
        if repo is None:
            return Head()
        import git

        def ask(command: str, *arguments: str) -> str:
            with suppress(git.GitError, OSError):
                return getattr(repo.git, command)(*arguments)
            return ""

        origin = re.search(r"[:/]([\w.-]+/[\w.-]+?)(\.git)?/?$", ask("config", "remote.origin.url"))
        branch = ask("symbolic_ref", "HEAD").removeprefix("refs/heads/")
        return Head(branch, ask("rev_parse", "--verify", "HEAD"), origin[1] if origin else "")
