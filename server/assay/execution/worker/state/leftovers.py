"""When to look for state that was left behind, and what to call it.

A *cell* is one place that holds state: a variable, an attribute, a key of a dictionary, a list, a native object or a
file. Its name is a digest of the path that leads to it, so that two runs can be compared while no value leaves the
worker.
"""

from __future__ import annotations

import gc
import os
import random
import sys
from collections.abc import Iterator
from gc import get_referents
from types import FrameType, FunctionType, ModuleType
from typing import Any

from .. import processes
from ..clocks import wall_time
from ..frameworks.django_state import is_set_up_by_django, is_unset
from ..recording.audit import HOOKS
from ..recording.recorder import Recorder
from .fingerprint import fingerprint, is_runners, is_unset_logger, name_of, own_dict
from .heap import ABSENT, CACHE, WHOLE, Heap, HeapChange, Root, identity, is_generator, reading_of, value_at
from .outside_the_heap import WrittenFiles, settings_of_the_process

_FREE_SECONDS, _SHARE = 0.1, 0.03
"""What looking may cost in a run of the whole suite: so much, and then this share of the tests' own time."""
_LONGEST_LOOK = 5.0
"""Seconds. What is left after that counts as state that any later test could read."""
_MOST_HOLDERS = 3000
_MOST_SUBMODULES = 2
_MOST_KEYS = 40
"""If more keys of one dictionary have changed, it counts as a single cell."""

_CURRENT_TEST = vars(os.environ)["encodekey"]("PYTEST_CURRENT_TEST")

Cells = dict[str, dict[str, Any]]
"""By name: the `title` for messages, the `owners` through which code reaches it, its `digest` and its `kind`."""


def _unknown(title: str) -> Cells:
    return {f"{title}/": {"title": title, "owners": ["process"], "digest": None, "kind": "value"}}


class _Place:
    """Every way from a root to one object, found by going from holder to holder."""

    def __init__(self, heap: Heap, start: object, key: object) -> None:
        self.owners: set[str] = set()
        self._heap = heap
        self._paths: list[tuple[int, str, str]] = []
        first = f".{key}" if id(start) in heap.namespaces else ""
        pending, seen = [(start, first, key)], {id(start)}
        for held, path, last_key in pending:
            if len(pending) > _MOST_HOLDERS:
                self.owners.add("process")
                break
            if id(held) in heap.roots:
                self._reach(*heap.roots[id(held)], path, last_key)
                continue
            if type(held) is FunctionType:
                self._enter_function(held)
            for holder in {id(one): one for one in heap.holders.get(id(held), ())}.values():
                if id(holder) not in seen or id(holder) in heap.roots:
                    steps = [(holder, step + path, name) for step, name in self._steps(holder, held)]
                    seen.update([id(holder)] if steps else [])
                    pending += steps if id(holder) in heap.roots else steps[:1]

    def _enter_function(self, function: FunctionType) -> None:
        """A function reads its own closure and defaults, whoever calls it and by whatever name."""
        if path := self._heap.paths.of(function.__code__.co_filename):
            self.owners.add(f"call {function.__code__.co_firstlineno} {path}")

    def _steps(self, holder: Any, held: object) -> Iterator[tuple[str, object]]:
        """How the holder holds the object. There is no step if it has let go."""
        if issubclass(type(holder), dict) and own_dict(holder) is not held:  # pyright: ignore[reportUnknownArgumentType]
            is_namespace = id(holder) in self._heap.namespaces
            entries: list[Any] = list(dict.items(holder))  # pyright: ignore[reportUnknownArgumentType, reportUnknownMemberType]
            for key in [key for key, value in entries if value is held or key is held][:10]:
                yield f".{key}" if is_namespace else f"[{fingerprint(key)}]", key
        elif own_dict(holder) is held:
            yield "", None
        elif places := [n for n, value in enumerate(get_referents(holder)) if value is held]:
            yield "[]" if type(holder) is not tuple else f"[{places[0]}]", None

    def _reach(self, order: int, root: Root, path: str, key: object) -> None:
        name = root.name or str(key)
        kind, _, file = root.owner.partition(" ")
        self.owners.add(f"global {name} {file}" if kind == "global" else root.owner)
        if kind == "global" and root.name and type(key) is str:
            self.owners.add(f"member {key} {name} {file}")
        self._paths.append((order, root.title + path, f"{root.title}.{key}"))

    @property
    def names(self) -> tuple[str, str] | None:
        """The path by the root that was met first, and its title. None if nothing leads to the object any more."""
        return min(self._paths)[1:] if self._paths else None


class Leftovers:
    def __init__(self, recorder: Recorder, folders: list[str], effects: dict[str, list[list[int]]]) -> None:
        """`effects` has, for each file, the spans of top-level statements whose effects are wanted."""
        self._recorder, self._effects = recorder, effects
        self._heap: Heap | None = None
        self._files = WrittenFiles(recorder.paths.root, folders)
        self._settings: dict[str, Any] = {}
        self._changes: dict[tuple[int, object], HeapChange] = {}
        """Those that are not yet reported, each with the value from before its first change."""
        self._cells: Cells = {}
        self._readings: dict[int, str | None] = {}
        """Of each generator, after the last test."""
        self._is_watching, self._is_collecting = False, True
        self._library_depth: int | None = None
        self._submodules = 0
        """How many the present test has imported from libraries that were already loaded."""
        self._began = self._spent = self._spent_on_looks = 0.0
        self.in_shared_code = True
        """Whether a temporary name that is made up now may be known to several tests."""
        self.is_due = False
        """Whether the present test is followed by a look."""
        recorder.before_library, recorder.after_import = self._before_library, self._after_import
        if effects:
            recorder.on_statement = self._on_statement
        for event in ("tempfile.mkstemp", "tempfile.mkdtemp"):
            HOOKS[event] = lambda name: self._files.made_up(str(name), self.in_shared_code)  # pyright: ignore[reportUnknownLambdaType, reportUnknownArgumentType]

    def _find(self, group: str | None = None) -> list[HeapChange]:
        assert self._heap
        if group is None:
            now = settings_of_the_process()
            self._settings.update(now)
            for name in self._settings.keys() - now.keys():
                del self._settings[name]
        found = self._heap.changes(group)
        if group is None:
            self._heap.add_modules(only_finished=not self._is_collecting)
        return found

    def _keep(self, changes: list[HeapChange]) -> None:
        for change in changes:
            self._changes.setdefault((id(change.holder), identity(change.key)), change)

    def _guarded(self, work: Any, *arguments: object) -> None:
        began = wall_time()
        with self._recorder.paused():
            try:
                work(*arguments)
            except Exception:  # noqa: BLE001 - A thread of the test may be changing things still.
                self._cells.update(_unknown("state that could not be read"))
        self._spent += wall_time() - began

    def _accept(self) -> None:
        """Take things as they now are."""
        if self._heap is None:
            self._heap = Heap(self._recorder.paths)
            self._heap.add_modules()
            self._heap.add_namespace(self._settings, Root("process", "the process", None))
        self._find()
        self._files.changes(self._take_written())

    def _take_written(self) -> set[str]:
        inputs = self._recorder.inputs
        written, inputs.written = inputs.written, set()
        return written

    def start(self) -> None:
        """Changes from now on are reported."""
        gc.collect(1)
        self._guarded(self._accept)
        if not self._is_collecting:
            # The walk has made an object for each one that it met. They would slow every collection of garbage.
            gc.freeze()
        self._readings = {id(one): reading_of(one) for one in (self._heap.generators if self._heap else ())}
        self._is_watching, self._began, self._spent = True, wall_time(), 0.0

    def _on_statement(self, statements: list[tuple[FrameType, str, int]]) -> None:
        spans = ((line, self._effects.get(path, ())) for _, path, line in statements)
        wanted = any(first <= line <= last for line, some in spans for first, last in some)
        if wanted and not self._is_watching:
            self.start()
        elif self._is_watching and not wanted:
            self._guarded(self._report)
            self._is_watching = False

    def end_collection(self) -> Cells:
        """What the wanted statements changed."""
        self._on_statement([])
        self._recorder.on_statement = lambda _: None
        self._is_collecting = False
        return self.take()

    def _before_library(self, depth: int) -> None:
        """What a library does as it is imported is the same whoever imports it, so it is nobody's leftover.

        Setting that apart takes two looks, and a framework may load dozens of its own modules within one test. So
        after the first few of those, whatever they change counts as the test's.
        """
        if not self._is_watching or self._library_depth is not None:
            return
        if "." in next(reversed(sys.modules)) and not self._is_collecting:
            self._submodules += 1
            if self._submodules > _MOST_SUBMODULES:
                return
        self._library_depth = depth
        self._guarded(lambda: self._keep(self._find()))

    def begin_test(self, is_due: bool) -> None:
        self.is_due, self._submodules = is_due, 0

    def _after_import(self, depth: int) -> None:
        """`depth` is the number of imports that are still under way."""
        # What one module does to another as they are imported is an effect of a statement, but no test's leftover.
        is_settled = depth == 0 or self._is_collecting
        if self._library_depth is not None and depth < self._library_depth:
            self._library_depth = None
            self._guarded(self._accept_the_libraries)
        elif self._is_watching and self._heap and self._library_depth is None and is_settled:
            self._guarded(self._heap.add_modules, True)

    def _accept_the_libraries(self) -> None:
        """A module of the project may have been imported along with them, and what it changed there does count."""
        assert self._heap
        heap = self._heap
        for change in filter(_is_real, self._find()):
            owners = _Place(heap, change.holder, change.key).owners
            if any(owner.startswith(("global", "fixture")) for owner in owners):
                self._keep([change])

    def add_fixture(self, key: str, value: object) -> None:
        if self._is_watching and self._heap:
            root = Root(f"fixture {key}", "the fixture", None)
            self._guarded(self._heap.add_namespace, {key.partition(" ")[0]: value}, root, key)

    def end_fixture(self, key: str) -> None:
        """Its teardown may undo what a test did, and a test that was left out would have seen."""
        if self._is_watching and self._heap:
            self._guarded(self._report, None if self.is_due else key, True)
            self._heap.forget(key)

    @property
    def seconds(self) -> float:
        """The time that looking has taken."""
        return self._spent

    def note_draws(self) -> None:
        """Looks are too few to tell which tests use a generator, but generators are few enough to ask after each."""
        for generator in self._heap.generators if self._heap and self._is_watching else ():
            now = reading_of(generator)
            if self._readings.get(id(generator)) != now:
                self._readings[id(generator)] = now
                self._recorder.add(f"draws {name_of(type(generator))}")

    def has_time(self, within_a_class: bool) -> bool:
        """When looks are few they fall between classes, since what a class has set up would pass for a leftover."""
        seconds = _FREE_SECONDS + _SHARE * (wall_time() - self._began)
        return self._spent_on_looks + (_FREE_SECONDS / 2 if within_a_class else 0) <= seconds

    def look(self) -> Cells:
        before = self._spent
        self._guarded(self._report)
        self._spent_on_looks += self._spent - before
        return self.take()

    def take(self) -> Cells:
        cells, self._cells = self._cells, {}
        return cells

    def _report(self, group: str | None = None, within_test: bool = False) -> None:
        """`within_test`: the runner has the standard library's state set up for a test, so that part must wait."""
        found = self._find(group)
        self._keep(found)
        due = {id(change.holder) for change in found}
        by_holder: dict[int, list[HeapChange]] = {}
        for change in self._changes.values():
            if group is None or id(change.holder) in due:
                by_holder.setdefault(id(change.holder), []).append(change)
        deadline = wall_time() + _LONGEST_LOOK
        for changes in by_holder.values():
            if wall_time() > deadline:
                self._cells.update(_unknown("more state than there was time to compare"))
                self._changes.clear()
                break
            cells = dict(self._cells_of([*filter(_is_real, changes)]))
            if not (within_test and any("process" in cell["owners"] for cell in cells.values())):
                self._cells.update(cells)
                for change in changes:
                    del self._changes[id(change.holder), identity(change.key)]
        for name, digest in self._files.changes(self._take_written()).items() if group is None else ():
            cell = {"title": f"the file {name}", "owners": ["process"], "digest": digest, "kind": "value"}
            self._cells[f"{fingerprint(name)}/"] = cell

    def _cells_of(self, changes: list[HeapChange]) -> Iterator[tuple[str, dict[str, Any]]]:
        assert self._heap
        if not changes:
            return
        holder: object = changes[0].holder
        place = None
        is_namespace = id(holder) in self._heap.namespaces
        if len(changes) > _MOST_KEYS and not is_namespace:
            changes = [HeapChange(holder, WHOLE, None)]
        for _, key, old in changes:
            if is_namespace or place is None:
                place = _Place(self._heap, holder, key)
            if place.names is None or _only_remembers(place, holder, old):
                continue
            path, title = place.names
            value = holder if key is WHOLE else value_at(holder, key)
            container, entry = path, ""
            if key is not WHOLE and not is_namespace:
                entry = fingerprint(key)
            elif key is not WHOLE and (family := self._family(holder, key, old)):
                container, entry = family, fingerprint(path)
            is_new = entry and (old is ABSENT or (old is None and is_namespace))
            digest = _digest_of(key, value)
            draws = [f"draws {name_of(type(holder))}"] if id(holder) in self._readings else []
            cell = {"title": title, "owners": sorted([*place.owners, *draws]), "digest": digest}
            yield (
                f"{fingerprint(container)}/{entry}",
                {**cell, "kind": "added" if is_new else _kind_of(holder)},
            )

    def _family(self, space: object, key: object, old: object) -> str | None:
        """What an attribute is one of: those of its name on all instances of a class, or a module's new names.

        An attribute that is filled in on first use, on many objects, is a cache just as a dictionary is.
        """
        assert self._heap
        if id(space) in self._heap.roots:
            root = self._heap.roots[id(space)][1]
            return root.title if root.name is None and old is ABSENT else None
        instance: object = self._heap.holders[id(space)][0]
        return f"{name_of(type(instance))}.{key}"


def _only_remembers(place: _Place, holder: object, old: object) -> bool:
    """A counter of the standard library, or a lazy object that Django has set up on its first use."""
    if type(holder).__name__ == "count":
        return place.owners == {"process"}
    return is_unset(old) and (place.owners == {"library"} or is_set_up_by_django(holder))


def _digest_of(key: object, value: object) -> str | None:
    if value is ABSENT:
        return "absent"
    is_pid = type(key) is str and "pid" in key.lower() and type(value) is int and value == os.getpid()
    return "pid" if is_pid else fingerprint(value)


def _kind_of(holder: object) -> str:
    if type(holder) is CACHE:
        return "cache"
    return "generator" if is_generator(holder) else "value"


def _without_the_runners(held: list[object]) -> list[object]:
    """The test runner and its plugins put callbacks of their own into lists such as `gc.callbacks`."""
    return [one for one in held if not (type(one) is FunctionType and is_runners(str(one.__module__)))]


def _is_real(change: HeapChange) -> bool:
    """An import is no change of state, and neither is a value that was put back or replaced by an equal one."""
    holder, key, old = change
    if holder is vars(random)["_inst"] and not processes.is_seeded():
        return False  # Its numbers are chance, whichever tests came before.
    before: object
    if key is WHOLE:
        if type(old) is not list:
            return old != reading_of(holder)
        before, after = (_without_the_runners(held) for held in (change.old, get_referents(holder)))
    else:
        before, after = old, value_at(holder, key)
        if before is after or identity(key) == _CURRENT_TEST:
            return False
        if before is ABSENT and issubclass(type(after), ModuleType):
            return holder is sys.modules and (own_dict(after) or {}).get("__spec__") is None
        is_logger = is_unset_logger(after) or is_unset_logger(key)  # Loggers list their children as keys.
        if is_logger and (before is ABSENT or is_unset_logger(before)):
            return False
        if before is ABSENT or after is ABSENT:
            return True
    return (digest := fingerprint(before)) is None or digest != fingerprint(after)
