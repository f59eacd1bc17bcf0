"""Try many edits: failing tests first, and no further than the first failure.

Each edit gets an `outcome`: `rejected`, `slow`, `unswappable` or `survived`. When grading, it gets its merit.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from ..clocks import wall_time
from ..plans import Collected
from .differential.serialize import Serializer
from .limits import limit_memory
from .patched_tests import SLOW, PatchedRun, PatchedTests
from .pool import ForkPool
from .swap import Unswappable
from .tracing import Tracer

_SHORTEST, _SLACK = 0.001, 6
"""A candidate gets this long, plus this many times what the original took."""
_COLD = 0.02
"""More for a fresh fork, which has to copy each page that it touches."""
_RECHECK_EVERY = 200
_MOST_FOLLOWED = 30


class _Screen:
    def __init__(
        self, collected: Collected, root: str, job: dict[str, Any], send: Callable[..., None]
    ) -> None:
        self._root, self._job, self._send = root, job, send
        self._deadline = wall_time() + job["seconds"]
        self._runner = PatchedTests(collected, root, job)
        self._edits: list[Any] = job["patches"]
        self._failing: dict[str, Any] = job["tests"]
        self._others: dict[str, float] = dict(job["others"])
        self._passing = set(job["passing"])
        self._fair: set[str] = set()
        self.pool = ForkPool(len(self._edits), job["fork"], job["alone"])

    def _limit(self, seconds: float) -> float:
        return (_SHORTEST + _COLD * self._job["alone"] + _SLACK * seconds) * self._job["patience"]

    def _run_failing(self, test: str, eased: float = 1, lenient: bool = False) -> PatchedRun:
        known = self._failing[test]
        seconds = self._limit(known["seconds"]) * eased
        passed = 1 << 30 if lenient else known["signature"][1]
        return self._runner.run(test, seconds, known["waited"] * 2, lenient, passed)

    def _run_other(self, test: str, seconds: float) -> PatchedRun:
        if (
            test not in self._passing
        ):  # With no known result, calling it cannot be checked against its framework.
            self._runner.caller(test).direct = None
        return self._runner.run(test, _COLD + self._limit(seconds), seconds * 2)

    def _is_clean(self) -> bool:
        """Whether the original still fails as it did. If not, a candidate left something behind."""
        test = next(iter(self._failing))
        expected = self._failing[test]["signature"]
        self._runner.install(())
        found = self._run_failing(test, 1 if expected[0] in SLOW else 20).signature
        return found == expected or (found[0] in SLOW and expected[0] in SLOW)

    def _is_fair(self, test: str) -> bool:
        """Whether a test that passed in its suite also passes here. It may lean on the test before it."""
        if test in self._passing and not self._job["alone"]:
            self._runner.install(())
            if self._run_other(test, self._others[test]).failure:
                del self._others[test]
                return False
            self._fair.add(test)
        return True

    def _failure(self, changes: list[Any]) -> str | None:
        self._runner.install(changes)
        for index, test in enumerate(self._failing):
            if failure := self._run_failing(test, 20 if index else 1).failure:
                return failure
        for test, seconds in list(self._others.items()):
            if wall_time() > self._deadline:
                break
            if failure := self._run_other(test, seconds).failure:
                if test in self._fair or self._is_fair(test):
                    self._others = {test: seconds, **self._others}  # It will catch the next one too.
                    return failure
                self._runner.install(changes)
        return None

    def _examples(self) -> list[Any]:
        """What each documented example gives and should give, serialized. None stands for an error."""

        def value(source: str, names: dict[str, Any]) -> object:
            return self._runner.evaluate(lambda: Serializer(self._root).serialize(eval(source, names)), 0.05)

        return [
            (value(call, vars(unit.module)), value(wanted, {}))
            for index, call, wanted in self._job["examples"]
            if (unit := self._runner.units[int(index)])
        ]

    def _lines(self, changes: list[Any]) -> list[int] | None:
        """The lines that the tests run in the first edited unit, or None if they take too long to follow."""
        self._runner.install(changes)
        tracer, lines = Tracer(self._runner.units), set[tuple[int, int]]()
        self._runner.on_check = lambda _: lines.update(tracer.take())
        quick = {test: known["seconds"] for test, known in self._failing.items()} | self._job["others"]
        if len(quick) > _MOST_FOLLOWED or sum(quick.values()) > 0.3:
            quick = {
                test: seconds for test, seconds in quick.items() if test in self._failing and seconds < 0.05
            }
        for test, seconds in quick.items():
            with tracer:
                self._runner.run(test, 0.2 + 20 * seconds)
                lines.update(tracer.take())
        self._runner.on_check = None
        return (
            [line for unit, line in lines if unit == changes[0][0]]
            if quick and not tracer.cut_short
            else None
        )

    def _try(self, index: int) -> dict[str, Any]:
        priority, changes = self._edits[index]["cost"], self._edits[index]["changes"]
        if self._job["grade"]:
            self._runner.install(changes)
            merits = [self._run_failing(test, lenient=True).merit for test in self._failing]
            return {"outcome": "graded", "merit": sum(merits)}
        if failure := self._failure(changes):
            return {"outcome": "slow" if failure in SLOW else "rejected"}
        examples = self._examples()
        misses = sum(bool(self._run_other(*test).failure) for test in self._job["also_failing"].items())
        if not misses and all(found == wanted for found, wanted in examples):
            self.pool.end_at(
                bisect_right([edit["cost"] for edit in self._edits], priority + self._job["margin"])
            )
        return {"outcome": "survived", "misses": misses, "examples": examples, "lines": self._lines(changes)}

    def work(self, indexes: Iterator[int]) -> None:
        limit_memory(self._job["memory"] * self._job["patience"])
        shared = not self._job["alone"]
        clean = not shared or self._is_clean()
        for done, index in enumerate(indexes if clean else (), 1):
            result: dict[str, Any] = {"outcome": "rejected"}
            with suppress(Exception):  # It does not compile, or its constant cannot be worked out.
                try:
                    result = self._try(index)
                except Unswappable:
                    result = {"outcome": "unswappable"}
            self._send("tried", id=self._edits[index]["id"], **result)
            if shared and not done % _RECHECK_EVERY:
                clean = self._is_clean()
            if wall_time() > self._deadline or not clean:
                self.pool.end_at(0)
        if shared and not (clean and self._is_clean()):
            self.pool.end_at(0)
            self._send("leak")

    def died(self, index: int) -> None:
        self._send("tried", id=self._edits[index]["id"], outcome="slow")


def run(collected: Collected, root: str, job: dict[str, Any], send: Callable[..., None]) -> None:
    screen = _Screen(collected, root, job, send)
    screen.pool.run(screen.work, screen.died)
    send("finished", forked=job["fork"])
