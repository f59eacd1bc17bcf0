"""A workspace as pieces of code, with the names that each defines and uses. Files are parsed only when asked for."""

import ast
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Literal

from assay.core.snapshot import Snapshot
from assay.core.task import Target
from assay.core.text import split_lines, words_in
from assay.syntax.symbols import FunctionNode, first_line, parse_strictly
from assay.workspace.import_index import source_of

_DEFINED = re.compile(r"(?m)^[ \t]*(?:async[ \t]+)?(?:def|class)[ \t]+(\w+)|^(\w+)[ \t]*[:=]")
_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_a-zA-Z]+")


@lru_cache(maxsize=50_000)
def _parts(word: str) -> tuple[str, ...]:
    parts = (part.lower().removesuffix("s") for part in _PART.findall(word))
    return tuple({word.lower(), *(part for part in parts if len(part) > 1)})


def terms_of(words: Iterable[str]) -> Counter[str]:
    """Each word whole, and its parts: `parseDate` is also `parse` and `date`."""
    return Counter(term for word in words for term in _parts(word))


@dataclass(frozen=True)
class Symbol:
    """A function, a method, a class without its methods, or a module's variable."""

    path: str
    name: str
    kind: Literal["function", "class", "variable"]
    start: int
    end: int
    code: str = field(compare=False, repr=False)
    """Its docstring is cut to the first line."""
    uses: frozenset[str] = field(compare=False, repr=False)
    terms: Counter[str] = field(compare=False, repr=False)
    literals: frozenset[str] = field(compare=False, repr=False)
    """Its strings, other than docstrings."""

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def target(self) -> Target:
        kind = "function" if self.kind == "function" else "file"
        return Target(kind, self.path, self.start, self.end, self.name)


def _uses(nodes: Iterable[ast.AST]) -> frozenset[str]:
    inner = [child for node in nodes for child in ast.walk(node)]
    names = {child.id for child in inner if isinstance(child, ast.Name) and isinstance(child.ctx, ast.Load)}
    local = {child.id for child in inner if isinstance(child, ast.Name) and isinstance(child.ctx, ast.Store)}
    return frozenset((names - local) | {child.attr for child in inner if isinstance(child, ast.Attribute)})


def _literals(nodes: Iterable[ast.AST]) -> frozenset[str]:
    inner = (child for node in nodes for child in ast.walk(node) if not isinstance(child, ast.Expr))
    parts = (part for node in inner for part in ast.iter_child_nodes(node))
    return frozenset(p.value for p in parts if isinstance(p, ast.Constant) and isinstance(p.value, str))


def _piece(path: str, name: str, node: ast.stmt, lines: list[str]) -> Symbol:
    start, end = first_line(node), node.end_lineno or node.lineno
    parts: list[ast.AST] = [node]
    rows = set(range(start, end + 1))
    if isinstance(node, ast.ClassDef):
        members = [child for child in node.body if isinstance(child, FunctionNode | ast.ClassDef)]
        parts = [*node.bases, *node.decorator_list, *(child for child in node.body if child not in members)]
        rows -= {n for member in members for n in range(first_line(member), (member.end_lineno or 0) + 1)}
    terms = terms_of([*words_in("".join(lines[n - 1] for n in sorted(rows))), *name.split(".") * 2])
    is_class = isinstance(node, ast.ClassDef)
    shown = {n: lines[n - 1] for n in sorted(rows) if lines[n - 1].strip() or not is_class}
    if isinstance(node, FunctionNode | ast.ClassDef) and (doc := ast.get_docstring(node)):
        first, last = node.body[0].lineno, node.body[0].end_lineno or 0
        if last > first > node.lineno:
            shown = {n: line for n, line in shown.items() if not first < n <= last}
            shown[first] = f'{lines[first - 1][: node.body[0].col_offset]}"""{doc.splitlines()[0]}"""\n'
    kind = "function" if isinstance(node, FunctionNode) else "class" if is_class else "variable"
    code = "".join(shown.values()).rstrip()
    return Symbol(path, name, kind, start, end, code, _uses(parts), terms, _literals(parts))


def _pieces(path: str, parent: ast.AST, prefix: str, lines: list[str]) -> Iterator[Symbol]:
    for node in ast.iter_child_nodes(parent):
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                yield _piece(path, prefix + node.name, node, lines)
            case ast.ClassDef():
                yield _piece(path, prefix + node.name, node, lines)
                yield from _pieces(path, node, f"{prefix}{node.name}.", lines)
            case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)) if not prefix:
                yield _piece(path, name, node, lines)
            case ast.stmt() | ast.ExceptHandler():
                yield from _pieces(path, node, prefix, lines)
            case _:
                pass


@lru_cache(maxsize=128)
def symbols_in(path: str, text: str) -> tuple[Symbol, ...]:
    """None in a file that does not parse."""
    try:
        return tuple(_pieces(path, parse_strictly(text), "", split_lines(text)))
    except (SyntaxError, RecursionError):
        return ()


@dataclass(frozen=True)
class _File:
    version: object
    words: frozenset[str]
    defines: frozenset[str]

    @cached_property
    def terms(self) -> frozenset[str]:
        return frozenset(terms_of(self.words))


class SymbolIndex:
    """Kept for the life of a project. Only files that changed are read again."""

    def __init__(self) -> None:
        self._files: dict[str, _File] = {}

    def of(self, snapshot: Snapshot) -> "Symbols":
        """Files that git ignores are left out, since what is found here goes to a model."""
        stamps, files = snapshot.disk.stamps(), dict[str, _File]()
        for path in snapshot.python_files():
            version = snapshot.edits.get(path, stamps.get(path))
            if snapshot.disk.is_ignored(path):
                continue
            if (known := self._files.get(path)) is None or known.version != version:
                text = source_of(snapshot, path)
                defines = frozenset(one or other for one, other in _DEFINED.findall(text))
                known = _File(version, frozenset(words_in(text)), defines)
            files[path] = known
        self._files = files
        return Symbols(snapshot, files)


class Symbols:
    """The index as it stands in one snapshot."""

    def __init__(self, snapshot: Snapshot, files: dict[str, _File]) -> None:
        self._snapshot, self.files = snapshot, files
        self._pieces: dict[str, tuple[Symbol, ...]] = {}
        self.definers: defaultdict[str, list[str]] = defaultdict(list)
        for path, file in files.items():
            for name in file.defines:
                self.definers[name].append(path)

    def pieces(self, path: str) -> tuple[Symbol, ...]:
        if path not in self._pieces:
            text = source_of(self._snapshot, path) if path in self.files else ""
            self._pieces[path] = symbols_in(path, text)
        return self._pieces[path]

    def symbol_at(self, path: str, line: int) -> Symbol | None:
        return next(
            (piece for piece in reversed(self.pieces(path)) if piece.start <= line <= piece.end), None
        )
