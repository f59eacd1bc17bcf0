"""A helper of the tests may live among the product's modules. Loosening it makes tests pass, and fixes nothing."""

import ast
import asyncio
import re
from collections.abc import Iterator

from assay.checks.context import CheckContext
from assay.core.change import Change
from assay.core.finding import Finding, Location, gap
from assay.core.goal import Goal
from assay.core.snapshot import Snapshot
from assay.syntax.statement_diff import SourceDiff, source_diffs
from assay.syntax.symbols import FunctionNode, function_named
from assay.workspace.import_index import ImportIndex, module_name

_SUPPORT_PATH = re.compile(r"testing|test_?(util|help|lib|support)")
_ASSERTS = re.compile(r"\bassert|AssertionError|pytest\.fail")


def _only_asserts(node: FunctionNode) -> bool:
    gives = any(isinstance(inner, ast.Return | ast.Yield) and inner.value for inner in ast.walk(node))
    return not gives and bool(_ASSERTS.search(ast.unparse(node)))


def is_named_as_support(snapshot: Snapshot, path: str) -> bool:
    """A module that has tests of its own, such as a library's `testing`, is part of the product all the same."""
    own_tests = f"test_{module_name(path).lstrip('_')}"
    return bool(_SUPPORT_PATH.search(path)) and own_tests not in map(module_name, snapshot.python_files())


def _changed_helpers(change: Change, source: SourceDiff, index: ImportIndex) -> Iterator[Finding]:
    base, path = change.base, source.path
    looks_so = is_named_as_support(base, path)
    old = [function for name in sorted(source.functions) if (function := function_named(source.old, name))]
    places = [
        (f.name, f.start) for f in old if looks_so or (f.node and "." not in f.name and _only_asserts(f.node))
    ]
    places += [("", 1) for changed in source.outside_functions[:1] if looks_so and not changed.new]
    for name, line in places:
        word = name.partition(".")[0] or module_name(path)
        importers = {user: words for user, words in index.dependents(base, [path]).items() if user != path}
        users = [user for user, words in importers.items() if word in words]
        if looks_so and not users:  # Only the module's other helpers call it.
            users = [*importers]
        if users and all(base.is_test(user) or _SUPPORT_PATH.search(user) for user in users):
            place = f"{path}::{name}" if name else path
            yield gap(
                "test-support", f"it changes {place}, which may be part of the tests", Location(path, line)
            )


async def run(change: Change, goal: Goal, context: CheckContext) -> list[Finding]:
    code = [source for source in source_diffs(change, "code") if source.old]
    index = context.state.index
    return await asyncio.to_thread(
        lambda: [f for source in code for f in _changed_helpers(change, source, index)]
    )
