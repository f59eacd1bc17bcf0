"""What can be asked of one snapshot of a workspace."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import cast

from assay.checkers.registry import Checkers
from assay.checks.context import CheckContext
from assay.core.change import Change
from assay.core.errors import InputError
from assay.core.events import Finished, Listener, Stage, Started
from assay.core.evidence import Attempt
from assay.core.goal import Goal
from assay.core.outcome import Outcome
from assay.core.secrets import Redactor
from assay.core.settings import Settings
from assay.core.snapshot import Content, Snapshot, refuse_if_huge
from assay.core.task import Action, Candidate, CheckRequest, Request, Target, Task
from assay.engine import continuing, explanation, fixing, new_tests, solving, strengthen
from assay.engine.projects import verify_in_projects
from assay.engine.rebase import rebase_edit
from assay.engine.reporting import conclude
from assay.engine.result import Result
from assay.engine.run import Run
from assay.engine.strength import add_strength, measure_result, test_again
from assay.engine.targeting import task_for
from assay.engine.uncommitted import uncommitted_change
from assay.execution.runner import Limits
from assay.history.answers import read_answer, remember_question
from assay.history.edits import read_edit
from assay.history.journal_entry import write_entry
from assay.proposers.base import Models
from assay.proposers.models.choice import choose_model
from assay.proposers.models.exchange import EditorModel
from assay.testing.state import WorkspaceState
from assay.testing.tester import Tester
from assay.workspace.allowances import allowance_for
from assay.workspace.files import Files
from assay.workspace.project import Project
from assay.workspace.secrets import redactor_for

_A_DAY = 86_400.0
_MOST_CHECKS = 4


@dataclass(frozen=True)
class Session:
    warm_up: Callable[[Project, Settings], Awaitable[tuple[WorkspaceState, Checkers]]]
    project: Project
    settings: Settings
    snapshot: Snapshot
    path: str
    """The file that the session is about, or "" for the whole project."""
    notices: list[str]
    editor_model: EditorModel | None
    unattended: bool
    """The user did not ask for this work, so it uses services only if they have opted in."""

    @property
    def root(self) -> Path:
        return self.project.root

    @cached_property
    def _redactor(self) -> Redactor:
        return redactor_for(cast(Files, self.snapshot.disk), self.path)

    async def checks(
        self, budget: float | None = None, emit: Listener = lambda _: None, project: Project | None = None
    ) -> CheckContext:
        state, checkers = await self.warm_up(project or self.project, self.settings)
        # Listed before anything is read, so that a file saved in between shows up as a change.
        await asyncio.to_thread(lambda: self.snapshot.digest)
        allowed = allowance_for(self.root)
        allowed = allowed.when_unattended() if self.unattended else allowed
        limits = Limits(self.settings.test_timeout, budget or self.settings.test_budget, allowed)
        return CheckContext(Tester(state, limits, self._redactor, self.settings, emit), checkers)

    def _models(self, paid: bool = True) -> Models | None:
        names = [self.settings.model, self.settings.stronger_model or "none"]
        choices = (
            choose_model(self.settings.model_copy(update={"model": name}), self.root) for name in names
        )
        first, stronger = (one if one and (paid or not one.paid) else None for one in choices)
        return first and Models(first, stronger, self.editor_model)

    async def run(
        self,
        request: Request,
        listener: Listener | None = None,
        trace_id: str | None = None,
        *,
        paid: bool = True,
    ) -> Outcome:
        """Fix, generate or refine. With `paid` false, a model that costs money is left out."""
        kept = read_edit(self.settings, self.root, request.continues) if request.continues else None
        if kept and not request.prompt:
            raise InputError("Say what to change about the earlier edit, with a prompt.")
        if not (self.path or request.prompt or request.action == "fix"):
            raise InputError(
                f"Name a file to {request.action}, as in `assay {request.action} app.py::total`, or give a prompt."
            )
        if self.path and not self.path.endswith(".py"):
            raise InputError(f"{self.path} is not a Python file. Assay edits files that end in .py.")
        request = replace(request, chosen=read_answer(self.settings, self.root, request.answer))
        creating = request.action == "generate" and request.prompt and self.snapshot.get(self.path) is None
        task = (
            task_for(request, self.path, "" if creating else self.snapshot.text(self.path))
            if self.path and not kept
            else None
        )
        models = self._models(paid)

        async def act(run: Run) -> Result:
            run.models = models
            if kept:
                return await continuing.go_on(run, self.snapshot, request, kept)
            if not task and request.action != "fix":
                anywhere = Task(request.action, (), request.prompt, request.chosen, anywhere=True)
                return await solving.solve_from_words(run, self.snapshot, anywhere)
            if task and task.action != "fix":
                return await new_tests.with_tests(
                    run, self.snapshot, await solving.create(run, self.snapshot, task)
                )
            return await fixing.fix(run, self.snapshot, request, self.path or None)

        action = kept.task.action if kept else request.action
        outcome = await self._traced(action, request.prompt, task, act, listener, trace_id)
        if outcome.question:
            remember_question(self.settings, self.root, outcome.question)
            # The answer is to a question that was asked elsewhere, and only now has a meaning here.
            if read_answer(self.settings, self.root, request.answer) != request.chosen:
                return await self.run(request, listener, trace_id, paid=paid)
        # Evidence from before a file was saved, or a branch switched, proves nothing about now.
        if outcome.changes and await asyncio.to_thread(self.snapshot.disk.has_moved):
            return await self._on_current_disk().rebase(outcome, listener)
        return outcome

    async def write_tests(
        self, request: Request, listener: Listener | None = None, trace_id: str | None = None
    ) -> Outcome:
        """Tests for the function that the request points to. They are at best `unproven`."""
        task = task_for(replace(request, action="fix"), self.path, self.snapshot.text(self.path))
        if task.target.kind != "function":
            raise InputError("There is no function here to test. Put the cursor in one.")
        if not (models := self._models()):
            return await self.strengthen(request, listener, trace_id)

        async def act(run: Run) -> Result:
            run.models = models
            return await new_tests.write_tests(run, self.snapshot, task)

        return await self._traced("generate", request.prompt, task, act, listener, trace_id)

    async def strengthen(
        self, request: Request, listener: Listener | None = None, trace_id: str | None = None
    ) -> Outcome:
        """Tests for what the present ones miss, at the request's place. They are at best `unproven`."""
        if self.path and not self.path.endswith(".py"):
            raise InputError(f"{self.path} is not a Python file. Name one that ends in .py.")
        task = (
            task_for(replace(request, action="fix"), self.path, self.snapshot.text(self.path))
            if self.path
            else None
        )

        async def act(run: Run) -> Result:
            run.models = self._models()
            return await strengthen.strengthen(run, self.snapshot, task and task.target)

        return await self._traced("generate", "", task, act, listener, trace_id)

    def _texts_of(self, outcome: Outcome) -> dict[str, str | None] | None:
        """None if it has no edit, or one for other text than this snapshot's."""
        fits = all(self.snapshot.get(self._relative(edit.file)) == edit.old for edit in outcome.changes)
        return (
            {self._relative(edit.file): edit.new for edit in outcome.changes}
            if fits and outcome.changes
            else None
        )

    async def measure_strength(self, outcome: Outcome, listener: Listener | None = None) -> Outcome:
        """The same outcome, with the strength of its edit."""
        if outcome.report.strength or not (texts := self._texts_of(outcome)):
            return outcome
        checks, change = await self.checks(emit=listener or (lambda _: None)), Change.of(self.snapshot, texts)
        found = await add_strength(
            change, outcome.goal, checks, await test_again(change, outcome.goal, checks)
        )
        return replace(outcome, report=outcome.report.model_copy(update={"strength": found.strength}))

    async def add_missing_tests(self, outcome: Outcome, listener: Listener | None = None) -> Outcome:
        """The same edit with tests for its survivors, verified again."""
        if not self._texts_of(outcome):
            outcome = await self.rebase(outcome, listener)
        if not (texts := self._texts_of(outcome)) or not (task := outcome.task):
            return outcome

        async def act(run: Run) -> Result:
            run.resume(outcome.report)
            run.models = self._models()
            edit = Candidate(texts, outcome.report.proposer, by_model=True)
            return await strengthen.strengthen_edit(run, self.snapshot, task, outcome.goal, edit)

        return await self._traced(task.action, task.prompt, task, act, listener, outcome.report.trace_id)

    async def explain(self, request: Request, listener: Listener | None = None) -> str:
        """Markdown on what fails at the request's place, and why."""
        models, text = self._models(), ""

        async def act(run: Run) -> Result:
            nonlocal text
            run.models = models
            text, result = await explanation.explain(
                run, self.snapshot, replace(request, action="fix"), self.path
            )
            return result

        await self._traced("fix", request.prompt, None, act, listener, None)
        return text

    async def verify(
        self, texts: Mapping[Path, Content], listener: Listener | None = None, trace_id: str | None = None
    ) -> Outcome:
        """Judge anyone's edit of this snapshot. None deletes a file."""
        given = {self._relative(file): text for file, text in texts.items()}
        for path, text in given.items():
            refuse_if_huge(path, len(text or ""))
        return await self.judge("verify", Change.of(self.snapshot, given), listener, trace_id)

    async def check(
        self, request: CheckRequest, listener: Listener | None = None, trace_id: str | None = None
    ) -> Outcome:
        """Judge uncommitted work. If a file is saved meanwhile, the evidence is made again."""
        wanted = {"strength": "on" if request.strength else "off"}
        session = replace(self, settings=self.settings.model_copy(update=wanted))
        for attempt in range(1, _MOST_CHECKS + 1):
            change = await asyncio.to_thread(uncommitted_change, self.root, session.snapshot, request)
            outcome = await session.judge("check", change, listener, trace_id)
            # A busy workspace must not hide a failure.
            fails_to_the_end = attempt == _MOST_CHECKS and outcome.report.verdict == "failed"
            if fails_to_the_end or not await asyncio.to_thread(session.snapshot.is_outdated):
                return outcome
            session = session._on_current_disk()
        raise InputError(
            "The files kept changing while they were checked. Check again once they have settled."
        )

    def _on_current_disk(self) -> "Session":
        return replace(self, snapshot=Snapshot(Files(self.project), self.snapshot.edits))

    async def judge(
        self, action: Action, change: Change, listener: Listener | None = None, trace_id: str | None = None
    ) -> Outcome:
        """Judge a change that nobody asked Assay for, so that its goal is empty."""
        task = Task(
            action, tuple(Target("file", path, 1, 1) for path in change.paths or filter(None, [self.path]))
        )

        async def act(run: Run) -> Result:
            if not (change.files or change.opaque):
                message = "There is no change to check." if action == "check" else "The edit changes nothing."
                return Result(task, message=message, nothing_to_do=True)
            run.emit(Stage("test", "checking the edit"))
            opened: list[CheckContext] = []

            async def open_checks(project: Project) -> CheckContext:
                opened.append(await self.checks(None, run.emit, project))
                return opened[-1]

            attempt = Attempt(
                Candidate(), await verify_in_projects(change, Goal(), self.project, open_checks)
            )
            run.checks = opened[0]  # Strength is measured with the tests of the project that owns the change.
            run.record(change, attempt)
            message = "".join(f"Rejected: {objection}" for objection in attempt.evidence.objections[:1])
            return Result(task, attempt=attempt, message=message, change=change)

        return await self._traced(action, "", task, act, listener, trace_id)

    async def rebase(
        self, outcome: Outcome, listener: Listener | None = None, *, unhurried: bool = False
    ) -> Outcome:
        """Carry an earlier edit over to this snapshot, and verify it again. `unhurried` lifts the test budget."""
        if not outcome.changes or not (task := outcome.task):
            return outcome
        settings = self.settings.model_copy(update={"test_budget": _A_DAY} if unhurried else {})

        async def act(run: Run) -> Result:
            return await rebase_edit(run, self.snapshot, task, outcome)

        session = replace(self, settings=settings)
        return await session._traced(task.action, task.prompt, task, act, listener, outcome.report.trace_id)

    def _relative(self, file: Path) -> str:
        if not file.resolve().is_relative_to(self.root):
            raise InputError(f"{file} is outside the workspace {self.root}.")
        return file.resolve().relative_to(self.root).as_posix()

    async def _traced(
        self,
        action: Action,
        prompt: str,
        task: Task | None,
        act: Callable[[Run], Awaitable[Result]],
        listener: Listener | None,
        trace_id: str | None,
    ) -> Outcome:
        run = Run(self.settings, self.root, self._redactor, listener, trace_id)
        run.notes += self.notices
        run.emit(Started(action, str(task.target) if task and task.targets else "", prompt))
        result = Result(task, message="Cancelled. Nothing was changed.")
        try:
            run.emit(Stage("analyse", "running the checkers and the tests"))
            run.checks = await self.checks(emit=run.emit)
            run.sandbox = run.checks.state.runner.sandbox.level
            result = await measure_result(run, self.snapshot, await act(run))
            run.emit(Stage("submit", "writing the report"))
        except RecursionError:
            result = Result(
                task, message="The code is nested too deeply to be checked. Split its longest expression."
            )
            raise InputError(result.message) from None
        except Exception as error:
            result = Result(task, message=str(error))
            raise
        finally:
            outcome = conclude(run, self.snapshot, result)
            try:
                write_entry(self.settings, self.root, self._redactor, outcome, prompt)
            except InputError as error:
                outcome.report.notes = list(dict.fromkeys([*outcome.report.notes, str(error)]))
            continuing.remember(run, self.snapshot, result, outcome.report, not self.unattended)
            run.emit(Finished(outcome.report))
        return outcome
