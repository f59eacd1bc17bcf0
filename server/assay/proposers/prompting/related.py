"""The rest of the repository that a model is shown: the most relevant code, recent changes and AGENTS.md."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from assay.core.diff import diff
from assay.core.results import TestResult
from assay.core.task import Target
from assay.proposers.base import Case
from assay.workspace.git import earlier_text
from assay.workspace.import_index import source_of
from assay.workspace.relevance import ranked, within
from assay.workspace.symbol_index import Symbol, Symbols

_FAILING_TEST, _TRACEBACK = 0.8, 0.9
"""Beside a target's 1."""


@dataclass(frozen=True)
class Related:
    code: dict[str, str] = field(default_factory=dict[str, str])
    changes: str = ""
    rules: str = ""


def leads(
    symbols: Symbols, targets: Sequence[Target], failing: Sequence[TestResult], prompt: str
) -> tuple[dict[Symbol, float], str]:
    """Where to start in the graph, and the text to search for."""
    places = [(test.path, test.line, _FAILING_TEST) for test in failing[:3]]
    places += [(frame.path, frame.line, _TRACEBACK) for test in failing[:3] for frame in test.frames[-4:]]
    places += [(target.path, target.end, 1.0) for target in targets if target.kind == "function"]
    seeds = {piece: weight for path, line, weight in places if (piece := symbols.symbol_at(path, line))}
    words = [prompt, *(f"{piece.name} {piece.code}" for piece in seeds), *(t.message for t in failing[:3])]
    return seeds, "\n".join(words)


def _rules(case: Case, path: str) -> str:
    """The nearest first, since it wins."""
    files = (str(folder / "AGENTS.md") for folder in PurePosixPath(path).parents)
    texts = (source_of(case.snapshot, file) for file in files if _is_plain_file(case, file))
    return "\n\n".join(text.strip() for text in texts)


def _is_plain_file(case: Case, path: str) -> bool:
    """A link could lead to a private file."""
    return path in case.snapshot.disk.stamps() and not case.snapshot.disk.is_ignored(path)


def _changes(case: Case, path: str) -> str:
    text = case.snapshot.get(path) or ""
    earlier = earlier_text(case.root, path, text)
    return "" if earlier is None else diff(path, earlier, text)


def _cut(text: str, characters: int) -> str:
    return text if len(text) <= characters else text[:characters].rpartition("\n")[0] or text[:characters]


def related(case: Case, targets: Sequence[Target], characters: int, with_code: bool) -> Related:
    """The rules and the changes may each take a quarter of the room."""
    if characters <= 0 or not case.checks:
        return Related()
    path, redact = targets[0].path, case.redactor.redact
    rules, changes = (
        _cut(redact(text), characters // 4) for text in (_rules(case, path), _changes(case, path))
    )
    if not with_code:
        return Related({}, _cut(changes, characters // 8), rules)
    symbols = case.checks.state.symbols.of(case.snapshot)

    def is_shown(piece: Symbol) -> bool:
        return any(t.path == piece.path and t.start <= piece.end <= t.end for t in targets if t.kind != "new")

    order = ranked(symbols, *leads(symbols, targets, case.goal.must_pass, case.task.prompt))
    chosen = within([piece for piece in order if not is_shown(piece)], characters - len(rules + changes))
    return Related({f"{piece.path}::{piece.name}": piece.code for piece in chosen}, changes, rules)
