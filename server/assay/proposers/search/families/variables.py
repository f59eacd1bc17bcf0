"""The wrong variable, attribute or expression."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations

from assay.core.text import TextEdit
from assay.proposers.search.edit import SmallEdit, edit
from assay.proposers.search.scope import COLLECTIONS, SEQUENCES, Kinds, NamesInScope, alike, is_only, names_in
from assay.syntax import precedence
from assay.syntax.mutation import is_value, number

_MOST_CONSTANTS = 12
_MOST_BORROWED = 16


def _mismatch(these: Kinds, those: Kinds) -> float:
    return 0.0 if these & those else 0.3 if alike(these, those) else 1.0


def names(scope: NamesInScope) -> Iterator[SmallEdit]:
    site = scope.site
    constants = sorted(scope.constants, key=lambda name: name not in site.source)[:_MOST_CONSTANTS]
    for node in site.nodes:
        if (
            not isinstance(node, ast.Name)
            or site.parents[node] is site.root
            and not isinstance(node.ctx, ast.Load)
        ):
            continue
        if node is getattr(site.parents[node], "func", None) and node.id not in scope.locals:
            continue
        stored, known = isinstance(node.ctx, ast.Store), node.id in scope.locals or node.id in scope.constants
        if stored and not isinstance(site.parents[node], ast.Assign | ast.AugAssign) or node.id == "self":
            continue
        for name in (*scope.values(node), *(() if stored else constants)):
            if name != node.id:
                cost = 1.7 + _mismatch(scope.kind(node), scope.held(name))
                if not known:
                    cost += 0.8
                if (name in scope.locals) != (node.id in scope.locals) and not name.endswith(f".{node.id}"):
                    cost += 0.4
                yield edit("variable", cost, node, TextEdit(*site.span(node), name))


def attributes(scope: NamesInScope) -> Iterator[SmallEdit]:
    site = scope.site
    for node in site.nodes:
        if isinstance(node, ast.Attribute):
            owner, end = ast.unparse(node.value), site.span(node)[1]
            for name in scope.attributes(owner):
                cost = 1.9 + _mismatch(scope.kind(node), scope.held(f"{owner}.{name}"))
                if name != node.attr:
                    yield edit("attribute", cost, node, TextEdit(end - len(node.attr), end, name))
            if node is not getattr(site.parents[node], "func", None):
                yield edit("attribute", 2.6, node, site.move(node.value, node))
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load) and "object" in scope.kind(node):
            for name in scope.attributes(node.id) if is_value(site, node) else ():
                yield edit("attribute", 2.9, node, site.put(node, f"{node.id}.{name}"))


def exchanges(scope: NamesInScope) -> Iterator[SmallEdit]:
    """Two variables mixed up in a statement, or one mistaken for another all through it."""
    site = scope.site
    uses: defaultdict[ast.stmt, defaultdict[str, list[ast.Name]]] = defaultdict(lambda: defaultdict(list))
    for node in site.nodes:
        if isinstance(node, ast.Name) and node.id in scope.locals and node.id != "self":
            uses[site.statement(node)][node.id].append(node)

    def renamed(nodes: list[ast.Name], name: str) -> list[TextEdit]:
        return [TextEdit(*site.span(node), name) for node in nodes]

    for statement, found in uses.items():
        for one, other in combinations(found, 2):
            if alike(scope.held(one), scope.held(other)):
                yield edit(
                    "swapped", 2.3, statement, *renamed(found[one], other), *renamed(found[other], one)
                )
        for old, nodes in found.items():
            for new in scope.variables(nodes[0]) if len(nodes) > 1 else ():
                if new != old and alike(scope.held(old), scope.held(new)):
                    yield edit("variable", 2.5, statement, *renamed(nodes, new))


def stand_ins(scope: NamesInScope) -> Iterator[SmallEdit]:
    """A variable where a literal or a whole expression stands, and the reverse."""
    site = scope.site
    for node in site.expressions:
        if not is_value(site, node) or number(site.parents[node]) is not None:
            continue
        kind = scope.kind(node)
        if isinstance(node, ast.Name | ast.Attribute):
            for new in (
                ("0", "1", "2", "-1") if "int" in kind else ("True", "False") if "bool" in kind else ()
            ):
                yield edit("constant", 3.3, node, site.put(node, new))
        if not isinstance(node, ast.Name):
            literal = isinstance(node, ast.Constant) or number(node) is not None
            for name in scope.values(node):
                if alike(kind, scope.held(name)):
                    yield edit("variable", 2.6 if literal else 3.2, node, site.put(node, name))


def _borrowable(scope: NamesInScope) -> list[ast.expr]:
    site = scope.site
    wanted = (ast.Call, ast.Subscript, ast.BinOp, ast.Attribute)
    found = {site.written(n): n for n in site.expressions if isinstance(n, wanted) and is_value(site, n)}
    short = sorted((text for text in found if len(text) < 32 and "\n" not in text), key=len)
    return [found[text] for text in short[:_MOST_BORROWED]]


def expressions(scope: NamesInScope) -> Iterator[SmallEdit]:
    """An expression that the function has elsewhere, or a length or an item, where something else stands."""
    site, borrowable = scope.site, [(node, names_in(node) & scope.locals) for node in _borrowable(scope)]
    for node in site.expressions:
        if not is_value(site, node) or number(site.parents[node]) is not None or len(site.written(node)) > 32:
            continue
        kind, visible = scope.kind(node), scope.variables(node)
        extra = 0 if isinstance(node, ast.Name) else 0.5
        for other, needs in borrowable:
            if alike(kind, scope.kind(other)) and needs <= set(visible) and other not in site.ancestors(node):
                yield edit("expression", 3.6 + extra, node, site.move(other, node))
        for name in scope.values(node):
            held = scope.held(name)
            if held & COLLECTIONS and scope.may_be(node, {"int", "float"}):
                yield edit("expression", 3.6 + extra, node, site.put(node, f"len({name})"))
                yield edit(
                    "expression", 4.2 + extra, node, site.put(node, f"len({name}) - 1", precedence.SUM)
                )
            if held & SEQUENCES and alike(kind, scope.held(f"{name}[]") or held & {"str"}):
                for index in ("0", "-1", *(other for other in visible if is_only(scope.held(other), "int"))):
                    yield edit("expression", 3.9 + extra, node, site.put(node, f"{name}[{index}]"))
            if held & {"int", "float"} and scope.may_be(node, {"int", "float"}):
                yield edit("expression", 3.9 + extra, node, site.put(node, f"-{name}", precedence.SIGN))
