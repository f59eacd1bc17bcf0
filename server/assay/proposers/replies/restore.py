"""Putting back what the user wrote and a model dropped: docstring, decorators, annotations and comments."""

import ast
import re
from bisect import bisect_right

from assay.core.text import LineIndex, TextEdit, apply_edits, hunks
from assay.syntax.layout import indent_of, layout_of, parse_start
from assay.syntax.symbols import FunctionNode, parse

_PRAGMA = re.compile(r"#\s*(noqa|type:|pyright:|pragma)")


def function_in(lines: list[str]) -> FunctionNode | None:
    """The function that `lines` begin with, or as much of it as comes before a syntax error."""
    mended = [re.sub(r"^((?:async )?def \w+).*", r"\1():", line) for line in lines]
    for attempt in (lines, mended):
        body = parse_start(attempt).body
        if body and isinstance(body[0], FunctionNode):
            return body[0]
    return None


def header_end(lines: list[str], node: FunctionNode) -> int:
    """The number of lines up to the end of the signature; 0 if the body starts on that line."""
    layout = layout_of(lines)
    end = next((row for row in layout.depths if row >= node.lineno), 0)
    while end and (not lines[end - 1].strip() or lines[end - 1].lstrip().startswith("#")):
        end -= 1
    return end


def docstring_rows(node: FunctionNode) -> slice | None:
    first = node.body[0]
    if ast.get_docstring(node) is None or first.lineno == node.lineno:
        return None
    return slice(first.lineno - 1, first.end_lineno)


def _keep_docstring(old: list[str], was: FunctionNode, new: list[str], now: FunctionNode) -> list[str]:
    # A reworded docstring goes too: it is the specification, and its examples are tests.
    kept, end = docstring_rows(was), header_end(new, now)
    if not kept or not end:
        return new
    rows = docstring_rows(now) or slice(end, end)
    opening = indent_of(new[now.body[0].lineno - 1]) + old[kept][0].lstrip()
    return [*new[: rows.start], opening, *old[kept][1:], *new[rows.stop :]]


def _keep_decorators(old: list[str], was: FunctionNode, new: list[str], now: FunctionNode) -> list[str]:
    def by_name(lines: list[str], node: FunctionNode) -> list[tuple[str, list[str]]]:
        return [
            (
                ast.unparse(getattr(decorator, "func", decorator)),
                lines[decorator.lineno - 1 : decorator.end_lineno],
            )
            for decorator in node.decorator_list
        ]

    before, after = by_name(old, was), by_name(new, now)
    names = [name for name, _ in after]
    if all(names.count(name) >= [other for other, _ in before].count(name) for name, _ in before):
        return new
    added = [line for name, lines in after if name not in dict(before) for line in lines]
    return [*old[: was.lineno - 1], *added, *new[now.lineno - 1 :]]


def _parameters(node: FunctionNode) -> list[ast.arg]:
    args = node.args
    return [arg for arg in (*args.posonlyargs, *args.args, args.vararg, *args.kwonlyargs, args.kwarg) if arg]


def _keep_annotations(old: list[str], was: FunctionNode, new: list[str], now: FunctionNode) -> list[str]:
    source, text = "\n".join(old), "\n".join(new)
    index = LineIndex(text)
    annotations = {arg.arg: arg.annotation for arg in _parameters(was)}
    edits: list[TextEdit] = []
    for arg in _parameters(now):
        if not arg.annotation and (annotation := annotations.get(arg.arg)):
            at = index.offset(arg.lineno - 1, arg.end_col_offset or 0, "utf-8")
            written = f": {ast.get_source_segment(source, annotation)}"
            if text.startswith("=", at):  # `n=1` becomes `n: int = 1`.
                edits.append(TextEdit(at, at + 1, f"{written} = "))
            else:
                edits.append(TextEdit(at, at, written))
    end = header_end(new, now)
    if was.returns and not now.returns and end:
        at = index.offset(end - 1, new[end - 1].rfind(":", 0, layout_of(new).comments.get(end - 1)))
        edits.append(TextEdit(at, at, f" -> {ast.get_source_segment(source, was.returns)}"))
    return apply_edits(text, edits).split("\n")


def _keep_header(old: list[str], was: FunctionNode, new: list[str], now: FunctionNode) -> list[str]:
    """The same signature keeps its line breaks and quotes."""

    def signature(node: FunctionNode) -> list[object]:
        parts = [node.args, node.returns, *getattr(node, "type_params", [])]
        return [type(node), *(part and ast.dump(part) for part in parts)]

    old_end, new_end = header_end(old, was), header_end(new, now)
    if not old_end or not new_end or signature(was) != signature(now):
        return new
    return [*new[: now.lineno - 1], *old[was.lineno - 1 : old_end], *new[new_end:]]


def _code(lines: list[str]) -> dict[int, str]:
    comments = layout_of(lines).comments
    return {row: code for row, line in enumerate(lines) if (code := line[: comments.get(row)].strip())}


def _counterparts(old: dict[int, str], new: dict[int, str]) -> dict[int, int]:
    """For each old line of code, the new line that it became or that took its place."""
    places = list(range(len(old)))
    for i, j, k, m in hunks(list(old.values()), list(new.values())):
        places[i:] = [*(min(k + n, max(m - 1, k)) for n in range(j - i)), *range(m, m + len(old) - j)]
    rows = list(new)
    return {row: rows[min(place, len(rows) - 1)] for row, place in zip(old, places, strict=True)}


def keep_comments(old: list[str], new: list[str]) -> list[str]:
    """`new`, with each comment of `old` that it lacks at the code that the comment was about."""
    layout, old_code, new_code = layout_of(new), _code(old), _code(new)
    if not old_code or not layout.depths:
        return new
    present = [new[row][column:].rstrip() for row, column in layout.comments.items()]
    counterparts, starts = _counterparts(old_code, new_code), list(layout.depths)
    lines = list(new)
    above: dict[int, list[str]] = {}
    for row, column in layout_of(old).comments.items():
        comment = old[row][column:].rstrip()
        if comment in present:
            present.remove(comment)
            continue
        anchor = next((later for later in old_code if later >= row), max(old_code))
        place = counterparts[anchor]
        same = old_code[anchor] == new_code[place]
        if anchor == row and _PRAGMA.match(comment) and not same:
            continue
        free = (
            place not in layout.comments and place + 1 not in layout.in_string and lines[place] == new[place]
        )
        if anchor == row and free and not new[place].endswith("\\"):
            lines[place] += old[row][len(old[row][:column].rstrip()) :]
            continue
        if not same or place in layout.in_string or new[place - 1].endswith("\\"):
            place = starts[max(bisect_right(starts, place) - 1, 0)]
        above.setdefault(place, []).append(indent_of(new[place]) + comment)
    return [kept for row, line in enumerate(lines) for kept in (*above.get(row, ()), line)]


def keep_writing(old: list[str], new: list[str], request: str) -> list[str]:
    """The function `new`, with what it dropped from `old`. Both start at the margin.

    What `request` speaks of is left to the model, so that "shorten the docstring" can be done.
    """
    was = function_in(old)
    steps = [
        (_keep_docstring, r"\bdoc(string|test|ument)"),
        (_keep_decorators, r"\bdecorator|@\w"),
        (_keep_annotations, r"\b(remove|drop|strip)\b.*\b(annotation|hint)"),
        (_keep_header, None),
    ]
    for step, subject in steps:
        now = function_in(new)
        asked = subject and re.search(subject, request, re.IGNORECASE)
        if was and now and not (asked and (step is not _keep_docstring or ast.get_docstring(now))):
            kept = step(old, was, new, now)
            new = kept if parse("\n".join(kept)) else new
    return new if re.search(r"(?i)\bcomment", request) else keep_comments(old, new)
