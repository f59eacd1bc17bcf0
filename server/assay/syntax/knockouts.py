"""Knocking out a declaration: taking it away, or giving it a value that nothing can use.

A setting, a field or a route is read by a framework, and no line of the project shows that. But if the tests stop
passing without it, then they used it. Of a list or a dictionary, each element that changed is knocked out by itself.
"""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from assay.core.text import LineIndex, hunks
from assay.syntax.statement_diff import Changed, SourceDiff, bound_names, own_lines
from assay.syntax.symbols import first_line

_USELESS = "object()"
_Assignment = ast.Assign | ast.AnnAssign | ast.AugAssign
_Sequence = ast.List | ast.Tuple | ast.Set


@dataclass(frozen=True)
class Knockout:
    text: str
    """Of the whole file."""
    counts_at_import: bool = False
    """An error at import shows a use too. It does not where a name is gone, or its value is useless."""


Ways = tuple[Knockout, ...]
"""To knock out one part. It is enough that one of them is noticed."""


class _Text:
    def __init__(self, text: str) -> None:
        self._text, self._index = text, LineIndex(text)

    def _start(self, node: ast.expr | ast.stmt) -> int:
        line = first_line(node) if isinstance(node, ast.stmt) else node.lineno
        return self._index.offset(line - 1, node.col_offset, "utf-8")

    def _end(self, node: ast.expr | ast.stmt) -> int:
        return self._index.offset((node.end_lineno or node.lineno) - 1, node.end_col_offset or 0, "utf-8")

    def of(self, node: ast.stmt) -> str:
        return self._text[self._start(node) : self._end(node)]

    def replacing(self, first: ast.expr | ast.stmt, new: str, last: ast.expr | None = None) -> str:
        return self._text[: self._start(first)] + new + self._text[self._end(last or first) :]


def _elements(value: ast.expr | None) -> list[tuple[ast.expr | None, ast.expr]]:
    """Each with its key, if it has one."""
    if isinstance(value, ast.Dict):
        return list(zip(value.keys, value.values, strict=True))
    return [(None, element) for element in value.elts] if isinstance(value, _Sequence) else []


def _dumps(elements: Sequence[tuple[ast.expr | None, ast.expr]]) -> list[str]:
    return [(ast.dump(key) if key else "") + ast.dump(value) for key, value in elements]


def _of_an_element(text: _Text, key: ast.expr | None, value: ast.expr) -> Ways:
    gone = text.replacing(key, "**{}", value) if key else text.replacing(value, "*()")
    if isinstance(value, ast.Call):  # Whatever goes through a list of routes would trip over a useless one.
        return (Knockout(gone, counts_at_import=True),)
    return Knockout(text.replacing(value, _USELESS)), Knockout(gone, counts_at_import=True)


def _of_elements(text: _Text, old: ast.expr | None, new: ast.expr, undone: Knockout) -> Iterator[Ways]:
    before, after = _elements(old), _elements(new)
    for i, j, k, m in hunks(_dumps(before), _dumps(after)):
        if j - i > m - k and not set(_dumps(before[i:j])) <= set(_dumps(after)):
            yield (undone,)  # Only putting it back can show that an element was in the way.
        for place, (key, value) in enumerate(after[k:m]):
            earlier = before[i + place][1] if j - i == m - k else None
            is_nested = type(earlier) is type(value) and _elements(value)
            inner = list(_of_elements(text, earlier, value, undone)) if is_nested else []
            yield from inner or [_of_an_element(text, key, value)]


def _of_written(source: SourceDiff, changed: Changed) -> list[Ways]:
    node, text = changed.node, _Text(source.new)
    if not isinstance(node, _Assignment | ast.Expr | ast.ClassDef):
        return []
    gone = Knockout(text.replacing(node, "pass"))
    if not (isinstance(node, _Assignment) and node.value):
        return [(gone,)]
    namesakes = (one.node for one in source.replaced if bound_names(one.node) == bound_names(node))
    old = next((one for one in namesakes if isinstance(one, _Assignment)), None)
    is_edited = old is not None and type(old.value) is type(node.value)
    holds_calls = any(isinstance(value, ast.Call) for _, value in _elements(node.value))
    if is_edited or holds_calls:
        undone = Knockout(text.replacing(node, _Text(source.old).of(old) if old else "pass"))
        if parts := list(_of_elements(text, old.value if old and is_edited else None, node.value, undone)):
            return parts
    useless = Knockout(text.replacing(node.value, _USELESS))
    return [(gone, useless) if changed.scope.name else (useless, gone)]


def _callee(node: ast.AST) -> str | None:
    is_call = isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)
    return ast.unparse(node).partition("(")[0] if is_call else None


def _of_removed(source: SourceDiff, changed: Changed) -> list[Ways]:
    """An assignment or an import that is gone is put back. A call that only got other arguments goes by the new one."""
    in_its_place = (
        one for one in source.written if one.block is changed.block and one.index == changed.index - 1
    )
    if (new := next(in_its_place, None)) and _callee(new.node) and _callee(new.node) == _callee(changed.node):
        return _of_written(source, new)
    if not (isinstance(changed.node, _Assignment | ast.ImportFrom) and changed.block):
        return []
    neighbour, text = changed.block[min(changed.index, len(changed.block) - 1)], _Text(source.new)
    assert isinstance(neighbour, ast.stmt)
    both = f"{_Text(source.old).of(changed.node)}\n{' ' * neighbour.col_offset}{text.of(neighbour)}"
    return [(Knockout(text.replacing(neighbour, both)),)]


def knockouts(source: SourceDiff, line: int) -> list[Ways]:
    """For each part that changed of the declarations on this line. Empty if any of them cannot be knocked out."""
    found = [
        make(source, changed)
        for make, changes in ((_of_written, source.written), (_of_removed, source.removed))
        for changed in changes
        if not changed.scope.in_function and own_lines(changed.node)[0] == line
    ]
    return list(dict.fromkeys(ways for parts in found for ways in parts)) if all(found) else []
