"""Links in the mirror. On Windows a symlink needs a right that few users have, but a junction needs none."""

import os
import stat
import sys
from pathlib import Path

SYMLINKS = sys.platform != "win32"
_JUNCTION = 0xA0000003


def is_link(status: os.stat_result) -> bool:
    """`os.path.islink` takes a junction for a plain folder."""
    return stat.S_ISLNK(status.st_mode) or getattr(status, "st_reparse_tag", 0) == _JUNCTION


def read_link(path: str) -> str:
    return os.readlink(path).removeprefix("\\\\?\\")


def make_junction(folder: str, place: Path) -> None:
    if sys.platform != "win32":
        raise OSError("Only Windows has junctions")
    import _winapi

    _winapi.CreateJunction(folder, str(place))


def has_junctions(folder: Path, beside: Path) -> bool:
    """Only NTFS and ReFS have them, and they cannot lead to a network drive."""
    probe = beside.with_name(f"{beside.name}.junction")
    try:
        make_junction(str(folder), probe)
        return os.path.samefile(probe, folder)
    except OSError:
        return False
    finally:
        if os.path.lexists(probe):
            os.unlink(probe) if is_link(os.lstat(probe)) else os.rmdir(probe)
