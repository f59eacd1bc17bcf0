"""Unified diffs that `git apply` and `patch` accept."""

import hashlib
import re
from difflib import unified_diff
from functools import lru_cache

from assay.core.text import common_ends, hunks

_CONTEXT = 3
_TOKEN = re.compile(r"""#.*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\w+|\S""")
_START = re.compile(r"(?<=[-+])\d+")


def patch_lines(text: str) -> list[str]:
    """Lines as patch tools see them: only LF ends one."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


@lru_cache(maxsize=4)
def diff(path: str, old: str | None, new: str | None) -> str:
    """`old` is None for a new file, and `new` for one that is deleted."""
    # Patch tools read a name up to the first space unless a tab ends it.
    tab = "\t" if " " in path else ""
    source = "/dev/null" if old is None else f"a/{path}{tab}"
    before, after = patch_lines(old or ""), patch_lines(new or "")
    # Matching takes time even for the lines that are the same, so those at both ends are cut off first.
    head, tail = (max(0, same - _CONTEXT) for same in common_ends(before, after))
    cut = unified_diff(
        before[head : len(before) - tail],
        after[head : len(after) - tail],
        source,
        "/dev/null" if new is None else f"b/{path}{tab}",
        n=_CONTEXT,
    )
    lines = (_START.sub(lambda n: str(int(n[0]) + head), ln) if ln.startswith("@@") else ln for ln in cut)
    return "".join(ln if ln.endswith("\n") else f"{ln}\n\\ No newline at end of file\n" for ln in lines)


def edit_key(diff: str) -> str:
    """The same for the same edit, wherever in its file it lands and however it is spaced."""
    changed = ["".join(line.split()) for line in diff.split("\n") if line.startswith(("+", "-"))]
    text = "\n".join(line for line in changed if len(line) > 1)
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:20] if text else ""


def _tokens(line: str) -> str:
    """Without its comment, its spaces or its choice of quotes."""
    tokens = (token for token in _TOKEN.findall(line) if token[0] != "#")
    return " ".join(f"'{token[1:-1]}'" if token[0] == '"' and token[1:] else token for token in tokens)


def edit_meaning(diff: str) -> str:
    """The same for edits that differ only in quotes, comments and spacing. Empty for one that changes no more."""
    files, old, new = re.findall(r"(?m)^(?:---|\+\+\+) .*", diff), list[str](), list[str]()
    for line in (line for line in diff.split("\n") if line not in files):
        sign, code = line[:1], line[1:]
        if tokens := _tokens(code):
            indented = code[: len(code) - len(code.lstrip())] + tokens
            old += [indented] if sign in ("-", " ") else []
            new += [indented] if sign in ("+", " ") else []
    changed = [(old[i:j], new[k:m]) for i, j, k, m in hunks(old, new)]
    return hashlib.sha256(repr((files, changed)).encode(errors="replace")).hexdigest()[:20] if changed else ""


def edit_identity(key: str, diff: str) -> str:
    """An `edit_key` with the indents of the changed lines, which it leaves out though they decide the meaning."""
    return key + "".join(re.findall(r"(?m)^([-+][ \t]*)\S", diff))
