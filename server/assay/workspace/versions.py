"""Finding an earlier snapshot again, from the digests of its files."""

import os
from collections import OrderedDict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from assay.core.secrets import Redactor
from assay.core.snapshot import Content, Snapshot, digest_of
from assay.workspace.git import GitError, git_at
from assay.workspace.secrets import is_private

_MOST_KEPT, _LARGEST = 300, 1_000_000
_MOST_FILES, _MOST_COMMITS = 200, 200


def _committed(root: Path, wanted: Mapping[str, str]) -> dict[str, bytes]:
    """By path, the versions with these digests that a recent commit has held."""
    found: dict[str, bytes] = {}
    if len(wanted) > _MOST_FILES or not (git := git_at(root)):
        return found
    with suppress(GitError):
        options = ["--raw", "--no-abbrev", "--no-renames", "--format=", f"--max-count={_MOST_COMMITS}"]
        entries = git.entries("log", *options, "--", *(f":(literal){path}" for path in wanted))
        # Each change is `:MODE MODE OLD NEW STATUS`, and then its path.
        blobs = {
            blob: path
            for change, path in zip(entries[::2], entries[1::2], strict=False)
            for blob in change.split()[2:4]
        }
        output, at = git.output("cat-file", "--batch", given="\n".join([*blobs, ""]).encode()), 0
        for path in blobs.values():
            end = output.index(b"\n", at)
            header, at = output[at:end].split(), end + 1
            if header[-1].isdigit():  # Or else it is missing.
                content = output[at : at + int(header[-1])]
                at += len(content) + 1
                if digest_of(content) == wanted.get(path):
                    found[path] = content
    return found


def _is_restored(snapshot: Snapshot, path: str) -> bool:
    return path.endswith(".py") or not (snapshot.role(path) == "doc" or snapshot.disk.is_ignored(path))


class Versions:
    """The contents of files that were lately judged. Those that were committed are in git.

    They are also written to the cache for later processes, unless they hold anything private.
    """

    def __init__(self, root: Path, cache: Path) -> None:
        self._root, self._folder = root, cache / "versions-1"
        self._contents: OrderedDict[str, Content] = OrderedDict()

    def keep(self, snapshot: Snapshot, paths: Iterable[str], redactor: Redactor) -> None:
        for path in (path for path in paths if _is_restored(snapshot, path)):
            if (content := snapshot.content(path)) is not None and len(content) <= _LARGEST:
                self._contents[digest := digest_of(content)] = content
                self._contents.move_to_end(digest)
                if not is_private(snapshot.disk, path):
                    self._write(digest, snapshot.read(path) or b"", redactor)
        while len(self._contents) > _MOST_KEPT:
            self._contents.popitem(last=False)

    def _write(self, digest: str, data: bytes, redactor: Redactor) -> None:
        file, text = self._folder / digest, data.decode(errors="replace")
        with suppress(OSError):
            if file.exists():
                file.touch()
            elif redactor.redact(text) == text:
                self._folder.mkdir(0o700, parents=True, exist_ok=True)
                file.write_bytes(data)
                for old in sorted(self._folder.iterdir(), key=os.path.getmtime)[:-_MOST_KEPT]:
                    old.unlink()

    def _find(self, digest: str) -> Content | None:
        if digest in self._contents:
            return self._contents[digest]
        with suppress(OSError, ValueError):
            if digest_of(data := (self._folder / digest).read_bytes()) == digest:
                return data
        return None

    def restore(self, digests: Mapping[str, str], near: Snapshot, other: Snapshot) -> Snapshot | None:
        """The snapshot with these `digests`, but for its documents and ignored data. None if a file is lost.

        It is laid over `near`, and may take files from the `other`.
        """
        differing = {path for path, _ in near.digests.items() ^ digests.items()}
        paths = [path for path in differing if _is_restored(near, path)]
        contents = {path: self._find(digests.get(path, "")) for path in paths}
        contents |= {
            path: other.content(path) for path in paths if other.digests.get(path) == digests.get(path)
        }
        lacking = {path: digests[path] for path in paths if path in digests and contents[path] is None}
        committed = _committed(self._root, lacking) if lacking else {}
        if len(committed) < len(lacking):
            return None
        return near.with_texts(contents | committed) if contents else near
