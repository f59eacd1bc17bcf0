"""Run tests at low priority, and report which of the workspace's functions each one calls."""

from __future__ import annotations

import functools
import gc
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from types import CodeType, FrameType
from typing import Any

from .. import processes
from ..clocks import wall_time
from ..failures import Timeout, relative
from ..plans import Alarm, Collected

_NEW_PROCESS = frozenset(
    {"subprocess.Popen", "os.fork", "os.forkpty", "os.posix_spawn", "os.system", "os.spawn"}
)
_SHARED_BY = {"class": "file", "module": "file", "package": "all", "session": "all"}
_SET_UP = ("pytest_fixture_setup", "setUpClass", "setUpModule")


class _Calls:
    """What a fixture calls is recorded for everyone who shares it, since only the first test runs it."""

    def __init__(self) -> None:
        self.seen: dict[str, dict[int, CodeType]] = {"test": {}, "file": {}, "all": {}}
        self._into = self.seen["test"]
        self.left_the_process = False

    def audit(self, event: str, _arguments: object) -> None:
        if event in _NEW_PROCESS:
            self.left_the_process = True

    def trace(self, frame: FrameType, _event: str, _argument: Any) -> Any:
        code = frame.f_code
        if id(code) in self._into:
            return None
        if code.co_name not in _SET_UP:
            self._into[id(code)] = code
            return None
        scope = getattr(frame.f_locals.get("fixturedef"), "scope", "class")
        before = self._into
        if scope in _SHARED_BY and before is not self.seen["all"]:
            self._into = self.seen[_SHARED_BY[scope]]
        if code.co_name != _SET_UP[0]:
            self._into[id(code)] = code

        def until_return(_frame: FrameType, event: str, _argument: Any) -> Any:
            if event == "return":
                self._into = before
            return until_return

        return until_return

    def reset(self) -> None:
        for codes in self.seen.values():
            codes.clear()
        self._into, self.left_the_process = self.seen["test"], False


def _caches(where: Callable[[str], str | None]) -> list[Any]:
    """A cached call runs no code, so each test starts with the workspace's caches empty."""
    kind = type(functools.lru_cache(len))
    found: list[Any] = [value for value in gc.get_objects() if type(value) is kind]
    codes = ((cache, getattr(cache.__wrapped__, "__code__", None)) for cache in found)
    return [cache for cache, code in codes if code and where(code.co_filename)]


def run(collected: Collected, root: str, job: dict[str, Any], send: Callable[..., None]) -> None:
    with suppress(AttributeError, OSError):
        os.nice(19)

    @functools.cache
    def where(file: str) -> str | None:
        return relative(file, root)

    caches, calls, owner = _caches(where), _Calls(), os.getpid()
    sys.addaudithook(calls.audit)
    tests: list[str] = job["tests"]
    stop_at = wall_time() + job["seconds"]
    for test, following in zip(tests, [*tests[1:], None]):
        send("start", id=test)
        for cache in caches:
            cache.cache_clear()
        calls.reset()
        began, alarm, tracer = wall_time(), Alarm(job["timeout"]), calls.trace
        threading.settrace(tracer)
        sys.settrace(tracer)
        result: dict[str, Any] = {}
        with suppress(Timeout, Exception), alarm:
            result = collected.run(test, following)
        watched = sys.gettrace() is tracer  # A debugger, or a recursion error, switches it off.
        sys.settrace(None)
        if os.getpid() != owner:  # The test forked, and this is its child.
            processes.leave()
        places = {
            scope: [(path, c.co_firstlineno) for c in list(codes.values()) if (path := where(c.co_filename))]
            for scope, codes in calls.seen.items()
        }
        # A test that the sandbox, or a missing package, stopped has more to run on another day.
        stopped = any(result.get(sign) for sign in ("asked", "asked_on_import", "missing", "files"))
        whole = watched and not alarm.rang and not calls.left_the_process and not stopped
        send("called", id=test, seconds=wall_time() - began, whole=whole, **places)
        if wall_time() > stop_at:
            return
