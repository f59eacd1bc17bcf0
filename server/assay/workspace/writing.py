"""Writing an edit to disk, for `--apply`: whole or not at all, and never over newer text."""

import os
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from assay.core.encoding import decode, encode
from assay.core.errors import InputError
from assay.core.outcome import FileEdit


class StaleError(Exception):
    """A file no longer has the text that the edit was verified against."""


def _staged(file: Path, data: bytes) -> Path:
    """A temporary file beside `file`, so that renaming it is atomic."""
    file.parent.mkdir(parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(dir=file.parent, prefix=f".{file.name}.", suffix=".assay")
    try:
        with open(descriptor, "wb") as staged:
            staged.write(data)
            staged.flush()
            os.fsync(descriptor)
        if file.exists():
            shutil.copymode(file, name)
            with suppress(OSError, AttributeError):
                os.chown(name, file.stat().st_uid, file.stat().st_gid)
        else:
            os.chmod(name, 0o644)
    except BaseException:
        os.unlink(name)
        raise
    return Path(name)


def write_whole(file: Path, data: bytes) -> None:
    """Whoever reads the file meanwhile finds the old content or the new."""
    try:
        os.replace(_staged(file, data), file)
    except OSError as error:
        raise InputError(f"Cannot write {file}: {error.strerror}.") from None


def _current(file: Path) -> bytes | None:
    return file.read_bytes() if file.exists() else None


def write_edit(changes: Sequence[FileEdit]) -> None:
    staged: dict[Path, Path] = {}
    done: list[Path] = []
    before: dict[Path, bytes | None] = {}
    try:
        for change in changes:
            file = change.file
            data = before[file] = _current(file)
            if (data if data is None else decode(data, file.name)) != change.old:
                raise StaleError(file)
            if change.new is not None:
                staged[file] = _staged(file, encode(change.new, file.name, like=data or b""))
        for file, data in before.items():
            if _current(file) != data:
                raise StaleError(file)
            os.replace(staged[file], file) if file in staged else file.unlink()
            done.append(file)
    except BaseException as error:
        for file in done:
            data = before[file]
            file.unlink() if data is None else os.replace(_staged(file, data), file)
        if isinstance(error, OSError):
            raise InputError(
                f"Cannot write {error.filename or 'the edit'}: {error.strerror}. Nothing was changed."
            ) from None
        raise
    finally:
        for leftover in staged.values():
            leftover.unlink(missing_ok=True)
