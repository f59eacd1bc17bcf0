"""What is checked out, as far as a workflow is told."""

import re
from dataclasses import dataclass
from pathlib import Path

from assay.workspace.git import git_at


@dataclass(frozen=True)
class Head:
    """Each is empty where there is none."""

    branch: str = ""
    commit: str = ""
    origin: str = ""
    """As OWNER/NAME."""


def read_head(root: Path) -> Head:
    if not (git := git_at(root)):
        return Head()
    origin = re.search(r"[:/]([\w.-]+/[\w.-]+?)(\.git)?/?$", git.ask("config", "remote.origin.url") or "")
    branch = (git.ask("symbolic-ref", "HEAD") or "").removeprefix("refs/heads/")
    return Head(branch, git.ask("rev-parse", "--verify", "HEAD") or "", origin[1] if origin else "")
