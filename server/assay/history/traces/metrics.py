"""The metrics of a run, from its spans alone. docs/dev/evals.md defines each."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any, cast

from assay.core.evidence import GOOD_QUALITY
from assay.core.wording import counted, listed
from assay.history.traces.span import Span, is_edit, said

MOST_ITERATIONS = 2
MODEL_TOOL_CALLS = "ModelToolCalls"


@dataclass(frozen=True)
class MetricScore:
    value: float
    """1 for a pass and 0 for a fail, or else a share."""
    reason: str


def _latest(root: Span) -> Span:
    return [*root.walk("run")][-1]


def _no_final_code(run: Span) -> MetricScore | None:
    """Without this, giving up early would pass on the strength of the code that was there before."""
    verdict = run.text("assay.verdict")
    if run.facts.get("assay.edited") or verdict == "clean":
        return None
    return MetricScore(0, f"the verdict is {verdict}, with no edit" if verdict else "the run did not finish")


def _had_tests(root: Span) -> bool:
    """Whether the tests that ran can have been the project's, and not only those that came with the edit."""
    run = _latest(root)
    if run.text("assay.verdict") in ("verified", "clean") or run.text("assay.action") == "verify":
        return True
    checks = (check for baseline in root.walk("baseline") for check in baseline.children)
    return any(check.count("assay.tests.passed") + check.count("assay.tests.failed") for check in checks)


def code_functionality(root: Span) -> MetricScore:
    run = _latest(root)
    passed, failed, left = (run.count(f"assay.tests.{name}") for name in ("passed", "failed", "unfinished"))
    if missing := _no_final_code(run):
        return missing
    if failed or left:
        return MetricScore(0, f"{counted(failed or left, 'test')} {'failed' if failed else 'did not finish'}")
    if run.count("assay.tests.unloaded"):
        return MetricScore(0, "there was no time to load some test files")
    if not passed:
        return MetricScore(0, "no test ran")
    if not _had_tests(root):
        return MetricScore(0, "only tests that came with the edit ran")
    return MetricScore(1, f"{counted(passed, 'test')} passed")


def code_quality(root: Span) -> MetricScore:
    run = _latest(root)
    if missing := _no_final_code(run):
        return missing
    if "assay.quality" not in run.facts:
        return MetricScore(0, "quality was not measured")
    quality = run.count("assay.quality")
    return MetricScore(int(quality >= GOOD_QUALITY), f"quality is {quality}, and {GOOD_QUALITY} is needed")


def refinement_iterations(root: Span) -> MetricScore:
    run = _latest(root)
    rounds = run.count("assay.iterations")
    reason = f"{counted(rounds, 'round')}, and {MOST_ITERATIONS} are allowed"
    return _no_final_code(run) or MetricScore(int(rounds <= MOST_ITERATIONS), reason)


def _arguments(call: Span) -> dict[str, Any]:
    written = call.text("gen_ai.tool.call.arguments")
    try:
        value = json.loads(written or "{}")
    except (ValueError, RecursionError):
        value = None
    return cast("dict[str, Any]", value) if isinstance(value, dict) else {"": written}


def _was_pointed_to(path: str, seen: list[str]) -> bool:
    """By its module's name, since an import is as good a lead as a path. A module's tests count with it."""
    file = PurePosixPath(path)
    module = file.parent.name if file.stem == "__init__" else file.stem
    if file.suffix != ".py" or module in ("", "conftest"):
        return True
    names = {module, module.removeprefix("test_").removesuffix("_test")}
    pattern = re.compile(rf"\b(?:{'|'.join(map(re.escape, names))})\b")
    return any(map(pattern.search, seen))


def _faults_of_calls(root: Span) -> Iterator[str]:
    """For each call that the model chose, what was wrong with it, or ""."""
    seen = [root.text("assay.target"), root.text("assay.prompt")]
    asked: set[tuple[str, str]] = set()
    for span in root.walk():
        if span.kind == "model":
            seen.append(said(span.text("gen_ai.input.messages")))
        if span.kind == "round" and not span.facts.get("assay.round.repeat"):
            asked.clear()  # The edit of the round before may have come in a reply, or been apply_safe_fixes.
        if span.kind != "tool":
            continue
        tool, arguments = span.text("gen_ai.tool.name"), _arguments(span)
        call, path = (tool, json.dumps(arguments, sort_keys=True)), str(arguments.get("path") or "")
        if not span.facts.get("assay.tool.ok"):
            yield f"{tool} was refused"
            continue
        if "__" in tool:
            # The user's own. What it means by a path, and whether its answer changes, is not known.
            yield ""
        elif is_edit(span):
            asked.clear()
            yield ""
        elif call in asked:
            yield f"{tool} was repeated with no edit in between"
        elif tool == "verify_edit" or _was_pointed_to(path, seen):
            yield ""
        else:
            yield f"{tool} was given {path}, which nothing pointed to"
        asked.add(call)
        seen += [path, span.text("gen_ai.tool.call.result")]


def model_tool_calls(root: Span) -> MetricScore:
    """Only for a run in which the model called a tool."""
    faults = list(_faults_of_calls(root))
    wrong = [fault for fault in faults if fault]
    right = len(faults) - len(wrong)
    reason = f"{right} right, of {counted(len(faults), 'call')}"
    return MetricScore(right / len(faults), f"{reason}: {'; '.join(wrong[:3])}" if wrong else reason)


def _checks(*groups: Span) -> set[str]:
    return {check.text("assay.check") for group in groups for check in group.walk("check")}


def _faults_of_steps(root: Span) -> Iterator[str]:
    run, rounds = _latest(root), list(root.walk("round"))
    # Each project has its own checkers, and the baseline shows which.
    needed = {"tests", *_checks(*root.walk("baseline"))} | (
        {"behaviour"} if run.text("assay.action") == "refine" else set[str]()
    )
    if not run.text("assay.verdict"):
        yield "the run did not finish"
    for step in rounds:
        fresh = step.facts.get("assay.round.passed") and not step.facts.get("assay.round.repeat")
        if fresh and (missing := needed - _checks(step)):
            yield f"an edit was accepted without {listed(sorted(missing), 4)}"
    if rounds and "assay.round.passed" not in rounds[-1].facts:
        yield "the last edit was never judged"
    on_edits = _checks(*(group for group in run.children if group.kind != "baseline"))
    if run.facts.get("assay.edited") and (missing := needed - on_edits):
        yield f"the final edit did not meet {listed(sorted(missing), 4)}"
    if run.text("assay.verdict") != "clean" and not on_edits:
        yield "no edit reached a check"


def tool_usage(root: Span) -> MetricScore:
    calls = list(_faults_of_calls(root))
    if faults := list(dict.fromkeys([*_faults_of_steps(root), *filter(None, calls)])):
        return MetricScore(0, "; ".join(faults[:3]))
    checks = counted(len([*root.walk("check")]), "check")
    return MetricScore(1, f"{checks} by the engine, {counted(len(calls), 'call')} by the model")


PASS_OR_FAIL: dict[str, Callable[[Span], MetricScore]] = {
    "CodeFunctionalityTest": code_functionality,
    "ToolUsageCorrectness": tool_usage,
    "CodeQualityScore": code_quality,
    "RefinementIterations": refinement_iterations,
}
METRICS = {**PASS_OR_FAIL, MODEL_TOOL_CALLS: model_tool_calls}
