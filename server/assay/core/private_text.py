"""Recognising pieces of private text in a message, however they were escaped or cut.

Both are reduced to their words in lower case, which quoting, `repr`, JSON, URL and HTML escapes leave alone.
What public files say too is no secret, and neither are the words in which Python reports a failure.
"""

import base64
import builtins
import keyword
import re
from bisect import bisect
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import accumulate, groupby
from urllib.parse import quote

Span = tuple[int, int]

_WORD = re.compile(
    r"\\+(?:x[0-7][\da-f]|u00[0-7][\da-f]|[nrt])|%(?:25)*[0-7][\dA-F]|&(?:amp;)*(?:quot|apos|lt|gt|amp|#\w+);"
    r"|([^\W_]+)"
)
_VARIABLE = re.compile(r"^\s*(?:export\s+)?[A-Z]+(?:[A-Z\d]*_[A-Z\d_]+)?\s*(?::[^=]+)?=(?=[^=])")
_QUOTED = re.compile(r"""(["'])((?:\\.|(?!\1)[^\\])*)\1(\s*:)?""")
_ASSIGNED = re.compile(r"""\s*(?:export |- )?[\w.-]+\s*(?:=|: )\s*([^"'\s].*)""")
_UNUSUAL = re.compile(r"\d[^\W\d]|[^\W\d]\d")
_CUT = re.compile(r"\.\.\.|…")
_ENCODED = re.compile(r"[\w+/-]{12,}", re.ASCII)
_SYMBOLS = "!@#$%^&*~+?"
_GRAM = 8
"""So many characters in a row are taken for a piece of the text. Fewer would match by chance."""
_PLAIN, _SURE = 12, 28
"""Plain words match by chance for longer. The first suffices in a test's output, and the second anywhere."""
_FEW_WORDS = 4
_ORDINARY = frozenset(
    re.findall(
        r"[a-z]+",
        " ".join([*keyword.kwlist, *dir(builtins)]).lower()
        + """ a an the of to by at on no has have was be been but got did does cannot must than too many more
        where assertion argument arguments positional required missing unexpected expected actual takes given
        attribute defined object nonetype callable iterable subscriptable supported unsupported operand between
        instances index out division zero invalid literal base value values such file directory module named
        items item contains first extra left right diff differ differing omitting identical full equal lists
        traceback most recent call last line self test tests py error errors failed passed skipped
        null yes off default localhost fix generate refine verified unproven clean question agent search""",
    )
)


def reduce_to_words(text: str) -> str:
    return " ".join(filter(None, _WORD.findall(text))).lower()


def is_ordinary(word: str) -> bool:
    return word in _ORDINARY or (word.isdigit() and len(word) < 4)


def _spellings(line: str) -> set[str]:
    """Escapes do change the letters that are not ASCII."""
    if line.isascii():
        return {line}
    data = line.encode(errors="replace")
    latin = line.encode("latin-1", errors="replace")
    escaped = ascii(line)[1:-1], repr(data)[2:-1], repr(latin)[2:-1], quote(data, safe=" =:\"',")
    as_json = re.sub(r"[^\0-\x7f]", lambda found: f"\\u{ord(found[0]):04x}", line)
    return {line, *escaped, as_json, data.decode("latin-1"), latin.decode(errors="replace")}


def _values(line: str) -> Iterator[str]:
    """The parts of a line that a program might take from it, in whatever format it is."""
    yield from (text for _, text, is_key in _QUOTED.findall(line) if not is_key)
    yield from re.findall(r">([^<>]+)</", line)
    if assigned := _ASSIGNED.match(line):
        yield assigned[1].partition(" #")[0]
    cells = re.split(r"[,;|:@=\s]", line)
    is_row = not assigned and " " not in line and line[-1:] not in ":]>"
    yield from (
        cell for cell in cells if _UNUSUAL.search(cell) or (is_row and (cell == line or not cell.isdigit()))
    )


def _decoded(word: str) -> Iterator[str]:
    with suppress(ValueError):
        yield bytes.fromhex(word).decode()
    with suppress(ValueError):
        yield base64.urlsafe_b64decode(f"{word}==").decode()


class PrivateText:
    def __init__(self, texts: Iterable[str]) -> None:
        lines: list[str] = []
        self._whole: set[str] = set()
        """Values of a few words."""
        self._ends: set[str] = set()
        """How each value starts and ends."""
        for line in dict.fromkeys(line.strip() for text in texts for line in text.splitlines()):
            for spelling in _spellings(line):
                # The name of a variable says what a failure is about, and nothing of its value.
                lines.append(reduce_to_words(_VARIABLE.sub("", spelling)))
                for value in _values(spelling):
                    self._add_value(value)
        self._text = "".join(f" {line} \n" for line in lines)
        self._grams = {line[at : at + _GRAM] for line in lines for at in range(len(line) - _GRAM + 1)}

    def _add_value(self, value: str) -> None:
        words = reduce_to_words(value)
        if len(value) >= 4 and len(words) >= 3 and not is_ordinary(words):
            self._ends.update(end for n in (_GRAM, _PLAIN) for end in (words[:n], words[-n:]))
            self._whole.update([words] if words.count(" ") < _FEW_WORDS else [])

    def find(self, line: str, is_public: Callable[[str], bool], output: bool) -> list[Span]:
        """The pieces in one line. If it is the `output` of the project's code, less evidence is enough."""
        if not self._text:
            return []
        found = [match for match in _WORD.finditer(line) if match[1]]
        words = [match[1].lower() for match in found]
        cuts = [match.span() for match in _CUT.finditer(line)]
        before = {n for n, word in enumerate(found) for at, _ in cuts if 0 <= at - word.end() <= 1}
        after = {n for n, word in enumerate(found) for _, at in cuts if 0 <= word.start() - at <= 1}
        pieces = [
            *(piece for piece in self._wholes(words, output) if not is_public(piece[2])),
            *(
                (first, last, text)
                for first, last, text in (*self._runs(words), *self._stumps(words, before, after))
                if (last in before or first in after or self._is_telling(text, output))
                and not _is_harmless(text, is_public)
            ),
        ]
        spans = [_with_symbols(line, found[first].start(), found[last].end()) for first, last, _ in pieces]
        for match in _ENCODED.finditer(line):
            if any(self.find(text, is_public, False) for text in _decoded(match[0])):
                spans.append(match.span())
        return spans

    def _is_telling(self, text: str, output: bool) -> bool:
        anywhere, at_an_end = (_PLAIN, _GRAM) if output else (_SURE, _PLAIN)
        if len(text) >= anywhere or _UNUSUAL.search(text) or (output and any(map(str.isdigit, text))):
            return True
        return len(text) >= at_an_end and not self._ends.isdisjoint((text[:at_an_end], text[-at_an_end:]))

    def _wholes(self, words: list[str], output: bool) -> Iterator[tuple[int, int, str]]:
        """Like the next two, it gives the first and last word of each piece, and the text that matched."""
        for first in range(len(words)):
            for last in range(first, min(first + _FEW_WORDS, len(words))):
                text = " ".join(words[first : last + 1])
                if text in self._whole and (output or len(text) >= (6 if _UNUSUAL.search(text) else _GRAM)):
                    yield first, last, text

    def _runs(self, words: list[str]) -> Iterator[tuple[int, int, str]]:
        text = " ".join(words)
        runs: list[Span] = []
        at = 0
        while at + _GRAM <= len(text):
            if text[at : at + _GRAM] in self._grams:
                end = self._end_of_match(text, at)
                runs.append((at, end))
                at = end - _GRAM  # Another piece may start within its last letters.
            at += 1
        starts = list(accumulate((len(word) + 1 for word in words), initial=0)) if runs else []
        for start, end in runs:
            parts = {
                n: word[max(start - starts[n], 0) : max(end - starts[n], 0)] for n, word in enumerate(words)
            }
            # A few letters of the word next to it match by chance.
            kept = [n for n, part in parts.items() if part == words[n] or len(part) >= _GRAM]
            if len(matched := " ".join(parts[n] for n in kept)) >= _GRAM:
                yield kept[0], kept[-1], matched

    def _end_of_match(self, text: str, start: int) -> int:
        least = most = start + _GRAM
        while most < len(text) and text[most + 1 - _GRAM : most + 1] in self._grams:
            most += 1
        if most == least or text[start:most] in self._text:
            return most
        return least + bisect(
            range(least + 1, most), False, key=lambda end: text[start:end] not in self._text
        )

    def _stumps(self, words: list[str], before: set[int], after: set[int]) -> Iterator[tuple[int, int, str]]:
        """What is left on either side of a cut, however short."""
        for n in range(_FEW_WORDS):
            for first, last in (*((at - n, at) for at in before), *((at, at + n) for at in after)):
                text = " ".join(words[first : last + 1]) if first >= 0 and last < len(words) else ""
                if len(text) >= 3 and (f" {text}" if last in before else f"{text} ") in self._text:
                    yield first, last, text


def _is_harmless(text: str, is_public: Callable[[str], bool]) -> bool:
    phrases = groupby(text.split(), is_ordinary)
    return all(ordinary or is_public(" ".join(words)) for ordinary, words in phrases) or is_public(text)


def _with_symbols(line: str, start: int, end: int) -> Span:
    return len(line[:start].rstrip(_SYMBOLS)), len(line) - len(line[end:].lstrip(_SYMBOLS))
