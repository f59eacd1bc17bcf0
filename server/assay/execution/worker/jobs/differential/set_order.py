"""Making the project's code walk its sets in other orders, to show what depends on that accident.

Another hash seed would need another process, and would leave a set of small numbers as it is.
"""

from __future__ import annotations

import ast
import builtins
import gc
import sys
import tokenize
from collections.abc import Callable
from contextlib import suppress
from random import Random
from types import CodeType, FrameType, FunctionType
from typing import Any

from ..swap import codes_in, kind_of
from .subject import LoadedFunction, holds

_HOOK = "__assay_shuffled__"
_WALKERS = {
    *("list", "tuple", "iter", "enumerate", "zip", "map", "filter", "sorted", "dict", "Counter", "deque"),
    *("fromkeys", "extend", "update", "chain", "product", "combinations", "permutations", "zip_longest"),
}
"""They take any iterable, and keep no hold on it."""


class _Rewriter(ast.NodeVisitor):
    def generic_visit(self, node: Any) -> None:
        super().generic_visit(node)
        kind = kind_of(node)
        if kind in (ast.For, ast.comprehension):
            node.iter = _hooked(node.iter)
        elif kind is ast.YieldFrom or (kind is ast.Starred and kind_of(node.ctx) is ast.Load):
            node.value = _hooked(node.value)
        elif kind is ast.Call and getattr(node.func, "id", getattr(node.func, "attr", "")) in _WALKERS:
            node.args = [part if kind_of(part) is ast.Starred else _hooked(part) for part in node.args]


def _hooked(node: ast.expr) -> ast.expr:
    return ast.copy_location(ast.Call(ast.Name(_HOOK, ast.Load()), [node], []), node)


def _identity(code: CodeType) -> tuple[object, ...]:
    return code.co_filename, code.co_name, code.co_firstlineno, code.co_freevars


def _rewritten(file: str) -> list[CodeType]:
    with suppress(OSError, SyntaxError, ValueError), tokenize.open(file) as source:
        tree = ast.parse(source.read())
        _Rewriter().visit(tree)
        return list(codes_in(compile(ast.fix_missing_locations(tree), file, "exec", dont_inherit=True)))
    return []


def _files_run(subject: LoadedFunction, rehearse: Callable[[], object]) -> list[str]:
    files: set[str] = set()

    def note(frame: FrameType, _event: str, _argument: object) -> None:
        files.add(frame.f_code.co_filename)

    sys.settrace(note)
    try:
        rehearse()
    finally:
        sys.settrace(None)
    return [file for file in files if holds(subject.root, file)]


def shuffle_sets(subject: LoadedFunction, rehearse: Callable[[], object]) -> None:
    """For the rest of this process, in the files that `rehearse` runs."""
    chance = Random(0)

    def shuffled(value: Any) -> Any:
        return chance.sample(list(value), len(value)) if kind_of(value) in (set, frozenset) else value

    setattr(builtins, _HOOK, shuffled)
    codes = {_identity(code): code for file in _files_run(subject, rehearse) for code in _rewritten(file)}
    gc.unfreeze()  # Frozen objects are not listed.
    for found in gc.get_objects():
        # Two lambdas on one line cannot be told apart.
        if kind_of(found) is FunctionType and found.__code__.co_name != "<lambda>":
            found.__code__ = codes.get(_identity(found.__code__), found.__code__)
    gc.freeze()
