"""What the jobs of repair search share: trying edits against tests, one after another, in one process."""

from __future__ import annotations

import gc
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from ..failures import Timeout
from ..plans import Collected
from .calling import Caller
from .limits import Limiter
from .state import State
from .swap import Constant, Slot, Unsound

_processor, _clock = time.process_time, time.perf_counter  # Bound now, because tests may freeze time.
SLOW = ("Timeout", "MemoryError")
"""Failures that more time or memory might cure."""


class Run(NamedTuple):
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
        return self.passed + (self.failure is None) + 0.1 * (self.wrong or self.failure == "AssertionError")


class PatchRunner:
    """`job` has the `units` to edit, and the test functions with `counted` assertions, which report here."""

    def __init__(self, collected: Collected, root: str, job: dict[str, Any]) -> None:
        self._collected, self._job = collected, job
        self.leash = Limiter(root)
        self.units = [self._unit(root, unit) for unit in job["units"]]
        self.on_check: Callable[[bool], None] | None = None
        self._callers: dict[str, Caller] = {}
        self._edited: list[Slot | Constant] = []
        self._lenient, self._first_failure = False, ""
        self._passed = self._wrong = self._known = 0
        self._last_check = self._longer = 0.0
        for unit in job["counted"]:
            with suppress(Unsound, SyntaxError):
                slot = Slot(root, unit)
                slot.install(slot.compiled(unit["new_source"]))
                vars(slot.module)["__checked__"] = self._checked
        present = [unit for unit in self.units if unit]
        used = [unit.function for unit in present if isinstance(unit, Slot)]
        used += [value for test in job["tests"] for value in self.caller(test).uses()]
        self.state = State(root, used, {unit.module for unit in present})
        warnings.simplefilter("ignore", SyntaxWarning)
        gc.freeze()  # A full collection takes longer than a candidate is given.

    @staticmethod
    def _unit(root: str, unit: dict[str, Any]) -> Slot | Constant | None:
        try:
            return Slot(root, unit) if unit["body"] else Constant(root, unit)
        except Unsound:
            return None

    def caller(self, test: str) -> Caller:
        if test not in self._callers:
            self._callers[test] = Caller(self._collected, test)
            if test in self._job["indirect"]:
                self._callers[test].direct = None
        return self._callers[test]

    def install(self, changes: Sequence[Sequence[Any]]) -> None:
        """Go back to the original, then make each change: (unit, start, end, new text), in order of place."""
        while self._edited:
            self._edited.pop().reset()
        self.state.restore()
        sources: dict[int, str] = {}
        for index, start, end, new in reversed(changes):
            source = sources.get(index) or self._job["units"][index]["source"]
            sources[index] = source[:start] + new + source[end:]
        for index, source in sources.items():
            unit = self.units[index]
            if unit is None:
                raise Unsound("it is not among what was imported")
            self._edited.append(unit)
            if isinstance(unit, Constant):
                unit.assign(source)
                continue
            unit.install(unit.compiled(source))
            if not source.startswith(unit.source[: self._job["units"][index]["body"]]):
                unit.install_defaults(source)

    def _checked(self, error: Exception | None = None) -> bool:
        """Called after each assertion. Returns whether the test is to go on after a failed one."""
        self._last_check = _processor()
        if self.on_check:
            self.on_check(error is None)
        if error is None:
            self._passed += 1
            self.leash.advanced = True
            if self._passed > self._known:
                self.leash.lengthen(self._longer)
            return True
        self._wrong += isinstance(error, AssertionError)
        self._first_failure = self._first_failure or type(error).__name__
        return self._lenient and not isinstance(error, MemoryError)

    def run(
        self, test: str, seconds: float, waiting: float = 0.0, lenient: bool = False, known: int = 1 << 30
    ) -> Run:
        """A `lenient` run goes on past failed assertions. Passing more than `known` earns far more time."""
        caller = self.caller(test)
        self._lenient, self._first_failure, self._known, self._longer = lenient, "", known, seconds * 20
        self._passed = self._wrong = 0
        began, began_waiting = _processor(), _clock()
        self._last_check = began
        try:
            self.leash.hold(seconds, waiting)
            failure = caller.call()
        except (Timeout, KeyboardInterrupt, Exception) as error:  # noqa: BLE001 - It is the test's.
            failure = type(error).__name__
        finally:
            self.leash.release()
        failure = "Timeout" if self.leash.pulled else failure or (lenient and self._first_failure) or None
        if failure in SLOW:
            return Run(failure, self._passed, self._wrong, self._last_check - began, 0.0)
        return Run(failure, self._passed, self._wrong, _processor() - began, _clock() - began_waiting)

    def evaluate(self, work: Callable[[], object], seconds: float) -> tuple[object, str | None]:
        """The result, or else the name of the exception."""
        try:
            self.leash.hold(seconds)
            return work(), None
        except BaseException as error:  # noqa: BLE001 - It is the project's.
            return None, type(error).__name__
        finally:
            self.leash.release()
