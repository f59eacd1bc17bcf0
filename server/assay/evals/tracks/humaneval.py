"""HumanEvalFix and HumanEval: one function to fix or to write, graded on cases that Assay never sees."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, field_validator

from assay.core.diff import diff
from assay.core.errors import CheckError, InputError
from assay.core.task import Request
from assay.engine.actions.edit import edit
from assay.engine.request.bare_asserts import as_test_module
from assay.evals.arms import require_model
from assay.evals.harness import Harness, failures, flags_of
from assay.evals.results import Arm, Grade, returns_edit
from assay.evals.tracks.datafile import read_rows
from assay.execution.suite import Plan, Suite

DEFAULTS: Mapping[str, object] = {"test_timeout": 5}
"""Some of the bugs are endless loops."""

_MODULE, _VISIBLE, _HIDDEN = "solution.py", "test_solution.py", "test_hidden.py"
_GRADING_SECONDS = 10
_GRADER = """\
import ast
import math

import pytest
import solution

CASES = {cases!r}
unfinished = []


def same(got, wanted):
    if isinstance(wanted, float) or isinstance(got, float):
        numbers = isinstance(got, (int, float)) and isinstance(wanted, (int, float))
        relative = 1e-6 if isinstance(wanted, float) else 0  # Or 1000001.0 would pass for 1000000.
        return numbers and math.isclose(got, wanted, rel_tol=relative, abs_tol=1e-6)
    if isinstance(wanted, dict):
        keys = isinstance(got, dict) and got.keys() == wanted.keys()
        return keys and all(same(got[key], wanted[key]) for key in wanted)
    if isinstance(wanted, (list, tuple)):
        return type(got) is type(wanted) and len(got) == len(wanted) and all(map(same, got, wanted))
    return got == wanted


@pytest.mark.parametrize("number", range(len(CASES)))
def test_case(number):
    if unfinished:
        pytest.fail("not run, because an earlier case never returned", pytrace=False)
    arguments, wanted = map(ast.literal_eval, CASES[number])
    unfinished.append(number)
    try:
        got = solution.{name}(*arguments)
    except Exception as error:  # The runner's timeout is no Exception.
        unfinished.clear()
        pytest.fail(repr(error), pytrace=False)
    unfinished.clear()
    if not same(got, wanted):
        pytest.fail("%.80r is not %.80r" % (got, wanted), pytrace=False)
"""


class HumanEvalRow(BaseModel):
    id: str = Field(min_length=1, max_length=60)
    entry_point: str = Field(pattern=r"^[^\W\d]\w*$")
    instruction: str
    buggy: str
    stub: str
    reference: str = ""
    bug_type: str = ""
    tests: str
    hidden: list[tuple[str, str]]

    @field_validator("tests")
    @classmethod
    def _parses(cls, tests: str) -> str:
        try:
            ast.parse(tests)
        except SyntaxError as error:
            raise ValueError(f"line {error.lineno} is not Python") from None
        return tests

    @field_validator("hidden")
    @classmethod
    def _literals(cls, cases: list[tuple[str, str]]) -> list[tuple[str, str]]:
        """A slip in a case would fail every edit, and look like Assay's failure."""
        for number, case in enumerate(cases, 1):
            try:
                arguments, _ = map(ast.literal_eval, case)
            except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
                raise ValueError(f"case {number} is not a pair of Python literals") from None
            if type(arguments) not in (list, tuple):
                raise ValueError(f"the arguments of case {number} are not a list")
        return cases


@dataclass(frozen=True)
class FunctionTask:
    row: HumanEvalRow
    action: Literal["fix", "generate"]

    @property
    def id(self) -> str:
        return self.row.id

    @property
    def category(self) -> str:
        return self.row.bug_type if self.action == "fix" else ""

    @property
    def code(self) -> str:
        return self.row.buggy if self.action == "fix" else self.row.stub

    def check(self, arm: Arm) -> None:
        if arm.via == "reference" and not self.row.reference:
            raise InputError(f"The task {self.id} has no `reference` to grade.")
        if self.action == "generate":
            require_model(arm, "writing a function needs one")
        elif not arm.settings.get("search", True):
            require_model(arm, "search is off, so nothing could fix a bug")

    async def attempt(self, harness: Harness, arm: Arm) -> Grade:
        if arm.via in ("reference", "empty"):
            return await self._grade(
                harness, arm, self.row.reference if arm.via == "reference" else self.code
            )
        report, code = await self._ask(harness, arm)
        try:
            grade = await self._grade(harness, arm, code if returns_edit(report) else self.code)
        except InputError as error:
            return Grade(report=report, error=f"Grading failed: {error}")
        if not returns_edit(report):
            grade.success = grade.plausible = False
        grade.report = report
        return grade

    async def _ask(self, harness: Harness, arm: Arm) -> tuple[dict[str, Any], str]:
        row = self.row
        if arm.via in ("solve", "solve-no-tests"):
            tests = row.tests if arm.via == "solve" else None
            report = await harness.through_solve(arm, row.instruction, self.code, tests)
            return report, report["final_code"]
        file = _project(harness, "project") / _MODULE
        file.write_bytes(self.code.encode())
        file.with_name(_VISIBLE).write_bytes(as_test_module(row.tests).encode())
        if arm.via == "ide":
            return await harness.through_ide(arm, file, self.action, f"def {row.entry_point}(")
        await harness.warm(file, arm)
        session = harness.engine.open(file, folder=file.parent, flags=flags_of(arm))
        outcome = await edit(session, Request(self.action, row.entry_point))
        code = next((change.new or "" for change in outcome.changes if change.file == file), self.code)
        return outcome.report.model_dump(mode="json"), code

    async def _grade(self, harness: Harness, arm: Arm, code: str) -> Grade:
        """In a workspace of its own, and as buffers, so that no later run can come upon the hidden cases."""
        texts = {
            _MODULE: code,
            _VISIBLE: as_test_module(self.row.tests),
            _HIDDEN: _GRADER.format(cases=self.row.hidden, name=self.row.entry_point),
        }
        tester, snapshot = await harness.grader(_project(harness, "grading"), arm, _GRADING_SECONDS, texts)
        run = await tester.run(snapshot, Suite(), lambda cases: Plan([case.id for case in cases]))
        if blocked := [test for test in run.having("blocked") if test.id.is_file]:
            raise CheckError(f"The tests cannot run. {blocked[0]}.")
        passed = {test.id for test in run.having("passed")} if not run.fault else set[str]()
        visible = {test for test in run.collected if test.startswith(_VISIBLE)}
        hidden = sum(test.startswith(_HIDDEN) for test in passed)
        # Tests that were not even collected have not passed.
        plausible = visible <= passed if visible else not self.row.tests.strip() and bool(self.row.hidden)
        return Grade(
            success=plausible and hidden == len(self.row.hidden),
            plausible=plausible,
            passed=hidden,
            total=len(self.row.hidden),
            failures=failures(run),
            edit=diff(_MODULE, self.code, code) if code != self.code else "",
        )


def _project(harness: Harness, name: str) -> Path:
    folder = harness.folder(name)
    if not (marker := folder / "pyproject.toml").exists():
        marker.touch()
    return folder


def load(file: Path, action: Literal["fix", "generate"]) -> list[FunctionTask]:
    return [FunctionTask(row, action) for row in read_rows(file, HumanEvalRow, lambda row: row.id)]
