"""Parsing syntax that is newer than the Python that Assay runs on.

Each such construct is covered with older syntax of the same size, so that every position stays right. The tree
is then given what was covered, in fields that `ast.dump` and `ast.walk` see, so that no change in it goes unnoticed.
A construct that this Python can parse is never covered: it gives the same nodes whatever else the file holds.
"""

import ast
import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import groupby
from typing import Any

from assay.core.text import LineIndex, TextEdit, apply_edits
from assay.syntax.scanner import Token, scan

_Mend = Callable[[Any], ast.AST | None]
"""Changes a node, or returns one to take its place."""
_COMPREHENSIONS = ast.ListComp, ast.SetComp, ast.GeneratorExp

# `ast.unparse` goes by the name of a node's class, and writes the `id` of a Name as it is.
_Verbatim: Any = type("Name", (ast.expr,), {"_fields": ("id", "values")})


@lru_cache(maxsize=4096)
def _is_known(source: str) -> bool:
    try:
        ast.parse(source)
    except (SyntaxError, ValueError):
        return False
    return True


def _add_field(node: Any, name: str, value: object) -> None:
    node._fields = tuple(dict.fromkeys((*node._fields, name)))
    setattr(node, name, value)


def _blank(text: str) -> str:
    """Columns count bytes."""
    return re.sub(r"[^\r\n]+", lambda line: " " * len(line[0].encode()), text)


def _code(tokens: Sequence[Token], *ignored: str) -> list[Token]:
    return [token for token in tokens if token.kind not in ("comment", "continuation", *ignored)]


def _split(tokens: Sequence[Token], sign: str) -> Iterator[list[Token]]:
    return ([*part] for is_sign, part in groupby(tokens, lambda token: token.text == sign) if not is_sign)


class _Lowering:
    def __init__(self, text: str) -> None:
        self._text, self._index = text, LineIndex(text)
        self.edits: list[TextEdit] = []
        self._mends: dict[tuple[int, int], tuple[Any, _Mend]] = {}
        """By the place where a node starts, its classes and what to do with it."""

    def _place(self, offset: int) -> tuple[int, int]:
        line, column = self._index.position(offset, "utf-8")
        return line + 1, column

    def _locate(self, node: Any, start: int, end: int) -> Any:
        node.lineno, node.col_offset = self._place(start)
        node.end_lineno, node.end_col_offset = self._place(end)
        return node

    def _refuse(self, place: tuple[int, int]) -> SyntaxError:
        return SyntaxError("invalid syntax", ("<unknown>", place[0], place[1] + 1, ""))

    def _cover(self, start: int, end: int, first: str = "", last: str = "") -> None:
        blank = _blank(self._text[start:end])
        self.edits.append(TextEdit(start, end, first + blank[len(first) : len(blank) - len(last)] + last))

    def _substitute(self, start: int, end: int, node: ast.AST) -> None:
        self._cover(start, end, "(", ")")
        self._mends[self._place(start)] = ast.Tuple, lambda _: self._locate(node, start, end)

    def _mark(self, token: Token, kinds: Any, name: str, value: object) -> None:
        self._mends[self._place(token.start)] = kinds, partial(_add_field, name=name, value=value)

    def _parse_expression(self, start: int, end: int) -> ast.expr:
        line, column = self._place(start)
        # Padding gives the expression its true position. On the first line, the bracket takes up one column.
        before = "(" + "\n" * (line - 1) + " " * (column - 1 if line == 1 else column)
        match parse_newest(f"{before}{self._text[start:end]})").body:
            case [ast.Expr(ast.Tuple([]))] if "(" not in self._text[start:end]:
                raise self._refuse((line, column))
            case [ast.Expr(value)]:
                bare = (value.lineno, value.col_offset) == (1, 0)
                return self._locate(value, start, end) if bare else value
            case _:
                raise self._refuse((line, column))

    def _read_type_parameter(self, tokens: list[Token]) -> ast.arg:
        """As an `arg`, whose annotation is the bound."""
        head, *default = _split(tokens, "=")
        named, *bound = _split(head, ":")
        shape = " ".join(token.text for token in named)
        if not re.fullmatch(r"(\*\*? )?[^\W\d]\w*", shape) or tokens[-1].text in (":", "="):
            raise self._refuse(self._place(tokens[0].start))
        parameter = self._locate(ast.arg(named[-1].text), tokens[0].start, tokens[-1].end)
        if bound:
            parameter.annotation = self._parse_expression(bound[0][0].start, head[-1].end)
        _add_field(parameter, "stars", [token.text for token in tokens if token.text in ("*", "**")])
        if default:
            starred = default[0][0].text == "*" and len(default[0]) > 1
            first = default[0][1] if starred else default[0][0]
            _add_field(parameter, "default_value", self._parse_expression(first.start, tokens[-1].end))
        return parameter

    def _read_type_parameters(self, group: Token) -> list[ast.arg]:
        if not (parts := [*_split(_code(group.inner, "newline"), ",")]):
            raise self._refuse(self._place(group.start))
        return [*map(self._read_type_parameter, parts)]

    def _is_known_list(self, group: Token) -> bool:
        return _is_known(f"class C{self._text[group.start : group.end]}: pass")

    def _lower_definition(self, first: Token, parameters: Token, after: Token) -> None:
        if not self._is_known_list(parameters):
            self._mark(first, ast.stmt, "type_params", self._read_type_parameters(parameters))
            if after.text == "(":
                self._cover(parameters.start, after.start + 1, "(")
            else:
                self._cover(parameters.start, parameters.end, "(", ")" if first.text == "class" else "")

    def _lower_alias(self, keyword: Token, name: Token, after: Token) -> None:
        """`type A[T] = ...` is covered with `_:   A( ) = ...`."""
        generic = after.text == "["
        if _is_known("type A = B") and (not generic or self._is_known_list(after)):
            return
        parameters = self._read_type_parameters(after) if generic else []
        self._cover(keyword.start, keyword.end, "_:")
        if generic:
            self._cover(after.start, after.end, "(", ")")

        def mend(node: ast.AnnAssign) -> None:
            node.target = self._locate(ast.Name(name.text, ast.Store()), name.start, name.end)
            node.annotation = self._locate(ast.Constant("TypeAlias"), keyword.start, keyword.end)
            _add_field(node, "type_params", parameters)

        self._mends[self._place(keyword.start)] = ast.AnnAssign, mend

    def _lower_handler(self, tokens: list[Token]) -> None:
        kinds = next(_split(tokens[1:] if tokens[0].text == "*" else tokens, ":"), list[Token]())
        if "," in (token.text for token in kinds) and not _is_known("try: pass\nexcept A, B: pass"):
            start, end = kinds[0].start, kinds[-1].end
            self._substitute(start, end, self._parse_expression(start, end))

    def _lower_statement(self, tokens: list[Token]) -> None:
        match ["NAME" if n == 1 and t.kind == "word" else t.text for n, t in enumerate(tokens[:5])]:
            case ["def" | "class", "NAME", "[", _, *_]:
                self._lower_definition(tokens[0], tokens[2], tokens[3])
            case ["async", "NAME", _, "[", _]:
                self._lower_definition(tokens[0], tokens[3], tokens[4])
            case ["type", "NAME", "=", *_] | ["type", "NAME", "[", "=", *_]:
                self._lower_alias(*tokens[:3])
            case ["except", _, *_]:
                self._lower_handler(tokens[1:])
            case ["lazy", "NAME", *_] if tokens[1].text in ("import", "from") and not _is_known(
                "lazy import a"
            ):
                self._cover(tokens[0].start, tokens[1].end, tokens[1].text)
                self._mark(tokens[0], ast.stmt, "is_lazy", 1)
            case _:
                pass

    def lower_statements(self, tokens: list[Token]) -> None:
        for kind, line in groupby(_code(tokens), lambda token: token.kind == "newline"):
            code = [] if kind else [*line]
            for start in range(len(code)):
                if not start or code[start - 1].text in (";", ":"):
                    self._lower_statement(code[start:])

    def _lower_strings(self, strings: list[Token]) -> None:
        start, end = strings[0].start, strings[-1].end
        if not any(re.search("(?i)[ft]", one.text) for one in strings) or _is_known(
            f"({self._text[start:end]})"
        ):
            return
        values = [
            self._locate(
                ast.FormattedValue(self._parse_expression(one.start, one.end), -1), one.start, one.end
            )
            for string in strings
            for one in string.inner
        ]
        source = " ".join(self._text[string.start : string.end] for string in strings)
        self._substitute(start, end, _Verbatim(re.sub(r"\r\n?", "\n", source), values))

    def lower_expressions(self, tokens: list[Token], covered: set[int]) -> None:
        """`covered` has the offsets of what has been parsed on its own."""
        for is_string, run in groupby(
            tokens, lambda token: token.kind == "string" and token.start not in covered
        ):
            if is_string:
                self._lower_strings([*run])
                continue
            for group in (token for token in run if token.kind == "group"):
                inner = _code(group.inner, "newline")
                unpacks = inner and inner[0].text in ("*", "**") and "for" in (token.text for token in inner)
                if unpacks and inner[0].start not in covered and not _is_known("[*a for a in b]"):
                    self._cover(inner[0].start, inner[0].end)
                    self._mark(group, _COMPREHENSIONS, "stars", inner[0].text)
                self.lower_expressions(inner, covered)

    def mend(self, tree: ast.Module) -> None:
        def mended(node: Any) -> Any:
            place = getattr(node, "lineno", 0), getattr(node, "col_offset", 0)
            kinds, mend = self._mends.get(place, ((), None))
            # A longer tuple may start with the cover `( )`.
            if not (mend and isinstance(node, kinds)) or getattr(node, "elts", None):
                return node
            del self._mends[place]
            return mend(node) or node

        for parent in [*ast.walk(tree)]:
            for name, value in [*ast.iter_fields(parent)]:
                held: Any = value
                setattr(parent, name, [*map(mended, held)] if type(value) is list else mended(held))
        # As in `print f"..."`, where the cover was read as a call.
        if self._mends:
            raise self._refuse(min(self._mends))


def parse_newest(text: str) -> ast.Module:
    """As `ast.parse`, on the newest Python."""
    try:
        return ast.parse(text)
    except SyntaxError as error:
        first = error
    lowering, tokens = _Lowering(text), scan(text)
    try:
        lowering.lower_statements(tokens)
        covered = {offset for edit in lowering.edits for offset in range(edit.start, edit.end)}
        lowering.lower_expressions(_code(tokens), covered)
        if not lowering.edits:
            raise first
        tree = ast.parse(apply_edits(text, lowering.edits))
        lowering.mend(tree)
    except SyntaxError as error:
        lines = LineIndex(text).lines
        error.text = lines[min(error.lineno or 1, len(lines)) - 1]
        raise error from None
    return tree
