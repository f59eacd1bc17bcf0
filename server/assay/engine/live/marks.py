"""What the tests say of each changed line."""

import ast
from collections.abc import Iterator

from assay.core.live import Mark, MarkedTest
from assay.core.results import TestRun
from assay.core.text import split_lines
from assay.engine.live.changes import changed_lines
from assay.syntax.symbols import functions

_NO_CODE = (ast.Global, ast.Nonlocal, ast.Try, ast.TryStar)
_MOST_TESTS = 10


def _statements(text: str, near: set[int]) -> Iterator[range]:
    """The lines of each statement, without the blocks below it, in the functions that have any of these lines."""
    inside = {
        node
        for function in functions(text)
        if function.node and not near.isdisjoint(range(function.start, function.end + 1))
        for part in function.node.body
        for node in ast.walk(part)
        if isinstance(node, ast.stmt)
    }
    for node in inside:
        value: object = getattr(node, "value", None)
        bare = isinstance(node, ast.AnnAssign) and value is None
        if (
            bare
            or isinstance(node, _NO_CODE)
            or (isinstance(node, ast.Expr) and isinstance(value, ast.Constant))
        ):
            continue
        blocks = (
            part.lineno - 1 for part in ast.walk(node) if isinstance(part, ast.stmt) and part is not node
        )
        yield range(node.lineno, max(node.lineno, min(blocks, default=node.end_lineno or 0)) + 1)


def mark_lines(path: str, old: str, new: str, run: TestRun) -> dict[int, Mark]:
    """For the lines of `new` that `old` lacks. A line is marked `none` only if every test had its turn."""
    text = split_lines(new)
    changed = {line for line in changed_lines(old, new) if text[line - 1].strip()[:1] not in "#"}
    tests = [*run.having("failed"), *run.having("passed")]
    unheard = run.fault or run.missed or run.having("blocked") or any(test.id.is_file for test in tests)
    tests = sorted((t for t in tests if path in t.executed), key=lambda t: (t.status != "failed", t.id))
    marks: dict[int, Mark] = {}
    for lines in _statements(new, changed):
        if not (shown := changed.intersection(lines)):
            continue
        if ran := [test for test in tests if not test.executed[path].isdisjoint(lines)]:
            first = tuple(MarkedTest(t.id, t.line, t.status == "failed") for t in ran[:_MOST_TESTS])
            marks |= dict.fromkeys(shown, Mark("failed" if first[0].failed else "passed", len(ran), first))
        elif not unheard and run.imported.get(path, frozenset()).isdisjoint(lines):
            marks |= dict.fromkeys(shown, Mark("none"))
    return marks
