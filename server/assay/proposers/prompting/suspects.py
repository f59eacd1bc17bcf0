"""What a prompt shows where Assay chose the targets: the likeliest code, and a test to learn from."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby, islice, takewhile

from assay.core.snapshot import Snapshot
from assay.core.task import Target
from assay.core.text import words_in
from assay.proposers.base import Case
from assay.syntax.layout import indent_of, plain_lines
from assay.syntax.symbols import function_at
from assay.testing.fault_localization import describe_test, suspect_lines
from assay.workspace.import_index import source_of
from assay.workspace.relevance import by_text, ordered
from assay.workspace.secrets import is_private
from assay.workspace.symbol_index import Symbol, symbols_in

_SMALL_FILE, _SMALLEST = 3000, 300
_WITH_DOCSTRING, _LONGEST_DOCSTRING = 3, 1200
_LONGEST_TEST, _LONGEST_IMPORTS = 1500, 500
_SHARES = 0.3, 0.2, 0.2, 0.12
"""The largest share of the room that the first suspect may take, the second, the third and each other."""
_AROUND, _MOST_USES = 3, 80


def _symbol_of(snapshot: Snapshot, target: Target) -> Symbol | None:
    named = [s for s in symbols_in(target.path, source_of(snapshot, target.path)) if s.name == target.name]
    return min(named, key=lambda symbol: abs(symbol.start - target.start), default=None)


def _telling_lines(case: Case, symbol: Symbol, lines: list[str]) -> list[int]:
    """Most telling first: by how much the tests suspect them, and by rare words of the tests and the request."""
    failing = case.goal.must_pass
    said = "\n".join([case.task.prompt, *(describe_test(case.snapshot, test) for test in failing[:3])])
    wanted = {word.lower() for word in words_in(said)}
    words = {
        n: wanted & {word.lower() for word in words_in(lines[n - 1])}
        for n in range(symbol.start, symbol.end + 1)
    }
    counts = Counter(word for found in words.values() for word in found)
    suspected = (
        suspect_lines(failing, case.baseline.tests.having("passed")) if symbol.kind == "function" else {}
    )
    shown = set(plain_lines(symbol.code))
    rows = [n for n in words if lines[n - 1] in shown and (not suspected or (symbol.path, n) in suspected)]
    return sorted(
        rows, key=lambda n: -suspected.get((symbol.path, n), 0) - sum(0.3 / counts[w] for w in words[n])
    )


def _abridge(symbol: Symbol, lines: list[str], telling: Sequence[int], room: int) -> Iterator[str]:
    kept: set[int] = set()
    for line in (symbol.start, *telling):
        # A line that opens a block or an entry of a table comes with the start of it.
        depth = len(indent_of(lines[line - 1]))
        inside = takewhile(
            lambda text, depth=depth: len(indent_of(text)) > depth, lines[line : line + 4 * _AROUND]
        )
        last = line + max(_AROUND, len(list(inside)) + 1)
        more = set(range(max(line - _AROUND, symbol.start), min(last, symbol.end) + 1)) - kept
        if (size := sum(len(lines[n - 1]) + 4 for n in more)) <= room:
            kept, room = kept | more, room - size
    for is_kept, group in groupby(range(symbol.start, symbol.end + 1), kept.__contains__):
        rows = list(group)
        if is_kept or len(rows) < _AROUND:  # So few are no longer than the mark for them.
            yield from lines[rows[0] - 1 : rows[-1]]
        else:
            yield f"# ... lines {rows[0]}-{rows[-1]} left out"


def _excerpt(case: Case, target: Target, room: int, documented: bool) -> str:
    """Exactly as it stands in its file, and under its class, so that it can be copied."""
    lines = plain_lines(source_of(case.snapshot, target.path))
    if not (symbol := _symbol_of(case.snapshot, target)):
        start = max(target.start - 4, 0)
        return (
            f"# {target.path}, from line {start + 1}\n"
            + case.redactor.redact("\n".join(lines[start : target.end + 3]))[:room]
        )
    code, whole = "\n".join(plain_lines(symbol.code)), "\n".join(lines[symbol.start - 1 : symbol.end])
    if documented and symbol.kind == "function" and len(whole) <= min(room, len(code) + _LONGEST_DOCSTRING):
        code = whole
    if len(code) > room:
        code = "\n".join(_abridge(symbol, lines, _telling_lines(case, symbol, lines), room))
    owners = [f"{'    ' * depth}class {name}:" for depth, name in enumerate(symbol.name.split(".")[:-1])]
    return "\n".join([f"# {target.path}, lines {symbol.start}-{symbol.end}", *owners, code])


def show_suspects(case: Case, characters: int) -> list[str]:
    """As many suspects as fit, in order. A file that is open to change is shown whole only if it is small."""
    shown: list[str] = []
    opened = [target.path for target in case.task.targets if target.kind == "file"]
    whole = [path for path in opened if len(source_of(case.snapshot, path)) <= min(_SMALL_FILE, characters)][
        :2
    ]
    left = characters
    for rank, target in enumerate(case.task.suspects):
        if left < _SMALLEST:
            break
        if target.path in whole:
            text = "\n".join([f"# {target.path}", *plain_lines(source_of(case.snapshot, target.path))])
        else:
            room = int(characters * _SHARES[min(rank, len(_SHARES) - 1)])
            text = _excerpt(case, target, room, rank < _WITH_DOCSTRING)
        if len(text) <= left and text not in shown:
            shown.append(text)
            left -= len(text)
    return shown


def show_uses(case: Case) -> list[str]:
    """For a rename: the lines that have the first name in the request which the project defines."""
    snapshot = case.snapshot
    defined = {(target.name or "").rpartition(".")[2] for target in case.task.suspects}
    if not (name := next((word for word in words_in(case.task.prompt)[1:] if word in defined), None)):
        return []
    paths = (p for p in snapshot.paths() if snapshot.role(p) != "data" and not is_private(snapshot.disk, p))
    texts = ((path, source_of(snapshot, path)) for path in paths if not (case.root / path).is_symlink())
    uses = (
        f"{path}:{number}: {case.redactor.redact(line).strip()[:160]}"
        for path, text in texts
        if name in text
        for number, line in enumerate(plain_lines(text), 1)
        if re.search(rf"(?<![^\W_]){name}(?![^\W_])", line)
    )
    found = list(islice(uses, _MOST_USES + 1))
    return found if len(found) <= _MOST_USES else [*found[:-1], "There are more."]


def _imports(text: str) -> str:
    lines = [line for line in plain_lines(text) if line.startswith(("import ", "from ")) and "(" not in line]
    return "\n".join([*lines, ""])[:_LONGEST_IMPORTS].rpartition("\n")[0]


def show_test(case: Case) -> str:
    """The first failing test, or else the test that is most like the request."""
    if case.goal.must_pass:
        path, line = case.goal.must_pass[0].path, case.goal.must_pass[0].line
    elif case.checks:
        alike = ordered(by_text(case.checks.state.symbols.of(case.snapshot), case.task.prompt))
        tests = (s for s in alike if case.snapshot.is_test(s.path) and s.short_name.startswith("test"))
        path, line = next(((test.path, test.start) for test in tests), ("", 0))
    else:
        return ""
    text = source_of(case.snapshot, path) if case.snapshot.is_test(path) else ""
    if not (function := function_at(text, line)) or case.snapshot.disk.is_ignored(path):
        return ""
    code = "\n".join(plain_lines(text)[function.start - 1 : function.end])
    code = code if len(code) <= _LONGEST_TEST else f"# ...\n{code[-_LONGEST_TEST:].partition(chr(10))[2]}"
    return f"# {path}, lines {function.start}-{function.end}, after its imports\n{_imports(text)}\n\n{code}"
