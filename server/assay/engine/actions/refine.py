"""Refine: improving code that works, without changing what it does."""

import re
from dataclasses import replace

from assay.checkers import quality
from assay.core.errors import InputError
from assay.core.evidence import Baseline
from assay.core.task import Task
from assay.engine.diagnosis.baseline import take_baseline
from assay.engine.diagnosis.findings import syntax_errors
from assay.engine.diagnosis.problem import Problem
from assay.engine.request.targets import target_of
from assay.engine.result import Result
from assay.engine.run import Run
from assay.syntax.symbols import functions, parse_strictly


async def find_problem(run: Run, task: Task) -> Problem | Result:
    baseline, _ = await take_baseline(run.checks, run.snapshot, task)
    text = run.snapshot.text(task.target.path)
    _require_valid_code(task.target.path, text, baseline)
    problem = Problem(run.snapshot, task, baseline)
    if task.target.kind == "file":
        problem = await _choose_functions(problem, text)
    if problem.baseline.quality and not problem.baseline.quality.findings and not task.prompt:
        message = "Nothing to refine: its quality is 100. To change it anyway, give a prompt."
        return Result.nothing_to_do(message, task, baseline)
    return problem


def _require_valid_code(path: str, text: str, baseline: Baseline) -> None:
    advice = "Only code that compiles can be refined, so fix that first."
    if errors := syntax_errors(baseline):
        raise InputError(f"{errors[0]}. {advice}")
    try:
        parse_strictly(text)  # Ruff takes some code that Python does not, such as 300 nested brackets.
    except SyntaxError as error:
        raise InputError(f"{path}:{error.lineno or 1}: {error.msg}. {advice}") from None


async def _choose_functions(problem: Problem, text: str) -> Problem:
    """Of a whole file: the functions that the prompt names, or all if it names none. With no prompt, the worst."""
    task, baseline, path = problem.task, problem.baseline, problem.task.target.path
    score = await quality.scorer(path, text, baseline.diagnostics)
    if not (every := functions(text)):
        raise InputError(f"{path} has no function to refine.")
    chosen = [f for f in every if re.search(rf"\b{f.name.rpartition('.')[2]}\b", task.prompt)]
    if not chosen:
        worst_first = sorted(every, key=lambda function: score({function.name}).score)
        chosen = worst_first if task.prompt else worst_first[:1]
    task = replace(task, targets=tuple(target_of(path, function) for function in chosen))
    return replace(problem, task=task, baseline=replace(baseline, quality=score({chosen[0].name})))
