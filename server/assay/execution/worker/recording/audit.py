"""The recorder's part in the one audit hook. There is only one, since each slows the whole interpreter."""

from __future__ import annotations

from collections.abc import Callable

HOOKS: dict[str, Callable[..., None]] = {}
"""By audit event."""

EVENTS = frozenset(
    {
        "open",
        "sqlite3.connect",
        "os.listdir",
        "os.scandir",
        "os.mkdir",
        "os.remove",
        "os.rmdir",
        "os.truncate",
    }
    | {"os.rename", "os.fork", "os.exec", "os.spawn", "os.posix_spawn", "os.system", "os.startfile"}
    | {
        "subprocess.Popen",
        "tempfile.mkstemp",
        "tempfile.mkdtemp",
        "exec",
        "function.__new__",
        "object.__setattr__",
    }
)
"""Those that `HOOKS` may hold."""
