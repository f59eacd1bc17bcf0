"""Strings that the project itself spells out for a function: in its callers, its docstring and its own code.

Made-up inputs stay close to the tests'. These are what the function really gets, though no test may try them.
"""

import ast
import re
from collections.abc import Iterator, Sequence

from assay.core.snapshot import Snapshot
from assay.core.text import TextEdit
from assay.syntax.mutation import called
from assay.syntax.site import Site
from assay.syntax.symbols import FunctionNode, parse
from assay.workspace.import_index import source_of

_QUOTED = re.compile(r"""(?<!\w)(["'`])([^"'`\n]+)\1(?!\w)""")
_MOST = 20


def _text(node: ast.AST) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def _from_callers(snapshot: Snapshot, site: Site, function: FunctionNode) -> Iterator[tuple[str, str]]:
    names = [parameter.arg for parameter in (*function.args.posonlyargs, *function.args.args)]
    names = names[1:] if "." in site.name and names[:1] in (["self"], ["cls"]) else names
    paths = (p for p in snapshot.python_files() if not (snapshot.is_test(p) or snapshot.disk.is_ignored(p)))
    texts = (text for path in paths if f"{function.name}(" in (text := source_of(snapshot, path)))
    for node in (node for tree in map(parse, texts) if tree for node in ast.walk(tree)):
        if isinstance(node, ast.Call) and called(node) == function.name:
            given = [*zip(names, node.args, strict=False), *((k.arg, k.value) for k in node.keywords)]
            yield from ((name, text) for name, value in given if name and (text := _text(value)))


def _compared(site: Site, changes: Sequence[TextEdit]) -> Iterator[tuple[str, str]]:
    """What a parameter is compared with. A string that the edit touches may be the very mistake."""
    for node in (node for node in site.nodes if isinstance(node, ast.Compare)):
        start, end = site.span(node)
        if isinstance(node.left, ast.Name) and not any(start <= c.end and c.start <= end for c in changes):
            parts = (part for other in node.comparators for part in ast.walk(other))
            yield from ((node.left.id, text) for part in parts if (text := _text(part)))


def spelled_arguments(
    snapshot: Snapshot, site: Site, changes: Sequence[TextEdit], parameters: Sequence[str]
) -> list[tuple[str, str]]:
    """Each is one of the `parameters`, which take strings, and a value for it."""
    function = site.root
    if not (parameters and isinstance(function, FunctionNode)):
        return []
    quoted = (text for _, text in _QUOTED.findall(ast.get_docstring(function) or ""))
    # Where there are several, a docstring does not say which parameter a string is for.
    documented = [(parameters[0], text) for text in quoted if text not in parameters and not parameters[1:]]
    found = [*_from_callers(snapshot, site, function), *documented, *_compared(site, changes)]
    return [pair for pair in dict.fromkeys(found) if pair[0] in parameters][:_MOST]
