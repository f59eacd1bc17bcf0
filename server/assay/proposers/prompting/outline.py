"""An outline of what the target can use, most useful first, cut to a budget."""

import ast
import re
from collections.abc import Iterator

from assay.core.errors import InputError
from assay.core.snapshot import Snapshot
from assay.core.task import Target
from assay.syntax.layout import parse_start, plain_lines
from assay.syntax.names import bound_by, imported_name
from assay.syntax.symbols import FunctionNode, parse

_LONGEST_VALUE = 200


def _signature(node: FunctionNode, indent: str = "") -> str:
    keyword = "async def" if isinstance(node, ast.AsyncFunctionDef) else "def"
    returns = f" -> {ast.unparse(node.returns)}" if node.returns else ""
    summary = (ast.get_docstring(node) or "").partition("\n")[0][:100]
    lines = [f"@{name}" for name in map(ast.unparse, node.decorator_list) if name.isidentifier()]
    lines.append(
        f"{keyword} {node.name}({ast.unparse(node.args)}){returns}: ...{summary and f'  # {summary}'}"
    )
    return "\n".join(indent + line for line in lines)


def _value(node: ast.stmt) -> str:
    text = ast.unparse(node)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]} ..."


def _class(node: ast.ClassDef, words: set[str] | None, target: str | None) -> str:
    """Its fields, and the methods named in `words` (all, for None)."""
    bases = ", ".join(map(ast.unparse, node.bases))
    lines = [*(f"@{ast.unparse(decorator)}" for decorator in node.decorator_list)]
    lines.append(f"class {node.name}{bases and f'({bases})'}:")
    for member in node.body:
        if isinstance(member, ast.Assign | ast.AnnAssign):
            lines.append(f"    {_value(member)}")
        elif not isinstance(member, FunctionNode) or f"{node.name}.{member.name}" == target:
            continue
        elif member.name == "__init__":
            fields = [
                _value(child) for child in ast.walk(member) if isinstance(child, ast.Assign | ast.AnnAssign)
            ]
            lines.append(f"    def __init__({ast.unparse(member.args)}):")
            lines += [f"        {field}" for field in fields if field.startswith("self.")] or ["        ..."]
        elif words is None or member.name in words or "property" in map(ast.unparse, member.decorator_list):
            lines.append(_signature(member, "    "))
    return "\n".join(lines)


def _outline(node: ast.stmt, words: set[str] | None, target: str | None = None) -> str:
    if isinstance(node, FunctionNode):
        return "" if node.name == target else _signature(node)
    if isinstance(node, ast.ClassDef):
        return _class(node, words, target)
    return _value(node) if isinstance(node, ast.Assign | ast.AnnAssign | ast.Import | ast.ImportFrom) else ""


def _module(snapshot: Snapshot, path: str, level: int, name: str) -> list[ast.stmt]:
    """The statements of a module of the workspace, as `path` would import it."""
    parts = [*(path.split("/")[:-level] if level else ()), *filter(None, name.split("."))]
    endings = tuple(f"/{'/'.join(parts)}{ending}" for ending in (".py", "/__init__.py"))
    ends = ((file, end) for file in snapshot.python_files() for end in endings if f"/{file}".endswith(end))
    # In a package, a file such as json.py is not what `import json` means.
    files = [file for file, end in ends if level or not snapshot.has(f"{file[: -len(end)]}/__init__.py")]
    files = [file for file in files if not snapshot.disk.is_ignored(file)]
    try:
        tree = parse(snapshot.text(min(files, key=len))) if files else None
    except InputError:
        return []
    return tree.body if tree else []


def _imported(snapshot: Snapshot, path: str, node: ast.stmt, subject: str) -> Iterator[tuple[ast.stmt, str]]:
    """The definitions in other files that `subject` reaches through this import, each with any module to name."""
    if not isinstance(node, ast.Import | ast.ImportFrom):
        return
    level, package = (node.level, node.module or "") if isinstance(node, ast.ImportFrom) else (0, None)
    for name in (name for name in node.names if re.search(rf"\b{re.escape(imported_name(name))}\b", subject)):
        module = name.asname or name.name
        around = [] if package is None else _module(snapshot, path, level, package)
        if defined := [found for found in around if name.name in bound_by(found)]:
            yield from ((found, "") for found in defined)
        elif wanted := set(re.findall(rf"\b{re.escape(module)}\.(\w+)", subject)):
            body = _module(snapshot, path, level, f"{package or ''}.{name.name}")
            own = [found for found in body if not isinstance(found, ast.Import | ast.ImportFrom)]
            # A name that the module lacks may be any of those that it has.
            lacking = wanted.difference(*map(bound_by, body))
            yield from ((found, module) for found in own if lacking or wanted.intersection(bound_by(found)))


def outline(snapshot: Snapshot, target: Target, subject: str, budget: int, unwritten: bool) -> str:
    """At most `budget` characters. `subject` is the target's code and the request.

    For code that is `unwritten` there is no telling what it will call, so its other neighbours follow.
    """
    body = parse_start(plain_lines(snapshot.get(target.path) or "")).body
    words = set(re.findall(r"\w+", subject))
    owner = (target.name or "").partition(".")[0]
    methods = None if unwritten else words
    enclosing = [node for node in body if isinstance(node, ast.ClassDef) and node.name == owner]
    words |= {word for node in enclosing for word in re.findall(r"\w+", _class(node, words, target.name))}
    used = [node for node in body if words.intersection(bound_by(node))]
    said = "\n".join([subject, *words])
    foreign = dict(found for node in used for found in _imported(snapshot, target.path, node, said))
    nearest = sorted(body, key=lambda node: abs(node.lineno - target.start))
    others = [node for node in nearest if unwritten or isinstance(node, ast.Import | ast.ImportFrom)]
    shown: dict[ast.stmt, str] = {}
    for node in dict.fromkeys([*enclosing, *used, *foreign, *others]):
        versions = (_outline(node, methods, target.name), _outline(node, words, target.name))
        if text := next((text for text in versions if len(text) < budget), ""):
            if module := foreign.get(node):
                text = f"# {', '.join(f'{module}.{name}' for name in bound_by(node))}\n{text}"
            shown[node] = text
            budget -= len(text) + 1
    order = [*(node for node in body if isinstance(node, ast.Import | ast.ImportFrom)), *foreign, *body]
    return "\n".join(shown[node] for node in dict.fromkeys(order) if node in shown)
