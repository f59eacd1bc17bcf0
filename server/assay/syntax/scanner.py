"""Tokens as the newest Python reads them. Before 3.12, `tokenize` ends an f-string at its first inner quote."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

_TOKEN = re.compile(
    r"""(?P<comment>\#[^\r\n]*) | (?P<string>(?i:[rbuft]{0,2})(?P<quote>\"\"\"|'''|"|')) | (?P<word>\w+)
    | (?P<newline>\r\n?|\n) | (?P<continuation>\\(?:\r\n?|\n)) | (?P<group>[(\[{]) | (?P<sign>[=!<>]=|\*\*|\S)""",
    re.VERBOSE,
)
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_FIELD_END = re.compile(r"(=\s*)?(![sra]\s*)?[:}]")
_PLAIN = re.compile(r"""[^\\{}'"\r\n]*""")
_ESCAPE = re.compile(r"\\(N\{[^}]*\}|\r\n|[^{}])?")
_RAW_ESCAPE = re.compile(r"\\(\r\n|[^{}])?")


@dataclass
class Token:
    kind: str
    text: str
    """Of a group, its opening bracket. Of a string, its prefix and quote. Of a field, nothing."""
    start: int
    end: int
    inner: list["Token"] = field(default_factory=list["Token"])
    """What a group or a field holds, or the fields of a string."""


class _Malformed(Exception):
    pass


def _read(text: str, at: int) -> Token | None:
    if not (found := _TOKEN.search(text, at)):
        return None
    token = Token(found.lastgroup or "", found[0], *found.span())
    if token.kind == "group":
        token.inner, closer = _read_until(text, token.end, (")", "]", "}"))
        if closer.text != _CLOSERS[token.text]:
            raise _Malformed
        token.end = closer.end
    elif token.kind == "string":
        token.end = _read_literal(text, token.end, token, found["quote"])
    return token


def _read_until(text: str, at: int, ends: tuple[str, ...]) -> tuple[list[Token], Token]:
    tokens: list[Token] = []
    while token := _read(text, at):
        if token.text in ends:
            return tokens, token
        tokens.append(token)
        at = token.end
    raise _Malformed


def _read_field(text: str, at: int, string: Token) -> int:
    tokens, after = _read_until(text, at, ("=", "!", ":", "}"))
    string.inner.append(Token("field", "", at, after.start, tokens))
    if not (ending := _FIELD_END.match(text, after.start)):
        raise _Malformed
    return _read_literal(text, ending.end(), string, "}") if ending[0].endswith(":") else ending.end()


def _read_literal(text: str, at: int, string: Token, closer: str) -> int:
    """The text of a string, or of a format specification, and its fields. Returns where it ends."""
    prefix = string.text.rstrip("'\"").lower()
    has_fields, is_long = "f" in prefix or "t" in prefix, len(string.text) - len(prefix) == 3
    escape = _ESCAPE if has_fields and "r" not in prefix else _RAW_ESCAPE
    while (plain := _PLAIN.match(text, at)) and not text.startswith(closer, at := plain.end()):
        character = text[at : at + 1]
        if not character or (character in "\r\n" and not is_long):
            raise _Malformed
        if escaped := escape.match(text, at):
            at = escaped.end()
        elif not has_fields or character not in "{}":
            at += 1
        elif closer != "}" and text.startswith(character * 2, at):
            at += 2
        elif character == "{":
            at = _read_field(text, at + 1, string)
        else:
            raise _Malformed
    return at + len(closer)


def scan(text: str) -> list[Token]:
    """As many as can be read: the code may have a syntax error."""
    tokens: list[Token] = []
    with suppress(_Malformed, RecursionError):
        while token := _read(text, tokens[-1].end if tokens else 0):
            tokens.append(token)
    return tokens


def walk(tokens: Iterable[Token]) -> Iterator[Token]:
    for token in tokens:
        yield token
        yield from walk(token.inner)


def mask_fields(text: str) -> str:
    """For `tokenize`: each f-string or t-string as a plain string that starts and ends at the same places."""
    masked, done = list[str](), 0
    for token in walk(scan(text)):
        if token.kind == "string" and token.inner and token.start >= done:
            inside = re.sub(r"[^\r\n]", " ", text[token.start + 1 : token.end - 1])
            masked += [text[done : token.start], '"', re.sub(r"\r\n?|\n", r"\\\g<0>", inside), '"']
            done = token.end
    return "".join([*masked, text[done:]])
