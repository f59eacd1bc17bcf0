"""Whether the state that some tests have left puts the results of others in doubt."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from assay.core.results import TestId, TestResult, TestRun
from assay.execution.suite import TestCase
from assay.testing.affected.scope import NEARLY_ALL, RunScope
from assay.testing.lanes import Lane
from assay.testing.map.precautions import could_be_read
from assay.testing.map.shared_state import Write, converging, differing, writes_of
from assay.testing.passes import Pass
from assay.testing.tester import Tester

_SHORT_SECONDS = 0.7


def _unmet(
    scope: RunScope, writes: Sequence[Write], runs: Sequence[TestRun], order: Sequence[TestId]
) -> dict[TestId, str]:
    """The tests that must run in one process with these writes, and have not."""
    found: dict[TestId, str] = {}
    lanes = [{name for test in run.results.values() for name in test.left or ()} for run in runs]
    for run, written in zip(runs, lanes, strict=True):
        # What every lane has written for itself is as it would be in one process.
        own = [write for write in writes if len(runs) == 1 or not all(write.name in other for other in lanes)]
        own = [write for write in own if len(runs) == 1 or write.name in written]
        # The writers count even with no reader. One that has only now begun to write may fail on another's value.
        writers = scope.state.writers(own).union(*(write.tests for write in own)).intersection(order)
        needed = dict.fromkeys(writers, "it changes the same state as a test that ran")
        needed |= scope.state.readers(own, order)
        if not needed.keys() - run.results.keys() <= scope.wish.excused:
            found |= needed
    return found


def _unmet_until(
    scope: RunScope,
    writes: Sequence[Write],
    runs: Sequence[TestRun],
    order: Sequence[TestId],
    ends: Mapping[str, TestId],
) -> dict[TestId, str]:
    """Likewise, but a cell with an entry in `ends` bears on no test after that one."""
    places, by_end = (
        {test: number for number, test in enumerate(order, 1)},
        defaultdict[int, list[Write]](list),
    )
    for write in writes:
        end = places.get(ends[write.name], len(order)) if write.name in ends else len(order)
        by_end[end].append(write)
    return {
        test: why
        for end, some in by_end.items()
        for test, why in _unmet(scope, some, runs, order[:end]).items()
    }


def suspects_in(
    scope: RunScope, runs: Sequence[TestRun], order: Sequence[TestId]
) -> tuple[list[Write], list[Write]]:
    """What the runs left, and the writes that the map does not explain."""
    by_lane = [writes_of(run, scope.resolver.cell) for run in runs]
    now = [write for writes in by_lane for write in writes]
    places = {test: number for number, test in enumerate(order)}
    ran = {test for run in runs for test in run.results}
    if not scope.whole_suite:
        return now, scope.state.unexplained(now, scope.selection.affected.keys() - scope.done, ran, places)
    # The last lane sets the libraries up anew, and every test that could meet what it leaves there has met it.
    harmless = {id(write) for writes in by_lane[1:][-1:] for write in writes if not write.is_the_projects}
    unexplained = scope.state.unexplained([w for w in now if id(w) not in harmless], (), ran, places)
    # Every lane has filled its caches with the head's code.
    return now, scope.state.without_mere_keys(unexplained, (), ())


async def fare_alike_together(
    scope: RunScope, tester: Tester, runs: Sequence[TestRun], tests: Collection[TestId]
) -> bool:
    """Whether tests that have run in several lanes, and share state, fare the same in one process."""
    apart = {test.id: test for run in runs for test in run.results.values()}
    if not apart.keys() >= set(tests):
        return False
    if sum(apart[test].seconds for test in tests) > NEARLY_ALL * sum(test.seconds for test in apart.values()):
        return False
    together = (await tester.results(scope.snapshot, scope.suite, frozenset(tests))).results
    return all(test in together and together[test].status == apart[test].status for test in tests)


class BaseRun:
    """The same tests on the map's snapshot, which is mostly the base, to show which state is the change's doing."""

    def __init__(self, scope: RunScope, tester: Tester) -> None:
        self._scope, self._tester = scope, tester
        self._lanes: Sequence[Lane] = ()
        self._running: asyncio.Task[list[TestRun]] | None = None
        self._cancelled: list[asyncio.Task[list[TestRun]]] = []

    @property
    def has_started(self) -> bool:
        return self._running is not None

    def start(self) -> None:
        scope = self._scope
        if scope.before and not (scope.is_resumed or self._running):
            choice = replace(scope.choice, tests={*scope.reasons, *scope.selection.affected})
            tester = self._tester if self._lanes else self._tester.beside()
            on_base = Pass(tester, scope.before, scope.base_suite, choice)
            on_base.lanes, on_base.shared_files = self._lanes, scope.selection.with_effects
            self._running = asyncio.ensure_future(on_base.run())

    async def runs(self) -> Sequence[TestRun]:
        self.start()
        return await self._running if self._running else ()

    async def finish_if_short(self) -> None:
        """Cancelling would end its worker, which a failure on the head is about to be compared in."""
        if self._running and self._scope.test_map.seconds(self._scope.reasons) < _SHORT_SECONDS:
            await asyncio.wait([self._running], timeout=_SHORT_SECONDS)

    def renew(self, lanes: Sequence[Lane] = ()) -> None:
        """For another pass on the head. Two runs leave like state only if they are split alike."""
        self._lanes = lanes
        if self._running:
            self._running.cancel()
            self._cancelled.append(self._running)
        self._running = None

    async def aclose(self) -> None:
        self.renew()
        await asyncio.gather(*self._cancelled, return_exceptions=True)


class Disturbance(NamedTuple):
    tests: Mapping[TestId, str]
    """Those that must run again together, each with the reason."""
    writes: Sequence[Write]
    """What the head leaves otherwise than the map has it."""
    differences: Sequence[Write] = ()
    """If the base has run the same tests, the writes in which the two sides differ."""
    on_base: Sequence[TestRun] = ()

    def repeats(self, earlier: "Disturbance") -> bool:
        """Whether every cell that differed then differs still. If not, its writer needs a test that was left out."""
        return {write.name for write in self.differences} >= {write.name for write in earlier.differences}


def _unchanged(scope: RunScope, runs: Sequence[TestRun], cases: Sequence[TestCase]) -> set[TestId]:
    """The tests that ran only for the sake of others. Where the run was split or whole, none is taken to be."""
    if len(runs) > 1 or scope.whole_suite:
        return set()
    with_results = (case for case in cases if scope.selection.status(case.id))
    return {case.id for case in with_results if case.signature == scope.test_map.tests[case.id].signature}


def _by_its_drawers(write: Write, runs: Sequence[TestRun]) -> Write:
    """Of the tests between two looks, it is known which ones used a generator."""
    if not (draws := [owner for owner in write.cell.owners if owner.startswith("draws ")]):
        return write
    results = (run.results[test] for run in runs for test in write.tests if test in run.results)
    drawers = {test.id for test in results if not test.footprint.isdisjoint(draws)}
    return write._replace(tests=[test for test in write.tests if test in drawers] or write.tests)


async def disturbance(
    scope: RunScope, runs: Sequence[TestRun], cases: Sequence[TestCase], base: BaseRun
) -> Disturbance:
    """The base is asked only if it has run anyway, or if running the tests in doubt would cost more."""
    order = scope.order(runs)
    due_to_the_change = partial(scope.state.due_to_the_change, _unchanged(scope, runs, cases), order)
    now, suspects = await asyncio.to_thread(suspects_in, scope, runs, order)
    suspects = await asyncio.to_thread(due_to_the_change, suspects)
    unmet, asks_base = dict[TestId, str](), bool(scope.done or (suspects and base.has_started))
    differences, on_base = list[Write](), ()
    if not asks_base:
        unmet = await asyncio.to_thread(_unmet, scope, suspects, runs, order)
        not_run = unmet.keys() - {test for run in runs for test in run.results}
        is_costly = scope.test_map.cost(not_run, scope.suite.files or ()) > scope.spare_seconds
        asks_base = bool(unmet and scope.before and not scope.whole_suite and is_costly)
    if asks_base and scope.is_resumed:
        return Disturbance({}, ())
    if asks_base:
        on_base = await base.runs()
        before = [write for run in on_base for write in writes_of(run, scope.resolver.cell)]
        names = differing(now, before)
        suspects = [w for w in (*now, *before) if w.name in names and not scope.state.is_scratch(w)]
        suspects = scope.state.without_mere_keys(suspects, now, before)
        suspects = await asyncio.to_thread(due_to_the_change, suspects)
        ends = converging(now, before) if len(runs) == 1 else {}
        differences = [_by_its_drawers(write, [*runs, *on_base]) for write in suspects]
        unmet = await asyncio.to_thread(_unmet_until, scope, differences, runs, order, ends)
    on_head = set(map(id, now))
    writes = [write for write in suspects if id(write) in on_head]
    return Disturbance(unmet, writes, differences, on_base)


def _by_its_likely_writers(scope: RunScope, write: Write, results: Mapping[TestId, TestResult]) -> Write:
    """What only a test file holds was written by one of its tests, or by a test that used its code."""
    if not (files := scope.state.test_files_holding(write.cell)):
        return write
    endings = tuple(f" {path}" for path in files)
    able = [
        t for t in write.tests if t.path in files or any(e.endswith(endings) for e in results[t].footprint)
    ]
    return write._replace(tests=able or write.tests)


def uninvolved(scope: RunScope, runs: Sequence[TestRun], found: Disturbance) -> set[TestId]:
    """The tests that ran, left what they leave on the base, and left nothing that those in doubt could read."""
    if not found.differences:
        return set()
    runs = [*found.on_base, *runs]  # The base may have tests that are gone.
    results = {test.id: test for run in runs for test in run.results.values()}
    writes = [_by_its_drawers(write, runs) for run in runs for write in writes_of(run, scope.resolver.cell)]
    writes = [_by_its_likely_writers(scope, write, results) for write in writes]
    needed, more = set[TestId](), set(found.tests).union(*(write.tests for write in found.differences))
    while more:
        needed |= more
        used = (entry for test in more & results.keys() for entry in results[test].footprint)
        read = could_be_read(scope.state, more, writes, scope.resolver.footprint(frozenset(used)))
        more = {test for write, _ in read for test in write.tests} - needed
    return results.keys() - needed
