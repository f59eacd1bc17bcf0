"""Running plans against a collected suite, whichever framework collected it."""

from __future__ import annotations

import atexit
import os
import signal
import sys
from contextlib import ExitStack, suppress
from importlib import import_module
from typing import Any, Protocol

from . import processes, thresholds
from .access_log import Ledger
from .channel import Channel
from .clocks import wall_time
from .coverage import Watch, seen_by_children
from .failures import Timeout, shortened
from .leftovers import Leftovers

_EXIT_SECONDS = 2.0


class Collected(Protocol):
    def describe(self) -> list[dict[str, Any]]:
        """Each test's `id`, `line`, `names` and whether it is a `doctest`."""
        ...

    def run(self, test: str, following: str | None) -> dict[str, Any]:
        """The test's `status`, and `message` and `frames` if it did not pass."""
        ...

    def alias(self, name: str, test: str) -> None:
        """Let `test` go by another id too."""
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
        self.command: dict[str, Any] = request["command"]
        self.judges: list[str] = []
        """What passes or fails the session as a whole, so that part of the suite says nothing about it."""
        self.absent: list[str] = []
        """What the project's command needs for its judgement, and is not installed."""
        self.guests: set[str] = set()
        """Tests that the project itself would not run."""
        self.ends_partial_runs = False
        self.served = False
        self.ledger = Ledger()
        self._tear_down: bool = request["tear_down"]
        self._channel, self._fork = channel, fork
        self._notes: str = request["notes"]
        self.shareable = processes.open_files()
        """The open files that do not keep it from forking."""
        self._coverage = thresholds.CoverageRun(options := self.command["coverage"] or {})
        if options and thresholds.is_set(options.get("fail-under"), options.get("rcfile")):
            self.judges.append(thresholds.JUDGE)
            if self.files is None and not self._coverage.start():
                self.absent.append("coverage")
        self.watch = Watch(self.root, request["watch"], record=request["record"])
        self.leftovers: Leftovers | None = None
        self.watch.start()

    def give_up(self, failure: dict[str, Any]) -> None:
        self._channel.send("broken", imported=self.watch.stop(), **self.ledger.explain(failure, True))

    def serve(self, collected: Collected) -> None:
        """Returns only in a process whose plan has run, for its framework to end the session and `conclude`."""
        self.served = True
        imported, folder = self.watch.stop(), os.getcwd()
        used, _ = self.watch.footprint.take()
        self.ledger.imported()
        reusable = processes.can_fork(self.shareable)
        fork = self._fork and reusable
        self._channel.send(
            "collected",
            tests=collected.describe(),
            problems=self.problems,
            imported=imported,
            used=list(used),
            reusable=reusable,
            forks=fork,
            judges=list(dict.fromkeys(self.judges)),
            absent=self.absent,
        )
        while (plan := self._channel.receive()) is not None:
            os.chdir(folder)  # A test may have deleted it, and it has been made anew.
            plan["fork"] = fork  # A job may fork again, but only where that is safe.
            if fork and (status := processes.fork_and_wait()) is not None:
                self._channel.send("ended", status=status)
                continue
            with suppress(BaseException):  # The runner takes a missing `done` for a crash.
                if self._follow(collected, plan):
                    self._channel.send("ending")
                    return
                self._end(collected)
            break
        processes.leave()

    def _follow(self, collected: Collected, plan: dict[str, Any]) -> bool:
        """Returns whether the way in which the session ends is worth seeing."""
        for name, test in plan["aliases"].items():
            collected.alias(name, test)
        if plan.get("whole"):
            return self._run(collected, plan)
        thresholds.stop()
        if "job" in plan:
            job = import_module(f"{__package__}.jobs.{plan['job']}")
            job.run(collected, self.root, plan, self._channel.send)
            return False
        # Ending can take a second, and only a run that is recorded is one that a verdict rests on.
        return self._run(collected, plan) and plan["record"] and self.ends_partial_runs and not self.judges

    def conclude(self, status: int, said: list[str], coverage: float | None = None) -> None:
        """Report how the session ended, apart from the failures of single tests, and exit."""
        total, complaint = self._coverage.report()
        processes.end_children()
        with suppress(Timeout), Alarm(_EXIT_SECONDS):
            atexit._run_exitfuncs()  # pyright: ignore[reportPrivateUsage]
        if status and not said:
            said = [f"the test command exits with status {status}"]
        message = "\n".join([*(said if status else []), *filter(None, [complaint])])
        self._channel.send(
            "session",
            message=shortened(message.replace(self.root + os.sep, "")),
            coverage=coverage if total is None else total,
            read=self.ledger.files_read(),
        )
        self._channel.send("done")
        processes.leave()

    def _run(self, collected: Collected, plan: dict[str, Any]) -> bool:
        """Returns whether every test ran."""
        tests: list[str] = plan["tests"]
        tolerated, unknown = set(plan["tolerated"]), set(plan["unknown"])
        if plan["background"] and sys.platform != "win32":
            os.nice(19)
        watch = self.watch
        watch.aim(plan["watch"], plan["record"])
        watch.invite_children(plan["watch"], self._notes)
        self.leftovers = Leftovers(self.root) if plan["record"] else None
        owner, grace = os.getpid(), plan["grace"]
        for index, test in enumerate(tests):
            optional = index >= plan["required"]
            if optional and grace <= 0:
                return False
            self._channel.send("start", id=test)
            alarm = Alarm(min(grace, plan["timeout"]) if optional else plan["timeout"])
            following = tests[index + 1] if index + 1 < len(tests) else None
            began = wall_time()
            watch.footprint.begin(test)
            with thresholds.paused() if test in self.guests else ExitStack():
                watch.start()
                try:
                    with alarm:
                        result: dict[str, Any] = collected.run(test, None if following == test else following)
                except (Timeout, KeyboardInterrupt, Exception) as error:  # noqa: BLE001 - It is the test's.
                    result = {"status": "failed", "message": f"{type(error).__name__}: {error}"}
                seen = watch.stop()
            seconds = wall_time() - began
            if os.getpid() != owner:  # The test forked, and this is its child.
                processes.leave()
            if optional:
                grace -= seconds
                if alarm.rang:
                    return False
            if alarm.rang and result["status"] != "failed":
                result = {
                    "status": "failed",
                    "message": f"Timeout: still running after {plan['timeout']:g} s",
                }
            elsewhere, *entries = seen_by_children(self._notes)
            result.update(seen=seen + elsewhere, footprint=self._footprint(*entries, last=following is None))
            self._channel.send("result", id=test, seconds=seconds, **result)
            suspect = test in unknown and any(hit[0] == "lines" for hit in result["seen"])
            excused = test in tolerated and not (suspect or (alarm.rang and plan["stop_at_timeout"]))
            if plan["stop"] and result["status"] == "failed" and not excused:
                return False
        return True

    def _footprint(self, ended: list[str], running: list[str], last: bool) -> dict[str, object] | None:
        if not self.leftovers:
            return None
        used, kept = self.watch.footprint.take(ended, running)
        written = {entry for entry in used if entry.startswith("wrote ")}
        self.leftovers.wrote(entry.partition(" ")[2] for entry in written)
        # What a process that goes on running remembers cannot be seen.
        leaves = bool(running) or self.leftovers.check(last)
        shares = [] if leaves is None else self.leftovers.touched()
        return {"used": [*used - written], "kept": [*kept - written], "leaves": leaves, "shares": shares}

    def _end(self, collected: Collected) -> None:
        if self._tear_down:  # What tests made in a service is not thrown away with the view.
            with suppress(Exception):
                collected.finish()
        self._channel.send("done")
