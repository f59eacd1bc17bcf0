"""How a workspace stood when an agent's turn began, so that only that turn's work is judged. It is a cache."""

import shutil
import time
from collections.abc import Generator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel

from assay.core.snapshot import MAX_SOURCE_BYTES, digest_of
from assay.workspace.git import Git

_KEPT_SECONDS = 7 * 86_400


class Turn(BaseModel):
    commit: str | None = None
    """None where no start was seen."""
    earlier: dict[str, str | None] = {}
    """A copy of each file that was uncommitted at the start, or None if it was deleted."""
    blocks: int = 0
    blocked_by: str = ""
    blocked_on: str = ""
    """Which of our hooks sent the agent back last, and a digest of the change that it saw."""


@contextmanager
def open_turn(cache: Path, root: Path, session: str) -> Generator[tuple[Turn, Path]]:
    """With a folder for its copies. An agent may run two of our hooks at once, so they take turns."""
    parent = cache / "turns-1"
    (folder := parent / digest_of(f"{root}\n{session}")).mkdir(0o700, parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        turn = Turn()
        with suppress(OSError, ValueError):
            turn = Turn.model_validate_json((folder / "turn.json").read_bytes())
        yield turn, folder / "files"
        (folder / "turn.json").write_text(turn.model_dump_json(), encoding="utf-8")
    for other in parent.glob("*/turn.json"):
        with suppress(OSError):
            if time.time() - other.stat().st_mtime > _KEPT_SECONDS:
                shutil.rmtree(other.parent)


def begin(turn: Turn, copies: Path, git: Git) -> None:
    shutil.rmtree(copies, ignore_errors=True)
    copies.mkdir()
    turn.commit, turn.earlier, turn.blocks = git.ask("rev-parse", "--verify", "--quiet", "HEAD"), {}, 0
    status = (
        git.entries("status", "--porcelain", "--untracked-files=all", "--no-renames") if turn.commit else []
    )
    for number, path in enumerate(entry[3:] for entry in status):
        file = git.folder / path
        if not file.exists():
            turn.earlier[path] = None
        elif file.is_file() and not file.is_symlink() and file.stat().st_size <= MAX_SOURCE_BYTES:
            turn.earlier[path] = str(shutil.copyfile(file, copies / str(number)))
