"""What git's index says of the files that `git diff` does not show."""

import os
from dataclasses import dataclass, field
from typing import NamedTuple

from assay.workspace.git import Git

FILE, PROGRAM, NOTHING = "100644", "100755", "000000"
"""Modes. The others are for links and submodules."""


class IndexEntry(NamedTuple):
    mode: str
    blob: str

    @property
    def is_file(self) -> bool:
        return self.mode in (FILE, PROGRAM)


@dataclass
class GitIndex:
    untracked: list[str] = field(default_factory=list[str])
    """Without what git ignores."""
    unmerged: list[str] = field(default_factory=list[str])
    unwatched: dict[str, IndexEntry] = field(default_factory=dict[str, IndexEntry])
    """Marked assume-unchanged or skip-worktree, so git does not notice when they change."""
    absent: dict[str, IndexEntry] = field(default_factory=dict[str, IndexEntry])
    """Marked skip-worktree and not on the disk, as outside a sparse checkout."""


def read_index(git: Git) -> GitIndex:
    index = GitIndex()
    for line in git.entries("ls-files", "-v", "--stage", "--others", "--exclude-standard"):
        tag, rest = line[0], line[2:]
        if tag == "?":
            index.untracked.append(rest)
        elif tag != "H":
            fields, _, path = rest.partition("\t")
            mode, blob, stage = fields.split()
            if stage != "0":
                index.unmerged.append(path)
            elif tag in "Ss" and not os.path.lexists(f"{git.folder}/{path}"):
                index.absent[path] = IndexEntry(mode, blob)
            else:
                index.unwatched[path] = IndexEntry(mode, blob)
    return index
