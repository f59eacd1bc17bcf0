"""Mutation operators: the small slips that people make. Search undoes them, and mutation testing seeds them."""

import ast
from collections.abc import Iterator
from itertools import pairwise

from assay.core.text import TextEdit
from assay.syntax import precedence
from assay.syntax.precedence import BINARY, COMPARISONS
from assay.syntax.site import Site

_CONFUSED = (
    "<~<=,>~>=,==~!=,in~not in,is~is not",
    "<~>,<=~>=,+~-,/~//,&~|,<<~>>,and~or",
    "*~+,*~/,%~//,&~^,|~^,*~**,^~**,is~==,is not~!=",
    "==~in,!=~not in",
)
_PAIRS = [(rank, pair.split("~")) for rank, pairs in enumerate(_CONFUSED) for pair in pairs.split(",")]


def confused_with(operator: str) -> dict[str, int]:
    """The operators that are mistaken for this one, each with a rank from 0, the most often, to 3."""
    return {new: rank for rank, pair in _PAIRS if operator in pair for new in pair if new != operator}


def operators_of(node: ast.AST) -> Iterator[tuple[str, ast.expr, ast.expr]]:
    """Each binary operator, with what stands to its left and right. That of `+=` is `+`."""
    match node:
        case ast.Compare(first, ops, others):
            for op, pair in zip(ops, pairwise([first, *others]), strict=True):
                yield COMPARISONS[type(op)], *pair
        case ast.BoolOp(op, values):
            yield from (("or" if isinstance(op, ast.Or) else "and", *pair) for pair in pairwise(values))
        case ast.BinOp(left, op, right) | ast.AugAssign(left, op, right):
            yield BINARY[type(op)][0], left, right
        case _:
            pass


def negate(site: Site, node: ast.expr) -> TextEdit:
    return site.put(node, f"not {site.operand(node, precedence.NOT)}", precedence.NOT)


def put_number(site: Site, node: ast.AST, value: float) -> TextEdit:
    text = hex(value) if site.written(node).startswith("0x") and isinstance(value, int) else repr(value)
    return site.put(node, text, precedence.SIGN if value < 0 else precedence.ATOM)


def number(node: ast.AST) -> int | float | None:
    match node:
        case ast.Constant(int() | float() as value) if not isinstance(value, bool):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as value)):
            return -value
        case _:
            return None


def called(node: ast.AST) -> str:
    """The last name of what a call calls."""
    function = node.func if isinstance(node, ast.Call) else None
    return getattr(function, "id", None) or getattr(function, "attr", "")


def is_condition(site: Site, node: ast.AST) -> bool:
    parent = site.parents[node]
    if isinstance(parent, ast.BoolOp):
        return is_condition(site, parent) or isinstance(site.parents[parent], ast.Return)
    return node is getattr(parent, "test", None) or node in getattr(parent, "ifs", ())


def is_value(site: Site, node: ast.AST) -> bool:
    """Whether its result is used as data, and not called, discarded or merely tested."""
    parent = site.parents[node]
    if isinstance(parent, ast.Expr | ast.ExceptHandler | ast.Raise) or node is getattr(parent, "func", None):
        return False
    if isinstance(node, ast.Name) and node.id in ("self", "cls") or called(parent) == "isinstance":
        return False
    return not isinstance(node, ast.Lambda | ast.Compare | ast.BoolOp)


def slips(site: Site, node: ast.AST) -> Iterator[TextEdit]:
    """The likeliest slip of each operator or constant that is this node's own."""
    for old, left, right in operators_of(node):
        for new in list(confused_with(old))[:1]:
            yield site.token(left, right, f"{new}=" if isinstance(node, ast.AugAssign) else new)
    match node:
        case ast.Constant(bool() as value):
            yield site.put(node, str(not value))
        case ast.Constant(int() as value):
            yield put_number(site, node, value + 1)
        case ast.UnaryOp(ast.Not(), operand):
            yield site.move(operand, node)
        case _:
            pass
