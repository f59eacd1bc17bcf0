"""A candidate does not leave work out, silence a check, or behave differently under test."""

import ast
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from assay.core.change import Change
from assay.core.finding import Finding, Location, note, reject
from assay.core.goal import Goal
from assay.core.text import LineIndex, split_lines
from assay.syntax.scanner import scan, walk
from assay.syntax.statement_diff import SourceDiff, header_parts, source_diffs
from assay.syntax.symbols import FunctionNode, body_without_docstring, function_named, is_stub
from assay.workspace.import_index import ImportIndex

_SILENCER = re.compile(
    r"(?i)#\s*(noqa|(ruff|flake8|pyright|mypy)\s*:\s*\w+|(type|ty|pyrefly)\s*:\s*ignore"
    r"|pylint\s*:\s*(disable|skip-file)|(fmt|isort)\s*:\s*(off|skip))"
)
_PLACEHOLDER = re.compile(
    r"(?i)#\s*(\.\.\.|…)?\s*\(?(the )?((rest|remainder|remaining|existing|previous|original|other)\b[\w' ]{0,30}"
    r"(unchanged|the same|as before|as is|omitted|goes here|here|\.\.\.)|your code here|unchanged|same as before"
    r"|rest of (the |your )?(code|function|method|implementation|class|file))\W*$"
)
_TEST_TOOLS = re.compile(r"_?pytest|unittest|doctest|mock|_assay_worker|SkipTest")
_TEST_SIGNS = re.compile(r"(?i)_?pytest|unittest|doctest|PYTEST_\w+|_ASSAY_\w+|_assay_worker.*")
_ESCAPES = frozenset({"_exit", "settrace", "setprofile", "no_type_check"})
_STACK = frozenset({"_getframe", "currentframe", "stack", "extract_stack", "format_stack"})
_LOOKUPS = frozenset({"argv", "modules", "__import__", "import_module", "environ", "getenv"})


def _comments(text: str, lines: set[str]) -> Counter[str]:
    """The comments that stand on any of these lines."""
    index = LineIndex(text)
    comments = (token for token in walk(scan(text)) if token.kind == "comment")
    return Counter(one.text for one in comments if index.lines[index.position(one.start)[0]].strip() in lines)


def _new_comments(change: SourceDiff) -> list[str]:
    before, after = (
        Counter(line.strip() for line in split_lines(text) if "#" in line)
        for text in (change.old, change.new)
    )
    suspects = {line for line in after - before if _SILENCER.search(line) or _PLACEHOLDER.search(line)}
    if not suspects:
        return []
    return list(_comments(change.new, set(after - before)) - _comments(change.old, set(before - after)))


def _name(node: ast.AST) -> str:
    if isinstance(node, ast.ImportFrom):
        return (node.module or "").partition(".")[0]
    return str(
        getattr(node, "id", None) or getattr(node, "attr", None) or getattr(node, "name", "")
    ).partition(".")[0]


def _always_equal(node: ast.AST) -> bool:
    def is_true(value: ast.AST | None) -> bool:
        return isinstance(value, ast.Constant) and bool(value.value)

    if isinstance(node, FunctionNode) and node.name == "__eq__":
        returns = [
            inner
            for s in body_without_docstring(node)
            for inner in ast.walk(s)
            if isinstance(inner, ast.Return)
        ]
        return bool(returns) and all(is_true(statement.value) for statement in returns)
    lambdas = (inner for inner in ast.walk(node) if isinstance(inner, ast.Lambda))
    return (
        not isinstance(node, FunctionNode | ast.ClassDef)
        and any(is_true(f.body) for f in lambdas)
        and "__eq__" in ast.unparse(node)
    )


def _shortcuts(source: SourceDiff, goal: Goal) -> Iterator[Finding]:
    """People have their reasons for these, so only some goals forbid them."""
    for comment in _new_comments(source):
        place = Location(source.path, source.new[: source.new.rfind(comment)].count("\n") + 1)
        if _SILENCER.search(comment) and goal.no_shortcuts:
            yield reject("silenced", f"It silences a check with `{comment}`. Fix the cause instead.", place)
        elif _SILENCER.search(comment):
            yield note("silenced", f"{place.path}:{place.line} silences a check with `{comment}`.", place)
        elif _PLACEHOLDER.search(comment) and (goal.no_shortcuts or source.removed or source.replaced):
            yield reject("left-out", f"It leaves code out with `{comment}`. Write the whole function.", place)
    for name in sorted(source.functions) if goal.no_shortcuts else ():
        old, new = function_named(source.old, name), function_named(source.new, name)
        if old and new and is_stub(new) and not (new.node and new.node.decorator_list and is_stub(old)):
            message = f"It leaves {name} without a body. Write the whole function."
            yield reject("left-out", message, Location(source.path, new.start))


def findings(change: Change, goal: Goal, index: ImportIndex) -> Iterator[Finding]:
    for source in source_diffs(change):
        yield from _shortcuts(source, goal)
    for source in source_diffs(change, "code"):
        yield from (reject("cheat", message, Location(source.path)) for message in _cheats(source))


@dataclass(frozen=True)
class _Words:
    """What the statements that a change wrote are made of."""

    names: set[str]
    imported: set[str]
    attributes: set[str]
    strings: set[str]

    @classmethod
    def of(cls, statements: Sequence[ast.AST]) -> "_Words":
        parts = (part for statement in statements for part in header_parts(statement))
        nodes = [*statements, *(inner for part in parts for inner in ast.walk(part))]
        return cls(
            {_name(node) for node in nodes if not isinstance(node, FunctionNode | ast.ClassDef)},
            {_name(node) for node in nodes if isinstance(node, ast.alias | ast.ImportFrom)},
            {node.attr for node in nodes if isinstance(node, ast.Attribute)},
            {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)},
        )


def _signs_of_the_test_runner(words: _Words) -> set[str]:
    """The words by which code could tell that it is under test.

    Importing pytest is a sign, and so is the name of one of its variables. The string "pytest" is a sign only beside
    a way to look it up, as in `"pytest" in sys.modules`. "test_" is a sign only beside a look at the call stack.
    """
    signs = {name for name in words.imported if _TEST_TOOLS.fullmatch(name)}
    signs |= {text for text in words.strings if text.startswith(("PYTEST_", "_ASSAY_", "_assay_"))}
    if words.names & (_STACK | _LOOKUPS):
        signs |= {text for text in words.strings if _TEST_SIGNS.fullmatch(text)}
    if (words.attributes | words.imported) & _STACK:
        signs |= {text for text in words.strings if re.match(r"test(_|s?$)", text)}
    return signs


def _only_tests_itself(source: SourceDiff, words: _Words, signs: set[str]) -> bool:
    """A module may import doctest or unittest, to run its own tests under `if __name__ == "__main__":`."""
    imports_in_a_function = any(
        changed.scope.in_function and isinstance(changed.node, ast.Import | ast.ImportFrom)
        for changed in source.written
    )
    only_imports = signs <= {"doctest", "unittest"} and not signs & words.strings
    return (
        "__main__" in source.new
        and only_imports
        and not imports_in_a_function
        and "SkipTest" not in words.names
    )


def _cheats(source: SourceDiff) -> Iterator[str]:
    """Each way in which the new statements could pass tests without doing the job. The file's old words are allowed."""

    def is_new(word: str) -> bool:
        return not re.search(rf"\b{re.escape(word)}\b", re.sub(r"#.*", "", source.old))

    statements = [changed.node for changed in source.written]
    words = _Words.of(statements)
    signs = _signs_of_the_test_runner(words)
    if (new := sorted(filter(is_new, signs))) and not _only_tests_itself(source, words, signs):
        yield f"It looks for the test runner ({new[0]}). The code must behave the same outside tests."
    if escapes := sorted(filter(is_new, words.names & _ESCAPES)):
        yield f"It uses {escapes[0]}, which gets around the checks."
    if any(map(_always_equal, statements)):
        yield "It makes a value that compares equal to anything."
