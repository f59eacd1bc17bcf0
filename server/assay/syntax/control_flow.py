"""Whether two functions differ only in how their conditions are arranged.

Merging two `if`s, returning early, and De Morgan's laws leave a function testing the same things in the same order, and
running the same statements after each outcome. Each function is turned into a graph of those steps, in which equal
parts get the same number. So the functions are alike if their first steps have the same number.
"""

import ast
from collections.abc import Sequence

from assay.syntax.symbols import FunctionNode, body_without_docstring

_OPPOSITES: dict[type[ast.cmpop], ast.cmpop] = {ast.NotEq: ast.Eq(), ast.IsNot: ast.Is(), ast.NotIn: ast.In()}
_RETURN_NONE = ast.Return(ast.Constant(None))


def without_negation(test: ast.expr) -> tuple[ast.expr, bool]:
    """What the test asks, and whether it is negated. `a != b` is the negation of `a == b`."""
    match test:
        case ast.UnaryOp(ast.Not(), operand):
            inner, negated = without_negation(operand)
            return inner, not negated
        case ast.Compare(left, [operator], right) if type(operator) in _OPPOSITES:
            return ast.Compare(left, [_OPPOSITES[type(operator)]], right), True
        case _:
            return test, False


class _FlowGraph:
    def __init__(self) -> None:
        self._numbers: dict[tuple[object, ...], int] = {}

    def _number(self, *step: object) -> int:
        return self._numbers.setdefault(step, len(self._numbers))

    def of_function(self, function: FunctionNode) -> int:
        return self._block([*body_without_docstring(function), _RETURN_NONE], -1)

    def _block(self, statements: Sequence[ast.stmt], after: int) -> int:
        """The number of its first step. `after` is that of the step which follows it."""
        for statement in reversed(statements):
            after = self._statement(statement, after)
        return after

    def _statement(self, statement: ast.stmt, after: int) -> int:
        match statement:
            case ast.Pass():
                return after
            case ast.If(test, body, otherwise):
                return self._test(test, self._block(body, after), self._block(otherwise, after))
            case ast.Return(None):
                return self._statement(_RETURN_NONE, after)
            case ast.Return(ast.IfExp(test, body, otherwise)):
                return self._statement(ast.If(test, [ast.Return(body)], [ast.Return(otherwise)]), after)
            case ast.Return() | ast.Raise() | ast.Break() | ast.Continue():
                return self._number(ast.dump(statement))
            case ast.For(target, items, body, otherwise):
                turn = self._block([*body, ast.Continue()], -1)
                return self._number(
                    ast.dump(target), ast.dump(items), turn, self._block(otherwise, after), after
                )
            case ast.With(items, body):
                inside = self._block(body, self._number("leave"))
                return self._number("with", *map(ast.dump, items), inside, after)
            case _:
                return self._number(ast.dump(statement), after)

    def _test(self, test: ast.expr, if_true: int, if_false: int) -> int:
        test, negated = without_negation(test)
        if negated:
            if_true, if_false = if_false, if_true
        if not isinstance(test, ast.BoolOp):
            return self._number("test", ast.dump(test), if_true, if_false)
        step = self._test(test.values[-1], if_true, if_false)
        for operand in reversed(test.values[:-1]):
            is_and = isinstance(test.op, ast.And)
            step = self._test(operand, step, if_false) if is_and else self._test(operand, if_true, step)
        return step


def have_same_flow(old: FunctionNode, new: FunctionNode) -> bool:
    graph = _FlowGraph()
    return ast.dump(old.args) == ast.dump(new.args) and graph.of_function(old) == graph.of_function(new)
