"""The project's functions that a reply rewrites, though they are no target of its task."""

import ast
from collections.abc import Callable, Iterable

from assay.core.task import Target, Task
from assay.proposers.replies.code_blocks import code_blocks
from assay.proposers.replies.routing import Read, definitions, resembles
from assay.syntax.symbols import Function, FunctionNode, body_without_docstring, function_named, is_stub


def rewritten_elsewhere(
    reply: str, task: Task, read: Read, files_defining: Callable[[str], Iterable[str]]
) -> list[Target]:
    """A reply often quotes other code, or sketches it, so a function counts only if it is clearly a new version."""
    own = {target.name for target in (*task.targets, *task.suspects)}
    found: list[Target] = []
    for offered in (one for block in code_blocks(reply) for one in definitions(block)):
        if not isinstance(offered.node, FunctionNode) or is_stub(Function(offered.name, 0, 0, offered.node)):
            continue
        paths = [path for path in files_defining(offered.short_name) if offered.may_be_for(path)]
        namesakes = {path: old for path in paths if (old := function_named(read(path) or "", offered.name))}
        is_quoted = any(old.node and _code(old.node) == _code(offered.node) for old in namesakes.values())
        if is_quoted or offered.name in own:
            continue
        targets = (Target("function", path, old.start, old.end, old.name) for path, old in namesakes.items())
        if len(alike := [target for target in targets if resembles(offered, target, read)]) == 1:
            found += alike
    return list(dict.fromkeys(found))


def _code(node: FunctionNode) -> list[str]:
    """A quotation may leave out the docstring and the annotations."""
    return [ast.dump(statement) for statement in body_without_docstring(node)]
