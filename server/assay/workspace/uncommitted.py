"""The change that `assay check` judges: the working tree, or the index, against a commit."""

from dataclasses import replace
from pathlib import Path

from assay.core.change import Change
from assay.core.errors import InputError
from assay.core.snapshot import Snapshot
from assay.core.task import CheckRequest
from assay.workspace.git import git_at
from assay.workspace.revisions import Revision, find_fork_point, read_revision, with_earlier_work


def uncommitted_change(root: Path, snapshot: Snapshot, request: CheckRequest) -> Change:
    if not (git := git_at(root)):
        raise InputError(
            f"{root} is not in a git repository, so there is nothing to compare it with. "
            "Run `git init` and commit, or judge a patch with `assay verify`."
        )
    if request.base and request.staged:
        raise InputError("--staged judges the index against HEAD. Give it or --base, and not both.")
    if request.index_file:
        git = replace(git, env={"GIT_INDEX_FILE": request.index_file})
    commit = request.commit or (find_fork_point(git, request.base) if request.base else "HEAD")
    # At the start of an agent's turn, the hook noted which `.env` files were there already.
    base = read_revision(git, snapshot, commit, keep_dotenvs=request.uncopied is None)
    head = read_revision(git, snapshot, None) if request.staged else None
    opaque = {path: held for path, held in base.opaque.items() if not head or head.opaque.get(path) != held}
    before = with_earlier_work(root, Revision(base.snapshot, opaque), snapshot, request)
    change = Change.between(before.snapshot, head.snapshot if head else snapshot)
    return replace(change, opaque=tuple(before.opaque))
