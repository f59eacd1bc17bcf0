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
from assay.testing.fault_localization import describe_test, has_run, suspect_lines
from assay.workspace.import_index import source_of
from assay.workspace.relevance import named_by, tests_like
from assay.workspace.secrets import is_private
from assay.workspace.symbol_index import Symbol, symbols_in

_SMALL_FILE, _SMALLEST = 3000, 650
_WITH_DOCSTRING, _LONGEST_DOCSTRING = 2, 600
_LONGEST_TEST, _LONGEST_IMPORTS = 1500, 500
_SHARES = 0.28, 0.28, 0.27
"""The largest share of the room that the first suspect may take, the second, and each other."""
_STEEPNESS = 4
"""A share is multiplied by this power of the suspect's likelihood, so one that is half as likely gets a sixteenth."""
_SLACK = 1.35
"""Code that is only so much larger than its room is not worth abridging."""
_CLOSE = 2 / 3
"""After the first few, a suspect must be at least so likely."""
_LIKELIHOOD_BY_WORDS = 0.85
_FEWEST, _MOST, _MOST_NAMED, _MOST_LISTED = 5, 9, 3, 3
_LONGEST_SUPPORT, _ALL_SUPPORT = 700, 1400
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
    around = _AROUND if symbol.kind == "function" else 1  # An entry of a table stands by itself.
    for line in (symbol.start, *telling):
        # A line that opens a block or an entry of a table comes with the start of it.
        depth = len(indent_of(lines[line - 1]))
        inside = takewhile(
            lambda text, depth=depth: len(indent_of(text)) > depth, lines[line : line + 4 * _AROUND]
        )
        last = line + max(around, len(list(inside)) + 1)
        more = set(range(max(line - around, symbol.start), min(last, symbol.end) + 1)) - kept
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
    if len(code) > room * _SLACK:
        code = "\n".join(_abridge(symbol, lines, _telling_lines(case, symbol, lines), room))
    owners = [f"{'    ' * depth}class {name}:" for depth, name in enumerate(symbol.name.split(".")[:-1])]
    return "\n".join([f"# {target.path}, lines {symbol.start}-{symbol.end}", *owners, code])


def _chosen(case: Case) -> list[Target]:
    """The suspects that are worth their room. They are what failing tests ran, or else come with what they name."""
    task = case.task
    close = sum(likelihood >= _CLOSE for likelihood in task.likelihoods) or _MOST
    chosen = list(task.suspects[: min(max(close, _FEWEST), _MOST)])
    if failing := case.goal.must_pass:
        ran = [t for t in chosen if t.kind != "function" or any(has_run(test, t) for test in failing)]
        return ran if any(target.kind == "function" for target in ran) else chosen
    if not case.checks:
        return chosen
    users = [symbol for target in chosen[:_FEWEST] if (symbol := _symbol_of(case.snapshot, target))]
    named = named_by(case.checks.state.symbols.of(case.snapshot), users, task.prompt)
    new = [symbol.target for symbol in named if symbol.target not in chosen][:_MOST_NAMED]
    return [*chosen[:_FEWEST], *new, *chosen[_FEWEST:]]


def show_suspects(case: Case, characters: int) -> list[str]:
    """The likeliest in order, and then only the names of the next. A small file that may change is shown whole."""
    shown: list[str] = []
    opened = [target.path for target in case.task.targets if target.kind == "file"]
    whole = [path for path in opened if len(source_of(case.snapshot, path)) <= min(_SMALL_FILE, characters)][
        :2
    ]
    left, quoted = characters, set[Target]()
    likelihoods = dict(zip(case.task.suspects, case.task.likelihoods, strict=False))
    for rank, target in enumerate(_chosen(case)):
        if target.path in whole:
            text = "\n".join([f"# {target.path}", *plain_lines(source_of(case.snapshot, target.path))])
        else:
            likelihood = likelihoods.get(target, _LIKELIHOOD_BY_WORDS)
            room = int(characters * _SHARES[min(rank, len(_SHARES) - 1)] * likelihood**_STEEPNESS)
            text = _excerpt(
                case, target, max(room, _SMALLEST), rank < _WITH_DOCSTRING and likelihood > _CLOSE
            )
        if len(text) <= left and text not in shown:
            shown.append(text)
            quoted.add(target)
            left -= len(text)
    rest = [t for t in case.task.suspects if t.name and t not in quoted and t.path not in whole][
        :_MOST_LISTED
    ]
    names = f"# Less likely: {', '.join(f'{target.path}::{target.name}' for target in rest)}"
    return [*shown, names] if shown and rest and len(names) <= left else shown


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


def _imports(text: str, user: str) -> str:
    """Those that the code `user` needs."""
    names = set(words_in(user)) - {"from", "import", "as"}
    lines = [line for line in plain_lines(text) if line.startswith(("import ", "from ")) and "(" not in line]
    lines = [
        line for line in lines if "*" in line or names.intersection(words_in(line.partition("import ")[2]))
    ]
    return "\n".join([*lines, ""])[:_LONGEST_IMPORTS].rpartition("\n")[0]


def _support(text: str, path: str, test: Symbol) -> list[str]:
    """The constants, fixtures and other definitions of its file that the test names, and its class's `setUp`."""
    names, owner = set(words_in(test.code)), test.name.rpartition(".")[0]
    parts: list[str] = []
    for symbol in symbols_in(path, text):
        its_owner, _, name = symbol.name.rpartition(".")
        is_named = name in names and its_owner in ("", owner) and not name.startswith("test")
        if is_named or (owner and symbol.name == f"{owner}.setUp"):
            code = "\n".join(plain_lines(symbol.code))
            if len(code) > _LONGEST_SUPPORT:
                code = code[:_LONGEST_SUPPORT].rpartition("\n")[0] + "\n# ..."
            if len(code) + sum(map(len, parts)) <= _ALL_SUPPORT:
                parts.append(code)
    return parts


def show_test(case: Case) -> str:
    """The first failing test, or else the test that is most like the request."""
    if case.goal.must_pass:
        path, line = case.goal.must_pass[0].path, case.goal.must_pass[0].line
    elif case.checks:
        tests = tests_like(case.checks.state.symbols.of(case.snapshot), case.task.prompt)
        path, line = next(((test.path, test.start) for test in tests), ("", 0))
    else:
        return ""
    text = source_of(case.snapshot, path) if case.snapshot.is_test(path) else ""
    if not (function := function_at(text, line)) or case.snapshot.disk.is_ignored(path):
        return ""
    code = "\n".join(plain_lines(text)[function.start - 1 : function.end])
    code = code if len(code) <= _LONGEST_TEST else f"# ...\n{code[-_LONGEST_TEST:].partition(chr(10))[2]}"
    test = _symbol_of(case.snapshot, Target("function", path, function.start, function.end, function.name))
    parts = [*(_support(text, path, test) if test else ()), code]
    # A new test may need any of the file's imports.
    parts.insert(0, _imports(text, "\n".join(parts) if case.goal.must_pass else text))
    return f"# {path}, lines {function.start}-{function.end}, after what it uses\n" + "\n\n".join(
        filter(None, parts)
    )
