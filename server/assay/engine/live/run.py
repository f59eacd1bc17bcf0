"""What a snapshot's tests say. The likeliest to fail run first, and then all that the store cannot answer for."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from assay.core.live import LiveRequest, LiveResults, MarkedFile, Recalled
from assay.core.results import TestId, TestResult, TestRun
from assay.engine.live.changes import OpenFiles
from assay.engine.live.glance import LoadedSuite, first_failure_by_import
from assay.engine.live.likeliest import likeliest_first
from assay.engine.live.marks import mark_lines
from assay.engine.live.places import Places
from assay.engine.session import Session
from assay.execution.following import Progress
from assay.execution.suite import Plan, Suite, TestCase, Watched
from assay.testing.affected import AffectedRun, Wish
from assay.testing.baseline import survey_tests
from assay.testing.map.lines import WatchedCode
from assay.testing.map.records import TestMap
from assay.testing.map.selection import Selection
from assay.testing.reach import Reach, files_with_own_tests, find_nearby
from assay.testing.tester import Tester, only

_WORTH_SCOUTING = _SCOUTING_SECONDS = 1.0
_TELL_EVERY = 0.25
_MOST_EXAMINED = 50
_EXAMINING_SECONDS = 2.0


class _LiveRun:
    def __init__(
        self,
        session: Session,
        tester: Tester,
        selection: Selection,
        request: LiveRequest,
        listener: Callable[[LiveResults], None],
    ) -> None:
        """It reads and parses files, so make it in a thread."""
        self._root, self._snapshot, self._tester = session.root, session.snapshot, tester
        self._selection, self._map, self._listener = selection, selection.test_map, listener
        self.files = OpenFiles.of(session, request)
        self._places = Places(self._root, self.files, self._map)
        self._watched = WatchedCode.of(tester.inputs(self._snapshot), self.files.watch)
        self._callers = self._map.users(self._watched.functions)
        self._failed_before = frozenset(filter(self._may_still_fail, request.failed_before))
        self._cleared = request.failed_before - self._failed_before
        self._scouted: dict[TestId, TestResult] = {}
        self._told, self._told_failures = 0.0, 0

    def _may_still_fail(self, test: TestId) -> bool:
        is_gone = test.path in self._selection.differences.deleted
        return not is_gone and self._selection.status(test) in (None, "failed")

    async def glance_by_import(self, loaded: LoadedSuite) -> None:
        """For a change that could not be swapped in."""
        names = {name for _, name in self.files.changed_functions}
        tests = likeliest_first(self._callers & loaded.passing, self._map, names, self._failed_before)
        watch, always = self._watched.watch, self._selection.with_effects
        if failure := await first_failure_by_import(
            self._tester, self._snapshot, loaded, tests, watch, always
        ):
            self._scouted[failure.id] = failure
            self._tell(TestRun(), left=len(self._selection.reasons))

    async def run(self) -> LiveResults:
        tester, snapshot, files = self._tester, self._snapshot, self.files
        reach = Reach(files.paths, files.changed_functions, frozenset() if files.changed else files.paths)
        where = tester.state.project.prefix, tester.limits.total
        if find_nearby(snapshot, tester.state.index, self._selection, reach, *where).left_out:
            survey = await survey_tests(tester, snapshot, replace(reach, traced=files.paths), "complete")
            return await asyncio.to_thread(self._results, survey.without(survey.flaky).run, self._places)
        extra = await asyncio.to_thread(files_with_own_tests, snapshot, files.paths)
        wish = Wish(extra, files.watch, witnesses=frozenset(self._callers), in_one_process=True)
        affected = await asyncio.to_thread(
            AffectedRun, tester, snapshot, self._selection, replace(wish, listener=self._hear)
        )
        chosen = self._map.order if affected.scope.whole_suite else list(affected.scope.reasons)
        self._tell(TestRun(), left=len(chosen))
        if not self._map.tests or self._map.cost(chosen) > _WORTH_SCOUTING:
            await self._scout(affected, chosen)
        run = await affected.run()
        self._tell(run, left=0)
        await affected.save()
        return await self._conclude(run, affected.scope.suite)

    async def _scout(self, affected: AffectedRun, chosen: Sequence[TestId]) -> None:
        """Try the likeliest tests out of their turn, up to the first new failure."""
        names = {name for _, name in self.files.changed_functions}
        bare = {name.rpartition(".")[2] for name in names}
        near = {*self._failed_before, *(self._callers or self._selection.affected)}
        if not (near or names):
            return

        def choose(cases: Sequence[TestCase]) -> Plan:
            tests = [case.id for case in cases if case.id in near or not bare.isdisjoint(case.names)]
            ranked = likeliest_first(tests, self._map, names, self._failed_before)
            failing = (
                frozenset(t for t in tests if self._selection.status(t) == "failed") | self._failed_before
            )
            return Plan(
                [], ranked, _SCOUTING_SECONDS, affected.scope.watched.watch, stop=True, tolerated=failing
            )

        run = await self._tester.run(self._snapshot, affected.scope.suite, choose)
        for test in run.results.values():
            is_sure = test.status == "passed" or test.id in self._failed_before or test.id.is_file
            if is_sure or (test.status == "failed" and await self._passed_before(test.id, run)):
                self._scouted[test.id] = test
        self._tell(TestRun(), left=len(chosen))

    async def _passed_before(self, test: TestId, run: TestRun) -> bool:
        """Out of its turn, a failure counts only if the test passes alone without the changes."""
        if not self.files.changed or not run.stopped or test != list(run.results)[-1]:
            return False
        alone = await self._tester.results(
            self.files.before, Suite(frozenset([test.path])), frozenset([test])
        )
        return any(result.id == test for result in alone.having("passed"))

    def _hear(self, lanes: Sequence[Progress]) -> None:
        (lane,) = lanes
        is_first_failure = (
            not self._told_failures and next(reversed(lane.results.values())).status == "failed"
        )
        if is_first_failure or time.monotonic() - self._told > _TELL_EVERY:
            run = lane.as_run()
            self._tell(run, len(run.unfinished))

    def _tell(self, run: TestRun, left: int) -> None:
        """A run that is under way cannot say that no test runs a line."""
        so_far = TestRun({**self._scouted, **run.results}, unloaded=1)
        results = self._results(so_far, self._places)
        cleared = self._cleared | (self._failed_before & so_far.results.keys())
        self._listener(replace(results, left=left, cleared=cleared, is_cut_short=False))
        self._told, self._told_failures = time.monotonic(), len(results.failures)

    async def _conclude(self, run: TestRun, suite: Suite) -> LiveResults:
        failed = sorted(run.having("failed"), key=lambda test: test.id)
        known = (await self._tester.select(self._snapshot)).test_map if failed else TestMap()
        places = Places(self._root, self.files, known)
        examined = [test for test in failed if not (test.timed_out or test.id.is_file)][:_MOST_EXAMINED]
        flaky = await self._flaky_among(examined, suite)
        unplaced = await asyncio.to_thread(lambda: [t for t in examined if not places.evident_lines(t)])
        traced = await self._traced([test for test in unplaced if test.id not in flaky], suite)
        unheard = {test: result for test, result in self._scouted.items() if test in run.unfinished}
        results = {
            test: one for test, one in {**unheard, **run.results, **traced}.items() if test not in flaky
        }
        return await asyncio.to_thread(self._results, replace(run, results=results), places)

    async def _flaky_among(self, failed: Sequence[TestResult], suite: Suite) -> set[TestId]:
        """A test that another one spoils always passes alone, and still fails for the user."""
        ever_pass = await self._tester.find_flaky(self._snapshot, suite, failed)
        again = [replace(test, status="passed") for test in failed if test.id in ever_pass]
        return await self._tester.find_flaky(self._snapshot, suite, again)

    async def _traced(self, failed: Sequence[TestResult], suite: Suite) -> Mapping[TestId, TestResult]:
        """The failures, with the lines that they run in every open source file."""
        watch, tests = dict.fromkeys(self.files.committed, Watched()), frozenset(test.id for test in failed)
        if not (watch and tests):
            return {}
        files = frozenset(test.path for test in tests) | self._selection.with_effects
        suite = Suite(files, suite.extra, frozenset(watch))

        def choose(cases: Sequence[TestCase]) -> Plan:
            return Plan([], only(tests, cases).required, _EXAMINING_SECONDS, watch)

        again = (await self._tester.run(self._snapshot, suite, choose)).results
        return {t.id: replace(t, executed=again[t.id].executed) for t in failed if t.id in again}

    def _results(self, run: TestRun, places: Places) -> LiveResults:
        files, marks = self.files, dict[str, MarkedFile]()
        for path in files.changed:
            text = files.text(path)
            marks[path] = MarkedFile(self._root, text, mark_lines(path, files.committed[path], text, run))
        failures = tuple(map(places.of, sorted(run.having("failed"), key=lambda test: test.id)))
        opened = {self._root / path for path in files.paths}
        is_shown = any(place.file in opened for failure in failures for place in failure.places)
        problems = (
            [] if run.collected or run.missed or is_shown else [*run.having("failed"), *run.having("blocked")]
        )
        return LiveResults(
            failures,
            {self._root / path: marked for path, marked in marks.items()},
            left=len(run.unfinished),
            is_complete=not run.missed,
            is_cut_short=bool(run.missed) and not any(test.timed_out for test in run.having("failed")),
            unloadable=problems[0].message.partition("\n")[0][:300].removesuffix(".") if problems else "",
            fault=run.fault or "",
        )


def _cache_key(tester: Tester) -> object:
    return "live", tester.limits


async def recall(session: Session, request: LiveRequest) -> Recalled:
    tester = (await session.checks()).tester
    opened = await asyncio.to_thread(lambda: OpenFiles.of(session, request).digest)
    then_opened, results = tester.state.cache.peek(session.snapshot, _cache_key(tester)) or (None, None)
    return Recalled(f"{session.snapshot.digest} {opened}", results, then_opened == opened)


async def run_tests(
    session: Session,
    request: LiveRequest,
    listener: Callable[[LiveResults], None],
    loaded: LoadedSuite | None = None,
) -> LiveResults:
    """`loaded` is given only if no glance could be taken with it."""
    tester = (await session.checks()).tester
    selection = await tester.select(session.snapshot)
    live = await asyncio.to_thread(_LiveRun, session, tester, selection, request, listener)
    if loaded:
        await live.glance_by_import(loaded)
    results = await live.run()
    if results.is_complete:
        await tester.state.cache.put(session.snapshot, _cache_key(tester), (live.files.digest, results))
    return results
