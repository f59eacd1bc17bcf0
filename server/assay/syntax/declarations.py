"""Statements that declare something to type checkers or to readers, and that no test could run any further."""

import ast
import re
from collections.abc import Iterator

from assay.syntax.statement_diff import Changed, SourceDiff, bound_names
from assay.syntax.symbols import FunctionNode, body_without_docstring, parse


def _type_checking_blocks(text: str) -> list[ast.If]:
    return [
        node
        for node in getattr(parse(text), "body", ())
        if isinstance(node, ast.If)
        and not node.orelse
        and re.fullmatch(r"(typing\.|t\.)?TYPE_CHECKING", ast.unparse(node.test))
    ]


def for_type_checkers(change: SourceDiff) -> set[int]:
    """Lines that no test can run. A block that takes a name away from running code still needs proof."""
    if not (guarded := _type_checking_blocks(change.new)):
        return set()
    hidden = {node for block in _type_checking_blocks(change.old) for node in ast.walk(block)}
    running = [node for node in ast.walk(parse(change.old) or ast.Pass()) if node not in hidden]
    were_bound = {name for node in running for name in bound_names(node)}
    return {
        line
        for block in guarded
        if "*" not in were_bound and not any(were_bound & bound_names(node) for node in ast.walk(block))
        for line in range(block.lineno, (block.end_lineno or block.lineno) + 1)
    }


def _is_named(node: ast.expr, name: str) -> bool:
    return ast.unparse(node).partition("[")[0].rpartition(".")[2] == name


def _is_overload(node: ast.stmt) -> bool:
    return isinstance(node, FunctionNode) and any(_is_named(one, "overload") for one in node.decorator_list)


def _is_empty(node: FunctionNode) -> bool:
    return all(ast.unparse(statement) in ("...", "pass") for statement in body_without_docstring(node))


def _stubs(owner: ast.Module | ast.ClassDef) -> Iterator[FunctionNode]:
    protocol = isinstance(owner, ast.ClassDef) and any(_is_named(base, "Protocol") for base in owner.bases)
    # A decorator such as `runtime_checkable` or `abstractmethod` gives a method a meaning at run time.
    protocol = protocol and not getattr(owner, "decorator_list", ())
    for index, node in enumerate(owner.body):
        if isinstance(node, ast.ClassDef):
            yield from _stubs(node)
        elif isinstance(node, FunctionNode) and _is_empty(node):
            later = (other for other in owner.body[index + 1 :] if not _is_overload(other))
            overridden = _is_overload(node) and any(node.name in bound_names(other) for other in later)
            plain = all(_is_named(one, "property") for one in node.decorator_list)
            if overridden or (protocol and plain):
                yield node


def stub_lines(text: str) -> dict[int, range]:
    """Each line of an `@overload` or of a protocol's empty method, with the lines that run to define it."""
    tree = parse(text) if "overload" in text or "Protocol" in text else None
    spans = (
        range(min(part.lineno for part in (node, *node.decorator_list)), (node.end_lineno or 0) + 1)
        for node in (_stubs(tree) if tree else ())
    )
    return {line: span for span in spans for line in span}


def _exports(node: ast.AST) -> set[str] | None:
    if not (isinstance(node, ast.Assign | ast.AnnAssign) and bound_names(node) == {"__all__"}):
        return None
    items: list[ast.expr] | None = getattr(node.value, "elts", None)
    names = [item.value for item in items or () if isinstance(item, ast.Constant)]
    return {*map(str, names)} if items is not None and len(names) == len(items) else None


def lists_what_is_there(changed: Changed, change: SourceDiff) -> bool:
    """An `__all__` that names only what its module binds, and has lost only what is gone from it."""
    if changed.scope.name or (listed := _exports(changed.node)) is None:
        return False
    old = [
        _exports(node) for node in getattr(parse(change.old), "body", ()) if "__all__" in bound_names(node)
    ]
    bound = {name for node in getattr(parse(change.new), "body", ()) for name in bound_names(node)}
    if not old:  # Until now, `import *` gave every public name.
        return listed <= bound and not change.old.strip()
    was = old[0] if len(old) == 1 else None
    return was is not None and listed - was <= bound and bound.isdisjoint(was - listed)


def is_metadata(changed: Changed) -> bool:
    """As `__version__` is."""
    node, names = changed.node, bound_names(changed.node)
    literal = isinstance(node, ast.Assign | ast.AnnAssign) and isinstance(node.value, ast.Constant)
    return literal and not changed.scope.name and all(re.fullmatch(r"__\w+__", name) for name in names)
