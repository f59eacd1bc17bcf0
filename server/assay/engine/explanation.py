"""Explaining a failure: the evidence, and then a model's reading of it, marked as such."""

from assay.checks.regression import describe
from assay.core.markdown import escaped, fenced
from assay.core.snapshot import Snapshot
from assay.core.text import split_lines
from assay.engine.diagnosis import Problem
from assay.testing.fault_localization import suspect_lines

_SHOWN = 3


def evidence_of(snapshot: Snapshot, problem: Problem) -> str:
    baseline = problem.baseline
    parts = [f"# {escaped(str(problem.task.target))}"]
    parts += [fenced(describe(test)) for test in baseline.failing[:_SHOWN]]
    parts += [fenced(str(fault)) for fault in baseline.faults[:_SHOWN]]
    ranked = list(suspect_lines(baseline.failing, baseline.tests.having("passed")))[:_SHOWN]
    if ranked:
        lines = (
            f"{path}:{n}: {''.join(split_lines(snapshot.text(path))[n - 1 : n]).strip()}"
            for path, n in ranked
        )
        parts += [
            "## Lines that the failing tests ran, and the fewest passing ones",
            fenced("\n".join(lines)),
        ]
    return "\n\n".join(parts)


def with_reading(evidence: str, model: str, reading: str) -> str:
    paragraphs = (escaped(paragraph) for paragraph in reading.split("\n\n"))
    return "\n\n".join([evidence, f"## What {escaped(model)} makes of it (not checked)", *paragraphs])
