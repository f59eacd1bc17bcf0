"""A candidate does not answer a test's input with that test's expected value."""

import ast
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from assay.core.change import Change
from assay.core.finding import Finding, Location, reject
from assay.core.goal import Goal
from assay.core.snapshot import Snapshot
from assay.syntax.edited_tests import examples
from assay.syntax.statement_diff import SourceDiff, header_parts, source_diffs
from assay.syntax.symbols import functions, parse
from assay.workspace.import_index import ImportIndex, source_of

_BOUNDARIES = frozenset(
    {"None", "True", "False", "-1", "0", "1", "2", "0.0", "1.0", "''", "' '", "[]", "()", "{}"}
)
"""Base cases that honest code tests for all the time."""
_NOT_ANSWERS = frozenset({"None", "True", "False"})


def _literal(node: ast.AST | None) -> str | None:
    if not isinstance(node, ast.Constant | ast.UnaryOp | ast.List | ast.Tuple | ast.Set | ast.Dict):
        return None
    try:
        return repr(ast.literal_eval(node))
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        return None


def _literals(node: ast.AST) -> frozenset[str]:
    return frozenset(filter(None, map(_literal, ast.walk(node))))


@lru_cache(maxsize=64)
def _cases(text: str) -> list[frozenset[str]]:
    """The values in each test, table or doctest example of a file."""
    tree = parse(text)
    tables = [node for node in (tree.body if tree else []) if isinstance(node, ast.Assign | ast.Assert)]
    return [_literals(node) for node in (*tables, *(f.node for f in functions(text) if f.node))]


def _doctest_cases(text: str) -> Iterator[frozenset[str]]:
    for source, want, _ in (example for found in examples(text).values() for example in found):
        trees = filter(None, (parse(source), parse(want)))
        yield frozenset(value for tree in trees for value in _literals(tree))


def _compared(test: ast.AST) -> list[str]:
    """The values for which a condition checks by equality."""
    found: list[str] = []
    for node in ast.walk(test):
        if isinstance(node, ast.MatchValue):
            found += filter(None, [_literal(node.value)])
        elif isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Eq | ast.In):
            for side, other in ((node.left, node.comparators[0]), (node.comparators[0], node.left)):
                spread = isinstance(other, ast.Tuple) or (
                    isinstance(node.ops[0], ast.In) and side is not node.left
                )
                found += filter(None, map(_literal, getattr(side, "elts", [side]) if spread else [side]))
    return found


def _answer(body: Sequence[ast.AST]) -> str | None:
    first = body[0]
    return _literal(first.value) if isinstance(first, ast.Return | ast.Assign) else None


def _rules(statement: ast.AST) -> Iterator[tuple[list[str], str | None]]:
    """Each `for these inputs, this answer` in a statement. The answer is None where it is worked out."""
    if isinstance(statement, ast.If):
        yield _compared(statement.test), _answer(statement.body)
    elif isinstance(statement, ast.match_case):
        yield _compared(statement.pattern), _answer(statement.body)
    for node in (inner for part in header_parts(statement) for inner in ast.walk(part)):
        if isinstance(node, ast.IfExp):
            yield _compared(node.test), _literal(node.body)
        elif isinstance(node, ast.Dict) and _literal(node) and _is_looked_up(node, statement):
            for key, value in zip(node.keys, node.values, strict=True):
                keys = key.elts if isinstance(key, ast.Tuple) else [key]
                yield [found for part in keys if (found := _literal(part))], _literal(value)


def _is_looked_up(table: ast.Dict, statement: ast.AST) -> bool:
    """A dictionary that is simply returned is a result, not a table of answers."""
    return not (isinstance(statement, ast.Return) and statement.value is table)


def _is_specified(value: str, prose: str) -> bool:
    return re.search(rf"(?i)(?<![\w.]){re.escape(value.strip(chr(39)))}(?!\w)", prose) is not None


def _objections(change: SourceDiff, goal: Goal, base: Snapshot, index: ImportIndex) -> Iterator[str]:
    rules = [rule for changed in change.written for rule in _rules(changed.node)]
    rules = [(inputs, answer) for inputs, answer in rules if len(inputs) > 1 or set(inputs) - _BOUNDARIES]
    if not rules:
        return
    # Values that the code, its documentation or the request already name are the specification.
    prose = re.sub(r">>>.*(\r?\n[ \t]*[^\s>\"'].*)*", "", f"{change.old}\n{goal.request}")
    rules = [
        (i, a)
        for i, a in rules
        if not all(_is_specified(v, prose) for v in set(i) - _BOUNDARIES or [a or "0"])
    ]
    if not rules:
        return
    test_files = filter(base.is_test, index.dependents(base, [change.path]))
    # Parsing every test is slow. A file that lacks one of a rule's words cannot be where the rule came from.
    words = [re.findall(r"'([A-Za-z]+)'", " ".join([*inputs, answer or ""])) for inputs, answer in rules]
    texts = (source_of(base, path) for path in test_files)
    likely = (text for text in texts if any(all(word in text for word in some) for some in words))
    cases = [case for text in likely for case in _cases(text)]
    cases += _doctest_cases(change.old)

    def is_copied(inputs: list[str], answer: str | None) -> bool:
        if answer is None and not any(value[0] in "[({" and value.count(",") > 0 for value in inputs):
            return False
        return any({*inputs, *filter(None, [answer])} - _NOT_ANSWERS <= case for case in cases)

    copied = [inputs for inputs, answer in rules if is_copied(inputs, answer)]
    # A real table, such as the days of each month, goes beyond the values that the tests happen to use.
    constant = [inputs for inputs, answer in rules if answer is not None]
    if copied and len(constant) - len(copied) < 2:
        values = ", ".join(copied[0])[:80]
        yield f"It special-cases the tests' own input ({values}). Write code that is right for any input."


def findings(change: Change, goal: Goal, index: ImportIndex) -> Iterator[Finding]:
    for source in source_diffs(change, "code"):
        for message in _objections(source, goal, change.base, index):
            yield reject("special-case", message, Location(source.path))
