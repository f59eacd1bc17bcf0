"""Finding the line of a function that the model would most surely have written otherwise.

Shown a faulty function, a small model copies it. So it is shown only what comes before each line,
and asked to write that line. Where it departs from the user's line, the odds of its token against the
user's say how sure it is.
"""

import ast
import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from itertools import pairwise

from assay.core.budget import Budget
from assay.proposers.models.exchange import FENCE, Query, Reply
from assay.proposers.replies.restore import function_in
from assay.syntax.layout import layout_of
from assay.syntax.names import free_names, is_builtin
from assay.syntax.symbols import body_without_docstring, parse

Ask = Callable[[Query], Awaitable[Reply]]

_MOST_LINES = 24


def _questionable_rows(lines: list[str]) -> list[int]:
    """The statements of a function that take one line each; none if asking about all would take too long."""
    node = function_in(lines)
    body = body_without_docstring(node) if node and parse("\n".join(lines)) else []
    if not node or not body:
        return []
    first = max(body[0].lineno - 1, node.lineno)
    rows = [row for row in layout_of(lines).depths if row >= first]
    code = [row for row, line in enumerate(lines) if line.strip() and not line.lstrip().startswith("#")]
    continued = {row for row, following in pairwise(code) if following not in rows}
    rows = [row for row in rows if row not in continued and not lines[row].strip(" \t:").isidentifier()]
    return rows if len(rows) <= _MOST_LINES else []


def _is_a_change(lines: list[str], changed: list[str]) -> bool:
    """A line that names a variable in its own way leaves the later lines reading one that is gone."""
    old, new = parse("\n".join(lines)), parse("\n".join(changed))
    if not old or not new or ast.dump(old) == ast.dump(new):
        return False
    variables = {node.id for node in ast.walk(old) if isinstance(node, ast.Name)} - free_names(old)
    return all(map(is_builtin, variables & free_names(new)))


async def _sureness(ask: Ask, query: Query, reply: Reply, theirs: str) -> float:
    """The log odds, at the first token where `reply` departs from `theirs`, of that token against theirs."""
    agreed = ""
    odds: Mapping[str, float] = {}
    for token in reply.tokens:
        if not theirs.lstrip().startswith(token.text.strip()):
            odds = token.odds
            break
        theirs = theirs.lstrip().removeprefix(token.text.strip())
        agreed += token.text
    if not odds:
        # The server gives no odds for a token that it guessed ahead, but always does for the first.
        probe = await ask(replace(query, opening=query.opening + agreed, extent="token"))
        odds = probe.tokens[0].odds if probe.tokens else {}
    if not odds:
        return 0.0
    rest = theirs.lstrip()
    matching = [
        value
        for text, value in odds.items()
        if ((text.strip() and rest.startswith(text.strip())) if rest else text.startswith("\n"))
    ]
    return max(odds.values()) - max(matching, default=min(odds.values()))


async def doubted_versions(ask: Ask, query: Query, lines: list[str], budget: Budget) -> list[str]:
    """Versions of a function with one line changed, surest first. `query` asks for it to be written anew."""
    versions: list[tuple[float, str]] = []
    comments = layout_of(lines).comments
    for row in _questionable_rows(lines):
        if budget.exhausted():
            break
        line = lines[row][: comments.get(row)].rstrip()
        # Given its first word, the model writes the same kind of statement, which fits the lines after it.
        start = re.split(r"(?<=\w)\b", line, maxsplit=1)[0]
        opening = FENCE + "\n".join([*lines[:row], start])
        asked = replace(query, opening=opening, extent="line", temperature=0.0)
        reply = await ask(asked)
        written = start + reply.text.removeprefix(opening)
        code = written[: layout_of([written]).comments.get(0)].rstrip()
        changed = [*lines[:row], code, *lines[row + 1 :]]
        if not reply.cut_off and _is_a_change(lines, changed):
            versions.append(
                (await _sureness(ask, asked, reply, line.removeprefix(start)), "\n".join(changed))
            )
    return [f"{FENCE}{code}\n```" for _, code in sorted(versions, key=lambda version: -version[0])]
