"""Finding a first failure in milliseconds. Such a look is called a *glance*.

A worker of its own keeps the tests collected on an earlier snapshot. While the present one differs from that only in
the bodies of functions, those are swapped in, and their likeliest tests are run. Finding nothing proves nothing.
"""

import asyncio
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from assay.core.errors import InputError
from assay.core.live import KnownFailure, LiveRequest
from assay.core.results import TestId, TestResult
from assay.core.snapshot import Snapshot, digest_of
from assay.core.text import TextEdit, hunks, split_lines
from assay.engine.live.changes import OpenFiles, changed_lines
from assay.engine.live.likeliest import likeliest_first
from assay.engine.live.places import Places
from assay.engine.session import Session
from assay.execution.suite import Plan, Suite
from assay.syntax.symbols import function_at
from assay.testing.map.records import TestMap, code
from assay.testing.patch_runner import Patch, PatchRunner
from assay.testing.quick_rejection import Swap, swap_for
from assay.testing.tester import Tester

_LANE = 50
_SECONDS = 0.5
"""Of tests. The run that follows has the others."""
_PATIENCE = 2.0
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


def swaps_between(path: str, old: str, new: str) -> list[Swap] | None:
    """One for each function that differs. None if anything but the bodies of functions does."""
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
        if not (swap := swap_for(path, old, "".join(lines))):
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
    # Values from the old code of a function that ran at import may be anywhere.
    entries = {code(swap.site.path, swap.function.name) for swap in swaps}
    at_import = (used for _, unit, used in loaded.test_map.units() if not unit.startswith("fixture "))
    return swaps if all(map(entries.isdisjoint, at_import)) else None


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
        if loaded and loaded.suite == suite and _still_serves(loaded, snapshot, sources):
            return loaded
        for path in sources:
            _pin(snapshot, path)
        tests = (test for test in test_map.order if suite.files is None or test.path in suite.files)
        return LoadedSuite(
            snapshot, suite, test_map, frozenset(t for t in tests if selection.status(t) == "passed")
        )

    chosen = await asyncio.to_thread(choose)
    await tester.in_lane(_LANE).run(chosen.snapshot, chosen.suite, lambda _: Plan([]))
    return chosen


def _callers(loaded: LoadedSuite, swaps: Sequence[Swap]) -> list[set[TestId]]:
    entries = (code(swap.site.path, swap.function.name) for swap in swaps)
    return [loaded.test_map.users([entry]) & loaded.passing for entry in entries]


def _likeliest(loaded: LoadedSuite, swaps: Sequence[Swap], request: LiveRequest) -> list[TestId]:
    """The function that has the fewest tests comes first, so that one with many does not crowd those out."""
    tests: dict[TestId, None] = {}
    for callers, swap in sorted(
        zip(_callers(loaded, swaps), swaps, strict=True), key=lambda one: len(one[0])
    ):
        spent = 0.0
        for test in likeliest_first(callers, loaded.test_map, [swap.function.name], request.failed_before):
            if spent <= _SECONDS / len(swaps):
                tests[test] = None
            spent += loaded.test_map.seconds([test])
    return list(tests)


async def _sure_failure(
    tester: Tester, loaded: LoadedSuite, swaps: Sequence[Swap], tests: Sequence[TestId]
) -> TestResult | None:
    runner = PatchRunner(tester, loaded.snapshot, loaded.suite, [swap.site for swap in swaps])
    patch: Patch = {swap.site: [TextEdit(swap.site.start, swap.site.end, swap.new_source)] for swap in swaps}
    trials = await runner.first_failures([(patch, dict.fromkeys(tests, _PATIENCE))], _PATIENCE, explain=True)
    failure = trials[0].failure if trials else None
    if not failure or failure.status != "failed" or failure.timed_out:
        return None
    # The order may be to blame, unless it passes without the swap after the very same tests.
    up_to_it = dict.fromkeys(tests[: tests.index(failure.id) + 1], _PATIENCE)
    trials = await runner.first_failures([({}, up_to_it)], _PATIENCE)
    return failure if trials and trials[0].outcome == "survived" else None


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


async def first_failure(session: Session, request: LiveRequest, loaded: LoadedSuite) -> KnownFailure | None:
    """A test that passed on the loaded snapshot, and surely fails on the session's."""
    tester, snapshot = (await session.checks()).tester.in_lane(_LANE), session.snapshot
    swaps = await asyncio.to_thread(_swaps, loaded, snapshot)
    if not swaps or not (tests := await asyncio.to_thread(_likeliest, loaded, swaps, request)):
        return None
    if not (failure := await _sure_failure(tester, loaded, swaps, tests)):
        return None
    places = Places(session.root, OpenFiles(snapshot, frozenset(), {}), loaded.test_map)
    return places.at(failure, _swapped_lines(loaded, swaps, failure.id))
