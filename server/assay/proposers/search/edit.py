"""A small change to one site, with its cost."""

import ast
from dataclasses import dataclass

from assay.core.text import TextEdit


@dataclass(frozen=True)
class SmallEdit:
    changes: tuple[TextEdit, ...]
    """In order, with offsets in the whole file."""
    cost: float
    """How unlikely it is as a fix. One more is about three times less likely."""
    family: str
    node: ast.AST
    """Where it is made."""


def edit(family: str, cost: float, node: ast.AST, *changes: TextEdit) -> SmallEdit:
    return SmallEdit(tuple(sorted(changes)) if len(changes) > 1 else changes, cost, family, node)
