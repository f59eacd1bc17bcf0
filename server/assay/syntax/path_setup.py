"""The statements by which a test file puts a folder on `sys.path`."""

import ast
import re
from collections.abc import Collection
from itertools import takewhile

from assay.syntax.imports import with_imports
from assay.syntax.layout import parse_start
from assay.syntax.names import bound_by, free_names, module_names
from assay.syntax.symbols import FunctionNode, body_without_docstring

_EXTENDS_THE_PATH = re.compile(r"\bsys\.path\b|\baddsitedir\(")


def _extending(tree: ast.Module) -> list[ast.stmt]:
    plain = (node for node in tree.body if not isinstance(node, FunctionNode | ast.ClassDef))
    return [node for node in plain if _EXTENDS_THE_PATH.search(ast.unparse(node))]


def path_setup_in(lines: list[str]) -> list[str]:
    """Those statements with the imports and variables that they need, as lines for another file."""
    tree = parse_start(lines)
    kept = _extending(tree)
    for node in reversed([node for node in tree.body if kept and node.lineno < kept[-1].lineno]):
        if node not in kept and any(name in free_names(user) for user in kept for name in bound_by(node)):
            kept.append(node)
    setup: list[str] = []
    was_import = False
    for node in (node for node in tree.body if node in kept):
        is_import = isinstance(node, ast.Import | ast.ImportFrom)
        setup += [""] if was_import and not is_import else []
        setup, was_import = setup + lines[node.lineno - 1 : node.end_lineno], is_import
    return setup


def path_setup_for(ups: int, folder: str) -> list[str]:
    """For a `folder` that is so many levels above the file's own, and then below that."""
    below = f' / "{folder}"' if folder else ""
    place = f"Path(__file__).resolve().parents[{ups}]{below}"
    return ["import sys", "from pathlib import Path", "", f"sys.path.insert(0, str({place}))"]


def with_path_setup(lines: list[str], setup: list[str]) -> list[str]:
    """It follows the file's opening imports."""
    if not (setup and any(lines)):
        return setup or lines
    tree, given = parse_start(lines), parse_start(setup).body
    statements = [node for node in given if not isinstance(node, ast.Import | ast.ImportFrom)]
    body = body_without_docstring(tree)
    opening = [*tree.body[: len(tree.body) - len(body)]]
    opening += takewhile(lambda node: isinstance(node, ast.Import | ast.ImportFrom), body)
    row = opening[-1].end_lineno or 0 if opening else 0
    own = [line for node in statements for line in setup[node.lineno - 1 : node.end_lineno]]
    return with_imports([*lines[:row], "", *own, *lines[row:]], statements, given)


def with_imports_after_setup(lines: list[str], code: list[ast.stmt], offered: list[ast.stmt]) -> list[str]:
    """As `with_imports`, but the new imports go below any statement that extends the path."""
    if not (extending := _extending(parse_start(lines))):
        return with_imports(lines, code, offered)
    row = extending[-1].end_lineno or 0
    known: Collection[str] = module_names(lines[:row])
    rest = lines[row + len(list(takewhile(lambda line: not line.strip(), lines[row:]))) :]
    longer = with_imports(rest, code, offered, known)
    return lines if longer == rest else [*lines[:row], "", *longer]
