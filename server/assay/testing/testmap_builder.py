"""Building the test map in steps, on a runner of its own so that no request waits for it."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import cache
from typing import Any

from assay.core.snapshot import Snapshot
from assay.execution.runner import Limits, Runner
from assay.execution.suite import Plan, Suite
from assay.syntax.symbols import functions
from assay.testing.baseline import Tester
from assay.testing.testmap import TestMap, data_digest
from assay.workspace.import_index import source_of

ASK_ABOVE_SECONDS = 180
_STEP_SECONDS = 10
_STEP_TESTS = 2000
_IMPORT_SECONDS = 600

Ask = Callable[[float], Awaitable[bool | None]]
"""Given the expected seconds, says whether to go on. None means no answer, so ask another time."""
Progress = Callable[[int, int], None]


class _Builder:
    def __init__(self, snapshot: Snapshot, start: TestMap) -> None:
        self.map = start.copy()
        self._numbers = {name: number for number, name in enumerate(start.functions)}

        @cache
        def owners(path: str) -> dict[int, str]:
            return {
                n: f.name for f in functions(source_of(snapshot, path)) for n in range(f.start, f.end + 1)
            }

        @cache
        def bodies(path: str) -> dict[int, str]:
            found = (f for f in functions(source_of(snapshot, path)) if f.node)
            return {n: f.name for f in found if f.node for n in range(f.node.body[0].lineno, f.end + 1)}

        self._owners, self._bodies = owners, bodies

    def _numbered(self, places: Iterable[Sequence[Any]], names: Callable[[str], dict[int, str]]) -> set[int]:
        found = {f"{path}::{names(path)[line]}" for path, line in places if line in names(path)}
        for name in sorted(found - self._numbers.keys()):
            self._numbers[name] = len(self.map.functions)
            self.map.functions.append(name)
        return {self._numbers[name] for name in found}

    def add_imports(self, places: Iterable[Sequence[Any]]) -> None:
        self.map.shared = sorted({*self.map.shared, *self._numbered(places, self._bodies)})

    def add(self, events: list[dict[str, Any]], asked: Sequence[str]) -> None:
        found = self.map = self.map.copy()
        started = {event["id"] for event in events if event["event"] == "start"} or set(asked)
        whole: set[str] = set()
        for event in (event for event in events if event["event"] == "called"):
            test, path = event["id"], event["id"].partition("::")[0]
            found.tests[test] = sorted(self._numbered(event["test"], self._owners))
            if event["file"]:
                found.by_file[path] = sorted(
                    {*found.by_file.get(path, ()), *self._numbered(event["file"], self._owners)}
                )
            if event["all"]:
                found.shared = sorted({*found.shared, *self._numbered(event["all"], self._owners)})
            if event["whole"]:
                whole.add(test)
        for test in started:
            found.tests.setdefault(test, [])
        found.opaque = sorted({*found.opaque, *started} - whole)
        found.pending = [test for test in found.pending if test not in started]


async def _build(
    tester: Tester, runner: Runner, snapshot: Snapshot, ask: Ask | None, progress: Progress
) -> bool:
    state, limits = tester.state, Limits(tester.limits.test * 2, _IMPORT_SECONDS)
    suite = Suite(watched=frozenset(snapshot.python_files()))
    loaded = await runner.run(snapshot, suite, lambda _: Plan([]), limits, tester.redactor)
    builder = _Builder(snapshot, state.test_map)
    await asyncio.to_thread(builder.map.renew, snapshot, state.index, loaded.collected)
    await asyncio.to_thread(
        builder.add_imports, ((p, n) for p, lines in loaded.imported.items() for n in lines)
    )
    total, began = len(builder.map.pending), time.monotonic()
    while True:
        await asyncio.to_thread(state.keep_map, builder.map)
        left = len(builder.map.pending)
        progress(total - left, total)
        if not left:
            return True
        expected = (time.monotonic() - began) * total / (total - left) if left < total else 0
        if ask and expected > ASK_ABOVE_SECONDS and not builder.map.consent:
            builder.map.consent = await ask(expected) if builder.map.consent is None else False
            if not builder.map.consent:
                await asyncio.to_thread(state.keep_map, builder.map)
                return False
        tests = builder.map.pending[:_STEP_TESTS]
        job = {
            "job": "call_coverage",
            "tests": tests,
            "seconds": _STEP_SECONDS,
            "timeout": tester.limits.test,
        }
        await asyncio.to_thread(builder.add, await runner.run_job(snapshot, suite, job, limits), tests)


async def build_map(tester: Tester, snapshot: Snapshot, ask: Ask | None, progress: Progress) -> bool:
    """Map the tests that are new or stale, and say whether the map is whole. With no `ask`, it never asks.

    Each step is saved, so cancelling loses little.
    """
    state = tester.state
    known = await asyncio.to_thread(lambda: state.test_map)
    if (
        known.tests
        and not known.pending
        and known.data == await asyncio.to_thread(data_digest, snapshot)
        and known.versions == await asyncio.to_thread(state.index.digests, snapshot)
    ):
        return True
    if ask and known.consent is False:
        return False
    runner = state.new_runner()
    try:
        return await _build(tester, runner, snapshot, ask, progress)
    finally:
        await runner.aclose()
