"""Spreading numbered work over every core, and carrying on when a piece of it ends its process."""

from __future__ import annotations

import mmap
import os
import sys
from collections.abc import Callable, Iterator

from .. import processes

_exit = os._exit  # pyright: ignore[reportPrivateUsage]
_PER_LANE = 24
"""With fewer pieces than this, another fork costs more than it saves."""


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else 1


class ForkPool:
    def __init__(self, count: int, fork: bool, alone: bool) -> None:
        """With `alone`, no two pieces share a process. Without `fork`, that means doing only the first."""
        self._fork, self._alone = fork, alone
        self._width = max(1, min(_cores(), count // (1 if alone else _PER_LANE))) if fork else 1
        # Shared with the forks: the end of the work, then for each lane its next piece and whether it is busy.
        self._shared = memoryview(mmap.mmap(-1, 8 * (1 + 2 * self._width))).cast("q")
        self._shared[0] = count
        for lane in range(self._width):
            self._shared[1 + 2 * lane] = lane

    def end_at(self, index: int) -> None:
        self._shared[0] = min(self._shared[0], index)

    def _pieces(self, lane: int) -> Iterator[int]:
        shared, place = self._shared, 1 + 2 * lane
        while shared[place] < shared[0]:
            shared[place + 1] = True
            yield shared[place]
            shared[place + 1] = False
            shared[place] += self._width
            if self._alone:
                return

    def _start(self, lane: int, work: Callable[[Iterator[int]], None]) -> int:
        if pid := os.fork():
            return pid
        try:
            processes.guard_descendants()
            work(self._pieces(lane))
        finally:
            _exit(0)

    def run(self, work: Callable[[Iterator[int]], None], died: Callable[[int], None]) -> None:
        if not self._fork:
            work(self._pieces(0))
            return
        shared = self._shared
        running = {self._start(lane, work): (lane, lane) for lane in range(self._width)}
        while running:
            if (ended := running.pop(os.wait()[0], None)) is None:
                continue
            lane, first = ended
            place = 1 + 2 * lane
            if shared[place + 1]:
                died(shared[place])
                shared[place + 1] = False
                shared[place] += self._width
            if first < shared[place] < shared[0]:
                running[self._start(lane, work)] = lane, shared[place]
