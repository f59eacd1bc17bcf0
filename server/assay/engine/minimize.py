"""Judging an edit that reaches beyond its targets. What it changes there stays only if the task needs it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from assay.checks.verify import Verifier
from assay.core.events import Noticed
from assay.core.evidence import Attempt
from assay.core.task import Candidate, Target, Task
from assay.core.text import hunks, split_lines
from assay.engine.targeting import target_of
from assay.proposers.autofix import apply_safe_fixes
from assay.proposers.base import Case
from assay.syntax.symbols import function_at, function_named, is_test_file
from assay.testing.baseline import Tester

_MOST_PARTS = 12
_TEST_SUPPORT = re.compile(r"^\S*(testing|test_?(util|help|lib|support))|\bassert")


@dataclass(frozen=True)
class _Part:
    path: str
    name: str | None = None
    """A function. None stands for the rest of the file."""

    def __str__(self) -> str:
        return f"{self.path}::{self.name}" if self.name else self.path


def _owners(old: str, new: str) -> Iterator[tuple[str | None, int, int, list[str]]]:
    """Each hunk, with the old function that it changes."""
    after = split_lines(new)
    for i, j, k, m in hunks(split_lines(old), after):
        first = next((n for n in range(k, m) if after[n].strip()), k)
        touched = function_at(old, i + 1) if j > i else function_at(new, first + 1)
        yield touched.name if touched and function_named(old, touched.name) else None, i, j, after[k:m]


def _parts(case: Case, candidate: Candidate) -> list[_Part]:
    found: list[_Part] = []
    for path, text in candidate.texts.items():
        old, targets = case.snapshot.get(path) or "", [t for t in case.task.targets if t.path == path]
        if all(target.kind != "file" for target in targets):
            for name, i, j, _ in _owners(old, text):
                # New imports and definitions beside a target are allowed anyway.
                if name not in {t.name for t in targets if t.name} and (name or j > i or not targets):
                    found.append(_Part(path, name))
    return list(dict.fromkeys(found))


def _without(case: Case, candidate: Candidate, part: _Part) -> Candidate:
    old = case.snapshot.get(part.path) or ""
    lines = split_lines(old)
    for name, i, j, new in reversed([*_owners(old, candidate.texts[part.path])]):
        if name != part.name:
            lines[i:j] = new
    texts = {**candidate.texts, part.path: "".join(lines)}
    return replace(candidate, texts={p: t for p, t in texts.items() if t != (case.snapshot.get(p) or "")})


def _target(case: Case, part: _Part) -> Target:
    function = part.name and function_named(case.snapshot.get(part.path) or "", part.name)
    return target_of(part.path, function) if function else Target("file", part.path, 1, 1)


def widened(task: Task, attempt: Attempt) -> Task:
    return replace(task, targets=(*task.targets, *attempt.beyond))


def _judges(case: Case, place: Target) -> bool:
    """Whether it looks like a helper of the tests that lives outside their folders."""
    lines = split_lines(case.snapshot.get(place.path) or "")
    source = "".join(lines[place.start - 1 : place.end]) if place.name else ""
    return bool(lines and not is_test_file(place.path) and _TEST_SUPPORT.search(f"{place.path} {source}"))


async def _judged(tester: Tester, case: Case, candidate: Candidate, thorough: bool) -> Attempt:
    beyond = tuple(_target(case, part) for part in _parts(case, candidate))
    task = replace(case.task, targets=(*case.task.targets, *beyond))
    evidence = await Verifier(tester, case.snapshot, task, case.baseline).verify(candidate, thorough)
    gaps = tuple(
        f"it changes {place}, which may be part of the tests" for place in beyond if _judges(case, place)
    )
    return Attempt(candidate, replace(evidence, gaps=(*evidence.gaps, *gaps)), beyond=beyond)


def _is_wanted(task: Task, part: _Part) -> bool:
    """New tests are welcome, and so is a change to what the request names."""
    name = (part.name or part.path.rpartition("/")[2]).rpartition("." if part.name else "/")[2]
    return is_test_file(part.path) or bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", task.prompt))


async def judge_widely(tester: Tester, case: Case, candidate: Candidate) -> Attempt:
    parts = [part for part in _parts(case, candidate) if not _is_wanted(case.task, part)]
    if len(parts) > _MOST_PARTS:
        defect = f"It changes {len(parts)} places that nobody asked about. Change only what the task needs."
        candidate = replace(candidate, defect=defect)
    best = await _judged(tester, case, candidate, thorough=True)
    for part in parts if best.evidence.passed else ():
        if part not in _parts(case, best.candidate):
            continue
        fewer = await _judged(
            tester, case, await apply_safe_fixes(case, _without(case, best.candidate, part)), False
        )
        as_good = fewer.evidence.proven >= best.evidence.proven and {*fewer.evidence.cured} >= {
            *best.evidence.cured
        }
        if fewer.evidence.passed and as_good:
            case.emit(Noticed(f"The model also changed {part}. No check needs that, so it was left out."))
            best = fewer
    return best
