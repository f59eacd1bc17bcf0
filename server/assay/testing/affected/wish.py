"""What a caller can ask of a run of the affected tests."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from assay.core.results import TestId
from assay.core.snapshot import Snapshot
from assay.execution.following import Progress
from assay.execution.suite import Plan, TestCase, Watched


def _unchanged(plan: Plan) -> Plan:
    return plan


@dataclass(frozen=True)
class Wish:
    """What the caller wants of the run, beyond a result for every test."""

    extra: frozenset[str] = frozenset()
    """Source files whose doctests run too."""
    watch: Mapping[str, Watched] = field(default_factory=dict[str, Watched])
    wanted: frozenset[TestId] = frozenset()
    """These run even if their stored results hold."""
    witnesses: frozenset[TestId] = frozenset()
    """The lines that these ran are wanted. They run unless the store has those."""
    excused: frozenset[TestId] = frozenset()
    base: Snapshot | None = None
    """The change's base, on which the map was most likely made."""
    whole_suite: str = ""
    """A reason to run every test."""
    in_one_process: bool = False
    shape: Callable[[Plan], Plan] = _unchanged
    likeliest: Callable[[Sequence[TestCase]], list[TestId]] | None = None
    """Tests to try out of their turn, so that a wrong edit need not wait for a long run."""
    listener: Callable[[Sequence[Progress]], None] = lambda _: None
    """Hears how each lane stands, after every test."""
