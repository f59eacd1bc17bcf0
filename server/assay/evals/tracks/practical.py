"""Tasks from the user's history: the code before a fix, with the tests that came with it."""

import asyncio
import os
import re
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from assay.core.errors import CheckError, InputError
from assay.core.results import TestId, TestRun
from assay.core.roles import is_test_file
from assay.core.task import Request
from assay.engine.actions.edit import edit
from assay.evals.arms import require_model, require_via
from assay.evals.harness import Harness, failures, flags_of
from assay.evals.results import FORMAT, Arm, Grade, returns_edit
from assay.evals.tracks.checkouts import TaskCheckout, read
from assay.execution.suite import Plan, Suite
from assay.workspace.git import GitError

MOST_COMMITS = 5_000
_GRADING_SECONDS = 60
_SAYS_FIX = re.compile(
    r"(?i)\b((bug|hot)?fix(e[sd]|ing)?|bugs?|regression|crash(es)?|repair(s|ed)?|correct(s|ed)?)\b"
)


class Fix(BaseModel):
    format: int = FORMAT
    commit: str
    parent: str
    subject: str
    tests: list[str]
    """The test files, and their support, that the commit adds or changes."""
    code: list[str]
    removed: list[str]
    fail_to_pass: list[str] = []
    pass_to_pass: list[str] = []


def identity(root: Path) -> str:
    """New commits may add tasks, so a history is known by its first."""
    try:
        first = read(root, "rev-list", "--max-parents=0", "HEAD").split()[-1]
    except GitError as error:
        raise InputError(
            f"{root} has no git history to draw tasks from ({error}). Give --data a repository."
        ) from None
    return f"{root.name} {first.decode()}"


def fix_commits(root: Path) -> Iterator[Fix]:
    """Newest first: those that say they fix something, and change both Python code and tests."""
    log = read(
        root, "log", "--no-merges", "--no-show-signature", f"-{MOST_COMMITS}", "-z", "--format=%H %P%n%s"
    )
    for entry in log.decode(errors="replace").split("\0"):
        names, _, subject = entry.partition("\n")
        if len(names.split()) != 2 or not _SAYS_FIX.search(subject):
            continue
        commit, parent = names.split()
        listing = os.fsdecode(read(root, "diff-tree", "-r", "-z", "--name-status", parent, commit)).split(
            "\0"
        )
        changes = dict(zip(listing[1::2], listing[::2], strict=False))
        kept = [path for path, change in changes.items() if change != "D"]
        tests, code = [*filter(is_test_file, kept)], [path for path in kept if not is_test_file(path)]
        if all(any(path.endswith(".py") for path in paths) for paths in (tests, code)):
            removed = [path for path in changes if path not in kept]
            yield Fix(commit=commit, parent=parent, subject=subject, tests=tests, code=code, removed=removed)


def _lay_out(checkout: TaskCheckout, repository: Path, fix: Fix) -> None:
    checkout.take(repository, fix.parent)
    for path in filter(is_test_file, fix.removed):
        checkout.remove(path)
    checkout.take(repository, fix.commit, fix.tests.__contains__)
    checkout.commit()


def _mend(checkout: TaskCheckout, repository: Path, fix: Fix) -> None:
    for path in fix.removed:
        checkout.remove(path)
    checkout.take(repository, fix.commit, fix.code.__contains__)


async def _test(harness: Harness, arm: Arm, root: Path, fix: Fix) -> TestRun:
    files = [path for path in fix.tests if path.endswith(".py")]
    tester, snapshot = await harness.grader((root / files[0]).parent, arm, _GRADING_SECONDS)
    run = await tester.run(snapshot, Suite(frozenset(files)), lambda cases: Plan([case.id for case in cases]))
    if (blocked := run.having("blocked")) and not run.having("passed"):
        raise CheckError(f"The tests cannot run. {blocked[0]}. Name an environment with --set python=PATH.")
    return run


async def examined(harness: Harness, arm: Arm, repository: Path, fix: Fix) -> Fix:
    """With the tests that pass after it, by how they fared before. Raises InputError if they cannot run."""
    async with harness.workspace() as root:
        checkout = TaskCheckout(root)
        await asyncio.to_thread(_lay_out, checkout, repository, fix)
        before = [await _test(harness, arm, root, fix) for _ in range(2)]
        await asyncio.to_thread(_mend, checkout, repository, fix)
        after = [await _test(harness, arm, root, fix) for _ in range(2)]

    if not after[0].having("passed"):
        why = next(iter(failures(after[0])), "its files have no test")
        raise CheckError(f"nothing passes after it, in this environment ({why})")

    def fared(runs: Sequence[TestRun], test: TestId) -> set[str]:
        """Each side is run twice, so that a plainly flaky test is left out."""
        found = (run.results.get(test) or run.results.get(TestId(test.path)) for run in runs)
        return {result.status if result else "absent" for result in found}

    steady = [test for test in after[0].collected if fared(after, test) == {"passed"}]
    return fix.model_copy(
        update={
            "fail_to_pass": [test for test in steady if fared(before, test) == {"failed"}],
            "pass_to_pass": [test for test in steady if fared(before, test) == {"passed"}],
        }
    )


async def examine_all(
    repository: Path, arm: Arm, known: Sequence[Fix]
) -> AsyncGenerator[tuple[Fix, str | None]]:
    """Each fix commit, and why it could not be examined, if so. Those in `known` are not run again."""
    before = {fix.commit: fix for fix in known}
    async with aclosing(Harness()) as harness:
        for fix in fix_commits(repository):
            try:
                found = before.get(fix.commit) or await examined(harness, arm, repository, fix), None
            except (InputError, OSError) as error:
                found = fix, str(error)
            yield found


@dataclass(frozen=True)
class CommitTask:
    repository: Path
    fix: Fix
    category: str = ""

    @property
    def id(self) -> str:
        return self.fix.commit[:12]

    def check(self, arm: Arm) -> None:
        check_arm(arm)

    async def attempt(self, harness: Harness, arm: Arm) -> Grade:
        fix, grade = self.fix, Grade()
        async with harness.workspace() as root:
            checkout = TaskCheckout(root)
            await asyncio.to_thread(_lay_out, checkout, self.repository, fix)
            if arm.via == "reference":
                _mend(checkout, self.repository, fix)
            elif arm.via == "engine":
                grade.report = await self._ask(harness, arm, root)
                grade.edit = grade.report["diff"] if returns_edit(grade.report) else ""
            try:
                checkout.apply(grade.edit)
                checkout.take(self.repository, fix.commit, fix.tests.__contains__)
                run = await _test(harness, arm, root, fix)
            except InputError as error:
                return grade.model_copy(update={"error": f"Grading failed: {error}"})
        passed = {test.id for test in run.having("passed") if not run.fault}
        grade.checks = {test: test in passed for test in (*fix.fail_to_pass, *fix.pass_to_pass)}
        grade.passed, grade.total = sum(grade.checks.values()), len(grade.checks)
        grade.success = grade.passed == grade.total and (bool(grade.edit) or arm.via != "engine")
        grade.failures = [] if grade.success else failures(run)
        return grade

    async def _ask(self, harness: Harness, arm: Arm, root: Path) -> dict[str, Any]:
        """As `assay fix` on the failing tests. The commit's message could give the answer away."""
        first, *others = sorted({root / TestId(test).path for test in self.fix.fail_to_pass})
        session = harness.engine.open(
            None if others else first, folder=first.parent, flags=flags_of(arm), unattended=True
        )
        return (await edit(session, Request("fix"))).report.model_dump(mode="json")


def check_arm(arm: Arm) -> None:
    require_via(arm, "practical", "engine", "reference", "empty")
    if not arm.settings.get("search", True):
        require_model(arm, "search is off, so nothing could fix a bug")
