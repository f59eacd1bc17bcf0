"""The type checkers and the project's own commands, on every file in which the change could cause a finding."""

import ast
import asyncio
import re
from functools import partial

from assay.checkers.base import Checker
from assay.checkers.command import CommandChecker
from assay.checkers.pyright import Pyright
from assay.checks.context import CheckContext
from assay.checks.static.diagnostics import Job, everything, judge_checkers
from assay.core.change import Change
from assay.core.finding import Finding, note
from assay.core.goal import Goal
from assay.core.text import split_lines
from assay.core.wording import counted
from assay.syntax.slicing import sliced
from assay.syntax.statement_diff import SourceDiff, bound_names, source_diffs
from assay.syntax.symbols import function_named
from assay.workspace.import_index import ImportIndex, module_name

_MOST_USERS = 12
"""For Assay's own pyright, on which no project relies."""
_DIRECTIVE = re.compile(r"#\s*(type|mypy|pyright|pylint|ty|pyrefly)\s*:")


def _users(change: Change, paths: list[str], index: ImportIndex) -> list[str]:
    """The files that use a name which changed or is gone."""
    names = {
        name
        for source in source_diffs(change)
        for changed in source.everything
        if not changed.scope.in_function and not changed.new
        for name in bound_names(changed.node) | {changed.scope.name}
    }
    names |= {module_name(path) for path in paths if not change.head.has(path)}
    users = index.dependents(change.base, paths) if names else {}
    return sorted(path for path, words in users.items() if names & words and path not in paths)


def _interface(text: str, name: str) -> list[str] | None:
    """What other files see of a function, or None if some of that is inferred from its body."""
    node = (function := function_named(text, name)) and function.node
    if not (node and node.returns) or text.count(f"def {node.name}(") > 1:
        return None
    leaks = (
        isinstance(inner, ast.Global | ast.Yield | ast.YieldFrom)
        or (isinstance(inner, ast.Attribute) and isinstance(inner.ctx, ast.Store))
        for inner in ast.walk(node)
    )
    parts = (node.args, node.returns, *node.decorator_list)
    return None if any(leaks) else [type(node).__name__, *map(ast.dump, parts)]


def _keeps_interface(source: SourceDiff) -> bool:
    return (source.comparable and not source.outside_functions) and all(
        (old := _interface(source.old, name)) and old == _interface(source.new, name)
        for name in source.functions
    )


def _is_prose(source: SourceDiff) -> bool:
    """Only comments and docstrings changed, and none that a checker reads."""
    lines = set(split_lines(source.old)) ^ set(split_lines(source.new))
    return source.comparable and not source.everything and not any(map(_DIRECTIVE.search, lines))


def _others_to_check(change: Change, paths: list[str], index: ImportIndex) -> list[str]:
    """The files that can see what changed in `paths`. The index has no imports of stubs, so every stub counts."""
    head = change.head
    stubs = [path for path in head.paths() if path.endswith(".pyi")]
    of_deleted = index.dependents(change.base, paths) if not all(map(head.has, paths)) else {}
    return [*of_deleted, *index.dependents(head, paths), *stubs]


def _affected(checker: Checker, change: Change, paths: list[str], index: ImportIndex) -> list[str]:
    """The files that a checker must look at, when the Python files in `paths` have changed.

    Those are the changed files and their importers. The importers are left out where a change keeps the interface:
    editing the body of `def price(n: int) -> int` cannot give mypy a new finding in a file that calls `price`.
    """
    scope, head = checker.choice.tool.scope, change.head
    modified = [
        source for source in source_diffs(change) if head.has(source.path) and change.base.has(source.path)
    ]
    # A checker that is not installed is no gap for a change of comments, unless it is pylint, which reads those.
    if checker.missing and checker.name != "pylint":
        prose = {source.path for source in modified if _is_prose(source)}
        paths = [path for path in paths if path not in prose]
    if scope == "project":
        return change.paths if checker.choice.command else paths
    if (
        checker.name == "mypy"
    ):  # It reads a module's stub in place of the module, unless it is given the module.
        paths = [p for p in paths if checker.choice.names(p) or not (head.has(f"{p}i") and head.has(p))]
    if any(path.endswith(".pyi") for path in paths):
        return [*paths, *everything(head)]
    unseen_by_importers = {
        source.path
        for source in modified
        if scope == "interface" and checker.covers(head, source.path) and _keeps_interface(source)
    }
    if seen := [path for path in paths if path not in unseen_by_importers]:
        paths = [*paths, *_others_to_check(change, seen, index)]
    # Whether the project's tests pass this checker at all is seen from one that it already has.
    if isinstance(checker, CommandChecker) and checker.guesses_files and any(map(head.is_test, paths)):
        paths += [p for p in change.base.python_files() if head.is_test(p) and "/test_" in f"/{p}"][:1]
    return list(dict.fromkeys(paths))


async def _plan(
    goal: Goal, context: CheckContext, notes: list[Finding], checker: Checker, change: Change
) -> Job:
    paths, index = [path for path in change.paths if path.endswith((".py", ".pyi"))], context.state.index
    if checker.chosen:
        paths = await asyncio.to_thread(_affected, checker, change, paths, index)
    else:
        users = await asyncio.to_thread(_users, change, paths, index)
        paths += users[:_MOST_USERS]
        if left_out := users[_MOST_USERS:]:
            notes.append(note("capped", f"Types were not checked in {counted(len(left_out), 'more file')}."))
    whole, sources = Job(change, paths), source_diffs(change)
    # Emptied functions would mislead other files, and could hide the diagnostic that is to go.
    alone = len(change.paths) == len(paths) == 1 and all(f.source != checker.name for f in goal.must_clear)
    sliceable = isinstance(checker, Pyright) and not checker.chosen and alone
    if sliceable and sources and (parts := await asyncio.to_thread(sliced, sources[0])):
        return Job(
            Change.of(change.base.with_texts({paths[0]: parts[0]}), {paths[0]: parts[1]}), paths, whole
        )
    return whole


async def run(change: Change, goal: Goal, context: CheckContext) -> list[Finding]:
    notes: list[Finding] = []
    return (
        await judge_checkers(("types",), partial(_plan, goal, context, notes), change, goal, context) + notes
    )
