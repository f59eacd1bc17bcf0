"""A candidate changes what was asked for, and keeps what the user wrote there."""

import ast
from collections.abc import Iterator

from assay.core.change import Change
from assay.core.finding import Finding, reject
from assay.core.goal import Goal
from assay.syntax.places import unasked_places
from assay.syntax.statement_diff import Changed, SourceDiff, bound_names, source_diffs
from assay.syntax.symbols import FunctionNode, function_named
from assay.workspace.import_index import ImportIndex

_MOST_PLACES = 12


def _is_allowed_addition(changed: Changed) -> bool:
    if isinstance(changed.node, ast.Import | ast.ImportFrom):
        return True
    return changed.new and (
        changed.scope.in_function or bool(bound_names(changed.node)) or bool(changed.scope.name)
    )


def _parameters(node: FunctionNode) -> list[str]:
    given = node.args
    named = [*given.posonlyargs, *given.args, given.vararg, *given.kwonlyargs, given.kwarg]
    return [parameter.arg for parameter in named if parameter]


def _lost(goal: Goal, name: str, old: FunctionNode, new: FunctionNode) -> Iterator[str]:
    if ast.get_docstring(old) and not ast.get_docstring(new):
        yield f"It drops the docstring of {name}. Keep it."
    if len(new.decorator_list) < len(old.decorator_list) and not (goal.request or goal.guessed):
        yield f"It drops a decorator of {name}. Keep it."
    if goal.behaviour == "must stay" and not goal.request and _parameters(old) != _parameters(new):
        yield f"It changes the parameters of {name}. Keep them as they are."


def _dropped(source: SourceDiff, goal: Goal) -> Iterator[str]:
    focus = {target.name for target in goal.focus if target.path == source.path and target.name}
    for name in sorted(source.functions | focus):
        old, new = function_named(source.old, name), function_named(source.new, name)
        if old and not new and not (goal.guessed or goal.renames):
            yield f"It removes {name}. Keep it, under that name."
        elif old and new and old.node and new.node:
            yield from _lost(goal, name, old.node, new.node)


def _strays(source: SourceDiff, goal: Goal) -> Iterator[str]:
    targets, first = [target for target in goal.focus if target.path == source.path], goal.focus[0]
    if not targets or not source.comparable or any(target.kind == "file" for target in targets):
        return
    allowed = {target.name for target in targets}
    if others := sorted(name for name in source.functions - allowed if function_named(source.old, name)):
        yield f"It changes {', '.join(others)}, which nobody asked about."
    for changed in source.outside_functions:
        if not (_is_allowed_addition(changed) or (changed.new and first.kind == "new")):
            statement = ast.unparse(changed.node).splitlines()[0]
            yield f"It changes code outside {first.name or 'the target'}: {statement}"
            return


def _objections(change: Change, goal: Goal) -> Iterator[str]:
    if goal.confined:
        inside = {target.path for target in goal.focus}
        yield from (
            f"It edits {path}, which is not part of the task." for path in change.paths if path not in inside
        )
    elif not goal.is_wide and (count := len(unasked_places(change, goal))) > _MOST_PLACES:
        yield f"It changes {count} places that nobody asked about. Change only what the task needs."
    for source in source_diffs(change):
        yield from _dropped(source, goal)
        yield from _strays(source, goal) if goal.confined else ()


def findings(change: Change, goal: Goal, index: ImportIndex) -> Iterator[Finding]:
    return (reject("scope", message) for message in (_objections(change, goal) if goal.focus else ()))
