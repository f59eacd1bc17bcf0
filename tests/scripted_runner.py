"""A runner whose tests fare as a script says, for testing what results mean without starting a process."""

from dataclasses import dataclass

from assay.core.results import SessionEnd, TestId, TestResult, TestRun
from assay.core.snapshot import Snapshot
from assay.execution.suite import TestCase


@dataclass(frozen=True)
class Turn:
    """One test, about to run."""

    snapshot: Snapshot
    test: TestId
    number: int
    """How often the runner has been asked to run something, this time included."""
    earlier: tuple[TestId, ...]
    """The tests that ran before it in the same process."""


class ScriptedRunner:
    """It has the `run` of a `Runner`, and follows a plan as a worker does.

    `tests(snapshot)` gives the ids that the snapshot's suite has. `fares(turn)` gives a status, a dict of a result's
    fields, or None if the budget ends there.
    """

    def __init__(self, tests, fares):
        self._tests, self._fares, self.runs = tests, fares, 0

    def install(self, monkeypatch):
        monkeypatch.setattr("assay.execution.runner.Runner.run", self.run)

    async def run(self, snapshot, suite, choose, limits, redactor, listener=None):
        self.runs += 1
        every = [TestId(test) for test in self._tests(snapshot)]
        loaded = [test for test in every if suite.files is None or test.path in suite.files]
        plan = choose([TestCase(test, 1, [test.name], doctest=False) for test in loaded])
        results = {}
        for test in (*plan.required, *plan.optional):
            if not (fared := self._fares(Turn(snapshot, test, self.runs, tuple(results)))):
                break
            results[test] = TestResult(test, **({"status": fared} if isinstance(fared, str) else fared))
            if plan.stop and results[test].status == "failed" and test not in plan.tolerated:
                break
        return TestRun(
            results,
            collected=tuple(loaded),
            unfinished=tuple(test for test in plan.required if test not in results),
            session=SessionEnd(True, "") if results.keys() == set(every) else None,
        )
