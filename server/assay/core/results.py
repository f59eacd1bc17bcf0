"""Tests, and how they fared."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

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


@dataclass(frozen=True)
class Footprint:
    """What a test was seen to use, in the entries of the worker's `footprint` module."""

    used: tuple[str, ...] = ()
    kept: tuple[str, ...] = ()
    """Those of them that later tests may get without using them, as from a cache or a shared fixture."""
    leaves: bool | None = False
    """Whether it left state behind. None if that was looked at only after a later test."""
    shares: tuple[str, ...] = ()
    """The caches and the like that it used. Through those it bears only on the other tests that use them."""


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
    footprint: Footprint | None = None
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
class TestRun:
    __test__ = False

    results: Mapping[TestId, TestResult] = field(default_factory=dict[TestId, TestResult])
    unfinished: tuple[TestId, ...] = ()
    """Selected tests that gave no result."""
    collected: tuple[TestId, ...] = ()
    """Every test in the files that were loaded, selected or not."""
    imported: Mapping[str, frozenset[int]] = field(default_factory=dict[str, frozenset[int]])
    """The lines of watched files that ran outside any test, or at module level."""
    fault: str | None = None
    """Why the run as a whole cannot be trusted."""
    unloaded: int = 0
    """At least so many test files were wanted too, but there was no time to load them."""
    session: SessionEnd | None = None
    """After the whole suite. Also after part of it, where warnings are errors and there are no `judges`."""
    judges: tuple[str, ...] = ()
    """What passes or fails the session as a whole, such as a coverage threshold. Only a whole run satisfies it."""
    absent: tuple[str, ...] = ()
    """Packages that the project's test command needs for that, and options whose plugins the interpreter lacks."""
    excluded: tuple[TestId, ...] = ()
    """Left out by the `exclude_tests` setting. They are in none of the other fields."""
    used: frozenset[str] = frozenset()
    """The footprint of loading the suite, if it was recorded."""

    @property
    def notes(self) -> tuple[str, ...]:
        """What every report on it must say."""
        return (f"Left out by the exclude_tests setting: {listed(self.excluded)}.",) if self.excluded else ()

    @property
    def summary(self) -> str:
        return f"{len(self.having('passed'))} passed, {len(self.having('failed'))} failed"

    @property
    def missed(self) -> str:
        """What the test budget left out, in words."""
        if self.unloaded:
            return f"at least {counted(self.unloaded, 'more test file')}"
        return counted(len(self.unfinished), "more test") if self.unfinished else ""

    def having(self, status: TestStatus) -> list[TestResult]:
        return [result for result in self.results.values() if result.status == status]
