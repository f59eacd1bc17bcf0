"""From a cursor or a name to a task, by the text alone."""

import re
from dataclasses import replace
from difflib import get_close_matches

from assay.core.errors import InputError
from assay.core.snapshot import Snapshot
from assay.core.task import Request, Target, Task
from assay.core.text import split_lines
from assay.syntax.symbols import Function, function_named, functions, is_stub

_NOT_PROSE = re.compile(r"#!|#\s*(-\*-|coding[:=]|noqa|type:|pyright:|ruff:|fmt:|isort:)")


def target_of(path: str, function: Function) -> Target:
    return Target("function", path, function.start, function.end, function.name)


def whole_file(path: str, text: str) -> Target:
    return Target("file", path, 1, max(1, len(split_lines(text))))


def _named(path: str, text: str, request: Request) -> Target:
    name = (request.function or "").replace("::", ".")
    known = {function.name: function for function in functions(text)}
    matches = [name] if name in known else [other for other in known if other.endswith(f".{name}")]
    if len(matches) == 1:
        return target_of(path, known[matches[0]])
    if matches:
        raise InputError(f"{path} has several functions named {name}. Say which: {', '.join(matches)}.")
    if request.action == "generate" and name.isidentifier():
        return _new_code(path, text, None, name)
    close = get_close_matches(name, known, 1)
    hint = f"Did you mean {close[0]}?" if close else f"It has: {', '.join(list(known)[:8]) or 'none'}."
    raise InputError(f"There is no function {name} in {path}. {hint}")


def _new_code(path: str, text: str, line: int | None, name: str | None = None) -> Target:
    """By default at the end, but above the code that runs the file as a script."""
    lines = split_lines(text)
    if line is None:
        line = next((n for n, content in enumerate(lines) if content.startswith("if __name__")), len(lines))
    line = min(line, len(lines))
    return Target("new", path, line, line, name)


def _comment_at(lines: list[str], first: int, last: int) -> tuple[str, int]:
    """The words of the comment block at or just above the cursor, and its last line."""

    def is_comment(number: int) -> bool:
        content = lines[number - 1].lstrip() if 0 < number <= len(lines) else ""
        return content.startswith("#") and not _NOT_PROSE.match(content)

    blank = not "".join(lines[first - 1 : last]).strip()
    top = first - 1 if blank else first  # On an empty line, the user has just typed the comment above it.
    start = end = next((n for n in range(top, last + 1) if is_comment(n)), 0)
    if not start:
        return "", last
    while is_comment(start - 1):
        start -= 1
    while is_comment(end + 1):
        end += 1
    return " ".join(line.strip().lstrip("#").strip() for line in lines[start - 1 : end]), end


def _under_cursor(text: str, first: int, last: int) -> list[Function]:
    found = [function for function in functions(text) if function.start <= last and first <= function.end]
    lines = split_lines(text)
    above = [function for function in functions(text) if function.end < first]
    if found or not above or first > len(lines):
        return found
    # Comments that end a body lie outside the function as Python sees it.
    between = lines[above[-1].end : first]
    depth = len(lines[above[-1].start - 1]) - len(lines[above[-1].start - 1].lstrip())
    trailing = all(line[: depth + 1].isspace() and line.lstrip()[:1] in ("#", "") for line in between)
    return above[-1:] if trailing and between[-1].strip() else []


def _at_lines(path: str, text: str, request: Request, first: int, last: int) -> Task:
    """The task for a cursor or a selection: the functions there, or the function below a comment, or new code.

    With no prompt, a comment that the cursor is on is the prompt. For generate, so is a comment just above it.
    """
    lines = split_lines(text)
    found = _under_cursor(text, first, last)
    comment, end = _comment_at(lines, first, last)
    on_comment = all(line.lstrip()[:1] in ("#", "") for line in lines[first - 1 : last])
    wanted = request.action == "generate" or (on_comment and "".join(lines[first - 1 : last]).strip())
    prompt = request.prompt or (comment if wanted and on_comment else "")
    if request.action == "generate" and not on_comment:
        found = [function for function in found if is_stub(function)] or found
    below = [function for function in functions(text) if comment and function.start == end + 1]
    if found := found or below:
        return Task(
            request.action, tuple(target_of(path, function) for function in found), prompt, request.chosen
        )
    if request.action == "fix":
        return Task("fix", (Target("file", path, first, last),), request.prompt, request.chosen)
    if request.action == "refine":
        raise InputError("There is no function here to refine. Put the cursor in one.")
    if not (prompt := request.prompt or comment):
        raise InputError("Say what to generate: give a prompt, or put the cursor on a comment or a stub.")
    return Task("generate", (_new_code(path, text, end),), prompt, request.chosen)


def _in_whole_file(path: str, text: str, request: Request) -> tuple[Target, ...]:
    if request.action != "generate":
        return (whole_file(path, text),)
    # An empty method with a decorator, such as `abstractmethod` or `overload`, is meant to stay empty.
    stubs = [
        f for f in functions(text) if is_stub(f) and not (f.node and f.node.decorator_list and "." in f.name)
    ]
    named = [stub for stub in stubs if re.search(rf"\b{stub.name.rpartition('.')[2]}\b", request.prompt)]
    if stubs:
        return tuple(target_of(path, stub) for stub in named or stubs)
    if not request.prompt:
        raise InputError(f"{path} has no stub to fill in. Say what to generate with a prompt.")
    return (_new_code(path, text, None),)


def task_for(request: Request, path: str, text: str) -> Task:
    if request.function:
        return Task(request.action, (_named(path, text, request),), request.prompt, request.chosen)
    if request.lines:
        return _at_lines(path, text, request, *request.lines)
    return Task(request.action, _in_whole_file(path, text, request), request.prompt, request.chosen)


def relocate(snapshot: Snapshot, task: Task) -> Task:
    """The same task on a later snapshot, in which its functions may have moved."""

    def find(target: Target) -> Target:
        function = function_named(snapshot.get(target.path) or "", target.name or "")
        return target_of(target.path, function) if function and target.kind == "function" else target

    return replace(task, targets=tuple(map(find, task.targets)))
