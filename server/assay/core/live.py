"""What the tests say of the files that are open in an editor."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from assay.core.results import TestId


@dataclass(frozen=True)
class FailurePlace:
    file: Path
    line: int
    text: str = field(repr=False)
    """The file when the test ran."""


@dataclass(frozen=True)
class KnownFailure:
    id: TestId
    message: str
    test: FailurePlace
    sources: tuple[FailurePlace, ...]
    """At most one in each file."""

    @property
    def name(self) -> str:
        return self.id.partition("::")[2] or self.id

    @property
    def places(self) -> tuple[FailurePlace, ...]:
        return (*self.sources, self.test)


class MarkedTest(NamedTuple):
    id: TestId
    line: int
    failed: bool


@dataclass(frozen=True)
class Mark:
    state: Literal["passed", "failed", "none"]
    count: int = 0
    """Of the tests that ran the line."""
    tests: tuple[MarkedTest, ...] = ()
    """The first few of those, with the failing ones ahead."""


@dataclass(frozen=True)
class MarkedFile:
    root: Path
    text: str = field(repr=False)
    lines: Mapping[int, Mark]


@dataclass(frozen=True)
class LiveResults:
    """Of one snapshot, at some point in the run of its tests."""

    failures: tuple[KnownFailure, ...] = ()
    marks: Mapping[Path, MarkedFile] = field(default_factory=dict[Path, MarkedFile])
    cleared: frozenset[TestId] = frozenset()
    """While the run goes on, the tests that failed on earlier text and are known not to on this."""
    left: int = 0
    """So many tests are known to be waiting for their turn."""
    is_complete: bool = False
    """Every test has a result."""
    is_cut_short: bool = False
    """The run ended because of the test budget."""
    unloadable: str = ""
    """Why no test could be loaded, if none could and no open file has a line to show for it."""
    fault: str = ""


@dataclass(frozen=True)
class LiveRequest:
    opened: Mapping[str, str]
    """The open files, each with the text that its lines are compared with where there is no repository."""
    failed_before: frozenset[TestId] = frozenset()


class Recalled(NamedTuple):
    """What is known without running anything."""

    key: str
    """The same for two requests that would give the same results."""
    results: LiveResults | None
    is_enough: bool
    """False if the results are true of these files, but were found with others open or on another commit."""
