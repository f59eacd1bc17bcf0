"""Telling which variables matter to a loop that goes through them all.

Settings are often gathered as `{name: value for name, value in os.environ.items() if name.startswith("SHOP_")}`. That
reads every variable, but only those with the prefix can change its result.
"""

from __future__ import annotations

import ast
import re
import tokenize
from collections.abc import Iterator
from functools import cache

_ENVIRONMENT = re.compile(r"(os\.)?environ(\.keys\(\)|(?P<pairs>\.items\(\)))?")
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def _prefix_required(loop: ast.For | ast.comprehension, condition: ast.expr) -> str:
    """Empty unless the loop is over the environment, and the condition first tests the name for a literal prefix."""
    over = _ENVIRONMENT.fullmatch(ast.unparse(loop.iter))
    name = loop.target.elts[0] if isinstance(loop.target, ast.Tuple) else loop.target
    if not over or bool(over["pairs"]) != isinstance(loop.target, ast.Tuple):
        return ""
    if isinstance(condition, ast.BoolOp) and isinstance(condition.op, ast.And):
        condition = condition.values[0]
    test = re.fullmatch(rf"{re.escape(ast.unparse(name))}\.startswith\('(\w+)'\)", ast.unparse(condition))
    return test[1] if test else ""


def _filtered_loops(tree: ast.AST) -> Iterator[tuple[range, str]]:
    """Loops that do nothing unless a condition holds, each as the lines on which it advances, and its prefix."""
    for node in ast.walk(tree):
        if isinstance(node, _COMPREHENSIONS) and (loop := node.generators[0]).ifs:
            yield range(node.lineno, (node.end_lineno or 0) + 1), _prefix_required(loop, loop.ifs[0])
        elif isinstance(node, ast.For) and len(node.body) == 1:
            guard = node.body[0]
            if isinstance(guard, ast.If) and not guard.orelse:
                yield range(node.lineno, guard.lineno), _prefix_required(node, guard.test)


@cache
def prefix_at(file: str, line: int) -> str:
    """The prefix that the loop on this line tests for. Empty if its lines use the environment in another way too."""
    try:
        with tokenize.open(file) as stream:
            text = stream.read()
        loops = list(_filtered_loops(ast.parse(text)))
    except (OSError, SyntaxError, ValueError):
        return ""
    for lines, prefix in loops:
        source = "".join(text.split("\n")[lines.start - 1 : lines.stop - 1])
        if prefix and line in lines and len(re.findall(r"\benviron\b", source)) == 1:
            return prefix
    return ""
