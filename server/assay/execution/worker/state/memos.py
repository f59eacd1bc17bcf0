"""Telling a library's hand-written `lru_cache` from a registry. Both are dictionaries that gain keys.

Code that misses a key of a *memo* works the value out and stores it, so no test can tell who came first. A registry has
code that only looks keys up, or that stores what it is given. The library's own source shows which it is.
"""

from __future__ import annotations

import ast
import re
import tokenize
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from gc import is_tracked
from types import CellType, FunctionType
from typing import Any

from .heap import Heap

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)


def _use_of(name: ast.Name, parent: ast.AST) -> str:
    if isinstance(parent, ast.Subscript) and parent.value is name:
        return "lookup" if isinstance(parent.ctx, ast.Load) else "store"
    if isinstance(parent, ast.Attribute):
        return {"get": "lookup", "clear": "none"}.get(parent.attr, "other")
    if isinstance(parent, ast.Compare) and isinstance(parent.ops[0], (ast.In, ast.NotIn)):
        return "lookup"
    if isinstance(parent, (ast.Assign, ast.AnnAssign)):  # It is made, or shown as in `function.memo = memo`.
        is_shown = isinstance(parent, ast.Assign) and ast.unparse(parent.targets[0]).endswith(f".{name.id}")
        return "none" if is_shown or isinstance(name.ctx, ast.Store) else "other"
    return "other"


def _uses(node: ast.AST, table: str, scope: ast.AST) -> Iterator[tuple[ast.AST, str]]:
    """Each with the innermost function, or the module."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Name) and child.id == table:
            yield scope, _use_of(child, node)
        elif isinstance(child, ast.Attribute) and child.attr == table and isinstance(child.ctx, ast.Load):
            yield scope, "other"
        yield from _uses(child, table, child if isinstance(child, _FUNCTIONS) else scope)


def _returns_what_it_stores(function: ast.AST, table: str) -> bool:
    """That must be its own work and not an argument, and it must not raise for a key that is there."""
    nodes = list(ast.walk(function))
    given = {node.arg for node in nodes if isinstance(node, ast.arg)}
    returned = {ast.unparse(node.value) for node in nodes if isinstance(node, ast.Return) and node.value}
    guards = (n for n in nodes if isinstance(n, (ast.If, ast.Assert)) and table in ast.unparse(n.test))
    if any(isinstance(inner, (ast.Raise, ast.Assert)) for guard in guards for inner in ast.walk(guard)):
        return False
    for node in (node for node in nodes if isinstance(node, ast.Assign)):
        names = {*map(ast.unparse, node.targets), ast.unparse(node.value)}
        is_a_store = any(ast.unparse(target).startswith(f"{table}[") for target in node.targets)
        if is_a_store and (names & given or not names & returned):
            return False
    return True


def _names_in(*nodes: ast.AST) -> set[str]:
    return {inner.id for node in nodes for inner in ast.walk(node) if isinstance(inner, ast.Name)}


def _keys_by_every_argument(function: ast.AST, table: str) -> bool:
    """Whether each argument goes into the key. If one does not, the first caller decides the value."""
    nodes = list(ast.walk(function))
    uses = (node for node in nodes if isinstance(node, ast.Subscript) and ast.unparse(node.value) == table)
    in_the_key = _names_in(*(use.slice for use in uses))
    flows = [(node.targets, node.value) for node in nodes if isinstance(node, ast.Assign)]
    flows += [([node.target], node.value) for node in nodes if isinstance(node, ast.AugAssign)]
    flows += [([node.target], node.iter) for node in nodes if isinstance(node, ast.For)]
    for _ in flows:
        for targets, source in flows:
            if in_the_key & {target.id for target in targets if isinstance(target, ast.Name)}:
                in_the_key |= _names_in(source)
    return {node.arg for node in nodes if isinstance(node, ast.arg)} & _names_in(function) <= in_the_key


def is_only_read_through(source: str, table: str) -> bool:
    """Whether each function that uses the table looks a key up, and otherwise stores the value that it returns."""
    tree, by_scope = ast.parse(source), defaultdict[ast.AST, set[str]](set)
    for scope, use in _uses(tree, table, tree):
        if use != "none":
            by_scope[scope].add(use)
    return bool(by_scope) and all(
        scope is not tree
        and uses == {"lookup", "store"}
        and _returns_what_it_stores(scope, table)
        and _keys_by_every_argument(scope, table)
        for scope, uses in by_scope.items()
    )


@cache
def _is_a_memo_in(file: str, table: str) -> bool:
    try:
        with tokenize.open(file) as stream:
            return is_only_read_through(stream.read(), table)
    except (OSError, SyntaxError, ValueError):
        return False


def _private_names(heap: Heap, table: object, holder: Any) -> list[tuple[str, str]]:
    """The file and the name under which the holder keeps the table, if no other file should know of it."""
    if id(holder) in heap.roots and heap.roots[id(holder)][1].name is None:
        names = (name for name, value in dict(holder).items() if value is table and name.startswith("_"))
        return [(str(holder.get("__file__")), name) for name in names]
    closures = heap.holders.get(id(holder), ()) if type(holder) is CellType else ()
    return [
        (function.__code__.co_filename, name)
        for closure in closures
        for function in heap.holders.get(id(closure), ())
        if type(function) is FunctionType
        for name, cell in zip(function.__code__.co_freevars, closure)
        if cell is holder
    ]


def is_memo(heap: Heap, table: object) -> bool:
    holders = {id(holder): holder for holder in heap.holders.get(id(table), ())}
    names = _private_names(heap, table, *holders.values()) if len(holders) == 1 else []
    return bool(names) and all(_is_a_memo_in(file, name) for file, name in names)


def holds_no_state(value: Any) -> bool:
    """A class, a function or a text, or some of those. A number may be a count, and an object may be altered."""
    kind: type = type(value)  # pyright: ignore[reportUnknownVariableType]
    if kind is tuple or kind is list:
        return bool(value) and all(map(holds_no_state, value))
    if kind in (str, bytes, re.Pattern) or issubclass(kind, type):
        return True
    if kind is FunctionType:
        return not value.__closure__
    return callable(value) and not is_tracked(value)  # It is native, and holds no Python object.
