"""With `-n`, each of pytest-xdist's workers collects the tests for itself, and the run fails unless they all agree.

They disagree when the order of some cases comes from a set, since each process has its own hash seed.
"""

from assay.checks.context import CheckContext
from assay.core.change import Change
from assay.core.finding import Finding, Location, reject
from assay.core.goal import Goal
from assay.core.results import TestId
from assay.core.snapshot import Snapshot
from assay.execution.suite import Plan, Suite
from assay.testing.tester import Tester

_LANES = (0, -1, -2)
"""Each has a hash seed of its own. With only two, a short set would often come out in the same order."""


async def _first_disagreement(tester: Tester, snapshot: Snapshot, suite: Suite) -> TestId | None:
    first = (await tester.results(snapshot, suite, frozenset())).collected
    for lane in _LANES[1:] if any("[" in test for test in first) else ():
        other = (await tester.in_lane(lane).run(snapshot, suite, lambda _: Plan([]))).collected
        if found := next((one for one, another in zip(first, other, strict=False) if one != another), None):
            return found
    return None


async def run(change: Change, goal: Goal, context: CheckContext) -> list[Finding]:
    tests = context.found.tested.run
    has_cases = any("[" in test for test in tests.collected)
    if not (tests.loaded.parallel and has_cases and context.state.steps(change.head).warm.runner == "pytest"):
        return []
    suite = context.found.data(Suite)[0]
    if (test := await _first_disagreement(context.tester, change.head, suite)) is None:
        return []
    if await _first_disagreement(context.tester, change.base, Suite(frozenset([test.path]))):
        return []
    name = test.partition("[")[0]
    message = (
        f"The cases of {name} now come in another order in each process, so pytest's `-n` refuses to run."
    )
    return [reject("unordered-cases", f"{message} Sort its parameters.", Location(test.path))]
