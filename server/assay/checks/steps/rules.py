"""What a command's failure on the head means, given how it fared on the base. These rules run nothing."""

import re
from collections import Counter
from collections.abc import Collection, Iterator

from assay.checks.steps.running import NOT_FOUND, CommandOutcome
from assay.checks.testing.regression_rules import objection_to
from assay.core.finding import Finding, gap, note, reject
from assay.core.results import TestResult
from assay.core.wording import listed
from assay.workspace.steps.kinds import kind_of, tool_words
from assay.workspace.steps.plan import ProjectStep
from assay.workspace.steps.task import Command

_KILLED = 137
_MUCH_SLOWER = 10
_MOST_LINES, _MOST_CHARACTERS = 12, 1200
_MOST_TESTS = 10
_UNRAISABLE = re.compile(r"PytestUnraisableExceptionWarning|ExceptionGroup: multiple unraisable")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


def _lines(outcome: CommandOutcome) -> list[str]:
    return [line.rstrip() for line in _COLOUR.sub("", outcome.output).splitlines() if line.strip()]


def _last_words(lines: list[str]) -> str:
    return "\n  ".join(lines[-_MOST_LINES:])[-_MOST_CHARACTERS:]


def _new_lines(base: CommandOutcome, head: CommandOutcome) -> list[str]:
    """Numbers are left out of the comparison, since lines move and times differ."""
    old, new = Counter(re.sub(r"\d+", "", line) for line in _lines(base)), list[str]()
    for line in _lines(head):
        old[shape := re.sub(r"\d+", "", line)] -= 1
        new += [line] if old[shape] < 0 else []
    return new


def _total(outcome: CommandOutcome) -> float | None:
    found = re.search(r"total of ([\d.]+) is less than", outcome.output)
    return float(found[1]) if found else None


def cure_for(step: ProjectStep, command: Command) -> str:
    """How to leave a command out."""
    if step.role == "test":
        return "set test_command to what should run"
    name = step.origin if command.line else tool_words(command)[0].rpartition("/")[2]
    return f'set `checkers = ["-{name}"]` in [tool.assay]'


def _unknown(step: ProjectStep, head: CommandOutcome, what: str, cure: str) -> Finding:
    """A step that shows nothing."""
    said = f"`{head.command}` ({step.origin}) {what}"
    if not step.required:
        return note("step", f"{said}.")
    return gap("step", f"{said}. To close this gap, {cure}, or {cure_for(step, head.command)}")


def _cannot_run(step: ProjectStep, head: CommandOutcome) -> Finding | None:
    """The gap that a command leaves whatever it does on the base."""
    if head.status is None:
        return _unknown(step, head, "did not finish within the test budget", "raise test_budget")
    if head.status == _KILLED:
        return _unknown(step, head, "was killed", "check again")
    return None


def broken_tests(base: CommandOutcome, head: CommandOutcome) -> list[TestResult]:
    """Those that passed before, or are new, and do not pass now."""
    before = base.tests.results
    unloaded = {test for test in before if test.is_file}

    def is_broken(test: TestResult) -> bool:
        if old := before.get(test.id):
            return old.status == "passed" or (old.status, test.status) == ("skipped", "failed")
        siblings = {other.status for other in before.values() if other.id.function == test.id.function}
        # A file that could not be loaded keeps pytest from running any test.
        is_new = not (unloaded or (base.failed and not before) or "failed" in siblings)
        return test.status == "failed" and is_new

    return [test for test in head.tests.results.values() if test.status != "passed" and is_broken(test)]


def _has_an_unraisable_exception(test: TestResult) -> bool:
    """pytest reports a finalizer's exception in whichever test runs next, so such a failure moves from test to test."""
    return test.status == "failed" and bool(_UNRAISABLE.match(test.message))


def _on_tests(
    step: ProjectStep, base: CommandOutcome, head: CommandOutcome, tests_changed: bool
) -> Iterator[Finding]:
    leaked_before = any(map(_has_an_unraisable_exception, base.tests.results.values()))
    for test in broken_tests(base, head)[:_MOST_TESTS]:
        if leaked_before and _has_an_unraisable_exception(test):
            what = f"{test.id} fails for a finalizer's exception, as another test did before"
            yield gap("step", f"{what}. To close this gap, close whatever is left open")
        elif test.status == "skipped" and tests_changed:
            yield gap("test-skipped", f"{test.id} is now skipped by `{head.command}`")
        elif test.status == "skipped" or head.failed:
            yield objection_to(test)
        elif not head.command.advisory:
            yield gap("step", f"{test.id} now fails, though `{head.command}` ({step.origin}) passes")


def _failed_before(
    step: ProjectStep, base: CommandOutcome, head: CommandOutcome, changed: Collection[str]
) -> Finding:
    both = f"`{head.command}` ({step.origin}) fails with and without the change"
    tests, new = head.tests, _new_lines(base, head)
    last = "".join(_lines(head)[-1:]) or "a program is missing"
    if head.status == NOT_FOUND or re.search(r"No module named \S+$", last):
        return _unknown(step, head, f"cannot run: {last}", "install it in the project's environment")
    if (now := _total(head)) is not None and (was := _total(base)) is not None and now >= was:
        return note("step", f"{both}: its total of {now:g} is too low.")
    explained = tests.having("failed") and tests.having("passed") and not tests.having("blocked")
    if kind_of(head.command) == "runner" and head.status == 1 and explained and _total(head) is None:
        return note("step", f"{both}, in {listed([test.id for test in tests.having('failed')])}.")
    if step.role == "lint" or kind_of(head.command) == "linter":
        if blamed := [line for line in new if any(path in line for path in changed)]:
            return reject(
                "step", f"`{head.command}` ({step.origin}) finds something new:\n  {_last_words(blamed)}"
            )
        if head.names_files and not new:
            return note("step", f"{both}, in the same words.")
    said = " ".join(" ".join((new or _lines(head))[-3:]).split())[:300].rstrip(".")
    what = f"fails with and without the change, so it shows nothing: {said or f'it exits with {head.status}'}"
    return _unknown(step, head, what, "make it pass in the sandbox")


def judge_command(
    step: ProjectStep,
    base: CommandOutcome,
    head: CommandOutcome,
    changed: Collection[str],
    tests_changed: bool = False,
) -> list[Finding]:
    """`changed` are the paths of the change, as the command would print them."""
    findings = list(_on_tests(step, base, head, tests_changed))
    if not head.failed or any(finding.level == "reject" for finding in findings):
        return findings
    if head.status is None and base.status == 0 and base.seconds * _MUCH_SLOWER < head.seconds:
        said = f"is still running after {head.seconds:.0f} s, and took {base.seconds:.1f} s before"
        return [reject("step", f"`{head.command}` ({step.origin}) {said}.")]
    if unknown := _cannot_run(step, head) or _cannot_run(step, base):
        return [unknown]
    if base.failed:
        return [*findings, _failed_before(step, base, head, changed)]
    said = _last_words(_lines(head)) or f"it exits with {head.status}"
    return [reject("step", f"`{head.command}` ({step.origin}) now fails:\n  {said}")]


def as_dropped(step: ProjectStep, finding: Finding) -> Finding:
    """An objection of a step that the change itself takes away or alters. Only a person can say that it is meant."""
    said = " ".join(finding.message.split())[:300].rstrip(".")
    return gap("step-changed", f"it drops or alters `{step}` ({step.origin}), which would object: {said}")
