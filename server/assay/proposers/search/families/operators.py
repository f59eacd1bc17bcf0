"""The wrong operator, operands in the wrong order or grouping, and a surplus or missing one."""

import ast
from collections.abc import Iterator
from itertools import combinations, pairwise

from assay.core.text import TextEdit
from assay.proposers.search.edit import SmallEdit, edit
from assay.proposers.search.scope import NUMBERS, NamesInScope, is_only
from assay.syntax import precedence
from assay.syntax.mutation import confused_with, is_condition, is_value, negate, operators_of
from assay.syntax.precedence import BINARY
from assay.syntax.site import Site

_ORDERING = ("<", "<=", ">", ">=", "==", "!=")
_ARITHMETIC = ("+", "-", "*", "/", "//", "%", "**")
_BITWISE = ("&", "|", "^", "<<", ">>")
_CONFUSION = (1.0, 1.2, 1.5, 2.8)
_BINDING = dict(BINARY.values())


def _others(old: str, group: tuple[str, ...], cost: float) -> dict[str, float]:
    near = {new: _CONFUSION[rank] for new, rank in confused_with(old).items()}
    return {new: cost for new in group if new != old and old in group} | near


def comparisons(scope: NamesInScope) -> Iterator[SmallEdit]:
    site = scope.site
    for node in site.nodes:
        if isinstance(node, ast.Compare):
            for old, left, right in operators_of(node):
                singleton = is_only(scope.kind(right), "none")
                for new, cost in _others(old, _ORDERING, 1.8).items():
                    if new.startswith("is") == singleton or (old.startswith("is") and not singleton):
                        yield edit("comparison", cost, node, site.token(left, right, new))
        elif isinstance(node, ast.BoolOp):
            new = "and" if isinstance(node.op, ast.Or) else "or"
            tokens = [site.token(left, right, new) for left, right in pairwise(node.values)]
            yield edit("operator", 1.2, node, *tokens)
            yield from (edit("operator", 2.0, node, token) for token in tokens)


def _arithmetic(old: str, right: ast.expr) -> dict[str, float]:
    near = _others(old, _BITWISE if old in _BITWISE else _ARITHMETIC, 1.9)
    # Dropping the operand says the same as `* 1`, as a person would.
    idle = {"1": ("*", "/", "**"), "0": ("+", "-")}.get(ast.unparse(right), ())
    others = _others(old, _ARITHMETIC + _BITWISE[:3], 3.2) | near
    return {new: cost for new, cost in others.items() if new not in idle}


def operators(scope: NamesInScope) -> Iterator[SmallEdit]:
    site = scope.site
    for node in site.nodes:
        match node:
            case ast.BinOp(left, op, right):
                old, binding = BINARY[type(op)]
                for new, cost in _arithmetic(old, right).items():
                    yield edit("operator", cost, node, site.token(left, right, new))
                    if (tighter := _BINDING[new]) != binding:
                        grouped = f"{site.operand(left, tighter)} {new} {site.operand(right, tighter + 1)}"
                        yield edit("operator", cost + 0.6, node, site.put(node, grouped, tighter))
            case ast.AugAssign(target, op, value):
                for new, cost in {**_arithmetic(BINARY[type(op)][0], value), "": 2.0}.items():
                    yield edit("operator", cost, node, site.token(target, value, f"{new}="))
            case ast.Assign([ast.Name() | ast.Attribute() | ast.Subscript() as target], value) if (
                node is not site.root
            ):
                for new, cost in (("+=", 2.0), ("-=", 2.8), ("*=", 2.8), ("|=", 3.2)):
                    yield edit("operator", cost, node, site.token(target, value, new))
            case ast.Expr(ast.Compare(left, [ast.Eq()], [right])):
                yield edit("operator", 1.0, node, site.token(left, right, "="))
            case _:
                pass


def _exchanged(site: Site, one: ast.expr, other: ast.expr) -> tuple[TextEdit, TextEdit]:
    return site.move(one, other), site.move(other, one)


def order(scope: NamesInScope) -> Iterator[SmallEdit]:
    site = scope.site
    for node in site.nodes:
        items: list[ast.expr] = []
        match node:
            case ast.BinOp(left, op, right):
                commutes = isinstance(op, ast.Mult | ast.BitAnd | ast.BitXor)
                items = (
                    []
                    if commutes or (isinstance(op, ast.Add) and scope.kind(node) & NUMBERS)
                    else [left, right]
                )
            case ast.Compare(left, [ast.In() | ast.NotIn()], [right]) | ast.IfExp(_, left, right):
                items = [left, right]
            case ast.DictComp(left, right) | ast.Slice(ast.expr() as left, ast.expr() as right):
                items = [left, right]
            case ast.Subscript(ast.Subscript(_, left), right):
                items = [left, right]
            case ast.Call(_, arguments, keywords):
                items = [*arguments, *(keyword.value for keyword in keywords if keyword.arg)]
                if isinstance(node.func, ast.Attribute) and len(arguments) == 1:
                    yield edit("swapped", 2.8, node, *_exchanged(site, node.func.value, arguments[0]))
            case ast.Tuple(elements) | ast.List(elements) | ast.BoolOp(_, elements):
                items = elements
            case _:
                pass
        for one, other in combinations(items, 2) if len(items) <= 5 else pairwise(items[:40]):
            yield edit("swapped", 1.6, node, *_exchanged(site, one, other))


def grouping(scope: NamesInScope) -> Iterator[SmallEdit]:
    site = scope.site
    for node in site.expressions:
        parent, span, outer = site.parents[node], site.span(node), site.bracketed(node)
        if not isinstance(parent, ast.BinOp | ast.BoolOp | ast.UnaryOp):
            continue
        if outer != span and precedence.of(node) < precedence.needed(node, parent):
            yield edit("parentheses", 2.2, node, TextEdit(*outer, site.written(node)))
        if outer == span and isinstance(node, ast.BinOp | ast.BoolOp) and type(node) is type(parent):
            # `a + b * c` was meant as `(a + b) * c`: take in the nearest operand of the tighter part.
            inner, around = _operands(node), _operands(parent)
            at = around.index(node)
            spans = [(around[at - 1], inner[0])] if at > 0 else []
            spans += [(inner[-1], after) for after in around[at + 1 : at + 2]]
            for first, last in spans:
                start, end = site.bracketed(first)[0], site.bracketed(last)[1]
                yield edit("parentheses", 2.0, node, TextEdit(start, end, f"({site.text[start:end]})"))


def _operands(node: ast.AST) -> list[ast.expr]:
    return [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]


def surplus(scope: NamesInScope) -> Iterator[SmallEdit]:
    site = scope.site
    for node in site.expressions:
        match node:
            case ast.UnaryOp(_, kept):
                yield edit("surplus operator", 1.5, node, site.move(kept, node))
            case ast.BinOp(left, _, right) | ast.BoolOp(_, [left, right]):
                for kept, lost in ((left, right), (right, left)):
                    if isinstance(lost, ast.Constant):
                        cost = 1.4
                    elif isinstance(kept, ast.Constant):
                        cost = 3.2
                    else:
                        cost = 1.8
                    yield edit(
                        "surplus operand", cost + 0.2 if kept is right else cost, node, site.move(kept, node)
                    )
            case ast.BoolOp(_, items) | ast.Tuple(items) | ast.List(items) | ast.Set(items) if len(items) > 1:
                for index in range(min(len(items), 40)):
                    yield edit("surplus operand", 2.0, node, site.without(items, index))
            case ast.IfExp(_, body, orelse):
                yield from (
                    edit("surplus condition", 2.8, node, site.move(kept, node)) for kept in (body, orelse)
                )
            case ast.Subscript(kept):
                yield edit("surplus subscript", 2.2, node, site.move(kept, node))
            case _:
                pass


def surplus_in_chains(scope: NamesInScope) -> Iterator[SmallEdit]:
    """An operand with the operator after it, as from `a ** 2 * b` to `a ** b`, which no subtree gives."""
    site = scope.site
    for node in site.expressions:
        if isinstance(node, ast.BinOp):
            left, right = node.left, node.right
            by_one = ast.unparse(right) == "1" and isinstance(getattr(left, "op", None), ast.Mult | ast.Div)
            if isinstance(left, ast.BinOp) and site.bracketed(left) == site.span(left) and not by_one:
                yield edit("surplus operand", 2.4, node, site.without([left.right, right], 0))
            if isinstance(right, ast.BinOp) and site.bracketed(right) == site.span(right):
                yield edit("surplus operand", 2.4, node, site.without([left, right.left], 1))


def signs(scope: NamesInScope) -> Iterator[SmallEdit]:
    site = scope.site
    for node in site.expressions:
        parent = site.parents[node]
        if isinstance(node, ast.UnaryOp | ast.Constant) or isinstance(parent, ast.UnaryOp | ast.Expr):
            continue
        if is_condition(site, node) or is_only(scope.kind(node), "bool"):
            if not (isinstance(node, ast.Compare) and len(node.ops) == 1):
                yield edit("missing not", 1.8, node, negate(site, node))
        elif is_value(site, node) and scope.may_be(node, NUMBERS) and not isinstance(parent, ast.BinOp):
            negative = f"-{site.operand(node, precedence.PRODUCT)}"
            yield edit("missing sign", 2.7, node, site.put(node, negative, precedence.PRODUCT))


def terms(scope: NamesInScope) -> Iterator[SmallEdit]:
    """A missing operand, as in `total` for `total + tax`."""
    site = scope.site
    for node in site.expressions:
        if isinstance(node, ast.Constant) or not is_value(site, node):
            continue
        kind = scope.kind(node)
        for name in (*scope.values(node), "2"):
            other = scope.held(name) or {"int"}
            numbers = scope.may_be(node, NUMBERS) and other & NUMBERS
            joinable = not numbers and kind & other & {"str", "list", "tuple"}
            joins = ["+"] if joinable else []
            for op in _ARITHMETIC[:6] if numbers else joins:
                if name != site.written(node):
                    text = f"{site.operand(node, _BINDING[op])} {op} {name}"
                    cost = 4.0 if op in "+-" else 4.3
                    yield edit("missing operand", cost, node, site.put(node, text, _BINDING[op]))
            if joinable:
                text = f"{name} + {site.operand(node, precedence.SUM)}"
                yield edit("missing operand", 4.2, node, site.put(node, text, precedence.SUM))
            elif is_only(kind, "list") and name != "2":
                for text in (
                    f"[{name}] + {site.operand(node, precedence.SUM)}",
                    f"{site.operand(node, precedence.SUM)} + [{name}]",
                ):
                    yield edit("missing operand", 4.5, node, site.put(node, text, precedence.SUM))
