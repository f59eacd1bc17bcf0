"""Keeping keys and passwords out of prompts, traces and reports."""

import re
import zlib
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Any, Protocol

from assay.core.private_text import Span

_SECRET_NAME = re.compile(
    r"(?i)secret|passw|passphrase|credential|token(?!izer)|api_?key|(^|_)(keys?|pass|pwd|pat|auth|dsn|cookie)(_|$)"
)
_URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s@]+)@")
_KEY_SHAPES = re.compile(
    r"\b(?:sk-[\w-]{20,}|[sr]k_live_\w{16,}|gh[pousr]_\w{30,}|github_pat_\w{30,}|hf_[A-Za-z0-9]{30,}"
    r"|AKIA[A-Z0-9]{16}|xox[abprs]-[\w-]{10,}|AIza[\w-]{35})"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----[\s\S]*?-----END [A-Z ]*PRIVATE KEY-----"
)
_KEY_LINE = r"(?<![\w+/])(?=\S{0,40}[A-Z])(?=\S{0,40}[a-z])[A-Za-z0-9+/]{64}(?:[A-Za-z0-9+/]{6})?(?![\w+/])"
"""A line of a private key, as an excerpt may hold one without its heading."""
_DOTENV = re.compile(
    r"(?i)(^|/)(\.env(?!\.(example|sample|template)$)[^/]*|(?!(example|sample|template)\.)[^/]+\.env)$"
)
_ACCOUNTS = ("OPENAI_", "AWS_", "AZURE_", "SSH_", "GPG_", "DBUS_")
_PLACEHOLDER = re.compile(r"(<(?:secret|private)-\d+>)")
_SHORTEST = 8
"""Shorter values, such as `true` or a port, would blank out ordinary text."""


def is_dotenv(path: str) -> bool:
    """Such a file is private, whether or not git ignores it."""
    return bool(_DOTENV.search(path))


def is_secret(name: str, value: str) -> bool:
    """Whether an environment variable looks like a credential."""
    named = name != "PWD" and _SECRET_NAME.search(name)
    return bool(named or _URL_PASSWORD.search(value) or _KEY_SHAPES.search(value))


def is_withheld(name: str, value: str) -> bool:
    """Whether an environment variable is kept from tests, unless the user allows it."""
    return name.startswith(_ACCOUNTS) or is_secret(name, value)


def has_placeholder(text: str) -> bool:
    return bool(_PLACEHOLDER.search(text))


def without_placeholders(text: str) -> str:
    """For comparing messages, since each request numbers them afresh."""
    return _PLACEHOLDER.sub("", text)


def secret_values(variables: Mapping[str, str]) -> list[str]:
    values = [value for name, value in variables.items() if is_secret(name, value)]
    return [*values, *(password for value in values for password in _URL_PASSWORD.findall(value))]


def each_text(value: Any, change: Callable[[str], str]) -> Any:
    """JSON-like data, with each of its strings changed."""
    match value:
        case str():
            return change(value)
        case [*items]:
            return [each_text(item, change) for item in items]
        case {**entries}:
            return {key: each_text(item, change) for key, item in entries.items()}
        case _:
            return value


class Origins(Protocol):
    """The places that private text comes from."""

    def credentials(self) -> list[str]:
        """Values that are hidden even where a public file repeats them."""
        ...

    def find(self, line: str, output: bool) -> list[Span]: ...

    def is_public(self, text: str) -> bool: ...

    def note_opened(self, paths: Iterable[str]) -> None: ...

    def note_dotenv(self, data: bytes) -> None: ...


@lru_cache(maxsize=4)
def _pattern(values: tuple[str, ...]) -> re.Pattern[str]:
    known = sorted({value for value in values if len(value) >= _SHORTEST}, key=len, reverse=True)
    return re.compile("|".join([*map(re.escape, known), _KEY_SHAPES.pattern, _KEY_LINE]))


def _merged(spans: list[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(merged[-1][1], end)
        else:
            merged.append((start, end))
    return merged


def _masked(text: str) -> str:
    """The number has too few digits to confirm a guess at a long secret."""
    return f"<private-{zlib.crc32(text.encode(errors='replace')) % 1_000_000:06}>"


class Redactor:
    """Swaps secrets for placeholders, and back, so that code which holds one survives a model's rewrite."""

    def __init__(self, values: Iterable[str] = (), origins: Origins | None = None) -> None:
        self._values, self._origins = tuple(values), origins
        self.placeholders: dict[str, str] = {}
        self._unrestored: dict[str, str] = {}

    def redact(self, text: str) -> str:
        return self._redact(text, False)

    def redact_output(self, text: str, opened: Iterable[str] = ()) -> str:
        """For what the project's code printed or raised, after it had `opened` those files.

        That is how private text gets out, so shorter pieces are hidden. They are never restored: a model that
        copies one into the code must not publish it.
        """
        self.note_opened(opened)
        return self._redact(text, True)

    def note_opened(self, paths: Iterable[str]) -> None:
        if self._origins:
            self._origins.note_opened(paths)

    def note_dotenv(self, data: bytes) -> None:
        """What a `.env` file holds in a revision or a patch, and so perhaps not on the disk."""
        if self._origins:
            self._origins.note_dotenv(data)

    def mask_id(self, test: str) -> str:
        """A test's id, whose parameters may be anything that was read while it was collected.

        Unlike other placeholders, these are the same in every run, so that results can be matched.
        """
        function, bracket, parameters = test.partition("[")
        path, colons, name = function.partition("::")
        # A name is written in its file, unless the function was made at run time.
        if self._spans(name, False) and not (self._origins and self._origins.is_public(name.split("::")[-1])):
            name = f"test_{_masked(name)}"
        if self._spans(parameters, True):
            parameters = f"{_masked(parameters)}]"
        return path + colons + name + bracket + parameters

    def _spans(self, text: str, output: bool) -> list[Span]:
        if len(text) < 4:
            return []
        origins = self._origins
        pattern = _pattern((*self._values, *(origins.credentials() if origins else ())))
        spans, start = [found.span() for found in pattern.finditer(text)], 0
        for line in text.splitlines(keepends=True) if origins else ():
            # A placeholder is no part of any secret, whatever the private files say.
            plain = _PLACEHOLDER.sub(lambda found: " " * len(found[0]), line)
            spans += [(start + a, start + b) for a, b in origins.find(plain, output)] if origins else []
            start += len(line)
        return _merged(spans)

    def _redact(self, text: str, output: bool) -> str:
        parts, done = list[str](), 0
        for start, end in self._spans(text, output):
            secret = text[start:end]
            # What the source holds already may be put back, since a model must be able to write it.
            restorable = not output or not self._origins or self._origins.is_public(secret)
            names, kind = (self.placeholders, "secret") if restorable else (self._unrestored, "private")
            parts += text[done:start], names.setdefault(secret, f"<{kind}-{len(names) + 1}>")
            done = end
        return "".join([*parts, text[done:]])

    def restore(self, text: str) -> str:
        for value, placeholder in self.placeholders.items():
            text = text.replace(placeholder, value)
        return text
