"""Finding the code in a model's reply."""

import ast
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

from assay.syntax.layout import layout_of, parse_start, plain_lines, reindent
from assay.syntax.symbols import parse, parse_strictly

_THINKING = re.compile(r"(?s)\A\s*<(think|thinking)>.*?(</\1>|\Z)|\A(?:(?!```).)*?\n</think>")
_MAX_REPLY = 1_000_000
_TOOL_CALL = re.compile(
    r"(?s)\s*(?:<tool_call>|```(?:json|tool_call)?|\[TOOL_CALLS\])?"
    r"\s*([\[{].*[\]}])\s*(?:</tool_call>|```)?\s*"
)
_OPENING = re.compile(r"[^`]*?(`{3,}|~{3,})\s*([\w+-]*)[^`]*")
_CLOSING = re.compile(r"(.*?)(`{3,}|~{3,})\s*")
_CODE_START = re.compile(r"\s*((async )?def \w+\s*[(\[]|class \w+.*:|@\w|import \w|from [\w.]+ import )")
_IMPORT_OR_BLANK = re.compile(r"import |from |\s*$")
_ELISION = re.compile(
    r"(?i)#\s*(\.\.\.|…)|\b(rest|remainder) of (the )?(code|function|method|file|class|body|implementation)"
    r"|\b(rest|code|everything else|methods|functions) (is |are |remains? |stays? )?"
    r"(unchanged|the same|omitted)"
    r"|#\W*(existing code|same as before|unchanged|your code( goes)? here)\W*$"
)


class Defect(Exception):
    """A reply gives no usable edit. The message is fit to show the model."""


@dataclass(frozen=True)
class CodeBlock:
    """Code that parses, starting at the left margin."""

    lines: list[str]
    tree: ast.Module


def _parses(lines: list[str]) -> bool:
    return all(parse("\n".join(part)) for part in _parts(lines))


def _parts(lines: list[str]) -> list[list[str]]:
    """Imports at the margin may be followed by a method that has kept its indent."""
    split = next((row for row, line in enumerate(lines) if not _IMPORT_OR_BLANK.match(line)), 0)
    if split and lines[split][0] in " \t" and _CODE_START.match(lines[split]):
        return [lines[:split], reindent(lines[split:], "")]
    return [reindent(lines, "")]


def _fenced(lines: list[str]) -> Iterator[list[str]]:
    row = 0
    while row < len(lines):
        opening = _OPENING.fullmatch(lines[row])
        row += 1
        if not opening:
            continue
        closings = ((end, _CLOSING.fullmatch(lines[end])) for end in range(row, len(lines)))
        options = [(end, [*lines[row:end], found[1]]) for end, found in closings if found]
        options.append((len(lines), lines[row:]))
        python = opening[2].lower() in ("", "py", "python", "python3")
        # A fence inside a docstring leaves code that does not parse, so it cannot be the closing one.
        end, code = next((option for option in options if python and _parses(option[1])), options[0])
        if python:
            yield code
        row = end + 1


def _unfenced(lines: list[str]) -> Iterator[list[str]]:
    start = next((row for row, line in enumerate(lines) if _CODE_START.match(line)), None)
    if start is None:
        return
    code = lines if _parses(lines) else reindent(lines[start:], "")
    body = parse_start(code).body
    end = body[-1].end_lineno if body else None
    after = next((line for line in code[end:] if line.strip()), "")
    # What follows may be dropped if it is prose, but not if it is the broken rest of the code.
    yield code if after[:1] in " \t" or _CODE_START.match(after) else code[:end]


def _strings(value: object) -> Iterator[str]:
    match value:
        case dict():
            yield from _strings(list(cast("dict[str, object]", value).values()))
        case list():
            yield from (text for item in cast("list[object]", value) for text in _strings(item))
        case str():
            try:
                yield from _strings(json.loads(value)) if value.startswith("{") else [value]
            except ValueError:
                yield value
        case _:
            return


def _code_in_tool_call(reply: str) -> str | None:
    """A model trained on tools may write a call to one as plain text, with the code as an argument."""
    call = _TOOL_CALL.fullmatch(reply)
    try:
        texts = list(_strings(json.loads(call[1], strict=False))) if call else []
    except (ValueError, RecursionError):
        return None
    return next((text for text in reversed(texts) if re.search(r"(?m)^\s*(async )?def \w", text)), None)


def code_blocks(reply: str) -> list[CodeBlock]:
    """The Python in a reply, in order. Raises Defect if there is none, or a definition does not parse."""
    reply = _THINKING.sub("", reply)
    if len(reply) > _MAX_REPLY:
        raise Defect(f"The reply is over {_MAX_REPLY:,} characters. Give only the code that changes.")
    lines = plain_lines(_code_in_tool_call(reply) or reply)
    if not "".join(lines).strip():
        raise Defect("The reply was empty.")
    found = [lines] if _parses(lines) and any(map(_CODE_START.match, lines)) else list(_fenced(lines))
    blocks: list[CodeBlock] = []
    broken = None
    for part in (part for code in found or _unfenced(lines) for part in _parts(code)):
        try:
            tree = parse_strictly("\n".join(part))
        except SyntaxError as error:
            if any(map(_CODE_START.match, part)) or not blocks:
                broken = f"The code has a syntax error: {error.msg}: {(error.text or '').strip()}"
            continue
        if tree.body:
            blocks.append(CodeBlock(part, tree))
        if any(isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) for node in ast.walk(tree)):
            broken = None
    if broken or not blocks:
        raise Defect(broken or "The reply held no code. Give it in a ```python block.")
    return blocks


def refuse_elisions(lines: list[str], original: list[str]) -> None:
    """Raises Defect if `lines` stand for code with a remark such as `# ... rest unchanged`."""
    layout = layout_of(lines)
    known = {line.strip() for line in original}
    for row, line in enumerate(lines):
        comment = line[layout.comments[row] :] if row in layout.comments else ""
        dots = row in layout.depths and line.removesuffix(comment).strip() == "..."
        if (dots or _ELISION.search(comment)) and line.strip() not in known:
            raise Defect(f"The reply leaves code out (`{line.strip()}`). Write all of it.")
