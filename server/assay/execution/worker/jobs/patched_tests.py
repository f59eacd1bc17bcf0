"""What the jobs of repair search share: trying edits against tests, one after another, in one process."""

from __future__ import annotations

import gc
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from ..clocks import processor_time, wall_time
from ..failures import Timeout
from ..plans import Collected
from .calling import Caller
from .limits import Limiter
from .state import keep_state
from .swap import LiveFunction, Patcher, Unswappable

SLOW = ("Timeout", "MemoryError")
"""Failures that more time or memory might cure."""


class PatchedRun(NamedTuple):
    failure: str | None
    passed: int
    """Assertions."""
    wrong: int
    """Assertions that were false, as opposed to raising."""
    seconds: float
    """On the processor. For a test that was stopped, up to its last assertion."""
    waited: float

    @property
    def signature(self) -> list[object]:
        return [self.failure, self.passed]

    @property
    def merit(self) -> float:
        """A wrong answer is a little nearer to the right one than a crash is."""
        reached = self.passed + 1 if self.failure is None else self.passed
        wrong_answers = self.wrong or (1 if self.failure == "AssertionError" else 0)
        return reached + 0.1 * wrong_answers


class PatchedTests(Patcher):
    """`job` has the `units` to edit, and the test functions with `counted` assertions, which report here."""

    def __init__(self, collected: Collected, root: str, job: dict[str, Any]) -> None:
        super().__init__(root, job["units"])
        self._collected, self._job = collected, job
        self.limiter = Limiter(root)
        self.on_check: Callable[[bool], None] | None = None
        self._callers: dict[str, Caller] = {}
        self._lenient, self._first_failure = False, ""
        self._passed = self._wrong = self._known = 0
        self._last_check = self._longer = 0.0
        for unit in job["counted"]:
            with suppress(Unswappable, SyntaxError):
                slot = LiveFunction(root, unit)
                slot.install(slot.compiled(unit["new_source"]))
                vars(slot.module)["__checked__"] = self._checked
        used = [value for test in job["tests"] for value in self.caller(test).uses()]
        self.state = keep_state(root, self, used)
        warnings.simplefilter("ignore", SyntaxWarning)
        gc.freeze()  # A full collection takes longer than a candidate is given.

    def caller(self, test: str) -> Caller:
        if test not in self._callers:
            self._callers[test] = Caller(self._collected, test)
            if test in self._job["indirect"]:
                self._callers[test].direct = None
        return self._callers[test]

    def _checked(self, error: Exception | None = None) -> bool:
        """Called after each assertion. Returns whether the test is to go on after a failed one."""
        self._last_check = processor_time()
        if self.on_check:
            self.on_check(error is None)
        if error is None:
            self._passed += 1
            self.limiter.advanced = True
            if self._passed > self._known:
                self.limiter.lengthen(self._longer)
            return True
        if isinstance(error, AssertionError):
            self._wrong += 1
        self._first_failure = self._first_failure or type(error).__name__
        return self._lenient and not isinstance(error, MemoryError)

    def run(
        self, test: str, seconds: float, waiting: float = 0.0, lenient: bool = False, known: int = 1 << 30
    ) -> PatchedRun:
        """A `lenient` run goes on past failed assertions. Passing more than `known` earns far more time."""
        caller = self.caller(test)
        self._lenient, self._first_failure, self._known, self._longer = lenient, "", known, seconds * 20
        self._passed = self._wrong = 0
        began, began_waiting = processor_time(), wall_time()
        self._last_check = began
        try:
            self.limiter.hold(seconds, waiting)
            failure = caller.call()
        except (Timeout, KeyboardInterrupt, Exception) as error:  # noqa: BLE001 - It is the test's.
            failure = type(error).__name__
        finally:
            self.limiter.release()
        failure = "Timeout" if self.limiter.expired else failure or (lenient and self._first_failure) or None
        if failure in SLOW:
            return PatchedRun(failure, self._passed, self._wrong, self._last_check - began, 0.0)
        return PatchedRun(
            failure, self._passed, self._wrong, processor_time() - began, wall_time() - began_waiting
        )

    def evaluate(self, work: Callable[[], object], seconds: float) -> object:
        """The result, or None if it raises."""
        try:
            self.limiter.hold(seconds)
            return work()
        except BaseException:  # noqa: BLE001 - It is the project's.
            return None
        finally:
            self.limiter.release()
