"""Indentation and line endings: making a model's code look like the file it goes into."""

import ast
import io
import re
import tokenize
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from assay.core.text import hunks, line_ending, split_lines
from assay.syntax.scanner import mask_fields
from assay.syntax.symbols import parse, parse_strictly

_NOT_CODE = (tokenize.NL, tokenize.COMMENT, tokenize.INDENT, tokenize.DEDENT, tokenize.ENDMARKER)


@dataclass
class Layout:
    """What each line is, by its index from 0."""

    depths: dict[int, int] = field(default_factory=dict[int, int])
    """The lines that start a statement, with its depth of nesting."""
    in_string: set[int] = field(default_factory=set[int])
    """The lines that begin inside a string."""
    in_docstring: set[int] = field(default_factory=set[int])
    comments: dict[int, int] = field(default_factory=dict[int, int])
    """The column at which a line's comment starts."""


def plain_lines(text: str) -> list[str]:
    return [line.rstrip("\r\n") for line in split_lines(text)]


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _tokens(lines: list[str]) -> Iterator[tokenize.TokenInfo]:
    """As many as can be read: the code may have a syntax error."""
    with suppress(tokenize.TokenError, SyntaxError, ValueError):
        yield from tokenize.generate_tokens(io.StringIO(mask_fields("\n".join([*lines, ""]))).readline)


def layout_of(lines: list[str]) -> Layout:
    layout = Layout()
    depth, fresh = 0, True
    opened: list[int] = []
    for token in _tokens(lines):
        row, kind = token.start[0] - 1, tokenize.tok_name[token.type]
        depth += {"INDENT": 1, "DEDENT": -1}.get(kind, 0)
        if kind == "COMMENT":
            layout.comments[row] = token.start[1]
        # From Python 3.12 an f-string is several tokens.
        elif kind.endswith("STRING_START"):
            opened.append(row)
        elif kind.endswith("STRING_END") or kind == "STRING":
            rows = range((row if kind == "STRING" else opened.pop()) + 1, token.end[0])
            (layout.in_docstring if fresh else layout.in_string).update(rows)
        if token.type not in _NOT_CODE:
            if fresh:
                layout.depths[row] = depth
            fresh = kind == "NEWLINE"
    layout.in_string |= layout.in_docstring
    return layout


def indent_unit(lines: list[str]) -> str | None:
    """One level of indentation, as the first block in `lines` has it."""
    starts = [indent_of(lines[row]) for row in layout_of(lines).depths]
    return next((indent[len(starts[0]) :] for indent in starts if len(indent) > len(starts[0])), None)


def reindent(lines: list[str], base: str, unit: str | None = None) -> list[str]:
    """Move code to the indentation `base`, with `unit` for each level. The values of strings are kept."""
    layout = layout_of(lines)
    if not layout.depths:
        return lines
    first = min(layout.depths)
    old_base, old_unit = indent_of(lines[first]), indent_unit(lines)
    moved: list[str] = []
    for row, line in enumerate(lines):
        if row in layout.in_string - layout.in_docstring:
            moved.append(line)
            continue
        indent = indent_of(line).removeprefix(old_base)
        if unit and old_unit and unit != old_unit:
            levels, rest = divmod(len(indent), len(old_unit))
            if row in layout.depths:
                levels, rest = layout.depths[row] - layout.depths[first], 0
            indent = unit * levels + " " * rest
        moved.append(base + indent + line.lstrip(" \t") if line.strip() else "")
    return moved


def parse_start(lines: list[str]) -> ast.Module:
    """The tree of as many of the first lines as parse."""
    end = len(lines)
    while True:
        try:
            return parse_strictly("\n".join(lines[:end]))
        except SyntaxError as error:
            end = max(min(end, error.lineno or 1) - 1, 0)


def _continuations(lines: list[str], rows: set[int]) -> Iterator[int]:
    """The lines that carry on a statement, after one of `rows` in it."""
    layout, changed = layout_of(lines), False
    for row, line in enumerate(lines):
        changed = changed and row not in layout.depths
        if changed and line.strip()[:1] not in "#" and row not in layout.in_string:
            yield row
        changed = changed or row in rows


def _merged(text: str, lines: list[str], key: Callable[[str], str]) -> str:
    old = split_lines(text)
    usual = line_ending(text)
    unterminated = bool(old) and not text.endswith(("\n", "\r"))
    if unterminated:
        old[-1] += line_ending(old[-2]) if len(old) > 1 else usual
    merged = list(old)
    before, after = [key(line.rstrip("\r\n")) for line in old], [key(line) for line in lines]
    changes = list(hunks(before, after))
    if key is str.strip:  # The later lines of a statement that changed are aligned with its new text.
        known = set(plain_lines(text))
        for row in _continuations(lines, {row for *_, k, m in changes for row in range(k, m)}):
            after[row] = after[row] if lines[row] in known else lines[row]
        changes = list(hunks(before, after))
    for i, j, k, m in reversed(changes):
        ending = line_ending(old[i if j > i else max(i - 1, 0)]) if old else usual
        merged[i:j] = [line + ending for line in lines[k:m]]
    return re.sub(r"(\r\n|\r|\n)\Z", "", "".join(merged)) if unterminated else "".join(merged)


def in_style_of(text: str, lines: list[str]) -> str:
    """`lines` as the next version of `text`: old lines keep their bytes, new ones end like a neighbour."""
    exact = _merged(text, lines, str)
    meaning = parse(exact)
    # Lines that differ only in white space count as unchanged, as long as the code means the same.
    for key in (str.strip, str.rstrip) if meaning else ():
        merged = _merged(text, lines, key)
        if merged == exact or (meaning and (tree := parse(merged)) and ast.dump(tree) == ast.dump(meaning)):
            return merged
    return exact
