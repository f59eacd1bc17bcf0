"""From failing tests, or the words of a report, to the code at fault."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from assay.core.results import TestResult
from assay.core.roles import is_test_file
from assay.core.snapshot import Snapshot
from assay.core.task import Target
from assay.core.text import hunks, split_lines, words_in
from assay.syntax.symbols import function_at
from assay.workspace.import_index import module_name, source_of
from assay.workspace.relevance import Scores, bm25, by_graph, by_quotes, by_text, ordered
from assay.workspace.symbol_index import Symbol, Symbols, symbols_in

Place = tuple[str, int]
T = TypeVar("T", bound=Hashable)
Earlier = Callable[[str], str | None]
"""Gives a file's text before its recent changes, if it has any."""

_WORDS, _NAMED, _QUOTED, _RECENT, _CALLED = 0.8, 0.1, 0.5, 0.2, 0.3
"""Weights, beside 1 for a line that only the failing tests ran."""
_READ, _SET_UP, _CLASS = 0.8, 0.3, 0.6
_MOST_DATA_FILES = 20
_LIKE = 0.6
"""For code that only the tests which are like a request run, beside 1 for the code with the best words."""
_NEAR, _BEST_FILES, _BEST_SYMBOLS = 0.5, 3, 5
_FRAME = re.compile(
    r"""File "([^"\n]+\.py)", line (\d+), in (\S+)|^(\S+\.py):(\d+):(?: in (\S+))?""", re.MULTILINE
)


@dataclass(frozen=True)
class LikeTests:
    """Passing tests, with the lines that they ran."""

    like: Sequence[TestResult] = ()
    """They are in the words of a request."""
    unlike: Sequence[TestResult] = ()


def ochiai(failing: Sequence[Collection[T]], passing: Sequence[Collection[T]]) -> dict[T, float]:
    """Scores each place that a failing run reached. A run is given as the set of its places."""
    failed = Counter(place for places in failing for place in places)
    passed = Counter(place for places in passing for place in places)
    return {place: n / math.sqrt(len(failing) * (n + passed[place])) for place, n in failed.items()}


def _places(test: TestResult) -> set[Place]:
    ran = {(path, line) for path, lines in test.executed.items() for line in lines}
    return {place for place in ran | {(f.path, f.line) for f in test.frames} if not is_test_file(place[0])}


def suspect_lines(failing: Sequence[TestResult], passing: Sequence[TestResult]) -> dict[Place, float]:
    """Ochiai's measure, raised for the line where an exception came from. Likeliest first."""
    scores = ochiai([*map(_places, failing)], [*map(_places, passing)])
    for test in failing:
        frames = [frame for frame in test.frames if not is_test_file(frame.path)]
        for frame in frames:
            scores[frame.path, frame.line] += (0.3 if frame is frames[-1] else 0.1) / len(failing)
    return dict(sorted(scores.items(), key=lambda item: (-item[1], item[0])))


def _is_product(symbol: Symbol, snapshot: Snapshot) -> bool:
    return snapshot.role(symbol.path) == "code" and not symbol.short_name.startswith("test_")


def _is_named(symbol: Symbol, words: Collection[str]) -> bool:
    """Nobody names a special method, but they do its class."""
    owner, _, name = symbol.name.rpartition(".")
    return (owner if name.startswith("__") else name) in words


def describe_test(snapshot: Snapshot, test: TestResult) -> str:
    function = function_at(text := source_of(snapshot, test.path), test.line)
    lines = split_lines(text)[function.start - 1 : function.end] if function and not test.id.is_file else []
    return "\n".join([test.id.name, test.message[:1000], *lines])


def _favour_recent(scores: Scores, snapshot: Snapshot, earlier: Earlier) -> None:
    for path in list(dict.fromkeys(symbol.path for symbol in ordered(scores)))[:_BEST_FILES]:
        if (old := earlier(path)) is not None:
            changed = [(k + 1, m) for _, _, k, m in hunks(*map(split_lines, (old, snapshot.text(path))))]
            for symbol in scores:
                touched = any(start <= symbol.end and symbol.start <= end for start, end in changed)
                if symbol.path == path and symbol.kind != "class" and touched:
                    scores[symbol] += _RECENT


def _by_coverage(
    symbols: Sequence[Symbol], failing: Sequence[TestResult], passing: Sequence[TestResult]
) -> Scores:
    lines, scores = suspect_lines(failing, passing), Scores()
    runs = Counter(place for test in passing for place in _places(test))
    for symbol in (symbol for symbol in symbols if symbol.kind == "function"):
        if ran := [
            place for n in range(symbol.start, symbol.end + 1) if (place := (symbol.path, n)) in lines
        ]:
            # Where each of its lines is run by nearly every test, it only sets the scene.
            shared = min(runs[place] for place in ran) / (len(passing) + 2)
            scores[symbol] = max(lines[place] for place in ran) * (1 - _SET_UP * shared)
    return scores


def _by_users(scores: Scores) -> dict[str, float]:
    """For each name, the best score of a function that uses it. A method uses its class."""
    best: defaultdict[str, float] = defaultdict(float)
    for symbol, score in scores.items():
        for name in {*symbol.uses, symbol.name.rpartition(".")[0]} - {symbol.short_name}:
            best[name] = max(best[name], score)
    return best


def _data_beside(snapshot: Snapshot, symbols: Sequence[Symbol]) -> Iterator[Symbol]:
    """A module of tables runs no line in a test, but the code that does names it."""
    paths, used = {symbol.path for symbol in symbols}, {name for symbol in symbols for name in symbol.uses}
    lines = (line for path in paths for line in split_lines(source_of(snapshot, path)))
    imported = {word for line in lines if line.startswith(("from ", "import ")) for word in words_in(line)}
    others = [
        path
        for path in snapshot.python_files()
        if module_name(path) in imported and path not in paths and snapshot.role(path) == "code"
    ]
    for path in [path for path in others if not snapshot.disk.is_ignored(path)][:_MOST_DATA_FILES]:
        found = symbols_in(path, source_of(snapshot, path))
        yield from (symbol for symbol in found if symbol.kind == "variable" and symbol.name in used)


def suspects(
    snapshot: Snapshot,
    failing: Sequence[TestResult],
    passing: Sequence[TestResult],
    report: str = "",
    earlier: Earlier = lambda _: None,
) -> dict[Target, float]:
    """The functions and data of the files that failing tests ran, likeliest first, with their scores.

    They are ranked by what failing and passing tests run, the traceback, the words of the tests and of `report`, and
    recent changes. A line outside any of them that raised comes first.
    """
    paths = sorted({path for test in failing for path, _ in _places(test)})
    texts = {path: source_of(snapshot, path) for path in paths if not snapshot.disk.is_ignored(path)}
    symbols = [
        symbol
        for path, text in texts.items()
        for symbol in symbols_in(path, text)
        if not symbol.short_name.startswith("test_")
    ]
    tests = {test.id.function: test for test in failing}.values()
    said = "\n".join([report, *(describe_test(snapshot, test) for test in list(tests)[:5])])
    symbols += _data_beside(snapshot, symbols)
    words, alike, quoted = set(words_in(said)), bm25(symbols, said), by_quotes(symbols, said)
    ran = _by_coverage(symbols, failing, passing)
    # The runner calls `repr` to report a failure, which no passing test has.
    ran |= {s: 0.0 for s in ran if "repr" in s.short_name and "repr" not in said.lower()}
    by_words = {
        s: _WORDS * alike.get(s, 0) + _NAMED * _is_named(s, words) + _QUOTED * quoted.get(s, 0)
        for s in symbols
    }
    readers, callers = _by_users(ran), _by_users({symbol: by_words[symbol] + ran[symbol] for symbol in ran})
    least, scores = max(ran.values(), default=0) / 2, Scores()
    for symbol in symbols:
        if symbol.kind == "function":
            score = ran[symbol] + _CALLED * callers.get(symbol.short_name, 0) if ran.get(symbol) else 0
        else:  # No trace shows data being read, so it stands by the code that names it, which may have run earlier.
            score = _READ * max(readers.get(symbol.name, 0), least)
        if score := (score + by_words[symbol]) * (_CLASS if symbol.kind == "class" else 1):
            scores[symbol] = score
    _favour_recent(scores, snapshot, earlier)
    raised = [
        Target("file", frame.path, frame.line, frame.line)
        for test in failing
        for frame in test.frames[-1:]
        if texts.get(frame.path) and not function_at(texts[frame.path], frame.line)
    ]
    best = max(scores.values(), default=1.0)
    return dict.fromkeys(raised, best) | {symbol.target: scores[symbol] for symbol in ordered(scores)}


def has_run(test: TestResult, target: Target) -> bool:
    return any(path == target.path and target.start <= line <= target.end for path, line in _places(test))


def _in_traceback(symbols: Symbols, report: str) -> list[Symbol]:
    """Outermost first. It may be from another machine and version, so files match by their ends, and names win."""
    found: list[Symbol] = []
    for match in _FRAME.finditer(report.replace("\\", "/")):
        file, line, name = match.groups()[:3] if match[1] else match.groups()[3:]
        ending = "/".join(file.split("/")[-2:])
        paths = [
            path for path in symbols.files if f"/{path}".endswith(f"/{ending}") or ending.endswith(f"/{path}")
        ]
        named = [s for path in paths for s in symbols.pieces(path) if name in (None, s.short_name)]
        found += sorted(named, key=lambda s: max(s.start - int(line), int(line) - s.end))[:1]
    return found


def locate(
    snapshot: Snapshot,
    symbols: Symbols,
    report: str,
    earlier: Earlier = lambda _: None,
    tests: LikeTests | None = None,
) -> list[Target]:
    """The functions and data that some words are likeliest to be about, where no test fails."""
    words, frames = set(words_in(report)), _in_traceback(symbols, report)
    paths = sorted({path for test in tests.like for path, _ in _places(test)}) if tests else []
    near = [symbol for path in paths for symbol in symbols.pieces(path) if _is_product(symbol, snapshot)]
    ran = _by_coverage(near, tests.like, tests.unlike) if tests else {}
    found = by_text(symbols, report, [*frames, *ran])
    alike = {symbol: score for symbol, score in found.items() if _is_product(symbol, snapshot)}
    best = max(alike.values(), default=1)
    scores = {symbol: score / best for symbol, score in alike.items()}
    for symbol in scores:
        owner, _, name = symbol.name.rpartition(".")
        if name in words:  # A name that many files define, such as `get`, says little.
            scores[symbol] += 0.3 / len(symbols.definers[name] or [name])
        if owner in words:
            scores[symbol] += 0.2
        if "/".join(symbol.path.split("/")[-2:]) in report.replace("\\", "/"):
            scores[symbol] += 0.3
    for symbol, share in ran.items():
        scores[symbol] = scores.get(symbol, 0) + _LIKE * share
    for symbol, share in by_quotes(scores, report).items():
        scores[symbol] += _QUOTED * share
    for depth, symbol in enumerate(s for s in reversed(frames) if _is_product(s, snapshot)):
        scores[symbol] = scores.get(symbol, 0) + 1.5 / (1 + depth)
    # A report speaks of what a user calls, and the fault is often in what that calls.
    for symbol, weight in by_graph(symbols, {s: scores[s] for s in ordered(scores)[:_BEST_SYMBOLS]}).items():
        if _is_product(symbol, snapshot):
            scores[symbol] = scores.get(symbol, 0) + _NEAR * weight
    _favour_recent(scores, snapshot, earlier)
    return [symbol.target for symbol in ordered(scores)]
