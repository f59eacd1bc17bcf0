"""Tests run with the project's folder and `src` on the path, since many projects' commands put them there.

A project whose tests load without those may well be tested by plain `pytest`. A change must not come to need them, so
one that could is tried on that *bare* path too.
"""

import ast
import posixpath
import re
from collections.abc import Iterable, Mapping

from assay.checks.context import CheckContext
from assay.core.change import Change, FileChange
from assay.core.finding import Finding, Location, gap, reject
from assay.core.goal import Goal
from assay.core.results import TestId, TestResult
from assay.core.snapshot import Snapshot
from assay.execution.collection import top_level_names
from assay.execution.suite import Suite
from assay.syntax.symbols import parse
from assay.workspace.import_index import source_of
from assay.workspace.pytest_config import pytest_options

_SETS_THE_PATH = re.compile(r"\bsys\.path\b|\bsyspath_prepend\b|\baddsitedir\b")
_MISSING = re.compile(r"No module named '(\w+)")
_INSTALLABLE = re.compile(r"(?m)^\[(build-system|project|tool\.poetry)\]")


def _imported(text: str) -> set[tuple[str, bool]]:
    """Each top-level name, and whether it is imported only once a function runs."""
    tree = parse(text) or ast.Module([], [])
    functions = (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef))
    deferred = {node for function in functions for node in ast.walk(function)}
    names: set[tuple[str, bool]] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names.update((alias.name.partition(".")[0], node in deferred) for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names.add((node.module.partition(".")[0], node in deferred))
    return names


def _new_imports(change: Change, file: FileChange) -> set[tuple[str, bool]]:
    if not file.path.endswith(".py"):
        return set()
    before = "" if file.status == "renamed" else source_of(change.base, file.path)
    return _imported(source_of(change.head, file.path)) - _imported(before)


def _path_setup(text: str) -> list[str]:
    """The statements that change the path, and the assignments that may give them their values."""
    statements = (parse(text) or ast.Module([], [])).body
    sources = ((ast.unparse(node), isinstance(node, ast.Assign | ast.AnnAssign)) for node in statements)
    return [source for source, assigns in sources if assigns or _SETS_THE_PATH.search(source)]


def _moves_the_path(change: Change, file: FileChange) -> bool:
    """pytest puts the folder of each test file and conftest.py on the path, or the one above its package."""
    name = posixpath.basename(file.old_path)
    if file.status in ("deleted", "renamed") and (file.role == "test" or name == "__init__.py"):
        return True
    if file.status == "added":
        return name == "__init__.py"
    old, new = (source_of(side, file.path) for side in (change.base, change.head))
    if name.endswith(".py"):
        return bool(_SETS_THE_PATH.search(old)) and _path_setup(old) != _path_setup(new)
    return file.role == "config" and pytest_options(name, old) != pytest_options(name, new)


def _imported_from(snapshot: Snapshot, path: str) -> str:
    """The folder that is on the path wherever this module can be imported, as the start of a path."""
    folder = posixpath.dirname(path)
    while folder and snapshot.has(f"{folder}/__init__.py"):
        folder = posixpath.dirname(folder)
    return folder and f"{folder}/"


def _may_lack(change: Change, file: FileChange, folder: str) -> bool:
    """A module's neighbours can be imported wherever it can. That is not so of a test, which is loaded by its path."""
    return file.role == "test" or _imported_from(change.head, file.path) != folder


def _is_certain(folder: str, snapshot: Snapshot, context: CheckContext) -> bool:
    """Whether the user's command surely lacks the folder. Installing may give either, and `python -m` the project's."""
    prefix = context.state.project.prefix
    has_setup = any(snapshot.has(prefix + name) for name in ("setup.py", "setup.cfg"))
    if has_setup or _INSTALLABLE.search(source_of(snapshot, f"{prefix}pyproject.toml")):
        return False
    return bool(folder or context.state.steps(snapshot).warm_step)


def _objection(
    broken: list[TestResult], offered: Mapping[str, str], change: Change, context: CheckContext
) -> Finding:
    missing = ((test, _MISSING.search(test.message)) for test in broken)
    test, name = next(((test, found[1]) for test, found in missing if found), (broken[0], ""))
    where = Location(test.id.path) if change.head.has(test.id.path) else None
    if name not in offered:
        added = " and ".join(sorted({f'"{folder.rstrip("/") or "."}"' for folder in offered.values()}))
        what = f"{test.id} passes only with {added} on the import path, which plain `pytest` lacks"
        return gap("import-path", f"{what}. Add that to pytest's `pythonpath`", where)
    message = (
        f"plain `pytest` can no longer run {test.id}, since {name} is not on its path. Import it as the rest of "
        f'the project does, or add "{offered[name].rstrip("/") or "."}" to pytest\'s `pythonpath`'
    )
    if _is_certain(offered[name], change.head, context):
        return reject("import-path", f"P{message[1:]}.", where)
    return gap("import-path", message, where)


async def _on_the_bare_path(
    context: CheckContext, snapshot: Snapshot, files: Iterable[str] | None, tests: frozenset[TestId]
) -> tuple[list[TestResult], bool]:
    """The files that cannot be collected and the tests that lack a module, and whether any test can be collected."""
    suite = Suite(None if files is None else frozenset(files), bare_path=True)
    run = await context.tester.results(snapshot, suite, tests)
    failed = (test for test in run.results.values() if test.status not in ("passed", "skipped"))
    broken = [test for test in failed if test.id.is_file or _MISSING.search(test.message)]
    return broken, bool(run.collected)


async def run(change: Change, goal: Goal, context: CheckContext) -> list[Finding]:
    prefix, head = context.state.project.prefix, change.head
    new = [(file, name, deferred) for file in change.files for name, deferred in _new_imports(change, file)]
    moves_the_path = any(_moves_the_path(change, file) for file in change.files)
    folders = context.tester.runner.loader.added_folders(head) if new or moves_the_path else []
    offered = {name: folder for folder in folders for name in top_level_names(head, prefix + folder)}
    needs = [
        (file, deferred)
        for file, name, deferred in new
        if name in offered and _may_lack(change, file, prefix + offered[name])
    ]
    if not (needs or (moves_the_path and offered)):
        return []

    passed = context.found.tested.run.having("passed")
    late = {file.path for file, deferred in needs if deferred}
    tests = frozenset(test.id for test in passed if test.id.path in late or late & test.executed.keys())
    # A few files are quick to collect, and mostly show that all is well.
    if not moves_the_path and all(file.role == "test" for file, _ in needs):
        files = {file.path for file, _ in needs} | {test.path for test in tests}
        if not (await _on_the_bare_path(context, head, files, tests))[0]:
            return []
    # Of all files, since one that is collected earlier may extend the path.
    if not (broken := (await _on_the_bare_path(context, head, None, tests))[0]):
        return []
    failed_before, has_tests = await _on_the_bare_path(context, change.base, None, tests)
    if not has_tests or any(test.id.is_file for test in failed_before):
        return []  # The user's command must add the folders in some way.
    excused = {test.id for test in (*failed_before, *context.found.tested.run.having("failed"))}
    broken = [test for test in broken if test.id not in excused]
    return [_objection(broken, offered, change, context)] if broken else []
