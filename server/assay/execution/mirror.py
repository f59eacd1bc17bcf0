"""The mirror: a copy of the workspace, kept in step with a snapshot and cleaned after each use."""

import os
import shutil
import stat
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from posixpath import basename, dirname

from assay.core.errors import CheckError
from assay.core.snapshot import Stamp
from assay.execution import links
from assay.execution.visibility import is_system, may_follow
from assay.workspace.files import CACHES, Listing, is_environment, stamp
from assay.workspace.git import Repository, find_repository
from assay.workspace.project import Project

Content = bytes | tuple[Path, Stamp]
"""A file's bytes, or the file to copy and how it stood when it was listed."""

_OBJECTS = ".git/objects/borrowed"
_ALTERNATES = ".git/objects/info/alternates"
_WAITS = (0, 0.02, 0.1, 0.5, 2) if sys.platform == "win32" else ()
"""Windows keeps a file while it is open, as in a virus scanner or a process that is still being ended."""


def remove(path: Path | str) -> None:
    """Remove anything, even a folder that a test made read-only. Links are never followed."""
    if not os.path.lexists(path):
        return
    status = os.lstat(path)
    is_folder = stat.S_ISDIR(status.st_mode) and not links.is_link(status)
    if is_folder:
        os.chmod(path, 0o700)
        with os.scandir(path) as entries:
            for entry in list(entries):
                remove(entry.path)
    elif _WAITS and not (status.st_mode & stat.S_IWRITE or links.is_link(status)):
        os.chmod(path, 0o600)  # Windows keeps a read-only file too.
    delete = os.rmdir if is_folder else os.unlink
    for seconds in _WAITS:
        time.sleep(seconds)
        with suppress(OSError):
            return delete(path)
    delete(path)


def make_folder(path: Path) -> Path:
    """Make it a folder that can be used, whatever a test did to it."""
    if not path.is_dir() or links.is_link(path.lstat()):
        remove(path)
        path.mkdir(parents=True)
    elif path.stat().st_mode & 0o700 != 0o700:
        path.chmod(0o700)
    return path


def copy_plain_files(source: Path, to: Path, but: Path | None = None) -> None:
    """Only plain files and folders: a link could lead out of the sandbox."""
    if source == but or source.name in (*CACHES, ".git"):
        return
    with suppress(OSError):
        mode = source.lstat().st_mode
        if stat.S_ISDIR(mode):
            for child in source.iterdir():
                copy_plain_files(child, to / child.name, but)
        elif stat.S_ISREG(mode):
            to.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(source, to)
            to.chmod(mode & 0o755 | 0o600)


def _git_files(repository: Repository) -> Iterator[tuple[str, Content]]:
    """Enough of a repository for tests that call git, with its objects borrowed and no remotes."""
    yield _ALTERNATES, b"borrowed\n"
    yield ".git/refs/.keep", b""
    for base, names in (
        (repository.own, ("HEAD", "index", "sharedindex.*")),
        (repository.common, ("packed-refs", "shallow", "info/exclude", "refs/heads/**/*", "refs/tags/**/*")),
    ):
        for file in (file for name in names for file in base.glob(name) if file.is_file()):
            yield f".git/{file.relative_to(base).as_posix()}", (file, stamp(file.stat()))


class Mirror:
    def __init__(self, project: Project, copy: Path, can_mount: bool) -> None:
        self.real, self.copy = project.root, copy
        self.mounted = can_mount and not project.shallow
        """A sandbox shows the copy at the real path, and mounts what is borrowed."""
        self.covers = copy if project.shallow else project.root
        """What the view stands for. That of a lone file does not stand for the home folder around it."""
        self.repository = None if project.shallow else find_repository(project.root)
        self._examples = {
            f"{prefix}.hypothesis/{name}"
            for prefix in ("", project.prefix)
            for name in ("examples", "unicode_data")
        }
        self.borrowed: dict[str, Path] = {}
        """What is read from the real workspace instead of being copied."""
        self._held: dict[str, tuple[Content, Stamp]] = {}
        self._folders: set[str] = set()
        self._links: dict[str, str] = {}
        copy.mkdir(parents=True, exist_ok=True)
        self._junctions = not links.SYMLINKS and links.has_junctions(self.real, beside=copy)

    @property
    def folders(self) -> list[str]:
        """Those of the copy, without what is borrowed."""
        return sorted(self._folders)

    def sync(self, listing: Listing, texts: Mapping[str, bytes | None]) -> None:
        """Make the copy hold exactly the listed files, with `texts` laid over them. None deletes a file."""
        listing = self._without_borrowed(listing, texts)
        wanted: dict[str, Content] = {path: (self.real / path, when) for path, when in listing.files.items()}
        # What lies in a borrowed folder, or behind a link, is the user's real file and no part of the copy.
        foreign = tuple(f"{path}/" for path in (*listing.bulky, *listing.links))
        own = {path: text for path, text in texts.items() if not f"{path}/".startswith(foreign)}
        wanted.update({path: text for path, text in own.items() if text is not None})
        deleted = [path for path, text in own.items() if text is None and wanted.pop(path, None)]
        self.borrowed = {path: self.real / path for path in listing.bulky}
        if self.repository:
            wanted.update(_git_files(self.repository))
            self.borrowed[_OBJECTS] = self.repository.common / "objects"
        self._links = {path: self._link(path, target) for path, target in listing.links.items()}
        for path, target in list(self._links.items()):
            seen = Path(target).is_relative_to(self.real) or is_system(Path(target))
            if os.path.isabs(target) and os.path.exists(target) and not seen:
                del self._links[path]
                if may_follow(Path(target), self.real):
                    self.borrowed[path] = Path(target)
        if not self.mounted:
            self._links.update({path: str(source) for path, source in self.borrowed.items()})
        if not links.SYMLINKS:
            self._replace_symlinks(wanted)
        unlisted = (path for path in (*wanted, *self.borrowed) if path not in listing.files)
        self._folders = listing.folders | {p.as_posix() for path in unlisted for p in Path(path).parents[:-1]}
        # An empty folder that stayed behind could still be imported, as a namespace package.
        for folder in {parent.as_posix() for path in deleted for parent in Path(path).parents[:-1]}:
            if not any(path.startswith(f"{folder}/") for path in (*wanted, *self._links, *self.borrowed)):
                self._folders = {kept for kept in self._folders if not f"{kept}/".startswith(f"{folder}/")}
        self._held = {path: held for path, held in self._held.items() if wanted.get(path) == held[0]}
        try:
            for path in self.disturbed():
                remove(self.copy / path)
                self._held.pop(path, None)
            self._fill(wanted)
            self._restore_examples()
        except OSError as error:
            raise CheckError(
                f"Cannot make the private copy of the workspace in {self.copy}: {error}."
            ) from None

    def _without_borrowed(self, listing: Listing, texts: Mapping[str, bytes | None]) -> Listing:
        if not (within := tuple(f"{folder}/" for folder in listing.mostly_ignored)):
            return listing
        for path in (path for path in texts if path.startswith(within)):
            if texts[path] != ((self.real / path).read_bytes() if path in listing.files else None):
                raise CheckError(
                    f"{path} lies among many ignored files, which tests read in place, so a change to it "
                    "cannot be checked. Move those files to a folder of their own."
                )
        return Listing(
            {path: when for path, when in listing.files.items() if not path.startswith(within)},
            {path for path in listing.folders if not f"{path}/".startswith(within)},
            {path: target for path, target in listing.links.items() if not path.startswith(within)},
            {path for path in listing.bulky if not path.startswith(within)},
        )

    def _restore_examples(self) -> None:
        """Hypothesis tries its saved counterexamples first, and deletes those that a candidate passes.

        Its tables of Unicode come too, since they take a second to make.
        """
        for file in (file for folder in self._examples for file in (self.real / folder).glob("*/*")):
            path = file.relative_to(self.real)
            if file.is_file() and file.resolve() == file and not os.path.lexists(self.copy / path):
                for folder in reversed(path.parents[:3]):
                    make_folder(self.copy / folder)
                with suppress(FileNotFoundError):  # The user's own tests are running.
                    shutil.copyfile(file, self.copy / path)

    def _replace_symlinks(self, wanted: dict[str, Content]) -> None:
        """With a junction where that can be, and otherwise with a copy."""
        if self._links.pop(_OBJECTS, None):
            wanted[_ALTERNATES] = os.fsencode(self.borrowed[_OBJECTS].as_posix()) + b"\n"
        for path, target in list(self._links.items()):
            end = Path(os.path.normpath((self.real / path).parent / target))
            is_own = end.is_relative_to(self.real) and not any(
                map(end.is_relative_to, self.borrowed.values())
            )
            if self._junctions and end.is_dir():
                self._links[path] = str(self.copy / end.relative_to(self.real) if is_own else end)
                continue
            del self._links[path]
            files: dict[Path, Content] = {}
            if is_own:
                files = {self.real / name: content for name, content in wanted.items()}
            elif not is_environment(end):  # The project's Python is run from where it really is.
                files = {
                    file: (file, stamp(file.stat())) for file in (end, *end.rglob("*")) if file.is_file()
                }
            for file in (file for file in files if file.is_relative_to(end)):
                wanted[(path / file.relative_to(end)).as_posix()] = files[file]

    def _fill(self, wanted: Mapping[str, Content]) -> None:
        for folder in sorted(self._folders - self._present):
            (self.copy / folder).mkdir(exist_ok=True)
        for folder, group in groupby(sorted(wanted.keys() - self._held.keys(), key=dirname), dirname):
            paths = list(group)
            self._prepare(folder, paths)
            for path in paths:
                self._write(path, wanted[path])
        for path in self._links.keys() - self._present:
            (os.symlink if links.SYMLINKS else links.make_junction)(self._links[path], self.copy / path)
        for path in self.borrowed.keys() - self._present - self._links.keys() if self.mounted else ():
            place = self.copy / path
            place.mkdir() if self.borrowed[path].is_dir() else place.touch()

    def _link(self, path: str, target: str) -> str:
        """A link into the workspace must lead into the copy, and one out of it to where it led.

        Code can read a link, so it stays as it is wherever it then leads to the same place.
        """
        parts, end = Path(target).parts, Path(os.path.realpath((self.real / path).parent / target))
        if os.path.isabs(target):
            inside = self.mounted and Path(target).is_relative_to(self.real) and ".." not in parts
            same = inside or (is_system(Path(target)) and is_system(end))
        else:
            ups = parts.count("..")
            same = ups <= path.count("/") and ".." not in parts[ups:]
        if same or not (os.path.exists(end) or end.is_relative_to(self.real)):
            return target
        return os.path.relpath(end, (self.real / path).parent) if end.is_relative_to(self.real) else str(end)

    def _prepare(self, folder: str, paths: list[str]) -> None:
        """Before `paths` are written, check that their folder is in the copy, and remove their bytecode."""
        if not Path(os.path.realpath(self.copy / folder)).is_relative_to(os.path.realpath(self.copy)):
            raise CheckError(
                f"{paths[0]} leads out of the private copy of the workspace, so it cannot be checked."
            )
        # Bytecode is checked by size and whole seconds, which two candidates can share.
        modules = tuple(basename(path).removesuffix("py") for path in paths if path.endswith(".py"))
        for compiled in (self.copy / folder / "__pycache__").glob("*"):
            if compiled.name.startswith(modules):
                compiled.unlink()

    def _write(self, path: str, content: Content) -> None:
        file = self.copy / path
        if isinstance(content, bytes):
            remove(file)
            file.write_bytes(content)
            if (self.real / path).is_file():
                shutil.copymode(self.real / path, file)
        else:
            try:
                shutil.copy2(content[0], file)
            except (FileNotFoundError, PermissionError):
                return  # Tests could not have read it either.
        self._held[path] = content, stamp(file.lstat())

    def disturbed(self) -> list[str]:
        """The paths that are not as the last `sync` left them: new, changed or gone."""
        self._present: set[str] = set()
        found: list[str] = []
        pending = [""]
        make_folder(self.copy)
        while pending:
            prefix = pending.pop()
            with os.scandir(f"{self.copy}/{prefix}") as entries:
                for entry in entries:
                    path = prefix + entry.name
                    if entry.name in CACHES and entry.is_dir(follow_symlinks=False):
                        continue
                    if not self._intact(path, entry):
                        found.append(path)
                        continue
                    self._present.add(path)
                    if path in self._folders and entry.is_dir(follow_symlinks=False):
                        pending.append(f"{path}/")
        return [*found, *(self._held.keys() - self._present - set(found))]

    def _intact(self, path: str, entry: os.DirEntry[str]) -> bool:
        status = entry.stat(follow_symlinks=False)
        if links.is_link(status):
            return self._links.get(path) == links.read_link(entry.path)
        if self.mounted and path in self.borrowed:
            return True
        if stat.S_ISDIR(status.st_mode):
            return path in self._folders and status.st_mode & 0o700 == 0o700
        return path in self._held and self._held[path][1] == stamp(status)
