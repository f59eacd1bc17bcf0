"""Telling a function that was renamed or moved from one that is new."""

import ast
import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import partial

from assay.core.text import split_lines
from assay.syntax.statement_diff import SourceDiff, compare
from assay.syntax.symbols import FunctionNode, body_without_docstring

_ALIKE = 0.6


def body_of(node: ast.AST) -> str:
    """The same for a function that was only renamed or moved, even if it calls itself."""
    if not isinstance(node, FunctionNode):
        return ""
    parts = [node.args, *node.decorator_list, *body_without_docstring(node)]
    return "".join(map(ast.dump, parts)).replace(f"'{node.name}'", "")


def removed_functions(change: SourceDiff) -> Iterator[ast.AST]:
    gone = (changed.node for changed in change.removed if not changed.scope.in_function)
    return (node for top in gone for node in ast.walk(top) if isinstance(node, FunctionNode))


def _likeness(old: FunctionNode, new: FunctionNode) -> float:
    before, after = ("\n".join(map(ast.unparse, body_without_docstring(f))).split("\n") for f in (old, new))
    return SequenceMatcher(None, before, after).ratio()


def as_if_renamed_before(change: SourceDiff) -> tuple[SourceDiff, list[FunctionNode]]:
    """The change without the new names of functions that were both renamed and edited, and those functions."""
    lines, renamed = split_lines(change.old), list[FunctionNode]()
    arrived = [c for c in change.written if c.new and not c.scope.in_function]
    for gone in change.removed:
        # A decorator or an operator may go by the name.
        if not isinstance(old := gone.node, FunctionNode) or old.decorator_list or old.name.startswith("__"):
            continue
        nodes = (c.node for c in arrived if c.scope == gone.scope and c.block is gone.block)
        heirs = (node for node in nodes if isinstance(node, FunctionNode) and node not in renamed)
        new = max(heirs, key=partial(_likeness, old), default=None)
        if new and body_of(new) != body_of(old) and _likeness(old, new) >= _ALIKE:
            lines[old.lineno - 1] = re.sub(r"def\s+\w+", f"def {new.name}", lines[old.lineno - 1], count=1)
            renamed.append(new)
    return (compare(change.path, "".join(lines), change.new) if renamed else change), renamed
