"""Tools that run the checks on the private view."""

from collections.abc import Collection, Sequence
from typing import Literal

from pydantic import BaseModel, Field

from assay.checkers.quality import scorer
from assay.core.diagnostic import Diagnostic
from assay.core.errors import InputError
from assay.core.results import TestResult
from assay.execution.suite import Plan, Suite, TestCase
from assay.syntax.symbols import functions
from assay.tools.context import Input, ToolContext

_MOST_FINDINGS, _MOST_FAILURES = 100, 10


class FileInput(Input):
    path: str


class ToolFinding(BaseModel):
    path: str
    line: int
    rule: str
    message: str
    severity: Literal["error", "warning"]


class Findings(BaseModel):
    findings: list[ToolFinding]
    total: int


def _findings(found: Sequence[Diagnostic]) -> Findings:
    shown = [
        ToolFinding(
            path=d.path,
            line=d.line,
            rule=d.rule,
            message=d.message,
            severity="warning" if d.advisory else "error",
        )
        for d in found[:_MOST_FINDINGS]
    ]
    return Findings(findings=shown, total=len(found))


async def lint(context: ToolContext, given: FileInput) -> Findings:
    """Run the project's linter on a file."""
    return _findings(
        await context.checks.checkers.diagnose("lint", context.view, [context.python_file(given.path)])
    )


async def typecheck(context: ToolContext, given: FileInput) -> Findings:
    """Run the project's type checker on a file."""
    return _findings(
        await context.checks.checkers.diagnose("types", context.view, [context.python_file(given.path)])
    )


class QualityInput(FileInput):
    function: str | None = Field(None, description="Or Class.method. Default: the one that scores lowest.")


class QualityScore(BaseModel):
    function: str
    score: int
    findings: list[str]


async def quality(context: ToolContext, given: QualityInput) -> QualityScore:
    """Score a function from 0 to 100, and list what costs points. 85 is good."""
    path, view = context.python_file(given.path), context.view
    names = [function.name for function in functions(view.text(path))]
    if given.function and given.function not in names:
        raise InputError(f"There is no function {given.function} in {path}.")
    score = await scorer(path, view.text(path), await context.checks.checkers.diagnose("types", view, [path]))
    name = given.function or min(names, key=lambda name: score({name}).score, default="")
    found = score({name})
    return QualityScore(function=name, score=found.score, findings=list(found.findings))


class TestsInput(Input):
    tests: list[str] = Field(
        [], description="Folders, files or ids such as tests/test_a.py::test_b or tests.test_a. Default: all."
    )


class TestsOutput(BaseModel):
    passed: int
    failed: int
    skipped: int
    unfinished: int = Field(description="Left out when the time ran out.")
    failures: list[str]
    blocked: list[str] = Field(description="Tests that the sandbox or a missing package kept from running.")


def _covers(wanted: str, test: str) -> bool:
    return wanted in (".", test) or test.startswith(tuple(wanted + mark for mark in ("/", "::", "[")))


def _from_label(label: str, files: Collection[str]) -> str:
    """A dotted label, as unittest and Django take, becomes a folder, a file or an id. Anything else is kept."""
    words = label.split(".")
    if label in files or not all(word.isidentifier() for word in words):
        return label
    for length in range(len(words), 0, -1):
        place, inside = "/".join(words[:length]), words[length:]
        # The label may start below the workspace's root, as in `src`.
        for file in sorted(files, key=len):
            if f"/{file}".endswith(f"/{place}.py"):
                return "::".join([file, *inside])
            if not inside and (found := f"/{file}".find(f"/{place}/")) >= 0:
                return file[:found] + place
    return label


async def run_tests(context: ToolContext, given: TestsInput) -> TestsOutput:
    """Run the project's tests in the sandbox."""
    parts = [_from_label(test, context.view.python_files()).partition("::") for test in given.tests]
    wanted = [context.path(path) + mark + name for path, mark, name in parts] or ["."]
    places = {test.partition("::")[0] for test in wanted}
    files = frozenset(f for f in context.view.python_files() if any(_covers(place, f) for place in places))

    def choose(cases: Sequence[TestCase]) -> Plan:
        return Plan([case.id for case in cases if any(_covers(one, case.id) for one in wanted)])

    run = await context.tester.run(context.view, Suite(None if "." in places else files), choose)
    if not run.results and not run.unfinished:
        raise InputError(
            f"No test matches {', '.join(given.tests)}." if given.tests else "No tests were found."
        )
    failed = run.having("failed")
    return TestsOutput(
        passed=len(run.having("passed")),
        failed=len(failed),
        skipped=len(run.having("skipped")),
        unfinished=len(run.unfinished),
        failures=[*filter(None, [run.fault]), *map(TestResult.describe, failed[:_MOST_FAILURES])],
        blocked=[str(test) for test in run.having("blocked")[:_MOST_FAILURES]],
    )
