"""Find inputs for a function: the arguments that its tests pass, variations of those, and its type hints."""

from __future__ import annotations

import inspect
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice, repeat
from pathlib import PurePath
from types import FrameType
from typing import Any

from ... import processes
from ...clocks import processor_time
from ...failures import Timeout, describe
from ...plans import Alarm, Collected
from ..swap import Patcher, codes_in, is_a, kind_of
from .blanks import blanks
from .module_state import ModuleState
from .pickling import CapturedCall, pack, unpack
from .places import items_of
from .serialize import fields, is_record
from .side_effects import Refused, SideEffectGuard, temporary_folder
from .subject import LoadedFunction
from .type_hints import resolved, shape_of
from .variations import Variations

_SEEDS, _SEEDS_A_TEST = 60, 20
_BLANKS, _CALLS_A_BLANK, _PRIVATE = 24, 6, 120
_LARGEST, _LARGEST_VARIED, _MOST_FILES = 400_000, 20_000, 20
_SECONDS = 0.3


def _paths(value: Any, subject: LoadedFunction, depth: int = 2) -> Iterator[str]:
    if is_a(value, str, PurePath):
        yield str(value)
    elif depth and (is_a(value, list, tuple, dict) or is_record(value, subject.root)):
        held = fields(value) if is_record(value, subject.root) else value
        for part in islice(held.values() if is_a(held, dict) else held, _MOST_FILES):
            yield from _paths(part, subject, depth - 1)


def _files(arguments: dict[str, Any], subject: LoadedFunction) -> dict[str, Any]:
    """A test's temporary files are gone by the time that its arguments are used again."""
    found: dict[str, Any] = {}
    pending = [path for path in _paths(arguments, subject, 3) if path.startswith(temporary_folder())]
    for path in islice(pending, _MOST_FILES):
        if os.path.isdir(path):
            found[path] = None
            pending += [os.path.join(path, name) for name in sorted(os.listdir(path))]
        elif os.path.isfile(path):
            with open(path, "rb") as file:
                found[path] = file.read(_LARGEST)
            with suppress(UnicodeDecodeError):
                found[path] = found[path].decode()
        elif os.path.isdir(os.path.dirname(path)):
            found[os.path.dirname(path)] = None
    return found


class _Recorder:
    def __init__(self, subject: LoadedFunction) -> None:
        self._subject, self._code = subject, subject.function.__code__
        self._room = 0
        self.pickles: dict[str, None] = {}
        self.trouble = ""
        """Why a call could not be kept."""

    def follow(self, collected: Collected, tests: list[str], seconds: float) -> None:
        owner = os.getpid()
        for test, following in zip(tests, [*tests[1:], None]):
            self._room = min(_SEEDS_A_TEST, _SEEDS - len(self.pickles))
            threading.settrace(self._called)
            sys.settrace(self._called)
            with suppress(Timeout, Exception), Alarm(seconds):
                collected.run(test, following)
            sys.settrace(None)
            self._room = 0
            if os.getpid() != owner:  # The test forked, and this is its child.
                processes.leave()

    def evaluate(self, examples: list[str], seconds: float) -> None:
        for source in examples:
            self._room = 1
            sys.settrace(self._called)
            with suppress(Timeout, Exception), Alarm(seconds):
                eval(source, vars(self._subject.module))
            sys.settrace(None)

    def _called(self, frame: FrameType, _event: str, _argument: object) -> Any:
        if self._room <= 0:
            sys.settrace(None)
        # A generator that is only being resumed has its trace function already.
        if self._room <= 0 or frame.f_code is not self._code or frame.f_trace:
            return None
        caller = frame.f_back
        while caller and caller.f_code is not self._code:
            caller = caller.f_back
        if not caller:
            self._keep(frame.f_locals)
        frame.f_trace_lines = False
        return self._ignore

    def _ignore(self, *_: object) -> Any:
        return self._ignore

    def _keep(self, names: dict[str, Any]) -> None:
        subject = self._subject
        try:
            given = {p.name: names[p.name] for p in subject.parameters if names[p.name] is not p.default}
            pickled = pack(CapturedCall(given, _files(given, subject)), subject.module)
        except Exception as error:  # noqa: BLE001 - Pickling runs the project's code.
            self.trouble = str(error)[:200]
            self._room -= 1
            return
        if len(pickled) > _LARGEST:
            self.trouble = "they are too large"
        if pickled not in self.pickles:
            self._room -= 1
        if len(pickled) <= _LARGEST:
            self.pickles[pickled] = None


def _shapes(subject: LoadedFunction, binding: str) -> dict[str, Any]:
    hints = resolved(subject.function)
    shapes: dict[str, Any] = {}
    for index, parameter in enumerate(subject.parameters):
        hint = hints.get(parameter.name, parameter.empty)
        if index == 0 and binding in ("instance", "property"):
            hint = subject.owner
        shape = None if hint is parameter.empty else shape_of(hint, subject)
        if shape and parameter.kind is not inspect.Parameter.VAR_KEYWORD:
            shapes[parameter.name] = (
                ["many", "tuple", shape] if parameter.kind is parameter.VAR_POSITIONAL else shape
            )
    return shapes


def _named_constants(subject: LoadedFunction) -> Iterator[Any]:
    """The values behind the names that it uses, which may come from another file."""
    for code in codes_in(subject.function.__code__):
        for name in code.co_names:
            value = vars(subject.module).get(name, subject.owner.__dict__.get(name))
            parts = items_of(value)[:12] if is_a(value, list, tuple, set, frozenset, dict) else [value]
            for part in parts:
                yield from part if kind_of(part) is tuple else [part]


def packed(makers: Iterable[Callable[[], CapturedCall]], subject: LoadedFunction, most: int) -> list[str]:
    found: dict[str, None] = {}
    end = processor_time() + _SECONDS
    for make in makers:
        with suppress(Exception, Refused):  # Such as a list where a set needs something hashable.
            found[pack(make(), subject.module)] = None
        if len(found) >= most or processor_time() > end:
            break
    return list(found)


def _bare_call(subject: LoadedFunction, binding: str) -> list[str]:
    """Where no argument is needed, a call can be made without a test."""
    needed = [p for p in subject.parameters if p.default is p.empty and p.kind < p.VAR_POSITIONAL]
    needed += [p for p in subject.parameters if p.default is p.empty and p.kind is p.KEYWORD_ONLY]
    if binding == "class" and len(needed) == 1:
        return [pack(CapturedCall({needed[0].name: subject.owner}, {}), subject.module)]
    return [] if needed else [pack(CapturedCall({}, {}), subject.module)]


def _guesses(
    subject: LoadedFunction, seeds: list[CapturedCall], variations: Variations
) -> Iterator[dict[str, Any]]:
    for blank in blanks(subject, seeds)[:_BLANKS]:
        yield {"pickles": packed(blank.calls, subject, _CALLS_A_BLANK), "doubtful": blank.doubtful}
    for pickled in packed(variations.private_edges(), subject, _PRIVATE):
        yield {"pickles": [pickled], "doubtful": True}


def run(collected: Collected, root: str, job: dict[str, Any], send: Callable[..., None]) -> None:
    try:
        subject = LoadedFunction(root, job["unit"])
    except BaseException as error:  # noqa: BLE001 - An import may raise anything.
        send("unusable", message=describe(error, root)["message"])
        return
    binding = job["unit"]["binding"]
    send("hints", shapes=_shapes(subject, binding), shared=ModuleState(subject).names)
    Patcher(root, job["units"]).install(job["patch"])
    recorder = _Recorder(subject)
    recorder.follow(collected, job["covering"], job["timeout"])
    recorder.evaluate(job["examples"], job["timeout"])
    pickles = list(dict.fromkeys([*recorder.pickles, *_bare_call(subject, binding)]))
    send("seeds", pickles=pickles, trouble=recorder.trouble)
    with SideEffectGuard(root):
        seeds: list[CapturedCall] = []
        for pickled in pickles:
            with suppress(Exception, Refused):
                seeds += [unpack(pickled)] if len(pickled) < _LARGEST_VARIED else []
        if seeds and subject.parameters:
            constants, profile = [*job["constants"], *_named_constants(subject)], job["profile"]
            variations = Variations(subject, seeds, constants, profile["typical"])
            send("edges", pickles=packed(variations.edges(), subject, profile["edges"]))
            combined = repeat(variations.combined, profile["combined"])
            send("combined", pickles=packed(combined, subject, profile["combined"]))
            if profile["speculative"]:
                send("guesses", groups=list(_guesses(subject, seeds, variations)))
    send("finished")
