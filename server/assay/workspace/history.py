"""Earlier versions of a file, from git. Only reads."""

from pathlib import Path
from typing import TYPE_CHECKING

from assay.core.encoding import decode
from assay.core.errors import InputError
from assay.core.text import split_lines
from assay.workspace.git import open_repo

if TYPE_CHECKING:
    from git import Repo


def _committed(repo: "Repo", revision: str, path: str) -> str | None:
    import git

    try:
        # A plain blob, since `git show` may run a converter that the repository names.
        data = repo.git.cat_file(
            "blob", f"{revision}:{path}", stdout_as_string=False, strip_newline_in_stdout=False
        )
        return decode(data, path)
    except (git.GitError, OSError, InputError):
        return None


def _differs(one: str, other: str) -> bool:
    return [line.rstrip() for line in split_lines(one)] != [line.rstrip() for line in split_lines(other)]


def earlier_text(root: Path, path: str, text: str) -> str | None:
    """The file before its recent changes: those not yet committed, or else those of the last commit."""
    with open_repo(root) as repo:
        for revision in ("HEAD", "HEAD~") if repo else ():
            earlier = repo and _committed(repo, revision, path)
            if earlier is None or _differs(earlier, text):
                return earlier
    return None
