"""What counts against an edit that passes the tests: code that nobody would write, and code that no test runs."""

import ast
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from assay.proposers.search.patch import Patch
from assay.proposers.search.screening import Screened
from assay.syntax.mutation import number
from assay.syntax.site import Site
from assay.syntax.statement_diff import own_lines
from assay.syntax.symbols import FunctionNode, body_without_docstring, parse_strictly

_COSTS = {
    "idle": 2.5,
    "repeat": 1.5,
    "unreachable": 2.5,
    "unused variable": 1.2,
    "unused parameter": 2.0,
    "unused item": 0.6,
}
_MISSED_EXAMPLE = 1.5
_NOT_RUN = 1.0
_REMOVES_AN_ODDITY = 0.3


def _tree(site: Site, source: str) -> ast.AST:
    """The tree of the site's `source`, with the line numbers of the file."""
    if source[0] in " \t":  # A method is indented, so it parses only inside a block.
        return parse_strictly("\n" * (site.first - 2) + "if 1:\n" + source)
    return parse_strictly("\n" * (site.first - 1) + source)


def _is_idle_arithmetic(left: ast.expr, op: ast.operator, right: ast.expr) -> bool:
    """As in `2 + 3`, `x + 0` or `x * 1`."""
    if number(left) is not None and number(right) is not None:
        return True
    if isinstance(op, ast.BitAnd | ast.BitOr | ast.BitXor | ast.LShift | ast.RShift):
        return False
    return number(right) == (0 if isinstance(op, ast.Add | ast.Sub) else 1)


def _is_idle(node: ast.AST) -> bool:
    """Whether the node compares a thing with itself, says one thing twice, or does nothing."""
    match node:
        case ast.Compare(left, _, [right]):
            return ast.dump(left) == ast.dump(right) or all(
                isinstance(n, ast.Constant) for n in (left, right)
            )
        case ast.BinOp(left, ast.Sub() | ast.Div() | ast.FloorDiv() | ast.Mod(), right) if ast.dump(
            left
        ) == ast.dump(right):
            return True
        case ast.BinOp(left, op, right) | ast.AugAssign(left, op, right):
            return _is_idle_arithmetic(left, op, right)
        case ast.BoolOp(_, items) | ast.Set(items) | ast.Call(ast.Name("min" | "max"), items):
            return len(set(map(ast.dump, items))) < len(items)
        case ast.Call(ast.Name("range"), [start, _]):
            return (number(start) or 0) < 0
        case ast.IfExp(test, left, right):
            return ast.dump(left) == ast.dump(right) or isinstance(test, ast.Constant)
        case ast.Assign([target], value):
            return ast.unparse(target) == ast.unparse(value)
        case ast.If(test):
            return isinstance(test, ast.Constant)
        case ast.Expr(ast.Call(ast.Attribute(ast.Call(ast.Name("sorted" | "list" | "set" | "dict"))))):
            return True  # It changes a copy, and throws that away.
        case ast.Expr(value):
            return isinstance(value, ast.Name | ast.Attribute | ast.BinOp | ast.Compare | ast.Subscript)
        case _:
            return False


def _repeats_itself(node: ast.AST) -> bool:
    """As in `x + x` or `f(a, a)`: possible, but more often the mark of a wrong variable."""
    match node:
        case ast.BinOp(left, ast.Add(), right):
            return ast.dump(left) == ast.dump(right)
        case ast.Tuple(items) | ast.List(items) | ast.Call(_, items):
            told = [ast.dump(item) for item in items if len(items) > 3 or not isinstance(item, ast.Constant)]
            return len(set(told)) < len(told)
        case _:
            return False


def _oddities(tree: ast.AST) -> Iterator[str]:
    nodes = list(ast.walk(tree))
    read = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
    looped = {
        n for loop in nodes if isinstance(loop, ast.For | ast.comprehension) for n in ast.walk(loop.target)
    }
    unused: dict[str, str] = {}
    for node in nodes:
        if _is_idle(node):
            yield "idle"
        elif _repeats_itself(node):
            yield "repeat"
        if isinstance(node, ast.arg) and node.arg not in read and node.arg not in ("self", "cls"):
            unused[node.arg] = "unused parameter"
        elif isinstance(node, ast.Name) and node.id not in read:
            unused.setdefault(node.id, "unused item" if node in looped else "unused variable")
        if isinstance(node, ast.stmt):
            for before, _ in (
                pair for field in ("body", "orelse") for pair in pairwise(getattr(node, field, []))
            ):
                if isinstance(before, ast.Return | ast.Raise | ast.Break | ast.Continue):
                    yield "unreachable"
    yield from unused.values()


def _not_run(tree: ast.AST, outcome: Screened) -> list[ast.AST]:
    function = next((node for node in ast.walk(tree) if isinstance(node, FunctionNode)), None)
    if outcome.lines is None or not function:
        return []
    ran = set(outcome.lines)
    statements = (node for top in body_without_docstring(function) for node in ast.walk(top))
    acting = (ast.Return, ast.Assign, ast.AugAssign, ast.Raise, ast.Break, ast.Continue, ast.Expr)
    return [node for node in statements if isinstance(node, acting) and ran.isdisjoint(own_lines(node))]


class PassingEdit:
    """An edit that passes the tests, with its cost once what it does to the code is counted."""

    def __init__(self, patch: Patch, outcome: Screened) -> None:
        self.patch, self.misses = patch, outcome.misses
        trees = {site: _tree(site, site.edited(changes)) for site, changes in patch.changes.items()}
        gained, lost = Counter[str](), Counter[str]()
        for site, tree in trees.items():
            before, after = Counter(_oddities(_tree(site, site.source))), Counter(_oddities(tree))
            gained, lost = gained + (after - before), lost + (before - after)
        self.cost = patch.cost + sum(_COSTS[oddity] * count for oddity, count in gained.items())
        self.cost += _MISSED_EXAMPLE * min(outcome.misses, 2)
        if lost:
            self.cost -= _REMOVES_AN_ODDITY
        idle = _not_run(next(iter(trees.values())), outcome)
        self.not_run = len(idle)
        self.site = next(iter(trees))
        removes = any(edit.family.startswith(("surplus", "undo")) for _, edit in patch.parts)
        guarded = {ast.dump(edit.node) for _, edit in patch.parts if edit.family == "guard"}
        shut_out = any(ast.dump(node) in guarded for node in idle)
        self.deletes_behaviour = shut_out or (removes and "unused parameter" in gained)
        """The edit passes by no longer looking at one of its arguments, or by a guard that no test gets past."""


def costs(passing: list[PassingEdit]) -> dict[Patch, float]:
    """Cheapest first. Statements that no test runs count only against an edit that has more than its rivals."""
    least: dict[Site, int] = {}
    for edit in passing:
        least[edit.site] = min(edit.not_run, least.get(edit.site, edit.not_run))
    found = {edit.patch: edit.cost + _NOT_RUN * min(edit.not_run - least[edit.site], 2) for edit in passing}
    return dict(sorted(found.items(), key=lambda item: item[1]))
