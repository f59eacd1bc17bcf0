"""Call one version of a function on each input, and say all that it was seen to do."""

from __future__ import annotations

import dis
import gc
import io
import logging
import random
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr, redirect_stdout, suppress
from itertools import combinations
from typing import Any

from ...clocks import processor_time, wall_time
from ...failures import Timeout, describe
from ...plans import Collected
from ..limits import Limiter, limit_memory
from ..state import keep_state
from ..swap import Patcher, is_a, kind_of
from .gather import packed
from .lines import LineTracer
from .messages import MessageLog
from .module_state import ModuleState
from .pickling import CapturedCall, unpack
from .places import smaller
from .serialize import Serializer, TooLarge, fields, steady
from .set_order import shuffle_sets
from .side_effects import Refused, SideEffectGuard
from .subject import LoadedFunction, Yielded, holds
from .type_hints import build

_MEMORY = 512 << 20
_OWN_SECONDS = 1.0
"""For building arguments and describing values, which runs the project's code too."""
_SMALLER = 150
_PATIENCE = 4
"""After so many slow inputs, the rest get less time."""


def opened(given: dict[str, Any]) -> CapturedCall:
    """An input has a `pickled` call, `recipes` for some of the arguments, or both."""
    call = unpack(given["pickled"]) if "pickled" in given else CapturedCall({}, {})
    call.arguments.update({name: build(recipe) for name, recipe in given.get("recipes", {}).items()})
    return call


def prepare() -> None:
    limit_memory(_MEMORY)
    warnings.simplefilter("ignore")
    sys.unraisablehook = lambda _: None
    logging.getLogger().handlers[:] = [logging.NullHandler()]
    gc.freeze()  # A full collection would be charged to whichever call it fell in.


def seed_chance() -> None:
    random.seed(0)
    if numpy := sys.modules.get("numpy.random"):
        numpy.seed(0)


def describe_raised(error: BaseException, subject: LoadedFunction) -> dict[str, Any]:
    last: Any = error.__traceback__
    while last.tb_next:
        last = last.tb_next
    code = last.tb_frame.f_code
    meant = (
        holds(subject.root, code.co_filename) and code.co_code[last.tb_lasti] == dis.opmap["RAISE_VARARGS"]
    )
    message = ""
    with suppress(Exception):
        message = steady(str(error))
    carried = {name: item for name, item in fields(error).items() if meant and name[0] != "_"}
    return {
        "type": kind_of(error).__name__,
        "message": message,
        "meant": meant or is_a(error, SystemExit),
        "carries": [
            "object",
            {n: Serializer(subject.root).serialize(item) for n, item in carried.items()},
            kind_of(error).__name__,
        ],
    }


def sharing(values: dict[str, tuple[Any, Serializer]]) -> Iterator[str]:
    """Mutable objects that are in two places, so that a change to one would show in the other."""
    for name, (_, serializer) in values.items():
        if serializer.repeats:
            yield f"{name} holds the same mutable object twice"
    for (name, (value, serializer)), (other, (that, its)) in combinations(values.items(), 2):
        if not serializer.mutable.keys().isdisjoint(its.mutable):
            yield f"{other} shares a mutable object with {name}"
            if value is that:
                yield f"{other} is the very same object as {name}"
            elif id(that) in serializer.mutable:
                yield f"{other} is a part of {name}"
            elif id(value) in its.mutable:
                yield f"{other} holds {name} itself"


class Observer:
    def __init__(self, subject: LoadedFunction, shared: list[str], once: bool) -> None:
        """Unless it is to call only `once`, a second call shows what the first left in a default or a cache."""
        self._labels = ("the result", "the next result")[: 1 if once else 2]
        self._subject, self._limiter = subject, Limiter(subject.root)
        self._shared = ModuleState(subject, set(shared))
        self._messages = MessageLog(subject.root)
        self.guard = SideEffectGuard(subject.root)

    def _serialize(self, value: object) -> list[Any]:
        return Serializer(self._subject.root).serialize(value)

    def observe(self, given: dict[str, Any], seconds: float) -> dict[str, Any]:
        seen: dict[str, Any] = {}
        with self.guard:
            try:
                self._fill(seen, given, seconds)
            except (Timeout, KeyboardInterrupt, MemoryError):
                seen["skipped"] = "slow"
            except TooLarge:
                seen["skipped"] = "large"
            except BaseException:  # noqa: BLE001 - A constructor or a __repr__ may raise anything.
                seen["skipped"] = "unreadable" if "given" in seen else "unbuilt"
            finally:
                self._limiter.release()
        if self.guard.refused:
            seen.update(skipped="refused", act=self.guard.refused)
        if "skipped" in seen:
            with suppress(Exception):
                self._shared.restore()
        self._subject.abandon_tasks()
        return seen

    def _fill(self, seen: dict[str, Any], given: dict[str, Any], seconds: float) -> None:
        self._limiter.hold(_OWN_SECONDS)
        seed_chance()
        call = opened(given)
        self.guard.lay_out(call.files)
        seen["files"] = {path: repr(text) for path, text in call.files.items() if text is not None}
        seen["given"] = {name: self._serialize(value) for name, value in call.arguments.items()}
        seen["seconds"] = 0.0
        results: dict[str, tuple[Any, Serializer]] = {}
        seen["calls"] = [self._call(call, seconds, seen, results, label) for label in self._labels]
        seen["shared"] = self._shared.changes()

    def _call(
        self,
        call: CapturedCall,
        seconds: float,
        seen: dict[str, Any],
        results: dict[str, tuple[Any, Serializer]],
        label: str,
    ) -> dict[str, Any]:
        subject, out, err = self._subject, io.StringIO(), io.StringIO()
        did: dict[str, Any] = {}
        serializer = Serializer(subject.root, use=True)

        def midway() -> None:
            # An error here would pass for the iterator's own. It comes up again after the call.
            with suppress(Exception):
                did["midway"] = {name: self._serialize(value) for name, value in call.arguments.items()}

        with redirect_stdout(out), redirect_stderr(err):
            self._messages.take()  # Of building the arguments.
            began = processor_time()
            result, error = self._attempt(call, seconds, midway)
            seen["seconds"] = max(seen["seconds"], processor_time() - began)
            if error:
                did["raises"] = describe_raised(error, subject)
            if not error or is_a(result, Yielded):
                did["returns"] = serializer.serialize(result)
            did["messages"] = self._messages.take()
        arguments = {name: (value, Serializer(subject.root)) for name, value in call.arguments.items()}
        after = {name: its.serialize(value) for name, (value, its) in arguments.items()}
        did["leaves"] = {name: now for name, now in after.items() if now != seen["given"][name]}
        results[label] = result, serializer
        did["sharing"] = list(sharing({**arguments, **results}))
        did["prints"] = [steady(out.getvalue()), steady(err.getvalue())]
        did["writes"] = self.guard.written()
        return did

    def _attempt(
        self, call: CapturedCall, seconds: float, midway: Callable[[], None]
    ) -> tuple[Any, BaseException | None]:
        positional, named = self._subject.spread(call.arguments)
        result, error = None, None
        self._limiter.hold(seconds, seconds)
        try:
            result = self._subject.call(positional, named, midway)
            error = result.error if is_a(result, Yielded) else None
        except (Timeout, Refused):
            raise
        except BaseException as raised:  # noqa: BLE001 - It is the project's.
            error = raised
        if self._limiter.expired or is_a(error, MemoryError):  # A bare `except` swallows the interruption.
            raise Timeout
        self._limiter.hold(_OWN_SECONDS)
        return result, error


def run(_collected: Collected, root: str, job: dict[str, Any], send: Callable[..., None]) -> None:
    try:
        subject = LoadedFunction(root, job["unit"])
    except BaseException as error:  # noqa: BLE001 - An import may raise anything.
        send("unusable", message=describe(error, root)["message"])
        return
    patcher, installed, tracer = Patcher(root, job["units"]), None, LineTracer(root, job["watch"])
    if job["patches"]:
        keep_state(root, patcher)
    prepare()
    observer = Observer(subject, job["shared"], job["once"])
    send("ready")
    inputs: list[dict[str, Any]] = job["inputs"]
    if job["shuffle"]:
        shuffle_sets(
            subject, lambda: [observer.observe(given, given["seconds"]) for given in inputs[: job["shuffle"]]]
        )
    slow, began, began_waiting = 0, processor_time(), wall_time()
    for index, given in enumerate(inputs):
        if given.get("patch") != installed:
            installed, slow = given["patch"], 0
            patcher.install(job["patches"][installed])
        hurried = job["hurry"] and slow >= _PATIENCE
        with tracer:
            seen = observer.observe(given, given["seconds"] / (5 if hurried else 1))
        seen["ran"] = list(tracer.ran)
        if seen.get("skipped") == "slow":
            slow += 1
        send("seen", seen=seen)
        if job["shrink"] and not index:
            with observer.guard:
                simpler = packed(smaller(opened(given), subject), subject, _SMALLER)
            inputs += [{"pickled": pickled, "seconds": given["seconds"]} for pickled in simpler]
            send("inputs", inputs=inputs)
        spent = max(processor_time() - began, (wall_time() - began_waiting) / 6)
        if spent > job["budget"] or slow >= job["most_slow"]:
            break
    send("finished")
