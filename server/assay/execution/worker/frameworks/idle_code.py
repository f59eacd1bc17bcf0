"""Whether two versions of a module differ only in code that a piece of set-up made no use of."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator
from typing import Any

_Function = (ast.FunctionDef, ast.AsyncFunctionDef)


def outermost_functions(node: ast.AST) -> Iterator[Any]:
    for child in ast.iter_child_nodes(node):
        yield from [child] if isinstance(child, _Function) else outermost_functions(child)


def span_of(function: Any) -> range:
    first = min(node.lineno for node in (function, *function.decorator_list))
    return range(first, function.end_lineno + 1)


def _lines(statement: Any) -> range:
    return range(statement.lineno, statement.end_lineno + 1)


def _without_idle_names(module: ast.Module, used: set[str]) -> list[ast.stmt]:
    """Its statements, but for the imports and the plain functions whose names nothing has `used`."""
    kept: list[ast.stmt] = []
    for statement in module.body:
        if isinstance(statement, (ast.Import, ast.ImportFrom)):
            bound = [(one, (one.asname or one.name).partition(".")[0]) for one in statement.names]
            is_special = getattr(statement, "module", "") == "__future__"
            statement.names = [one for one, name in bound if is_special or name == "*" or name in used]
            kept += [statement] if statement.names else []
        elif not isinstance(statement, _Function) or statement.decorator_list or statement.name in used:
            kept.append(statement)
    return kept


def moved_lines(old: bytes, new: bytes, called: set[int], elsewhere: set[str]) -> dict[int, int] | None:
    """Where each `called` line is now. None unless the two differ only in what the set-up made no use of.

    `elsewhere` are the names that other files take from this one.
    """
    try:
        before, after = ast.parse(old), ast.parse(new)
    except (SyntaxError, ValueError):
        return None
    entered = {
        function.name for function in outermost_functions(before) if called.intersection(span_of(function))
    }
    for function in (*outermost_functions(before), *outermost_functions(after)):
        function.body = function.body if function.name in entered else []
    used = {node.id for node in ast.walk(before) if isinstance(node, ast.Name)} | entered | elsewhere
    before.body, after.body = _without_idle_names(before, used), _without_idle_names(after, used)
    if ast.dump(before) != ast.dump(after):
        return None
    moved: dict[int, int] = {}
    for was, now in zip(outermost_functions(before), outermost_functions(after)):
        moved.update(dict.fromkeys(called.intersection(span_of(was)), span_of(now)[0]))
    for was, now in zip(before.body, after.body):  # A lambda or a comprehension is called too.
        moved.update({line: now.lineno for line in called.intersection(_lines(was)) if line not in moved})
    return moved


def taken_from(path: str, sources: Iterable[bytes]) -> set[str]:
    """The words that follow the module's name, as an attribute or in an import. After a star, that is any word."""
    name = re.escape(path.removesuffix(".py").removesuffix("/__init__").rpartition("/")[2])
    found: set[str] = set()
    for text in (source.decode(errors="replace") for source in sources):
        for taken in re.findall(rf"\b{name}(\.\w+| as |\s+import\s+(?:\([^)]*|.*))", text):
            found.update(re.findall(r"\w+", text if "*" in taken or taken == " as " else taken))
    return found


def words_in(source: bytes) -> set[str]:
    return set(re.findall(r"\w+", source.decode(errors="replace")))


def words_in_use(source: bytes, called: set[int]) -> set[str]:
    """Those in the code that has run, apart from imports that keep a name as it is."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return words_in(source)
    for function in outermost_functions(tree):
        function.body = function.body if called.intersection(span_of(function)) else []
    for node in tree.body:
        if isinstance(node, ast.ImportFrom):
            node.names = [one for one in node.names if one.asname]
    return words_in(ast.dump(tree).encode())
