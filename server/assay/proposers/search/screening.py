"""Screening edits against the tests, many to a process, on the patch runner."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from assay.core.results import TestId, TestResult
from assay.core.snapshot import Snapshot
from assay.execution.suite import Suite
from assay.proposers.search.assertion_counting import counted_tests
from assay.proposers.search.patch import Patch
from assay.proposers.search.subject import SearchSubject
from assay.testing.differential.differences import Tolerances
from assay.testing.differential.key_order import settled
from assay.testing.patch_runner import Event, PatchRunner
from assay.testing.tester import Tester

_MOST_OBSERVED = 12
_REPEATS, _MOST_REPEATED, _REPEAT_SECONDS = 4, 3, 0.2
_MEMORY = 48 << 20
"""What a candidate may allocate, unless it is given a second chance."""
_OTHERS_SECONDS = 1.5
"""Tests that passed are run up to this much, quickest first. The verifier runs the rest."""


@dataclass(frozen=True)
class Screened:
    kind: Literal["rejected", "slow", "unswappable", "survived", "graded"]
    merit: float = 0.0
    misses: int = 0
    """Documented examples that it gets wrong."""
    lines: Sequence[int] | None = None
    """The lines that the tests ran, in the new text of the patch's first site."""


@dataclass
class Observation:
    checks: list[tuple[bool, set[tuple[int, int]]]] = field(
        default_factory=list[tuple[bool, set[tuple[int, int]]]]
    )
    """Whether each assertion of the failing tests held, and the (site, line) that ran for it."""
    kinds: Sequence[Mapping[str, Sequence[str]]] = ()
    merit: float = 0.0


def _known_seconds(test: TestResult) -> float:
    """An endless loop says nothing of how long the right code takes."""
    endless = test.message.startswith(("Timeout", "MemoryError", "the test process ended"))
    return 0.0 if endless else test.seconds


def _outcome(event: Event) -> Screened:
    # An example is written by a person, who means nothing by the order of its keys, or by 2 for 2.0.
    examples = (settled(pair, lambda _: True) for pair in event.get("examples", ()))
    wrong = sum(
        not (found and wanted and Tolerances(floats=True).alike(wanted, found)) for found, wanted in examples
    )
    return Screened(
        event["outcome"], event.get("merit", 0), event.get("misses", 0) + wrong, event.get("lines")
    )


class Screener:
    def __init__(self, tester: Tester, snapshot: Snapshot, suite: Suite, subject: SearchSubject) -> None:
        self.runner, self._subject = PatchRunner(tester, snapshot, suite, subject.sites), subject
        self._runnable = [test for test in subject.failing if not test.id.is_file]
        self._observed: dict[str, dict[str, Any]] = {}
        self._alone = False
        """Candidates were seen to affect each other, so each gets a process of its own."""
        counted = list(counted_tests(snapshot, self._runnable[:_MOST_OBSERVED]))
        self._common: dict[str, object] = {"counted": counted, "indirect": []}

    @property
    def usable(self) -> bool:
        """Whether a failing test was seen to fail in the same process as the swapped code."""
        return bool(self._observed)

    async def observe(self, seconds: float) -> Observation:
        limits: dict[str, float] = {}
        for test in self._runnable[:_MOST_OBSERVED]:
            if (not limits or sum(limits.values()) < seconds / 2) and _known_seconds(test) < seconds / 3:
                limits[test.id] = 0.02 + 3 * _known_seconds(test)
        seen = Observation(kinds=[{} for _ in self._subject.sites])
        job = {"tests": limits, "memory": _MEMORY * 8, **self._common}
        for event in await self.runner.run_job("observe", seconds, None, **job) if limits else ():
            if event["event"] == "kinds":
                seen.kinds = event["kinds"]
            elif event["event"] == "test" and event["signature"][0] and not event["bypassed"]:
                seen.checks += [
                    (held, {(site, line) for site, line in lines}) for held, lines in event.pop("checks")
                ]
                seen.merit += event["merit"]
                self._observed[event["id"]] = event
                self._alone = self._alone or not event["steady"]
        self._common["indirect"] = [test for test, event in self._observed.items() if not event["direct"]]
        return seen

    def _others(self) -> dict[str, float]:
        found: dict[str, float] = {}
        spent = 0.0
        for test in sorted([*self._runnable, *self._subject.passing], key=_known_seconds):
            spent += _known_seconds(test)
            if test.id not in self._observed and spent < _OTHERS_SECONDS:
                found[test.id] = _known_seconds(test)
        return found

    async def screen(
        self, patches: Sequence[Patch], seconds: float, margin: float, patience: int = 1, grade: bool = False
    ) -> dict[Patch, Screened]:
        """Try patches, cheapest first, for as long as they cost at most `margin` more than a survivor."""
        began = time.monotonic()

        def still_wanted(index: int, found: Mapping[int, Event]) -> bool:
            clean = (n for n, e in found.items() if e["outcome"] == "survived" and not _outcome(e).misses)
            return all(patches[index].cost <= patches[n].cost + margin for n in clean)

        found = await self.runner.try_each(
            "screen",
            [{"cost": patch.cost, "changes": self.runner.encode(patch.changes)} for patch in patches],
            seconds,
            still_wanted,
            tests=self._observed,
            others=self._others(),
            passing=[test.id for test in self._subject.passing],
            also_failing={test.id: min(_known_seconds(test), 0.05) for test in self._subject.also_failing},
            examples=self._subject.examples,
            alone=self._alone,
            margin=margin,
            patience=patience,
            grade=grade,
            memory=_MEMORY,
            **self._common,
        )
        if found is None:
            self._alone = True
            return await self.screen(patches, seconds - (time.monotonic() - began), margin, patience, grade)
        return {patches[index]: _outcome(event) for index, event in found.items()}

    async def cures_reliably(self, patch: Patch) -> bool:
        """Some test must fail every time without it, and pass every time with it. Each run has a fresh process."""
        waited = max(known["waited"] for known in self._observed.values())
        if not self.runner.tester.state.runner.forks or waited > _REPEAT_SECONDS:
            return True  # The verifier's own repeats remain.
        for test in map(TestId, list(self._observed)[:_MOST_REPEATED]):
            limit = 0.1 + 10 * self._observed[test]["waited"]
            runs = [(dict.fromkeys(patch.changes, ()), {test: limit})] * _REPEATS + [
                (patch.changes, {test: 20 * limit})
            ] * _REPEATS
            trials = await self.runner.first_failures(runs, _REPEATS * (limit + _REPEAT_SECONDS) * 2)
            if all(t.outcome != ("survived" if n < _REPEATS else "rejected") for n, t in trials.items()):
                return True
        return False

    def quick_tests(self) -> list[TestResult]:
        """The tests to take inputs from."""
        seconds = {test: event["seconds"] for test, event in self._observed.items()}
        seconds |= dict([item for item in self._others().items() if item[1] < 0.05][:10])
        tests = (*self._runnable, *self._subject.passing)
        return [replace(test, seconds=seconds[test.id]) for test in tests if test.id in seconds]
