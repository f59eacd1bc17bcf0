"""Asking a worker to run a plan, and making results of the events that it sends back."""

import signal
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from assay.core.results import SessionEnd, TestId, TestResult, TestRun
from assay.execution.collection import Collection
from assay.execution.pool import Slot
from assay.execution.suite import FootprintReader, Plan, ResultReader, lines_seen, wire_watch


@dataclass
class Progress:
    """A run so far. Its listener can make a `TestRun` of it at any moment, to keep what an interrupted run found."""

    deadline: float
    reader: ResultReader
    listener: "Callable[[Progress], None]"
    collection: Collection | None = None
    plan: Plan = field(default_factory=lambda: Plan([]))
    results: dict[TestId, TestResult] = field(default_factory=dict[TestId, TestResult])
    units: dict[str, frozenset[str]] = field(default_factory=dict[str, frozenset[str]])
    imported: list[Any] = field(default_factory=list[Any])
    session: SessionEnd | None = None
    stopped: bool = False
    killed: set[TestId] = field(default_factory=set[TestId])
    """Tests whose process was killed from outside. Each gets one more try."""

    def add_units(self, units: Mapping[str, frozenset[str]]) -> None:
        for unit, entries in units.items():
            self.units[unit] = self.units.get(unit, frozenset[str]()) | entries

    def add_ending(self, units: dict[str, frozenset[str]]) -> None:
        """Whatever ran as the session ended is charged to the last test, so that a change to it ends a session."""
        entries = units.pop("test", frozenset[str]())
        self.add_units(units)
        guests = self.collection.loaded.guests if self.collection else ()
        if entries and (
            last := next((t for t in reversed(self.results.values()) if t.id not in guests), None)
        ):
            self.results[last.id] = replace(last, footprint=last.footprint | entries)

    def as_run(self) -> TestRun:
        collection = self.collection
        assert collection
        allowed = self.reader.sandbox.allowed
        loaded = replace(collection.loaded, used_services=bool(allowed.ports or allowed.sockets))
        return TestRun(
            dict(self.results),
            unfinished=tuple(test for test in self.plan.required if test not in self.results),
            collected=tuple(collection.cases),
            imported=lines_seen([*collection.seen_at_import, *self.imported], "lines", "imported"),
            session=self.session,
            judges=collection.judges,
            absent=collection.absent,
            excluded=collection.excluded,
            units=dict(self.units),
            loaded=loaded,
            stopped=self.stopped,
        )


def _was_killed(event: Mapping[str, Any]) -> bool:
    """From outside, as when memory runs short. A crash has a signal of its own, and Assay's limits a message."""
    return event.get("status") in (-9, -15) or (event["event"] == "gone" and "message" not in event)


def _how_it_ended(event: Mapping[str, Any]) -> str:
    status = event.get("status")
    if "message" in event or not isinstance(status, int):
        return event.get("message", "the test process ended before the test did")
    if status >= 0:
        return f"the test process exited with status {status} before the test ended"
    return f"the test process was ended by signal {-status} ({signal.strsignal(-status)})"


def _is_whole(plan: Plan, collection: Collection) -> bool:
    return collection.whole and collection.cases.keys() <= {*plan.required, *plan.optional}


def request_for(plan: Plan, collection: Collection, test_seconds: float) -> dict[str, object]:
    return {
        "tests": [*plan.required, *plan.optional],
        "required": len(plan.required),
        "whole": _is_whole(plan, collection),
        "watch": wire_watch(plan.watch),
        "watches_migrating": plan.watches_migrating,
        "grace": plan.grace,
        "timeout": test_seconds,
        "stop": plan.stop,
        "tolerated": [*plan.tolerated],
        "unknown": [*plan.unknown],
        "stop_at_timeout": plan.stop_at_timeout,
        "looks": plan.looks,
        "also_look_after": plan.also_look_after,
        "background": plan.background,
    }


async def follow(
    slot: Slot,
    plan: Plan,
    collection: Collection,
    footprints: FootprintReader,
    test_seconds: float,
    progress: Progress,
) -> bool:
    """Returns False if a test ended its process, and the remaining tests should still run."""
    connection, whole = slot.connection, _is_whole(plan, collection)
    assert connection
    running: TestId | None = None
    ending = False
    patience = test_seconds + max(2.0, test_seconds / 10)
    event: dict[str, Any] = {"event": ""}
    while True:
        left, is_untimed = (
            progress.deadline - time.monotonic(),
            event["event"] in ("looking", "preparing"),
        )
        event = await connection.receive(left if is_untimed else min(patience, left))
        if event["event"] in ("start", "looking", "preparing", "prepared"):
            running = TestId(event.get("id", running))
        elif event["event"] == "result":
            units = footprints.read(event)
            event["footprint"] = units.pop("test", frozenset[str]())
            progress.add_units(units)
            result = progress.reader.read(event, collection.cases[event["id"]])
            progress.results[result.id] = result
            # A module that a test imports late.
            progress.imported += (hit for hit in event["seen"] if hit[0] == "imported")
            running = None
            progress.listener(progress)
        elif event["event"] == "stopped":
            progress.stopped = True
        elif event["event"] in ("ending", "session"):
            if not (ending := event["event"] == "ending"):
                progress.add_ending(footprints.read(event))
                progress.session = progress.reader.read_session(event, whole)
        else:
            break
    await slot.settle(event)
    if ending and event["event"] != "silent":
        status = event.get("status", "unknown")
        words = f"the test process exits with status {status} as the session ends" if status else ""
        progress.session = SessionEnd(whole, words)
    is_out_of_budget = is_untimed or left < patience
    if running is None or event["event"] == "done" or (event["event"] == "silent" and is_out_of_budget):
        return True
    if _was_killed(event) and running not in progress.killed:
        progress.killed.add(running)
        return False
    message = _how_it_ended(event)
    if event["event"] == "silent":
        message = f"Timeout: still running after {test_seconds:g} s"
    progress.results[running] = TestResult(
        running,
        "failed",
        message,
        line=collection.cases[running].line,
        timed_out=event["event"] == "silent",
    )
    progress.stopped = plan.stop and running not in plan.tolerated
    return progress.stopped
