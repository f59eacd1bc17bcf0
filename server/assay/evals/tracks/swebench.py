"""SWE-bench: a repository, a statement of a problem, and tests that Assay never sees."""

import asyncio
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, field_validator

from assay.core.errors import CheckError, InputError
from assay.core.results import TestResult
from assay.core.task import Request
from assay.engine.actions.edit import edit
from assay.evals.arms import require_model, require_via
from assay.evals.harness import Harness, failures, flags_of
from assay.evals.results import Arm, EvalResult, Grade, returns_edit
from assay.evals.tracks.checkouts import TaskCheckout, has_commit
from assay.evals.tracks.datafile import read_rows
from assay.execution.suite import Plan, Suite
from assay.testing.fault_localization import locate
from assay.workspace.git import GitError
from assay.workspace.symbol_index import SymbolIndex

_GRADING_SECONDS = 180
_GRADABLE = re.compile(r"\w+|\S+\.py::.+")
"""SymPy's bare function names, and pytest's ids. Django's tests need a runner of its own."""


class Instance(BaseModel):
    instance_id: str = Field(min_length=1, max_length=60)
    repo: str = Field(pattern=r"^\w[\w.-]*/\w[\w.-]*$")
    base_commit: str = Field(pattern=r"^[0-9a-f]{7,64}$")
    problem_statement: str
    patch: str = ""
    test_patch: str
    fail_to_pass: list[str] = Field(alias="FAIL_TO_PASS", min_length=1)
    pass_to_pass: list[str] = Field(alias="PASS_TO_PASS")

    @field_validator("fail_to_pass", "pass_to_pass", mode="before")
    @classmethod
    def _decoded(cls, value: object) -> object:
        """The published files hold these lists as JSON inside a string."""
        return json.loads(value) if isinstance(value, str) else value


def _names(test: str) -> set[str]:
    """What an instance may call a test. Its ids were read from logs, and so end at the first space."""
    return {test, test.split()[0], test.rpartition("::")[2]}


def _holds(test: TestResult, was_passing: bool) -> bool:
    """As in the official grading, an expected failure is a pass, and a skip breaks nothing."""
    excused = test.status == "skipped" and (was_passing or test.message == "expected to fail")
    return test.status == "passed" or excused


@dataclass(frozen=True)
class InstanceTask:
    instance: Instance
    clones: tuple[Path, ...]
    """Each is a repository, or a folder of them."""

    @property
    def id(self) -> str:
        return self.instance.instance_id

    @property
    def category(self) -> str:
        return self.instance.repo

    def check(self, arm: Arm) -> None:
        require_via(arm, "swebench", "engine", "reference", "empty")
        require_model(arm, "only a model can read a problem statement")
        self._repository()

    def _repository(self) -> Path:
        repo, commit = self.instance.repo, self.instance.base_commit
        names = (repo.replace("/", "__"), repo, repo.partition("/")[2], "")
        for place in (clone / name for clone in self.clones for name in names):
            if place.is_dir() and has_commit(place, commit):
                return place
        raise InputError(
            f"No clone under --repos has commit {commit[:12]} of {repo}, which {self.id} needs. "
            f"Clone it, and give --repos the clone or the folder that holds it."
        )

    async def attempt(self, harness: Harness, arm: Arm) -> Grade:
        async with harness.workspace() as root:
            checkout = TaskCheckout(root)
            await asyncio.to_thread(checkout.take, self._repository(), self.instance.base_commit)
            await asyncio.to_thread(checkout.commit)
            report, patch = None, self.instance.patch if arm.via == "reference" else ""
            if arm.via == "engine":
                report = await self._ask(harness, arm, root)
                patch = report["diff"] if returns_edit(report) else ""
            try:
                grade = await self._grade(harness, arm, checkout, patch)
            except InputError as error:
                grade = Grade(error=f"Grading failed: {error}")
        return grade.model_copy(update={"report": report, "edit": patch})

    async def _ask(self, harness: Harness, arm: Arm, root: Path) -> dict[str, Any]:
        statement, flags = self.instance.problem_statement, flags_of(arm)
        whole = harness.engine.open(None, folder=root, flags=flags)
        found = await asyncio.to_thread(
            lambda: locate(whole.snapshot, SymbolIndex().of(whole.snapshot), statement)
        )
        if not (targets := [target for target in found if target.kind == "function"]):
            raise InputError("No function of the project shares a word with the problem statement.")
        session = harness.engine.open(root / targets[0].path, folder=root, flags=flags, unattended=True)
        outcome = await edit(session, Request("fix", targets[0].name, prompt=statement))
        return outcome.report.model_dump(mode="json")

    async def _grade(self, harness: Harness, arm: Arm, checkout: TaskCheckout, patch: str) -> Grade:
        instance = self.instance
        wanted = {**dict.fromkeys(instance.fail_to_pass, False), **dict.fromkeys(instance.pass_to_pass, True)}
        if odd := [name for name in instance.fail_to_pass if not _GRADABLE.fullmatch(name)]:
            raise CheckError(
                f"pytest has no such test as {odd[0]!r}. Give the predictions to the official harness."
            )
        try:
            checkout.apply(patch)
            files = {*checkout.force(instance.test_patch), *(name.partition("::")[0] for name in wanted)}
        except GitError as error:
            raise CheckError(f"A patch does not apply: {error}") from None
        tester, snapshot = await harness.grader(checkout.root, arm, _GRADING_SECONDS)
        run = await tester.run(
            snapshot,
            Suite(frozenset(file for file in files if file.endswith(".py"))),
            lambda cases: Plan([case.id for case in cases if _names(case.id) & wanted.keys()]),
        )
        if (blocked := run.having("blocked")) and not run.having("passed"):
            raise CheckError(
                f"The tests cannot run. {blocked[0]}. Name an environment with --set python=PATH."
            )
        held: dict[str, list[bool]] = {name: [] for name in wanted}
        for test in run.collected:
            for name in _names(test) & wanted.keys():
                held[name].append(test in run.results and _holds(run.results[test], wanted[name]))
        checks = {name: bool(found) and all(found) and not run.fault for name, found in held.items()}
        missing = [f"{name}: not found" for name, found in held.items() if not found]
        return Grade(
            success=all(checks.values()),
            passed=sum(checks.values()),
            total=len(checks),
            checks=checks,
            failures=[*failures(run), *missing][:5],
        )


def load(file: Path, clones: Sequence[Path]) -> list[InstanceTask]:
    places = tuple(clone.resolve() for clone in clones)
    return [InstanceTask(row, places) for row in read_rows(file, Instance, lambda row: row.instance_id)]


def predictions(results: Sequence[EvalResult]) -> dict[str, str]:
    """The official format, as a file's text by its name. An instance may appear only once in each."""
    files: dict[str, str] = {}
    for result in sorted(results, key=lambda result: result.key):
        line = {
            "instance_id": result.task,
            "model_name_or_path": f"assay-{result.arm}",
            "model_patch": result.edit,
        }
        name = f"{result.arm}.{result.trial}.jsonl"
        files[name] = f"{files.get(name, '')}{json.dumps(line)}\n"
    return files
