"""Finding a first failure in milliseconds. Such a look is called a *glance*.

A worker of its own keeps the tests collected on an earlier snapshot. While the present one differs from that only in
the bodies of functions, those are swapped in, and their likeliest tests are run. Any other change is imported
with only a few test files. Finding nothing proves nothing.
"""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import zip_longest
from time import monotonic

from assay.core.errors import InputError
from assay.core.live import KnownFailure, LiveRequest
from assay.core.results import TestId, TestResult
from assay.core.snapshot import Snapshot, digest_of
from assay.core.text import TextEdit, hunks, split_lines
from assay.engine.live.changes import OpenFiles, changed_lines
from assay.engine.live.likeliest import likeliest_first
from assay.engine.live.places import Places
from assay.engine.session import Session
from assay.execution.suite import Plan, Suite, TestCase, Watched
from assay.syntax.symbols import function_at
from assay.testing.map.records import TestMap, code
from assay.testing.patch_runner import Patch, PatchRunner
from assay.testing.quick_rejection import Swap, swap_for
from assay.testing.tester import Tester

_LANE = 50
_TURN_SECONDS = 0.2
"""Of tests. A turn cannot be interrupted, so the next keystroke may have to wait this long."""
_MOST_SECONDS = 3.0
"""Of all turns. The run that goes on beside them has the other tests."""
_PATIENCE = 2.0
_FEW_FILES_SECONDS = 0.15
"""For collecting, where the code has to be imported again."""
_QUICK_TO_IMPORT = 0.1
_MOST_TO_COLLECT = 10.0
_MOST_FUNCTIONS = 8


@dataclass(frozen=True)
class LoadedSuite:
    """What the worker holds. The caller only keeps it."""

    snapshot: Snapshot
    """It has pinned the files that were open."""
    suite: Suite
    test_map: TestMap
    passing: frozenset[TestId]
    may_warm_up: bool = True
    """False once a warm-up has left something that a fork cannot share, such as a thread or a file."""

    @cached_property
    def has_run(self) -> frozenset[str]:
        """The code that ran as it was loaded. Values from the old version of any of it may be anywhere."""
        units = [used for _, unit, used in self.test_map.units() if not unit.startswith("fixture ")]
        if self.suite.warm_up:
            used, shared = self.test_map.tests[self.suite.warm_up].footprint, self.test_map.shared_units
            units += [used, *(shared[unit] for unit in used & shared.keys())]
        return frozenset[str]().union(*units)


def swaps_between(path: str, old: str, new: str) -> list[Swap] | None:
    """One for each function that differs. None if anything but the bodies and defaults of functions does."""
    before, after = split_lines(old), split_lines(new)
    by_function: defaultdict[str, list[tuple[int, int, int, int]]] = defaultdict(list)
    for start, end, new_start, new_end in hunks(before, after):
        function = function_at(old, start + (start < end))
        by_function[function.name if function else ""].append((start, end, new_start, new_end))
    if len(by_function) > _MOST_FUNCTIONS:
        return None
    swaps: list[Swap] = []
    for changes in by_function.values():
        lines = list(before)
        for start, end, new_start, new_end in reversed(changes):
            lines[start:end] = after[new_start:new_end]
        if not (swap := swap_for(path, old, "".join(lines), swaps_defaults=True)):
            return None
        swaps.append(swap)
    return swaps


def _pin(snapshot: Snapshot, path: str) -> str | None:
    """The file's text, unless it has been saved again since the snapshot and before anybody read it."""
    with suppress(InputError):
        content = snapshot.content(path)
        if content is not None and digest_of(content) == snapshot.digests.get(path):
            return snapshot.get(path)
    return None


def _swaps(loaded: LoadedSuite, now: Snapshot) -> list[Swap] | None:
    then, swaps = loaded.snapshot, list[Swap]()
    for path in sorted({path for path, _ in then.digests.items() ^ now.digests.items()}):
        if not path.endswith(".py") and (now.role(path) == "doc" or now.disk.is_ignored(path)):
            continue
        if not (path.endswith(".py") and now.has(path)) or now.is_test(path):
            return None
        old = _pin(then, path)
        if old is None or (some := swaps_between(path, old, now.text(path))) is None:
            return None
        swaps += some
    entries = (code(swap.site.path, swap.function.name) for swap in swaps)
    return swaps if loaded.has_run.isdisjoint(entries) else None


def _still_serves(loaded: LoadedSuite, now: Snapshot, sources: Sequence[str]) -> bool:
    has_texts = all(_pin(loaded.snapshot, path) is not None for path in sources)
    return has_texts and _swaps(loaded, now) is not None


def _suite_for(test_map: TestMap, with_effects: frozenset[str], sources: Sequence[str]) -> Suite:
    """Every test file, or if those take long to collect, the ones that use the open files most."""
    seconds = {path: records.seconds or 0.0 for path, records in test_map.by_file.items() if records.tests}
    if sum(seconds.values()) < _MOST_TO_COLLECT:
        return Suite()
    starts = tuple(code(path, "") for path in sources)
    uses = {
        path: sum(entry.startswith(starts) for entry in test_map.by_file[path].entered) for path in seconds
    }
    files, spent = set(with_effects), 0.0
    for path in sorted(filter(uses.get, uses), key=lambda path: (-uses[path], path)):
        if (spent := spent + seconds[path]) <= _MOST_TO_COLLECT:
            files.add(path)
    return Suite(frozenset(files))


def _warm_up(test_map: TestMap, passing: frozenset[TestId]) -> TestId | None:
    """Of the tests that use every fixture that most tests share, such as a database, the one that runs least code."""
    shared = {unit for unit in test_map.shared_units if unit.startswith("fixture ")}
    uses = Counter(unit for test in passing for unit in shared & test_map.tests[test].footprint)
    if not (common := {unit for unit, count in uses.items() if count > len(passing) / 2}):
        return None
    users = (test for test in passing if common <= test_map.tests[test].footprint)
    return min(users, key=lambda test: (len(test_map.tests[test].footprint), test), default=None)


async def prepare(session: Session, request: LiveRequest, loaded: LoadedSuite | None) -> LoadedSuite | None:
    """It is for a snapshot whose tests have all run."""
    tester, snapshot = (await session.checks()).tester, session.snapshot
    selection = await tester.select(snapshot)
    test_map, sources = selection.test_map, [path for path in request.opened if not snapshot.is_test(path)]
    importing = sum(records.seconds or 0 for records in test_map.by_file.values())
    is_quick_anyway = tester.is_small and importing + test_map.seconds(test_map.order) < _QUICK_TO_IMPORT
    if is_quick_anyway or not (sources and test_map.tests):
        return None

    def choose() -> LoadedSuite:
        suite = _suite_for(test_map, selection.with_effects, sources)
        # A function can be swapped only in a module that is loaded.
        known = ((path, test_map.by_file.get(path)) for path in sources)
        late = frozenset(path for path, records in known if records and records.importer is None)
        has_files = loaded and loaded.suite.files == suite.files and late <= loaded.suite.extra
        if loaded and has_files and _still_serves(loaded, snapshot, sources):
            return loaded
        for path in sources:
            _pin(snapshot, path)
        tests = (test for test in test_map.order if suite.files is None or test.path in suite.files)
        passing = frozenset(test for test in tests if selection.status(test) == "passed")
        may_warm_up = tester.runner.forks and (loaded is None or loaded.may_warm_up)
        suite = replace(suite, extra=late, warm_up=_warm_up(test_map, passing) if may_warm_up else None)
        return LoadedSuite(snapshot, suite, test_map, passing, may_warm_up)

    chosen, tester = await asyncio.to_thread(choose), tester.in_lane(_LANE)
    await tester.run(chosen.snapshot, chosen.suite, lambda _: Plan([]))
    if chosen.suite.warm_up and not tester.has_loaded(chosen.snapshot, chosen.suite):
        chosen = replace(chosen, suite=replace(chosen.suite, warm_up=None), may_warm_up=False)
        await tester.run(chosen.snapshot, chosen.suite, lambda _: Plan([]))
    return chosen


def _callers(loaded: LoadedSuite, swaps: Sequence[Swap]) -> list[set[TestId]]:
    entries = (code(swap.site.path, swap.function.name) for swap in swaps)
    return [loaded.test_map.users([entry]) & loaded.passing for entry in entries]


def _likeliest(loaded: LoadedSuite, swaps: Sequence[Swap], request: LiveRequest) -> list[TestId]:
    """The functions take turns, so that one with many tests does not crowd out the others."""
    ranked = (
        likeliest_first(callers, loaded.test_map, [swap.function.name], request.failed_before)
        for callers, swap in zip(_callers(loaded, swaps), swaps, strict=True)
    )
    return list(dict.fromkeys(test for turn in zip_longest(*ranked) for test in turn if test))


def _in_turns(tests: Sequence[TestId], test_map: TestMap) -> Iterator[list[TestId]]:
    """A test that would outlast the wait for it is left to the run."""
    turn, spent = list[TestId](), 0.0
    for test in tests:
        if (seconds := test_map.seconds([test])) < _PATIENCE / 2:
            turn.append(test)
            spent += seconds
        if spent > _TURN_SECONDS:
            yield turn
            turn, spent = [], 0.0
    if turn:
        yield turn


async def _passes_where_loaded(runner: PatchRunner, tests: Sequence[TestId], failed: TestId) -> bool:
    """The order may be to blame for a failure, unless the test passes on the old code after the very same tests."""
    up_to_it = dict.fromkeys(tests[: tests.index(failed) + 1], _PATIENCE)
    trials = await runner.first_failures([({}, up_to_it)], _PATIENCE)
    return bool(trials) and trials[0].outcome == "survived"


async def _sure_failure(
    tester: Tester, loaded: LoadedSuite, swaps: Sequence[Swap], tests: Sequence[TestId]
) -> TestResult | None:
    runner = PatchRunner(tester, loaded.snapshot, loaded.suite, [swap.site for swap in swaps])
    patch: Patch = {swap.site: [TextEdit(swap.site.start, swap.site.end, swap.new_source)] for swap in swaps}
    trials = await runner.first_failures([(patch, dict.fromkeys(tests, _PATIENCE))], _PATIENCE, explain=True)
    failure = trials[0].failure if trials else None
    if not failure or failure.status != "failed" or failure.timed_out:
        return None
    return failure if await _passes_where_loaded(runner, tests, failure.id) else None


def _swapped_lines(loaded: LoadedSuite, swaps: Sequence[Swap], test: TestId) -> Mapping[str, int]:
    """A swap is not traced, but only the new lines can have made the difference."""
    lines: dict[str, int] = {}
    for callers, swap in zip(_callers(loaded, swaps), swaps, strict=True):
        path, new = swap.site.path, "".join(swap.new_lines)
        if test in callers and (changed := changed_lines(loaded.snapshot.text(path), new, True)):
            above = (
                s.growth for s in swaps if s.site.path == path and s.function.start < swap.function.start
            )
            lines[path] = min(max(changed), swap.function.end + swap.growth) + sum(above)
    return lines


async def first_failure(
    session: Session, request: LiveRequest, loaded: LoadedSuite, go_on: Callable[[], bool]
) -> KnownFailure | None:
    """A test that passed on the loaded snapshot, and surely fails on the session's. Each turn asks `go_on`."""
    tester, snapshot = (await session.checks()).tester.in_lane(_LANE), session.snapshot
    if not (swaps := await asyncio.to_thread(_swaps, loaded, snapshot)):
        return None
    tests, deadline = await asyncio.to_thread(_likeliest, loaded, swaps, request), monotonic() + _MOST_SECONDS
    for turn in _in_turns(tests, loaded.test_map):
        if monotonic() > deadline or not go_on():
            break
        if failure := await _sure_failure(tester, loaded, swaps, turn):
            places = Places(session.root, OpenFiles(snapshot, frozenset(), {}), loaded.test_map)
            return places.at(failure, _swapped_lines(loaded, swaps, failure.id))
    return None


def _in_few_files(tests: Sequence[TestId], test_map: TestMap) -> list[TestId]:
    """The first turn of those tests whose files are quick to collect together."""
    files, spare = set[str](), _FEW_FILES_SECONDS
    for path in dict.fromkeys(test.path for test in tests):
        if (seconds := test_map.by_file[path].seconds) is not None and (seconds <= spare or not files):
            files.add(path)
            spare -= seconds
    return next(_in_turns([test for test in tests if test.path in files], test_map), list[TestId]())


async def first_failure_by_import(
    tester: Tester,
    snapshot: Snapshot,
    loaded: LoadedSuite,
    likeliest: Sequence[TestId],
    watch: Mapping[str, Watched],
    with_effects: frozenset[str],
) -> TestResult | None:
    """Of the likeliest tests, one that passed on the loaded snapshot, and surely fails on this one."""
    if not (tests := _in_few_files(likeliest, loaded.test_map)):
        return None

    def choose(cases: Sequence[TestCase]) -> Plan:
        known = {case.id for case in cases}
        return Plan([], tests if known.issuperset(tests) else [], _PATIENCE, watch, stop=True)

    files = with_effects.union(test.path for test in tests)
    suite = Suite(files, watched=frozenset(watch), within=frozenset(watch.items()))
    run = await tester.run(snapshot, suite, choose)
    if not (failure := next((test for test in run.having("failed") if test.id in tests), None)):
        return None
    runner = PatchRunner(tester.in_lane(_LANE), loaded.snapshot, loaded.suite)
    # Cancelling this would kill the worker that the next glance needs.
    return failure if await asyncio.shield(_passes_where_loaded(runner, tests, failure.id)) else None
