"""Where tests share the machine's file system: keeping Python's own file operations inside it.

Native code and other programs do not pass through here. Only a real sandbox stops those.
"""

from __future__ import annotations

import errno
import os
from functools import partial
from typing import Any

from .redirect import inside

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
# For each audit event: where its paths are among the arguments, the folder that each is relative to, and
# whether it follows a link at its end.
_CHANGES: dict[str, list[tuple[int, int | None, bool]]] = {
    "os.remove": [(0, 1, False)],
    "os.rmdir": [(0, 1, False)],
    "os.mkdir": [(0, 2, False)],
    "os.rename": [(0, 2, False), (1, 3, False)],
    "os.link": [(0, 2, True), (1, 3, False)],
    "os.symlink": [(1, 2, False)],
    "os.truncate": [(0, None, True)],
    "os.chmod": [(0, 2, True)],
    "os.chown": [(0, 3, True)],
    "os.utime": [(0, 3, True)],
    "os.setxattr": [(0, None, True)],
    "os.removexattr": [(0, None, True)],
    "shutil.rmtree": [(0, 1, True)],
}


def _name(path: Any) -> str | None:
    return os.fsdecode(path) if isinstance(path, (str, bytes)) or hasattr(path, "__fspath__") else None


class FileGuard:
    def __init__(self, setup: dict[str, Any]) -> None:
        self._home: str = setup["home"]
        self._protected: list[str] = [setup["real"], setup["home"], setup["scratch"], *setup["readable"]]
        self._writable: list[str] = setup["writable"]
        self._readable: list[str] = [setup["scratch"], *setup["readable"]]
        if setup["real"] != setup["home"]:
            self._readable.append(setup["real"])

    def _check_change(self, path: str, follow: bool) -> None:
        folder, name = os.path.split(path)
        plain = not follow and name not in ("", ".", "..")
        full = os.path.join(os.path.realpath(folder), name) if plain else os.path.realpath(path)
        if any(inside(full, place) and (follow or full != place) for place in self._writable):
            return
        if any(inside(full, place) or inside(place, full) for place in self._protected):
            raise OSError(errno.EROFS, os.strerror(errno.EROFS), full)

    def _check_read(self, path: str) -> None:
        if any(inside(path, place) for place in self._readable) and ".." not in path:
            return  # Nearly every import, so it is decided without asking the disk.
        full = os.path.realpath(path)
        if inside(full, self._home) and not any(inside(full, place) for place in self._readable):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES), full)

    def _open(self, path: Any, _mode: Any, flags: int) -> None:
        if (name := _name(path)) is not None:
            self._check_change(name, follow=True) if flags & _WRITING else self._check_read(name)

    def _open_database(self, path: Any) -> None:
        name = _name(path) or ""
        if name and ":memory:" not in name and "mode=memory" not in name and "mode=ro" not in name:
            self._check_change(name.removeprefix("file:").partition("?")[0], follow=True)

    def _change(self, event: str, *arguments: Any) -> None:
        for at, base, follow in _CHANGES[event]:
            name = _name(arguments[at])
            if name is None or (event == "os.mkdir" and os.path.lexists(name)):
                continue
            if os.path.isabs(name) or base is None or arguments[base : base + 1] in ((), (None,), (-1,)):
                self._check_change(name, follow)

    def hooks(self) -> dict[str, Any]:
        changes = {event: partial(self._change, event) for event in _CHANGES}
        return {**changes, "open": self._open, "sqlite3.connect": self._open_database}
