"""Choosing the targets of a request that names no function, from failing tests or from the words of its prompt."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import replace

from assay.core.errors import InputError
from assay.core.events import Stage
from assay.core.results import TestResult
from assay.core.snapshot import Snapshot
from assay.core.task import Target, Task
from assay.engine.diagnosis.baseline import take_baseline
from assay.engine.diagnosis.like_tests import run_like_tests
from assay.engine.diagnosis.problem import Problem
from assay.engine.request.intent import asks_to_rename
from assay.engine.request.targets import whole_file
from assay.engine.run import Run
from assay.proposers.models.choice import HOW_TO_GET_A_MODEL
from assay.testing.fault_localization import Earlier, LikeTests, has_run, locate, suspects
from assay.workspace.git import earlier_text
from assay.workspace.symbol_index import symbols_in

_MOST_TARGETS, _MOST_FROM_WORDS, _MOST_SUSPECTS = 8, 3, 100


def recent_changes(run: Run, snapshot: Snapshot) -> Earlier:
    return lambda path: earlier_text(run.root, path, snapshot.text(path))


def narrow_by_tests(
    snapshot: Snapshot,
    task: Task,
    failing: Sequence[TestResult],
    passing: Sequence[TestResult],
    earlier: Earlier,
) -> tuple[Task, tuple[TestResult, ...]]:
    """Narrow a task from whole files to the functions that are likeliest to be at fault.

    The failures may have several causes, and a problem should have one. So this takes the likeliest function that
    the first failure ran, keeps only the failures that ran it too, and ranks the functions again for those. It
    returns the narrowed task, and the failures that it kept.
    """
    paths = {target.path for target in task.targets}

    def rank(tests: Sequence[TestResult]) -> dict[Target, float]:
        found = suspects(snapshot, tests, passing, task.prompt, earlier)
        return {target: score for target, score in found.items() if task.anywhere or target.path in paths}

    def run_by(tests: Sequence[TestResult], ranked: Collection[Target]) -> list[Target]:
        code = (target for target in ranked if target.kind == "function" or not target.name)
        return [target for target in code if any(has_run(test, target) for test in tests)]

    ranked = rank(failing)
    cause = next(iter(run_by(failing[:1], ranked)), None)
    group = [test for test in failing if cause is None or has_run(test, cause)]
    if len(group) < len(failing):
        ranked = rank(group)
    functions = run_by(group, [*ranked][:_MOST_SUSPECTS])[:_MOST_TARGETS]
    # The fault may be a constant or an import, so one file as a whole stays open to change.
    open_paths = (
        [_file_with_suspect_data(snapshot, functions)] if functions else [t.path for t in task.targets]
    )
    files = [whole_file(path, snapshot.text(path)) for path in open_paths]
    guesses = ([*ranked] or _symbols_of(snapshot, open_paths))[:_MOST_SUSPECTS] or files
    best = max(ranked.values(), default=1)
    narrowed = replace(
        task,
        targets=tuple(dict.fromkeys([*functions, *files])),
        suspects=tuple(guesses),
        likelihoods=tuple(score / best for score in ranked.values())[:_MOST_SUSPECTS],
    )
    return narrowed, tuple(group)


def _file_with_suspect_data(snapshot: Snapshot, targets: Sequence[Target]) -> str:
    """The file whose code outside functions is likeliest to be at fault. No test is seen to run such code."""

    def reads_a_constant(target: Target) -> bool:
        symbols = symbols_in(target.path, snapshot.text(target.path))
        constants = {symbol.name for symbol in symbols if symbol.kind == "variable"}
        return any(symbol.uses & constants for symbol in symbols if symbol.name == target.name)

    first = targets[0]
    if first.kind == "file" or "." in (first.name or ""):  # A method may read its class's attributes.
        return first.path
    return next((target.path for target in targets[:3] if reads_a_constant(target)), first.path)


def _symbols_of(snapshot: Snapshot, paths: Collection[str]) -> list[Target]:
    return [symbol.target for path in paths for symbol in symbols_in(path, snapshot.text(path))]


async def narrow_by_words(run: Run, snapshot: Snapshot, task: Task) -> Task | None:
    """Narrow a task to the code that its prompt seems to be about. None if there is no code to choose from."""
    tests = None
    if task.anywhere and not asks_to_rename(task):
        symbols = await asyncio.to_thread(run.checks.state.symbols.of, snapshot)
        tests = await run_like_tests(run.checks.tester, snapshot, symbols, task.prompt)
    if not (ranked := (await asyncio.to_thread(_rank_by_words, run, snapshot, task, tests))[:_MOST_SUSPECTS]):
        return None
    functions = [target for target in ranked if target.kind == "function"][:_MOST_FROM_WORDS]
    file = whole_file(ranked[0].path, snapshot.text(ranked[0].path))
    return replace(task, targets=(*functions, file), suspects=tuple(ranked))


def _rank_by_words(run: Run, snapshot: Snapshot, task: Task, tests: LikeTests | None) -> list[Target]:
    """The definitions in the task's files, or in all of the project's code if it has none, likeliest first."""
    state = run.checks.state
    symbols = state.symbols.of(snapshot)
    paths = [target.path for target in task.targets] or [
        path
        for path in symbols.files
        if path.startswith(state.project.prefix) and snapshot.role(path) == "code"
    ]
    if not paths:
        return []
    wanted = set(paths)
    located = locate(snapshot, symbols, task.prompt, recent_changes(run, snapshot), tests)
    found = [target for target in located if target.path in wanted]
    if found and not task.targets:
        return list(dict.fromkeys(found))
    # A prompt that shares no word with the code is no reason to refuse, since a model can still search.
    largest = max(paths, key=lambda path: len(symbols.files[path].defines) if path in symbols.files else 0)
    ranked = list(dict.fromkeys([*found, *_symbols_of(snapshot, [largest])]))
    return ranked or [whole_file(largest, snapshot.text(largest))]


async def problem_from_words(run: Run, task: Task) -> Problem:
    """The problem of a request that has a prompt and names no file."""
    if not run.models:
        raise InputError(f"A prompt needs a model, and there is none. {HOW_TO_GET_A_MODEL}")
    if task.action == "generate" and run.models.first.is_small and not run.has_tools:
        raise InputError(
            f"{run.models.first.label} writes one function at a time. Name the file that it goes in."
        )
    run.emit(Stage("analyse", "finding the code that the prompt is about"))
    if not (narrowed := await narrow_by_words(run, run.snapshot, task)):
        raise InputError(f"There is no Python code here. Name a file, as in `assay {task.action} app.py`.")
    baseline, _ = await take_baseline(run.checks, run.snapshot, narrowed)
    return Problem(run.snapshot, narrowed, baseline)
