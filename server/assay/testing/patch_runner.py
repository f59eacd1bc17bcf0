"""Trying patches in milliseconds, by swapping code where the tests are already collected.

What it finds may reject an edit, but never accept one: that takes an ordinary import of the real text.
"""

import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from assay.core.results import TestId, TestResult
from assay.core.snapshot import Snapshot
from assay.core.text import TextEdit
from assay.execution.runner import Limits
from assay.execution.suite import Suite
from assay.syntax.site import Site
from assay.syntax.symbols import FunctionNode
from assay.testing.tester import Tester

Patch = Mapping[Site, Sequence[TextEdit]]
"""Each site's changes, in order, with offsets in the whole file."""
Event = dict[str, Any]

_TO_FINISH = 3.0
_MEMORY = 1 << 30


@dataclass(frozen=True)
class Trial:
    outcome: Literal["survived", "rejected", "slow", "unswappable"]
    test: str | None = None
    """The one that failed, or did not finish."""
    failure: TestResult | None = None
    seconds: Mapping[TestId, float] = field(default_factory=dict[TestId, float], compare=False)
    """By the wall clock, for each test of a patch that survived."""


def ran_at_import(site: Site, imported: Mapping[str, Collection[int]]) -> bool:
    """If so, values from its old code may be anywhere, and a swap does not replace them."""
    if not isinstance(site.root, FunctionNode):
        return True
    return any(line in imported.get(site.path, ()) for line in range(site.root.body[0].lineno, site.last + 1))


def _unit(site: Site) -> dict[str, object]:
    body = site.span(site.root.body[0])[0] - site.start if isinstance(site.root, FunctionNode) else 0
    return {"path": site.path, "name": site.name, "line": site.first, "source": site.source, "body": body}


class PatchRunner:
    def __init__(self, tester: Tester, snapshot: Snapshot, suite: Suite, sites: Sequence[Site] = ()) -> None:
        self.tester, self._snapshot, self._suite = tester, snapshot, suite
        self._indexes = {site: index for index, site in enumerate(sites)}
        self._units = [*map(_unit, sites)]

    def encode(self, patch: Patch) -> list[tuple[int, int, int, str]]:
        return [
            (self._indexes[site], change.start - site.start, change.end - site.start, change.new)
            for site, changes in patch.items()
            for change in changes
        ]

    async def run_job(
        self, name: str, limit: float, silence: float | None = None, served: bool = False, /, **job: object
    ) -> list[Event]:
        limits = Limits((silence or limit) + _TO_FINISH, limit + _TO_FINISH)
        job = {"job": name, "units": self._units, **job}
        if served:
            limits = replace(limits, allowed=self.tester.limits.allowed)
            return await self.tester.runner.run_job(self._snapshot, self._suite, job, limits, served)
        return await self.tester.run_job(self._snapshot, self._suite, job, limits)

    async def try_each(
        self,
        name: str,
        patches: Sequence[Event],
        seconds: float,
        still_wanted: Callable[[int, Mapping[int, Event]], bool] = lambda _index, _found: True,
        /,
        **job: object,
    ) -> dict[int, Event] | None:
        """What a job says of each patch that there is time for. None if they were seen to affect each other."""
        deadline, found = time.monotonic() + seconds, dict[int, Event]()
        left = list(range(len(patches)))
        while left and (seconds := deadline - time.monotonic()) > 0:
            numbered = [{"id": index, **patches[index]} for index in left]
            events = await self.run_job(name, seconds, patches=numbered, seconds=seconds, **job)
            kinds = {event["event"] for event in events}
            if "leak" in kinds:
                return None
            found |= {event["id"]: event for event in events if event["event"] == "tried"}
            left = [index for index in left if index not in found]
            if "finished" in kinds and (events[-1]["forked"] or not job["alone"]):
                break
            # With no fork, a patch that ends its process takes the worker with it.
            if "finished" not in kinds and left and time.monotonic() < deadline:
                found[left.pop(0)] = {"outcome": "slow"}
            left = [index for index in left if still_wanted(index, found)]
        return found

    async def first_failures(
        self, trials: Sequence[tuple[Patch, Mapping[TestId, float]]], seconds: float, explain: bool = False
    ) -> dict[int, Trial]:
        """Run each patch's tests in order, each with its time limit, until one fails. `explain` reads the failure."""
        found = await self.try_each(
            "first_failure",
            [{"changes": self.encode(patch), "tests": tests} for patch, tests in trials],
            seconds,
            tests=sorted({test for _, tests in trials for test in tests}),
            explain=explain,
            memory=_MEMORY,
            alone=True,
        )

        def read(event: Event) -> TestResult | None:
            if not explain or "result" not in event:
                return None
            reader = self.tester.runner.reader(self._snapshot, self.tester.redactor)
            return reader.read({"id": event["test"], **event["result"]}, None)

        return {
            n: Trial(e["outcome"], e.get("test"), read(e), e.get("seconds", {}))
            for n, e in (found or {}).items()
        }
