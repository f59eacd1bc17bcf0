"""Made-up inputs must do no harm. Files that they write are read and put back, and the rest is refused.

It hears Python's audit events. Native code sends none, and only the sandbox holds that.
"""

from __future__ import annotations

import os
import sys
import tempfile
from contextlib import suppress
from typing import Any

WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
_EVENTS = {
    "starts or signals a process": "subprocess.Popen os.system os.exec os.posix_spawn os.spawn os.fork "
    "os.forkpty os.startfile os.kill os.killpg webbrowser.open",
    "uses the network": "socket.connect socket.bind socket.sendto socket.sendmsg socket.getaddrinfo "
    "socket.gethostbyname socket.gethostbyaddr",
    "deletes or renames files": "os.remove os.rmdir os.rename os.truncate shutil.rmtree shutil.move",
    "changes links or permissions": "os.link os.symlink os.chmod os.chown os.utime os.setxattr os.removexattr",
}
ACTS = {event: act for act, events in _EVENTS.items() for event in events.split()}
"""For each audit event that reaches outside the process, what it does."""


class Refused(BaseException):
    """Not an Exception, so that the project's code does not swallow it."""


def temporary_folder() -> str:
    return os.path.realpath(tempfile.gettempdir()) + os.sep


def content_of(path: str) -> bytes | None:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return None


def _write(path: str, content: bytes) -> None:
    with open(path, "wb") as file:
        file.write(content)


class SideEffectGuard:
    def __init__(self, root: str) -> None:
        self._places = root + os.sep, temporary_folder()
        self._up = False
        self._folder = os.getcwd()
        self._before: dict[str, bytes | None] = {}
        self._folders: list[str] = []
        self.refused: str | None = None
        sys.dont_write_bytecode = True  # An import would write, and rename.
        sys.addaudithook(self._hear)

    def __enter__(self) -> None:
        self._up, self.refused = True, None

    def __exit__(self, *_: object) -> None:
        self._up = False
        for path, content in self._before.items():
            with suppress(OSError):
                os.remove(path) if content is None else _write(path, content)
        for folder in reversed(self._folders):
            with suppress(OSError):
                os.rmdir(folder)
        self._before, self._folders = {}, []
        os.chdir(self._folder)

    def lay_out(self, files: dict[str, Any]) -> None:
        for path, content in files.items():
            os.makedirs(path if content is None else os.path.dirname(path), exist_ok=True)
            if content is not None:
                _write(path, content.encode() if isinstance(content, str) else content)

    def written(self) -> dict[str, str]:
        """Each file that was opened for writing, and each new folder, as it is now."""
        found = {folder: "a folder" for folder in self._folders if os.path.isdir(folder)}
        for path in list(self._before):
            if (content := content_of(path)) is not None:
                found[path] = repr(content)[1:]
        return {path.removeprefix(self._places[0]): text for path, text in found.items()}

    def _refuse(self, act: str) -> None:
        self.refused = act
        raise Refused(act)

    def _inside(self, path: Any) -> str:
        full = os.path.realpath(os.fsdecode(path))
        if not (full + os.sep).startswith(self._places):
            self._refuse("writes outside the workspace")
        return full

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not self._up:
            return
        if event in ACTS:
            self._refuse(ACTS[event])
        elif event == "open" and arguments[2] & WRITING and not isinstance(arguments[0], int):
            if arguments[0] != os.devnull and (path := self._inside(arguments[0])) not in self._before:
                self._before[path] = content_of(path)
        elif event == "os.mkdir" and not os.path.lexists(arguments[0]):
            self._folders.append(self._inside(arguments[0]))
        elif event == "sqlite3.connect" and arguments[0] != ":memory:":
            self._refuse("opens a database")
