"""Ruff's safe fixes: as a proposer, on save, and with the formatter as a tidy-up of other candidates."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace

from assay.checkers.formatter import Formatter, only_where_edited
from assay.checkers.ruff import TextLinter, Violation
from assay.core.diagnostic import SYNTAX_ERROR, Diagnostic
from assay.core.errors import CheckError
from assay.core.task import Candidate
from assay.core.text import TextEdit, apply_edits
from assay.proposers.base import Case, Proposals
from assay.workspace.project import Project

_PASSES = 12
_NOT_USED_YET = frozenset({"F401", "F811", "F841", "F842", "B007", "RUF059", "ERA001", "TC005", "PLW0612"})
"""Rules whose fixes delete what the user may be about to use."""
_SLIPS = re.compile(r"F\d+|W605")
_CHANGES_BEHAVIOUR = ("F6", "F9", "B0", "PLE")


def _apart(findings: Iterable[Violation]) -> list[TextEdit]:
    """The edits of as many fixes as do not touch each other."""
    taken: list[TextEdit] = []
    for finding in findings:
        fresh = [edit for edit in finding.fix if edit not in taken]
        if not any(edit.start <= other.end and other.start <= edit.end for edit in fresh for other in taken):
            taken += fresh
    return taken


async def _fixed(
    linter: TextLinter,
    path: str,
    text: str,
    wanted: Callable[[list[Violation]], list[Violation]],
    named: bool = True,
) -> str:
    """Fix until nothing wanted is left. If the fixes never settle, as when two undo each other, do nothing."""
    current = text
    for _ in range(_PASSES):
        found = await linter.violations(path, current, named)
        edits = _apart(wanted(found))
        if not edits or any(finding.diagnostic.rule == SYNTAX_ERROR for finding in found):
            return text if edits else current
        current = apply_edits(current, edits)
    return text


async def _fixed_beyond(
    linter: TextLinter, path: str, text: str, tolerated: Iterable[Diagnostic], advice: bool = False
) -> str:
    allowance = Counter(diagnostic.key for diagnostic in tolerated)

    def wanted(found: list[Violation]) -> list[Violation]:
        excess = Counter(finding.diagnostic.key for finding in found) - allowance
        return [
            one for one in found if one.diagnostic.key in excess and (advice or not one.diagnostic.advisory)
        ]

    return await _fixed(linter, path, text, wanted)


async def fixed_for_saving(linter: TextLinter, path: str, text: str) -> str:
    """Where the project has not chosen ruff, only slips are fixed, and its style is left alone."""

    def wanted(found: Diagnostic) -> bool:
        chosen = linter.choice.origin or _SLIPS.fullmatch(found.rule)
        return bool(chosen) and not found.advisory and found.rule not in _NOT_USED_YET

    return await _fixed(
        linter, path, text, lambda all_: [f for f in all_ if wanted(f.diagnostic)], named=False
    )


def _linter(case: Case, path: str) -> TextLinter:
    project = case.checks.state.project if case.checks else Project(case.root, case.root)
    return TextLinter.of(project, case.settings, case.snapshot, path)


async def _format_new_lines(case: Case, path: str, texts: Mapping[str, str | None]) -> str:
    old, text = case.snapshot.get(path) or "", texts[path] or ""
    for checker in case.checks.checkers.of(case.snapshot) if case.checks else ():
        if isinstance(checker, Formatter) and checker.covers(case.snapshot, path):
            formatted = await checker.format(case.snapshot.with_texts(texts), [path])
            return only_where_edited(old, text, formatted.get(path, text))
    return text


async def apply_safe_fixes(case: Case, candidate: Candidate) -> Candidate:
    """Mend the findings that a candidate adds, and format its lines. A model's round is too dear for that."""
    texts = dict(candidate.texts)
    for path, text in texts.items():
        if path.endswith(".py") and text is not None:
            # If a tool cannot run, the edit is kept as it is, and the verifier says so.
            with suppress(CheckError):
                before = await (linter := _linter(case, path)).violations(path, case.snapshot.get(path) or "")
                texts[path] = await _fixed_beyond(linter, path, text, (one.diagnostic for one in before))
            with suppress(CheckError):
                texts[path] = await _format_new_lines(case, path, texts)
    return replace(candidate, texts=texts)


def applies(case: Case) -> bool:
    return (
        case.task.action == "fix"
        and not case.task.earlier
        and bool(case.goal.must_pass or case.goal.must_clear)
    )


async def propose(case: Case) -> Proposals:
    known, path = case.baseline.diagnostics, case.task.target.path
    names = {target.name for target in case.task.targets}
    wanted = case.goal.must_clear or [
        d for d in known if d.symbol in names and d.rule.startswith(_CHANGES_BEHAVIOUR)
    ]
    # Ruff shares flake8's rule names, and can fix some of what only flake8 was asked about.
    places = {(found.path, found.line, found.rule) for found in wanted}
    wanted = [*wanted, *(found for found in known if (found.path, found.line, found.rule) in places)]
    if any(found.fixable for found in wanted):
        tolerated = [found for found in known if found not in wanted]
        text = await _fixed_beyond(
            _linter(case, path), path, case.snapshot.text(path), tolerated, advice=True
        )
        if text != case.snapshot.text(path):
            yield Candidate({path: text}, "autofix", "ruff's safe fixes")
