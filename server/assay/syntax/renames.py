"""Whether a change only renames and moves code."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from pathlib import PurePosixPath

from assay.core.change import Change
from assay.core.snapshot import Snapshot
from assay.syntax.statement_diff import bound_names
from assay.syntax.symbols import FunctionNode, body_without_docstring, parse, parse_strictly

_TOKEN = re.compile(r"\w+|\n *|\S")


def _trees(change: Change, side: Snapshot) -> Iterator[tuple[str, ast.Module]]:
    for path in change.paths:
        if side.role(path) == "code" and side.has(path):
            yield path, parse(side.text(path)) or ast.Module([], [])


def _names(node: ast.Module | ast.ClassDef, owner: str = "") -> Iterator[tuple[str, str]]:
    """Those that other code can use, each with its owner."""
    for child in node.body:
        if not isinstance(child, ast.Import | ast.ImportFrom):
            yield from ((owner, name) for name in bound_names(child))
        if isinstance(child, ast.ClassDef):
            yield from _names(child, child.name)
        elif isinstance(child, FunctionNode):
            yield from (
                (child.name, inner.arg) for inner in ast.walk(child.args) if isinstance(inner, ast.arg)
            )
            fields = (inner for inner in ast.walk(child) if isinstance(inner, ast.Attribute))
            yield from ((owner, field.attr) for field in fields if isinstance(field.ctx, ast.Store))


def _defined(change: Change, side: Snapshot) -> set[tuple[str, str]]:
    trees = dict(_trees(change, side))
    modules = {("", part) for path in trees for part in PurePosixPath(path).with_suffix("").parts}
    return modules | {name for tree in trees.values() for name in _names(tree)}


def fresh_names(change: Change) -> frozenset[str]:
    old, new = ({name for _, name in _defined(change, side)} for side in (change.base, change.head))
    return frozenset(new - old)


def _statements(change: Change, side: Snapshot) -> Iterator[tuple[str, list[str]]]:
    """Each with its file, as tokens: without imports, docstrings, or the modules that names are reached through."""
    modules = "|".join(re.escape(PurePosixPath(path).stem) for path in change.paths)
    for path, shared in _trees(change, side):
        tree = parse_strictly(ast.unparse(shared))
        for node in ast.walk(tree):
            if isinstance(node, ast.Module | ast.ClassDef | FunctionNode):
                node.body = [
                    s for s in body_without_docstring(node) if not isinstance(s, ast.Import | ast.ImportFrom)
                ]
        for statement in tree.body:
            if "__all__" not in bound_names(statement):
                yield path, _TOKEN.findall(re.sub(rf"(?<![\w.])({modules})\.", "", ast.unparse(statement)))


@lru_cache(maxsize=2)
def only_renames(change: Change) -> bool:
    """Some code has a new name or another file, and each statement is otherwise as it was."""
    old, new = _defined(change, change.base), _defined(change, change.head)
    gone, differing = {name for _, name in old - new}, {name for _, name in old ^ new}

    def shape(tokens: list[str]) -> tuple[str, ...]:
        return tuple("" if token in differing else token for token in tokens)

    left: defaultdict[tuple[str, ...], list[tuple[str, list[str]]]] = defaultdict(list)
    for path, tokens in _statements(change, change.base):
        left[shape(tokens)].append((path, tokens))
    renamed: set[tuple[str, str]] = set()
    moved = False
    for path, tokens in _statements(change, change.head):
        if not (alike := left[shape(tokens)]):
            return False
        alike.sort(key=lambda other: (other[1] != tokens, other[0] != path))
        old_path, before = alike.pop(0)
        renamed |= {(was, now) for was, now in zip(before, tokens, strict=True) if was != now}
        moved |= old_path != path
    sources, results = {was for was, _ in renamed}, {now for _, now in renamed}
    one_to_one = (
        len(sources) == len(results) == len(renamed) and sources <= gone and results.isdisjoint(sources)
    )
    return bool(renamed or moved) and one_to_one and not any(left.values())
