"""The saved files of a workspace, listed once for each snapshot."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path

from assay.core.errors import InputError
from assay.core.snapshot import Stamp, digest_of, refuse_if_huge
from assay.workspace.git import ignored_paths
from assay.workspace.project import Project
from assay.workspace.pytest_config import test_patterns

CACHES = frozenset(
    {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".benchmarks"}
)
MAX_FILES = 200_000

_VERSION_CONTROL = frozenset({".git", ".hg", ".svn", ".jj"})
_INSTALLED = frozenset({"node_modules", ".tox", ".nox", ".pixi", "site-packages"})
_BULKY_BYTES = 50_000_000
_BULKY_FILES = 1_000
_DIGESTED_BYTES = 1_000_000


@dataclass
class Listing:
    files: dict[str, Stamp] = field(default_factory=dict[str, Stamp])
    folders: set[str] = field(default_factory=set[str])
    links: dict[str, str] = field(default_factory=dict[str, str])
    bulky: set[str] = field(default_factory=set[str])
    """Environments, huge files and large ignored folders. Tests may read them, but they are not copied."""


def stamp(status: os.stat_result) -> Stamp:
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


@lru_cache(maxsize=32)
def _ignored(root: Path, _when: object) -> frozenset[str]:
    return ignored_paths(root)


@lru_cache(maxsize=MAX_FILES)
def _digest(root: str, path: str, when: Stamp) -> str:
    """A file that is large, or cannot be read, goes by its stamp."""
    with suppress(OSError):
        if when[0] <= _DIGESTED_BYTES:
            return digest_of(Path(root, path).read_bytes())
    return str(when)


def is_environment(folder: Path | str) -> bool:
    return any(os.path.exists(f"{folder}/{name}") for name in ("pyvenv.cfg", "conda-meta"))


def _holds_much(folder: str) -> bool:
    count = size = 0
    for parent, _, names in os.walk(folder):
        count += len(names)
        size += sum(os.lstat(os.path.join(parent, name)).st_size for name in names[:_BULKY_FILES])
        if count > _BULKY_FILES or size > _BULKY_BYTES:
            return True
    return False


class Files:
    """The `Disk` of a snapshot."""

    def __init__(self, project: Project) -> None:
        self.project = project

    def read(self, path: str) -> bytes | None:
        file = self.project.root / path
        try:
            if not file.is_file() or not file.resolve().is_relative_to(self.project.root):
                return None
            refuse_if_huge(path, file.stat().st_size)
            return file.read_bytes()
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None

    def stamps(self) -> Mapping[str, Stamp]:
        return self.listing.files

    def digests(self) -> Mapping[str, str]:
        root = str(self.project.root)
        return {path: _digest(root, path, when) for path, when in self.stamps().items()}

    def has_moved(self) -> bool:
        moved = {path for path, _ in type(self)(self.project).stamps().items() ^ self.stamps().items()}
        # A running program may write its logs and databases all the time.
        return any(
            path.endswith(".py") or not (self.is_ignored(path) or path.endswith(".log")) for path in moved
        )

    def test_patterns(self) -> Sequence[str]:
        return self._test_patterns

    @cached_property
    def _test_patterns(self) -> Sequence[str]:
        return test_patterns(self.project)

    def is_ignored(self, path: str) -> bool:
        parts = path.split("/")
        return any("/".join(parts[: n + 1]) in self.ignored for n in range(len(parts)))

    @cached_property
    def ignored(self) -> frozenset[str]:
        """The topmost files and folders that git ignores. It is asked again when any file comes or goes."""
        files, exclude = self.listing.files, self.project.root / ".git/info/exclude"
        rules = [when for path, when in files.items() if path.endswith(".gitignore")]
        names = hash(frozenset([*files, *self.listing.links, *self.listing.bulky]))
        return _ignored(self.project.root, (names, *rules, exclude.is_file() and stamp(exclude.stat())))

    @cached_property
    def _lately_ignored(self) -> frozenset[str]:
        """Good enough to say which folders to leave out of the listing, on which `ignored` rests."""
        root = self.project.root
        marks = (root, root / ".gitignore", self.project.folder)
        return _ignored(root, tuple(mark.stat().st_mtime_ns for mark in marks if mark.exists()))

    @cached_property
    def listing(self) -> Listing:
        listing = Listing()
        pending = [""]
        while pending:
            prefix = pending.pop()
            try:
                with os.scandir(self.project.root / prefix) as entries:
                    pending += [f"{prefix}{e.name}/" for e in entries if self._add(listing, prefix, e)]
            except OSError:
                continue
            if len(listing.files) > MAX_FILES:
                raise InputError(
                    f"{self.project.root} holds over {MAX_FILES:,} files. List the generated ones in .gitignore."
                )
        return listing

    def _add(self, listing: Listing, prefix: str, entry: os.DirEntry[str]) -> bool:
        """Returns whether the entry is a folder to go into."""
        path = prefix + entry.name
        if entry.name in CACHES or entry.name in _VERSION_CONTROL:
            return False
        if self.project.shallow and not (entry.name.endswith(".py") and entry.is_file()):
            return False
        try:
            if entry.is_symlink():
                listing.links[path] = os.readlink(entry.path)
            elif entry.is_dir():
                (listing.bulky if self._is_bulky(path, entry) else listing.folders).add(path)
            elif entry.is_file() and entry.stat().st_size > _BULKY_BYTES:
                listing.bulky.add(path)
            elif entry.is_file():
                listing.files[path] = stamp(entry.stat())
        except OSError:
            return False  # It went away while we looked.
        return path in listing.folders

    def _is_bulky(self, path: str, folder: os.DirEntry[str]) -> bool:
        if f"{self.project.prefix}".startswith(f"{path}/"):
            return False
        installed = folder.name in _INSTALLED or is_environment(folder.path)
        return installed or (path in self._lately_ignored and _holds_much(folder.path))
