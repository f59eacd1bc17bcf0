"""Standing in for a run of the whole suite: run what a change could affect, and reuse the rest.

The selection by names is only the start, because two things are observed and not predicted. Top-level statements that
the change affects are watched as they are imported, and tests are watched for the state that they leave. Where either
may differ from the base, whatever could read that state is added, and the tests run again together and in order.
"""

import asyncio
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from assay.core.errors import InputError
from assay.core.results import WHOLE_SUITE, SessionEnd, TestId, TestResult, TestRun
from assay.core.snapshot import Snapshot
from assay.execution.runner import Progress
from assay.execution.suite import Plan, Suite, TestCase, Watched
from assay.testing.lanes import WORTH_A_LANE, Lane, further_lanes
from assay.testing.map.lines import WatchedCode
from assay.testing.map.selection import Selection
from assay.testing.map.shared_state import SharedState, Write, differing, writes_of
from assay.testing.map.update import Resolver, Runs, imported_files, updated
from assay.testing.passes import WORTH_SCOUTING, Choice, Pass
from assay.testing.progress import ProgressReporter
from assay.testing.tester import Tester

_MOST_PASSES = 3
_SPARE_SECONDS, _SPARE_SHARE = 0.3, 0.1
"""For tests that are run only as a precaution: so long, or this share of the selected tests' time."""
_NEARLY_ALL = 0.85
_SAVE_EVERY, _WORTH_KEEPING = 30.0, 2.0


def _unchanged(plan: Plan) -> Plan:
    return plan


@dataclass(frozen=True)
class Wish:
    """What the caller wants of the run, beyond a result for every test."""

    extra: frozenset[str] = frozenset()
    """Source files whose doctests run too."""
    watch: Mapping[str, Watched] = field(default_factory=dict[str, Watched])
    wanted: frozenset[TestId] = frozenset()
    """These run even if their stored results hold."""
    witnesses: frozenset[TestId] = frozenset()
    """The lines that these ran are wanted. They run unless the store has those."""
    excused: frozenset[TestId] = frozenset()
    base: Snapshot | None = None
    """What to compare leftover state with. Without it, any state that the map does not explain counts as new."""
    whole_suite: str = ""
    """A reason to run every test."""
    in_one_process: bool = False
    shape: Callable[[Plan], Plan] = _unchanged
    likeliest: Callable[[Sequence[TestCase]], list[TestId]] | None = None
    """Tests to try out of their turn, so that a wrong edit need not wait for a long run."""
    listener: Callable[[Sequence[Progress]], None] = lambda _: None
    """Hears how each lane stands, after every test."""


class AffectedRun:
    def __init__(self, tester: Tester, snapshot: Snapshot, selection: Selection, wish: Wish) -> None:
        self._tester, self._snapshot, self._wish = tester, snapshot, wish
        self.selection, self._map, self._state = selection, selection.test_map, SharedState(selection)
        self._inputs = tester.inputs(snapshot)
        self._resolver, self.watched = Resolver(self._inputs), WatchedCode.of(self._inputs, wish.watch)
        self.whole_suite = wish.whole_suite or selection.whole_suite or self._judged_whole()
        self.reasons: dict[TestId, str] = {}
        """The known tests that run, each with the reason."""
        self.suite = Suite(None, wish.extra, frozenset(wish.watch), frozenset(self.watched.watch.items()))
        self.runs: list[TestRun] = []
        self.keeps_unfinished = True
        """Whether a run that is cut short is stored, for the next one to resume."""
        self.was_scouting = False
        """It ended at a test that was tried out of its turn."""
        self._is_parallel = False
        self._is_settled = False
        """Every test has a result, and nothing that ran has put the others in doubt."""
        self._expects_state = False
        """The selected tests left state when they last ran, and its readers are too many to run on spec."""
        self._effects_on_base = frozenset[tuple[str, int, int]]()
        self._changed_state: list[Write] = []
        self._spoilt: frozenset[TestId] | None = None
        self._spread = tester
        """The tester whose lanes take the tests, which may be those of a cluster."""
        self._pass: Pass | None = None
        self._on_base: asyncio.Task[list[TestRun]] | None = None
        self._background: list[asyncio.Future[Any]] = []
        self._began = self._saved = time.monotonic()
        if not self.whole_suite:
            self._choose()

    def _judged_whole(self) -> str:
        selection, judges = self.selection, self._map.judges
        is_as_judged = self._map.session_passed and not any(
            p.endswith(".py") for p in selection.differences.paths
        )
        return (
            f"{judges[0]} judges the session"
            if judges and (selection.needs_a_run or not is_as_judged)
            else ""
        )

    @property
    def is_in_order(self) -> bool:
        """Whether the tests ran as the project's own serial command runs them."""
        return bool(self.whole_suite and self._pass and not self._pass.lanes and not self.was_scouting)

    @property
    def cases(self) -> Sequence[TestCase]:
        return list(self._pass.cases.values()) if self._pass else ()

    def _add(self, reasons: Mapping[TestId, str]) -> None:
        self.reasons = {**reasons, **self.reasons}

    def _choose(self) -> None:
        wish, test_map = self._wish, self._map
        self._add(self.selection.reasons)
        self._add(dict.fromkeys(wish.wanted, "it was asked for"))
        unproven = (test for test in wish.witnesses if test in test_map.tests and not self._stored(test))
        self._add(dict.fromkeys(unproven, "it runs the changed lines"))
        for path in self._unseen_imports():
            if test_map.by_file[path].importer is None:
                first = min(
                    test_map.users([f"ran {path}"]), key=lambda t: test_map.places.get(t, 0), default=None
                )
                self._add({first: f"it imports {path}"} if first else {})
        if self.reasons or self.selection.to_collect:
            self._add_precautions()
        chosen, total = test_map.seconds(self.reasons), test_map.seconds(test_map.order)
        if chosen > max(WORTH_A_LANE, _NEARLY_ALL * total):
            self.whole_suite = "nearly every test is affected"
        elif self.reasons and self._map.judges:
            self.whole_suite = f"{self._map.judges[0]} judges the session"
        elif not self.selection.collects_everything:
            self.suite = replace(self.suite, files=self._files())

    def _unseen_imports(self) -> list[str]:
        """Watched files of which it is not known what runs at import."""
        known = {path: self._map.by_file[path] for path in self.watched.watch if path in self._map.by_file}
        return [path for path in known if (known[path].imported or [""])[0] != self.watched.import_keys[path]]

    def _files(self) -> frozenset[str]:
        importers = (self._map.by_file[path].importer for path in self._unseen_imports())
        paths = {test.path for test in self.reasons}
        return frozenset(
            {*paths, *self.selection.to_collect, *self.selection.with_effects, *filter(None, importers)}
        )

    @property
    def _spare_seconds(self) -> float:
        return max(_SPARE_SECONDS, _SPARE_SHARE * self._map.seconds(self.reasons))

    def _add_precautions(self) -> None:
        """Add the tests that share state with the selected ones: all that changed code names, and others if cheap."""
        test_map, state, spare = self._map, self._state, self._spare_seconds
        places = [test_map.places[test] for test in self.reasons if test in test_map.places]
        has_new = any(path.endswith(".py") for path in self.selection.to_collect)
        leaned = list(
            state.leaned_on(self.reasons, len(test_map.order) if has_new else max(places, default=0))
        )
        recorded = state.recorded_for(self.selection.affected)
        readers = state.readers(recorded, test_map.order)
        if readers:
            readers |= dict.fromkeys(state.writers(recorded), "it changes the same state as a test that runs")
        self._expects_state = test_map.cost(readers.keys() - self.reasons.keys(), self._files()) > spare
        self._add({} if self._expects_state else readers)
        # Where the others are cheap, they are run if the need arises.
        is_costly = test_map.seconds(test_map.order) > spare
        self._expects_state |= is_costly and state.may_leave_state(self.selection.affected)
        leaned.sort(key=lambda pair: test_map.seconds(pair[0].tests))
        loaded = set(self._files())
        for write, is_named in leaned:
            more = [test for test in write.tests if test not in self.reasons]
            if more and ((cost := test_map.cost(more, loaded)) <= spare or is_named):
                self._add(
                    dict.fromkeys(more, f"it leaves {write.cell.title} behind, which a later test may read")
                )
                spare -= cost
                loaded.update(test.path for test in more)

    def _stored(self, test: TestId) -> TestResult | None:
        """A result from the store, if it holds and has the lines that are watched now."""
        record, status = self._map.tests[test], self.selection.status(test)
        shared = self._map.shared_units
        footprint = record.footprint.union(*(shared[entry] for entry in record.footprint & shared.keys()))
        if status is None or (lines := self.watched.restore(record.lines, footprint)) is None:
            return None
        fared = "skipped" if status == "skipped" else "passed"
        stored = TestResult(
            test, fared, line=record.line, seconds=record.seconds, footprint=footprint, reused=True
        )
        return replace(stored, executed=lines[0], columns=lines[1])

    @property
    def _has_work(self) -> bool:
        return bool(self.selection.needs_a_run or self.reasons or self._wish.extra or self._unseen_imports())

    async def _collect(self, tester: Tester, snapshot: Snapshot, suite: Suite) -> TestRun:
        return await tester.run(snapshot, suite, lambda _: Plan([]))

    async def follow_imports(self) -> None:
        """Watch the affected top-level statements on both sides, and add whatever could read what they do otherwise."""
        selection, base = self.selection, self._wish.base
        if self.whole_suite or not selection.impact.statements:
            return
        now = selection.effects_in(selection.indexes)
        earlier = self._tester.inputs(base).indexes(selection.impact.statements) if base else None
        before = selection.effects_in(
            earlier or {**selection.indexes, **selection.differences.old}, as_removed=True
        )
        if before and not base:
            self._run_everything("a top-level statement that has effects is affected")
        if self.whole_suite or not (now or before):
            return
        self.suite, self._effects_on_base = replace(self.suite, effects=now), before
        jobs = [self._collect(self._tester, self._snapshot, self.suite)]
        jobs += [self._collect(self._tester.beside(), base, self._base_suite)] if base and before else []
        runs = await asyncio.gather(*jobs)
        sides = [run.loaded.left for run in runs]
        writes = [
            [Write(name, self._resolver.cell(cell), ()) for name, cell in side.items()] for side in sides
        ]
        names = differing(writes[0], writes[1] if before else ())
        changed = [w for side in writes for w in side if w.name in names and not self._state.is_scratch(w)]
        await asyncio.to_thread(self._widen, changed, self._used_within(now, runs[0]))

    @property
    def _base_suite(self) -> Suite:
        deleted = self.selection.differences.deleted
        return Suite(
            None if self.suite.files is None else self.suite.files | deleted, effects=self._effects_on_base
        )

    def _used_within(self, spans: Collection[tuple[str, int, int]], run: TestRun) -> frozenset[str]:
        """What the top-level statements in these spans used."""
        units = (f"statement {line} {path}" for path, first, last in spans for line in range(first, last + 1))
        return self._resolver.footprint(frozenset[str]().union(*(run.units.get(unit, ()) for unit in units)))

    def _widen(self, writes: Sequence[Write], registrars: frozenset[str]) -> None:
        """A function that adds a key to a registry reads the registry too, but does the same for every other key."""
        self.selection = replace(self.selection, impact=self.selection.impact.copy())
        impact, files = self.selection.impact, self.suite.files
        for write in sorted(writes, key=lambda write: write.cell.kind == "added"):
            why = f"importing the changed code leaves {write.cell.title} otherwise"
            impact.mark_state(write.cell, why, True, registrars if write.cell.kind == "added" else ())
            impact.spread()
        self.selection = self.selection.widened()
        self._state = SharedState(self.selection)
        if self.selection.whole_suite:
            self._run_everything(self.selection.whole_suite)
        elif writes:
            self._choose()
        if self.whole_suite or self.selection.collects_everything:
            self.suite = replace(self.suite, files=None)
        if self.suite.files != files:
            self.suite = replace(self.suite, effects=frozenset())

    def _run_everything(self, why: str) -> None:
        self.whole_suite, self.suite = why, replace(self.suite, files=None, effects=frozenset())

    @property
    def choice(self) -> Choice:
        return Choice(self._map, None if self.whole_suite else frozenset(self.reasons), self._wish.excused)

    async def _further_lanes(self) -> list[Lane]:
        tester, test_map = self._spread, self._map
        if tester.lanes == 1 or self._wish.in_one_process or test_map.judges:
            return []
        tests = [test for test in self._order([]) if self.whole_suite or test in self.reasons]
        self._is_parallel = test_map.parallel
        if not test_map.by_file and "pytest_xdist" in self._inputs.packages.plugins:
            run = await self._collect(tester, self._snapshot, self.suite)
            tests, self._is_parallel = list(run.collected), run.loaded.parallel and not run.judges
        # Only a run of the whole suite in its own order shows which files are independent.
        if not (self._is_parallel or test_map.has_seen_every_test):
            return []
        return await asyncio.to_thread(further_lanes, self._state, tests, tester.lanes, self._is_parallel)

    def _shape(self, plan: Plan) -> Plan:
        return self._wish.shape(replace(plan, watch=self.watched.watch))

    def _listen(self, reporter: ProgressReporter, lanes: Sequence[Progress]) -> None:
        reporter.update(lanes)
        self._wish.listener(lanes)
        if not self._background:  # The files are indexed while the tests run.
            paths = imported_files(lanes[0].as_run())
            self._background.append(asyncio.ensure_future(asyncio.to_thread(self._inputs.indexes, paths)))
        if time.monotonic() - self._saved > _SAVE_EVERY and self._background[-1].done() and self._pass:
            self._saved = time.monotonic()
            self._background.append(asyncio.ensure_future(self._save(self._pass.so_far(), is_settled=False)))

    async def _run_pass(self, lanes: Sequence[Lane], may_scout: bool) -> None:
        reporter = ProgressReporter(self._tester.emit, self._map, self.whole_suite)
        known = self._map.order if self.whole_suite else list(self.reasons)
        is_short = self._map.is_complete and self._map.seconds(known) < WORTH_SCOUTING
        # A run in the suite's own order has the last word, so it is made on this machine.
        tester = self._tester if self.whole_suite and not lanes else self._spread
        self._pass = Pass(
            *(tester, self._snapshot, self.suite, self.choice, self._shape),
            listener=partial(self._listen, reporter),
            likeliest=self._wish.likeliest if may_scout and not is_short else None,
            lanes=lanes,
            shared_files=self.selection.with_effects,
        )
        self._forget_the_base()
        if self._expects_state and self._tester.beside().lane and not (lanes or self.whole_suite):
            self._start_the_base()
        runs = await self._pass.run()
        self.was_scouting = self._pass.was_scouting
        without_probes = partial(self._tester.without_probes, self._snapshot, self.suite)
        self.runs = [await without_probes(run, self._shape) for run in runs]

    def _start_the_base(self) -> None:
        if self._wish.base and not self._on_base:
            tests = {*self.reasons, *self.selection.affected}
            choice = replace(self.choice, tests=tests)
            base = Pass(self._tester.beside(), self._wish.base, self._base_suite, choice)
            self._on_base = asyncio.ensure_future(base.run())

    def _forget_the_base(self) -> None:
        if self._on_base:
            self._on_base.cancel()
            self._background.append(self._on_base)  # pyright: ignore[reportArgumentType]
        self._on_base = None

    def _order(self, runs: Sequence[TestRun]) -> list[TestId]:
        if not runs:
            return [test for test in self._map.order if test.path not in self.selection.differences.deleted]
        collected = dict.fromkeys(t for run in runs for t in run.collected if t not in run.loaded.guests)
        if self._collected(runs) is None and len(runs) == 1:
            return list(collected)
        files = self._collected(runs)
        loaded = self._map.by_file.keys() if files is None else files | self.selection.differences.deleted
        return self._map.order_with(list(collected), loaded, is_in_order=len(runs) == 1)

    def _collected(self, runs: Sequence[TestRun]) -> frozenset[str] | None:
        """The files that the runs have loaded, or None for all. Some lanes may have been cut short."""
        if not runs or (self._pass and len(runs) <= len(self._pass.lanes)):
            return frozenset(path for run in runs for path in run.loaded.seconds)
        return self.suite.files

    def _unmet(
        self, writes: Sequence[Write], runs: Sequence[TestRun], order: Sequence[TestId]
    ) -> dict[TestId, str]:
        """The tests that must run in one process with these writes, and have not."""
        found: dict[TestId, str] = {}
        lanes = [{name for test in run.results.values() for name in test.left or ()} for run in runs]
        for run, written in zip(runs, lanes, strict=True):
            # What every lane has written for itself is as it would be in one process.
            own = [
                write for write in writes if len(runs) == 1 or not all(write.name in other for other in lanes)
            ]
            own = [write for write in own if len(runs) == 1 or write.name in written]
            if readers := self._state.readers(own, order):
                writers = self._state.writers(own).union(*(write.tests for write in own)).intersection(order)
                needed = dict.fromkeys(writers, "it changes the same state as a test that ran") | readers
                if not needed.keys() - run.results.keys() <= self._wish.excused:
                    found |= needed
        return found

    def _suspects(self, runs: Sequence[TestRun], order: Sequence[TestId]) -> tuple[list[Write], list[Write]]:
        """What the runs left, and the writes that the map does not explain."""
        now = [write for run in runs for write in writes_of(run, self._resolver.cell)]
        places = {test: number for number, test in enumerate(order)}
        ran = {test for run in runs for test in run.results}
        if not self.whole_suite:
            return now, self._state.unexplained(now, self.selection.affected, ran, places)
        # Every lane has filled its caches with the head's code.
        return now, self._state.without_mere_keys(self._state.unexplained(now, (), ran, places), (), ())

    async def _disturbed(self) -> dict[TestId, str]:
        """The tests that must run again together, because some of them now leave other state."""
        runs, order = self.runs, self._order(self.runs)
        now, suspects = await asyncio.to_thread(self._suspects, runs, order)
        unmet = await asyncio.to_thread(self._unmet, suspects, runs, order)
        ran = {test for run in runs for test in run.results}
        more = self._map.cost(unmet.keys() - ran, self.suite.files or ())
        if (
            unmet
            and self._wish.base
            and not self.whole_suite
            and (self._on_base or more > self._spare_seconds)
        ):
            self._start_the_base()
            assert self._on_base
            before = [write for run in await self._on_base for write in writes_of(run, self._resolver.cell)]
            names = differing(now, before)
            suspects = [w for w in (*now, *before) if w.name in names and not self._state.is_scratch(w)]
            suspects = self._state.without_mere_keys(suspects, now, before)
            unmet = await asyncio.to_thread(self._unmet, suspects, runs, order)
        self._changed_state = [write for write in suspects if any(write is one for one in now)]
        return unmet

    async def _fare_alike_together(self, tests: Collection[TestId]) -> bool:
        """Whether tests that have run in several lanes, and share state, fare the same in one process."""
        statuses = {test.id: test.status for run in self.runs for test in run.results.values()}
        seconds = {test.id: test.seconds for run in self.runs for test in run.results.values()}
        if not statuses.keys() >= set(tests) or sum(map(seconds.__getitem__, tests)) > _NEARLY_ALL * sum(
            seconds.values()
        ):
            return False
        together = await self._tester.results(self._snapshot, self.suite, frozenset(tests))
        return all(
            test in together.results and together.results[test].status == statuses[test] for test in tests
        )

    def _missed_imports(self) -> bool:
        """Whether a changed module was not imported, as when the file that used to import it no longer does."""
        wanted = {path for path in self.selection.impact.statements if self._snapshot.has(path)}
        wanted = {path for path in wanted if path in self._map.by_file and self._map.by_file[path].importer}
        return self.suite.files is not None and bool(wanted.difference(*map(imported_files, self.runs)))

    async def _settle(self) -> None:
        await self.follow_imports()
        if not self._wish.in_one_process:
            self._spread = await self._tester.on_cluster(self._snapshot)
        lanes = await self._further_lanes()
        for number in range(1, _MOST_PASSES + 2):
            await self._run_pass(lanes, may_scout=number == 1)
            if any(run.unfinished or run.stopped or WHOLE_SUITE in run.results for run in self.runs):
                return
            if self.is_in_order or (self.whole_suite and self._is_parallel):
                self._is_settled = True
                return
            if self.runs[0].judges:
                self._run_everything(f"{self.runs[0].judges[0]} judges the session")
            elif self._missed_imports():
                self.suite = replace(self.suite, files=None, effects=frozenset())
            elif not (more := await self._disturbed()) or (lanes and await self._fare_alike_together(more)):
                self._is_settled = True
                return
            elif number == _MOST_PASSES or self.whole_suite:
                self._run_everything(self.whole_suite or "tests keep leaving other state than they did")
            else:
                self._add(more)
                self._expects_state = self._expects_state or self._on_base is not None
                files = None if self.suite.files is None else self.suite.files | self._files()
                if files != self.suite.files:
                    self.suite = replace(self.suite, files=files, effects=frozenset())
            lanes = []

    async def foresee(self) -> tuple[dict[TestId, str], list[TestId]]:
        """The tests that would run at first, each with the reason, and the whole suite. None of them is run."""
        if not (self.whole_suite or self._has_work):
            return {}, self._order([])
        await self.follow_imports()
        chosen: list[TestId] = []

        def choose(cases: Sequence[TestCase]) -> Plan:
            chosen[:] = self.choice.among(cases)
            return Plan([])

        run = await self._tester.run(self._snapshot, self.suite, choose)
        reasons = {test: "it cannot be collected" for test in run.results if test != WHOLE_SUITE}
        for test in (test for test in chosen if test not in run.loaded.guests):
            otherwise = "its fixtures or marks changed" if test in self._map.tests else "it is new"
            reasons[test] = self.whole_suite or self.reasons.get(test, otherwise)
        if WHOLE_SUITE in run.results:
            raise InputError(f"The tests cannot be collected: {run.results[WHOLE_SUITE].message}")
        return reasons, self._order([run])

    async def run(self) -> TestRun:
        """Its results are of the tests that ran, and of the `witnesses` that did not have to."""
        try:
            if self.whole_suite or self._has_work:
                await self._settle()
            else:
                self._is_settled = True
        except asyncio.CancelledError:
            if self._pass and self._pass.so_far() and time.monotonic() - self._began > _WORTH_KEEPING:
                await self._save(self._pass.so_far(), is_settled=False)
            raise
        finally:
            self._forget_the_base()
            await asyncio.gather(*self._background, return_exceptions=True)
        return self._merged()

    def _merged(self) -> TestRun:
        runs, test_map, order = self.runs, self._map, self._order(self.runs)
        session = SessionEnd(True) if test_map.judges else None
        first = runs[0] if runs else TestRun(judges=test_map.judges, absent=test_map.absent, session=session)
        results: dict[TestId, TestResult] = {}
        for test in (test for run in runs for test in run.results.values()):
            if test.id not in results or test.status != "passed":  # Two lanes may have run it.
                results[test.id] = test
        unfinished = tuple(test for run in runs for test in run.unfinished if test not in results)
        passed_over = {*results, *unfinished, *self._wish.excused}
        reused = [test for test in order if test not in passed_over] if self._is_settled else []
        stored = (self._stored(test) for test in reused if test in self._wish.witnesses)
        imported = {path: set(lines) for path in self.watched.watch if (lines := self._stored_imports(path))}
        for run in runs:
            for path, lines in run.imported.items():
                imported.setdefault(path, set()).update(lines)
        units = {f"{unit} {path}": footprint for path, unit, footprint in test_map.units()} if reused else {}
        units |= {f"{unit} {lane}": used for lane, run in enumerate(runs) for unit, used in run.units.items()}
        is_loaded = self.suite.files is None and runs
        excluded = {
            *(test for run in runs for test in run.excluded),
            *(() if is_loaded else test_map.excluded),
        }
        return replace(
            first,
            results={**results, **{test.id: test for test in stored if test}},
            unfinished=unfinished,
            collected=(
                *order,
                *(test for run in runs for test in run.collected if test in run.loaded.guests),
            ),
            imported={path: frozenset(lines) for path, lines in imported.items()},
            fault=next(filter(None, (run.fault for run in runs)), None),
            session=next((run.session for run in runs if run.session and run.session.failure), first.session),
            excluded=tuple(sorted(excluded)),
            units=units,
            reused=len(reused),
            stopped=any(run.stopped for run in runs),
        )

    def _stored_imports(self, path: str) -> Collection[int]:
        stored = self._map.by_file[path].imported if path in self._map.by_file else None
        return stored[1] if stored and stored[0] == self.watched.import_keys[path] else ()

    async def save(self) -> None:
        """Keep the map of this snapshot. A run that ended early is kept only if it took a while."""
        if self._is_settled and not (self.runs or self.selection.differences.paths):
            return
        if self._is_settled or (not self.was_scouting and time.monotonic() - self._began > _WORTH_KEEPING):
            self._spoilt = await self.passing_apart()
            await self._save(self.runs, self._is_settled)

    async def passing_apart(self) -> frozenset[TestId]:
        """Of the new failures. The next check runs them without the others, and must not take a pass for a cure."""
        known = self._map.tests
        failed = frozenset(
            test.id
            for run in self.runs
            for test in run.having("failed")
            if not (test.timed_out or test.id.is_file or test.id in run.loaded.guests)
            and not (test.id in known and known[test.id].status == "failed")
        )
        if not failed or failed.issuperset(test for run in self.runs for test in run.results):
            return frozenset()
        apart = await self._tester.results(self._snapshot, self.suite.holding(failed), failed)
        return frozenset(test.id for test in apart.having("passed"))

    async def _save(self, runs: Sequence[TestRun], is_settled: bool) -> None:
        def save() -> None:
            order, owed = self._order(runs), {*self.reasons, *self.selection.affected}
            if not (is_settled or self.whole_suite):
                owed.update(self._state.readers(self._suspects(runs, order)[1], order))
            collected = self._collected(runs)
            # Without the run that tells which failures are spoilt, any new one may be.
            failed = (test.id for run in runs for test in run.having("failed"))
            new = {
                test
                for test in failed
                if test not in self._map.tests or self._map.tests[test].status != "failed"
            }
            spoilt = new if self._spoilt is None else self._spoilt
            done = Runs(
                runs,
                order,
                collected,
                self.watched,
                owed,
                self._changed_state,
                bool(self.whole_suite),
                spoilt,
            )
            if self._tester.state.ran_on(self._snapshot):
                test_map = updated(self.selection, self._inputs, self._resolver, done)
                self._inputs.store.save(test_map, self._snapshot.digest)

        if not (is_settled or self.keeps_unfinished):
            return
        if not any(run.fault or WHOLE_SUITE in run.results for run in runs):
            await asyncio.to_thread(save)
            self._tester.forget_selection(self._snapshot)
