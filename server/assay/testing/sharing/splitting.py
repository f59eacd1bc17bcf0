"""Sharing tests out among shards. Each shard works this out for itself, so it rests on nothing but its arguments."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from assay.core.map_request import Shard
from assay.core.results import TestId
from assay.testing.map.precautions import leaned_on
from assay.testing.map.records import TestMap
from assay.testing.map.shared_state import SharedState, Write

_SPARE_SHARE = 0.03
"""Of a shard's time, for tests of other shards that are repeated only as a precaution."""
_OVERHEAD = 0.001
"""Seconds that the runner spends on each test, beyond the test's own."""


@dataclass(frozen=True)
class _Group:
    files: frozenset[str]
    seconds: float


def _seconds_by_file(test_map: TestMap, by_file: Mapping[str, Sequence[TestId]]) -> dict[str, float]:
    """A test that has never run counts as an average one."""
    known = {test: record.seconds for test, record in test_map.tests.items() if record.seconds}
    average = fmean(known.values()) if known else 0.0
    return {path: sum(known.get(test, average) + _OVERHEAD for test in by_file[path]) for path in by_file}


def _leaned_on(state: SharedState, tests: Sequence[TestId]) -> list[tuple[Write, bool]]:
    places = state.selection.test_map.places
    return list(leaned_on(state, tests, max((places.get(test, len(places)) for test in tests), default=0)))


def _groups(state: SharedState, by_file: Mapping[str, Sequence[TestId]], count: int) -> list[_Group]:
    """A file joins those whose state it could read, as long as together they fit into one shard."""
    seconds = _seconds_by_file(state.selection.test_map, by_file)
    room = sum(seconds.values()) / count
    group_of = {path: _Group(frozenset([path]), seconds[path]) for path in by_file}
    for path, tests in by_file.items():
        writes = (write for write, _ in _leaned_on(state, tests) if write.is_the_projects)
        for other in sorted({test.path for write in writes for test in write.tests} & by_file.keys()):
            ours, theirs = group_of[path], group_of[other]
            if ours is not theirs and ours.seconds + theirs.seconds <= room:
                joined = _Group(ours.files | theirs.files, ours.seconds + theirs.seconds)
                group_of.update(dict.fromkeys(joined.files, joined))
    return sorted(set(group_of.values()), key=lambda group: (-group.seconds, min(group.files)))


def _repeated(state: SharedState, own: Sequence[TestId]) -> set[TestId]:
    """Tests of other shards that run here too, for the state that they leave."""
    test_map, have = state.selection.test_map, set(own)
    spare = _SPARE_SHARE * test_map.seconds(own)
    leaned = sorted(_leaned_on(state, own), key=lambda pair: (test_map.seconds(pair[0].tests), pair[0].name))
    for write, is_named in leaned:
        cost = test_map.seconds(set(write.tests) - have)
        if is_named or write.is_the_projects:
            have.update(write.tests)
        elif cost <= spare:
            have.update(write.tests)
            spare -= cost
    return have.difference(own)


def share_of(state: SharedState, tests: Sequence[TestId], shard: Shard) -> Collection[TestId]:
    """Which of the tests a shard runs, with those that they lean on. The longest files are handed out first."""
    by_file: defaultdict[str, list[TestId]] = defaultdict(list)
    for test in tests:
        by_file[test.path].append(test)
    loads, files = [0.0] * shard.total, set[str]()
    for group in _groups(state, by_file, shard.total):
        lightest = loads.index(min(loads))
        loads[lightest] += group.seconds
        if lightest == shard.number - 1:
            files |= group.files
    own = [test for test in tests if test.path in files]
    return {*own, *_repeated(state, own)} if own else ()
