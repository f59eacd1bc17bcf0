"""The files on disk with every unsaved buffer laid over them, pinned for a run."""

from collections.abc import Mapping
from typing import Protocol

from assay.core.encoding import decode, encode
from assay.core.errors import InputError
from assay.syntax.symbols import is_test_file

Stamp = tuple[int, int, int]
"""A file's size, modification time and change time."""

MAX_SOURCE_BYTES = 5_000_000
_DOCUMENTS = (".md", ".rst", ".log", ".ipynb")


def refuse_if_huge(path: str, size: int) -> None:
    if size > MAX_SOURCE_BYTES:
        raise InputError(f"{path} is over {MAX_SOURCE_BYTES // 10**6} MB, the most that Assay reads.")


class Disk(Protocol):
    """The saved files of a workspace. Paths are relative to its root, with forward slashes."""

    def stamps(self) -> Mapping[str, Stamp]: ...

    def read(self, path: str) -> bytes | None: ...

    def is_ignored(self, path: str) -> bool:
        """Whether git ignores it. Such a file is never shown to a model, unless the user made it the target."""
        ...


class Snapshot:
    """Each file is pinned when it is first read."""

    def __init__(self, disk: Disk, buffers: Mapping[str, str] | None = None) -> None:
        self.disk = disk
        self.buffers: Mapping[str, str] = dict(buffers or {})
        self._bytes: dict[str, bytes | None] = {}
        self._texts: dict[str, str] = {}

    def saved(self, path: str) -> bytes | None:
        """The bytes on disk, whatever the buffer holds."""
        if path not in self._bytes:
            self._bytes[path] = self.disk.read(path)
        return self._bytes[path]

    def get(self, path: str) -> str | None:
        """The text of a file, or None if there is no such file."""
        if path in self.buffers:
            refuse_if_huge(path, len(self.buffers[path]))
            return self.buffers[path]
        if path not in self._texts:
            data = self.saved(path)
            if data is None:
                return None
            self._texts[path] = decode(data, path)
        return self._texts[path]

    def text(self, path: str) -> str:
        text = self.get(path)
        if text is None:
            raise InputError(f"There is no file {path}. Check the path.")
        return text

    def encoded(self, path: str, text: str) -> bytes:
        """`text` as it would be saved to `path`."""
        return encode(text, path, like=self.saved(path) or b"")

    def pinned(self) -> dict[str, bytes]:
        """The saved files that have been read, as they were then."""
        return {path: data for path, data in self._bytes.copy().items() if data is not None}

    def python_files(self) -> list[str]:
        return sorted(path for path in {*self.disk.stamps(), *self.buffers} if path.endswith(".py"))

    def inputs(self) -> dict[str, Stamp]:
        """The saved files that could bear on a check: all but documents, and what git ignores."""
        return {
            path: stamp
            for path, stamp in self.disk.stamps().items()
            if path.endswith(".py")
            or not (self.disk.is_ignored(path) or (path.endswith(_DOCUMENTS) and not is_test_file(path)))
        }

    def differs_on_disk(self, later: "Snapshot") -> bool:
        """Whether an input with no buffer over it was saved in between."""
        changed = self.inputs().items() ^ later.inputs().items()
        return any(path not in self.buffers or path not in later.buffers for path, _ in changed)

    def with_texts(self, texts: Mapping[str, str]) -> "Snapshot":
        """The snapshot as it would be after an edit."""
        edited = Snapshot(self.disk, {**self.buffers, **texts})
        edited._bytes, edited._texts = self._bytes, self._texts
        return edited
