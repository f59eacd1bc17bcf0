"""What an edit does to a file, statement by statement. Comments and layout make no difference."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, cast

from assay.core.change import Change
from assay.core.roles import Role
from assay.core.text import hunks, split_lines
from assay.syntax.symbols import FunctionNode, body_without_docstring, functions, parse

Definition = FunctionNode | ast.ClassDef
_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")


@dataclass(frozen=True)
class Scope:
    name: str = ""
    """The qualified name of the enclosing function or class."""
    in_function: bool = False

    def inside(self, node: ast.AST) -> "Scope":
        if self.in_function or not isinstance(node, Definition):
            return self
        return Scope(self.qualify(node.name), isinstance(node, FunctionNode))

    def qualify(self, name: str) -> str:
        return f"{self.name}.{name}" if self.name else name


@dataclass(frozen=True)
class Changed:
    node: ast.AST
    """A statement, an `except` clause or a `case`. For a compound one, only its header is meant."""
    scope: Scope
    block: Sequence[ast.AST]
    """The new block that holds it, or that held it."""
    index: int
    """Its place in that block. For a removal, the place of what follows."""
    new: bool = False
    """It replaces nothing."""


@dataclass
class SourceDiff:
    path: str
    old: str
    new: str
    written: list[Changed] = field(default_factory=list[Changed])
    removed: list[Changed] = field(default_factory=list[Changed])
    """Their nodes are from the old text."""
    replaced: list[Changed] = field(default_factory=list[Changed])
    """Statements of the old text in whose place something else was written."""
    comparable: bool = True
    """Both texts parse. If only the new one does, whatever has new lines counts as written."""

    @property
    def everything(self) -> list[Changed]:
        return [*self.written, *self.removed, *self.replaced]

    @property
    def functions(self) -> set[str]:
        """The functions that were changed, added or removed."""
        scopes = (changed.scope.inside(changed.node) for changed in self.everything)
        return {scope.name for scope in scopes if scope.in_function}

    @property
    def outside_functions(self) -> list[Changed]:
        return [changed for changed in self.everything if not changed.scope.inside(changed.node).in_function]


def blocks(node: ast.AST) -> Iterator[tuple[str, list[ast.AST]]]:
    for name in _BLOCKS:
        if name == "body" and isinstance(node, Definition | ast.Module):
            yield name, list(body_without_docstring(node))
        elif isinstance(block := getattr(node, name, None), list):
            yield name, cast("list[ast.AST]", block)


def header_parts(node: ast.AST) -> Iterator[ast.AST]:
    """The expressions of a statement, without those of the blocks inside it."""
    for name, value in ast.iter_fields(node):
        if name not in _BLOCKS:
            values: list[Any] = cast("list[Any]", value) if isinstance(value, list) else [value]
            yield from (part for part in values if isinstance(part, ast.AST))


def _header(node: ast.AST) -> str:
    def dump(value: Any) -> str:
        if isinstance(value, list):
            return f"[{', '.join(map(dump, cast('list[Any]', value)))}]"
        return ast.dump(value) if isinstance(value, ast.AST) else repr(value)

    return f"{type(node).__name__}{[dump(value) for name, value in ast.iter_fields(node) if name not in _BLOCKS]}"


def bound_names(node: ast.AST) -> set[str]:
    """The names that a statement outside a function sets, or whose values it alters."""
    if isinstance(node, Definition):
        return {node.name}
    if isinstance(node, ast.Import | ast.ImportFrom):
        return {(alias.asname or alias.name).partition(".")[0] for alias in node.names}
    targets: list[ast.AST] = [*getattr(node, "targets", []), *filter(None, [getattr(node, "target", None)])]
    if isinstance(alias := getattr(node, "name", None), ast.Name):  # A `type` statement.
        targets.append(alias)
    return {name.id for target in targets for name in ast.walk(target) if isinstance(name, ast.Name)}


def imports(text: str) -> set[tuple[str, object]]:
    """Each name that the top level imports, and what it stands for."""
    nodes = (
        node for node in getattr(parse(text), "body", ()) if isinstance(node, ast.Import | ast.ImportFrom)
    )
    return {
        (alias.asname or alias.name, (getattr(node, "level", 0), getattr(node, "module", None), alias.name))
        for node in nodes
        for alias in node.names
    }


class _Comparison:
    def __init__(self, change: SourceDiff) -> None:
        self._change = change
        self._old_lines, self._new_lines = split_lines(change.old), split_lines(change.new)

    def compare(self, old: Sequence[ast.AST], new: Sequence[ast.AST], scope: Scope) -> None:
        # Text first, because it is cheap and settles nearly everything in a large file.
        for i, j, k, m in hunks(_texts(old, self._old_lines), _texts(new, self._new_lines)):
            for a, b, c, d in hunks([*map(ast.dump, old[i:j])], [*map(ast.dump, new[k:m])]):
                self._hunk(old[i + a : i + b], new, range(k + c, k + d), scope)

    def _hunk(self, old: Sequence[ast.AST], block: Sequence[ast.AST], places: range, scope: Scope) -> None:
        left, done = list(old), 0
        unmatched = False
        for place in places:
            node = block[place]
            twin = next((n for n in range(done, len(left)) if _same_kind(left[n], node)), None)
            if twin is None:
                unmatched = True
                self.write(
                    node, scope, block, place, new=not any(bound_names(node) & bound_names(o) for o in old)
                )
                continue
            done, before = twin, left.pop(twin)
            if _header(before) != _header(node):
                self._change.written.append(Changed(node, scope, block, place))
            for (_, was), (_, now) in zip(blocks(before), blocks(node), strict=True):
                self.compare(was, now, scope.inside(node))
        for node in left:
            kept = bound_names(node) & {name for place in places for name in bound_names(block[place])}
            replaced = (unmatched and scope.in_function) or kept
            (self._change.replaced if replaced else self._change.removed).append(
                Changed(node, scope, block, places.stop)
            )

    def write(self, node: ast.AST, scope: Scope, block: Sequence[ast.AST], index: int, new: bool) -> None:
        self._change.written.append(Changed(node, scope, block, index, new))
        for _, inner in blocks(node):
            for place, child in enumerate(inner):
                self.write(child, scope.inside(node), inner, place, new)


def _same_kind(old: ast.AST, new: ast.AST) -> bool:
    compound = type(old) is type(new) and hasattr(new, "body" if not isinstance(new, ast.Match) else "cases")
    return compound and (not isinstance(new, Definition) or new.name == getattr(old, "name", None))


def _texts(block: Sequence[ast.AST], lines: list[str]) -> list[str]:
    def text(node: Any) -> str:
        if not hasattr(node, "lineno") or not hasattr(node, "body"):
            return ast.dump(node)
        first = min([node.lineno, *(d.lineno for d in getattr(node, "decorator_list", []))])
        return "".join(lines[max(0, first - 1) : node.end_lineno])

    return [text(node) for node in block]


@lru_cache(maxsize=32)
def compare(path: str, old: str, new: str) -> SourceDiff:
    change = SourceDiff(path, old, new)
    before, after = parse(old), parse(new)
    change.comparable = before is not None and after is not None
    comparison = _Comparison(change)
    if before and after:
        comparison.compare(body_without_docstring(before), body_without_docstring(after), Scope())
    elif after:
        # A line that did not parse has no old meaning, so a function with one must be proven whole.
        touched = {
            n + 1
            for *_, k, m in hunks(split_lines(old), split_lines(new))
            # A deletion leaves no line of its own, so it touches the lines on both sides.
            for n in (range(k, m) if k < m else (k - 1, k))
        }
        spans = [
            range(f.start, f.end + 1) for f in functions(new) if touched & set(range(f.start, f.end + 1))
        ]
        touched.update(line for span in spans for line in span)
        for place, node in enumerate(after.body):
            comparison.write(node, Scope(), after.body, place, new=False)
        change.written = [c for c in change.written if touched & set(own_lines(c.node))]
    return change


def source_diffs(change: Change, *roles: Role) -> list[SourceDiff]:
    """Of the Python files that have one of these roles, or of all. A file that is missing counts as empty."""
    files = (file for file in (change.having(*roles) if roles else change.files) if file.path.endswith(".py"))
    return [compare(f.path, change.base.get(f.old_path) or "", change.head.get(f.path) or "") for f in files]


def own_lines(node: ast.AST) -> range:
    """The lines of a statement, or of the header of a compound one."""
    located: list[Any] = [n for part in header_parts(node) for n in ast.walk(part) if hasattr(n, "lineno")]
    if isinstance(node, ast.stmt | ast.ExceptHandler):
        if not any(True for _ in blocks(node)):
            return range(node.lineno, (node.end_lineno or node.lineno) + 1)
        starts = [node.lineno, *(part.lineno for part in located)]
        return range(min(starts), max([node.lineno, *(part.end_lineno for part in located)]) + 1)
    return range(min(part.lineno for part in located), max(part.end_lineno for part in located) + 1)
