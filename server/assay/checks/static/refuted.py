"""The findings of Assay's own checkers that a passing test refutes.

A name that is made at run time looks undefined, and a test may make an impossible call on purpose.
"""

import ast
import asyncio
from collections.abc import Sequence

from assay.checks.context import CheckContext
from assay.core.diagnostic import Diagnostic
from assay.core.results import TestRun
from assay.core.snapshot import Snapshot
from assay.execution.suite import Plan, Suite, TestCase, Watched
from assay.syntax.statement_diff import own_lines
from assay.syntax.symbols import parse
from assay.workspace.import_index import source_of

_MAY_BE_SKIPPED = (
    ast.IfExp | ast.BoolOp | ast.Lambda | ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
)
_SHARE_OF_THE_BUDGET = 0.25


def _holds(node: ast.AST, found: Diagnostic) -> bool:
    if not isinstance(node, ast.expr | ast.stmt | ast.ExceptHandler):
        return False
    end = node.end_lineno or node.lineno, node.end_col_offset or 0
    return (node.lineno, node.col_offset) <= (found.line, found.column) < end


def _catches_anything(node: ast.AST) -> bool:
    handlers = node.handlers if isinstance(node, ast.Try) else []
    return any(not one.type or ast.unparse(one.type) in ("Exception", "BaseException") for one in handlers)


def lines_that_refute(text: str, found: Diagnostic) -> frozenset[int]:
    """If one of them runs in a test that passes, the flagged code has worked. None, if that would not show it."""
    tree = parse(text)
    around = [node for node in ast.walk(tree) if _holds(node, found)] if tree else []
    statements = [node for node in around if isinstance(node, ast.stmt)]
    if not statements or any(isinstance(node, _MAY_BE_SKIPPED) or _catches_anything(node) for node in around):
        return frozenset()
    statement = statements[-1]
    shares_a_line = any(outer.lineno == statement.lineno for outer in statements[:-1])
    # A `raise` raises either way, and an annotation or the message of an assertion may never be evaluated.
    unevaluated = [getattr(statement, name, None) for name in ("annotation", "msg")]
    is_apart = isinstance(statement, ast.Raise | ast.FunctionDef | ast.AsyncFunctionDef)
    if shares_a_line or is_apart or any(node in around for node in unevaluated):
        return frozenset()
    return frozenset(own_lines(statement))


def _has_worked(path: str, lines: frozenset[int], run: TestRun) -> bool:
    raised = any(f.path == path and f.line in lines for test in run.results.values() for f in test.frames)
    passed = run.having("passed")
    ran = [run.imported, *(test.executed for test in passed)]
    return bool(passed) and not raised and any(not lines.isdisjoint(seen.get(path, ())) for seen in ran)


async def find_refuted(
    suspects: Sequence[Diagnostic], head: Snapshot, context: CheckContext
) -> set[Diagnostic]:
    lines = {one: lines_that_refute(source_of(head, one.path), one) for one in suspects}
    # One that stands rejects the change, whatever becomes of the others.
    if not lines or not all(lines.values()) or context.state.interpreter is None:
        return set()
    paths = sorted({one.path for one in suspects})
    users = await asyncio.to_thread(context.state.index.dependents, head, paths)
    if not (files := frozenset(filter(head.is_test, (*paths, *users)))):
        return set()
    watch = {p: Watched(frozenset(n for one in lines if one.path == p for n in lines[one])) for p in paths}

    def choose(cases: Sequence[TestCase]) -> Plan:
        tests = [case.id for case in cases]
        seconds = context.tester.limits.total * _SHARE_OF_THE_BUDGET
        return Plan(
            [], tests, seconds, watch, stop=True, tolerated=frozenset(tests), unknown=frozenset(tests)
        )

    run = await context.tester.run(head, Suite(files, watched=frozenset(paths)), choose)
    return {one for one in suspects if _has_worked(one.path, lines[one], run)}
