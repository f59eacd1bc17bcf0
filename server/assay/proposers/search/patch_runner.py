"""The search's side of its jobs, which run in the process that has the tests collected."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from assay.core.evidence import TestResult
from assay.core.snapshot import Snapshot
from assay.execution.runner import Limits
from assay.execution.suite import Suite
from assay.proposers.search.assertion_counting import counted_tests
from assay.proposers.search.patch import Patch
from assay.proposers.search.subject import Subject
from assay.syntax.symbols import FunctionNode
from assay.testing.baseline import Tester

_MOST_OBSERVED = 12
_MEMORY = 48 << 20
"""What a candidate may allocate, unless it is given a second chance."""
_OTHERS_SECONDS = 1.5
"""Tests that passed are run up to this much, quickest first. The verifier runs the rest."""
_TO_FINISH = 3.0


@dataclass(frozen=True)
class Outcome:
    kind: Literal["rejected", "slow", "unsound", "survived", "graded"]
    merit: float = 0.0
    misses: int = 0
    """Documented examples that it gets wrong."""
    lines: Sequence[int] | None = None
    """Those that the tests ran, in the new text of its first site."""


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


class PatchRunner:
    def __init__(self, tester: Tester, snapshot: Snapshot, suite: Suite, subject: Subject) -> None:
        self._runner, self._snapshot, self._suite, self._subject = (
            tester.state.runner,
            snapshot,
            suite,
            subject,
        )
        self._indexes = {site: index for index, site in enumerate(subject.sites)}
        self._runnable = [test for test in subject.failing if "::" in test.id]
        self._observed: dict[str, dict[str, Any]] = {}
        self._alone = False
        """Candidates were seen to affect each other, so each gets a process of its own."""
        units = [
            {
                "path": site.path,
                "name": site.name,
                "line": site.first,
                "source": site.source,
                "body": site.span(site.root.body[0])[0] - site.start
                if isinstance(site.root, FunctionNode)
                else 0,
            }
            for site in subject.sites
        ]
        counted = list(counted_tests(snapshot, self._runnable[:_MOST_OBSERVED]))
        self._common: dict[str, object] = {
            "units": units,
            "counted": counted,
            "indirect": [],
            "memory": _MEMORY,
        }

    @property
    def usable(self) -> bool:
        """Whether a failing test was seen to fail in the same process as the swapped code."""
        return bool(self._observed)

    async def _run(self, name: str, seconds: float, **job: object) -> list[dict[str, Any]]:
        job = {"job": name, **self._common, "seconds": seconds, **job}
        limit = seconds + _TO_FINISH
        return await self._runner.run_job(self._snapshot, self._suite, job, Limits(limit, limit))

    def _wire(self, patch: Patch) -> list[tuple[int, int, int, str]]:
        return [
            (self._indexes[site], change.start - site.start, change.end - site.start, change.new)
            for site, changes in patch.changes.items()
            for change in changes
        ]

    async def observe(self, seconds: float) -> Observation:
        limits: dict[str, float] = {}
        for test in self._runnable[:_MOST_OBSERVED]:
            if (not limits or sum(limits.values()) < seconds / 2) and _known_seconds(test) < seconds / 3:
                limits[test.id] = 0.02 + 3 * _known_seconds(test)
        seen = Observation(kinds=[{} for _ in self._indexes])
        for event in await self._run("observe", seconds, tests=limits, memory=_MEMORY * 8) if limits else ():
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
    ) -> dict[Patch, Outcome]:
        """Try patches, cheapest first, for as long as they cost at most `margin` more than a survivor."""
        deadline, found = time.monotonic() + seconds, dict[Patch, Outcome]()
        left: dict[int, Patch] = dict(enumerate(patches))
        while left and (seconds := deadline - time.monotonic()) > 0:
            events = await self._run(
                "screen",
                seconds,
                edits=[(index, patch.cost, self._wire(patch)) for index, patch in left.items()],
                tests=self._observed,
                others=self._others(),
                passing=[test.id for test in self._subject.passing],
                wishes={test.id: min(_known_seconds(test), 0.05) for test in self._subject.wishes},
                examples=self._subject.examples,
                alone=self._alone,
                margin=margin,
                patience=patience,
                grade=grade,
            )
            kinds = {event["event"] for event in events}
            if "leak" in kinds:
                self._alone = True
                continue
            for event in (event for event in events if event["event"] == "edit" and event["id"] in left):
                outcome = Outcome(
                    event["outcome"], event.get("merit", 0), event.get("misses", 0), event.get("lines")
                )
                found[left.pop(event["id"])] = outcome
            if "finished" in kinds and (events[-1]["forked"] or not self._alone):
                break
            # With no fork, a candidate that ends its process takes the worker with it.
            if "finished" not in kinds and left:
                found[left.pop(next(iter(left)))] = Outcome("slow")
            best = min(
                (p.cost for p, o in found.items() if o.kind == "survived" and not o.misses), default=None
            )
            left = {
                index: patch for index, patch in left.items() if best is None or patch.cost <= best + margin
            }
        return found

    async def contrast(self, patches: Sequence[Patch]) -> tuple[list[str], dict[Patch, list[str | None]]]:
        """Calls like those of the tests, and what each patch does on each. None is for one that did not end."""
        tests = {test: event["seconds"] for test, event in self._observed.items()}
        tests |= dict([item for item in self._others().items() if item[1] < 0.05][:10])
        events = await self._run("contrast", 1.0, edits=list(map(self._wire, patches)), tests=tests)
        if not events:
            return [], {}
        return events[0]["calls"], dict(
            zip(patches, (event["behaviours"] for event in events[1:]), strict=False)
        )
