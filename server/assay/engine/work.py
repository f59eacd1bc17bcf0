"""The work of one run: from a request to its problems, and from each problem to a judged edit."""

from collections.abc import Sequence
from dataclasses import replace

from assay.checks.verify import Verifier
from assay.core.errors import InputError
from assay.core.events import Stage
from assay.core.evidence import Attempt, Baseline, Diagnostic, TestResult
from assay.core.snapshot import Snapshot
from assay.core.task import Candidate, Task
from assay.core.wording import counted
from assay.engine import diagnosis, questions
from assay.engine.diagnosis import Problem
from assay.engine.history import Recall
from assay.engine.loop import Loop
from assay.engine.minimize import widened
from assay.engine.outcome import Result
from assay.engine.run import Run
from assay.proposers.agent import HOW_TO_GET_A_MODEL, AgentProposer
from assay.proposers.agent.asides import Asides
from assay.proposers.autofix import AutofixProposer
from assay.proposers.base import Case, Proposer
from assay.proposers.search import SearchProposer
from assay.testing.baseline import Survey, Tester


def _closeness(attempt: Attempt) -> tuple[bool, int, bool, int]:
    """Where neither cures a test, what a model meant as a fix says more than one of search's guesses."""
    evidence = attempt.evidence
    return (
        bool(evidence.tests.results),
        len(evidence.cured) - len(evidence.failing),
        bool(evidence.cured) or attempt.candidate.proposer == "agent",
        -len(evidence.objections),
    )


def describe(problem: Problem) -> str:
    baseline = problem.baseline
    aims = [
        counted(len(items), noun)
        for items, noun in ((baseline.failing, "failing test"), (baseline.faults, "finding"))
        if items
    ]
    return f"{problem.task.action} {problem.task.target}" + (f": {' and '.join(aims)}" if aims else "")


class Work:
    def __init__(self, run: Run, tester: Tester, agent: AgentProposer | None) -> None:
        self.run, self.tester, self._agent = run, tester, agent
        self._recall = Recall(run)

    def case(self, snapshot: Snapshot, problem: Problem) -> Case:
        run = self.run
        return Case(
            problem.task,
            run.root,
            snapshot,
            problem.baseline,
            run.settings,
            run.budget,
            run.redactor,
            run.emit,
            self.tester,
        )

    def asides(self, case: Case) -> Asides:
        assert self._agent
        return Asides(case, self._agent.choice, self._agent.editor)

    def _proposers(self, problem: Problem) -> Sequence[Proposer]:
        run, baseline = self.run, problem.baseline
        free: list[Proposer] = []
        if problem.task.action == "fix" and (baseline.failing or baseline.faults):
            free.append(AutofixProposer())
            if run.settings.search:
                free.append(SearchProposer(self.tester, agent_follows=bool(self._agent)))
        if not self._agent and not free:
            raise InputError(f"This needs a model, and there is none. {HOW_TO_GET_A_MODEL}")
        has_rounds = run.budget.rounds < run.settings.max_rounds
        return [*free, self._recall.advising(self._agent)] if self._agent and has_rounds else free

    async def create(self, snapshot: Snapshot, task: Task) -> Result:
        """Generate or refine."""
        baseline, survey = await diagnosis.examine(self.tester, snapshot, task)
        if task.action == "generate":
            problem = diagnosis.generate_problem(snapshot, task, baseline, survey)
            nothing = f"{task.target.name} is already written, and no test of it fails. To change it, give a prompt."
        else:
            problem = await diagnosis.refine_problem(snapshot, task, baseline)
            nothing = "Nothing to refine: its quality is 100. To change it anyway, give a prompt."
        if not problem:
            return Result(task, baseline, message=nothing, clean=True)
        generating = task.action == "generate"
        return await (
            questions.solve(self, snapshot, problem) if generating else self.solve(snapshot, problem)
        )

    async def solve(self, snapshot: Snapshot, problem: Problem) -> Result:
        self.run.emit(Stage("plan", describe(problem)))
        case = self.case(snapshot, problem)
        reviews = self._agent and self._agent.choice.reviews(self.run.settings)
        loop = Loop(self.run, case, self.tester, self._recall, self.asides(case).review if reviews else None)
        await loop.solve(self._proposers(problem))
        if loop.best:
            return Result(widened(problem.task, loop.best), problem.baseline, loop.best)
        closest = max(
            (tried for tried in case.attempts if tried.candidate.texts), key=_closeness, default=None
        )
        if closest and (lesser := await self._with_direct_tests_only(snapshot, problem, closest)):
            return lesser
        message = self._failure(problem, loop, closest, case.attempts)
        return Result(problem.task, problem.baseline, closest, message, attempts=tuple(case.attempts))

    async def _with_direct_tests_only(
        self, snapshot: Snapshot, problem: Problem, closest: Attempt
    ) -> Result | None:
        """A test that only passes through the target may be failing for some other reason."""
        direct = diagnosis.direct_goal(snapshot, problem)
        cured = all(test.id in closest.evidence.cured for test in direct)
        if (
            not direct
            or closest.beyond
            or not cured
            or len(direct) == len(problem.baseline.failing)
            or self.run.budget.seconds_left < 0
        ):
            return None
        result = await self.judge(
            snapshot, problem.task, replace(problem.baseline, failing=direct), closest.candidate
        )
        return result if result.passed else None

    def _failure(
        self, problem: Problem, loop: Loop, closest: Attempt | None, attempts: Sequence[Attempt]
    ) -> str:
        last = closest or next(reversed(attempts), None)
        aims = [*map(str, problem.baseline.failing), *map(str, problem.baseline.faults)]
        parts = [f"No edit passed: {loop.stopped}." if loop.stopped else "No edit passed."]
        if last:
            parts.append(f"The closest was rejected: {last.evidence.objections[0].splitlines()[0]}")
        elif aims:
            parts.append(f"Still to fix: {aims[0].splitlines()[0]}")
        if not self._agent:
            parts.append(f"There is no model to ask. {HOW_TO_GET_A_MODEL}")
        return " ".join(part if part.endswith(".") else f"{part}." for part in parts)

    async def judge(self, snapshot: Snapshot, task: Task, baseline: Baseline, candidate: Candidate) -> Result:
        """Verify an edit that is already written."""
        self.run.emit(Stage("test", "checking the edit"))
        verifier = Verifier(self.tester, snapshot, task, baseline)
        evidence = await verifier.verify(candidate, thorough=False)
        message = f"Rejected: {evidence.objections[0]}" if evidence.objections else ""
        return Result(task, baseline, Attempt(candidate, evidence), message)

    async def _still_failing(
        self, snapshot: Snapshot, survey: Survey, tests: Sequence[TestResult]
    ) -> tuple[TestResult, ...]:
        known = dict(survey.run.results)
        if unknown := frozenset(test.id for test in tests if test.id not in known):
            files = frozenset(test.partition("::")[0] for test in unknown)
            suite = replace(survey.selection.suite, files=files)
            known |= (await self.tester.results(snapshot, suite, unknown)).results
        return tuple(known[t.id] for t in tests if t.id in known and known[t.id].status == "failed")

    async def judge_again(
        self, snapshot: Snapshot, task: Task, aim: Baseline, candidate: Candidate
    ) -> Result:
        """Verify an edit on another snapshot than it was written for, towards the same aim."""
        baseline, survey = await diagnosis.examine(self.tester, snapshot, task)
        keys = [fault.key for fault in aim.faults]
        failing = await self._still_failing(snapshot, survey, aim.failing)
        faults: list[Diagnostic] = []
        for diagnostic in baseline.diagnostics:
            if diagnostic.key in keys:
                keys.remove(diagnostic.key)
                faults.append(diagnostic)
        return await self.judge(
            snapshot,
            task,
            replace(baseline, failing=failing, faults=tuple(faults), excused=aim.excused),
            candidate,
        )
