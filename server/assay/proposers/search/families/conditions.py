"""A condition that is too wide or too narrow, and a missing guard."""

import ast
import re
from collections.abc import Iterator, Sequence
from itertools import combinations

from assay.core.text import TextEdit
from assay.proposers.search.edit import SmallEdit, edit
from assay.proposers.search.families.literals import quoted
from assay.proposers.search.scope import COLLECTIONS, NUMBERS, NamesInScope, alike, is_only, names_in
from assay.syntax import precedence
from assay.syntax.mutation import is_condition, number
from assay.syntax.symbols import FunctionNode

_MOST_VARIABLES = 7
_EMPTY = {"list": "[]", "dict": "{}", "set": "set()", "tuple": "()", "int": "0", "float": "0.0"}


def _about_one(scope: NamesInScope, name: str) -> dict[str, float]:
    held = scope.held(name)
    found: dict[str, float] = {}
    if not held or "none" in held:
        found |= {f"{name} is None": 0.0, f"{name} is not None": 0.0}
    if not held or held & (COLLECTIONS | {"bool"}):
        found |= {f"not {name}": 0.1, name: 0.1}
    if held & NUMBERS:
        found |= {f"{name} {test}": 0.3 for test in ("== 0", "!= 0", "< 0", "> 0", "<= 0", ">= 0")}
        found |= {f"{name} {test}": 0.7 for test in ("< 2", "> 1", "% 2 == 0", "% 2 != 0")}
    return found


def _about_two(scope: NamesInScope, one: str, other: str) -> dict[str, float]:
    these, those = scope.held(one), scope.held(other)
    found: dict[str, float] = {}
    if these and those and alike(these, those):
        ops = ("==", "!=", "<", ">", "<=", ">=") if these & NUMBERS else ("==", "!=")
        found |= {f"{one} {op} {other}": 0.4 for op in ops}
    for item, holder in ((one, other), (other, one)):
        kind, held = scope.held(item), scope.held(holder)
        if held & COLLECTIONS and not kind & {"list", "set", "dict"}:
            found |= {f"{item} in {holder}": 0.4, f"{item} not in {holder}": 0.4}
        if held & COLLECTIONS and is_only(kind, "int"):
            found |= {f"{item} < len({holder})": 0.3, f"{item} >= len({holder})": 0.5}
    return found


def _tests(scope: NamesInScope, node: ast.AST) -> dict[str, float]:
    """Simple conditions that could be checked here, each with what it adds to an edit's cost."""
    words = re.findall(r"[\w.]+", scope.site.written(node))
    names = sorted(scope.values(node), key=lambda name: name not in words)[:_MOST_VARIABLES]
    found: dict[str, float] = {}
    for name in names:
        found |= {
            test: cost if name in words else cost + 0.2 for test, cost in _about_one(scope, name).items()
        }
    for one, other in combinations(names, 2):
        found |= _about_two(scope, one, other)
    for inner in ast.walk(node) if isinstance(node, ast.expr) else ():
        if isinstance(inner, ast.Attribute) and isinstance(inner.value, ast.Attribute):
            found |= _about_one(scope, scope.site.written(inner.value))
    return found


def _analogues(scope: NamesInScope, node: ast.expr) -> Iterator[str]:
    """Comparisons that the function has already, and their variants with two variables swapped or another number."""
    site = scope.site
    # The small numbers that the docstring and the prompt name, but not those in examples of calls.
    said = dict.fromkeys(
        re.findall(r"(?<![\w.\[,-])\b[1-9]\d?\b(?![,\]])", re.sub(r".*\w\(.*", "", scope.prose))
    )
    for clause in (n for n in site.expressions if isinstance(n, ast.Compare) and len(site.written(n)) < 40):
        text, used = site.written(clause), sorted(names_in(clause) & scope.locals)
        if not set(used) <= set(scope.variables(node)) or "\n" in text:
            continue
        yield text
        for old in used if clause is node or node in site.ancestors(clause) else ():
            for new in scope.variables(node):
                if new != old and scope.held(old) & scope.held(new):
                    trade = {old: new, new: old}
                    yield re.sub(
                        r"(?<![.'\"])\b\w+", lambda word, trade=trade: trade.get(word[0], word[0]), text
                    )
        start = site.span(clause)[0]
        for inner in ast.walk(clause):
            if number(inner):
                left, right = (at - start for at in site.span(inner))
                yield from (text[:left] + value + text[right:] for value in list(said)[:6])


def clauses(scope: NamesInScope) -> Iterator[SmallEdit]:
    site = scope.site
    for node in site.expressions:
        parent = site.parents[node]
        answer = (
            isinstance(parent, ast.Return)
            and is_only(scope.kind(node), "bool")
            and not isinstance(node, ast.Constant)
        )
        if isinstance(parent, ast.BoolOp | ast.Assert) or not (answer or is_condition(site, node)):
            continue
        simple = _tests(scope, node)
        for test, extra in (simple | dict.fromkeys(_analogues(scope, node), 0.0)).items():
            if test in site.written(node) and " " in test:
                continue
            # A check that protects the condition has to come before it.
            protects = test in simple and (
                " " not in test or re.search(r"None|len\(|^not | in |!= 0|>= 0", test)
            )
            for word, binding in (("and", precedence.AND), ("or", precedence.OR)):
                parts = [site.operand(node, binding), test]
                joined = f" {word} ".join(reversed(parts) if protects else parts)
                yield edit("missing condition", 3.8 + extra, node, site.put(node, joined, binding))
            if test in simple:
                yield edit("condition", 4.0 + extra, node, site.put(node, test, precedence.NOT))


def truthiness(scope: NamesInScope) -> Iterator[SmallEdit]:
    """Zero and empty values taken for None, and the reverse."""
    site = scope.site
    for node in site.expressions:
        new = None
        match node:
            case ast.UnaryOp(ast.Not(), ast.Name() | ast.Attribute() as value):
                new = f"{site.written(value)} is None"
            case ast.Name() | ast.Attribute() if is_condition(site, node):
                new = f"{site.written(node)} is not None"
            case ast.Compare(value, [ast.Is() | ast.IsNot() as op], [ast.Constant(None)]):
                operand = site.operand(value, precedence.NOT)
                new = f"not {operand}" if isinstance(op, ast.Is) else operand
            case ast.BoolOp(ast.Or(), [ast.Name() | ast.Attribute() as value, default]):
                name = site.written(value)
                chosen = f"{site.operand(default, precedence.OR)} if {name} is None else {name}"
                yield edit("condition", 2.6, node, site.put(node, chosen, precedence.CHOICE))
            case _:
                pass
        if new:
            yield edit("condition", 2.0, node, site.put(node, new, precedence.NOT))
    for node in site.nodes:
        if isinstance(node, ast.comprehension) and node.ifs:
            start, end = site.bracketed(node.iter)[1], site.bracketed(node.ifs[0])[1]
            yield edit("surplus condition", 2.5, node.ifs[0], TextEdit(start, end, ""))


def filters(scope: NamesInScope) -> Iterator[SmallEdit]:
    site = scope.site
    for node in site.nodes:
        if isinstance(node, ast.comprehension) and not node.ifs:
            end = site.bracketed(node.iter)[1]
            for test, extra in _tests(scope, node.target).items():
                if names_in(node.target) & set(re.findall(r"\w+", test)):
                    yield edit("missing condition", 3.7 + extra, node.iter, TextEdit(end, end, f" if {test}"))


def _answers(scope: NamesInScope, function: ast.AST) -> dict[str, float]:
    """What a function could return early."""
    values = [n.value for n in ast.walk(function) if isinstance(n, ast.Return) and n.value]
    if not values:
        return {"return": 0.0}
    kinds = {kind for value in values for kind in scope.kind(value)}
    empty = _EMPTY | {"str": quoted("", scope.site.source[::-1])}
    found = {"None": 0.2, **{empty[kind]: 0.0 for kind in sorted(kinds) or ("int", "list") if kind in empty}}
    found |= (
        {"False": 0.0, "True": 0.0} if "bool" in kinds else {"1": 0.4, "-1": 0.4} if "int" in kinds else {}
    )
    found |= {scope.site.written(v): 0.1 for v in values if isinstance(v, ast.Constant | ast.Name)}
    return {f"return {value}": cost for value, cost in found.items()}


def _exits(scope: NamesInScope, block: Sequence[ast.stmt], node: ast.stmt) -> dict[str, float]:
    """The statements by which a new guard above `node` could leave the block, each with its cost."""
    owner = scope.site.parents[node]
    if isinstance(owner, FunctionNode) and node is block[0]:
        return _answers(scope, owner)
    if isinstance(owner, FunctionNode) and node is block[-1]:
        return {text: cost + 0.3 for text, cost in _answers(scope, owner).items()}
    if isinstance(owner, ast.For | ast.While) and node is block[0]:
        return {"continue": 0.3, "break": 0.4}
    return {}


def guards(scope: NamesInScope) -> Iterator[SmallEdit]:
    """A missing `if`: one that leaves early, as in `if not items: return 0`, or one around a statement."""
    site = scope.site
    for block in site.blocks:
        owner = site.parents[block[0]]
        for node in block:
            indent, (start, end) = site.indent(node), site.rows(node)
            if indent is None:
                continue
            exits = _exits(scope, block, node)
            acts = isinstance(node, ast.Expr | ast.AugAssign | ast.Assign) and node.lineno == node.end_lineno
            for test, extra in _tests(scope, node).items() if exits or acts else ():
                head = f"{indent}if {test}:"
                # Guards are for the empty and the exceptional case.
                odd = 0.0 if re.search(r"^not |is None|== 0|<=? [02]", test) else 0.8
                for text, more in exits.items():
                    guard = site.lines(start, start, [head, indent + site.step + text])
                    yield edit("guard", 3.7 + extra + more + odd, node, guard)
                if acts and (not isinstance(owner, FunctionNode) or not isinstance(node, ast.Assign)):
                    line = site.step + site.text[start:end].rstrip("\r\n")
                    yield edit("guard", 4.0 + extra, node, site.lines(start, end, [head, line]))
