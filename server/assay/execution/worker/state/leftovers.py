"""When to look for the state that tests and top-level statements leave behind."""

from __future__ import annotations

import gc
import sys
from types import FrameType
from typing import Any

from ..clocks import wall_time
from ..recording.audit import HOOKS
from ..recording.recorder import Recorder
from .cells import Cells, Look, cells_of, is_real, unknown
from .chunks import WHOLE, HeapChange, Link, link, reading_of, value_at
from .fingerprint import fingerprint
from .heap import Heap, Root
from .kinds import name_of
from .outside_the_heap import WrittenFiles, settings_of_the_process
from .places import HeapPlace
from .renewals import Renewals

_FREE_SECONDS, _SHARE = 0.1, 0.03
"""What looking may cost in a run of the whole suite: so much, and then this share of the tests' own time."""
_FEWEST_LOOKS, _SHARE_FOR_THOSE = 16, 0.12
"""It takes so many, spread over the run, to tell a cell that every test sets anew from one that a few tests spoil."""
_LONGEST_LOOK = 5.0
"""Seconds. What is left after that counts as state that any later test could read."""
_MOST_SUBMODULES = 2


class Leftovers:
    def __init__(self, recorder: Recorder, folders: list[str], effects: dict[str, list[list[int]]]) -> None:
        """`effects` has, for each file, the spans of top-level statements whose effects are wanted."""
        self._recorder, self._effects = recorder, effects
        self._heap: Heap | None = None
        self._files = WrittenFiles(recorder.paths.root, folders)
        self._settings: dict[str, Any] = {}
        self._changes: dict[Link, HeapChange] = {}
        """Those that are not yet reported, each with the value from before its first change."""
        self._cells: Cells = {}
        self._renewals = Renewals()
        self._readings: dict[int, str | None] = {}
        """Of each generator, after the last test."""
        self._is_watching, self._is_collecting = False, True
        self._library_depth: int | None = None
        self._submodules = 0
        """How many the present test has imported from libraries that were already loaded."""
        self._began = self._spent = self._spent_on_looks = 0.0
        self._looks = 0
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

    def _real(self, changes: list[HeapChange]) -> list[HeapChange]:
        assert self._heap
        return [change for change in changes if is_real(self._heap, change, self._is_collecting)]

    def _keep(self, changes: list[HeapChange]) -> None:
        for change in changes:
            self._changes.setdefault(link(change.holder, change.key), change)

    def _guarded(self, work: Any, *arguments: object) -> None:
        began = wall_time()
        with self._recorder.paused():
            try:
                work(*arguments)
            except Exception:  # noqa: BLE001 - A thread of the test may be changing things still.
                self._cells.update(unknown("state that could not be read"))
        self._spent += wall_time() - began

    def _accept(self) -> None:
        """Take things as they now are."""
        if self._heap is None:
            self._heap = Heap(self._recorder.paths)
            self._heap.add_modules()
            self._heap.add_namespace(self._settings, Root("process", "the process", None))
        self._find()
        self._heap.settle()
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
            self._recorder.list_statement()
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
        with self._heap.settling_at_once():  # Objects from the libraries lie in no cell.
            found = self._real(self._find())
        for change in found:
            owners = HeapPlace(self._heap, change.holder, change.key).owners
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

    def end_test(self) -> None:
        if self._is_watching:
            self._renewals.after_test()
            if self._recorder.test_class:
                self._renewals.follow_class(self._recorder.test_class)
            self._note_draws()

    def _note_draws(self) -> None:
        """Looks are too few to tell which tests use a generator, but generators are few enough to ask after each."""
        for generator in self._heap.generators if self._heap else ():
            now = reading_of(generator)
            if self._readings.get(id(generator)) != now:
                self._readings[id(generator)] = now
                self._recorder.add(f"draws {name_of(type(generator))}")

    def has_time(self, within_a_class: bool, progress: float) -> bool:
        """When looks are few they fall between classes, since what a class has set up would pass for a leftover.

        `progress` is the share of the plan's tests that have run.
        """
        share = _SHARE_FOR_THOSE if self._looks < progress * _FEWEST_LOOKS else _SHARE
        seconds = _FREE_SECONDS + share * (wall_time() - self._began)
        return self._spent_on_looks + (_FREE_SECONDS / 2 if within_a_class else 0) <= seconds

    def look(self) -> Cells:
        before = self._spent
        self._renewals.drop_the_quiet()
        self._guarded(self._report)
        self._spent_on_looks += self._spent - before
        self._looks += 1
        return self.take()

    def take(self) -> Cells:
        cells, self._cells = self._cells, {}
        return cells

    def _replaced(self) -> set[Link]:
        """The keys that hold another object than at the last look."""
        keyed = (change for change in self._changes.values() if change.key is not WHOLE)
        return {link(holder, key) for holder, key, old in keyed if value_at(holder, key) is not old}

    def _report(self, group: str | None = None, within_test: bool = False) -> None:
        """`within_test`: the runner has the standard library's state set up for a test, so that part must wait."""
        assert self._heap
        found = self._find(group)
        self._keep(found)
        due = {id(change.holder) for change in found}
        by_holder: dict[int, list[HeapChange]] = {}
        for change in self._changes.values():
            if group is None or id(change.holder) in due:
                by_holder.setdefault(id(change.holder), []).append(change)
        replaced = set[Link]() if self._is_collecting or group else self._replaced()
        look = Look(self._is_collecting, replaced, self._renewals.links)
        deadline = wall_time() + _LONGEST_LOOK
        for changes in by_holder.values():
            if wall_time() > deadline:
                self._cells.update(unknown("more state than there was time to compare"))
                self._changes.clear()
                break
            real = self._real(changes)
            cells = dict(cells_of(self._heap, real, look))
            for change in real:
                self._renewals.follow(change.holder, change.key)
            if not (within_test and any("process" in cell["owners"] for cell in cells.values())):
                self._cells.update(cells)
                for change in changes:
                    del self._changes[link(change.holder, change.key)]
        if group is not None:
            return
        self._heap.settle()
        for name, digest in self._files.changes(self._take_written()).items():
            cell = {"title": f"the file {name}", "owners": ["process"], "digest": digest, "kind": "value"}
            self._cells[f"{fingerprint(name)}/"] = cell
