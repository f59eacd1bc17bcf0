"""Before Python 3.12: statements that are put into a module as it is compiled, to report what runs.

    def total(prices):                      __assay_statement__("cart.py", 1)
        if not prices:                      def total(prices):
            return 0                            __assay_calls__["call 1 cart.py"] = None
        return sum(prices)                      if not prices: ...

Each top-level statement announces itself, and each function notes that it was entered or resumed. In a watched
function, every statement also notes its lines in `__assay_lines__`. The three names are builtins, not globals.
A probe takes the position of the statement after it, so tracebacks and coverage.py see the lines that they would.
"""

from __future__ import annotations

import ast
from itertools import takewhile
from typing import Any

CALLS, LINES, STATEMENT = "__assay_calls__", "__assay_lines__", "__assay_statement__"
END = -1
"""The line that is announced when a module has run to its end."""
NAMES = frozenset({CALLS, LINES, STATEMENT, "__setitem__"})
"""What probes add to the names that a function's code uses."""

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_BLOCKS = ("body", "orelse", "finalbody")
_CLAUSES = ("handlers", "cases")


def _first_line(node: Any) -> int:
    return min([node.lineno, *(decorator.lineno for decorator in getattr(node, "decorator_list", ()))])


def _position(node: Any) -> dict[str, Any]:
    line, column = _first_line(node), node.col_offset
    return {"lineno": line, "end_lineno": line, "col_offset": column, "end_col_offset": column}


def _note(table: str, key: str, at: dict[str, Any]) -> ast.stmt:
    place = ast.Subscript(ast.Name(table, ast.Load(), **at), ast.Constant(key, **at), ast.Store(), **at)
    return ast.Assign([place], ast.Constant(None, **at), **at)


def _note_first(table: str, key: str, value: ast.expr) -> ast.expr:
    """`table.__setitem__(key, None) or value`, for where no statement can stand."""
    at = _position(value)
    method = ast.Attribute(ast.Name(table, ast.Load(), **at), "__setitem__", ast.Load(), **at)
    call = ast.Call(method, [ast.Constant(key, **at), ast.Constant(None, **at)], [], **at)
    return ast.copy_location(ast.BoolOp(ast.Or(), [call, value]), value)


def _last_own_line(node: Any) -> int:
    """Of a compound statement, only the header counts."""
    inner = getattr(node, "body", None) or [case.pattern for case in getattr(node, "cases", ())]
    return max(node.lineno, _first_line(inner[0]) - 1) if inner else node.end_lineno or node.lineno


def _must_stay_first(node: Any) -> bool:
    value = node.value if isinstance(node, ast.Expr) else None
    is_text = isinstance(value, ast.Constant) and isinstance(value.value, str)
    return is_text or (isinstance(node, ast.ImportFrom) and node.module == "__future__")


def _holds_blocks(node: Any) -> bool:
    return any(hasattr(node, name) for name in _BLOCKS + _CLAUSES)


class _Inserter:
    def __init__(self, path: str, source: bytes, watched: dict[str, Any] | None) -> None:
        self._path, self._watched = path, watched
        self._calls: list[str] = []
        """The entries of the functions that it is within, with the innermost last."""
        self._lambda_lines = [n for n, line in enumerate(source.splitlines(), 1) if b"lambda" in line]

    def _is_watched(self, function: Any) -> bool:
        if self._watched is None:
            return False
        lines = self._watched["lines"]
        return lines is None or any(_first_line(function) <= line <= function.end_lineno for line in lines)

    def _lines(self, kind: str, first: int, last: int, column: int = -1) -> str:
        return f"{kind} {first} {last} {column} {self._path}"

    def block(self, body: list[Any], scope: str, watched: bool) -> list[Any]:
        """`scope` is `module`, `class` or `function`."""
        probed = list(takewhile(_must_stay_first, body))
        kind = "lines" if scope == "function" else "imported"
        for node in body[len(probed) :]:
            if scope == "module":
                probed.append(self._announcement(node, _first_line(node)))
            if watched and node.lineno:
                key = self._lines(kind, _first_line(node), _last_own_line(node), node.col_offset)
                probed.append(_note(LINES, key, _position(node)))
            self._enter(node, scope, watched)
            probed.append(node)
            if scope == "function" and isinstance(getattr(node, "value", None), (ast.Yield, ast.Await)):
                probed.append(_note(CALLS, self._calls[-1], _position(node)))  # Another test may resume it.
        return probed

    def announce_the_end(self, body: list[Any]) -> None:
        """A probe after a statement that branches would show coverage.py a branch that was not taken."""
        last = body[-1] if body else None
        if isinstance(last, ast.If):
            self.announce_the_end(last.body)
            self.announce_the_end(last.orelse)
        elif last and (isinstance(last, (*_FUNCTIONS, ast.ClassDef)) or not _holds_blocks(last)):
            body.append(self._announcement(last, END))

    def _announcement(self, node: Any, line: int) -> ast.stmt:
        at = _position(node)
        arguments: list[ast.expr] = [ast.Constant(self._path, **at), ast.Constant(line, **at)]
        return ast.Expr(ast.Call(ast.Name(STATEMENT, ast.Load(), **at), arguments, [], **at), **at)

    def _enter(self, node: Any, scope: str, watched: bool) -> None:
        if self._lambda_lines:
            self._probe_lambdas(node, watched)
        if isinstance(node, _FUNCTIONS):
            self._function(node, watched if scope == "function" else self._is_watched(node))
            return
        if isinstance(node, ast.ClassDef) and scope == "module":
            scope = "class"
        for name in _BLOCKS:
            if body := getattr(node, name, None):
                setattr(node, name, self.block(body, scope, watched))
        for clause in (clause for name in _CLAUSES for clause in getattr(node, name, ())):
            header, first = getattr(clause, "pattern", clause), clause.body[0]
            clause.body = self.block(clause.body, scope, watched)
            if watched:
                key = self._lines(
                    "lines" if scope == "function" else "imported", header.lineno, header.lineno
                )
                clause.body.insert(0, _note(LINES, key, _position(first)))

    def _function(self, node: Any, watched: bool) -> None:
        start = 1 if _must_stay_first(node.body[0]) else 0
        at = _position(node.body[min(start, len(node.body) - 1)])
        self._calls.append(f"call {_first_line(node)} {self._path}")
        entry = [_note(CALLS, self._calls[-1], at)]
        if watched and all(
            map(_must_stay_first, node.body)
        ):  # With only a docstring, the call is all to see.
            entry.append(_note(LINES, self._lines("lines", node.lineno, node.lineno), at))
        node.body = [*node.body[:start], *entry, *self.block(node.body[start:], "function", watched)]
        self._calls.pop()

    def _probe_lambdas(self, node: Any, watched: bool) -> None:
        first, last = _first_line(node), _last_own_line(node)
        if not any(first <= line <= last for line in self._lambda_lines):
            return
        parts: list[Any] = [value for name, value in ast.iter_fields(node) if name not in _BLOCKS + _CLAUSES]
        outer = [one for part in parts for one in (part if type(part) is list else [part])]  # pyright: ignore[reportUnknownVariableType, reportUnknownArgumentType]
        inner = [found for one in outer if isinstance(one, ast.AST) for found in ast.walk(one)]  # pyright: ignore[reportUnknownVariableType]
        for function in (found for found in inner if isinstance(found, ast.Lambda)):
            body = function.body
            if watched:
                key = self._lines("lines", body.lineno, body.end_lineno or body.lineno, body.col_offset)
                body = _note_first(LINES, key, body)
            function.body = _note_first(CALLS, f"call {function.lineno} {self._path}", body)


def insert_probes(tree: ast.Module, path: str, source: bytes, watched: dict[str, Any] | None) -> None:
    """`watched` has the `lines` whose functions get a probe at each statement, or None for all of them."""
    inserter = _Inserter(path, source, watched)
    tree.body = inserter.block(tree.body, "module", watched is not None)
    inserter.announce_the_end(tree.body)
