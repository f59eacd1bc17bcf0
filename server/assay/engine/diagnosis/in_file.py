"""Finding a fix's problems in the function or file that the user named.

Syntax errors come first, then failing tests, then the prompt, and last the checkers' other findings.
"""

from dataclasses import replace

from assay.core.errors import BlockedError, InputError
from assay.core.evidence import Baseline
from assay.core.results import WHOLE_SUITE
from assay.core.snapshot import Snapshot
from assay.core.task import Task, is_about_tests
from assay.core.wording import counted
from assay.engine.diagnosis import findings
from assay.engine.diagnosis.baseline import take_baseline
from assay.engine.diagnosis.blame import failures_of_targets
from assay.engine.diagnosis.problem import GivenUp, Problem
from assay.engine.diagnosis.suspects import narrow_by_tests, narrow_by_words, recent_changes
from assay.engine.request.intent import is_vague
from assay.engine.request.parsing import ParsedRequest
from assay.engine.request.targets import relocate, whole_file
from assay.engine.result import Result
from assay.engine.run import Run
from assay.testing.baseline import Survey


class ProblemsInFile:
    def __init__(self, run: Run, asked: ParsedRequest) -> None:
        self._run, self._request, self._task = run, asked.request, asked.task

    async def first(self) -> Problem | Result:
        """If there is no problem, the result says why."""
        snapshot, task = self._run.snapshot, self._task
        baseline, survey = await take_baseline(self._run.checks, snapshot, task, bool(self._request.lines))
        problem = await self._choose(Problem(snapshot, task, baseline), survey, given_up=())
        return problem or _why_none(task, baseline, survey)

    async def find_next(self, snapshot: Snapshot, given_up: GivenUp) -> Problem | None:
        task, path = relocate(snapshot, self._task), self._task.target.path
        if task.target.kind == "file":  # The earlier edits may have made it longer.
            task = replace(task, targets=(whole_file(path, snapshot.text(path)),))
        baseline, survey = await take_baseline(self._run.checks, snapshot, task)
        return await self._choose(Problem(snapshot, task, baseline), survey, given_up)

    async def _choose(self, blank: Problem, survey: Survey, given_up: GivenUp) -> Problem | None:
        """`blank` has the snapshot, the task and the baseline, and as yet nothing to cure."""
        task, request = blank.task, self._request
        if is_vague(task):  # "Fix it" means whatever the checks have found, if they have found anything.
            without_prompt = replace(blank, task=replace(task, prompt=""))
            return self._most_urgent(without_prompt, survey, given_up) or self._most_urgent(
                blank, survey, given_up
            )
        problem = self._most_urgent(blank, survey, given_up)
        only_a_prompt = problem and not (problem.failing or problem.faults)
        if only_a_prompt and not (request.lines or request.function or is_about_tests(task.targets)):
            return replace(blank, task=await narrow_by_words(self._run, blank.snapshot, task) or task)
        return problem

    def _most_urgent(self, blank: Problem, survey: Survey, given_up: GivenUp) -> Problem | None:
        snapshot, task, rule = blank.snapshot, blank.task, self._request.rule
        if errors := findings.syntax_errors(blank.baseline):
            if errors[0].key in given_up:
                return None
            files = [target for target in task.targets if target.kind == "file"]
            targets = tuple(dict.fromkeys([findings.target_around(snapshot, errors[0]), *files]))
            return replace(blank, task=replace(task, targets=targets), faults=tuple(errors))
        failing = [] if rule else failures_of_targets(snapshot, task, survey)
        if failing := [test for test in failing if test.id not in given_up]:
            if task.target.kind == "file" and not is_about_tests(task.targets):
                passing, earlier = survey.run.having("passed"), recent_changes(self._run, snapshot)
                task, failing = narrow_by_tests(snapshot, task, failing, passing, earlier)
            return replace(blank, task=task, failing=tuple(failing))
        if task.prompt and not rule:
            return blank
        found = findings.findings_to_fix(self._request, task, blank.baseline)
        if not (found := [diagnostic for diagnostic in found if diagnostic.key not in given_up]):
            return None
        faults = findings.first_to_fix(found, stuck=bool(given_up))
        targets = tuple(dict.fromkeys(findings.target_around(snapshot, fault) for fault in faults))
        return replace(blank, task=replace(task, targets=targets), faults=tuple(faults))


def _why_none(task: Task, baseline: Baseline, survey: Survey) -> Result:
    _refuse_broken_environment(task, baseline, survey)
    if missed := survey.run.missed:
        found = f"No finding, and no test failed, but there was no time for {missed}."
        return Result(task, baseline, message=f"{found} Raise ASSAY_TEST_BUDGET, or give a prompt.")
    ran = [test for test in survey.run.having("passed") if test.executed]
    tests = f"the {counted(len(ran), 'test')} that ran it passed" if ran else "no test runs it"
    return Result.nothing_to_do(f"Nothing to fix: there is no finding, and {tests}.", task, baseline)


def _refuse_broken_environment(task: Task, baseline: Baseline, survey: Survey) -> None:
    """If the tests cannot run, finding nothing wrong does not mean that nothing is."""
    relevant = (*survey.named, *survey.nearby.relevant, WHOLE_SUITE)
    unloaded = [test for test in survey.run.having("failed") if test.id.is_file]
    stuck = [test for test in (*survey.run.having("blocked"), *unloaded) if test.id in relevant]
    if stuck and not any(test.executed for test in survey.run.having("passed")):
        raise BlockedError(stuck[0])
    if missing := findings.missing_imports(task, baseline):
        raise InputError(f"{missing[0]}. Install it in the project's interpreter, or set ASSAY_PYTHON.")
