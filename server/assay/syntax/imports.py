"""Adding the imports that new code needs, where an import sorter would put them."""

import ast
import sys
from collections.abc import Collection
from dataclasses import dataclass
from itertools import takewhile

from assay.syntax.layout import parse_start
from assay.syntax.names import free_names, imported_name, is_builtin, module_names
from assay.syntax.symbols import body_without_docstring, first_line

_ImportNode = ast.Import | ast.ImportFrom

# Small models use these without importing them, and one that continues a given signature cannot.
_WELL_KNOWN = {
    name: module
    for module, names in {
        "collections": "Counter OrderedDict defaultdict deque namedtuple",
        "collections.abc": "Callable Iterable Iterator Mapping Sequence",
        "dataclasses": "dataclass",
        "decimal": "Decimal ROUND_HALF_UP",
        "fractions": "Fraction",
        "functools": "lru_cache reduce",
        "itertools": "accumulate combinations groupby pairwise permutations zip_longest",
        "math": "ceil factorial floor gcd sqrt",
        "pathlib": "Path",
        "typing": "Any Dict List Optional Set Tuple Union",
    }.items()
    for name in names.split()
}


@dataclass(frozen=True)
class _ImportedName:
    module: str
    """With the dots of a relative import."""
    member: str | None = None
    alias: str | None = None

    def __str__(self) -> str:
        statement = f"from {self.module} import {self.member}" if self.member else f"import {self.module}"
        return f"{statement} as {self.alias}" if self.alias else statement


def _imports_in(node: _ImportNode) -> list[tuple[str, _ImportedName]]:
    if isinstance(node, ast.Import):
        return [(imported_name(name), _ImportedName(name.name, None, name.asname)) for name in node.names]
    module = "." * node.level + (node.module or "")
    return [(imported_name(name), _ImportedName(module, name.name, name.asname)) for name in node.names]


def _section(module: str) -> int:
    if module == "__future__":
        return 0
    return 3 if module.startswith(".") else 1 if module.partition(".")[0] in sys.stdlib_module_names else 2


def _order(item: _ImportedName) -> tuple[int, bool, str]:
    return _section(item.module), item.member is not None, item.module.lower()


def _member_order(member: str) -> tuple[bool, bool, str]:
    name = member.partition(" ")[0]
    return not (name.isupper() and len(name) > 1), not name[0].isupper(), name.lower()


def _joined(lines: list[str], node: _ImportNode, item: _ImportedName) -> list[str] | None:
    """Add a member to a `from` import of the same module."""
    first = _imports_in(node)[0][1]
    if (
        not item.member
        or item.alias
        or first.alias
        or first.module != item.module
        or first.member in (None, "*")
    ):
        return None
    start, end = node.lineno - 1, node.end_lineno or node.lineno
    members = [ast.unparse(name) for name in node.names]
    place = sum(_member_order(member) < _member_order(item.member) for member in members)
    if lines[start] == ast.unparse(node):
        members.insert(place, item.member)
        return [*lines[:start], f"from {item.module} import {', '.join(members)}", *lines[end:]]
    if [line.strip() for line in lines[start + 1 : end - 1]] == [f"{member}," for member in members]:
        row = start + 1 + place
        return [*lines[:row], lines[start + 1].replace(members[0], item.member), *lines[row:]]
    return None


def _as_first(lines: list[str], tree: ast.Module, item: _ImportedName) -> list[str]:
    body = body_without_docstring(tree)
    if len(body) < len(tree.body):
        row = tree.body[0].end_lineno or 0
    else:
        row = len(list(takewhile(lambda line: line.startswith("#"), lines)))
        # Comments that touch the first statement are about it, unless they must open the file.
        if lines[row:] and lines[row].strip():
            row = len(list(takewhile(lambda line: line.startswith("#!") or "coding" in line, lines[:row])))
    rest = lines[row + len(list(takewhile(lambda line: not line.strip(), lines[row:]))) :]
    simple = body and not hasattr(body[0], "decorator_list")
    above = [*lines[:row], ""] if row else []
    blanks = [""] if simple else ["", ""]
    return [*above, str(item), *blanks, *rest]


def _add(lines: list[str], item: _ImportedName) -> list[str]:
    tree = parse_start(lines)
    opening = takewhile(lambda node: isinstance(node, _ImportNode), body_without_docstring(tree))
    present = [(node, _imports_in(node)[0][1]) for node in opening if isinstance(node, _ImportNode)]
    if not present:
        return _as_first(lines, tree, item)
    for node, _ in present:
        if joined := _joined(lines, node, item):
            return joined
    package, section = item.module.partition(".")[0], _section(item.module)
    peers = [pair for pair in present if _section(pair[1].module) == section]
    if section == 2:
        peers = [pair for pair in peers if pair[1].module.partition(".")[0] == package] or peers
    gap = [] if peers else [""]
    if earlier := [node for node, other in peers or present if _order(other) <= _order(item)]:
        row = earlier[-1].end_lineno or 0
        return [*lines[:row], *gap, str(item), *lines[row:]]
    row = first_line((peers or present)[0][0]) - 1
    return [*lines[:row], str(item), *gap, *lines[row:]]


def with_imports(
    lines: list[str], code: list[ast.stmt], offered: list[ast.stmt], known: Collection[str] = ()
) -> list[str]:
    """`lines`, with an import for each name that `code` uses and they lack. `offered` is the reply.

    The `known` names are bound above these lines.
    """
    offers = [pair for node in offered if isinstance(node, _ImportNode) for pair in _imports_in(node)]
    missing = {name for node in code for name in free_names(node)} - module_names(lines) - set(known)
    dotted = {
        ast.unparse(child.value)
        for node in code
        for child in ast.walk(node)
        if isinstance(child, ast.Attribute)
    }
    # A star import may already supply any name, so nothing is guessed beside one.
    guess = not any(line.startswith("from ") and "import *" in line for line in lines)
    needed = {item for name, item in dict(offers).items() if name in missing}
    for name in missing - {name for name, _ in offers} if guess else ():
        if name in _WELL_KNOWN:
            needed.add(_ImportedName(_WELL_KNOWN[name], name))
        elif name in sys.stdlib_module_names and name in dotted and not is_builtin(name):
            needed.add(_ImportedName(name))
    # `import os` does not bring every `os.x` with it.
    needed |= {item for _, item in offers if not item.member and "." in item.module and item.module in dotted}
    nodes = ast.walk(parse_start(lines)) if needed else ()
    present = {item for node in nodes if isinstance(node, _ImportNode) for _, item in _imports_in(node)}
    for item in sorted(needed - present, key=str):
        lines = _add(lines, item)
    return lines
