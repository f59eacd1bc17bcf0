"""Tests, and how they fared."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from pydantic_core import core_schema

from assay.core.wording import counted, listed

TestStatus = Literal["passed", "failed", "skipped", "blocked"]
"""`blocked`: the sandbox, or a missing dependency, kept the test from running."""


class TestId(str):
    """As pytest names a test, but from the workspace's root. A file that cannot be collected has its path."""

    __test__ = False
    __slots__ = ()

    @property
    def path(self) -> str:
        return self.partition("::")[0]

    @property
    def is_file(self) -> bool:
        return "::" not in self

    @property
    def name(self) -> str:
        """Of its function, qualified as in `TestCart.test_total`, and without parameters."""
        return self.partition("::")[2].partition("[")[0].replace("::", ".")

    @property
    def function(self) -> tuple[str, str]:
        """The same for all the cases of a parametrised test."""
        return self.path, self.name

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> core_schema.CoreSchema:
        return core_schema.no_info_after_validator_function(cls, core_schema.str_schema())


WHOLE_SUITE = TestId("(the test suite)")
"""Stands for every test when the runner itself would not start, as with a conftest that raises."""


@dataclass(frozen=True)
class Frame:
    """A line of the workspace in a traceback."""

    path: str
    line: int
    function: str = ""
    code: str = ""


class Cell(NamedTuple):
    """One place that holds state, as some tests left it: a variable, a key of a dictionary, a file and so on."""

    title: str
    owners: tuple[str, ...]
    """What code must name, or ask for, to reach it."""
    digest: str | None
    """Of its value. None if the value cannot be compared."""
    kind: Literal["value", "added", "renewed", "cache", "generator"]
    """`added` is a new key, `renewed` is set anew by many tests, and a `generator` is of random numbers."""
    holds: tuple[str, ...] = ()
    """The project's classes and functions in its value, each as `NAME PATH`. The digest has only their names."""


Cells = Mapping[str, Cell]
"""By a name that is the same in every run: `CONTAINER/KEY`, each part a digest."""


@dataclass(frozen=True)
class TestResult:
    __test__ = False

    id: TestId
    status: TestStatus
    message: str = ""
    """The failing assertion with its values, the exception, or why it did not run."""
    frames: tuple[Frame, ...] = ()
    """Outermost first."""
    values: tuple[str, ...] = ()
    """Each as `name = value`, for the variables on the last frame's line, unless the message has them."""
    line: int = 1
    """Where the test is defined."""
    seconds: float = 0.0
    executed: Mapping[str, frozenset[int]] = field(default_factory=dict[str, frozenset[int]])
    """The lines that it was seen to run inside functions, for each watched file."""
    columns: Mapping[str, frozenset[tuple[int, int]]] = field(
        default_factory=dict[str, frozenset[tuple[int, int]]]
    )
    """The (line, column) of code that it ran, on lines that hold several statements."""
    doctest: bool = False
    timed_out: bool = False
    skipped_subtests: int = 0
    footprint: frozenset[str] = frozenset()
    """What it was seen to use, in the entries that docs/dev/selection.md lists."""
    left: Cells | None = None
    """The state that has changed since the look before. None if there was no look after this test."""
    reused: bool = False
    """It did not run now, and this is from the store."""
    needs: tuple[str, ...] = ()
    """The ports, sockets and variables that it asked for and the sandbox withheld."""
    confined: bool = False
    """It was the sandbox that blocked it, so the user's own command would have run it."""

    @property
    def path(self) -> str:
        return self.id.path

    def describe(self) -> str:
        """The test, the assertion with its values, and the line where it went wrong."""
        message = "\n".join(self.message.splitlines()[:6])[:600]
        ends = dict.fromkeys((*self.frames[:1], *self.frames[-1:]))
        lines = [f"{self.id} fails: {message}", *(f"{f.path}:{f.line}: {f.code[:160]}" for f in ends)]
        # A helper's assert is not rewritten, and then only the values say what went wrong.
        return "\n  ".join([*lines, *(self.values if message == "AssertionError" else ())])

    def __str__(self) -> str:
        return f"{self.id}: {self.message}" if self.message else self.id


@dataclass(frozen=True)
class SessionEnd:
    """How the test runner ended, apart from the failures of single tests."""

    whole: bool
    """It had run the whole suite."""
    failure: str = ""
    """Its last words, if it ended in failure."""
    coverage: float | None = None
    """The percentage that the project's threshold was held against."""


@dataclass(frozen=True)
class Loaded:
    """What collecting showed, beyond the tests themselves."""

    signatures: Mapping[TestId, str] = field(default_factory=dict[TestId, str])
    """Each changes when its test gets another function, fixture or mark."""
    seconds: Mapping[str, float] = field(default_factory=dict[str, float])
    """What each test file took to collect."""
    guests: frozenset[TestId] = frozenset()
    """Doctests that the project itself would not run."""
    left: Cells = field(default_factory=dict[str, Cell])
    """The state that the watched top-level statements changed."""
    parallel: bool = False
    """The project's own command spreads its tests over several processes."""
    sees_native: bool = False
    """The files that native code opens were seen too."""
    used_services: bool = False


@dataclass(frozen=True)
class TestRun:
    __test__ = False

    results: Mapping[TestId, TestResult] = field(default_factory=dict[TestId, TestResult])
    unfinished: tuple[TestId, ...] = ()
    """Selected tests that gave no result."""
    collected: tuple[TestId, ...] = ()
    """Every test in the files that were loaded, selected or not, and those that the store knows in other files."""
    imported: Mapping[str, frozenset[int]] = field(default_factory=dict[str, frozenset[int]])
    """The lines of watched files that ran outside any test, or at module level."""
    fault: str | None = None
    """Why the run as a whole cannot be trusted."""
    unloaded: int = 0
    """At least so many test files were wanted too, but there was no time to load them."""
    session: SessionEnd | None = None
    """After the whole suite. Also after part of it that a verdict rests on, where there are no `judges`."""
    judges: tuple[str, ...] = ()
    """What passes or fails the session as a whole, such as a coverage threshold. Only a whole run satisfies it."""
    absent: tuple[str, ...] = ()
    """Packages that the project's test command needs for that, and options whose plugins the interpreter lacks."""
    excluded: tuple[TestId, ...] = ()
    """Left out by the `exclude_tests` setting. They are in none of the other fields."""
    units: Mapping[str, frozenset[str]] = field(default_factory=dict[str, frozenset[str]])
    """The footprints of shared fixtures, top-level statements, the collection of each file, and the session."""
    loaded: Loaded = field(default_factory=Loaded)
    stopped: bool = False
    """It ended at a failure, and later tests might have failed too."""
    reused: int = 0
    """So many tests did not run, because their stored results still hold."""

    @property
    def notes(self) -> tuple[str, ...]:
        """What every report on it must say."""
        return (f"Left out by the exclude_tests setting: {listed(self.excluded)}.",) if self.excluded else ()

    @property
    def summary(self) -> str:
        reused = f", {self.reused} reused" if self.reused else ""
        return f"{len(self.ran('passed'))} passed, {len(self.ran('failed'))} failed{reused}"

    @property
    def missed(self) -> str:
        """What the test budget left out, in words."""
        if self.unloaded:
            return f"at least {counted(self.unloaded, 'more test file')}"
        return counted(len(self.unfinished), "more test") if self.unfinished else ""

    def ran(self, status: TestStatus) -> list[TestResult]:
        """Without the results that were reused."""
        return [result for result in self.having(status) if not result.reused]

    @property
    def telling_failures(self) -> list[TestResult]:
        """Without the examples that the project never runs, which may be mere illustrations."""
        return [test for test in self.having("failed") if test.id not in self.loaded.guests]

    def having(self, status: TestStatus) -> list[TestResult]:
        return [result for result in self.results.values() if result.status == status]
