"""Making one map out of those of several shards.

A shard's tests never met the state that other shards' tests left. That is harmless where the state is what the map
already had. Where it is not, the tests that left it and those that could read it lose their results, and so the next
check runs them together and in order.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from assay.core.results import TestId
from assay.testing.map.records import FileRecords, Footprint, Record, TestMap
from assay.testing.map.shared_state import SharedState, Write
from assay.testing.sharing.map_file import ShardRun

_DISPUTED = "disputed"
"""Stands for a digest on which the shards differ. Nothing has it, so whatever used that input runs again."""


def _agreed(digests: Sequence[Mapping[str, str]], absent: str | None) -> dict[str, str]:
    """`absent` is the digest of a name that a shard lacks, or None if that shard has no say."""
    agreed: dict[str, str] = {}
    for name in sorted({name for some in digests for name in some}):
        found = {some.get(name, absent) for some in digests}
        first, *others = (digest for digest in found if digest is not None)
        agreed[name] = _DISPUTED if others else first
    return agreed


def _record(test: TestId, candidates: Sequence[tuple[Record, ShardRun]]) -> Record:
    """That of a shard which ran it, and of those the worst."""
    records = [record for record, run in candidates if test in run.ran] or [one for one, _ in candidates]
    return max(records, key=lambda record: (record.spoilt, record.stale, record.status != "passed"))


def _file(parts: Sequence[tuple[FileRecords, ShardRun]]) -> FileRecords:
    units: defaultdict[str, Footprint] = defaultdict(frozenset)
    candidates: defaultdict[TestId, list[tuple[Record, ShardRun]]] = defaultdict(list)
    for records, run in parts:
        for unit, footprint in records.units.items():
            units[unit] |= footprint
        for test, record in records.tests.items():
            candidates[test].append((record, run))
    tests = {test: _record(test, some) for test, some in candidates.items()}
    return replace(parts[0][0], tests=tests, units=dict(units))


def merged(shards: Sequence[tuple[TestMap, ShardRun]]) -> TestMap:
    maps = [test_map for test_map, _ in shards]
    paths = dict.fromkeys(path for test_map in maps for path in test_map.by_file)
    return replace(
        maps[0],
        files=_agreed([test_map.files for test_map in maps], absent=""),
        values=_agreed([test_map.values for test_map in maps], absent=None),
        by_file={
            path: _file([(one.by_file[path], run) for one, run in shards if path in one.by_file])
            for path in paths
        },
        order=tuple(dict.fromkeys(test for test_map in maps for test in test_map.order)),
        handed=frozenset[str]().union(*(test_map.handed for test_map in maps)),
        judges=tuple(dict.fromkeys(judge for test_map in maps for judge in test_map.judges)),
        sees_native=all(test_map.sees_native for test_map in maps),
    )


def _first_to_add(state: SharedState, write: Write) -> Sequence[TestId]:
    """The earlier tests that gave a dictionary the same key and value, as when each shard fills a cache for itself.

    Later tests meet the same state either way. But adding a key twice may fail, so the two writers must run together.
    """
    places = state.selection.test_map.places
    earlier = state.leading_to_the_same(write, places, places.get(write.tests[0], 0) - 1)
    return earlier[0].tests if earlier and write.cell.kind == "added" else ()


def disturbed(state: SharedState, runs: Sequence[ShardRun]) -> set[TestId]:
    """The tests that must run again in one process. `state` is that of the merged map."""
    test_map, found = state.selection.test_map, set[TestId]()
    never_ran = [test for test, record in test_map.tests.items() if record.stale and not record.footprint]
    have_all_run = set[TestId]().union(*(run.ran for run in runs)).issuperset(test_map.order)
    everywhere = set[str]()
    if len(runs) == runs[0].shard.total > 1:
        # What every shard has written for itself is as it would be in one process.
        everywhere = set(runs[0].written).intersection(*(run.written for run in runs))
    for run in runs:
        by_owners: defaultdict[tuple[str, ...], list[Write]] = defaultdict(list)
        # Where no result is reused, every test has filled its caches with the present code.
        for write in state.without_mere_keys(run.unexplained, (), ()) if have_all_run else run.unexplained:
            if write.name in everywhere or state.is_scratch(write):
                continue
            if earlier := _first_to_add(state, write):
                found.update(earlier, write.tests)
            else:
                by_owners[write.cell.owners].append(write)
        for writes in by_owners.values():
            concerned = {*state.readers(writes, test_map.order), *state.writers(writes), *never_ran}
            if not concerned <= run.ran:
                found.update(concerned, *(write.tests for write in writes))
    return found


def without_results(test_map: TestMap, tests: Collection[TestId]) -> TestMap:
    def marked(records: FileRecords, stale: Iterable[TestId]) -> FileRecords:
        again = {test: records.tests[test]._replace(stale=True) for test in stale}
        return replace(records, tests={**records.tests, **again}) if again else records

    by_file = {path: marked(one, one.tests.keys() & tests) for path, one in test_map.by_file.items()}
    return replace(test_map, by_file=by_file)
