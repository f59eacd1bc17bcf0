"""Noticing that git's HEAD has moved, without starting git."""

from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from assay.workspace.files import stamp
from assay.workspace.git import committed_text, git_at, own_folder


def head_files(root: Path) -> list[Path]:
    """The files of which one changes whenever HEAD comes to name another commit. Some may not exist."""
    try:
        own = common = own_folder(root).resolve()
        branch = (own / "HEAD").read_text(errors="replace").strip().removeprefix("ref: ")
        with suppress(FileNotFoundError):  # Only a linked work tree has one.
            common = (own / (own / "commondir").read_text().strip()).resolve()
    except (OSError, ValueError):
        return []
    tables = [folder / "reftable/tables.list" for folder in (own, common)]
    return [own / "HEAD", own / "logs/HEAD", common / branch, common / "packed-refs", *tables]


def head_stamp(root: Path) -> str:
    stamps: list[object] = []
    for file in head_files(root):
        with suppress(OSError, ValueError):
            status = file.stat()
            stamps.append((str(file), status.st_ino, *stamp(status)))
    return repr(stamps)


@lru_cache(maxsize=256)
def _committed_text(root: Path, path: str, _when: str) -> str:
    return committed_text(root, path) or ""


def committed_texts(root: Path, paths: Iterable[str]) -> dict[str, str] | None:
    """The files in HEAD, with "" for a new one. None outside a repository."""
    when = head_stamp(root)
    return {path: _committed_text(root, path, when) for path in paths} if git_at(root) else None
