"""Time one version of a function. With `grow`, enlarge the inputs instead, until they are worth timing."""

from __future__ import annotations

import copy
import gc
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from random import Random
from typing import Any

from ...clocks import processor_time, wall_time
from ...failures import Timeout
from ...plans import Collected
from ..limits import Limiter
from ..swap import is_a, kind_of
from .module_state import ModuleState
from .pickling import CapturedCall, pack
from .places import SETS, items_of, places, refilled
from .replay import opened, prepare, seed_chance
from .serialize import fields, is_record
from .side_effects import Refused, SideEffectGuard
from .subject import LoadedFunction

_WORTH_TIMING = 0.004
_SIZES = (4, 8, 12, 16, 20, 24, 32, 64, 128, 256, 512, 1024, 2048)
_NUMBERS = (*_SIZES, 10_007, 100_003)
_MOST_WORKLOADS, _FEWEST_RUNS, _MOST_RUNS = 4, 5, 300
_SECONDS_EACH, _SECONDS_GROWING = 0.06, 1.5


def _waits() -> int:
    if sys.platform == "win32":
        return time.perf_counter_ns()
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw


def _distinct(item: Any, number: int, subject: LoadedFunction) -> Any:
    """Another item like this one. Mere repeats would let a search or a set finish at once."""
    kind = kind_of(item)
    if kind in (int, float):
        return item + kind(number * 7)
    if kind is str:
        return f"{item}{number}"
    if is_a(item, tuple, list):
        return refilled(item, [_distinct(part, number, subject) for part in item])
    if kind is dict:
        return {key: _distinct(part, number, subject) for key, part in item.items()}
    made = copy.copy(item)
    if is_record(item, subject.root):
        for name, part in fields(item).items():
            if name[0] != "_" and kind_of(part) in (int, float, str):
                object.__setattr__(made, name, _distinct(part, number, subject))
    return made


def _enlarged(value: Any, size: int, subject: LoadedFunction) -> Any:
    if kind_of(value) is int:
        return max(value, size)
    if kind_of(value) is str:
        return value * max(1, 4 * size // len(value))
    items = items_of(value)
    more = [_distinct(items[n % len(items)], n, subject) for n in range(len(items), size)]
    Random(0).shuffle(more)
    with suppress(TypeError):  # The code may count on the order.
        if len(items) > 2 and items == sorted(items):
            return refilled(value, sorted(items + more))
    return refilled(value, items + more)


def _grown(call: CapturedCall, labels: list[str], subject: LoadedFunction, size: int) -> CapturedCall:
    for label in labels:
        place = next(place for place in places(call, subject) if place.label == label)
        call = place.put(_enlarged(place.value, size, subject))
    return call


def _ways_to_grow(
    call: CapturedCall, subject: LoadedFunction
) -> Iterator[tuple[Callable[[int], CapturedCall], tuple[int, ...]]]:
    outer = [place for place in places(call, subject) if "[" not in place.label]
    sized = [p.label for p in outer if is_a(p.value, str, list, dict, deque, *SETS) and p.value]
    collections = [p.label for p in outer if p.label in sized and not is_a(p.value, str)]
    numbers = [p.label for p in outer if kind_of(p.value) is int and p.label in call.arguments]
    if sized:
        yield partial(_grown, call, collections or sized, subject), _SIZES
    if numbers:
        yield partial(_grown, call, numbers, subject), _NUMBERS


class _Stopwatch:
    def __init__(self, subject: LoadedFunction) -> None:
        self._subject, self._shared = subject, ModuleState(subject)
        self._limiter, self.guard = Limiter(subject.root), SideEffectGuard(subject.root)
        self._defaults = [
            v for v in subject.function.__defaults__ or () if is_a(v, dict, set, list) and not v
        ]
        held = [*vars(subject.module).values(), *subject.owner.__dict__.values()]
        self._caches = [value for value in held if hasattr(kind_of(value), "cache_clear")]

    def once(self, given: dict[str, Any], limit: float) -> float | None:
        """None if the call failed, and infinity if it took too long."""
        # An answer that is remembered from the last run would make any code look fast.
        self._shared.restore()
        for cache in self._caches:
            cache.cache_clear()
        for default in self._defaults:
            default.clear()
        with self.guard:
            try:
                self._limiter.hold(limit, limit)
                return self._time(opened(given))
            except (Timeout, KeyboardInterrupt):
                return float("inf")
            except (Exception, SystemExit, Refused):  # noqa: BLE001 - It is the project's.
                return None
            finally:
                self._limiter.release()
                gc.enable()
                self._subject.abandon_tasks()

    def _time(self, call: CapturedCall) -> float:
        self.guard.lay_out(call.files)
        positional, named = self._subject.spread(call.arguments)
        seed_chance()
        gc.disable()
        waits, working, began = _waits(), processor_time(), wall_time()
        self._subject.call(positional, named)
        passed, worked = wall_time() - began, processor_time() - working
        # The processor's time leaves out a busy machine, but also sleep and I/O, and may tick coarsely.
        return min(passed, worked) if waits == _waits() and worked > 0 else passed

    def roughly(self, given: dict[str, Any], limit: float) -> float | None:
        """A hiccup or a first import must not make a small input look large enough."""
        first = self.once(given, limit)
        if first is None or not _WORTH_TIMING < first < limit / 4:
            return first
        return min(first, self.once(given, limit) or first)

    def best(self, given: dict[str, Any], limit: float) -> float | None:
        times: list[float] = []
        end = wall_time() + _SECONDS_EACH
        while len(times) < _FEWEST_RUNS or (len(times) < _MOST_RUNS and wall_time() < end):
            if (seconds := self.once(given, limit)) is None:
                return None
            times.append(seconds)
            if sum(times) > limit:
                break
        return min(times)


def _workloads(
    subject: LoadedFunction, watch: _Stopwatch, inputs: list[dict[str, Any]], limit: float
) -> list[Any]:
    """The inputs that keep the function busiest."""
    found: list[tuple[float, dict[str, Any]]] = []
    for given in inputs:
        if (seconds := watch.roughly(given, limit)) is not None and seconds < limit:
            found.append((seconds, given))
    end = processor_time() + _SECONDS_GROWING
    for seconds, given in sorted(found, key=lambda pair: -pair[0])[:_MOST_WORKLOADS]:
        with suppress(Exception, Refused):
            with watch.guard:
                ways = list(_ways_to_grow(opened(given), subject)) if seconds < _WORTH_TIMING else []
            for grow, sizes in ways:
                found += _largest(subject, watch, grow, sizes) if processor_time() < end else []
    return [given for _, given in sorted(found, key=lambda pair: -pair[0])[:_MOST_WORKLOADS]]


def _largest(
    subject: LoadedFunction, watch: _Stopwatch, grow: Callable[[int], CapturedCall], sizes: tuple[int, ...]
) -> list[tuple[float, dict[str, Any]]]:
    found: list[tuple[float, dict[str, Any]]] = []
    for size in sizes:
        with watch.guard:
            given = {"pickled": pack(grow(size), subject.module)}
        seconds = watch.roughly(given, 50 * _WORTH_TIMING)
        if seconds is None or seconds == float("inf"):
            break
        found = [(seconds, given)]
        if seconds > _WORTH_TIMING:
            break
    return found


def run(_collected: Collected, root: str, job: dict[str, Any], send: Callable[..., None]) -> None:
    subject = LoadedFunction(root, job["unit"])
    prepare()
    watch, inputs = _Stopwatch(subject), job["inputs"]
    if job["grow"]:
        send("inputs", inputs=_workloads(subject, watch, inputs, job["seconds"]))
    else:
        send("times", times=[watch.best(given, job["seconds"]) for given in inputs])
