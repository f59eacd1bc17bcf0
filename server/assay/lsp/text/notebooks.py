"""A notebook's Python cells as one module, so that a cell's import is seen to be used by another."""

import re
from dataclasses import dataclass

from assay.core.errors import InputError
from assay.core.text import split_lines, words_in

_BORDER = "# isort: skip_file\n"
"""Between cells. It also keeps ruff from sorting imports, which could move one out of its cell."""
_MAGIC = re.compile(r"(?m)^(?=[%!]%?[A-Za-z])")
_PYTHON_CELL = re.compile(r"%%(time|timeit|capture|prun)\b")
_HIDDEN = "# isort: magic "


@dataclass(eq=False)
class NotebookCell:
    uri: str
    text: str
    version: int
    is_python: bool


def _as_python(text: str) -> str:
    hidden = (
        "".join(_HIDDEN + line for line in split_lines(text))
        if text.startswith("%%") and not _PYTHON_CELL.match(text)
        else _MAGIC.sub(_HIDDEN, text)
    )
    return f"{hidden}\n{_BORDER}"


def _needed_by_magics(old: str, new: str) -> set[str]:
    """The names in magic commands that the old code had, and the new lacks."""
    hidden = re.compile(rf"(?m)^{_HIDDEN}.*")
    before, after = ({*words_in(hidden.sub("", text))} for text in (old, new))
    return {*words_in(" ".join(hidden.findall(old)))} & before - after


@dataclass(eq=False)
class Notebook:
    order: list[str]
    """The URIs of all its cells."""
    cells: dict[str, NotebookCell]

    def _code(self) -> list[NotebookCell]:
        return [cell for uri in self.order if (cell := self.cells.get(uri)) and cell.is_python]

    def joined(self) -> str:
        return "".join(_as_python(cell.text) for cell in self._code())

    def lines_above(self, uri: str) -> int:
        cells = self._code()
        above = cells[: [cell.uri for cell in cells].index(uri)]
        return sum(len(split_lines(_as_python(cell.text))) for cell in above)

    def parted(self, text: str) -> list[tuple[NotebookCell, str]]:
        """Each cell that differs in a new version of the joined text, with its new text."""
        cells, (*parts, tail) = self._code(), text.split(_BORDER)
        if len(parts) != len(cells) or tail.strip():
            raise InputError("The edit does not fit the notebook's cells, so nothing was changed.")
        if lost := sorted(_needed_by_magics(self.joined(), text)):
            raise InputError(
                f"The edit removes {lost[0]}, which a magic command may use, so nothing was changed."
            )
        changed = (
            (c, part) for c, part in zip(cells, parts, strict=True) if part + _BORDER != _as_python(c.text)
        )
        return [(cell, _ending_like(cell.text, part.replace(_HIDDEN, ""))) for cell, part in changed]


def _ending_like(old: str, new: str) -> str:
    return new.rstrip("\r\n") + old[len(old.rstrip("\r\n")) :]
