"""The function at the cursor, found from nearby lines: parsing a long file would delay the light bulb."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from assay.syntax.symbols import functions, is_stub

_DEF = re.compile(r"[ \t]*(?:async\s+)?def\s+(\w+)")
_LONGEST_STUB = 200


@dataclass(frozen=True)
class Enclosing:
    name: str
    """Without its class."""
    line: int
    """The line of its `def`, counted from 1."""
    stub: bool


def _indent(line: str) -> int | None:
    """None for a line that says nothing about nesting."""
    content = line.lstrip()
    return None if not content or content.startswith(("#", ")", "]")) else len(line) - len(content)


def _header(lines: Sequence[str], index: int) -> int | None:
    """The outermost `def` around a line. A nested function is part of the one around it."""
    while index + 1 < len(lines) and lines[index].lstrip().startswith("@"):
        index += 1
    cursor = lines[index]
    # A comment or blank line belongs to the block that its own indent puts it in.
    depth = len(cursor.rstrip("\r\n")) - len(cursor.lstrip().rstrip("\r\n"))
    if _DEF.match(cursor) or cursor.lstrip().startswith((")", "]")):
        depth += 1
    header = None
    while index >= 0 and depth > 0:
        indent = _indent(lines[index])
        if indent is not None and indent < depth:
            depth, header = indent, index if _DEF.match(lines[index]) else header
        index -= 1
    return header


def _is_stub(lines: Sequence[str], header: int) -> bool:
    depth = _indent(lines[header]) or 0
    block = [lines[header]]
    for line in lines[header + 1 : header + _LONGEST_STUB]:
        indent = _indent(line)
        if indent is not None and indent <= depth:
            break
        block.append(line)
    if not any(_indent(line) for line in block[1:]) and lines[header].rstrip().endswith(":"):
        return True
    found = functions(("if True:\n" if depth else "") + "".join(block))
    return bool(found) and is_stub(found[0])


def enclosing(lines: Sequence[str], line: int) -> Enclosing | None:
    """`line` counts from 1."""
    header = _header(lines, line - 1) if 0 < line <= len(lines) else None
    named = None if header is None else _DEF.match(lines[header])
    return Enclosing(named[1], header + 1, _is_stub(lines, header)) if named and header is not None else None
