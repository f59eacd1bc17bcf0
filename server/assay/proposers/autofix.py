"""Ruff's safe fixes: as a proposer, as a tidy-up of other proposers' candidates, and on save."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from assay.checkers import ruff
from assay.core.diagnostic import SYNTAX_ERROR, Diagnostic
from assay.core.task import Candidate
from assay.core.text import TextEdit, apply_edits
from assay.proposers.base import Case, Proposals

_PASSES = 12
_NOT_USED_YET = frozenset({"F401", "F811", "F841", "F842", "B007", "RUF059", "ERA001", "TC005", "PLW0612"})
"""Rules whose fixes delete what the user may be about to use."""
_CHANGES_BEHAVIOUR = ("F6", "F9", "B0", "PLE")


def _apart(findings: Iterable[ruff.Violation]) -> list[TextEdit]:
    """The edits of as many fixes as do not touch each other."""
    taken: list[TextEdit] = []
    for finding in findings:
        fresh = [edit for edit in finding.fix if edit not in taken]
        if not any(edit.start <= other.end and other.start <= edit.end for edit in fresh for other in taken):
            taken += fresh
    return taken


async def _fixed(
    root: Path,
    path: str,
    text: str,
    wanted: Callable[[list[ruff.Violation]], list[ruff.Violation]],
    named: bool = True,
) -> str:
    """Fix until nothing wanted is left. If the fixes never settle, as when two undo each other, do nothing."""
    current = text
    for _ in range(_PASSES):
        found = await ruff.findings(root, path, current, named=named)
        edits = _apart(wanted(found))
        if not edits or any(finding.diagnostic.rule == SYNTAX_ERROR for finding in found):
            return text if edits else current
        current = apply_edits(current, edits)
    return text


async def _fixed_beyond(root: Path, path: str, text: str, tolerated: Iterable[Diagnostic]) -> str:
    allowance = Counter(diagnostic.key for diagnostic in tolerated)

    def wanted(found: list[ruff.Violation]) -> list[ruff.Violation]:
        excess = Counter(finding.diagnostic.key for finding in found) - allowance
        return [finding for finding in found if finding.diagnostic.key in excess]

    return await _fixed(root, path, text, wanted)


async def fixed_for_saving(root: Path, path: str, text: str) -> str:
    return await _fixed(
        root,
        path,
        text,
        lambda found: [f for f in found if f.diagnostic.rule not in _NOT_USED_YET],
        named=False,
    )


async def apply_safe_fixes(case: Case, candidate: Candidate) -> Candidate:
    """Mend the findings that a candidate adds, where ruff can. A model's round is too dear to spend on them."""
    texts = dict(candidate.texts)
    for path, text in texts.items():
        if path.endswith(".py") and text is not None:
            before = await ruff.lint(case.root, path, case.snapshot.get(path) or "")
            texts[path] = await _fixed_beyond(case.root, path, text, before)
    return replace(candidate, texts=texts)


def applies(case: Case) -> bool:
    return case.task.action == "fix" and bool(case.goal.must_pass or case.goal.must_clear)


async def propose(case: Case) -> Proposals:
    known, path = case.baseline.diagnostics, case.task.target.path
    names = {target.name for target in case.task.targets}
    wanted = case.goal.must_clear or [
        d for d in known if d.symbol in names and d.rule.startswith(_CHANGES_BEHAVIOUR)
    ]
    if any(found.fixable for found in wanted):
        tolerated = [found for found in known if found not in wanted]
        text = await _fixed_beyond(case.root, path, case.snapshot.text(path), tolerated)
        if text != case.snapshot.text(path):
            yield Candidate({path: text}, "autofix", "ruff's safe fixes")
