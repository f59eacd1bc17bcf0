"""Choosing the targets of a request that names no function."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import replace

from assay.core.results import TestResult
from assay.core.snapshot import Snapshot
from assay.core.task import Target, Task
from assay.engine.run import Run
from assay.engine.targeting import whole_file
from assay.testing.fault_localization import Earlier, has_run, locate, suspects
from assay.workspace.git import earlier_text
from assay.workspace.symbol_index import symbols_in

_MOST_TARGETS, _MOST_FROM_WORDS, _MOST_SUSPECTS = 8, 3, 100


def recent_changes(run: Run, snapshot: Snapshot) -> Earlier:
    return lambda path: earlier_text(run.root, path, snapshot.text(path))


def _with_suspect_data(snapshot: Snapshot, targets: Sequence[Target]) -> str:
    """The file whose code outside functions is likeliest to be at fault. No test is seen to run such code."""

    def reads_a_constant(target: Target) -> bool:
        symbols = symbols_in(target.path, snapshot.text(target.path))
        constants = {symbol.name for symbol in symbols if symbol.kind == "variable"}
        return any(symbol.uses & constants for symbol in symbols if symbol.name == target.name)

    first = targets[0]
    if first.kind == "file" or "." in (first.name or ""):  # A method may read its class's attributes.
        return first.path
    return next((target.path for target in targets[:3] if reads_a_constant(target)), first.path)


def narrow_by_tests(
    snapshot: Snapshot,
    task: Task,
    failing: Sequence[TestResult],
    passing: Sequence[TestResult],
    earlier: Earlier,
) -> tuple[Task, tuple[TestResult, ...]]:
    """From whole files to the first failure's suspects. Also gives the failures that share its likeliest cause."""
    paths = {target.path for target in task.targets}

    def rank(tests: Sequence[TestResult]) -> list[Target]:
        found = suspects(snapshot, tests, passing, task.prompt, earlier)
        return [target for target in found if task.anywhere or target.path in paths]

    def were_run(ranked: Sequence[Target], tests: Sequence[TestResult]) -> list[Target]:
        code = (target for target in ranked if target.kind == "function" or not target.name)
        return [target for target in code if any(has_run(test, target) for test in tests)]

    ranked = rank(failing)
    cause = were_run(ranked, failing[:1])[:1]
    group = [test for test in failing if all(has_run(test, target) for target in cause)]
    ranked = ranked if len(group) == len(failing) else rank(group)
    targets = were_run(ranked[:_MOST_SUSPECTS], group)[:_MOST_TARGETS]
    # The fault may be a constant or an import, so one file as a whole stays open to change.
    opened = [_with_suspect_data(snapshot, targets)] if targets else [target.path for target in task.targets]
    whole = [whole_file(path, snapshot.text(path)) for path in opened]
    if not ranked:
        ranked = _symbols_of(snapshot, opened)
    guesses = tuple(ranked[:_MOST_SUSPECTS] or whole)
    return replace(task, targets=tuple(dict.fromkeys([*targets, *whole])), suspects=guesses), tuple(group)


def _symbols_of(snapshot: Snapshot, paths: Collection[str]) -> list[Target]:
    return [symbol.target for path in paths for symbol in symbols_in(path, snapshot.text(path))]


async def narrow_by_words(run: Run, snapshot: Snapshot, task: Task) -> Task | None:
    """Within the task's files, or anywhere. None if there is no code to choose from."""
    paths = [target.path for target in task.targets]

    def rank() -> list[Target]:
        symbols = run.checks.state.symbols.of(snapshot)
        ours = [path for path in symbols.files if path.startswith(run.checks.state.project.prefix)]
        files = paths or [path for path in ours if snapshot.role(path) == "code"]
        found = locate(snapshot, symbols, task.prompt, recent_changes(run, snapshot))
        known = set(files)
        found = [target for target in found if target.path in known]
        # Words that the code does not share are no reason to refuse: a model can still search.
        files.sort(key=lambda path: -len(symbols.files[path].defines) if path in symbols.files else 0)
        rest = _symbols_of(snapshot, files[:1]) if paths or not found else []
        return [*dict.fromkeys([*found, *rest])] or [
            whole_file(path, snapshot.text(path)) for path in files[:1]
        ]

    if not (ranked := (await asyncio.to_thread(rank))[:_MOST_SUSPECTS]):
        return None
    targets = [target for target in ranked if target.kind == "function"][:_MOST_FROM_WORDS]
    whole = whole_file(ranked[0].path, snapshot.text(ranked[0].path))
    return replace(task, targets=(*targets, whole), suspects=tuple(ranked))
