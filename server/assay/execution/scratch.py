"""The throwaway folder of one runner: the view, the worker's code, a home and temporary folders."""

import json
import os
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from assay.core.errors import cannot_write
from assay.execution import links
from assay.execution.mirror import make_folder, remove
from assay.execution.ports import listening_ports

WORKER = Path(__file__).parent / "worker"
BYTECODE = tuple(
    f"lib/_assay_worker/{part}__pycache__" for part in ("", "recording/", "state/", "jobs/", "frameworks/")
)
"""Where the project's Python keeps the worker's compiled code."""

_MOST_COMPILED = 20_000
_THROWAWAY = ("home", "tmp", "var", "shm")


def _shortcut(folder: Path) -> Path:
    return Path(tempfile.gettempdir(), f"assay-{folder.name}")


def _discard(folder: Path) -> None:
    with suppress(OSError):
        _shortcut(folder).unlink()
    with suppress(OSError):
        remove(folder)


def _sweep(parent: Path) -> None:
    """Remove what processes that were killed left behind."""
    for folder in parent.iterdir():
        owner = folder.name.partition("-")[0]
        if owner.isdigit() and not psutil.pid_exists(int(owner)):
            _discard(folder)


def own_folder(parent: Path) -> Path:
    """A new folder, which a later call removes once this process has ended."""
    parent.mkdir(parents=True, exist_ok=True)
    _sweep(parent)
    return Path(tempfile.mkdtemp(prefix=f"{os.getpid()}-", dir=parent)).resolve()


class Scratch:
    def __init__(self, cache: Path, isolated: bool) -> None:
        """`isolated`: tests have a file system and a network of their own."""
        try:
            self.folder = own_folder(cache / "views")
        except OSError as error:
            raise cannot_write(cache, error) from None
        lib = self.folder / "lib"
        shutil.copytree(WORKER, lib / "_assay_worker")
        (lib / "sitecustomize.py").write_text("from _assay_worker.startup import start\n\nstart()\n")
        for name in (*_THROWAWAY, "tmp/work", "notes", "stage", "compiled", *BYTECODE):
            (self.folder / name).mkdir(exist_ok=True)
        self._isolated = isolated
        self.temporary = self.folder / "tmp" / "work"
        if not isolated and links.SYMLINKS:
            # The path of a Unix socket, such as multiprocessing makes there, may have only about 100 bytes.
            with suppress(OSError):
                _shortcut(self.folder).symlink_to(self.temporary)
                self.temporary = _shortcut(self.folder)
        self._git_config = ""
        self._kept = {self.folder / "tmp" / "work", self.folder / "home" / ".gitconfig"}
        self._links: dict[Path, Path] = {}

    def set_git_user(self, name: str, email: str) -> None:
        """Tests that commit need an author, and nothing else from the user's git configuration."""
        quoted = (json.dumps(value, ensure_ascii=False) for value in (name, email))
        self._git_config = "[user]\nname = {}\nemail = {}\n".format(*quoted) if name and email else ""

    def lend(self, modules: Sequence[str]) -> None:
        """The worker imports these where the project's Python has none of the name."""
        for module in map(Path, modules):
            place = make_folder(self.folder / "lib" / "lent") / module.name
            shutil.copytree(module, place) if module.is_dir() else shutil.copy2(module, place)

    def keep(self, fixtures: Mapping[Path, Path | None]) -> None:
        """Removing a folder on which the sandbox has mounted something would unmount it."""
        self._kept.update(place for point in fixtures for place in (point, *point.parents))
        self._links = {link: end for link, end in fixtures.items() if end}

    def litter(self) -> list[Path]:
        """What project code has left in the home and temporary folders."""
        found: list[Path] = []
        pending = [self.folder / name for name in _THROWAWAY]
        while pending:
            for path in make_folder(pending.pop()).iterdir():
                if path.is_symlink():
                    found += [] if self._links.get(path) == path.readlink() else [path]
                elif path not in self._kept:
                    found.append(path)
                elif path.is_dir():
                    pending.append(path)
        return found

    def clean(self) -> None:
        notes = make_folder(self.folder / "notes")
        for path in (*self.litter(), *notes.iterdir(), self.folder / "home" / ".gitconfig"):
            remove(path)
        make_folder(self.folder / "tmp" / "work")
        if len(compiled := os.listdir(self.folder / "compiled")) > _MOST_COMPILED:
            for name in compiled:
                remove(self.folder / "compiled" / name)
        for link, end in self._links.items():
            if not link.is_symlink():
                link.parent.mkdir(parents=True, exist_ok=True)
                remove(link)
                link.symlink_to(end)
        (self.folder / "home" / ".gitconfig").write_text(self._git_config, encoding="utf-8")
        if not self._isolated:
            # No test is running now, so whatever listens is not a test's own.
            (notes / "listening").write_text(json.dumps(sorted(listening_ports())))

    def discard(self) -> None:
        _discard(self.folder)
