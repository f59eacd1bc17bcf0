"""The profile for macOS's Seatbelt. Of the rules that match an operation, the last one wins."""

from collections.abc import Iterable, Sequence

PROGRAM = "/usr/bin/sandbox-exec"
SYSTEM = (
    "/usr",
    "/bin",
    "/sbin",
    "/opt",
    "/System/Library",
    "/System/Cryptexes",
    "/System/Volumes/Preboot",
    "/Library/Apple",
    "/Library/Developer",
    "/Library/Frameworks",
    "/Library/Preferences",
    "/Applications",
    "/private/etc",
    "/private/var/db",
    "/private/var/select",
    "/nix/store",
)

_BASE = """\
(version 1)
(deny default)
(allow process-exec process-fork sysctl-read ipc-posix-sem ipc-posix-shm pseudo-tty file-read-metadata)
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-read* (literal "/") (subpath "/dev"))
(allow file-write* file-ioctl (literal "/dev/null") (literal "/dev/zero") (literal "/dev/ptmx")
  (subpath "/dev/fd") (regex #"^/dev/ttys[0-9]+$"))
(allow system-socket)
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))
"""


def _quoted(path: str) -> str:
    return '"{}"'.format(path.replace("\\", "\\\\").replace('"', '\\"'))


def profile(
    readable: Sequence[str], writable: Sequence[str], sockets: Sequence[str], closed_ports: Iterable[int]
) -> str:
    """Paths must be resolved: Seatbelt sees /private/tmp, never /tmp."""
    # One rule for each place, since a rule with an empty list of places would apply to all.
    rules = [
        *(f"(allow file-read* file-map-executable (subpath {_quoted(p)}))" for p in (*readable, *writable)),
        *(f"(allow file-write* network-bind network-outbound (subpath {_quoted(p)}))" for p in writable),
        *(f"(allow network-outbound (literal {_quoted(path)}))" for path in sockets),
        *(f'(deny network-outbound (remote ip "localhost:{port}"))' for port in sorted(closed_ports)),
    ]
    return _BASE + "\n".join(rules)
