"""The ports on which this machine's own programs listen. They are read from the system, never probed."""

import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

SERVICES = frozenset({1433, 1521, 3306, 5432, 5672, 6379, 9042, 9092, 9200, 11211, 26257, 27017})
"""Those of common databases and brokers, on which a test is unlikely to start a server of its own."""


def listening_ports() -> frozenset[int]:
    ports: set[int] = set()
    if sys.platform == "linux":
        for table in ("tcp", "tcp6"):
            with suppress(OSError):
                rows = Path("/proc/net", table).read_text()
                ports.update(int(port, 16) for port in re.findall(r":([0-9A-F]{4}) \w+:0000 0A ", rows))
    elif sys.platform == "darwin":  # There psutil would need root.
        with suppress(OSError, subprocess.SubprocessError):
            rows = subprocess.check_output(["/usr/sbin/netstat", "-anp", "tcp"], text=True, timeout=10)
            ports.update(map(int, re.findall(r"\.(\d+)\s+\*\.\*\s+LISTEN", rows)))
    else:
        with suppress(psutil.Error):
            ports.update(
                c.laddr.port for c in psutil.net_connections("tcp") if c.laddr and c.status == "LISTEN"
            )
    return frozenset(ports)
