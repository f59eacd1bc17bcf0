"""What the runner is asked to load and run, and how a worker's answers become results."""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

from assay.core.allowance import Allowance
from assay.core.results import Cell, Cells, Frame, SessionEnd, TestId, TestResult
from assay.core.secrets import Redactor
from assay.execution.denials import find_block
from assay.execution.masking import Masking
from assay.execution.sandbox import Sandbox


@dataclass(frozen=True)
class Watched:
    lines: frozenset[int] | None = None
    """Functions with none of these lines are not watched. None means every line."""
    crowded: frozenset[int] = frozenset()
    """Lines that hold several statements, for which columns are recorded."""


@dataclass(frozen=True)
class Suite:
    """What to load."""

    files: frozenset[str] | None = None
    """Of the files that the project's runner would collect, only these. None means all."""
    extra: frozenset[str] = frozenset()
    """Source files whose doctests, and tests of their own, are loaded too."""
    watched: frozenset[str] = frozenset()
    """The files whose lines are watched during import. A plan can watch no others: probes are put in at import."""
    within: frozenset[tuple[str, Watched]] = frozenset()
    """For some of those files, the only part that any plan will watch."""
    project: str | None = None
    """The prefix of another project in the workspace, to load its suite under its own configuration."""
    effects: frozenset[tuple[str, int, int]] = frozenset()
    """Top-level statements whose changes to state are wanted, each as a path with a first and a last line."""
    without: frozenset[str] = frozenset()
    """Files to leave out, whatever `files` says."""
    bare_path: bool = False
    """Leave off the path each folder that plain `pytest` would lack."""
    probes: bool = True
    """Without them the code is exactly the project's, and before Python 3.12 recording is slow."""
    warm_up: TestId | None = None
    """A test to run as part of loading, so that each fork finds the session's fixtures set up. Never for a verdict."""

    def holding(self, tests: Iterable[TestId]) -> "Suite":
        """This very suite if it has the tests, since it may still be loaded. Otherwise one with only their files."""
        paths = frozenset(test.path for test in tests)
        is_enough = self.files is None or paths <= self.files | self.extra
        return self if is_enough else replace(self, files=paths, effects=frozenset())

    def including(self, files: Iterable[str]) -> "Suite":
        return self if self.files is None else replace(self, files=self.files | ({*files} - self.extra))


@dataclass(frozen=True)
class TestCase:
    __test__ = False

    id: TestId
    line: int
    names: Sequence[str]
    """Its function, classes and fixtures; for a doctest, the names that it uses."""
    doctest: bool
    signature: str = ""

    @classmethod
    def read(cls, event: dict[str, Any]) -> "TestCase":
        return cls(TestId(event["id"]), event["line"], event["names"], event["doctest"], event["signature"])


@dataclass(frozen=True)
class Plan:
    """Which of the loaded tests to run."""

    required: Sequence[TestId]
    optional: Sequence[TestId] = ()
    """Run after the others, for as long as `grace` lasts."""
    grace: float = 0.0
    watch: Mapping[str, Watched] = field(default_factory=dict[str, Watched])
    watches_migrating: bool = True
    """If not, a copy of the test database serves even where migrating it would run a watched line."""
    stop: bool = False
    """Stop at the first failure that is not `tolerated`."""
    tolerated: frozenset[TestId] = frozenset()
    unknown: frozenset[TestId] = frozenset()
    """Those of them that may well have passed before. They are tolerated only if they ran no watched line."""
    stop_at_timeout: bool = False
    """With `stop`, a test that runs out of time is never tolerated."""
    looks: Sequence[TestId] | Literal["often"] | None = None
    """When to look for state that was left behind: after these tests, as often as there is time for, or never."""
    also_look_after: Sequence[TestId] = ()
    """Tests that are always followed by a look, where `looks` is "often"."""
    background: bool = False
    """Run at the lowest priority."""


def wire_watch(watch: Mapping[str, Watched]) -> dict[str, object]:
    return {
        path: {
            "lines": None if watched.lines is None else list(watched.lines),
            "crowded": list(watched.crowded),
        }
        for path, watched in watch.items()
    }


def recorder_setup(sandbox: Sandbox, watch: Mapping[str, Watched], probes: bool = True) -> dict[str, object]:
    """What the worker's recorder is made from."""
    return {
        "root": str(sandbox.root),
        "watch": wire_watch(watch),
        "probes": probes,
        "compiled": str(sandbox.compiled),
        "notes": str(sandbox.scratch / "notes"),
        "throwaway": [*sandbox.throwaway, str(sandbox.scratch)],
    }


def lines_seen(seen: list[Any], *kinds: str) -> dict[str, frozenset[Any]]:
    found: defaultdict[str, set[Any]] = defaultdict(set)
    for kind, path, place in seen:
        if kind in kinds:
            found[path].add(tuple(place) if kind == "columns" else place)
    return {path: frozenset(places) for path, places in found.items()}


def read_cells(cells: Mapping[str, Any], redactor: Redactor) -> Cells:
    return {
        name: Cell(
            redactor.redact(cell["title"]),
            tuple(cell["owners"]),
            cell["digest"],
            cell["kind"],
            tuple(cell.get("holds", ())),
        )
        for name, cell in cells.items()
    }


class FootprintReader:
    """Reads the events of one process in order, since each entry is spelt out only once."""

    def __init__(self, note: Callable[[Iterable[str]], None], masking: Masking) -> None:
        """`note` hears of each entry when it is new."""
        self._entries, self._note, self._masking = list[str](), note, masking

    def read(self, event: Mapping[str, Any]) -> dict[str, frozenset[str]]:
        new = [sys.intern(self._masking.entry(entry)) for entry in event.get("entries", ())]
        self._entries += new
        self._note(new)
        spelt = self._entries.__getitem__
        return {unit: frozenset(map(spelt, numbers)) for unit, numbers in event.get("units", {}).items()}


@dataclass(frozen=True)
class ResultReader:
    redactor: Redactor
    own_modules: frozenset[str]
    """The names of the workspace's modules and packages."""
    sandbox: Sandbox
    allowed: Allowance

    def _broken_environment(self, event: dict[str, Any]) -> str | None:
        if (missing := event.get("missing")) and missing.partition(".")[0] not in self.own_modules:
            return f"the module {missing} is not installed in the project's interpreter"
        if (package := event.get("broken")) and package not in self.own_modules:
            return f"the installed package {package} cannot be imported ({event['message'].splitlines()[0]})"
        if event.get("lacks_plugin"):
            return f"a plugin that pytest's configuration needs is not installed ({event['message']})"
        return None

    def read_session(self, event: dict[str, Any], whole: bool) -> SessionEnd:
        failure = self.redactor.redact_output(event["message"], event.get("read", ()))
        return SessionEnd(whole, failure, event.get("coverage"))

    def read(self, event: dict[str, Any], case: TestCase | None) -> TestResult:
        seen: list[Any] = event.get("seen", [])
        places: list[Any] = event.get("frames", [])
        redact = partial(
            self.redactor.redact_output, opened=[*event.get("read", ()), *(p[0] for p in places)]
        )
        frames = (Frame(path, line, name, redact(code)) for path, line, name, code in places)
        block = find_block(event, self.sandbox, self.allowed)
        reason = self._broken_environment(event) or block.reason
        return TestResult(
            TestId(event["id"]),
            "blocked" if reason else event["status"],
            self.redactor.redact(reason) if reason else redact(event.get("message", "")),
            needs=block.needs,
            confined=bool(block.reason) and block.confined,
            frames=tuple(frames),
            values=tuple(map(redact, event.get("values", ()))),
            line=case.line if case else 1,
            seconds=event.get("seconds", 0.0),
            executed=lines_seen(seen, "lines"),
            columns=lines_seen(seen, "columns"),
            footprint=event.get("footprint", frozenset[str]()),
            left=read_cells(event["left"], self.redactor) if "left" in event else None,
            skipped_subtests=event.get("skipped_subtests", 0),
            doctest=bool(case and case.doctest),
            timed_out=not reason and event.get("message", "").startswith("Timeout"),
        )
