"""The saved files of a workspace, listed once for each snapshot."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import accumulate, chain
from pathlib import Path

from assay.core.errors import InputError
from assay.core.snapshot import Stamp, digest_of, refuse_if_huge
from assay.workspace.ignored import ignored_paths
from assay.workspace.project import Project
from assay.workspace.pytest_config import test_patterns

CACHES = frozenset(
    {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".benchmarks"}
)
MAX_FILES = 200_000

_MOST_BORROWED = 100
"""Entries of one folder. Each costs a mount."""
_VERSION_CONTROL = frozenset({".git", ".hg", ".svn", ".jj"})
_INSTALLED = frozenset({"node_modules", ".tox", ".nox", ".pixi", "site-packages"})
_LEFT_BY_TOOLS = re.compile(
    r"\.egg-info/|(^|/)(\.coverage(\.[\w.-]+)?|\.testmondata.*|\.DS_Store)$|(\.swp|~)$"
)
_BULKY_BYTES = 50_000_000
_BULKY_FILES = 1_000


@dataclass
class Listing:
    files: dict[str, Stamp] = field(default_factory=dict[str, Stamp])
    folders: set[str] = field(default_factory=set[str])
    links: dict[str, str] = field(default_factory=dict[str, str])
    bulky: set[str] = field(default_factory=set[str])
    """Environments, huge files and large ignored folders. Tests may read them, but they are not copied."""
    mostly_ignored: set[str] = field(default_factory=set[str])
    """Bulky folders that git does not ignore themselves, as with `data/*`. What it keeps in them is listed."""
    repositories: set[str] = field(default_factory=set[str])
    """Submodules and the like, as prefixes. Each has ignore rules of its own."""


def stamp(status: os.stat_result) -> Stamp:
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


@lru_cache(maxsize=32)
def _ignored(root: Path, _when: object) -> frozenset[str]:
    return ignored_paths(root)


@lru_cache(maxsize=MAX_FILES)
def _digest(root: str, path: str, when: Stamp) -> str:
    """A file that cannot be read goes by its stamp."""
    with suppress(OSError):
        return digest_of(Path(root, path).read_bytes())
    return digest_of(str(when))


def is_left_by_tools(path: str) -> bool:
    """Untracked, such a file is no part of a change even where nobody has told git to ignore it."""
    return bool(_LEFT_BY_TOOLS.search(path))


def is_environment(folder: Path | str) -> bool:
    return any(os.path.exists(f"{folder}/{name}") for name in ("pyvenv.cfg", "conda-meta"))


def _sizes(entry: os.DirEntry[str]) -> Iterator[int]:
    with suppress(OSError):
        if not entry.is_dir(follow_symlinks=False):
            yield entry.stat(follow_symlinks=False).st_size
            return
        with os.scandir(entry.path) as entries:
            for child in entries:
                yield from _sizes(child)


def _hold_much(*entries: os.DirEntry[str]) -> bool:
    totals = accumulate(size for entry in entries for size in _sizes(entry))
    return any(count >= _BULKY_FILES or total > _BULKY_BYTES for count, total in enumerate(totals))


def _holds_python(entry: os.DirEntry[str]) -> bool:
    names = (name for _, _, names in os.walk(entry.path) for name in names)
    return any(name.endswith(".py") for name in chain([entry.name], names))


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

    def saved_since(self) -> set[str]:
        now = type(self)(self.project)
        moved = {path for path, _ in now.stamps().items() ^ self.stamps().items()}
        return {
            path
            for path in moved
            if not (is_left_by_tools(path) or path.endswith(".log"))
            and not (self if path in self.stamps() else now).is_ignored(path)
        }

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
        if self.project.shallow:
            return frozenset()
        files, exclude = self.listing.files, self.project.root / ".git/info/exclude"
        rules = [when for path, when in files.items() if path.endswith(".gitignore")]
        names = hash(frozenset([*files, *self.listing.links, *self.listing.bulky]))
        when = names, *rules, exclude.is_file() and stamp(exclude.stat())
        found = _ignored(self.project.root, when)
        inner = (
            prefix + path
            for prefix in self.listing.repositories
            for path in _ignored(self.project.root / prefix, when)
        )
        return found.union(inner) if self.listing.repositories else found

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
                    kept = self._without_bulk(listing, prefix, list(entries))
                pending += [f"{prefix}{e.name}/" for e in kept if self._add(listing, prefix, e)]
            except OSError:
                continue
            if len(listing.files) > MAX_FILES:
                raise InputError(
                    f"{self.project.root} holds over {MAX_FILES:,} files. List the generated ones in .gitignore."
                )
        return listing

    def _without_bulk(
        self, listing: Listing, prefix: str, entries: list[os.DirEntry[str]]
    ) -> list[os.DirEntry[str]]:
        """Ignored entries may be bulky together, though none is alone."""
        if self.project.prefix.startswith(prefix):
            return entries
        ignored, kept = list[os.DirEntry[str]](), list[os.DirEntry[str]]()
        for entry in entries:
            is_ignored = prefix + entry.name in self._lately_ignored and entry.name not in CACHES
            (ignored if is_ignored and not entry.is_symlink() else kept).append(entry)
        if len(ignored) < 2 or not _hold_much(*ignored):
            return entries
        if len(ignored) > _MOST_BORROWED and not any(map(_holds_python, kept)):
            listing.bulky.add(prefix[:-1])
            listing.mostly_ignored.add(prefix[:-1])
            return kept
        ignored.sort(key=lambda entry: (entry.is_dir(), entry.stat().st_size), reverse=True)
        for number, entry in enumerate(ignored):
            # Small files are copied even so, since tests may write to them.
            if number < _MOST_BORROWED and (
                entry.is_dir() or entry.stat().st_size > _BULKY_BYTES / _MOST_BORROWED
            ):
                listing.bulky.add(prefix + entry.name)
            else:
                kept.append(entry)
        return kept

    def _add(self, listing: Listing, prefix: str, entry: os.DirEntry[str]) -> bool:
        """Returns whether the entry is a folder to go into."""
        path = prefix + entry.name
        if entry.name == ".git" and prefix:
            listing.repositories.add(prefix)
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
        return installed or (path in self._lately_ignored and _hold_much(folder))
