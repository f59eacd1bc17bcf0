"""Running plans against a collected suite, whichever framework collected it."""

from __future__ import annotations

import atexit
import gc
import os
import signal
import sys
from collections.abc import Generator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from importlib import import_module
from typing import Any, Protocol

from . import frameworks, processes, thresholds, variables
from .access_log import Ledger
from .channel import Channel
from .clocks import wall_time
from .failures import Timeout, shortened
from .recording.inotify import Inotify
from .recording.recorder import Recorder
from .recording.wire import FootprintWriter
from .state.leftovers import Leftovers

_EXIT_SECONDS = 2.0
_LONG_SET_UP = 10
_WHILE_COLLECTING = (200_000, 20, 1000)
"""Thresholds for the garbage collector. Loading a suite makes many objects, and next to no garbage."""
ANY_TEST = "*"
"""As the test that follows, it keeps what the whole session shares set up."""


class Collected(Protocol):
    def describe(self) -> list[dict[str, Any]]:
        """Each test's `id`, `line`, `names`, `signature` and whether it is a `doctest`."""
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
        self.put_off_for = 0.0
        """Seconds, which are not the test's own."""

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

    @contextmanager
    def put_off(self, channel: Channel) -> Generator[None]:
        """Migrating a database falls within the first test, but has a longer limit of its own."""
        channel.send("preparing")
        began = wall_time()
        try:
            with Alarm(self._seconds * _LONG_SET_UP):
                yield
        finally:
            self.put_off_for += wall_time() - began
            channel.send("prepared")
            self.__enter__()


def _share_a_class(test: str, other: str) -> bool:
    owner, others = (name.partition("[")[0].rpartition("::")[0] for name in (test, other))
    return "::" in owner and owner == others


class _Looks:
    """When a plan looks for state: never, after the tests that it lists, or as often as there is time for."""

    def __init__(self, leftovers: Leftovers, plan: dict[str, Any], channel: Channel) -> None:
        wanted: list[str] | str | None = plan["looks"]
        self._leftovers, self._wanted, self._channel = leftovers, wanted, channel
        self._after: frozenset[str] = frozenset(
            wanted if isinstance(wanted, list) else plan["also_look_after"]
        )
        leftovers.in_shared_code = False
        if wanted:
            leftovers.start()

    def before(self, test: str) -> None:
        self._leftovers.begin_test(is_due=test in self._after)

    def after(self, test: str, following: str | None, progress: float) -> dict[str, Any]:
        leftovers = self._leftovers
        is_time = following is None or leftovers.has_time(_share_a_class(test, following), progress)
        if leftovers.is_due or (self._wanted == "often" and is_time):
            self._channel.send("looking")  # The time that this takes is not the test's.
            return {"left": leftovers.look()}
        return {}


class WorkerSuite:
    """One collection, from before the first import to its last plan."""

    def __init__(self, channel: Channel, request: dict[str, Any], inotify: Inotify, fork: bool) -> None:
        self._gc_thresholds = gc.get_threshold()
        gc.set_threshold(*_WHILE_COLLECTING)
        self.root: str = request["root"]
        self.files: set[str] | None = None if request["files"] is None else set(request["files"])
        self._without = set(request["without"])
        self.extra: list[str] = request["extra"]
        self.problems: list[dict[str, Any]] = []
        self.command: dict[str, Any] = request["command"]
        self.judges: list[str] = []
        """What passes or fails the session as a whole, so that part of the suite says nothing about it."""
        self.absent: list[str] = []
        """What the project's command needs for its judgement, and is not installed."""
        self.guests: set[str] = set()
        """Tests that the project itself would not run."""
        self.is_parallel: bool = self.command["parallel"]
        """The project's own command spreads its tests over several processes."""
        self.served = False
        self.ledger = Ledger()
        self._tear_down: bool = request["tear_down"]
        self._warm_up: str | None = request["warm_up"]
        self._channel, self._fork = channel, fork
        self.shareable = processes.open_files()
        """The open files that do not keep it from forking."""
        self._coverage = thresholds.CoverageRun(options := self.command["coverage"] or {})
        if options and thresholds.is_set(options.get("fail-under"), options.get("rcfile")):
            self.judges.append(thresholds.JUDGE)
            if self.files is None and not self._coverage.start():
                self.absent.append("coverage")
        self.recorder = Recorder(request["recorder"], inotify)
        self.recorder.inputs.sees_native = inotify.watch(self.root, request["folders"])
        self.recorder.take_charge()
        self.leftovers = Leftovers(self.recorder, request["temporary"], request["effects"])
        self._seconds: dict[str, float] = {}
        self._footprints = FootprintWriter(self.recorder.paths)

    @property
    def is_whole(self) -> bool:
        return self.files is None and not self._without

    def wants(self, path: str) -> bool:
        return (self.files is None or path in self.files) and path not in self._without

    @contextmanager
    def fixture(self, key: str) -> Generator[None]:
        """Around the set-up or the teardown of something that several tests share."""
        was_shared, self.leftovers.in_shared_code = self.leftovers.in_shared_code, True
        try:
            with self.recorder.unit(f"fixture {key}"):
                yield
        finally:
            self.leftovers.in_shared_code = was_shared

    @contextmanager
    def collecting(self, path: str) -> Generator[None]:
        """Around the collection of a test file, or of a class in it."""
        began = wall_time()
        with self.recorder.unit(f"collection {path}"):
            yield
        self._seconds[path] = self._seconds.get(path, 0.0) + wall_time() - began

    def _of_collection(self) -> dict[str, Any]:
        self.recorder.end_collection()
        left, units = self.leftovers.end_collection(), self.recorder.take_units()
        footprints = FootprintWriter(self.recorder.paths).encode(units)
        return {"imported": self.recorder.take_lines(), "left": left, **footprints}

    def give_up(self, failure: dict[str, Any]) -> None:
        self._channel.send("broken", **self._of_collection(), **self.ledger.explain(failure, True))

    def serve(self, collected: Collected) -> None:
        """Returns only in a process whose plan has run, for its framework to end the session and `conclude`."""
        self.served = True
        if gc.get_threshold() == _WHILE_COLLECTING:  # The project may have set its own.
            gc.set_threshold(*self._gc_thresholds)
        gc.collect(1)
        seen, folder = self._of_collection(), os.getcwd()
        gc.freeze()  # Or each fork would soon go through all that is loaded, and so copy it.
        self.recorder.stop()
        self.ledger.imported()
        if self._warm_up and any(test["id"] == self._warm_up for test in collected.describe()):
            collected.run(self._warm_up, ANY_TEST)
            gc.freeze()
        reusable = processes.can_fork(self.shareable)
        fork = self._fork and reusable
        self._channel.send(
            "collected",
            tests=collected.describe(),
            problems=self.problems,
            guests=sorted(self.guests),
            seconds=self._seconds,
            parallel=self.is_parallel,
            sees_native=self.recorder.inputs.sees_native,
            reusable=reusable,
            forks=fork,
            judges=list(dict.fromkeys(self.judges)),
            absent=self.absent,
            **seen,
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
                    self.recorder.begin_test()  # What runs as the session ends is charged to the last test.
                    return
                self._end(collected)
            break
        processes.leave()

    def _follow(self, collected: Collected, plan: dict[str, Any]) -> bool:
        """Returns whether the way in which the session ends is worth seeing."""
        variables.update(plan["environment"])
        self.recorder.inputs.accept_variables(plan["environment"])
        for name, test in plan["aliases"].items():
            collected.alias(name, test)
        if plan.get("whole"):
            return self._run(collected, plan)
        thresholds.stop()
        if "job" in plan:
            frameworks.job.update(plan)
            job = import_module(f"{__package__}.jobs.{plan['job']}")
            job.run(collected, self.root, plan, self._channel.send)
            return False
        # Ending can take a second, and a verdict rests only on a run that looks for state.
        return self._run(collected, plan) and plan["looks"] is not None and not self.judges

    def conclude(self, status: int, said: list[str], coverage: float | None = None) -> None:
        """Report how the session ended, apart from the failures of single tests, and exit."""
        self.recorder.leave("test")
        units = self._footprints.encode(self.recorder.take_units())
        self.recorder.stop()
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
            **units,
        )
        self._channel.send("done")
        processes.leave()

    def _run(self, collected: Collected, plan: dict[str, Any]) -> bool:
        """Returns whether every test ran."""
        tests: list[str] = plan["tests"]
        tolerated, unknown = set(plan["tolerated"]), set(plan["unknown"])
        if plan["background"] and sys.platform != "win32":
            os.nice(19)
        self.recorder.take_charge(plan["watch"])
        self.recorder.watches_migrating = plan["watches_migrating"]
        looks = _Looks(self.leftovers, plan, self._channel)
        grace = plan["grace"]
        for index, test in enumerate(tests):
            optional = index >= plan["required"]
            if optional and grace <= 0:
                return False
            alarm = Alarm(min(grace, plan["timeout"]) if optional else plan["timeout"])
            following = tests[index + 1] if index + 1 < len(tests) else None
            self._channel.send("start", id=test)
            looks.before(test)
            frameworks.long_set_up[:] = [] if optional else [partial(alarm.put_off, self._channel)]
            result = self._run_test(collected, test, None if following == test else following, alarm)
            if optional:
                grace -= result["seconds"]
                if alarm.rang:
                    return False
            if alarm.rang and result["status"] != "failed":
                result.update(status="failed", message=f"Timeout: still running after {plan['timeout']:g} s")
            result.update(self._footprints.encode(self.recorder.take_units()))
            progress = (index + 1) / len(tests)
            result.update(looks.after(test, None if following in self.guests else following, progress))
            self._channel.send("result", id=test, **result)
            suspect = test in unknown and any(hit[0] == "lines" for hit in result["seen"])
            excused = test in tolerated and not (suspect or (alarm.rang and plan["stop_at_timeout"]))
            if plan["stop"] and result["status"] == "failed" and not excused:
                self._channel.send("stopped")
                return False
        return True

    def _run_test(
        self, collected: Collected, test: str, following: str | None, alarm: Alarm
    ) -> dict[str, Any]:
        owner, began, looking = os.getpid(), wall_time(), self.leftovers.seconds
        with thresholds.paused() if test in self.guests else ExitStack():
            self.recorder.begin_test()
            try:
                with alarm:
                    result: dict[str, Any] = collected.run(test, following)
            except (Timeout, KeyboardInterrupt, Exception) as error:  # noqa: BLE001 - It is the test's.
                result = {"status": "failed", "message": f"{type(error).__name__}: {error}"}
            if os.getpid() != owner:  # The test forked, and this is its child.
                processes.leave()
            self.leftovers.end_test()
            self.recorder.leave("test")
        # Looks may have fallen within the time that was put off.
        seconds = wall_time() - began - max(alarm.put_off_for, self.leftovers.seconds - looking)
        return {**result, "seconds": seconds, "seen": self.recorder.take_lines()}

    def _end(self, collected: Collected) -> None:
        if self._tear_down:  # What tests made in a service is not thrown away with the view.
            with suppress(Exception):
                collected.finish()
        self._channel.send("done")
