"""What the tests' own calls must show, before their agreement says that a rewrite keeps a function's behaviour.

Made-up inputs try a function's edges, and the tests' calls need not. So of what only one version has:

- Each part of a condition must come out both true and false, and the two sides of `<` or the like must once be equal.
- An operation must once give something other than its operand, as `strip()` does only where there is a space.
- A statement of the old version must run.

A number, an option or an alternative that only one version has cannot be settled in this way. Nor can one operation in
the place of another, such as `max` for `sum`, since nothing says on which values the two part.
"""

import ast
import copy
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, product

from assay.syntax.control_flow import have_same_flow, without_negation
from assay.syntax.operations import Operation, operations_in
from assay.syntax.site import Site
from assay.syntax.symbols import FunctionNode, parse

_ORDERINGS = ast.Lt | ast.LtE | ast.Gt | ast.GtE
_PLAIN_NUMBERS = (0, 1)
"""They come and go with idioms such as `len(x) > 0` and `x[-1]`."""


@dataclass(frozen=True)
class _Need:
    """Outcomes that a part of a condition, or an operation, must have had."""

    node: ast.expr
    outcomes: tuple[str, ...]
    sides: tuple[ast.expr, ast.expr] | None = None
    """The two values that are compared, in the order in which they are worked out."""

    def describe(self, outcome: str) -> str:
        text = ast.unparse(self.node)
        if not self.sides:
            return f"no test makes `{text}` {outcome}"
        if outcome == "equal":
            return f"no test makes the two sides of `{text}` equal"
        return f"no test makes `{text}` differ from `{ast.unparse(self.sides[0])}`"


@dataclass(frozen=True)
class Demands:
    """On the calls of one version."""

    site: Site
    needs: Sequence[_Need] = ()
    lines: Sequence[range] = ()
    """One line of each must run."""

    def marked_source(self) -> str:
        """The function, with calls that report how each needed part comes out. Every line keeps its number."""
        marks: list[tuple[ast.expr, str, int]] = []
        for number, need in enumerate(self.needs):
            if need.sides:
                marks += [(need.sides[0], "left", number), (need.sides[1], need.outcomes[0], number)]
            else:
                marks.append((need.node, "truth", number))
        # At one place, marks close before others open, and a longer one encloses a shorter.
        insertions: list[tuple[int, int, int, str]] = []
        for node, name, number in marks:
            start, end = (offset - self.site.start for offset in self.site.span(node))
            insertions += [(start, 1, -end, f"(__assay_{name}__({number}, ("), (end, 0, 0, ")))")]
        source = self.site.source
        for offset, _, _, text in sorted(insertions, reverse=True):
            source = source[:offset] + text + source[offset:]
        return source if marks else ""

    def unmet(self, outcomes: Collection[tuple[int, str]], ran: Collection[int]) -> Iterator[str]:
        for number, need in enumerate(self.needs):
            for outcome in need.outcomes:
                if (number, outcome) not in outcomes:
                    yield need.describe(outcome)
        for lines in self.lines:
            if not any(line in ran for line in lines):
                yield f"no test runs line {lines[0]} of the old {self.site.path}"


def _changed_code(text: str, other: str) -> list[ast.stmt]:
    """The functions and other statements of a module and its classes that the other text does not have."""

    def statements(body: Iterable[ast.stmt]) -> Iterator[ast.stmt]:
        for statement in body:
            yield from statements(statement.body) if isinstance(statement, ast.ClassDef) else [statement]

    ours, theirs = (list(statements(tree.body)) if (tree := parse(side)) else [] for side in (text, other))
    kept = set(map(ast.dump, theirs))
    return [statement for statement in ours if ast.dump(statement) not in kept]


def _walk(statements: Iterable[ast.AST]) -> Iterator[ast.AST]:
    return (node for statement in statements for node in ast.walk(statement))


def _is_logical(node: ast.AST) -> bool:
    return isinstance(node, ast.BoolOp) or (isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not))


def _conditions(nodes: Iterable[ast.AST]) -> dict[ast.expr, bool]:
    """Each whole condition, and whether it is tested. If not, its value is used, as in `name or "nobody"`."""
    found: dict[ast.expr, bool] = {}
    parts: set[ast.AST] = set()
    for node in nodes:
        if isinstance(node, ast.If | ast.While | ast.IfExp | ast.Assert):
            found[node.test] = True
        elif isinstance(node, ast.comprehension):
            found |= dict.fromkeys(node.ifs, True)
        elif (
            isinstance(node, ast.expr)
            and node not in parts
            and (isinstance(node, ast.Compare) or _is_logical(node))
        ):
            found.setdefault(node, False)
        if _is_logical(node):
            parts.update(ast.iter_child_nodes(node))
    return found


def _needs(node: ast.expr, tested: bool) -> Iterator[_Need]:
    if isinstance(node, ast.BoolOp):
        for operand in node.values:
            yield from _needs(operand, tested or operand is not node.values[-1])
    elif isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        yield from _needs(node.operand, True)
    elif (tested or isinstance(node, ast.Compare)) and not isinstance(node, ast.Constant):
        yield _Need(node, ("true", "false"))
    if isinstance(node, ast.Compare):
        for left, operator, right in zip(
            [node.left, *node.comparators], node.ops, node.comparators, strict=False
        ):
            if isinstance(operator, _ORDERINGS):
                yield _Need(ast.Compare(left, [operator], [right]), ("equal",), (left, right))


def _shape(node: ast.AST, names: Collection[str]) -> str:
    """Its text, but for a negation of the whole, and for variables that are not among `names`."""
    node = copy.deepcopy(without_negation(node)[0] if isinstance(node, ast.expr) else node)
    called = {part.func for part in ast.walk(node) if isinstance(part, ast.Call)}
    for part in ast.walk(node):
        if isinstance(part, ast.Name) and part.id not in names and part not in called:
            part.id = "_"
    return ast.dump(node)


def _simple_statements(nodes: Iterable[ast.AST]) -> list[ast.stmt]:
    statements = (node for node in nodes if isinstance(node, ast.stmt) and not hasattr(node, "body"))
    return [
        s
        for s in statements
        if not isinstance(s, ast.Global | ast.Nonlocal | ast.Pass | ast.Match) and _runs(s)
    ]


def _runs(statement: ast.stmt) -> bool:
    is_docstring = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return not is_docstring and not (isinstance(statement, ast.AnnAssign) and not statement.value)


def _literals(nodes: Iterable[ast.AST]) -> set[str]:
    """Numbers, and the alternatives that `in` and `except` choose among."""
    found: set[str] = set()
    for node in nodes:
        match node:
            case ast.Constant(int() | float() as number) if number not in _PLAIN_NUMBERS:
                found.add(repr(number))
            case ast.Compare(comparators=[ast.Tuple(parts) | ast.List(parts) | ast.Set(parts)]):
                found.update(map(ast.unparse, parts))
            case ast.ExceptHandler(type=ast.expr() as caught):
                found.update(map(ast.unparse, caught.elts if isinstance(caught, ast.Tuple) else [caught]))
            case _:
                pass
    return found


def _expressions(nodes: Iterable[ast.AST]) -> set[str]:
    return {ast.unparse(node) for node in nodes if isinstance(node, ast.Constant | ast.Name | ast.Attribute)}


@dataclass(frozen=True)
class Rewrite:
    old: Demands
    new: Demands
    unsettled: str | None = None
    """What no call of the tests can settle."""
    has_same_flow: bool = False
    """Only its conditions are arranged in another way."""


def _is_plain_value(node: ast.expr) -> bool:
    return not isinstance(node, ast.Constant | ast.Starred | ast.GeneratorExp | ast.Lambda | ast.Tuple)


class _RewriteSide:
    """What one version has and the other lacks. Code may have moved, so each is all that changed in its file."""

    def __init__(self, site: Site, other: Site) -> None:
        self._site = site
        changed, others = _changed_code(site.text, other.text), _changed_code(other.text, site.text)
        self._ours, self._theirs = list(_walk(changed)), list(_walk(others))
        ours, theirs = (
            {n.id for n in side if isinstance(n, ast.Name)} for side in (self._ours, self._theirs)
        )
        self._names = ours & theirs
        # A function that both versions have is compared by itself.
        shared = {statement.name for statement in others if isinstance(statement, FunctionNode)}
        added = [s for s in changed if not (isinstance(s, FunctionNode) and s.name in shared)]
        self._own_functions = {s.name for s in added if isinstance(s, FunctionNode)}
        self._outside = list(_walk(added))
        self.operations = self._lone_operations(list(site.nodes))

    def _lone_operations(self, nodes: list[ast.AST]) -> list[Operation]:
        ours, theirs = list(operations_in(self._ours)), list(operations_in(self._theirs))
        surplus = Counter(each.name for each in ours) - Counter(each.name for each in theirs)
        shapes = Counter(self._shape(each.node) for each in ours)
        shapes -= Counter(self._shape(each.node) for each in theirs)
        return [
            each
            for each in operations_in(nodes)
            if each.name in surplus.keys() - self._own_functions and self._shape(each.node) in shapes
        ]

    def _shape(self, node: ast.AST) -> str:
        return _shape(node, self._names)

    def operands_of(self, operation: Operation) -> list[str]:
        return sorted(map(self._shape, operation.operands))

    def needs(self) -> Iterator[_Need]:
        ours, theirs = (Counter(map(self._shape, _conditions(side))) for side in (self._ours, self._theirs))
        for condition, tested in _conditions(self._site.nodes).items():
            if self._shape(condition) in ours - theirs:
                yield from _needs(condition, tested)
        for operation in self.operations:
            node = operation.node
            if isinstance(node, ast.Call | ast.BinOp | ast.Subscript) and not operation.is_statement:
                operands = operation.operands[:1] if isinstance(node, ast.Subscript) else operation.operands
                yield from (_Need(node, ("changed",), (o, node)) for o in operands if _is_plain_value(o))

    def lines(self) -> list[range]:
        kept = set(map(self._shape, _simple_statements(self._theirs)))
        gone = [s for s in _simple_statements(self._site.nodes) if self._shape(s) not in kept]
        return [range(statement.lineno, (statement.end_lineno or 0) + 1) for statement in gone]

    def unsettled(self) -> Iterator[str]:
        """The parts of which no mark could show whether they matter."""
        nodes = [*self._site.nodes, *self._outside]
        yield from sorted(_literals(nodes) - _expressions(self._theirs))
        ours, theirs = (
            Counter(repr(node.value) for node in side if isinstance(node, ast.Constant))
            for side in (self._ours, self._theirs)
        )
        kept = {self._shape(operation.node) for operation in operations_in(self._theirs)}
        for operation in operations_in(nodes):
            options = {repr(option.value) for option in operation.options}
            if options & (ours - theirs).keys() and self._shape(operation.node) not in kept:
                yield ast.unparse(operation.node)
        # A call such as `rows.sort()` works in place, so it has no result to hold against its operand.
        yield from (ast.unparse(o.node) for o in self.operations if o.is_statement and len(o.operands) < 2)
        outside = self._lone_operations(self._outside)
        yield from (ast.unparse(o.node) for o in outside if not isinstance(o.node, ast.Attribute))


def _unsettled(old: _RewriteSide, new: _RewriteSide) -> str | None:
    for was, now in product(old.operations, new.operations):
        if old.operands_of(was) == new.operands_of(now):
            return f"no test can show that `{ast.unparse(now.node)}` always does as `{ast.unparse(was.node)}` does"
    if lone := next(chain(old.unsettled(), new.unsettled()), None):
        return f"no test can show that `{lone}`, which only one version has, makes no difference"
    return None


def demands_of(old: Site, new: Site) -> Rewrite:
    assert isinstance(old.root, FunctionNode) and isinstance(new.root, FunctionNode)
    if have_same_flow(old.root, new.root):
        return Rewrite(Demands(old), Demands(new), has_same_flow=True)
    was, now = _RewriteSide(old, new), _RewriteSide(new, old)
    return Rewrite(
        Demands(old, [*was.needs()], was.lines()), Demands(new, [*now.needs()]), _unsettled(was, now)
    )
