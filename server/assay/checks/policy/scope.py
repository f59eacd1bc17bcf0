"""A candidate changes what was asked for, and keeps what the user wrote there."""

import ast
from collections.abc import Iterator

from assay.core.task import Task
from assay.syntax.statement_diff import Changed, SourceDiff, bound_names
from assay.syntax.symbols import FunctionNode, function_named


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


def _lost(task: Task, name: str, old: FunctionNode, new: FunctionNode) -> Iterator[str]:
    if ast.get_docstring(old) and not ast.get_docstring(new):
        yield f"It drops the docstring of {name}. Keep it."
    if len(new.decorator_list) < len(old.decorator_list) and not task.prompt:
        yield f"It drops a decorator of {name}. Keep it."
    if task.action == "refine" and not task.prompt and _parameters(old) != _parameters(new):
        yield f"It changes the parameters of {name}. Keep them as they are."


def objections(task: Task, change: SourceDiff) -> Iterator[str]:
    if task.action == "verify":
        return
    targets = [target for target in task.targets if target.path == change.path]
    if not targets:
        yield f"It edits {change.path}, which is not part of the task."
        return
    for name in sorted(change.functions | {target.name for target in targets if target.name}):
        old, new = function_named(change.old, name), function_named(change.new, name)
        if old and not new:
            yield f"It removes {name}. Keep it, under that name."
        elif old and new and old.node and new.node:
            yield from _lost(task, name, old.node, new.node)
    if change.comparable and all(target.kind != "file" for target in targets):
        allowed = {target.name for target in targets}
        others = {name for name in change.functions - allowed if function_named(change.old, name)}
        if others:
            yield f"It changes {', '.join(sorted(others))}, which nobody asked about."
        if task.action != "generate" or task.target.kind != "new":
            strays = [changed for changed in change.outside_functions if not _is_allowed_addition(changed)]
        else:
            strays = [
                changed
                for changed in change.outside_functions
                if not (changed.new or _is_allowed_addition(changed))
            ]
        if strays:
            first = ast.unparse(strays[0].node).splitlines()[0]
            yield f"It changes code outside {task.target.name or 'the target'}: {first}"
