"""Reading what plain tests, and examples in a prompt, say that a call gives."""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from assay.core.goal import Goal
from assay.core.results import TestId, TestRun
from assay.core.snapshot import Snapshot
from assay.core.task import is_about_tests
from assay.syntax.symbols import (
    FunctionNode,
    body_without_docstring,
    function_named,
    parse,
)

_FILE_SET_UP = re.compile(r"autouse|pytestmark|def (setup|teardown|setUpModule)")
_STATE = re.compile(
    r"(?m)^\s*(global|nonlocal) |^\w+\s*(:.+)?= *(\[\]|\{\}|[\w.]*(set|[dD]ict|list|deque|[cC]ount(er)?)\()"
)


@dataclass(frozen=True)
class Expectation:
    """What a test, or an example in a prompt, says of one call with literal arguments."""

    test: TestId
    call: ast.Call
    value: object
    kind: str = "gives"
    """Or `is`, where only the value's truth is said, or `raises`."""
    context: object = None
    """Equal where the same function is called after the same set-up."""

    def __str__(self) -> str:
        value = {"gives": repr(self.value), "is": str(self.value).lower()}.get(self.kind, self.value)
        return f"{ast.unparse(self.call)} {self.kind} {value}"

    @property
    def name(self) -> str:
        return ast.unparse(self.call.func).rpartition(".")[2]

    @property
    def signature(self) -> tuple[str, ...]:
        return self.name, *map(ast.unparse, self.call.args), *sorted(map(ast.unparse, self.call.keywords))

    def contradicts(self, other: "Expectation") -> bool:
        kinds = {self.kind, other.kind}
        if self.signature != other.signature or "raises" in kinds:
            return self.signature == other.signature and len(kinds) > 1
        return bool(self.value) != bool(other.value) if "is" in kinds else self.value != other.value


def _literal(node: ast.expr) -> object:
    try:
        return ast.literal_eval(node)
    except TypeError:
        raise ValueError("not a literal") from None


def _plain_call(node: ast.expr, names: Mapping[str, ast.expr]) -> ast.Call:
    """The call, with its variables filled in. Raises ValueError unless it has arguments, and all are literals."""

    def filled(node: ast.expr) -> ast.expr:
        return names.get(node.id, node) if isinstance(node, ast.Name) else node

    call = filled(node)
    if not isinstance(call, ast.Call) or not re.fullmatch(r"[\w.]+", ast.unparse(call.func)):
        raise ValueError("not a call")
    keywords = [ast.keyword(keyword.arg, filled(keyword.value)) for keyword in call.keywords]
    call = ast.Call(call.func, [*map(filled, call.args)], keywords)
    # With no arguments, what it gives can only come from some state.
    if not [_literal(value) for value in (*call.args, *(keyword.value for keyword in keywords))]:
        raise ValueError("no arguments")
    return call


def _asserted(test: TestId, statement: ast.stmt, names: Mapping[str, ast.expr]) -> Expectation:
    match statement:
        case (
            ast.Assert(test=ast.Compare(left=one, ops=[ast.Eq() | ast.Is()], comparators=[other]))
            | ast.Expr(value=ast.Call(func=ast.Attribute(attr="assertEqual"), args=[one, other]))
        ):
            sides = (names.get(ast.unparse(side), side) for side in (one, other))
            value, call = sorted(sides, key=lambda side: isinstance(side, ast.Call))
            return Expectation(test, _plain_call(call, names), _literal(value))
        case ast.Assert(test=ast.UnaryOp(op=ast.Not(), operand=call)):
            return Expectation(test, _plain_call(call, names), False, "is")
        case ast.Assert(test=call):
            return Expectation(test, _plain_call(call, names), True, "is")
        case ast.With(
            items=[ast.withitem(context_expr=ast.Call(func=ast.Attribute(attr="raises"), args=[error]))],
            body=[ast.Expr(value=call)],
        ):
            return Expectation(test, _plain_call(call, names), ast.unparse(error), "raises")
        case _:
            raise ValueError("set-up")


def _rows(node: FunctionNode) -> list[dict[str, ast.expr]]:
    """The values of a test's parameters, for each of its cases."""
    match node.decorator_list:
        case []:
            return [{}]
        case [
            ast.Call(
                func=ast.Attribute(attr="parametrize"),
                args=[header, ast.List(elts=rows) | ast.Tuple(elts=rows)],
                keywords=[] | [ast.keyword(arg="ids")],
            )
        ]:
            names: list[str] = re.findall(r"\w+", ast.unparse(header))
            cells = ([row] if len(names) == 1 else getattr(row, "elts", []) for row in rows)
            return [dict(zip(names, values, strict=True)) for values in cells]
        case _:
            raise ValueError("a decorator may be set-up")


def _opening(test: TestId, node: FunctionNode, row: Mapping[str, ast.expr]) -> Iterator[Expectation]:
    """A test's plain assertions, up to the first statement that might be set-up for those after it.

    `row` has the values of its parameters. A test with any other parameter uses a fixture, and so says nothing
    plain. Once a test has called a second function, that call may have changed what the first would give.
    """
    names, called = dict(row), set[str]()
    if {argument.arg for argument in (*node.args.args, *node.args.kwonlyargs)} - {"self", *row}:
        return
    with suppress(ValueError):
        for statement in body_without_docstring(node):
            match statement:
                case ast.Assign(targets=[ast.Name(id=name)], value=ast.Call() as call):
                    names[name] = _plain_call(call, names)
                    called.add(ast.unparse(call.func))
                case ast.Assign(targets=[ast.Name(id=name)], value=value):
                    _literal(value)
                    names[name] = value
                case _:
                    found = _asserted(test, statement, names)
                    called.add(ast.unparse(found.call.func))
                    if len(called) == 1:
                        yield found


def _context(snapshot: Snapshot, path: str, test: str, call: ast.Call) -> object:
    """A value that is equal for two tests only if they call the same function, after the same set-up."""
    text, root = snapshot.text(path), ast.unparse(call.func).partition(".")[0]
    body = tree.body if (tree := parse(text)) else []
    plain = ast.Import | ast.ImportFrom | FunctionNode | ast.ClassDef
    runs_code = any(isinstance(n, ast.Call) for s in body if not isinstance(s, plain) for n in ast.walk(s))
    origins = [
        (getattr(statement, "module", None), alias.name)
        for statement in body
        if isinstance(statement, ast.Import | ast.ImportFrom)
        for alias in statement.names
        if root == (alias.asname or alias.name.partition(".")[0])
    ]
    folders = [f for f in PurePosixPath(path).parents if snapshot.get(str(f / "conftest.py")) is not None]
    own_file = runs_code or not origins or _FILE_SET_UP.search(text)
    return ast.unparse(call.func), origins, folders, path if own_file else "", test.rpartition(".")[0]


def read_expectations(snapshot: Snapshot, goal: Goal, run: TestRun) -> list[Expectation]:
    """The expectations of the tests that must come to pass, and of the passing tests that run the target."""
    if is_about_tests(goal.focus) or any(_STATE.search(snapshot.get(t.path) or "") for t in goal.focus):
        return []
    tests = [*goal.must_pass, *(test for test in run.having("passed") if test.executed)]
    wanted = {test.id for test in tests} - goal.excused
    cases: dict[tuple[str, str], list[TestId]] = {test.id.function: [] for test in tests if not test.doctest}
    for test in run.collected:
        cases.get(test.function, []).append(test)
    found: list[Expectation] = []
    for (path, name), ids in cases.items():
        function = function_named(snapshot.get(path) or "", name)
        if function and function.node:
            with suppress(ValueError):
                for test, row in _in_order(ids, _rows(function.node)):
                    said = _opening(test, function.node, row) if test in wanted else ()
                    found += [
                        replace(e, context=_context(snapshot, path, function.name, e.call)) for e in said
                    ]
    return found


def _in_order(
    ids: Sequence[TestId], rows: Sequence[dict[str, ast.expr]]
) -> list[tuple[TestId, dict[str, ast.expr]]]:
    """Each case with its row. A plugin may have shuffled them, so an id must show its row's values."""
    pairs = list(zip(ids, rows, strict=True))
    for test, row in pairs:
        shown = (str(value.value) for value in row.values() if isinstance(value, ast.Constant))
        if any(word.isascii() and word.isalnum() and word not in test.partition("[")[2] for word in shown):
            raise ValueError("the cases are out of order")
    return pairs


def read_example(call: str, value: str) -> Expectation:
    """Raises ValueError or SyntaxError unless both are plain."""
    nodes = [ast.parse(text, mode="eval").body for text in (call, value)]
    return Expectation(TestId(""), _plain_call(nodes[0], {}), _literal(nodes[1]))
