"""The pieces of code that a prompt quotes."""

import ast
import textwrap

from assay.core.diagnostic import Diagnostic
from assay.core.results import TestResult
from assay.core.snapshot import Snapshot
from assay.core.task import Candidate, Target
from assay.core.text import hunks
from assay.proposers.replies.file_splice import region_of
from assay.proposers.replies.restore import docstring_rows, function_in, header_end
from assay.proposers.replies.routing import function_of
from assay.syntax.layout import plain_lines, reindent
from assay.syntax.symbols import function_at, functions

_SETUP = ast.Assign | ast.AnnAssign | ast.AugAssign | ast.Expr
MOST_LINES = 200
"""The most lines of a file to show whole. The reply for a longer file is taken definition by definition."""


def source_of(snapshot: Snapshot, target: Target) -> list[str]:
    """The target's code, at the margin. For new code, the comment that asks for it."""
    text = snapshot.get(target.path) or ""
    lines = plain_lines(text)
    if target.kind == "file":
        return lines[region_of(text, target)][:MOST_LINES]
    if target.kind == "new":
        start = end = min(target.end, len(lines))
        while start and lines[start - 1].lstrip().startswith("#"):
            start -= 1
        return [line.strip() for line in lines[start:end]]
    function = function_of(text, target)
    return reindent(lines[function.start - 1 : function.end], "") if function else []


def head_of(lines: list[str]) -> list[str]:
    """A function up to the end of its docstring or signature. Empty if that is not the end of a line."""
    node = function_in(lines)
    if not node:
        return []
    docstring = docstring_rows(node)
    return lines[: docstring.stop if docstring else header_end(lines, node)]


def without_docstring(lines: list[str]) -> list[str]:
    node = function_in(lines)
    rows = node and docstring_rows(node)
    return [*lines[: rows.start], *lines[rows.stop :]] if rows else lines


def changed_code(snapshot: Snapshot, candidate: Candidate) -> list[str]:
    """The functions that a candidate changed, after its other new lines."""
    shown: list[str] = []
    for path in candidate.texts:
        text = candidate.texts[path] or ""
        old, new = plain_lines(snapshot.get(path) or ""), plain_lines(text)
        rows = {row for _, _, k, m in hunks(old, new) for row in range(max(min(k, m - 1), 0), m)}
        shown += [new[row] for row in sorted(rows) if new[row].strip() and not function_at(text, row + 1)]
        for function in functions(text):
            if rows.intersection(range(function.start - 1, function.end)):
                shown += without_docstring(reindent(new[function.start - 1 : function.end], ""))
    return shown


def _variables(node: ast.AST) -> set[str]:
    called = {child.func for child in ast.walk(node) if isinstance(child, ast.Call)}
    return {child.id for child in ast.walk(node) if isinstance(child, ast.Name) and child not in called}


def failing_lines(snapshot: Snapshot, test: TestResult, limit: int, set_up: bool = True) -> str:
    """The test's statement that failed. With `set_up`, it follows those that set up its variables."""
    frame = next((frame for frame in reversed(test.frames) if frame.path == test.path), None)
    if not frame or test.doctest:
        return ""
    function = function_at(snapshot.get(frame.path) or "", frame.line)
    nodes = ast.walk(function.node) if function and function.node else ()
    statements = [node for node in nodes if isinstance(node, ast.stmt)][1:]
    around = [node for node in statements if node.lineno <= frame.line <= (node.end_lineno or 0)]
    if not around:
        return textwrap.dedent(frame.code)
    # A `with pytest.raises(...)` around the call is what the test asserts.
    failed = next((node for node in around if isinstance(node, ast.With)), around[-1])
    kept, variables = [failed], _variables(failed)
    for node in sorted(statements if set_up else (), key=lambda node: -node.lineno):
        if isinstance(node, _SETUP) and node.lineno < failed.lineno and _variables(node) & variables:
            kept.insert(0, node)
            variables |= _variables(node)
    return "\n".join("\n".join(map(ast.unparse, kept)).split("\n")[-limit:])


def described(snapshot: Snapshot, fault: Diagnostic) -> str:
    """With the text of its line, since the code in a prompt has no line numbers."""
    line = "".join(plain_lines(snapshot.get(fault.path) or "")[fault.line - 1 : fault.line])
    return f"{fault.rule} {' '.join(fault.message.split())[:300]}, in: {line.strip()[:160]}"
