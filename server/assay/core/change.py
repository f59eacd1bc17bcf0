"""What the verifier judges: a base, a head, and the files that differ between them."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from assay.core.diff import diff
from assay.core.errors import InputError
from assay.core.roles import Role
from assay.core.secrets import is_dotenv
from assay.core.snapshot import Content, Snapshot

_ALIKE = 0.5
"""The share of their lines that a deleted and an added file must have in common to be a rename, as in git."""
_MOST_PAIRS = 10_000


@dataclass(frozen=True)
class FileChange:
    path: str
    """In the head, unless it was deleted."""
    status: Literal["added", "modified", "deleted", "renamed"]
    role: Role
    old_path: str
    """In the base. It differs from `path` only for a rename."""


@dataclass(frozen=True)
class Change:
    base: Snapshot
    head: Snapshot
    files: tuple[FileChange, ...]
    opaque: tuple[str, ...] = ()
    """What differs in a way that a snapshot cannot hold: links, submodules, modes and huge files."""

    @classmethod
    def between(cls, base: Snapshot, head: Snapshot) -> "Change":
        """Both snapshots must lie over the same disk."""
        paths = sorted(path for path in {*base.edits, *head.edits} if _differs(base, head, path))
        added = [path for path in paths if base.content(path) is None]
        deleted = [path for path in paths if head.content(path) is None]
        renames = dict(_renames(base, head, deleted, added))

        def describe(path: str) -> FileChange:
            status = "added" if path in added else "deleted" if path in deleted else "modified"
            return FileChange(
                path, "renamed" if path in renames else status, head.role(path), renames.get(path, path)
            )

        return cls(base, head, tuple(describe(path) for path in paths if path not in renames.values()))

    @classmethod
    def of(cls, base: Snapshot, texts: Mapping[str, Content]) -> "Change":
        return cls.between(base, base.with_texts(texts))

    @property
    def paths(self) -> list[str]:
        """Every path that differs, with both names of a renamed file."""
        return list(dict.fromkeys(path for file in self.files for path in (file.path, file.old_path)))

    def having(self, *roles: Role) -> list[FileChange]:
        return [file for file in self.files if file.role in roles]

    def without(self, files: Iterable[FileChange]) -> "Change":
        """The same change, with these files left as they are in the base."""
        undone = {path: self.base.content(path) for file in files for path in (file.path, file.old_path)}
        return Change.between(self.base, self.head.with_texts(undone))

    def diff(self) -> str:
        return "".join(map(self._diff, sorted(self.paths)))

    def _diff(self, path: str) -> str:
        if is_dotenv(path):
            return f"Private files a/{path} and b/{path} differ\n"
        try:
            return diff(path, self.base.get(path), self.head.get(path))
        except InputError:
            return f"Binary files a/{path} and b/{path} differ\n"


def _differs(base: Snapshot, head: Snapshot, path: str) -> bool:
    old, new = base.content(path), head.content(path)
    if {type(old), type(new)} != {str, bytes}:
        return old != new
    try:
        return base.get(path) != head.get(path)
    except InputError:
        return True


def _lines(snapshot: Snapshot, path: str) -> set[bytes]:
    content = snapshot.content(path) or b""
    data = content.encode(errors="replace") if isinstance(content, str) else content
    return {line.strip() for line in data.splitlines()} - {b""}


def _renames(
    base: Snapshot, head: Snapshot, deleted: list[str], added: list[str]
) -> Iterator[tuple[str, str]]:
    """Each new path, with its old one."""
    if not 0 < len(deleted) * len(added) <= _MOST_PAIRS:
        return
    left = {path: _lines(base, path) for path in deleted}
    for path in added:
        lines = _lines(head, path)
        likeness = {
            old: len(lines & other) / max(len(lines), len(other), 1)
            for old, other in left.items()
            if base.role(old) == head.role(path)
        }
        if likeness and likeness[old := max(likeness, key=likeness.__getitem__)] >= _ALIKE:
            del left[old]
            yield path, old
