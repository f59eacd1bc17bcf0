"""Tools that read and search the private view."""

import asyncio
import re
import time
from collections.abc import Iterator
from fnmatch import fnmatch
from typing import Literal

from pydantic import BaseModel, Field

from assay.core.errors import InputError
from assay.core.patterns import PatternError, compiled
from assay.core.text import LineIndex, split_lines
from assay.tools.checking import FileInput
from assay.tools.context import MOST_CHARACTERS, Input, ToolContext
from assay.workspace.import_index import source_of

_MOST_MATCHES, _LONGEST_LINE = 50, 240
_SEARCH_SECONDS = 10


class ReadInput(FileInput):
    start: int = Field(1, ge=1, description="The first line.")
    end: int | None = Field(None, ge=1)


class Excerpt(BaseModel):
    text: str
    start: int
    end: int
    lines: int = Field(description="In the whole file.")


async def read_file(context: ToolContext, given: ReadInput) -> Excerpt:
    """Read a file, or some of its lines. A long one comes in parts."""
    lines = split_lines(context.view.text(context.path(given.path)))
    shown: list[str] = []
    room = MOST_CHARACTERS
    for line in lines[given.start - 1 : given.end]:
        if len(line) > room and shown:
            break
        shown.append(re.sub(r"\r\n?\Z", "\n", line[:room]))
        room -= len(line)
    return Excerpt(text="".join(shown), start=given.start, end=given.start + len(shown) - 1, lines=len(lines))


class SearchInput(Input):
    query: str = Field(min_length=1, max_length=1000)
    regex: bool = False
    glob: str = Field("*", description="Only these paths, such as src/*.py.")


class Match(BaseModel):
    path: str
    line: int
    text: str


class Matches(BaseModel):
    matches: list[Match]
    more: bool = Field(description="Whether some were left out.")


def _listed(found: Iterator[Match]) -> Matches:
    matches = [match for _, match in zip(range(_MOST_MATCHES + 1), found, strict=False)]
    return Matches(matches=matches[:_MOST_MATCHES], more=len(matches) > _MOST_MATCHES)


def _match(context: ToolContext, path: str, number: int, line: str) -> Match:
    # Redacted first, since the start of a secret is not known for one.
    return Match(path=path, line=number, text=context.tester.redactor.redact(line).strip()[:_LONGEST_LINE])


def _search(context: ToolContext, given: SearchInput) -> Iterator[Match]:
    pattern = compiled(given.query if given.regex else re.escape(given.query))
    view, deadline = context.view, time.monotonic() + _SEARCH_SECONDS
    for path in sorted(view.paths(), key=lambda p: (not p.endswith(".py"), p)):
        if context.hides(path) or not any(
            fnmatch(name, given.glob) for name in (path, path.rpartition("/")[2])
        ):
            continue
        if "\0" not in (text := source_of(view, path)):
            index: LineIndex | None = None
            seen: set[int] = set()
            for found in pattern.finditer(text, timeout=max(deadline - time.monotonic(), 0.001)):
                index = index or LineIndex(text)
                if (row := index.position(found.start())[0]) not in seen:
                    seen.add(row)
                    yield _match(context, path, row + 1, "".join(index.lines[row : row + 1]))


async def search_code(context: ToolContext, given: SearchInput) -> Matches:
    """Find the lines of the workspace that hold a text, or match a regular expression."""
    try:
        return await asyncio.to_thread(_listed, _search(context, given))
    except PatternError as error:
        raise InputError(f"That is not a regular expression: {error}.") from None
    except TimeoutError:
        raise InputError(f"The search took over {_SEARCH_SECONDS} s. Narrow the query or the glob.") from None


class NameInput(FileInput):
    name: str = Field(pattern=r"^[\w.]+$")
    line: int | None = Field(None, ge=1, description="Where the name stands. Default: its first use in code.")


async def _places(
    context: ToolContext, given: NameInput, kind: Literal["definition", "references"]
) -> Matches:
    path, view = context.python_file(given.path), context.view
    index = LineIndex(view.text(path))
    uses = re.finditer(rf"\b{re.escape(given.name.rpartition('.')[2])}\b", view.text(path))
    offsets = [use.start() for use in uses if given.line in (None, index.position(use.start())[0] + 1)]
    if not offsets:
        raise InputError(f"{given.name} is not in {path}{f', line {given.line}' if given.line else ''}.")
    places: list[tuple[str, int]] = []
    for offset in offsets[:5]:  # The first may be in a comment.
        if places := await context.checks.checkers.pyright.find(view, path, offset, kind):
            break
    lines = {file: split_lines(source_of(view, file)) for file, _ in places if not context.hides(file)}
    return _listed(
        _match(context, file, line, "".join(lines[file][line - 1 : line]))
        for file, line in places
        if lines.get(file)
    )


async def find_definition(context: ToolContext, given: NameInput) -> Matches:
    """Find where a name that a file uses is defined in the workspace."""
    return await _places(context, given, "definition")


async def find_references(context: ToolContext, given: NameInput) -> Matches:
    """Find every use of a name that a file defines or uses."""
    return await _places(context, given, "references")
