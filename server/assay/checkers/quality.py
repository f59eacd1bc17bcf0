"""The quality score. docs/verdicts.md gives the formula, and its reasons."""

import re
import textwrap
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from complexipy import code_complexity

from assay.checkers import ruff
from assay.core.diagnostic import SYNTAX_ERROR, Diagnostic
from assay.core.evidence import Quality
from assay.core.text import split_lines
from assay.syntax.slicing import emptied
from assay.syntax.symbols import Function, function_at, functions, parse

_LIKELY_BUGS = "F,B,E711,E712,E722,PLE,PLW,BLE,S102,S110,S307"
_CLUTTER = (
    "E701,E702,E703,E713,E714,E721,E731,E741,SIM,C4,PERF,PIE,RET,A001,A002,N802,N803,N806,"
    "PLC0206,PLR0915,PLR1714,PLR1730,PLR5501"
)
_MATTERS_OF_TASTE = "B905,SIM108,RET505,PLW2901"
_OPTIONS = (
    "--isolated",
    "--ignore-noqa",
    "--target-version=py312",
    f"--select={_LIKELY_BUGS},{_CLUTTER}",
    f"--ignore={_MATTERS_OF_TASTE}",
)
_TYPE_ERRORS = (
    *(
        "reportArgumentType",
        "reportAssignmentType",
        "reportCallIssue",
        "reportGeneralTypeIssues",
        "reportIndexIssue",
    ),
    *(
        "reportOperatorIssue",
        "reportOptional",
        "reportPossiblyUnbound",
        "reportReturnType",
        "reportUnboundVariable",
    ),
    *("arg-type", "assignment", "call-arg", "index", "operator", "return-value", "union-attr"),
)
"""Errors under the defaults of pyright and of mypy, so that a project's strict mode does not lower its scores."""

_INDEX_LOOP = re.compile(r"\s*for \w+ in range\(len\([\w.]+\)\):")
"""Common in clumsy code, and ruff has no rule for it."""

_TYPE_ERROR_COST, _BUG_COST, _CLUTTER_COST, _COMPLEXITY_COST = 12, 10, 5, 3
_FREE_COMPLEXITY = 8


def _complexity(function: Function, lines: list[str]) -> int:
    source = "".join(lines[function.start - 1 : function.end])
    for form in (textwrap.dedent(source), f"class _:\n{source}"):
        if parse(form):
            return max((found.complexity for found in code_complexity(form).functions), default=0)
    return 0


def _is_likely_bug(rule: str) -> bool:
    return any(re.fullmatch(rf"{prefix}\d*", rule) for prefix in _LIKELY_BUGS.split(","))


async def scorer(
    path: str, text: str, diagnostics: Sequence[Diagnostic], only: Collection[str] = ("",)
) -> Callable[[Collection[str]], Quality]:
    """Returns a function that scores the named functions of a file together. "" names its module level.

    It is quicker if `only` says which names it will be asked for.
    """
    linted = text if "" in only else emptied(text, {name.partition(".")[0] for name in only})
    costs: list[tuple[int, str, str]] = []
    for finding in await ruff.violations(Path.cwd(), path, linted, _OPTIONS, named=False):
        found = finding.diagnostic
        cost = _BUG_COST if _is_likely_bug(found.rule) else _CLUTTER_COST
        symbol = around.name if (around := function_at(text, found.line)) else ""
        costs.append((100 if found.rule == SYNTAX_ERROR else cost, symbol, str(found)))
    for found in diagnostics:
        if found.path == path and found.rule.startswith(_TYPE_ERRORS) and not found.advisory:
            costs.append((_TYPE_ERROR_COST, found.symbol, str(found)))
    lines = split_lines(text)
    for function in (one for one in functions(text) if "" in only or one.name in only):
        for number in range(function.start, function.end + 1):
            if _INDEX_LOOP.match(lines[number - 1]):
                advice = f"{path}:{number}: loop over the items, or use enumerate or zip, not range(len(...))"
                costs.append((_CLUTTER_COST, function.name, advice))

    def score(names: Collection[str]) -> Quality:
        chosen = [(cost, line) for cost, symbol, line in costs if symbol in names or cost == 100]
        for function in functions(text):
            if function.name in names and (level := _complexity(function, lines)) > _FREE_COMPLEXITY:
                line = f"{function.name} has cognitive complexity {level}: flatten or split it"
                chosen.append((_COMPLEXITY_COST * (level - _FREE_COMPLEXITY), line))
        chosen.sort(key=lambda item: -item[0])
        return Quality(max(0, 100 - sum(cost for cost, _ in chosen)), tuple(line for _, line in chosen))

    return score
