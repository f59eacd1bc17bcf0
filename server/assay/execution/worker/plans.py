"""Running plans against a collected suite, whichever framework collected it."""

from __future__ import annotations

import os
import signal
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any, Protocol

from . import processes
from .access_log import Ledger
from .channel import Channel
from .clocks import wall_time
from .coverage import Watch, invite_children, seen_by_children
from .failures import Timeout


class Collected(Protocol):
    def describe(self) -> list[dict[str, Any]]:
        """Each test's `id`, `line`, `names` and whether it is a `doctest`."""
        ...

    def run(self, test: str, following: str | None) -> dict[str, Any]:
        """The test's `status`, and `message` and `frames` if it did not pass."""
        ...

    def finish(self) -> None:
        """Tear down whatever is still set up."""
        ...


class Alarm:
    """Interrupts a test at its time limit. The runner ends a test that this cannot reach."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self.rang = False

    def _ring(self, *_: object) -> None:
        self.rang = True
        raise Timeout(f"still running after {self._seconds:g} s")

    def __enter__(self) -> None:
        if sys.platform != "win32":
            signal.signal(signal.SIGALRM, self._ring)
            signal.setitimer(signal.ITIMER_REAL, self._seconds)

    def __exit__(self, *_: object) -> None:
        if sys.platform != "win32":
            signal.setitimer(signal.ITIMER_REAL, 0)


class Suite:
    """One collection, from before the first import to its last plan."""

    def __init__(self, channel: Channel, request: dict[str, Any], fork: bool) -> None:
        self.root: str = request["root"]
        self.files: set[str] | None = None if request["files"] is None else set(request["files"])
        self.extra: list[str] = request["extra"]
        self.problems: list[dict[str, Any]] = []
        self.served = False
        self.ledger = Ledger()
        self._tear_down: bool = request["tear_down"]
        self._channel, self._fork = channel, fork
        self._notes: str = request["notes"]
        self._files_before = processes.open_files()
        self._watch = Watch(self.root, request["watch"])
        self._watch.start()

    def give_up(self, failure: dict[str, Any]) -> None:
        self._channel.send("broken", imported=self._watch.stop(), **self.ledger.explain(failure, True))

    def serve(self, collected: Collected) -> None:
        self.served = True
        imported, folder = self._watch.stop(), os.getcwd()
        self.ledger.imported()
        fork = self._fork and processes.can_fork(self._files_before)
        self._channel.send(
            "collected", tests=collected.describe(), problems=self.problems, imported=imported, reusable=fork
        )
        while (plan := self._channel.receive()) is not None:
            os.chdir(folder)  # A test may have deleted it, and it has been made anew.
            plan["fork"] = fork  # A job may fork again, but only where that is safe.
            if not fork:
                self._run(collected, plan)
                break
            self._channel.send("ended", status=processes.in_child(lambda: self._run(collected, plan)))
        processes.leave()

    def _run(self, collected: Collected, plan: dict[str, Any]) -> None:
        if "job" in plan:
            job = import_module(f"{__package__}.jobs.{plan['job']}")
            job.run(collected, self.root, plan, self._channel.send)
            self._end(collected)
            return
        tests: list[str] = plan["tests"]
        tolerated = set(plan["tolerated"])
        watch = Watch(self.root, plan["watch"], self._notes, os.getpid())
        invite_children(self.root, plan["watch"], self._notes)
        owner, grace = os.getpid(), plan["grace"]
        for index, test in enumerate(tests):
            optional = index >= plan["required"]
            if optional and grace <= 0:
                break
            self._channel.send("start", id=test)
            alarm = Alarm(min(grace, plan["timeout"]) if optional else plan["timeout"])
            following = tests[index + 1] if index + 1 < len(tests) else None
            began = wall_time()
            watch.start()
            try:
                with alarm:
                    result = collected.run(test, None if following == test else following)
            except (Timeout, KeyboardInterrupt, Exception) as error:  # noqa: BLE001 - It is the test's.
                result = {"status": "failed", "message": f"{type(error).__name__}: {error}"}
            seen = watch.stop() + seen_by_children(self._notes)
            seconds = wall_time() - began
            if os.getpid() != owner:  # The test forked, and this is its child.
                processes.leave()
            if optional:
                grace -= seconds
                if alarm.rang:
                    break
            if alarm.rang and result["status"] != "failed":
                result = {
                    "status": "failed",
                    "message": f"Timeout: still running after {plan['timeout']:g} s",
                }
            self._channel.send("result", id=test, seconds=seconds, seen=seen, **result)
            if plan["stop"] and result["status"] == "failed" and test not in tolerated:
                break
        self._end(collected)

    def _end(self, collected: Collected) -> None:
        if self._tear_down:  # What tests made in a service is not thrown away with the view.
            with suppress(Exception):
                collected.finish()
        self._channel.send("done")
