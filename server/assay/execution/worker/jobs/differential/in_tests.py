"""Run tests, and say all that one function was seen to do each time that they called it.

Nothing is copied, and the call happens where the test makes it, so its fixtures, patches and database are alive.
Chance is seeded, `os.urandom` too, so that the old and the new version meet the same ids and tokens.
"""

from __future__ import annotations

import inspect
import os
import random
import sys
from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress
from types import FunctionType
from typing import Any

from ... import processes
from ...failures import Timeout, describe
from ...plans import Alarm, Collected
from ..calling import skip_report
from ..swap import LiveFunction, codes_in
from .live_call import LiveCall
from .marks import MarkLog
from .replay import seed_chance
from .subject import LoadedFunction

_CALLS_A_TEST = 12
_STAND_IN = """
def outer({cells}):
    {kind}def {name}(*positional, **named):
        ({cells})
        return {wait}__assay_call__(positional, named)
"""


def _seed(words: str) -> None:
    seed_chance()
    random.seed(words)
    source = random.Random(f"bytes {words}")
    os.__dict__["urandom"] = random.__dict__["_urandom"] = source.randbytes


class _Interceptor:
    def __init__(self, subject: LoadedFunction, job: dict[str, Any], send: Callable[..., None]) -> None:
        self._subject, self._job, self._send = subject, job, send
        self._marks = MarkLog(subject.module)
        self._test, self._calls, self._busy = "", 0, False
        self._owner = os.getpid()
        function = subject.function
        self._signature = inspect.signature(function, follow_wrapped=False)
        code = function.__code__
        if job["marked"]:
            code = LiveFunction(subject.root, job["unit"]).compiled(job["marked"])
        self._real: Any = FunctionType(
            code, function.__globals__, function.__name__, function.__defaults__, function.__closure__
        )
        self._real.__kwdefaults__ = function.__kwdefaults__

    def install(self) -> None:
        """The function keeps its identity, so routes, decorators and other modules all reach the stand-in."""
        function, waits = self._subject.function, inspect.iscoroutinefunction(self._real)
        source = _STAND_IN.format(
            cells="".join(f"{name}," for name in function.__code__.co_freevars),
            name=function.__code__.co_name,
            kind="async " if waits else "",
            wait="await " if waits else "",
        )
        *_, stand_in = codes_in(compile(source, "<assay>", "exec"))
        vars(self._subject.module)["__assay_call__"] = self._await if waits else self._call
        function.__signature__ = inspect.signature(function)
        function.__code__ = stand_in

    def begin(self, test: str) -> None:
        self._test, self._calls, self._busy = test, 0, False
        _seed(f"{self._job['seed']} {test}")

    def _call(self, positional: tuple[Any, ...], named: dict[str, Any]) -> Any:
        with self._observed(positional, named) as results:
            results.append(self._real(*positional, **named))
        return results[0]

    async def _await(self, positional: tuple[Any, ...], named: dict[str, Any]) -> Any:
        with self._observed(positional, named) as results:
            results.append(await self._real(*positional, **named))
        return results[0]

    def _arguments(self, positional: tuple[Any, ...], named: dict[str, Any]) -> dict[str, Any]:
        """By the old parameters' names, since an edit may have renamed them."""
        ours, old = list(self._signature.parameters), [name for name, _ in self._job["unit"]["parameters"]]
        names = dict(zip(ours, old)) if len(ours) == len(old) and set(ours) != set(old) else {}
        bound = self._signature.bind(*positional, **named)
        bound.apply_defaults()
        return {names.get(name, name): value for name, value in bound.arguments.items()}

    @contextmanager
    def _observed(self, positional: tuple[Any, ...], named: dict[str, Any]) -> Generator[list[Any]]:
        """A call that the function makes of itself is part of the outer one."""
        results: list[Any] = []
        if self._busy or self._calls >= _CALLS_A_TEST or os.getpid() != self._owner:
            yield results
            return
        arguments, number = self._arguments(positional, named), self._calls
        self._busy, self._calls = True, number + 1
        _seed(f"{self._job['seed']} {self._test} {number}")
        call = LiveCall(self._subject, arguments, self._job["shared"], self._job["watch"])
        self._marks.take()
        try:
            with call.watching(results):
                yield results
        finally:
            self._busy = False
            seen = {**call.seen, "marks": self._marks.take()}
            self._send("seen", test=self._test, number=number, seen=seen)


def run(collected: Collected, root: str, job: dict[str, Any], send: Callable[..., None]) -> None:
    try:
        interceptor = _Interceptor(LoadedFunction(root, job["unit"]), job, send)
        interceptor.install()
    except BaseException as error:  # noqa: BLE001 - An import may raise anything.
        send("unusable", message=describe(error, root)["message"])
        return
    sys.dont_write_bytecode = True  # An import during a call would look like a file that it wrote.
    tests, owner = job["covering"], os.getpid()
    for test, following in zip(tests, [*tests[1:], None]):
        send("start", test=test)
        skip_report(collected, test)
        interceptor.begin(test)
        with suppress(Timeout, Exception), Alarm(job["timeout"]):
            collected.run(test, following)
        if os.getpid() != owner:  # The test forked, and this is its child.
            processes.leave()
    send("finished")
