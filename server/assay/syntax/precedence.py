"""How tightly Python's expressions bind, and how its operators are spelt."""

import ast

LAMBDA, CHOICE, OR, AND, NOT, COMPARISON = range(1, 7)
SUM, PRODUCT, SIGN, POWER, AWAIT, ATOM = range(11, 17)

BINARY: dict[type[ast.AST], tuple[str, int]] = {
    ast.BitOr: ("|", 7),
    ast.BitXor: ("^", 8),
    ast.BitAnd: ("&", 9),
    ast.LShift: ("<<", 10),
    ast.RShift: (">>", 10),
    ast.Add: ("+", SUM),
    ast.Sub: ("-", SUM),
    ast.Mult: ("*", PRODUCT),
    ast.MatMult: ("@", PRODUCT),
    ast.Div: ("/", PRODUCT),
    ast.FloorDiv: ("//", PRODUCT),
    ast.Mod: ("%", PRODUCT),
    ast.Pow: ("**", POWER),
}
COMPARISONS: dict[type[ast.AST], str] = {
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Is: "is",
    ast.IsNot: "is not",
    ast.In: "in",
    ast.NotIn: "not in",
}
_FIXED: dict[type[ast.AST], int] = {
    ast.NamedExpr: 0,
    ast.Yield: 0,
    ast.YieldFrom: 0,
    ast.Lambda: LAMBDA,
    ast.IfExp: CHOICE,
    ast.Compare: COMPARISON,
    ast.Await: AWAIT,
}


def of(node: ast.AST) -> int:
    match node:
        case ast.BinOp(op=op):
            return BINARY[type(op)][1]
        case ast.BoolOp(op=op):
            return OR if isinstance(op, ast.Or) else AND
        case ast.UnaryOp(op=op):
            return NOT if isinstance(op, ast.Not) else SIGN
        case _:
            return _FIXED.get(type(node), ATOM)


def needed(node: ast.AST, parent: ast.AST) -> int:
    """How tightly an expression must bind to take the place of `node` without parentheses."""
    match parent:
        case ast.BinOp(op=ast.Pow()):
            return AWAIT if node is parent.left else SIGN
        case ast.BinOp():
            return of(parent) + 1 if node is parent.right else of(parent)
        case ast.BoolOp() | ast.UnaryOp():
            return of(parent)
        case ast.Compare() | ast.Starred():
            return COMPARISON + 1
        case (
            ast.Attribute(value=first)
            | ast.Subscript(value=first)
            | ast.Call(func=first)
            | ast.Await(value=first)
        ):
            return ATOM if node is first else LAMBDA
        case ast.IfExp() | ast.comprehension():
            return CHOICE if node is getattr(parent, "orelse", None) else OR
        case _:
            return LAMBDA
