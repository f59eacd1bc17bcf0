"""Between the editor's positions and the engine's lines."""

from collections.abc import Callable
from functools import lru_cache

from lsprotocol import types

from assay.core.text import Encoding, LineIndex, hunks, smallest_edits, split_lines


@lru_cache(maxsize=8)
def line_index(text: str) -> LineIndex:
    return LineIndex(text)


def position(text: str, line: int, column: int, encoding: Encoding) -> types.Position:
    """From a line counted from 1 and a column in code points."""
    index = line_index(text)
    return types.Position(*index.position(index.offset(max(line - 1, 0), max(column, 0)), encoding))


def line_range(text: str, line: int, encoding: Encoding) -> types.Range:
    """A line, counted from 1, without its indent."""
    content = "".join(line_index(text).lines[line - 1 : line])
    columns = (len(content) - len(content.lstrip()), len(content))
    return types.Range(*(position(text, line, column, encoding) for column in columns))


def selected_lines(start: tuple[int, int], end: tuple[int, int]) -> tuple[int, int]:
    """The first and last line of a selection, counted from 1."""
    start, end = sorted((start, end))
    # A selection of whole lines ends at the start of the next one.
    last = end[0] if end[1] == 0 and end[0] > start[0] else end[0] + 1
    return start[0] + 1, last


def text_edits(old: str, new: str, encoding: Encoding) -> list[types.TextEdit]:
    index = line_index(old)

    def at(offset: int) -> types.Position:
        return types.Position(*index.position(offset, encoding))

    return [types.TextEdit(types.Range(at(e.start), at(e.end)), e.new) for e in smallest_edits(old, new)]


@lru_cache(maxsize=16)
def line_map(old: str, new: str) -> Callable[[int], tuple[int, bool]]:
    """Gives where a line of `old` is in `new`, and whether it is unchanged. Lines count from 1."""
    changes = [] if old == new else list(hunks(split_lines(old), split_lines(new)))

    def carry(line: int) -> tuple[int, bool]:
        shift = 0
        for start, end, new_start, new_end in changes:
            if line <= start:
                break
            if line <= end:
                return max(1, min(new_start + line - start, new_end)), False
            shift = new_end - end
        return line + shift, True

    return carry
