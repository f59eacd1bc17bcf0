"""A function or other statement, and edits of its text that leave the rest as it was written."""

import ast
import re
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache

from assay.core.text import LineIndex, TextEdit, line_ending
from assay.syntax import precedence
from assay.syntax.symbols import FunctionNode, body_without_docstring, first_line

_NOT_BEHAVIOUR = ("annotation", "returns", "pattern", "format_spec")


@lru_cache(maxsize=8)
def _index(text: str) -> LineIndex:
    return LineIndex(text)


def _children(node: ast.AST) -> list[ast.AST]:
    if type(node).__name__ in ("JoinedStr", "TemplateStr"):
        # Before Python 3.12, positions inside a string of several lines cannot be relied on.
        whole = vars(node)["lineno"] == vars(node)["end_lineno"]
        return [part for part in vars(node)["values"] if whole and not isinstance(part, ast.Constant)]
    skipped: list[object] = [getattr(node, field, None) for field in _NOT_BEHAVIOUR]
    skipped += getattr(node, "type_params", [])
    if isinstance(node, FunctionNode):
        skipped += [*node.decorator_list, *node.body[: len(node.body) - len(body_without_docstring(node))]]
    children = ast.iter_child_nodes(node)
    return [child for child in children if child not in skipped and not isinstance(child, ast.expr_context)]


class Site:
    def __init__(self, path: str, text: str, name: str, root: ast.stmt) -> None:
        self.path, self.text, self.name, self.root = path, text, name, root
        self._index = _index(text)
        self.first, self.last = first_line(root), root.end_lineno or root.lineno
        self.start, self.end = self._index.offset(self.first - 1), self._index.offset(self.last)
        self.source = text[self.start : self.end]
        self.newline = line_ending(self.source if "\n" in self.source else text)
        self._spans: dict[ast.AST, tuple[int, int]] = {}

    @cached_property
    def nodes(self) -> list[ast.AST]:
        """All that has a bearing on behaviour, in the order of the source."""
        found: list[ast.AST] = []
        pending: list[ast.AST] = [self.root]
        while pending:
            found.append(node := pending.pop())
            pending += reversed(_children(node))
        return found

    @cached_property
    def parents(self) -> dict[ast.AST, ast.AST]:
        return {child: node for node in self.nodes for child in _children(node)}

    @cached_property
    def expressions(self) -> list[ast.expr]:
        """Those that are read, and can be replaced by another."""
        return [
            node
            for node in self.nodes
            if isinstance(node, ast.expr)
            and type(node).__name__ not in ("Slice", "Starred", "FormattedValue", "Interpolation")
            and not isinstance(getattr(node, "ctx", None), ast.Store | ast.Del)
        ]

    @cached_property
    def blocks(self) -> list[list[ast.stmt]]:
        found: list[list[ast.stmt]] = []
        for node in self.nodes:
            if isinstance(node, FunctionNode):
                found.append(body_without_docstring(node))
            elif not isinstance(node, ast.expr):
                found += [getattr(node, field, []) for field in ("body", "orelse", "finalbody")]
        return [block for block in found if block and not self.is_elif(block[0])]

    def is_elif(self, node: ast.AST) -> bool:
        return isinstance(node, ast.If) and self.text.startswith("elif", self.span(node)[0])

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parents:
            yield (node := self.parents[node])

    def statement(self, node: ast.AST) -> ast.stmt:
        return next(found for found in (node, *self.ancestors(node)) if isinstance(found, ast.stmt))

    def span(self, node: ast.AST) -> tuple[int, int]:
        if node not in self._spans:
            places = vars(node)
            self._spans[node] = (
                self._index.offset(places["lineno"] - 1, places["col_offset"], "utf-8"),
                self._index.offset(places["end_lineno"] - 1, places["end_col_offset"], "utf-8"),
            )
        return self._spans[node]

    def written(self, node: ast.AST) -> str:
        start, end = self.span(node)
        return self.text[start:end]

    def bracketed(self, node: ast.AST) -> tuple[int, int]:
        """Its span with the parentheses that only group it."""
        start, end = self.span(node)
        parent = self.parents.get(node)
        is_all = isinstance(parent, ast.Call) and [*parent.args, *parent.keywords] == [node]
        if not is_all and self.text[start - 1 : start] == "(" and self.text[end : end + 1] == ")":
            return start - 1, end + 1
        return start, end

    def operand(self, node: ast.expr, needed: int = precedence.ATOM) -> str:
        """Its text, fit to stand where that precedence is needed."""
        text = self.written(node)
        bare_tuple = isinstance(node, ast.Tuple) and not text.startswith("(")
        return f"({text})" if bare_tuple or precedence.of(node) < needed else text

    def put(self, node: ast.AST, text: str, binding: int = precedence.ATOM) -> TextEdit:
        """Replace an expression, with parentheses exactly where they are needed."""
        span, outer = self.span(node), self.bracketed(node)
        if binding < precedence.needed(node, self.parents[node]):
            return TextEdit(*outer, f"({text})")
        # `(a + 1) * b` becomes `a * b`, but `return(a + 1)` must not become `returna`.
        spare = binding == precedence.ATOM and not self.text[outer[0] - 1].isalnum() and "\n" not in text
        return TextEdit(
            *(outer if spare and not self.text[outer[1] : outer[1] + 1].isalnum() else span), text
        )

    def move(self, source: ast.expr, place: ast.AST) -> TextEdit:
        return self.put(place, self.operand(source, 0), precedence.of(source))

    def token(self, left: ast.AST, right: ast.AST, new: str) -> TextEdit:
        """Replace the operator between two operands."""
        start, end = self.span(left)[1], self.span(right)[0]
        between = re.sub(r"#[^\r\n]*", lambda comment: " " * len(comment[0]), self.text[start:end])
        found = re.search(r"is\s+not|not\s+in|[^\s()\\]+", between)
        start, end = (start + found.start(), start + found.end()) if found else (start, end)
        if new[0].isalpha():
            before, after = ("" if self.text[at].isspace() else " " for at in (start - 1, end))
            new = f"{before}{new}{after}"
        return TextEdit(start, end, new)

    def without(self, items: list[ast.expr] | list[ast.AST], index: int) -> TextEdit:
        """Remove one of several items, with the comma or operator that joins it to the others."""
        spans = [self.bracketed(item) for item in items]
        if index + 1 < len(items):
            return TextEdit(spans[index][0], spans[index + 1][0], "")
        return TextEdit(spans[index - 1][1], spans[index][1], "")

    def rows(self, first: ast.stmt, last: ast.stmt | None = None) -> tuple[int, int]:
        """The span of the whole lines of some statements."""
        return self._index.offset(first_line(first) - 1), self._index.offset((last or first).end_lineno or 0)

    def indent(self, node: ast.stmt) -> str | None:
        """None for a statement that shares a line with another."""
        (start, end), (row, row_end) = self.span(node), self.rows(node)
        before, after = self.text[row:start], self.text[end:row_end].strip()
        return None if before.strip() or after[:1] not in ("", "#") else before

    @cached_property
    def step(self) -> str:
        """One level of indentation."""
        row = self.rows(self.root.body[0])[0] if isinstance(self.root, FunctionNode) else self.start
        inner, outer = (re.split(r"\S", self.text[at : self.end], maxsplit=1)[0] for at in (row, self.start))
        return inner.removeprefix(outer) or "    "

    def lines(self, start: int, end: int, lines: Iterable[str]) -> TextEdit:
        """Put whole lines in place of whole lines. The last line of a file may have no ending."""
        new = "".join(line + self.newline for line in lines)
        if end == len(self.text) and not self.text.endswith(("\n", "\r")):
            new = (self.newline if start == end else "") + new.removesuffix(self.newline)
        return TextEdit(start, end, new)

    def edited(self, changes: Iterable[TextEdit]) -> str:
        """The site's own source after some changes, which are in order."""
        source = self.source
        for change in reversed(list(changes)):
            source = source[: change.start - self.start] + change.new + source[change.end - self.start :]
        return source


def insertion(at: int, text: str) -> TextEdit:
    return TextEdit(at, at, text)
