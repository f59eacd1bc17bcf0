"""Reading examples in prose, such as `add(1, 2) -> 3`."""

import ast
import re
from collections.abc import Collection, Iterator

_GIVES = re.compile(
    r"\s*`?\s*(?:==>|=+>|-+>|==|=|➞|→|#\s*(?:returns?|=>|->)?"
    r"|(?:should|must) (?:return|give|be)|returns?|gives|is)\s*:?\s*`?"
)


def _longest_expression(text: str, wanted: type[ast.expr] | None) -> str | None:
    """The longest start of `text` that is a call with literal arguments, or else a literal."""
    for end in range(min(len(text), 500), 0, -1):
        start = text[:end].rstrip()
        if (
            wanted
            and not start.endswith(")")
            or not wanted
            and re.match(r"\s*[\w(\[*/+-]", text[end:])
            and not re.match(r"\s+[a-zA-Z]", text[end:])
        ):
            continue
        try:
            node = ast.parse(start, mode="eval").body
            values = (
                [*node.args, *(k.value for k in node.keywords)]
                if isinstance(node, ast.Call) and wanted
                else [node]
            )
            if isinstance(node, wanted or ast.expr) and not start.endswith((",", ".")):
                for value in values:
                    ast.literal_eval(value)
                return ast.unparse(node) if not wanted else start
        except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
            continue
    return None


def claims(prose: str, names: Collection[str]) -> Iterator[tuple[str, str]]:
    """Each call of one of `names` (of anything, if there are none) with the value that it is said to give."""
    for found in re.finditer(r"(?<![\w.])(\w+)\(", prose):
        if names and found[1] not in names:
            continue
        line, _, following = prose[found.start() :].partition("\n")
        if not (call := _longest_expression(line, ast.Call)):
            continue
        rest = line[len(call) :]
        if gives := _GIVES.match(rest):
            rest = rest[gives.end() :]
        elif not rest.strip() and prose[: found.start()].rstrip().endswith(">>>"):
            rest = following.partition("\n")[0].strip()
        else:
            continue
        reports_a_fault = re.match(r"[^.;]{0,80}?\b(instead|but|rather|wrong|should)\b", rest)
        if not reports_a_fault and (value := _longest_expression(rest, None)) is not None:
            yield call, value
