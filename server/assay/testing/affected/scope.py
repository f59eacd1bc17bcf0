"""Which tests run, and which files are loaded for them. It only ever grows, as runs show more."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from assay.core.results import TestId, TestResult, TestRun
from assay.core.snapshot import Snapshot
from assay.execution.suite import Suite
from assay.testing.affected.wish import Wish
from assay.testing.lanes import WORTH_A_LANE
from assay.testing.map.inputs import Inputs
from assay.testing.map.lines import WatchedCode
from assay.testing.map.precautions import precautions
from assay.testing.map.selection import Selection
from assay.testing.map.shared_state import SharedState, Write
from assay.testing.map.update import Resolver
from assay.testing.passes import ChosenTests

NEARLY_ALL = 0.85
"""Of the suite's time. Above this, the whole suite runs."""
_RUN_TWICE = 0.5
"""Of the suite's time. Tests that must also run on the base cost double, so above this the whole suite is quicker."""
_SPARE_SECONDS, _SPARE_SHARE = 0.3, 0.1
"""For tests that are run only as a precaution: so long, or this share of the selected tests' time."""
_WORTH_LEAVING_OUT, _SHARE_LEFT_OUT = 0.5, 0.3
"""Of a later pass: so many seconds, and this share of its time."""
_LONG_SUITE = 20
"""Times those spare seconds. In such a suite, the readers of a library's state are too many to be worth listing."""


class RunScope:
    def __init__(self, inputs: Inputs, selection: Selection, wish: Wish, before: Snapshot | None) -> None:
        self.before = before
        """What the map was made on. Without it, any state that the map does not explain counts as new."""
        self.is_resumed = before is not None and before.digest == inputs.snapshot.digest
        """The map is of this very snapshot, as after shards or a run that was cut short. A base would show nothing."""
        self.inputs, self.snapshot, self.wish = inputs, inputs.snapshot, wish
        self.selection, self.test_map, self.state = selection, selection.test_map, SharedState(selection)
        self.resolver, self.watched = Resolver(inputs), WatchedCode.of(inputs, wish.watch)
        self.whole_suite = wish.whole_suite or selection.whole_suite or self._judged_whole()
        """Why every test runs, if so."""
        self.reasons: dict[TestId, str] = {}
        """The known tests that run, each with the reason."""
        self.done: frozenset[TestId] = frozenset()
        """Those that an earlier pass has run, and that the next one can do without."""
        self.suite = Suite(None, wish.extra, frozenset(wish.watch), frozenset(self.watched.watch.items()))
        self.expects_state = False
        """The tests are likely to leave state that only a run on the base can explain."""
        self.effects_on_base = frozenset[tuple[str, int, int]]()
        self._bystanders: set[str] = set()
        """Test files that are loaded only for the modules that they import."""
        if not self.whole_suite:
            self._choose()

    def _judged_whole(self) -> str:
        selection, judges = self.selection, self.test_map.judges
        is_as_judged = self.test_map.session_passed and not any(
            p.endswith(".py") for p in selection.differences.paths
        )
        return (
            f"{judges[0]} judges the session"
            if judges and (selection.needs_a_run or not is_as_judged)
            else ""
        )

    def add(self, reasons: Mapping[TestId, str]) -> None:
        self.reasons = {**reasons, **self.reasons}

    def _choose(self) -> None:
        wish, test_map = self.wish, self.test_map
        self.add(self.selection.reasons)
        self.add(dict.fromkeys(wish.wanted, "it was asked for"))
        unproven = (test for test in wish.witnesses if test in test_map.tests and not self.stored(test))
        self.add(dict.fromkeys(unproven, "it runs the changed lines"))
        for path in self._unseen_imports():
            if test_map.by_file[path].importer is None:
                first = min(
                    test_map.users([f"ran {path}"]), key=lambda t: test_map.places.get(t, 0), default=None
                )
                self.add({first: f"it imports {path}"} if first else {})
        if self.reasons or self.selection.to_collect:
            self._add_precautions()
        if self.reasons or any(map(self.snapshot.is_test, self.selection.differences.paths)):
            self._add_bystanders()
        if self._is_no_quicker_than_all():
            self.whole_suite = "most of the suite is affected"
        elif self.reasons and self.test_map.judges:
            self.whole_suite = f"{self.test_map.judges[0]} judges the session"
        elif not self.selection.collects_everything:
            self.suite = replace(self.suite, files=self._files())

    def _is_no_quicker_than_all(self) -> bool:
        chosen, total = map(self.test_map.seconds, (self.reasons.keys() - self.done, self.test_map.order))
        share = _RUN_TWICE if self.expects_state and self.before and not self.is_resumed else NEARLY_ALL
        return chosen > max(WORTH_A_LANE, share * total)

    def _unseen_imports(self) -> list[str]:
        """Watched files of which it is not known what runs at import."""
        known = {
            path: self.test_map.by_file[path] for path in self.watched.watch if path in self.test_map.by_file
        }
        return [path for path in known if (known[path].imported or [""])[0] != self.watched.import_keys[path]]

    def _files(self) -> frozenset[str]:
        importers = (self.test_map.by_file[path].importer for path in self._unseen_imports())
        paths = {test.path for test in self.reasons}
        return frozenset(
            {
                *paths,
                *self.selection.to_collect,
                *self.selection.with_effects,
                *self._bystanders,
                *filter(None, importers),
            }
        )

    @property
    def spare_seconds(self) -> float:
        return max(_SPARE_SECONDS, _SPARE_SHARE * self.test_map.seconds(self.reasons))

    def _add_precautions(self) -> None:
        """Add the tests that share state with the selected ones: all that changed code names, and others if cheap."""
        test_map, state, spare = self.test_map, self.state, self.spare_seconds
        places = [test_map.places[test] for test in self.reasons if test in test_map.places]
        has_new = any(path.endswith(".py") for path in self.selection.to_collect)
        chosen, last = list(self.reasons), len(test_map.order) if has_new else max(places, default=0)
        recorded = state.recorded_for(self.selection.affected)
        if test_map.seconds(test_map.order) > _LONG_SUITE * spare:
            recorded = [write for write in recorded if write.is_the_projects]
        readers = state.readers(recorded, test_map.order)
        if readers:
            readers |= dict.fromkeys(state.writers(recorded), "it changes the same state as a test that runs")
        self.expects_state = test_map.cost(readers.keys() - self.reasons.keys(), self._files()) > spare
        self.add({} if self.expects_state else readers)
        # Where the others are cheap, they are run if the need arises.
        is_costly = test_map.seconds(test_map.order) > spare
        self.expects_state |= is_costly and (
            state.has_a_busy_cache or state.may_leave_state(self.selection.affected)
        )
        self.add(precautions(state, chosen, last, spare, self._files(), self.reasons))

    def _add_bystanders(self) -> None:
        """A test can spoil only the objects that exist, as when it switches off every logger.

        So the files that make or register objects as they are imported are loaded too, as far as that is cheap.
        """
        by_file, loaded = self.test_map.by_file, self._files()
        importers = {
            importer
            for path, index in self.selection.indexes.items()
            if path in by_file
            and (by_file[path].calls_the_project or (index.makes_objects and not by_file[path].tests))
            if (importer := by_file[path].importer) and importer in by_file and importer not in loaded
        }
        spare = self.spare_seconds
        for seconds, path in sorted((by_file[path].seconds or 0, path) for path in importers):
            if (spare := spare - seconds) >= 0 and self.snapshot.has(path):
                self._bystanders.add(path)

    def stored(self, test: TestId) -> TestResult | None:
        """A result from the store, if it holds and has the lines that are watched now."""
        record, status = self.test_map.tests[test], self.selection.status(test)
        shared = self.test_map.shared_units
        footprint = record.footprint.union(*(shared[entry] for entry in record.footprint & shared.keys()))
        if status is None or (lines := self.watched.restore(record.lines, footprint)) is None:
            return None
        fared = "skipped" if status == "skipped" else "passed"
        stored = TestResult(
            test, fared, line=record.line, seconds=record.seconds, footprint=footprint, reused=True
        )
        return replace(stored, executed=lines[0], columns=lines[1])

    def stored_imports(self, path: str) -> Collection[int]:
        stored = self.test_map.by_file[path].imported if path in self.test_map.by_file else None
        return stored[1] if stored and stored[0] == self.watched.import_keys[path] else ()

    @property
    def has_work(self) -> bool:
        return bool(self.selection.needs_a_run or self.reasons or self.wish.extra or self._unseen_imports())

    @property
    def edited(self) -> set[str]:
        """The files that differ from the map's or from the base's. The next check may find them nowhere else."""
        paths = set(self.selection.differences.paths if self.test_map.by_file else ())
        if base := self.wish.base:
            paths.update(path for path, _ in self.snapshot.digests.items() - base.digests.items())
        return paths

    @property
    def base_suite(self) -> Suite:
        deleted = self.selection.differences.deleted
        return Suite(
            None if self.suite.files is None else self.suite.files | deleted, effects=self.effects_on_base
        )

    def widen(
        self,
        writes: Sequence[Write],
        holders: Sequence[Write],
        registrars: frozenset[str],
        earlier: Collection[tuple[str, str]],
    ) -> None:
        """Add whatever could read what an import now leaves otherwise.

        The `holders` have the same functions as before, with other docstrings or signatures. A statement that reads
        those is heard to, so only tests are added for them. The `registrars` add a key to a registry, and so read it
        too, but do the same for every other key.
        """
        self.selection = replace(self.selection, impact=self.selection.impact.copy())
        impact, files = self.selection.impact, self.suite.files
        impact.earlier = earlier
        for write in sorted(writes, key=lambda write: write.cell.kind == "added"):
            why = f"importing the changed code leaves {write.cell.title} otherwise"
            impact.mark_state(write.cell, why, True, registrars if write.cell.kind == "added" else ())
            impact.spread()
        for write in holders:
            impact.mark_state(write.cell, f"{write.cell.title} holds a function that changed", False)
        self.selection = self.selection.widened()
        self.state = SharedState(self.selection)
        if self.selection.whole_suite:
            self.run_everything(self.selection.whole_suite)
        elif writes or holders:
            self._choose()
        if self.whole_suite or self.selection.collects_everything:
            self.suite = replace(self.suite, files=None)
        if self.suite.files != files:
            self.suite = replace(self.suite, effects=frozenset())

    def run_everything(self, why: str) -> None:
        self.whole_suite = why
        self.load_everything()

    @property
    def choice(self) -> ChosenTests:
        tests = None if self.whole_suite else frozenset(self.reasons)
        return ChosenTests(self.test_map, tests, self.wish.excused | self.done)

    def load_everything(self) -> None:
        self.suite, self.done = replace(self.suite, files=None, effects=frozenset()), frozenset()

    def add_and_load(self, reasons: Mapping[TestId, str], not_needed: Collection[TestId]) -> None:
        """For another pass. Tests that are `not_needed` have run, and are left out if that saves much."""
        self.add(reasons)
        seconds = self.test_map.seconds
        is_worth_it = seconds(not_needed) > max(_WORTH_LEAVING_OUT, _SHARE_LEFT_OUT * seconds(self.reasons))
        self.done = frozenset(not_needed if is_worth_it else ())
        if self._is_no_quicker_than_all():
            self.run_everything("most of the suite could read what the affected ones leave")
        files = None if self.suite.files is None else self.suite.files | self._files()
        if files != self.suite.files:
            self.suite = replace(self.suite, files=files, effects=frozenset())

    def loaded_by(self, runs: Sequence[TestRun], are_all_lanes: bool = True) -> frozenset[str] | None:
        """The files that the runs of one pass have loaded, or None for all."""
        if runs and are_all_lanes:
            return self.suite.files
        return frozenset(path for run in runs for path in run.loaded.seconds)

    def order(self, runs: Sequence[TestRun] = (), are_all_lanes: bool = True) -> list[TestId]:
        """Of the whole suite, with the new tests that the runs have found."""
        deleted = self.selection.differences.deleted
        if not runs:
            return [test for test in self.test_map.order if test.path not in deleted]
        collected = dict.fromkeys(t for run in runs for t in run.collected if t not in run.loaded.guests)
        files = self.loaded_by(runs, are_all_lanes)
        if files is None and len(runs) == 1:
            return list(collected)
        loaded = self.test_map.by_file.keys() if files is None else files | deleted
        return self.test_map.order_with(list(collected), loaded, is_in_order=len(runs) == 1)
