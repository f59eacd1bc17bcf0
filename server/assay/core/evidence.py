"""What the checks found."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from assay.core.report import Review
from assay.core.task import Candidate, Target
from assay.core.wording import counted

GOOD_QUALITY = 85

TestStatus = Literal["passed", "failed", "skipped", "blocked"]
"""`blocked`: the sandbox, or a missing dependency, kept the test from running."""


@dataclass(frozen=True)
class Diagnostic:
    """Lines count from 1, and columns from 0, in code points."""

    source: Literal["ruff", "pyright"]
    path: str
    line: int
    column: int
    end_line: int
    end_column: int
    rule: str
    message: str
    symbol: str = ""
    """The enclosing function."""
    advisory: bool = False
    """A warning: it is shown, and never rejects a candidate."""
    fixable: bool = False
    """Ruff has a safe fix."""
    url: str | None = None

    @property
    def key(self) -> tuple[str, str, str, str]:
        """Its identity across edits, which move lines."""
        message = (
            "".join(c for c in self.message if not c.isdigit()) if "line" in self.message else self.message
        )
        return self.path, self.rule, message, self.symbol

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.rule} {self.message.splitlines()[0]}"


@dataclass(frozen=True)
class Frame:
    """A line of the workspace in a traceback."""

    path: str
    line: int
    function: str = ""
    code: str = ""


@dataclass(frozen=True)
class TestResult:
    __test__ = False

    id: str
    """As pytest names it, but from the workspace's root. A file that cannot be collected has its path."""
    status: TestStatus
    message: str = ""
    """The failing assertion with its values, the exception, or why it did not run."""
    frames: tuple[Frame, ...] = ()
    """Outermost first."""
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
    needs: tuple[str, ...] = ()
    """The ports, sockets and variables that it asked for and the sandbox withheld."""

    @property
    def path(self) -> str:
        return self.id.partition("::")[0]

    @property
    def timed_out(self) -> bool:
        return self.status == "failed" and self.message.startswith("Timeout")

    def __str__(self) -> str:
        return f"{self.id}: {self.message}" if self.message else self.id


@dataclass(frozen=True)
class TestRun:
    __test__ = False

    results: Mapping[str, TestResult] = field(default_factory=dict[str, TestResult])
    unfinished: tuple[str, ...] = ()
    """Selected tests that gave no result."""
    collected: tuple[str, ...] = ()
    """Every test in the files that were loaded, selected or not."""
    imported: Mapping[str, frozenset[int]] = field(default_factory=dict[str, frozenset[int]])
    """The lines of watched files that ran outside any test, or at module level."""
    fault: str | None = None
    """Why the run as a whole cannot be trusted."""
    unloaded: int = 0
    """At least so many test files were wanted too, but there was no time to load them."""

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


@dataclass(frozen=True)
class Quality:
    score: int
    findings: tuple[str, ...] = ()
    """What cost points, worst first, each in one line."""


@dataclass(frozen=True)
class Baseline:
    """The checks on the snapshot, and what a candidate has to cure."""

    diagnostics: tuple[Diagnostic, ...] = ()
    tests: TestRun = field(default_factory=TestRun)
    failing: tuple[TestResult, ...] = ()
    """The tests that must come to pass."""
    faults: tuple[Diagnostic, ...] = ()
    """The diagnostics that must go."""
    excused: frozenset[str] = frozenset()
    """The tests that the user chose to let fail."""
    quality: Quality | None = None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class LateCheck:
    """What a check found that runs only once the tests have passed."""

    summary: str
    objections: tuple[str, ...] = ()
    gaps: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    inputs_agreed: int | None = None
    speedup: float | None = None


@dataclass(frozen=True)
class Evidence:
    """The verifier's findings on one candidate."""

    objections: tuple[str, ...] = ()
    """Why it is rejected, each short and exact, fit to show a model. Empty if it passes."""
    gaps: tuple[str, ...] = ()
    """Why a candidate that passes is still not proven."""
    failing: tuple[TestResult, ...] = ()
    """The tests behind the objections."""
    cured: tuple[str, ...] = ()
    """The tests that pass now, and did not before."""
    added: tuple[Diagnostic, ...] = ()
    removed: tuple[Diagnostic, ...] = ()
    tests: TestRun = field(default_factory=TestRun)
    selection: str = ""
    """How the tests were chosen."""
    quality: Quality | None = None
    """Measured only for a candidate that passes."""
    inputs_agreed: int | None = None
    """For refine, the inputs on which the old and the new code did the same."""
    speedup: float | None = None
    """For a request for speed, the old time divided by the new."""
    notes: tuple[str, ...] = ()

    def joined(self, late: LateCheck) -> "Evidence":
        return replace(
            self,
            objections=(*self.objections, *late.objections),
            gaps=(*self.gaps, *late.gaps),
            notes=(*self.notes, *late.notes),
            inputs_agreed=self.inputs_agreed if late.inputs_agreed is None else late.inputs_agreed,
            speedup=late.speedup or self.speedup,
        )

    @property
    def passed(self) -> bool:
        return not self.objections

    @property
    def proven(self) -> bool:
        return self.passed and not self.gaps


@dataclass(frozen=True)
class Attempt:
    candidate: Candidate
    evidence: Evidence
    repeat: bool = False
    """The same code was tried before, and the evidence is from then."""
    beyond: tuple[Target, ...] = ()
    """The places outside the task's targets that it had to change."""
    review: Review | None = None
