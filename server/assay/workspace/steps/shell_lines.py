"""Shell text as a list of plain commands, where it is nothing more than that."""

import posixpath
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from assay.workspace.steps.task import Command

_TOKEN = re.compile(
    r"""(?P<blank>[ \t\r]+|\\\n|\#.*|2>&1)|(?P<operator>&&|\|\||[;\n])"""
    r"""|(?P<word>(?:'[^']*'|"(?:[^"\\$`]|\$PWD\b|\$\{PWD\}|\$\(pwd\)|\$@)*"|\\[^\n]"""
    r"""|\$PWD\b|\$\{PWD\}|\$\(pwd\)|\$@|[^\s'"\\$`;&|<>(){}~])+)"""
)
"""Anything else, such as a pipe, a redirection or a variable, is left to a real shell."""
_HERE = re.compile(r"('[^']*')|\$PWD\b|\$\{PWD\}|\$\(pwd\)")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_KEYWORDS = re.compile(r"if|for|while|until|case|function|!|\.|source|eval|exit|trap|unset|shift|alias|pushd")
_ALWAYS_PASS = ("true", ":", "echo")
_SETS_OPTIONS = re.compile(r"set( [-+][euxv]*(o (pipefail|errexit|nounset|xtrace))?)+")

Glob = Callable[[str, str], Sequence[str]]
"""From a folder and a pattern to the paths that match."""


class _NotPlainError(Exception):
    pass


def _statements(text: str) -> Iterator[tuple[list[str], str]]:
    """The raw words of each command, with the operator that follows it."""
    words, at = list[str](), 0
    while at < len(text):
        if not (token := _TOKEN.match(text, at)):
            raise _NotPlainError
        at = token.end()
        if token["word"]:
            words.append(token["word"])
        elif token["operator"] and words:
            yield words, token["operator"]
            words = []
    if words:
        yield words, "\n"


class _Reader:
    def __init__(self, shell: Command, stops: bool, arguments: Sequence[str], glob: Glob) -> None:
        self._state, self._stops, self._arguments, self._glob = shell, stops, arguments, glob

    def _expand(self, raw: str) -> Sequence[str]:
        if raw in ('"$@"', "$@"):
            return self._arguments
        if "$@" in raw:
            raise _NotPlainError
        (word,) = shlex.split(_HERE.sub(lambda found: found[1] or self._state.folder, raw))
        unquoted = re.sub(r"""'[^']*'|"[^"]*"|\\.""", "", raw)
        if re.search(r"[*?[]", unquoted) and not _ASSIGNMENT.match(raw):
            return self._glob(self._state.folder, word) or [word]
        return [word]

    def _command(self, raw: list[str]) -> Command | None:
        """None for what only changes the shell's own state."""
        state, words = self._state, [word for one in raw for word in self._expand(one)]
        exported = raw[0] == "export"
        words, given = words[exported:], dict(state.variables)
        while words and _ASSIGNMENT.match(words[0]):
            name, _, given[name] = words.pop(0).partition("=")
        if exported and not words:
            self._state = replace(state, variables=given)
        elif exported or not words or _KEYWORDS.fullmatch(words[0]):
            raise _NotPlainError
        elif words[0] == "cd" and len(words) == 2 and words[1] != "-":
            self._state = replace(state, folder=posixpath.normpath(posixpath.join(state.folder, words[1])))
        elif _SETS_OPTIONS.fullmatch(text := " ".join(words)) and "+" not in text:
            self._stops = self._stops or bool(re.search(r" -\w*e|errexit", text))
        elif words[0] in ("cd", "set"):
            raise _NotPlainError
        else:
            return replace(state, words=tuple(words), variables=given)
        return None

    def read(self, text: str) -> list[Command]:
        commands, chain = list[Command](), list[Command]()
        statements = list(_statements(text))
        while statements:
            raw, operator = statements.pop(0)
            chain += filter(None, [self._command(raw)])
            if operator == "&&":
                continue
            if excused := operator == "||":
                if not statements or statements[0][0][0] not in _ALWAYS_PASS or statements[0][1] == "&&":
                    raise _NotPlainError
                statements.pop(0)
            # A shell's status is that of its last command, unless it stops at the first failure.
            ignored = excused or (bool(statements) and not self._stops)
            commands += (replace(one, advisory=one.advisory or ignored) for one in chain)
            chain = []
        return commands + chain


def plain_commands(
    text: str, shell: Command, flags: Sequence[str], arguments: Sequence[str], glob: Glob
) -> list[Command] | None:
    """What `shell` runs for this text, or None if only a shell can tell. `arguments` are those of a script."""
    stops = any(re.fullmatch(r"-[a-z]*e[a-z]*|errexit", flag) for flag in flags)
    try:
        return _Reader(shell, stops, arguments, glob).read(text)
    except _NotPlainError:
        return None
