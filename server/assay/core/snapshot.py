"""A workspace's files at one moment: the disk, with edits laid over it.

Unsaved buffers, a candidate and a git revision are all such edits, so whatever git does not hold, such as an
environment or a built extension, is the same in each.
"""

import hashlib
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Protocol

from assay.core.encoding import decode, encode
from assay.core.errors import InputError
from assay.core.roles import Role, is_test_file, role_of

Stamp = tuple[int, int, int]
"""A file's size, modification time and change time."""

Content = str | bytes | None
"""A file's text or bytes. None is for a file that is deleted."""

MAX_SOURCE_BYTES = 5_000_000


def refuse_if_huge(path: str, size: int) -> None:
    if size > MAX_SOURCE_BYTES:
        raise InputError(f"{path} is over {MAX_SOURCE_BYTES // 10**6} MB, the most that Assay reads.")


def digest_of(content: str | bytes) -> str:
    data = content.encode(errors="surrogatepass") if isinstance(content, str) else content
    return hashlib.sha256(data).hexdigest()[:32]


class Disk(Protocol):
    """The saved files of a workspace, listed once. Paths are relative to its root, with forward slashes."""

    def stamps(self) -> Mapping[str, Stamp]: ...

    def digests(self) -> Mapping[str, str]: ...

    def read(self, path: str) -> bytes | None: ...

    def has_moved(self) -> bool:
        """Whether any file was saved since the listing, even if it was then put back."""
        ...

    def saved_since(self) -> set[str]:
        """The files that were saved, made or deleted since the listing, without those that git ignores."""
        ...

    def is_ignored(self, path: str) -> bool:
        """Whether git ignores it. Such a file is never shown to a model, unless the user made it the target."""
        ...

    def test_patterns(self) -> Sequence[str]:
        """The paths that the project's test runner is told to collect, as `fnmatch` patterns from "/"."""
        ...


class Snapshot:
    """Each saved file is pinned when it is first read."""

    def __init__(self, disk: Disk, edits: Mapping[str, Content] | None = None) -> None:
        self.disk = disk
        self.edits: Mapping[str, Content] = dict(edits or {})
        self.is_users_own = True
        """Its edits are unsaved text or come from git, and are no candidate."""
        self._bytes: dict[str, bytes | None] = {}
        self._texts: dict[str, str] = {}

    def with_texts(self, texts: Mapping[str, Content], from_git: bool = False) -> "Snapshot":
        """The snapshot as it would be after an edit."""
        edited = Snapshot(self.disk, {**self.edits, **texts})
        edited.is_users_own = self.is_users_own and (from_git or not texts)
        edited._bytes, edited._texts = self._bytes, self._texts
        return edited

    def saved(self, path: str) -> bytes | None:
        """The bytes on disk, whatever is laid over them."""
        if path not in self._bytes:
            self._bytes[path] = self.disk.read(path)
        return self._bytes[path]

    def content(self, path: str) -> Content:
        """A file in whichever form it is held, so that it need be neither decoded nor encoded."""
        return self.edits[path] if path in self.edits else self.saved(path)

    def read(self, path: str) -> bytes | None:
        content = self.content(path)
        return self.encoded(path, content) if isinstance(content, str) else content

    def get(self, path: str) -> str | None:
        """The text of a file, or None if there is no such file."""
        content = self.content(path)
        refuse_if_huge(path, len(content or ""))
        if not isinstance(content, bytes):
            return content
        if path in self.edits:
            return decode(content, path)
        if path not in self._texts:
            self._texts[path] = decode(content, path)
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

    def has(self, path: str) -> bool:
        return self.edits[path] is not None if path in self.edits else path in self.disk.stamps()

    def paths(self) -> list[str]:
        return sorted(filter(self.has, {*self.disk.stamps(), *self.edits}))

    def python_files(self) -> list[str]:
        return [path for path in self.paths() if path.endswith(".py")]

    def role(self, path: str) -> Role:
        folders = accumulate(f"{folder}/" for folder in path.split("/")[:-1])
        return role_of(path, self.disk.test_patterns(), any(self.has(f"{f}__init__.py") for f in folders))

    def is_test(self, path: str) -> bool:
        return is_test_file(path, self.disk.test_patterns())

    @cached_property
    def digests(self) -> Mapping[str, str]:
        known = {**self.pinned(), **self.edits}
        saved = {path: digest for path, digest in self.disk.digests().items() if path not in known}
        return saved | {path: digest_of(content) for path, content in known.items() if content is not None}

    @cached_property
    def digest(self) -> str:
        """Equal for snapshots with the same files, however each was made."""
        return digest_of("\0".join(map("\0".join, sorted(self.digests.items()))))

    def is_outdated(self) -> bool:
        """Whether work has gone on since it was taken. Documents and ignored files do not count."""
        return any(self.role(path) != "doc" for path in self.disk.saved_since())

    def inputs(self) -> dict[str, str]:
        """The digests of the files that a verdict rests on: all but documents, and data that git ignores."""
        return {
            path: digest
            for path, digest in self.digests.items()
            if path.endswith(".py") or not (self.disk.is_ignored(path) or self.role(path) == "doc")
        }
