"""Running one shard: its share of the tests that have no result that holds."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from assay.core.errors import InputError
from assay.core.map_request import Shard
from assay.core.results import WHOLE_SUITE, TestId, TestRun
from assay.core.snapshot import Snapshot
from assay.execution.suite import Plan, TestCase
from assay.testing.affected import AffectedRun, Wish
from assay.testing.affected.imports import follow_imports
from assay.testing.map.inputs import Inputs
from assay.testing.map.records import TestMap
from assay.testing.map.selection import Selection, select_against_the_map
from assay.testing.map.shared_state import SharedState, writes_of
from assay.testing.map.update import Resolver, Runs, updated
from assay.testing.passes import looks_for, plan_of_the_whole
from assay.testing.progress import ProgressReporter
from assay.testing.sharing.map_file import ShardRun
from assay.testing.sharing.splitting import share_of
from assay.testing.tester import Tester


def _common_start(inputs: Inputs) -> Selection:
    """Every shard must split by the same map, so what other shards have stored meanwhile is passed over."""
    snapshot = inputs.snapshot
    maps = inputs.store.nearest(inputs.setup, snapshot.digests, snapshot.digest)

    def is_of_other_shards(test_map: TestMap) -> bool:
        sources = (path for path in test_map.by_file if path.endswith(".py"))
        is_current = all(test_map.files.get(path) == snapshot.digests.get(path) for path in sources)
        return is_current and not (test_map.is_complete or test_map.foreign)

    usable = [test_map for test_map in maps if not is_of_other_shards(test_map)]
    return select_against_the_map(usable[-1] if usable else TestMap(), inputs)


def refuse_if_unusable(run: TestRun) -> None:
    if WHOLE_SUITE in run.results:
        raise InputError(f"The tests cannot be collected: {run.results[WHOLE_SUITE].message}")
    if run.fault:
        raise InputError(f"The results cannot be kept, because {run.fault}.")


def _recorded(
    affected: AffectedRun, inputs: Inputs, shard: Shard, wanted: Sequence[TestId], spoilt: frozenset[TestId]
) -> tuple[TestMap, ShardRun]:
    (run,) = affected.runs
    scope, resolver = affected.scope, Resolver(inputs)
    selection, is_whole = scope.selection, bool(scope.whole_suite)
    old, order = selection.test_map, [test for test in run.collected if test not in run.loaded.guests]
    writes = writes_of(run, resolver.cell)
    rerun = () if is_whole else selection.affected.keys() & run.results.keys()
    places = {test: number for number, test in enumerate(order)}
    unexplained = SharedState(selection).unexplained(writes, rerun, set(run.results), places)
    changed = [write for write in unexplained if any(write is one for one in writes)]
    owed = {*wanted, *selection.affected}
    done = Runs([run], order, None, scope.watched, owed, changed, is_whole, spoilt)
    # The suite has not run in one process, so the session has not passed and the audit is still due.
    audited = old.audited or old.files or {"": ""}
    test_map = replace(updated(selection, inputs, resolver, done), session_passed=False, audited=audited)
    written = frozenset(write.name for write in writes)
    return test_map, ShardRun(
        shard, frozenset(run.results), written, [] if test_map.parallel else unexplained
    )


async def record_shard(
    tester: Tester, snapshot: Snapshot, shard: Shard, wish: Wish
) -> tuple[TestMap, ShardRun]:
    """In its map, the tests that other shards run have no result. Each shard collects the whole suite."""
    inputs = tester.inputs(snapshot)
    selection = await asyncio.to_thread(_common_start, inputs)
    affected = await asyncio.to_thread(AffectedRun, tester, snapshot, selection, wish)
    scope = affected.scope
    await follow_imports(scope, tester)
    old, wanted = selection.test_map, list[TestId]()

    def choose(cases: Sequence[TestCase]) -> Plan:
        wanted[:] = scope.choice.among(cases)
        share = share_of(SharedState(scope.selection), wanted, shard)
        order = [case.id for case in cases]
        tests = [test for test in order if test in share]
        if scope.whole_suite:
            return watching(plan_of_the_whole(tests, old))
        return watching(Plan(tests, looks=looks_for(tests, order, old.seconds(tests))))

    def watching(plan: Plan) -> Plan:
        return replace(plan, watch=scope.watched.watch)

    suite = replace(scope.suite, files=None, effects=frozenset())
    reporter = ProgressReporter(tester.emit, old, scope.whole_suite)
    run = await tester.run(snapshot, suite, choose, lambda progress: reporter.update([progress]))
    run = await tester.without_probes(snapshot, suite, run, watching)
    refuse_if_unusable(run)
    if not tester.state.ran_on(snapshot):
        raise InputError(
            "A file was saved while the tests ran, so their results cannot be kept. Run it again."
        )
    affected.runs = [run]
    return await asyncio.to_thread(_recorded, affected, inputs, shard, wanted, await affected.passing_apart())
