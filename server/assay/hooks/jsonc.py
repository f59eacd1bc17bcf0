"""JSON with comments: reading it, and changing its values with its comments and layout left as they are."""

import json
import re
from typing import Any, NamedTuple

_STRING_OR_COMMENT = re.compile(r'(?s)"(?:\\.|[^"\\])*"|//[^\n]*|/\*.*?\*/')
_SEPARATORS = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()


class _Member(NamedTuple):
    """Offsets of an item of a list, or of a key with its value."""

    start: int
    value_start: int
    end: int


def blank_comments(text: str) -> str:
    """Plain JSON, in which everything has the same offset and line."""
    return _STRING_OR_COMMENT.sub(
        lambda found: found[0] if found[0].startswith('"') else re.sub(r"[^\r\n]", " ", found[0]), text
    )


def with_value(text: str, wanted: dict[str, Any]) -> str:
    """`text` holds an object. Only what differs from `wanted` is written anew."""
    while (present := json.loads((document := _Document(text)).plain)) != wanted:
        text = document.change_one(document.skip(0), present, wanted)
    return text


class _Document:
    """Each change is returned as a new text."""

    def __init__(self, text: str) -> None:
        self._text, self.plain = text, blank_comments(text)
        self._step = next(iter(re.findall(r"\n([ \t]+)", text)), "  ")
        self._newline = "\r\n" if "\r\n" in text else "\n"

    def skip(self, offset: int) -> int:
        separators = _SEPARATORS.match(self.plain, offset)
        return separators.end() if separators else offset

    def _members(self, opening: int) -> dict[str | int, _Member]:
        """By key or by position, for the object or list that opens there."""
        members: dict[str | int, _Member] = {}
        start = self.skip(opening + 1)
        while self.plain[start] not in "]}":
            key, value_start = len(members), start
            if self.plain[opening] == "{":
                key, key_end = _DECODER.raw_decode(self.plain, start)
                value_start = self.skip(key_end)
            end = _DECODER.raw_decode(self.plain, value_start)[1]
            members[key] = _Member(start, value_start, end)
            start = self.skip(end)
        return members

    def change_one(self, opening: int, present: Any, wanted: Any) -> str:
        """Mend the first difference between two objects, or two lists."""
        is_object = self.plain[opening] == "{"
        for key, member in self._members(opening).items():
            if key not in (wanted if is_object else range(len(wanted))):
                return self._remove(member)
            if present[key] == wanted[key]:
                continue
            if not is_object and wanted[key] in present[int(key) + 1 :]:
                return self._remove(member)
            if type(present[key]) is type(wanted[key]) and self.plain[member.value_start] in "[{":
                return self.change_one(member.value_start, present[key], wanted[key])
            return self._splice(member.value_start, member.end, json.dumps(wanted[key], ensure_ascii=False))
        if not is_object:
            return self._append(opening, "", wanted[len(present)])
        key = next(key for key in wanted if key not in present)
        return self._append(opening, f"{json.dumps(key)}: ", wanted[key])

    def _splice(self, start: int, end: int, new: str) -> str:
        return self._text[:start] + new + self._text[end:]

    def _remove(self, member: _Member) -> str:
        before, after = self.plain[: member.start].rstrip(), self.plain[member.end :].lstrip()
        head, tail = self._text[: member.start], self._text[member.end :]
        if after.startswith(","):
            comma = len(tail) - len(after)
            tail = tail[:comma] + tail[comma + 1 :]
        elif before.endswith(","):
            head = head[: len(before) - 1] + head[len(before) :]
        # A line break before it goes too, unless that would put the rest of the line into a comment.
        return (head.rstrip() if re.match(r"[ \t]*\r?\n", tail) else head) + tail

    def _append(self, opening: int, key: str, value: object) -> str:
        closing = _DECODER.raw_decode(self.plain, opening)[1] - 1
        line = self._text[self._text.rfind("\n", 0, opening) + 1 :]
        outer = self._newline + line[: len(line) - len(line.lstrip(" \t"))]
        inner = outer + self._step
        member = key + json.dumps(value, indent=self._step, ensure_ascii=False).replace("\n", inner)
        last = len(self.plain[:closing].rstrip())
        comma = "" if last == opening + 1 else ","
        comments = self._text[last:closing].rstrip()
        return self._splice(last, closing, comma + comments + inner + member + outer)
