"""The process above the worker. It runs no project code, so it is always free to end what the tests started."""

from __future__ import annotations

import os
import signal
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

from . import processes


def hand_over_listeners(lifeline: int, ports: list[int]) -> list[int]:
    """Listen on the sandbox's loopback, for the runner to accept from. Returns the port of each listener."""
    handed: list[int] = []
    for port in ports:
        for family, host in ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1")):
            with suppress(OSError), socket.create_server((host, port), family=family) as listener:
                with socket.socket(fileno=os.dup(lifeline)) as line:
                    socket.send_fds(line, [b"."], [listener.fileno()])
                handed.append(port)
    return handed


def stand_guard(lifeline: int, close_channel: Callable[[], None]) -> None:
    """Returns only in the worker."""
    if sys.platform == "win32":
        return
    processes.adopt_orphans()
    worker = os.fork()
    if worker == 0:
        os.close(lifeline)
        os.setpgid(0, 0)
        processes.guard_descendants()
        return
    close_channel()

    def end_with_runner() -> None:
        with suppress(OSError):
            os.read(lifeline, 1)
        os.kill(worker, signal.SIGKILL)

    threading.Thread(target=end_with_runner, daemon=True).start()
    while os.wait()[0] != worker:
        continue
    with suppress(OSError):
        os.killpg(worker, signal.SIGKILL)
    processes.leave()
