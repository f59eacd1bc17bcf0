"""Try many edits: failing tests first, and no further than the first failure.

Each edit gets an `outcome`: `rejected`, `slow`, `unsound` or `survived`. When grading, it gets its merit.
"""

from __future__ import annotations

import time
from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from ..plans import Collected
from .inputs import plain
from .limits import limit_memory
from .patch_runner import SLOW, PatchRunner, Run
from .pool import ForkPool
from .swap import Unsound
from .tracing import Tracer

_clock = time.perf_counter  # Bound now, because tests may freeze time.
_SHORTEST, _SLACK = 0.001, 6
"""A candidate gets this long, plus this many times what the original took."""
_COLD = 0.02
"""More for a fresh fork, which has to copy each page that it touches."""
_CANARY_EVERY = 200
_MOST_FOLLOWED = 30


class _Screen:
    def __init__(
        self, collected: Collected, root: str, job: dict[str, Any], send: Callable[..., None]
    ) -> None:
        self._job, self._send = job, send
        self._deadline = _clock() + job["seconds"]
        self._rig = PatchRunner(collected, root, job)
        self._edits: list[Any] = job["edits"]
        self._failing: dict[str, Any] = job["tests"]
        self._others: dict[str, float] = dict(job["others"])
        self._passing = set(job["passing"])
        self._fair: set[str] = set()
        self.lanes = ForkPool(len(self._edits), job["fork"], job["alone"])

    def _limit(self, seconds: float) -> float:
        return (_SHORTEST + _COLD * self._job["alone"] + _SLACK * seconds) * self._job["patience"]

    def _run_failing(self, test: str, eased: float = 1, lenient: bool = False) -> Run:
        known = self._failing[test]
        seconds = self._limit(known["seconds"]) * eased
        passed = 1 << 30 if lenient else known["signature"][1]
        return self._rig.run(test, seconds, known["waited"] * 2, lenient, passed)

    def _run_other(self, test: str, seconds: float) -> Run:
        if (
            test not in self._passing
        ):  # With no known result, calling it cannot be checked against its framework.
            self._rig.caller(test).direct = None
        return self._rig.run(test, _COLD + self._limit(seconds), seconds * 2)

    def _is_clean(self) -> bool:
        """Whether the original still fails as it did. If not, a candidate left something behind."""
        test = next(iter(self._failing))
        expected = self._failing[test]["signature"]
        self._rig.install(())
        found = self._run_failing(test, 1 if expected[0] in SLOW else 20).signature
        return found == expected or (found[0] in SLOW and expected[0] in SLOW)

    def _is_fair(self, test: str) -> bool:
        """Whether a test that passed in its suite also passes here. It may lean on the test before it."""
        if test in self._passing and not self._job["alone"]:
            self._rig.install(())
            if self._run_other(test, self._others[test]).failure:
                del self._others[test]
                return False
            self._fair.add(test)
        return True

    def _failure(self, changes: list[Any]) -> str | None:
        self._rig.install(changes)
        for index, test in enumerate(self._failing):
            if failure := self._run_failing(test, 20 if index else 1).failure:
                return failure
        for test, seconds in list(self._others.items()):
            if _clock() > self._deadline:
                break
            if failure := self._run_other(test, seconds).failure:
                if test in self._fair or self._is_fair(test):
                    self._others = {test: seconds, **self._others}  # It will catch the next one too.
                    return failure
                self._rig.install(changes)
        return None

    def _misses(self) -> int:
        """How many documented examples, and failing tests that are not the aim, a survivor gets wrong."""
        rig, missed = self._rig, 0
        for unit, call, value in self._job["examples"]:
            if slot := rig.units[int(unit)]:
                got, error = rig.evaluate(partial(eval, call, vars(slot.module)), 0.05)
                want, _ = rig.evaluate(partial(eval, value, {}), 0.05)
                missed += bool(error) or plain(want) != plain(got)
        return missed + sum(bool(self._run_other(*wish).failure) for wish in self._job["wishes"].items())

    def _lines(self, changes: list[Any]) -> list[int] | None:
        """The lines that the tests run in the first edited unit, or None if they take too long to follow."""
        self._rig.install(changes)
        tracer, lines = Tracer(self._rig.units), set[tuple[int, int]]()
        self._rig.on_check = lambda _: lines.update(tracer.take())
        quick = {test: known["seconds"] for test, known in self._failing.items()} | self._job["others"]
        if len(quick) > _MOST_FOLLOWED or sum(quick.values()) > 0.3:
            quick = {
                test: seconds for test, seconds in quick.items() if test in self._failing and seconds < 0.05
            }
        for test, seconds in quick.items():
            with tracer:
                self._rig.run(test, 0.2 + 20 * seconds)
                lines.update(tracer.take())
        self._rig.on_check = None
        return (
            [line for unit, line in lines if unit == changes[0][0]]
            if quick and not tracer.cut_short
            else None
        )

    def _try(self, index: int) -> dict[str, Any]:
        _, priority, changes = self._edits[index]
        if self._job["grade"]:
            self._rig.install(changes)
            merits = [self._run_failing(test, lenient=True).merit for test in self._failing]
            return {"outcome": "graded", "merit": sum(merits)}
        if failure := self._failure(changes):
            return {"outcome": "slow" if failure in SLOW else "rejected"}
        if not (misses := self._misses()):
            self.lanes.end_at(bisect_right([edit[1] for edit in self._edits], priority + self._job["margin"]))
        return {"outcome": "survived", "misses": misses, "lines": self._lines(changes)}

    def work(self, indexes: Iterator[int]) -> None:
        limit_memory(self._job["memory"] * self._job["patience"])
        shared = not self._job["alone"]
        clean = not shared or self._is_clean()
        for done, index in enumerate(indexes if clean else (), 1):
            result: dict[str, Any] = {"outcome": "rejected"}
            with suppress(Exception):  # It does not compile, or its constant cannot be worked out.
                try:
                    result = self._try(index)
                except Unsound:
                    result = {"outcome": "unsound"}
            self._send("edit", id=self._edits[index][0], **result)
            if shared and not done % _CANARY_EVERY:
                clean = self._is_clean()
            if _clock() > self._deadline or not clean:
                self.lanes.end_at(0)
        if shared and not (clean and self._is_clean()):
            self.lanes.end_at(0)
            self._send("leak")

    def died(self, index: int) -> None:
        self._send("edit", id=self._edits[index][0], outcome="slow")


def run(collected: Collected, root: str, job: dict[str, Any], send: Callable[..., None]) -> None:
    screen = _Screen(collected, root, job, send)
    screen.lanes.run(screen.work, screen.died)
    send("finished", forked=job["fork"])
