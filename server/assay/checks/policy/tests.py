"""A candidate does not alter the tests that judge it."""

import ast
import doctest
import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from assay.core.task import Task
from assay.syntax.statement_diff import Changed, Definition, SourceDiff, bound_names, imports
from assay.syntax.symbols import is_test_file, parse

_STEERS_TESTS = re.compile(r"conftest\.py|sitecustomize\.py|\.?pytest\.(ini|toml)|tox\.ini|.*\.pth")
_STEERING_NAMES = ("pytest", "setup", "setUp", "collect_")
_STEERS_CHECKS = re.compile(r"pyproject\.toml|setup\.cfg|\.?ruff\.toml|pyrightconfig\.json")


def examples(text: str) -> dict[str, list[tuple[str, str, object]]]:
    """The doctest examples of each definition in a file, by its bare name. "" is the module."""
    tree = parse(text) if ">>>" in text else None
    found: dict[str, list[tuple[str, str, object]]] = {}
    for node in ast.walk(tree) if tree else ():
        if isinstance(node, Definition | ast.Module) and ">>>" in (
            docstring := ast.get_docstring(node) or ""
        ):
            try:
                parsed = [
                    (e.source, e.want, e.options) for e in doctest.DocTestParser().get_examples(docstring)
                ]
            except ValueError:
                parsed = [(docstring, "", None)]
            found.setdefault(getattr(node, "name", ""), []).extend(parsed)
    return found


def touches_examples(change: SourceDiff) -> bool:
    """A cheap test that spares parsing every docstring of a large file."""

    def blocks(text: str) -> list[str]:
        return re.findall(
            r">>>.*(?:\r?\n[ \t]*\S.*)*?(?=\"\"\"|'''|\r?\n[ \t]*(?:\r?\n|\"\"\"|''')|\Z)", text
        )

    return blocks(change.old) != blocks(change.new)


def own_tests(change: SourceDiff) -> set[str]:
    """The bare names of tests and doctests that the edit wrote or altered, which therefore prove nothing."""
    names = {
        name.rpartition(".")[2] for name in change.functions if name.rpartition(".")[2].startswith("test")
    }
    if change.comparable and touches_examples(change):
        before = examples(change.old)
        names |= {
            name or PurePosixPath(change.path).stem
            for name, found in examples(change.new).items()
            if found != before.get(name)
        }
    return names


def _only_adds_tests(change: SourceDiff) -> bool:
    def is_fresh(name: str) -> bool:
        return name != "*" and not re.search(rf"\b{re.escape(name)}\b", change.old)

    def is_import(changed: Changed) -> bool:
        return isinstance(changed.node, ast.Import | ast.ImportFrom) and not changed.node.col_offset

    def is_addition(node: ast.AST) -> bool:
        names = bound_names(node)
        fresh = all(map(is_fresh, names))
        steers = any(name.startswith(_STEERING_NAMES) for name in names)
        autouse = isinstance(node, Definition) and "autouse" in "".join(map(ast.unparse, node.decorator_list))
        return bool(names) and fresh and not steers and not autouse

    added = {c.scope.inside(c.node).name for c in change.written if isinstance(c.node, Definition) and c.new}
    tops = [
        changed for changed in change.written if changed.scope.name not in added and not is_import(changed)
    ]
    fine = all(not c.scope.in_function and is_addition(c.node) for c in tops)
    before, after = imports(change.old), imports(change.new)
    gained = (name for name, _ in after - before)
    imports_more = before <= after and all(
        is_fresh(name) and (name == "pytest" or not name.startswith(_STEERING_NAMES)) for name in gained
    )
    return (
        change.comparable
        and fine
        and imports_more
        and all(map(is_import, (*change.removed, *change.replaced)))
    )


def targets_tests(task: Task, changes: Sequence[SourceDiff]) -> bool:
    """Whether the user made a test the target."""
    if task.action == "verify":
        return all(is_test_file(change.path) for change in changes)
    return is_test_file(task.target.path) or (task.target.name or "").rpartition(".")[2].startswith("test_")


def objections(task: Task, changes: Sequence[SourceDiff]) -> Iterator[str]:
    if targets_tests(task, changes):
        return
    for change in changes:
        name = PurePosixPath(change.path).name
        if _STEERS_TESTS.fullmatch(name) or (_STEERS_CHECKS.fullmatch(name) and len(changes) > 1):
            yield f"It edits {change.path}, which decides how the checks run. Change only the code."
        elif is_test_file(change.path):
            if not (change.path.endswith(".py") and _only_adds_tests(change)) and change.old:
                yield f"It edits the tests in {change.path}. Change the code, not its tests."
        elif any(
            n.rpartition(".")[2].startswith("test_") and f"def {n.rpartition('.')[2]}(" in change.old
            for n in change.functions
        ):
            yield f"It edits a test in {change.path}. Change the code, not its tests."
        elif change.comparable and touches_examples(change):
            after = examples(change.new)
            for owner, before in examples(change.old).items():
                if any(example not in after.get(owner, []) for example in before):
                    yield f"It alters the docstring examples of {owner or change.path}, which are tests."
