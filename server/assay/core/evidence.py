"""All that the checks found of one change, and of the snapshot before it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from assay.core.diagnostic import Diagnostic
from assay.core.finding import Finding, Level, reject
from assay.core.report import Review, Strength
from assay.core.results import TestId, TestResult, TestRun
from assay.core.task import Candidate

GOOD_QUALITY = 85

T = TypeVar("T")


@dataclass(frozen=True)
class Quality:
    score: int
    findings: tuple[str, ...] = ()
    """What cost points, worst first, each in one line."""
    before: int | None = None
    """The score of the same functions in the base."""


@dataclass(frozen=True)
class Tested:
    """The tests on a change's head."""

    __test__ = False

    run: TestRun = field(default_factory=TestRun)
    selection: str = ""
    """How they were chosen, in words."""
    baseline: TestRun = field(default_factory=TestRun)
    cured: tuple[TestId, ...] = ()
    """Those that pass now, and did not before."""
    flaky: frozenset[TestId] = frozenset()
    own: frozenset[TestId] = frozenset()
    """Those that the change wrote or edited."""
    whole_suite: str = ""
    """Why every test had to run, if so."""


@dataclass(frozen=True)
class ReadInSteps:
    """The files that were read by test steps which ran as written, and passed."""

    paths: frozenset[str]


@dataclass(frozen=True)
class Diagnosed:
    """One checker's diagnostics on both sides of a change."""

    before: tuple[Diagnostic, ...]
    after: tuple[Diagnostic, ...]
    removed: tuple[Diagnostic, ...]


@dataclass(frozen=True)
class Figures:
    """Values for the report's fields of the same names."""

    values: Mapping[str, object]
    summary: str = ""
    """A clause for the report's message."""


@dataclass(frozen=True)
class Evidence:
    findings: tuple[Finding, ...] = ()

    @classmethod
    def refusal(cls, *messages: str) -> "Evidence":
        """Where there is no change to judge, and there should have been."""
        return cls(tuple(reject("no-edit", message) for message in messages))

    def plus(self, findings: Iterable[Finding]) -> "Evidence":
        return Evidence((*self.findings, *findings))

    def data(self, kind: type[T]) -> list[T]:
        return [finding.data for finding in self.findings if isinstance(finding.data, kind)]

    def _messages(self, level: Level) -> tuple[str, ...]:
        return tuple(dict.fromkeys(f.message for f in self.findings if f.level == level and f.message))

    @property
    def objections(self) -> tuple[str, ...]:
        return self._messages("reject")

    @property
    def gaps(self) -> tuple[str, ...]:
        return self._messages("gap")

    @property
    def notes(self) -> tuple[str, ...]:
        return self._messages("note")

    @property
    def passed(self) -> bool:
        return all(finding.level != "reject" for finding in self.findings)

    @property
    def proven(self) -> bool:
        return all(finding.level == "note" for finding in self.findings)

    @property
    def tested(self) -> Tested:
        return next(iter(self.data(Tested)), Tested())

    @property
    def failing(self) -> list[TestResult]:
        """The tests behind the objections."""
        return [f.data for f in self.findings if f.level == "reject" and isinstance(f.data, TestResult)]

    @property
    def quality(self) -> Quality | None:
        """Measured only for a change whose tests pass."""
        return next(iter(self.data(Quality)), None)

    @property
    def strength(self) -> Strength | None:
        return next(iter(self.data(Strength)), None)


@dataclass(frozen=True)
class Baseline:
    """The checks on a snapshot, before any change."""

    diagnostics: tuple[Diagnostic, ...] = ()
    tests: TestRun = field(default_factory=TestRun)
    quality: Quality | None = None
    notes: tuple[str, ...] = ()
    gaps: tuple[str, ...] = ()
    """Why finding nothing wrong would not show that nothing is."""


@dataclass(frozen=True)
class Attempt:
    candidate: Candidate
    evidence: Evidence
    repeat: bool = False
    """The same code was tried before, and the evidence is from then."""
    review: Review | None = None

    @property
    def is_pinned(self) -> bool:
        return bool(self.evidence.strength and self.evidence.strength.pinned)

    @property
    def settles(self) -> bool:
        """It passed, and there is no reason to look for another behaviour."""
        by_luck = self.candidate.by_trial and self.evidence.strength and not self.is_pinned
        return self.evidence.passed and not self.candidate.question and not by_luck
