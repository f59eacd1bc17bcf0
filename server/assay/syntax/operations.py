"""The operations of some code: its calls, arithmetic, subscripts and attributes, each with a name and operands."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Operation:
    node: ast.expr | ast.AugAssign
    name: str
    operands: Sequence[ast.expr]
    """A method's object is the first."""
    is_statement: bool = False
    """Its result is not used."""

    @property
    def options(self) -> list[ast.Constant]:
        """The constants that tell a call how to work, such as a default or a flag."""
        if not isinstance(self.node, ast.Call):
            return []
        arguments = [*self.node.args[1:], *(keyword.value for keyword in self.node.keywords)]
        return [argument for argument in arguments if isinstance(argument, ast.Constant)]


def _parts(node: ast.expr | ast.AugAssign) -> tuple[str, list[ast.expr]] | None:
    match node:
        case ast.Call(ast.Attribute(owner, name), arguments):
            return name, [owner, *arguments]
        case ast.Call(ast.Name(name), arguments):
            return name, arguments
        case ast.BinOp(left, operator, right) | ast.AugAssign(left, operator, right):
            return type(operator).__name__, [left, right]
        case ast.Subscript(value, ast.Slice(), ast.Load()):
            return "[:]", [value]
        case ast.Subscript(value, key, ast.Load()):
            return "[]", [value, key]
        case ast.Attribute(owner, name, ast.Load()):
            return f".{name}", [owner]
        case _:
            return None


def operations_in(nodes: Sequence[ast.AST]) -> Iterator[Operation]:
    """`nodes` are all the nodes of the code. Type hints are left out, since they need not run."""
    callees = {node.func for node in nodes if isinstance(node, ast.Call)}
    statements = {node.value for node in nodes if isinstance(node, ast.Expr)}
    statements |= {node.value for node in statements if isinstance(node, ast.Await)}
    hints = (getattr(node, field, None) for node in nodes for field in ("annotation", "returns"))
    left_out = callees | {part for hint in hints if hint for part in ast.walk(hint)}
    for node in nodes:
        if isinstance(node, ast.expr | ast.AugAssign) and node not in left_out and (parts := _parts(node)):
            yield Operation(node, *parts, node in statements or isinstance(node, ast.AugAssign))
