"""One-line bugs to seed in a function, to see whether tests notice."""

import ast
from collections.abc import Iterator

from assay.core.text import split_lines
from assay.syntax.symbols import FunctionNode, body_without_docstring, function_named, parse

_OPERATORS: dict[type[ast.AST], tuple[str, str]] = {
    ast.Lt: ("<", "<="),
    ast.LtE: ("<=", "<"),
    ast.Gt: (">", ">="),
    ast.GtE: (">=", ">"),
    ast.Eq: ("==", "!="),
    ast.NotEq: ("!=", "=="),
    ast.Is: ("is", "is not"),
    ast.IsNot: ("is not", "is"),
    ast.In: ("in", "not in"),
    ast.NotIn: ("not in", "in"),
    ast.Add: ("+", "-"),
    ast.Sub: ("-", "+"),
    ast.Mult: ("*", "+"),
    ast.And: ("and", "or"),
    ast.Or: ("or", "and"),
}


def _slips(node: ast.AST) -> Iterator[tuple[ast.expr, int, int, str, str]]:
    """Each is a node on one line, the columns to look between, and what to replace there with what."""
    match node:
        case ast.Compare(left=left, ops=[op], comparators=[right]) | ast.BinOp(left=left, op=op, right=right):
            pair = left, right
        case ast.BoolOp(op=op, values=[left, right, *_]):
            pair = left, right
        case ast.Constant(value=bool() | int() as value):
            new = not value if isinstance(value, bool) else value + 1
            yield node, node.col_offset, node.end_col_offset or 0, str(value), str(new)
            return
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            yield node, node.col_offset, operand.col_offset, "not ", ""
            return
        case _:
            return
    if type(op) in _OPERATORS:
        yield node, pair[0].end_col_offset or 0, pair[1].col_offset, *_OPERATORS[type(op)]


def slips(node: FunctionNode, lines: list[str]) -> Iterator[tuple[int, str]]:
    """Each is a line's number, and its new text."""
    inner = (part for statement in node.body for part in ast.walk(statement))
    for place, start, end, old, new in (slip for part in inner for slip in _slips(part)):
        line = lines[place.lineno - 1]
        if place.lineno == place.end_lineno and line.isascii() and old in line[start:end]:
            yield place.lineno, line[:start] + line[start:end].replace(old, new, 1) + line[end:]


def mutants(text: str, name: str) -> list[str]:
    """The file with one bug in that function. In the first, the function does nothing at all."""
    function, lines = function_named(text, name), split_lines(text)
    if not function or not function.node or not (body := body_without_docstring(function.node)):
        return []
    first, line = body[0].lineno, lines[body[0].lineno - 1].encode()
    head, rest = line[: body[0].col_offset].decode(), line[body[0].col_offset :].decode()
    emptied = f"{head}return; {rest}" if head.strip() else f"{head}return\n{head}{rest}"
    edits = [(first, emptied), *slips(function.node, lines)]
    return [found for n, new in edits if parse(found := "".join([*lines[: n - 1], new, *lines[n:]]))]
