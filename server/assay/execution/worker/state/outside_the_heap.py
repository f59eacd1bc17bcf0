"""State that no Python object holds: the settings of the process, and files."""

from __future__ import annotations

import contextvars
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ..frameworks import lingering
from .fingerprint import fingerprint

_GETTERS: dict[str, tuple[Any, ...]] = {
    "os.getcwd": (),
    "sys.getrecursionlimit": (),
    "sys.getswitchinterval": (),
    "sys.get_int_max_str_digits": (),
    "gc.isenabled": (),
    "_locale.setlocale": (getattr(sys.modules.get("_locale"), "LC_ALL", 6),),
    "_socket.getdefaulttimeout": (),
    "_csv.field_size_limit": (),
    "_signal.getsignal": (15,),
    "decimal.getcontext": (),
}
"""What the standard library keeps in C, with the arguments that read it."""

_OF_ONE_TEST = re.compile(
    r"[/\\]pytest-\d+[/\\]test|current$|\.lock$|\.coverage|__pycache__|\.hypothesis|\.pytest_cache"
)
_LARGEST_READ = 20_000_000
_stat, _open, _scandir, _umask = os.stat, open, os.scandir, os.umask


def settings_of_the_process() -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, arguments in _GETTERS.items():
        module, _, function = name.partition(".")
        with suppress(Exception):  # The module is not loaded, or the current folder is gone.
            found[name] = vars(sys.modules[module])[function](*arguments)
    _umask(mask := _umask(0o22))
    return {**found, "umask": mask, **dict(_context_variables()), **lingering}


def _context_variables() -> Iterator[tuple[str, Any]]:
    """Those that share a name come in no order that another process would repeat, so their values are one set."""
    by_name: dict[str, list[Any]] = {}
    for variable, value in contextvars.copy_context().items():
        by_name.setdefault(variable.name, []).append(value)
    for name, values in by_name.items():
        if len(values) == 1:
            yield f"the context variable {name}", values[0]
        else:
            digests = [(fingerprint(value), value) for value in values]
            unread = [value for digest, value in digests if digest is None]
            yield f"the context variables {name}", (*sorted({digest or "" for digest, _ in digests}), *unread)


def _stamp(file: str) -> object:
    with suppress(OSError, ValueError):
        status = _stat(file)
        return "folder" if status.st_mode & 0o040000 else (status.st_size, status.st_mtime_ns)
    return None


def _content(file: str, stamp: Any) -> str | None:
    if type(stamp) is not tuple:
        return fingerprint(stamp)
    with suppress(OSError), _open(file, "rb") as opened:
        data = opened.read(_LARGEST_READ)
        is_database = data.startswith(b"SQLite format")  # Its header counts transactions.
        return fingerprint(data[100:] if is_database else data) if len(data) < _LARGEST_READ else None
    return None


class WrittenFiles:
    """The files that tests write in the workspace, the home folder and the temporary one."""

    def __init__(self, root: str, folders: list[str]) -> None:
        self._root, self._folders = root, folders
        self._stamps: dict[str, object] = {}
        self._random: dict[str, str | None] = {}
        """Temporary names, each with one that is the same in every run. None if only one test can know it."""

    def made_up(self, name: str, shared: bool) -> None:
        number = sum(steady is not None for steady in self._random.values())
        self._random[name] = f"(temporary {number})" if shared else None

    def _steady_name(self, file: str) -> str | None:
        if _OF_ONE_TEST.search(file):
            return None
        place = file
        while place != (folder := os.path.dirname(place)):
            # A name may be derived from a temporary one, as that of a backup or a journal is.
            for name in (place, re.sub(r"(~|[-.]\w+)$", "", place)):
                if name in self._random:
                    steady = self._random[name]
                    return steady and steady + file[len(name) :]
            place = folder
        for folder in (self._root, *self._folders):
            if file.startswith(folder + os.sep):
                return re.sub(r"pytest-\d+", "pytest", file[len(folder) + 1 :])
        return None

    def _listed(self, folder: str) -> Iterator[str]:
        with suppress(OSError), _scandir(folder) as entries:
            for entry in entries:
                if self._steady_name(entry.path):
                    yield entry.path
                    if entry.is_dir(follow_symlinks=False):
                        yield from self._listed(entry.path)

    def changes(self, written: set[str]) -> dict[str, str | None]:
        """The digest of each file that has changed since the last call. Native code may write any temporary file."""
        found: dict[str, str | None] = {}
        listed = (file for folder in self._folders for file in self._listed(folder))
        for file in {*written, *listed, *self._stamps}:
            stamp, name = _stamp(file), self._steady_name(file)
            if (
                name
                and stamp != self._stamps.get(file)
                and not re.fullmatch(r"pytest-of-[^/\\]*(.pytest)?", name)
            ):
                found[name], self._stamps[file] = _content(file, stamp), stamp
        return found
