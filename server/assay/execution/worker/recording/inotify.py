"""On Linux: which of the workspace's files are opened, even by native code or by another program."""

from __future__ import annotations

import os
import struct
import sys
from collections.abc import Iterable
from typing import Any

_OPENED, _CHANGED = 0x20, 0x2 | 0x80 | 0x100 | 0x200
"""The second is IN_MODIFY, IN_MOVED_TO, IN_CREATE and IN_DELETE."""
_OVERFLOW, _IS_FOLDER = 0x4000, 0x40000000
_HEADER = struct.Struct("iIII")
_read = os.read


class FileActivity:
    def __init__(self) -> None:
        self.opened: set[str] = set()
        self.scanned: set[str] = set()
        """Folders that were opened, as listing one does."""
        self.changed: set[str] = set()
        self.overflowed = False


class Inotify:
    """One serves a worker and all its forks, because closing one takes the kernel several milliseconds."""

    def __init__(self) -> None:
        self._descriptor, self._folders = -1, dict[int, str]()
        if sys.platform == "linux":
            try:
                import ctypes
            except ImportError:
                return
            self._library: Any = ctypes.CDLL(None)
            self._descriptor = self._library.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)

    def watch(self, root: str, folders: Iterable[str]) -> bool:
        """Returns whether every folder is watched. The system limits how many can be."""
        if self._descriptor < 0:
            return False
        for folder in folders:
            place = os.fsencode(os.path.join(root, folder))
            self._folders[self._library.inotify_add_watch(self._descriptor, place, _OPENED | _CHANGED)] = (
                folder
            )
        self.take()
        return -1 not in self._folders

    def take(self) -> FileActivity | None:
        """What has happened since the last time. None if nothing has."""
        activity = None
        while self._folders:
            try:
                data = _read(self._descriptor, 1 << 16)
            except OSError:
                break
            activity = activity or FileActivity()
            self._parse(data, activity)
        return activity

    def _parse(self, data: bytes, activity: FileActivity) -> None:
        start = 0
        while start < len(data):
            watch, mask, _, length = _HEADER.unpack_from(data, start)
            start += _HEADER.size + length
            name, folder = (
                os.fsdecode(data[start - length : start].rstrip(b"\0")),
                self._folders.get(watch, ""),
            )
            path = f"{folder}/{name}".strip("/") or "."
            if mask & _OVERFLOW:
                activity.overflowed = True
            elif mask & _CHANGED:
                activity.changed.add(path)
            elif mask & _OPENED:
                (activity.scanned if mask & _IS_FOLDER else activity.opened).add(path)
