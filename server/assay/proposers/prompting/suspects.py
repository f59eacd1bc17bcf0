"""What a prompt shows where Assay chose the targets: the likeliest code, and a test to learn from."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from assay.core.results import TestResult
from assay.core.snapshot import Snapshot
from assay.core.task import Target
from assay.proposers.base import Case
from assay.syntax.layout import plain_lines
from assay.syntax.symbols import function_at
from assay.workspace.import_index import source_of
from assay.workspace.relevance import by_text, ordered
from assay.workspace.symbol_index import Symbol, symbols_in

_SMALL_FILE = 3000
_WITH_DOCSTRING, _LONGEST_DOCSTRING = 3, 1200
_LONGEST_TEST, _LONGEST_IMPORTS = 1500, 500
_SHARES = 0.45, 0.25
"""Of the room: for one of the first few suspects, and for one of the others."""


def _symbol_of(snapshot: Snapshot, target: Target) -> Symbol | None:
    named = [s for s in symbols_in(target.path, source_of(snapshot, target.path)) if s.name == target.name]
    return min(named, key=lambda symbol: abs(symbol.start - target.start), default=None)


def _parts_that_ran(symbol: Symbol, lines: list[str], failing: Sequence[TestResult]) -> Iterator[str]:
    ran = {line for test in failing for line in test.executed.get(symbol.path, ())}
    near = {line + step for line in (*ran, symbol.start) for step in range(-1, 3)}
    for is_near, group in groupby(range(symbol.start, symbol.end + 1), near.__contains__):
        rows = list(group)
        if is_near or len(rows) < 4:
            yield from lines[rows[0] - 1 : rows[-1]]
        else:
            yield f"# ... lines {rows[0]}-{rows[-1]} left out"


def _excerpt(case: Case, target: Target, room: int, documented: bool) -> str:
    """Exactly as it stands in its file, and under its class, so that it can be copied."""
    lines = plain_lines(source_of(case.snapshot, target.path))
    if not (symbol := _symbol_of(case.snapshot, target)):
        start = max(target.start - 4, 0)
        return f"# {target.path}, from line {start + 1}\n" + "\n".join(lines[start : target.end + 3])[:room]
    code, whole = "\n".join(plain_lines(symbol.code)), "\n".join(lines[symbol.start - 1 : symbol.end])
    if documented and symbol.kind == "function" and len(whole) <= min(room, len(code) + _LONGEST_DOCSTRING):
        code = whole
    if len(code) > room and symbol.kind == "function" and case.goal.must_pass:
        code = "\n".join(_parts_that_ran(symbol, lines, case.goal.must_pass))
    if len(code) > room:
        if not documented:
            return ""
        code = code[:room].rpartition("\n")[0] + "\n# ... the rest is left out"
    owners = [f"{'    ' * depth}class {name}:" for depth, name in enumerate(symbol.name.split(".")[:-1])]
    return "\n".join([f"# {target.path}, lines {symbol.start}-{symbol.end}", *owners, code])


def show_suspects(case: Case, characters: int) -> list[str]:
    """As many as fit, in order. A small file that is open to change comes whole, and a large one never."""
    shown: list[str] = []
    opened = [target.path for target in case.task.targets if target.kind == "file"]
    whole = [path for path in opened if len(source_of(case.snapshot, path)) <= min(_SMALL_FILE, characters)][
        :2
    ]
    left = characters
    for rank, target in enumerate(case.task.suspects):
        first = rank < _WITH_DOCSTRING
        if target.path in whole:
            text = "\n".join([f"# {target.path}", *plain_lines(source_of(case.snapshot, target.path))])
        else:
            text = _excerpt(case, target, int(characters * _SHARES[not first]), first)
        if text and len(text) <= left and text not in shown:
            shown.append(text)
            left -= len(text)
    return shown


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
