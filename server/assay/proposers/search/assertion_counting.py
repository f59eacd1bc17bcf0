"""Rewriting test functions so that each assertion reports how it fared.

One test often holds many assertions. Counting them shows which lines the wrong answers share, and which
edit is half of a fix. The rewritten code is only ever swapped into a throwaway process.
"""

import ast
import re
from collections.abc import Iterator, Sequence

from assay.core.results import TestResult
from assay.core.roles import is_test_file
from assay.core.snapshot import Snapshot
from assay.core.text import split_lines
from assay.syntax.symbols import Function, FunctionNode, functions, parse_strictly

_REPORTING = """
try:
    pass
except Exception as __error__:
    if not __checked__(__error__):
        raise
else:
    __checked__()
"""


def _is_assertion(node: ast.stmt) -> bool:
    match node:
        case ast.Assert():
            return True
        case ast.Expr(ast.Call(ast.Name(name) | ast.Attribute(_, name))):
            return name.startswith("assert")
        case ast.With([ast.withitem(ast.Call(ast.Attribute(_, name)))]):
            return name.startswith("assertRaises")
        case _:
            return False


def _reporting(block: list[ast.stmt]) -> list[ast.stmt]:
    """Assertions under `try` are left alone, since their failure may be expected."""
    rewritten: list[ast.stmt] = []
    for node in block:
        if _is_assertion(node):
            wrapper = parse_strictly(_REPORTING).body[0]
            assert isinstance(wrapper, ast.Try)
            wrapper.body, node = [node], wrapper
        elif isinstance(node, ast.For | ast.While | ast.If):
            node.body, node.orelse = _reporting(node.body), _reporting(node.orelse)
        elif isinstance(node, ast.With) and not re.search(r"(?i)raises|suppress", ast.unparse(node.items[0])):
            node.body = _reporting(node.body)
        rewritten.append(node)
    return rewritten


def _unit(path: str, text: str, function: Function) -> dict[str, object]:
    source = "".join(split_lines(text)[function.start - 1 : function.end])
    nested = source[0] in " \t"
    tree = parse_strictly(f"if 1:\n{source}" if nested else source)
    node = next(node for node in ast.walk(tree) if isinstance(node, FunctionNode))
    node.body = _reporting(node.body)
    # Only the body can be moved by indenting, and unparse writes no other string over several lines.
    lines = ast.unparse(node).split("\n")
    margin = " " if nested else ""
    new = "".join(f"{margin}{line}\n" for line in lines)
    return {"path": path, "name": function.name, "line": function.start, "source": source, "new_source": new}


def counted_tests(snapshot: Snapshot, failing: Sequence[TestResult]) -> Iterator[dict[str, object]]:
    """The test functions in the tracebacks, and the checkers that they call."""
    places = {
        (frame.path, frame.line) for test in failing for frame in test.frames if is_test_file(frame.path)
    }
    for path in sorted({path for path, _ in places}):
        text = snapshot.get(path) or ""
        for function in functions(text):
            if function.node and any(at == path and function.start <= n <= function.end for at, n in places):
                yield _unit(path, text, function)
