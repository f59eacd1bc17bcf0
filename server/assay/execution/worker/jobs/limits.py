"""Stopping a candidate that loops or eats memory, within milliseconds.

Time is counted on the processor, so that a busy machine does not make a right candidate look endless.
"""

from __future__ import annotations

import os
import signal
import sys
import threading
from _thread import interrupt_main
from contextlib import suppress
from types import FrameType

from ..clocks import processor_time, wall_time
from ..failures import Timeout

_IN_NATIVE_CODE = 0.04
"""Seconds past the limit after which the process is ended: a loop in C never sees an exception."""
_WAITING = 0.25
_MOST_EXTENSIONS = 60


def limit_memory(spare: int) -> None:
    """Allow this many bytes more than are in use."""
    if sys.platform == "linux":
        import resource

        with suppress(OSError, ValueError), open("/proc/self/statm") as usage:
            used = int(usage.read().split()[5]) * os.sysconf("SC_PAGE_SIZE")
            ceiling = resource.getrlimit(resource.RLIMIT_DATA)[1]
            wanted = used + spare if ceiling == resource.RLIM_INFINITY else min(used + spare, ceiling)
            resource.setrlimit(resource.RLIMIT_DATA, (wanted, ceiling))


class Limiter:
    def __init__(self, root: str) -> None:
        self._root = root
        self._seconds = self._waiting = self._began = self._began_waiting = 0.0
        self._extensions = 0
        self._timer: threading.Timer | None = None
        self.expired = False
        self.advanced = False
        """Set when the test gets further, which earns it the same time again."""

    def hold(self, seconds: float, waiting: float = 0.0) -> None:
        """`waiting` is how long the code is known to sleep or wait."""
        self._seconds, self._waiting = seconds, seconds + waiting + _WAITING
        self.expired = self.advanced = False
        self._extensions = 0
        self._restart()

    def lengthen(self, seconds: float) -> None:
        if seconds > self._seconds:
            self._waiting += seconds
            self._seconds = seconds
            self._restart()

    def _restart(self) -> None:
        self._began, self._began_waiting = processor_time(), wall_time()
        if sys.platform == "win32":
            self.release()
            self._timer = threading.Timer(self._waiting, self._interrupt)
            self._timer.start()
            return
        signal.signal(signal.SIGALRM, self._ring)
        signal.setitimer(signal.ITIMER_REAL, self._seconds, max(self._seconds / 4, 0.001))
        signal.setitimer(signal.ITIMER_VIRTUAL, self._seconds * 2 + _IN_NATIVE_CODE)

    def release(self) -> None:
        if sys.platform != "win32":
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        elif self._timer:
            self._timer.cancel()

    def _interrupt(self) -> None:
        self.expired = True
        interrupt_main()

    def _ring(self, _signal: int, frame: FrameType | None) -> None:
        if (
            processor_time() - self._began < self._seconds
            and wall_time() - self._began_waiting < self._waiting
        ):
            return
        if self.advanced and self._extensions < _MOST_EXTENSIONS:
            self.advanced = False
            self._extensions += 1
            self._restart()
            return
        # An exception in the test framework's own code would leave it broken for the next candidate.
        while frame:
            file = frame.f_code.co_filename
            if file.startswith(self._root) and "site-packages" not in file:
                self.expired = True
                raise Timeout
            frame = frame.f_back
