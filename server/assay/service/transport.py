"""Where a workspace's daemon is, and JSON lines to and from it. The client imports this, so it loads very little."""

import json
import os
import socket
import sys
import zlib

INSTALLATION = [sys.executable, os.path.dirname(os.path.dirname(__file__))]


def runtime_folder() -> str:
    """Only its user can enter it. Raises OSError if that cannot be so."""
    if sys.platform == "win32":
        folder = os.path.join(os.environ.get("LOCALAPPDATA") or os.path.expanduser("~"), "assay", "daemons")
        os.makedirs(folder, exist_ok=True)
        return folder
    # A socket's path may have only about 100 bytes, and so this does not follow TMPDIR or ASSAY_HOME.
    folder = os.path.join(os.environ.get("XDG_RUNTIME_DIR") or "/tmp", f"assay-daemons-{os.getuid()}")
    os.makedirs(folder, 0o700, exist_ok=True)
    status = os.lstat(folder)
    if status.st_uid != os.getuid() or status.st_mode & 0o170077 != 0o040000:
        raise PermissionError(f"{folder} is open to other users")
    return folder


def _checksum(path: str) -> str:
    return f"{zlib.crc32(os.fsencode(path)):08x}"


def _home_prefix() -> str:
    """Each ASSAY_HOME has daemons of its own."""
    home = os.environ.get("ASSAY_HOME")
    return _checksum(os.path.realpath(os.path.expanduser(home)) if home else "")


def stem_for(root: str) -> str:
    """Of its `.json`, `.lock`, `.log` and `.sock` files. A daemon refuses another root whose name is the same."""
    return os.path.join(runtime_folder(), f"{_home_prefix()}-{_checksum(root)}")


def encode(message: object) -> bytes:
    return json.dumps(message).encode() + b"\n"


def connect(stem: str, request: dict[str, object]) -> socket.socket:
    """Sends the request, with the token that shows that we could read the daemon's file. Raises OSError."""
    try:
        with open(f"{stem}.json", "rb") as file:
            daemon = json.load(file)
    except ValueError as error:
        raise OSError(error) from None
    connection = socket.socket(socket.AF_INET if sys.platform == "win32" else socket.AF_UNIX)
    try:
        connection.connect(("127.0.0.1", daemon["port"]) if sys.platform == "win32" else f"{stem}.sock")
        connection.sendall(encode({**request, "token": daemon["token"]}))
    except OSError:
        connection.close()
        raise
    return connection


def all_stems(like: str | None = None) -> list[str]:
    """Those of this ASSAY_HOME, or of the one that the stem `like` belongs to. The one used last comes first."""
    folder, prefix = os.path.split(like or stem_for(""))
    prefix, used = prefix.partition("-")[0], dict[str, float]()
    for name in os.listdir(folder):
        if name.startswith(prefix) and name.endswith(".json"):
            try:
                used[os.path.join(folder, name.removesuffix(".json"))] = os.path.getmtime(f"{folder}/{name}")
            except FileNotFoundError:
                continue  # It has just ended.
    return sorted(used, key=lambda stem: -used[stem])
