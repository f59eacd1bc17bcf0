"""How a workspace stood when an agent's turn began, so that only that turn's work is judged. It is a cache.

A turn stays open until its work has been judged. One that was interrupted, or whose check did not finish, therefore
keeps its base, and is judged together with the next.
"""

import os
import shutil
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel

from assay.core.errors import InputError
from assay.core.secrets import is_dotenv
from assay.core.snapshot import MAX_SOURCE_BYTES, Stamp, digest_of
from assay.workspace.config import load_settings
from assay.workspace.files import stamp
from assay.workspace.git import Git
from assay.workspace.revisions import find_head, uncommitted_paths

_KEPT_SECONDS = 7 * 86_400
_MOST_COPIES = 2_000


class TurnBase(BaseModel):
    """Its fields are those of a CheckRequest. By default it is HEAD, as where no start was seen."""

    commit: str | None = None
    earlier: dict[str, str | None] = {}
    uncopied: dict[str, Stamp] | None = None


class Turn(BaseModel):
    root: Path
    folder: Path
    """Where the agent was when it first came to this workspace."""
    base: TurnBase = TurnBase()
    is_open: bool = False
    had_settings: bool = True
    """Whether Assay's settings could be read at the base."""
    blocks: int = 0
    blocked_by: str = ""
    blocked_on: str = ""
    """Which of our hooks sent the agent back last, and a digest of the change that it saw."""
    told_of_trouble: bool = False


def settings_fault(turn: Turn) -> str | None:
    """Why the workspace's settings cannot be read now."""
    try:
        load_settings([turn.root, turn.folder])
    except InputError as error:
        return str(error)
    return None


class SessionTurns:
    """Those of one session of an agent, one for each workspace that it has been in."""

    def __init__(self, cache: Path, session: str) -> None:
        self._folder = cache / "turns-1" / digest_of(session)

    def _place(self, root: Path) -> Path:
        return self._folder / digest_of(str(root))

    def known(self) -> Iterator[Turn]:
        for file in sorted(self._folder.glob("*/turn.json")):
            with suppress(OSError, ValueError):
                yield Turn.model_validate_json(file.read_bytes())

    @contextmanager
    def lock(self, root: Path, folder: Path, seconds: float) -> Generator[Turn]:
        """An agent may run two of our hooks at once, so they take turns. Raises TimeoutError."""
        self._folder.mkdir(0o700, parents=True, exist_ok=True)
        self._place(root).mkdir(exist_ok=True)
        os.utime(self._folder)
        with FileLock(self._place(root) / "lock", timeout=max(seconds, 0)):
            turn = next((turn for turn in self.known() if turn.root == root), Turn(root=root, folder=folder))
            yield turn
            self.save(turn)

    def save(self, turn: Turn) -> None:
        (new := self._place(turn.root) / "turn.new").write_text(turn.model_dump_json(), encoding="utf-8")
        new.replace(new.with_suffix(".json"))

    def take_base(self, turn: Turn) -> None:
        """From now on, the workspace is compared with how it stands now."""
        turn.base, turn.blocks, turn.told_of_trouble = TurnBase(), 0, False
        self.save(turn)  # If this hook is ended midway, no base must name the copies that are about to go.
        copies, git = self._place(turn.root) / "files", Git(turn.root)
        shutil.rmtree(copies, ignore_errors=True)
        copies.mkdir()
        commit, earlier, uncopied = find_head(git), dict[str, str | None](), dict[str, Stamp]()
        for number, path in enumerate(
            sorted(uncommitted_paths(git), key=lambda path: not path.endswith(".py"))
        ):
            file = turn.root / path
            try:
                status = file.lstat()
                is_too_much = status.st_size > MAX_SOURCE_BYTES or number >= _MOST_COPIES
                if file.is_symlink() or is_dotenv(path) or is_too_much:
                    uncopied[path] = stamp(status)
                elif file.is_file():
                    earlier[path] = str(shutil.copyfile(file, copies / str(number)))
            except (FileNotFoundError, NotADirectoryError):
                earlier[path] = None
        turn.base = TurnBase(commit=commit, earlier=earlier, uncopied=uncopied)
        turn.had_settings = not settings_fault(turn)

    def prune(self) -> None:
        """Forget the sessions that have long been silent."""
        for other in self._folder.parent.glob("*"):
            with suppress(OSError):
                if time.time() - other.stat().st_mtime > _KEPT_SECONDS:
                    shutil.rmtree(other)
