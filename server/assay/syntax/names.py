"""Which names a piece of code binds, and which it needs from outside."""

import ast
import builtins
from collections.abc import Iterator

from assay.syntax.layout import parse_start
from assay.syntax.symbols import FunctionNode, functions


def imported_name(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def bound_by(node: ast.AST) -> Iterator[str]:
    """The names that a statement binds in its own scope."""
    if isinstance(node, FunctionNode | ast.ClassDef):
        yield node.name
    elif isinstance(node, ast.alias):
        yield imported_name(node)
    elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        yield node.id
    elif not isinstance(node, ast.comprehension | ast.Lambda):
        for child in ast.iter_child_nodes(node):
            yield from bound_by(child)


def module_names(lines: list[str]) -> set[str]:
    """The names that a module defines, as far as a syntax error lets them be seen."""
    defined = {function.name.partition(".")[0] for function in functions("\n".join(lines))}
    return defined | set(bound_by(parse_start(lines)))


def free_names(node: ast.AST) -> set[str]:
    """The names that `node` reads and does not bind, builtins included."""
    read: set[str] = set()
    bound: set[str] = set()
    shared: set[str] = set()
    for child in ast.walk(node):
        if isinstance(child, ast.Name):
            (read if isinstance(child.ctx, ast.Load) else bound).add(child.id)
        elif isinstance(child, ast.arg):
            bound.add(child.arg)
        elif isinstance(child, ast.Global):
            shared.update(child.names)
        elif isinstance(child, FunctionNode | ast.ClassDef | ast.alias):
            bound.update(bound_by(child))
    # A signature is read outside the function, so `date: date` needs the import.
    for child in ast.walk(node):
        if isinstance(child, ast.arg) and child.annotation:
            shared |= {name.id for name in ast.walk(child.annotation) if isinstance(name, ast.Name)}
    parameters = (one for child in ast.walk(node) for one in getattr(child, "type_params", ()))
    return ((read - bound) | shared) - {getattr(one, "name", None) or one.arg for one in parameters}


def attributes(node: ast.AST) -> set[str]:
    return {child.attr for child in ast.walk(node) if isinstance(child, ast.Attribute)}


def is_builtin(name: str) -> bool:
    return hasattr(builtins, name)
