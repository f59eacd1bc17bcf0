"""Forking, limits, and leaving no process behind."""

from __future__ import annotations

import os
import random
import signal
import stat
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any

_exit = os._exit  # pyright: ignore[reportPrivateUsage]
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_MORE_TASKS = 4096
_seeded = False


def _control(option: int, value: int) -> None:
    if sys.platform == "linux":
        with suppress(ImportError, OSError):
            import ctypes

            ctypes.CDLL(None).prctl(option, value, 0, 0, 0)


def adopt_orphans() -> None:
    """So that a daemon started by a test can be found."""
    _control(_PR_SET_CHILD_SUBREAPER, 1)


def guard_descendants() -> None:
    """Die with the parent, and adopt orphans."""
    _control(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
    adopt_orphans()


def set_limits(memory: int, file_size: int) -> None:
    if sys.platform != "win32":
        import resource

        limits = {resource.RLIMIT_DATA: memory, resource.RLIMIT_FSIZE: file_size, resource.RLIMIT_CORE: 0}
        # The system counts all of the user's threads against this one, so it starts from what there is.
        with suppress(OSError, ValueError), open("/proc/loadavg") as load:
            limits[resource.RLIMIT_NPROC] = int(load.read().split()[3].partition("/")[2]) + _MORE_TASKS
        for kind, limit in limits.items():
            with suppress(ValueError, OSError):
                resource.setrlimit(kind, (limit, limit))


def _children() -> list[int]:
    try:
        with open(f"/proc/self/task/{os.getpid()}/children") as listing:
            return [int(pid) for pid in listing.read().split()]
    except OSError:  # Some kernels are built without that list.
        return _children_by_search() if sys.platform == "linux" else []


def _children_by_search() -> list[int]:
    found: list[int] = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError), open(f"/proc/{name}/stat", "rb") as status:
            found += [int(name)] if int(status.read().rpartition(b")")[2].split()[1]) == os.getpid() else []
    return found


def end_children() -> None:
    while children := _children():
        for pid in children:
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)
        if children == _children():
            return


def notice_seeding() -> None:
    """Python seeds `random` anew in a fork. That is right for a repeat, unless the project seeded it on import."""
    seed = random.seed

    @wraps(seed)
    def noted(a: Any = None, version: int = 2) -> None:
        global _seeded
        _seeded = a is not None
        seed(a, version)

    random.seed = noted


def is_seeded() -> bool:
    return _seeded


def fork_and_wait() -> int | None:
    """None in the child. The parent ends whatever the child left running, and gets its exit status."""
    state = _seeded and random.getstate()
    pid = os.fork()
    if pid == 0:
        if state:
            random.setstate(state)
        os.setpgid(0, 0)
        guard_descendants()
        return None
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    with suppress(OSError):
        os.killpg(pid, signal.SIGKILL)
    end_children()
    return status


def in_child(work: Callable[[], object]) -> int:
    """Do the work in a fork, and return its exit status."""
    if (status := fork_and_wait()) is not None:
        return status
    status = 1
    try:
        work()
        status = 0
    finally:
        _exit(status)


def open_files() -> set[tuple[int, int]]:
    """Regular files and sockets, whose offsets and peers every fork would share."""
    found: set[tuple[int, int]] = set()
    for descriptor in range(3, 256):
        with suppress(OSError):
            status = os.fstat(descriptor)
            if stat.S_ISREG(status.st_mode) or stat.S_ISSOCK(status.st_mode):
                found.add((descriptor, status.st_ino))
    return found


def can_fork(files_before: set[tuple[int, int]]) -> bool:
    """Whether importing the project left nothing that a fork would lose or share."""
    return threading.active_count() == 1 and not _children() and open_files() <= files_before


def leave() -> None:
    """Exit now: threads and exit handlers left by tests could hold the process up."""
    end_children()
    _exit(0)
