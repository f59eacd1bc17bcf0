"""Spreading numbered work over every core, and carrying on when a piece of it ends its process."""

from __future__ import annotations

import mmap
import os
import sys
from collections.abc import Callable, Iterator

from .. import processes

_exit = os._exit  # pyright: ignore[reportPrivateUsage]
_PER_FORK = 24
"""With fewer pieces than this, another fork costs more than it saves."""


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else 1


class ForkPool:
    def __init__(self, count: int, fork: bool, alone: bool, spread: bool = True) -> None:
        """With `alone`, no two pieces share a process. Without `fork`, that means doing only the first."""
        self._fork, self._alone = fork, alone
        self._width = max(1, min(_cores(), count // (1 if alone else _PER_FORK))) if fork and spread else 1
        # Shared with the forks: the end of the work, then for each worker its next piece and whether it is busy.
        self._shared = memoryview(mmap.mmap(-1, 8 * (1 + 2 * self._width))).cast("q")
        self._shared[0] = count
        for worker in range(self._width):
            self._shared[1 + 2 * worker] = worker

    def end_at(self, index: int) -> None:
        self._shared[0] = min(self._shared[0], index)

    def _pieces(self, worker: int) -> Iterator[int]:
        shared, place = self._shared, 1 + 2 * worker
        while shared[place] < shared[0]:
            shared[place + 1] = True
            yield shared[place]
            shared[place + 1] = False
            shared[place] += self._width
            if self._alone:
                return

    def _start(self, worker: int, work: Callable[[Iterator[int]], None]) -> int:
        if pid := os.fork():
            return pid
        try:
            processes.guard_descendants()
            work(self._pieces(worker))
        finally:
            _exit(0)

    def run(self, work: Callable[[Iterator[int]], None], died: Callable[[int], None]) -> None:
        if not self._fork:
            work(self._pieces(0))
            return
        shared = self._shared
        running = {self._start(worker, work): (worker, worker) for worker in range(self._width)}
        while running:
            if (ended := running.pop(os.wait()[0], None)) is None:
                continue
            worker, first = ended
            place = 1 + 2 * worker
            if shared[place + 1]:
                died(shared[place])
                shared[place + 1] = False
                shared[place] += self._width
            if first < shared[place] < shared[0]:
                running[self._start(worker, work)] = worker, shared[place]
