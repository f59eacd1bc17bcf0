"""Run the edits that passed the tests against each other, on inputs derived from those tests."""

from __future__ import annotations

import copy
import inspect
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from importlib import import_module
from itertools import islice
from types import CoroutineType, FrameType
from typing import Any

from ..plans import Collected
from .inputs import derived, plain
from .limits import limit_memory
from .patch_runner import SLOW, PatchRunner
from .swap import Slot, is_a
from .tracing import Tracer

_INPUTS, _SEEDS, _ITEMS, _SHOWN = 120, 40, 50, 120
_SECONDS = 0.005
_MOST_SLOW = 4


def _parameters(function: Any) -> list[inspect.Parameter]:
    return list(inspect.signature(function, follow_wrapped=False).parameters.values())


def _seeds(rig: PatchRunner, tests: dict[str, float]) -> dict[int, list[dict[str, Any]]]:
    seeds: dict[int, list[dict[str, Any]]] = {}

    def note(index: int, frame: FrameType) -> None:
        slot = rig.units[index]
        if isinstance(slot, Slot) and len(seeds.get(index, ())) < _SEEDS:
            with suppress(Exception):  # An iterator or an open file cannot be copied.
                given = {p.name: frame.f_locals[p.name] for p in _parameters(slot.function)}
                copied = copy.deepcopy(given)
                seeds.setdefault(index, []).append(copied)

    tracer = Tracer(rig.units)
    tracer.on_entry = note
    rig.on_check = lambda _: tracer.__enter__()
    for test, seconds in tests.items():
        with tracer:
            rig.run(test, 0.2 + 20 * seconds)
    return seeds


def _spread(parameters: list[inspect.Parameter], given: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
    positional: list[Any] = []
    named: dict[str, Any] = {}
    for parameter in parameters:
        value = given[parameter.name]
        if parameter.kind is parameter.VAR_POSITIONAL:
            positional += value
        elif parameter.kind is parameter.VAR_KEYWORD:
            named.update(value)
        elif parameter.kind is parameter.KEYWORD_ONLY:
            named[parameter.name] = value
        else:
            positional.append(value)
    return positional, named


def _short(text: str) -> str:
    return (
        text
        if len(text) <= _SHOWN
        else f"{text[:_SHOWN]}... (#{zlib.crc32(text.encode(errors='replace')):08x})"
    )


def _spelt(function: Any, positional: list[Any], named: dict[str, Any]) -> str:
    shown = [*map(plain, positional), *(f"{name}={plain(value)}" for name, value in named.items())]
    if function.__code__.co_varnames[:1] == ("self",):
        return f"{_short(shown[0])}.{function.__name__}({_short(', '.join(shown[1:]))})"
    return f"{function.__name__}({_short(', '.join(shown))})"


def _yielded(items: Iterator[object]) -> str:
    return f"yields {plain(list(islice(items, _ITEMS)))}"


def _behaviour(function: Any, positional: list[Any], named: dict[str, Any], before: list[str]) -> str:
    positional, named = copy.deepcopy((positional, named))
    result = function(*positional, **named)
    if is_a(result, CoroutineType):
        result = import_module("asyncio").run(result)
    said = _yielded(result) if hasattr(result, "__next__") else f"returns {plain(result)}"
    for name, value, old in zip(function.__code__.co_varnames, positional, before):
        if (now := plain(value)) != old:
            return f"{_short(said)} and leaves {name} as {_short(now)}"
    return _short(said)


def run(collected: Collected, root: str, job: dict[str, Any], send: Callable[..., None]) -> None:
    rig = PatchRunner(collected, root, job)
    limit_memory(job["memory"])
    rig.install(job["edits"][0])
    seeds = _seeds(rig, job["tests"])
    calls: list[Callable[[], str]] = []
    spellings: list[str] = []
    for index, found in sorted(seeds.items()):
        slot = rig.units[index]
        assert isinstance(slot, Slot)
        parameters = _parameters(slot.function)
        for given in derived(found, _INPUTS // len(seeds)):
            positional, named = _spread(parameters, given)
            spellings.append(_spelt(slot.function, positional, named))
            calls.append(partial(_behaviour, slot.function, positional, named, list(map(plain, positional))))
    send("inputs", calls=spellings)
    for changes in job["edits"]:
        rig.install(changes)
        behaviours: list[object] = []
        slow = 0
        for call in calls:
            said, error = rig.evaluate(call, _SECONDS) if slow < _MOST_SLOW else (None, SLOW[0])
            slow += error in SLOW
            behaviours.append(None if error in SLOW else said or f"raises {error}")
        send("behaviours", behaviours=behaviours)
