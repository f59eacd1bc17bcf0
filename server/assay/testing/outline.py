"""A source file in the parts that a test can depend on: each function, and whatever acts without a call."""

import ast
import builtins
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from assay.core.snapshot import digest_of
from assay.core.text import split_lines
from assay.syntax.statement_diff import blocks, imports
from assay.syntax.symbols import FunctionNode, body_without_docstring, first_line, functions, parse

MODULE = ""
"""The name of the part that holds all but the bodies of functions."""
_HARMLESS = frozenset(dir(builtins)) - {"setattr", "delattr", "exec", "globals", "vars"}


@dataclass(frozen=True)
class Outline:
    version: str
    """The digest of the file."""
    digests: dict[str, str]
    spans: Sequence[tuple[int, int, str]]

    def name_at(self, line: int) -> str:
        return next((name for start, end, name in self.spans if start <= line <= end), MODULE)


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    for _, block in blocks(node):
        for statement in block:
            yield statement
            yield from _statements(statement)


def _root(node: ast.AST | None) -> str | None:
    """The `a` of `a.b[0].c()`."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call | ast.Await):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else None


def _targets(statement: ast.AST) -> Iterator[ast.AST]:
    pending = [*getattr(statement, "targets", ()), getattr(statement, "target", None)]
    pending += (item.optional_vars for item in getattr(statement, "items", ()))
    while pending:
        if isinstance(target := pending.pop(), ast.Tuple | ast.List):
            pending += target.elts
        elif target:
            yield target


def _outward_writes(function: FunctionNode, modules: frozenset[str]) -> Iterator[ast.stmt]:
    """Statements that act on something which is not the call's own, such as `locale.setlocale(...)`.

    The worker sees the state of the project's modules change, but not that of other libraries.
    """
    statements = [node for node in _statements(function) if isinstance(node, ast.stmt)]
    own = {node.arg for node in ast.walk(function.args) if isinstance(node, ast.arg)}
    for statement in statements:
        if _root(getattr(statement, "value", None)) not in modules:
            own.update(target.id for target in _targets(statement) if isinstance(target, ast.Name))
    for statement in statements:
        written = [target for target in _targets(statement) if not isinstance(target, ast.Name)]
        if isinstance(statement, ast.Expr):
            written.append(statement.value)
        if any((name := _root(node)) and name not in own and name not in _HARMLESS for node in written):
            yield statement


def _is_test(node: FunctionNode) -> bool:
    return node.name.startswith("test") and not any("fixture" in ast.unparse(d) for d in node.decorator_list)


class _Skeleton:
    """Comments and blank lines between statements are no part of it, and nor are a test file's tests."""

    def __init__(self, text: str, in_tests: bool) -> None:
        self._lines, self._in_tests = split_lines(text), in_tests
        self._modules = frozenset(name.partition(".")[0] for name, _ in imports(text))

    def _text(self, node: ast.stmt, end: int | None = None) -> str:
        return "".join(self._lines[first_line(node) - 1 : end or node.end_lineno])

    def _header(self, node: ast.stmt, body: Sequence[ast.stmt]) -> str:
        if not body:
            return self._text(node)
        start = first_line(body[0])
        shares_line = self._lines[start - 1].encode(errors="replace")[: body[0].col_offset].strip(b" \t@")
        return self._text(node, start if shares_line else start - 1)

    def parts(self, body: Sequence[ast.stmt]) -> Iterator[str]:
        for node in body:
            if isinstance(node, ast.ClassDef):
                yield self._header(node, node.body)
                yield from self.parts(node.body)
            elif not isinstance(node, FunctionNode):
                yield self._text(node)
            elif not (self._in_tests and _is_test(node)):
                # Decorators, `inspect` and `help` read all this without a call.
                yield self._header(node, body_without_docstring(node))
                yield "yield" * bool(re.search(r"\byield\b", self._text(node)))
                yield from map(self._text, _outward_writes(node, self._modules))


@lru_cache(maxsize=32)
def outline(text: str, version: str, in_tests: bool) -> Outline:
    tree, lines = parse(text), split_lines(text)
    parts = {MODULE: "\0".join(_Skeleton(text, in_tests).parts(tree.body)) if tree else text}
    spans = [(function.start, function.end, function.name) for function in functions(text)]
    for start, end, name in spans:
        parts[name] = parts.get(name, "") + "".join(lines[start - 1 : end])
    return Outline(version, {name: digest_of(part)[:16] for name, part in parts.items()}, spans)
