"""Tests run with the project's folder and `src` on the path, since many projects' commands put them there.

A project whose tests load without those may well be tested by plain `pytest`. A change must not come to need them.
"""

import ast

from assay.checks.context import CheckContext
from assay.core.change import Change
from assay.core.finding import Finding, Location, gap
from assay.core.goal import Goal
from assay.core.snapshot import Snapshot
from assay.execution.collection import top_level_names
from assay.execution.suite import Suite
from assay.syntax.symbols import parse
from assay.workspace.import_index import source_of


def _imported(snapshot: Snapshot, path: str) -> set[str]:
    names: set[str] = set()
    for node in ast.walk(parse(source_of(snapshot, path)) or ast.Module([], [])):
        if isinstance(node, ast.Import):
            names.update(alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names.add(node.module.partition(".")[0])
    return names


async def run(change: Change, goal: Goal, context: CheckContext) -> list[Finding]:
    tester, prefix = context.tester, context.state.project.prefix
    tests = [
        file for file in change.having("test") if file.path.endswith(".py") and change.head.has(file.path)
    ]
    new = {file.path: _imported(change.head, file.path) - _imported(change.base, file.path) for file in tests}
    folders = tester.runner.loader.added_folders(change.head) if any(new.values()) else []
    offered = {name: folder for folder in folders for name in top_level_names(change.head, prefix + folder)}
    if not (
        needy := {path: min(names & offered.keys()) for path, names in new.items() if names & offered.keys()}
    ):
        return []

    async def problems(snapshot: Snapshot, files: frozenset[str] | None) -> tuple[list[str], bool]:
        """The files that cannot be collected, and whether any test can."""
        found = await tester.results(snapshot, Suite(files, bare_path=True), frozenset())
        return [test.id for test in found.results.values() if test.status != "skipped"], bool(found.collected)

    if not (await problems(change.head, frozenset(needy)))[0] or await problems(change.base, None) != (
        [],
        True,
    ):
        return []
    # Another test file, collected earlier, may extend the path.
    if not (broken := (await problems(change.head, None))[0]):
        return []
    path = next((path for path in needy if path in broken), min(needy))
    folder = offered[needy[path]].rstrip("/") or "."
    message = (
        f"plain `pytest` can no longer collect the tests, since {path} imports {needy[path]}, which is not on its "
        f'path. Import it as the other tests do, or add "{folder}" to pytest\'s `pythonpath`'
    )
    return [gap("import-path", message, Location(path))]
