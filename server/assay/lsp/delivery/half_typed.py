"""Finding the line that the user has begun and not finished, which would fail any edit that is carried over it."""

from dataclasses import replace

from assay.core.diagnostic import difference
from assay.lsp.sessions import Opened
from assay.lsp.text.documents import saved_text
from assay.syntax.symbols import parse, parse_strictly

_UNDEFINED_NAME = "F821"


async def find_half_typed(then: Opened, now: Opened, *, names: bool) -> str | None:
    """A line typed between the two that does not parse, as `path:line`. With `names`, one with a name cut short."""
    root = now.workspace.root
    for file, text in now.where.buffers.items():
        before = then.where.buffers.get(file, saved_text(file))
        if text == before or not (isinstance(text, str) and isinstance(before, str)):
            continue
        if file.suffix != ".py" or not file.is_relative_to(root) or parse(before) is None:
            continue
        path = file.relative_to(root).as_posix()
        try:
            parse_strictly(text)
        except SyntaxError as error:
            return f"{path}:{error.lineno or 1}"
        if names:
            old, new = [await now.service.lint(replace(side.where, file=file)) for side in (then, now)]
            if undefined := [found for found in difference(new, old) if found.rule == _UNDEFINED_NAME]:
                return f"{path}:{undefined[0].line}"
    return None
