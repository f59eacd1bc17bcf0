"""Giving each observation to the unit that caused it.

A unit is a test, a shared fixture with its teardown, a top-level statement, the collection of one test file, or the
session, which is whatever the runner does outside those. One unit is current at a time. Observations pile up in the
sink, and whenever the current unit is about to change they are moved to it.

So a test does not inherit what collection used, and a module's import is not charged to whoever came first. There is
one exception: a test or fixture that imports a module also gets what the module's statements used, since nothing
else would run those statements again.
"""

from __future__ import annotations

import linecache
import os
import sys
from collections import Counter
from collections.abc import Callable, Generator
from contextlib import contextmanager
from inspect import unwrap
from types import CodeType, FrameType
from typing import Any

from ..frameworks import observe_frameworks
from ..ownership import Paths
from . import children, monitoring, probes
from .audit import HOOKS
from .compiling import Compiler
from .inotify import Inotify
from .inputs import InputRecorder
from .sink import Sink, drain
from .unprobed import Unprobed

SESSION = "session"


def _ignore(*_: object) -> None:
    pass


class Recorder:
    def __init__(
        self, setup: dict[str, Any], inotify: Inotify | None = None, only_lines: bool = False
    ) -> None:
        """It must be made before any of the project's code is imported. With `only_lines`, it knows no units."""
        self._setup: dict[str, Any] = setup
        self._inotify = inotify
        self.paths, self._sink = Paths(setup["root"]), Sink(self._begin_statement)
        self._sink.watch(setup["watch"])
        self._listener = monitoring.Monitor(self._sink) if monitoring.IS_AVAILABLE else Unprobed(self._sink)
        self.has_probes: bool = setup["probes"] and not monitoring.IS_AVAILABLE
        self.compiler = Compiler(self.paths, setup["compiled"], self.has_probes, setup["watch"])
        self.inputs = InputRecorder(self._sink, self.paths, tuple(setup["throwaway"]), self._is_importing)
        self._times_run = Counter[str]()
        """By path, how often each module's top level has run."""
        self._units: dict[str, set[str]] = {}
        self.outside_tests: dict[str, set[str]] = {}
        """By unit, all that imports, fixtures and the runner have used. `take_units` leaves it."""
        self.knows_units = not only_lines
        self.watches_migrating = True
        self._open_units = [SESSION]
        """The innermost is last. Statements are not among them."""
        self._statements: list[tuple[FrameType, str, int]] = []
        """The top-level statements that are running, with the innermost last."""
        self._is_child = only_lines
        self._import_depth = 0
        self.test_class: type | None = None
        """Of the test that ran last."""
        self.on_statement: Callable[[list[tuple[FrameType, str, int]]], None] = _ignore
        self.before_library: Callable[[int], None] = _ignore
        self.after_import: Callable[[int], None] = _ignore
        self._install(only_lines)

    @property
    def sink(self) -> Sink:
        return self._sink

    def _install(self, only_lines: bool) -> None:
        self.compiler.take_over_imports()
        observe_frameworks(self)
        HOOKS.update({"exec": self._on_code, "function.__new__": self._on_code})
        if monitoring.IS_AVAILABLE:
            HOOKS["object.__setattr__"] = lambda _owner, _name, value: self._on_code(value)  # pyright: ignore[reportUnknownLambdaType, reportUnknownArgumentType]
        if only_lines:
            return
        self.inputs.install()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._after_fork)
        # Every import holds this lock. Wrapping it adds no frame, which would shift the `stacklevel` of warnings.
        lock: Any = vars(sys.modules["_frozen_importlib"])["_ModuleLockManager"]
        acquire, release = lock.__enter__, lock.__exit__

        def __enter__(manager: Any) -> None:
            acquire(manager)
            self._import_depth += 1

        def __exit__(manager: Any, *error: Any) -> None:
            self._import_depth -= 1
            release(manager, *error)
            self._end_import()

        lock.__enter__, lock.__exit__ = __enter__, __exit__

    def _on_code(self, code: object) -> None:
        """Code is about to be run as a module, or to become a function's."""
        if type(code) is not CodeType or not self.inputs.active or code.co_filename.startswith("<"):
            return
        path, is_module = self.paths.of(code.co_filename), code.co_name == "<module>"
        if path is None:
            if is_module and os.path.isabs(code.co_filename):
                self.inputs.note_outside(code.co_filename)
                if self._import_depth:
                    self.before_library(self._import_depth)
        elif not path.endswith(".py"):
            self._sink.calls[f"read {path}"] = None  # A template that was compiled to Python.
        elif monitoring.IS_AVAILABLE or (is_module and _lacks_probes(code)):
            self._listener.follow(code, path)
        if path and is_module and path.endswith(".py"):
            self._sink.calls[f"ran {path}"] = None
            self._times_run[path] += 1

    def _is_importing(self) -> bool:
        """A test that runs a module again, as to try other settings, says nothing of the order of imports."""
        if not self._statements:
            return False
        return "test" not in self._open_units or self._times_run[self._statements[-1][1]] <= 1

    def _begin_statement(self, path: str, line: int, frame: FrameType) -> None:
        """With `probes.END` for a line, the module's last statement ends and no other begins."""
        is_imported = line == probes.END and getattr(frame.f_globals.get("__spec__"), "_initializing", False)
        if self._is_child or not self.inputs.active or is_imported:  # `_end_import` follows then.
            return
        self._flush()
        if not (self._statements and self._statements[-1][0] is frame):
            self._drop_finished(frame)
        if self._statements and self._statements[-1][0] is frame:
            self._statements.pop()
        if line != probes.END:
            self._statements.append((frame, path, line))
        self.on_statement(self._statements)

    def list_statement(self) -> None:
        """Give the running statement its place among the units, even if it uses nothing."""
        _, path, line = self._statements[-1]
        self._units.setdefault(f"statement {line} {path}", set())

    def _drop_finished(self, frame: FrameType | None) -> None:
        """A module may end unannounced, as by an exception, so its frame is looked for among those that are running."""
        running: list[FrameType] = []
        while frame and self._statements:
            running.append(frame)
            frame = frame.f_back
        while self._statements and self._statements[-1][0] not in running:
            self._statements.pop()

    def _end_import(self) -> None:
        if self._is_child or not self.inputs.active:
            return
        if self._statements:
            self._end_statements()
        self.after_import(self._import_depth)

    def _end_statements(self) -> None:
        self._flush()
        self._drop_finished(sys._getframe(1))  # pyright: ignore[reportPrivateUsage]
        self.on_statement(self._statements)

    def _flush(self, with_children: bool = False) -> None:
        """Move what is in the sink to the current unit."""
        may_have_children = with_children or self.inputs.started
        # A process that goes on running reports each thing once, and may serve any later test.
        if may_have_children and (lasting := children.gather(self._setup["notes"], self._sink)):
            self._units.setdefault(SESSION, set()).update(lasting)
        self.inputs.note_activity(self._inotify and self._inotify.take())
        if not (entries := drain(self._sink.calls)):
            return
        unit = self._open_units[-1]
        if self._statements or unit != "test":
            self.outside_tests.setdefault(unit, set()).update(entries)
        if self._statements:
            _, path, line = self._statements[-1]
            self._units.setdefault(f"statement {line} {path}", set()).update(entries)
            if not unit.startswith(("test", "fixture")):
                entries = [entry for entry in entries if entry.startswith("ran ")]
        self._units.setdefault(unit, set()).update(entries)
        self._listener.hear_again()

    def enter(self, unit: str) -> None:
        self._end_statements()
        self._open_units.append(unit)
        self._units.setdefault(unit, set())

    def leave(self, unit: str) -> None:
        if unit in self._open_units:
            self._flush(with_children=True)
            self._end_statements()
            del self._open_units[self._open_units.index(unit) :]

    @contextmanager
    def unit(self, unit: str) -> Generator[None]:
        self.enter(unit)
        try:
            yield
        finally:
            self.leave(unit)

    @contextmanager
    def paused(self) -> Generator[None]:
        """For the worker's own work, which may call the project's code but must leave no trace."""
        was_active, sink = self.inputs.active, self._sink
        self.inputs.note_activity(self._inotify and self._inotify.take(), is_final=False)
        calls, lines, self.inputs.active = set(sink.calls), set(sink.lines), False
        try:
            yield
        finally:
            self._drop_file_events()
            added = [(sink.calls, sink.calls.keys() - calls), (sink.lines, sink.lines.keys() - lines)]
            for table, keys in added:
                for key in keys:
                    del table[key]
            self.inputs.active = was_active
            if any(keys for _, keys in added):
                self._listener.hear_again()

    def _drop_file_events(self) -> None:
        if self._inotify:
            self._inotify.take()

    def add(self, *entries: str) -> None:
        self._sink.calls.update(dict.fromkeys(entries))

    def note_definition(self, function: Any, kind: type | None) -> None:
        """Where a test is written: its function, and its class with every base."""
        self.test_class = kind
        code = None if function is None else getattr(unwrap(function), "__code__", None)
        if type(code) is CodeType and (path := self.paths.of(code.co_filename)):
            self.add(f"call {code.co_firstlineno} {path}")
        for base in kind.__mro__[:-1] if kind else ():
            if path := self.paths.of(
                str(getattr(sys.modules.get(base.__module__), "__file__", None) or "<>")
            ):
                self.add(f"class {base.__qualname__.partition('.')[0]} {path}")
            elif base.__module__.partition(".")[0] not in (
                "unittest",
                "doctest",
                "builtins",
                "typing",
                "abc",
            ):
                self.add("plugin")

    def begin_test(self) -> None:
        """What has run since the last test, such as a finalizer or a thread, is charged to this one."""
        between = drain(self._sink.calls)
        for name in [name for name in linecache.cache if name.startswith(self.paths.root)]:
            del linecache.cache[name]  # Or the test could read source without opening the file.
        self.enter("test")
        self.add(*between)
        self._sink.lines.clear()
        self._listener.hear_again()

    def take_lines(self) -> list[Any]:
        """The watched lines that ran since the last time. They are reported again if they run again."""
        lines = self._sink.take_lines()
        if lines:
            self._listener.hear_again()
        return lines

    def take_units(self) -> dict[str, set[str]]:
        """What each unit has used since the last time."""
        units, self._units = self._units, {}
        return units

    def take_unit(self, unit: str) -> set[str]:
        return self._units.pop(unit, set())

    def end_collection(self) -> None:
        self._flush(with_children=True)
        self._end_statements()

    def take_charge(self, watch: dict[str, Any] | None = None) -> None:
        """Record in this process, which may be a fork of the one that began, and in the children that it starts."""
        self._is_child, self.inputs.active, self.inputs.started = False, True, None
        self._sink.keep()
        if watch is not None:
            self._setup = {**self._setup, "watch": watch}
            self._sink.watch(watch)
            self._listener.aim()
        self._drop_file_events()
        children.invite(self._setup["notes"], self._setup)
        self._listener.hear_again()

    def stop(self) -> None:
        self.inputs.active = False
        os.environ.pop(children.VARIABLE, None)

    def _after_fork(self) -> None:
        if self.inputs.active:
            self.report_to_parent()

    def report_to_parent(self) -> None:
        self._is_child = True
        self._sink.pass_on_to(self._setup["notes"])
        self._listener.hear_again()


def _lacks_probes(module: CodeType) -> bool:
    """A module that holds only a docstring has no probe either, but nothing to follow."""
    return probes.STATEMENT not in module.co_names and not {"__doc__", "annotations"}.issuperset(
        module.co_names
    )


def record_as_child() -> None:
    if setup := children.invitation():
        Recorder(setup).report_to_parent()
