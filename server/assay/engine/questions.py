"""Asking, where a request says nothing or the tests contradict it or each other.

Nothing is kept between a question and its answer, so each choice says all that the next run needs.
"""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from assay.checks.policy.tests import targets_tests
from assay.core.events import Noticed
from assay.core.evidence import Attempt, TestResult
from assay.core.snapshot import Snapshot
from assay.core.task import LEAVE, THEN, Question, Task, answers_in
from assay.core.text import split_lines
from assay.core.wording import listed
from assay.engine.diagnosis import Problem
from assay.engine.outcome import Result
from assay.syntax.prose_examples import claims
from assay.syntax.symbols import (
    Function,
    FunctionNode,
    body_without_docstring,
    function_named,
    functions,
    is_stub,
    parse,
)

if TYPE_CHECKING:
    from assay.engine.work import Work

FIND_A_BUG = "Look for a bug, going by its name and its callers"
TIDY = "Tidy it, and keep its behaviour"
GUESS = "Write it, going by the names and the code around it"

_SET_ASIDE = re.compile(r", so set aside `(.+)`$")
_MOST_SET_ASIDE = 5
"""An edit that breaks more tests than this is likelier to be wrong than they are."""

_FILLER = re.compile(
    r"a|an|the|it|its|it's|this|that|here|my|me|you|can|could|please|pls|just|and|for|is|be|to|now|again|thanks"
    r"|code|function|method|file|thing|something|stuff|somehow|bugs?|issues?|problems?|todo|fixme"
    r"|fix|repair|help|make|do|write|implement|generate|finish|complete|improve"
    r"|better|good|nicer?|properly|works?|working|broken|wrong|not|doesn't|isn't|does"
)
_NOTE = re.compile(r"#.*\b(TODO|FIXME|XXX|BUG)\b\W*\w")
_FILE_SET_UP = re.compile(r"autouse|pytestmark|def (setup|teardown|setUpModule)")
_STATE = re.compile(
    r"(?m)^\s*(global|nonlocal) |^\w+\s*(:.+)?= *(\[\]|\{\}|[\w.]*(set|[dD]ict|list|deque|[cC]ount(er)?)\()"
)
_FAILED_ASSERTION = ("assert", "AssertionError", "Failed: DID NOT RAISE")


@dataclass(frozen=True)
class _Expectation:
    """What a test, or an example in a prompt, says of one call with literal arguments."""

    test: str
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

    def contradicts(self, other: "_Expectation") -> bool:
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
    """With its variables filled in. Like all that reads a test, it raises ValueError for what is not plain."""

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


def _asserted(test: str, statement: ast.stmt, names: Mapping[str, ast.expr]) -> _Expectation:
    match statement:
        case (
            ast.Assert(test=ast.Compare(left=one, ops=[ast.Eq() | ast.Is()], comparators=[other]))
            | ast.Expr(value=ast.Call(func=ast.Attribute(attr="assertEqual"), args=[one, other]))
        ):
            sides = (names.get(ast.unparse(side), side) for side in (one, other))
            value, call = sorted(sides, key=lambda side: isinstance(side, ast.Call))
            return _Expectation(test, _plain_call(call, names), _literal(value))
        case ast.Assert(test=ast.UnaryOp(op=ast.Not(), operand=call)):
            return _Expectation(test, _plain_call(call, names), False, "is")
        case ast.Assert(test=call):
            return _Expectation(test, _plain_call(call, names), True, "is")
        case ast.With(
            items=[ast.withitem(context_expr=ast.Call(func=ast.Attribute(attr="raises"), args=[error]))],
            body=[ast.Expr(value=call)],
        ):
            return _Expectation(test, _plain_call(call, names), ast.unparse(error), "raises")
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


def _opening(test: str, node: FunctionNode, row: Mapping[str, ast.expr]) -> Iterator[_Expectation]:
    """A test's assertions, up to the first statement that might be set-up for the next."""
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


def _expectations(snapshot: Snapshot, problem: Problem) -> list[_Expectation]:
    """Those of the tests that must come to pass, and of those that run the target and pass."""
    baseline, task = problem.baseline, problem.task
    if targets_tests(task, []) or any(_STATE.search(snapshot.get(t.path) or "") for t in task.targets):
        return []
    tests = [*baseline.failing, *(test for test in baseline.tests.having("passed") if test.executed)]
    wanted = {test.id for test in tests} - baseline.excused
    cases: dict[str, list[str]] = {test.id.partition("[")[0]: [] for test in tests if not test.doctest}
    for test in baseline.tests.collected:
        cases.get(test.partition("[")[0], []).append(test)
    found: list[_Expectation] = []
    for name, ids in cases.items():
        path, _, name = name.partition("::")
        function = function_named(snapshot.get(path) or "", name.replace("::", "."))
        if function and function.node:
            with suppress(ValueError):
                for test, row in _in_order(ids, _rows(function.node)):
                    said = _opening(test, function.node, row) if test in wanted else ()
                    found += [
                        replace(e, context=_context(snapshot, path, function.name, e.call)) for e in said
                    ]
    return found


def _in_order(
    ids: Sequence[str], rows: Sequence[dict[str, ast.expr]]
) -> list[tuple[str, dict[str, ast.expr]]]:
    """Each case with its row. A plugin may have shuffled them, so an id must show its row's values."""
    pairs = list(zip(ids, rows, strict=True))
    for test, row in pairs:
        shown = (str(value.value) for value in row.values() if isinstance(value, ast.Constant))
        if any(word.isascii() and word.isalnum() and word not in test.partition("[")[2] for word in shown):
            raise ValueError("the cases are out of order")
    return pairs


def _setting_aside(reason: object, tests: Sequence[str]) -> str:
    return f"{reason}, so set aside `{'`, `'.join(dict.fromkeys(tests))}`"


def excused_by(answer: str | None) -> frozenset[str]:
    """The tests that the user chose against."""
    found = (_SET_ASIDE.search(part) for part in answers_in(answer))
    return frozenset(test for match in found if match for test in match[1].split("`, `"))


def _between_tests(problem: Problem, said: Sequence[_Expectation]) -> Question | None:
    goal = {test.id for test in problem.baseline.failing}
    for one in (expectation for expectation in said if expectation.test in goal):
        same = [other for other in said if (other.signature, other.context) == (one.signature, one.context)]
        against = {
            str(side): [other.test for other in same if other.contradicts(side)] for side in (one, *same)
        }
        # A test that expects two values of one call is watching some state change.
        if against[str(one)] and not any(side.test in against[str(side)] for side in same):
            other = next(other for other in same if other.contradicts(one))
            text = f"No edit can pass both tests: {one.test} says that {one}, and {other.test} that {other}."
            choices = (_setting_aside(side, tests) for side, tests in against.items() if tests)
            return Question(f"{text} Which is right?", tuple(choices))
    return None


def _against_an_example(problem: Problem, said: Sequence[_Expectation]) -> Question | None:
    goal = {test.id for test in problem.baseline.failing}
    passing = [expectation for expectation in said if expectation.test not in goal]
    for call, value in claims(problem.task.prompt, {e.name for e in passing}) if passing else ():
        with suppress(ValueError, SyntaxError):
            nodes = (ast.parse(text, mode="eval").body for text in (call, value))
            example = _Expectation("", _plain_call(next(nodes), {}), _literal(next(nodes)))
            if against := [other for other in passing if other.contradicts(example)]:
                text = f"The request says that {example}, but {against[0].test} passes now and says that"
                choice = _setting_aside(example, [other.test for other in against])
                return Question(f"{text} {against[0]}. Which is right?", (choice, LEAVE))
    return None


def _against_every_edit(snapshot: Snapshot, problem: Problem, attempts: Sequence[Attempt]) -> Question | None:
    baseline = problem.baseline
    goal = {test.id for test in baseline.failing}

    def broken(test: TestResult) -> bool:
        before = baseline.tests.results.get(test.id)
        passed = test.id not in goal and "::" in test.id and (not before or before.status == "passed")
        return passed and test.message.startswith(_FAILED_ASSERTION)

    # Only the agent reads the prompt, and a reply with no edit in it says nothing of the tests.
    edits = [
        attempt.evidence
        for attempt in attempts
        if attempt.candidate.proposer == "agent"
        and any(text != snapshot.get(path) for path, text in attempt.candidate.texts.items())
    ]
    if not all(len(e.objections) == len(e.failing) and all(map(broken, e.failing)) for e in edits):
        return None
    places = {frozenset((test.id, test.frames[:1]) for test in evidence.failing) for evidence in edits}
    if len(places) != 1 or not 0 < len(edits[0].failing) <= _MOST_SET_ASIDE:
        return None
    tests, first = [test.id for test in edits[0].failing], edits[0].failing[0]
    line = first.frames[0].code if first.frames else first.message.splitlines()[0]
    text = (
        f"Every edit for this request broke {listed(tests)}, which passed before: `{line}`. Which is right?"
    )
    return Question(text, (_setting_aside("The request is right", tests), LEAVE))


def is_vague(task: Task) -> bool:
    """Whether its prompt has nothing but words that any request might have. One other word makes it real."""
    words = re.findall(r"[\w']+|[^\w\s.,:!?…]", task.prompt.lower().replace("’", "'"))
    # To name a function that is yet to be written is to say what it does.
    own = re.findall(r"\w+", str(task.target).lower()) if task.action == "fix" else []
    return bool(task.prompt) and all(_FILLER.fullmatch(word) or word in own for word in words)


def _what_is_wanted(snapshot: Snapshot, problem: Problem) -> Question | None:
    task, baseline = problem.task, problem.baseline
    if baseline.failing or baseline.faults or not is_vague(task):
        return None
    text = snapshot.get(task.target.path) or ""
    names, whole = {target.name for target in task.targets}, task.target.kind == "file"
    found = [function for function in functions(text) if whole or function.name in names]

    def is_described(function: Function) -> bool:
        source = "".join(split_lines(text)[function.start - 1 : function.end])
        noted = "#" in source if is_stub(function) else _NOTE.search(source)
        return bool(noted or (function.node and ast.get_docstring(function.node)))

    if any(map(is_described, found)):
        return None
    written = found and not all(map(is_stub, found))
    return Question(
        f"The request does not say what is wanted of {task.target}, and no failing check or docstring does. "
        "Choose, or ask again with an example or a description.",
        (FIND_A_BUG, TIDY, LEAVE) if written else (GUESS, LEAVE),
    )


def _following(answers: Sequence[str], question: Question) -> Question:
    return replace(question, choices=tuple(THEN.join([*answers, choice]) for choice in question.choices))


def leaves(answer: str | None) -> bool:
    return LEAVE in answers_in(answer)


def already_as_chosen(excused: frozenset[str]) -> str:
    return f"The code already does what you chose. Change or remove {listed(sorted(excused))}."


async def solve(work: "Work", snapshot: Snapshot, problem: Problem, later: bool = False) -> Result:
    """`work.solve` for a fix or new code, but it asks where only the user can decide, and heeds the answer.

    For a `later` problem of a run, the answers may have settled an earlier one, and will be needed again.
    """
    task, baseline = problem.task, problem.baseline
    answers = answers_in(task.answer)
    if leaves(task.answer):
        return Result(task, baseline, message="Nothing was changed, as you chose.", clean=True)
    if TIDY in answers and task.target.kind != "new":
        return await work.create(snapshot, Task("refine", task.targets))
    excused = excused_by(task.answer)
    failing = tuple(test for test in baseline.failing if test.id not in excused)
    if baseline.failing and not (failing or baseline.faults or task.prompt):
        return Result(task, baseline, message=already_as_chosen(excused), clean=True)
    if answers and is_vague(task) and not baseline.failing and not excused_by(answers[0]):
        task = replace(task, prompt=answers[0], answer=None)
    # Search knows its own choices by their exact words, and a model has no use for the names of tests.
    task = replace(task, answer=task.answer and THEN.join(_SET_ASIDE.sub("", answer) for answer in answers))
    problem = Problem(task, replace(baseline, failing=failing, excused=excused))
    said = _expectations(snapshot, problem) if failing or task.prompt else []
    question = _between_tests(problem, said) or _against_an_example(problem, said)
    if question := question or (None if answers else _what_is_wanted(snapshot, problem)):
        return Result(task, problem.baseline, question=_following(answers, question))
    result = await work.solve(snapshot, problem)
    if (best := result.attempt) and result.passed and best.candidate.question:
        question = _following([one for one in answers if later or excused_by(one)], best.candidate.question)
        if excused:
            work.run.emit(Noticed(f"Set aside, as you chose: {listed(sorted(excused))}."))
        return replace(result, attempt=replace(best, candidate=replace(best.candidate, question=question)))
    requested = task.action == "fix" and task.prompt and not is_vague(task) and task.prompt != FIND_A_BUG
    if requested and (question := _against_every_edit(snapshot, problem, result.attempts)):
        return replace(result, question=_following(answers, question))
    return result
