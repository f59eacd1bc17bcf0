"""Emptying the functions of a large file that an edit cannot affect, so that pyright need not check them.

Pyright checks a whole file or nothing. What is kept is whatever could see a changed type, and whatever
those definitions take types from. Every line keeps its number.
"""

import ast

from assay.core.text import split_lines, words_in
from assay.syntax.statement_diff import Definition, SourceDiff
from assay.syntax.symbols import FunctionNode, body_without_docstring, first_line, parse

_LARGE = 600
"""Lines. Below this, pyright is done before the tests are."""


def _uses(text: str) -> dict[str, set[str]]:
    """The words of each top-level definition, less its docstring. "" has those of all other statements."""
    tree, lines = parse(text), split_lines(text)
    uses: dict[str, set[str]] = {"": set()}
    for node in tree.body if tree else ():
        rows = lines[first_line(node) - 1 : node.end_lineno]
        if (
            isinstance(node, Definition)
            and (body := body_without_docstring(node))
            and body[0] is not node.body[0]
        ):
            start = first_line(node)
            del rows[node.body[0].lineno - start + 1 : (node.body[0].end_lineno or 0) - start]
        if isinstance(node, Definition) or not rows[0].startswith(("__all__", '"', "'")):
            uses.setdefault(getattr(node, "name", ""), set()).update(words_in("".join(rows)))
    return uses


def emptied(text: str, kept: set[str]) -> str:
    """With no function bodies, except in the top-level definitions that are named."""
    tree, lines = parse(text), split_lines(text)
    for node in tree.body if tree else ():
        if isinstance(node, Definition) and node.name not in kept:
            methods = node.body if isinstance(node, ast.ClassDef) else [node]
            for function in (method for method in methods if isinstance(method, FunctionNode)):
                first, last = first_line(function.body[0]), function.end_lineno or 0
                indent = lines[first - 1][: function.body[0].col_offset]
                if indent.isspace():
                    lines[first - 1 : last] = [f"{indent}...\n", *["\n"] * (last - first)]
    return "".join(lines)


def sliced(change: SourceDiff) -> tuple[str, str] | None:
    """The old and the new text, with the same functions emptied in both. None to check them whole."""
    if not change.comparable or change.outside_functions or change.new.count("\n") < _LARGE:
        return None
    before, after = _uses(change.old), _uses(change.new)
    uses = {name: before.get(name, set()) | after.get(name, set()) for name in {*before, *after}}
    kept = {name.partition(".")[0] for name in change.functions}
    # A definition under an `if`, or a value worked out from a changed one, could be used anywhere.
    if not kept <= uses.keys():
        return None
    while users := {name for name, words in uses.items() if words & kept} - kept:
        kept |= users
    if "" in kept:
        return None
    kept.add("")
    while used := {word for name in kept for word in uses[name] if word in uses} - kept:
        kept |= used
    return emptied(change.old, kept), emptied(change.new, kept)
