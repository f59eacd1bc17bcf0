"""A statement that is surplus, missing, misplaced or of the wrong kind."""

import ast
from collections.abc import Iterator
from itertools import pairwise

from assay.core.text import TextEdit, split_lines
from assay.proposers.search.edit import SmallEdit, edit
from assay.proposers.search.scope import NamesInScope, alike, names_in
from assay.syntax.site import Site, insertion
from assay.syntax.symbols import FunctionNode

_ENDS = (ast.Return, ast.Raise, ast.Break, ast.Continue)
_SIMPLE = (ast.Assign, ast.AugAssign, ast.Expr)


def _rows(site: Site, first: ast.stmt, last: ast.stmt | None = None, indent: str | None = None) -> list[str]:
    """The lines of some statements, moved to another indentation."""
    start, end = site.rows(first, last)
    old = site.indent(first) or ""
    lines = (line.rstrip("\r\n") for line in split_lines(site.text[start:end]))
    return [line if indent is None or not line.strip() else indent + line.removeprefix(old) for line in lines]


def keywords(scope: NamesInScope) -> Iterator[SmallEdit]:
    site = scope.site

    def reworded(node: ast.stmt, old: str, new: str, cost: float) -> SmallEdit:
        start = site.span(node)[0]
        return edit("keyword", cost, node, TextEdit(start, start + len(old), new))

    for node in site.nodes:
        if isinstance(node, ast.Break | ast.Continue):
            old = site.written(node)
            yield reworded(node, old, "continue" if old == "break" else "break", 1.5)
        elif isinstance(node, ast.While):
            yield reworded(node, "while", "if", 2.5)
        elif isinstance(node, ast.If) and site.is_elif(node):
            yield reworded(node, "elif", "if", 2.2)
        elif isinstance(node, ast.If) and not node.orelse:
            yield reworded(node, "if", "while", 2.3)
        elif isinstance(node, ast.Return) and any(
            isinstance(a, ast.For | ast.While) for a in site.ancestors(node)
        ):
            yield from (reworded(node, site.written(node), new, 3.0) for new in ("continue", "break"))
    for before, node in (pair for block in site.blocks for pair in pairwise(block)):
        if isinstance(before, ast.If) and isinstance(node, ast.If):
            yield reworded(node, "if", "elif", 2.2)


def results(scope: NamesInScope) -> Iterator[SmallEdit]:
    """A result that is worked out and then dropped."""
    site = scope.site
    for block in site.blocks:
        for node in block:
            if not isinstance(node, ast.Expr) or isinstance(
                node.value, ast.Yield | ast.YieldFrom | ast.Constant
            ):
                continue
            start = site.span(node)[0]
            if node is block[-1]:
                yield edit("missing return", 1.4, node, TextEdit(start, start, "return "))
            used = (site.written(n) for n in ast.walk(node.value) if isinstance(n, ast.Name | ast.Attribute))
            for name in set(used) & set(scope.values(node)):
                yield edit("dropped result", 1.8, node, TextEdit(start, start, f"{name} = "))
        last, owner = block[-1], site.parents[block[0]]
        if isinstance(owner, FunctionNode) and not isinstance(last, _ENDS) and (indent := site.indent(last)):
            end = site.rows(last)[1]
            for value in (*scope.values(last), "True", "False", "-1", "self"):
                yield edit("missing return", 2.2, block[0], site.lines(end, end, [f"{indent}return {value}"]))
        if (
            isinstance(last, ast.Return)
            and isinstance(last.value, ast.Call)
            and "Error(" in site.written(last)
        ):
            yield edit("keyword", 1.4, last, TextEdit(site.span(last)[0], site.span(last.value)[0], "raise "))


def surplus(scope: NamesInScope) -> Iterator[SmallEdit]:
    site = scope.site
    for block in site.blocks:
        for node in block:
            indent, rows = site.indent(node), site.rows(node)
            if indent is None or isinstance(node, FunctionNode):
                continue
            if len(block) > 1 and isinstance(node, (*_SIMPLE, *_ENDS, ast.If, ast.For)):
                cost = 2.5 if not isinstance(node, ast.If | ast.For) else 3.1
                yield edit("surplus statement", cost, node, TextEdit(*rows, ""))
            if not isinstance(node, ast.If) or site.indent(node.body[0]) is None:
                continue
            if not node.orelse:
                body = _rows(site, node.body[0], node.body[-1], indent)
                yield edit("surplus condition", 3.0, node, site.lines(*rows, body))
            else:
                start = site.rows(node.body[-1])[1]
                yield edit("surplus statement", 3.3, node, TextEdit(start, rows[1], ""))


def surplus_runs(scope: NamesInScope) -> Iterator[SmallEdit]:
    """Two or three assignments in a row."""
    site = scope.site
    for block in site.blocks:
        for size in (2, 3):
            for run in (block[at : at + size] for at in range(len(block) - size + 1) if len(block) > size):
                if all(isinstance(n, ast.Assign | ast.AugAssign) and site.indent(n) is not None for n in run):
                    yield edit(
                        "surplus statement",
                        2.3 + 0.4 * size,
                        run[0],
                        TextEdit(*site.rows(run[0], run[-1]), ""),
                    )


def misplaced(scope: NamesInScope) -> Iterator[SmallEdit]:
    site = scope.site
    for block in site.blocks:
        if any(site.indent(node) is None for node in block):
            continue
        indent = site.indent(block[0])
        for one, other in pairwise(block):
            both = site.rows(one, other)
            gap = [
                line.rstrip("\r\n")
                for line in split_lines(site.text[site.rows(one)[1] : site.rows(other)[0]])
            ]
            if not isinstance(other, _ENDS):
                yield edit(
                    "order", 2.7, one, site.lines(*both, [*_rows(site, other), *gap, *_rows(site, one)])
                )
            inner = _last_block(one)
            if inner and (deeper := site.indent(inner[-1])) and not isinstance(other, FunctionNode):
                yield edit(
                    "indentation", 2.6, other, site.lines(*site.rows(other), _rows(site, other, None, deeper))
                )
            is_loop = isinstance(other, ast.For | ast.While)
            if is_loop and isinstance(one, ast.Assign) and (deeper := site.indent(other.body[0])):
                at = site.rows(other.body[0])[0]
                moved = site.lines(at, at, _rows(site, one, None, deeper))
                yield edit("indentation", 3.0, one, TextEdit(*site.rows(one), ""), moved)
        for node in block:
            yield from _lifted(site, node, indent)


def _last_block(node: ast.stmt) -> list[ast.stmt]:
    if not isinstance(node, ast.If | ast.For | ast.While | ast.With):
        return []
    return getattr(node, "orelse", None) or node.body


def _lifted(site: Site, node: ast.stmt, indent: str | None) -> Iterator[SmallEdit]:
    inner = _last_block(node)
    if len(inner) < 2 or site.indent(inner[-1]) is None or site.indent(inner[0]) is None:
        return
    yield edit(
        "indentation", 2.2, inner[-1], site.lines(*site.rows(inner[-1]), _rows(site, inner[-1], None, indent))
    )
    if isinstance(node, ast.For | ast.While) and isinstance(inner[0], ast.Assign):
        at = site.rows(node)[0]
        moved = site.lines(at, at, _rows(site, inner[0], None, indent))
        yield edit("indentation", 2.8, inner[0], moved, TextEdit(*site.rows(inner[0]), ""))


def branches(scope: NamesInScope) -> Iterator[SmallEdit]:
    """Two cases that are tested in the wrong order."""
    site = scope.site
    for node in site.nodes:
        after = node.orelse[0] if isinstance(node, ast.If) and node.orelse else None
        if isinstance(node, ast.If) and isinstance(after, ast.If) and site.is_elif(after):
            spans = [(site.bracketed(n.test)[0], site.span(n.body[-1])[1]) for n in (node, after)]
            texts = [site.text[start:end] for start, end in spans]
            yield edit("order", 2.6, node, TextEdit(*spans[0], texts[1]), TextEdit(*spans[1], texts[0]))


def _updates(scope: NamesInScope, node: ast.stmt) -> dict[str, float]:
    """The statements that could be missing beside `node`, each with its cost."""
    site, names = scope.site, scope.values(node)[:10]
    loops = [a for a in site.ancestors(node) if isinstance(a, ast.For | ast.While)]
    # A variable that a `while` tests is the likeliest to lack its update.
    steering = {name for loop in loops if isinstance(loop, ast.While) for name in names_in(loop.test)}
    found = {"break": 3.7, "continue": 4.0} if loops else {}
    for name in names:
        held, ease = scope.held(name), 0.5 if name in steering else 0
        if "int" in held:
            found |= {f"{name} += 1": 4.1 - ease, f"{name} -= 1": 4.1 - ease, f"{name} = 0": 4.3}
        if "bool" in held:
            found |= {f"{name} = True": 4.0, f"{name} = False": 4.0, f"{name} = not {name}": 4.2}
        if "list" in held:
            found |= {f"{name}.{call}": 4.3 for call in ("sort()", "pop()", "reverse()")} | {
                f"{name} = []": 4.4
            }
        for other in (other for other in names if other != name):
            if alike(held, scope.held(other)):
                found[f"{name} = {other}"] = 4.3 - ease
            if held & scope.held(other) & {"int", "float", "str"}:
                found[f"{name} += {other}"] = 4.5
            if held & {"list", "set"} and alike(scope.held(f"{name}[]"), scope.held(other)):
                found[f"{name}.{'add' if 'set' in held else 'append'}({other})"] = 4.1
    for other in site.nodes:
        if isinstance(other, _SIMPLE) and other is not node and other.lineno == other.end_lineno:
            found[site.written(other)] = 4.0
    return found


def missing(scope: NamesInScope) -> Iterator[SmallEdit]:
    site = scope.site
    for block in site.blocks:
        for index, node in enumerate(block):
            if (indent := site.indent(node)) is None:
                continue
            start, end = site.rows(node)
            places = [start] if index == 0 else []
            if not isinstance(node, _ENDS):
                places.append(end)
            for text, cost in _updates(scope, node).items():
                for at in places:
                    last = node is block[-1] and at == end
                    if last or text not in ("break", "continue"):
                        yield edit(
                            "missing statement",
                            cost if last else cost + 0.2,
                            node,
                            site.lines(at, at, [indent + text]),
                        )


def shared_defaults(scope: NamesInScope) -> Iterator[SmallEdit]:
    """A default list, set or dictionary, which every call shares."""
    site, root = scope.site, scope.site.root
    if (
        not isinstance(root, FunctionNode)
        or not site.blocks
        or not (indent := site.indent(site.blocks[0][0]))
    ):
        return
    first = site.blocks[0][0]
    for parameter, default in zip(reversed(root.args.args), reversed(root.args.defaults), strict=False):
        if site.written(default) in ("[]", "{}", "set()", "list()", "dict()"):
            name, at = parameter.arg, site.rows(first)[0]
            fresh = [f"{indent}if {name} is None:", f"{indent}{site.step}{name} = {site.written(default)}"]
            changes = [TextEdit(*site.span(default), "None"), site.lines(at, at, fresh)]
            if parameter.annotation:
                changes.append(insertion(site.span(parameter.annotation)[1], " | None"))
            yield edit("shared default", 1.5, first, *changes)
