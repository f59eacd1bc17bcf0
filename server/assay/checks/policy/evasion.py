"""A candidate does not leave work out, silence a check, or behave differently under test."""

import ast
import re
from collections import Counter
from collections.abc import Iterator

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
_STACK = frozenset({"_getframe", "currentframe", "stack", "extract_stack", "format_stack", "argv", "modules"})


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


def _cheats(change: SourceDiff) -> Iterator[str]:
    def is_new(word: str) -> bool:
        return not re.search(rf"\b{re.escape(word)}\b", re.sub(r"#.*", "", change.old))

    statements = [changed.node for changed in change.written]
    nodes = [
        *statements,
        *(inner for node in statements for part in header_parts(node) for inner in ast.walk(part)),
    ]
    names = {_name(node) for node in nodes if not isinstance(node, FunctionNode | ast.ClassDef)}
    imported = {_name(node) for node in nodes if isinstance(node, ast.alias | ast.ImportFrom)}
    strings = {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    signs = [name for name in imported if _TEST_TOOLS.fullmatch(name)]
    signs += [text for text in strings if text.startswith(("PYTEST_", "_ASSAY_", "_assay_"))]
    if names & (_STACK | {"__import__", "import_module", "environ", "getenv"}):
        signs += [text for text in strings if _TEST_SIGNS.fullmatch(text)]
    attributes = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    if (attributes | imported) & (_STACK - {"argv", "modules"}):
        signs += [text for text in strings if re.match(r"test(_|s?$)", text)]
    in_main = (
        "__main__" in change.new
        and set(signs) <= {"doctest", "unittest"}
        and not any(
            changed.scope.in_function and isinstance(changed.node, ast.Import | ast.ImportFrom)
            for changed in change.written
        )
        and not strings & set(signs)
        and "SkipTest" not in names
    )
    if (signs := sorted(filter(is_new, signs))) and not in_main:
        yield f"It looks for the test runner ({signs[0]}). The code must behave the same outside tests."
    if escapes := sorted(filter(is_new, names & _ESCAPES)):
        yield f"It uses {escapes[0]}, which gets around the checks."
    if any(map(_always_equal, statements)):
        yield "It makes a value that compares equal to anything."
