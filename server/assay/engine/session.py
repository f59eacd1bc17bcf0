"""The engine, and a session on one snapshot: all that a front end needs."""

import asyncio
import hashlib
import tempfile
from collections.abc import Awaitable, Callable, Hashable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import cast

from assay.checkers import ruff
from assay.core.errors import InputError
from assay.core.events import Finished, Listener, Stage, Started
from assay.core.evidence import Baseline, Diagnostic, TestRun
from assay.core.markdown import escaped
from assay.core.secrets import Redactor
from assay.core.settings import Settings
from assay.core.snapshot import Snapshot, refuse_if_huge
from assay.core.task import Action, Candidate, Request, Target, Task
from assay.engine import doctor, explanation, fixing, new_tests, rebase
from assay.engine.history import Recall
from assay.engine.journaling import write_entry
from assay.engine.outcome import Change, Outcome, Result, conclude
from assay.engine.run import Run
from assay.engine.targeting import task_for
from assay.engine.work import Work
from assay.execution.runner import Limits
from assay.proposers.agent import HOW_TO_GET_A_MODEL, AgentProposer, choose_model
from assay.proposers.autofix import fixed_for_saving
from assay.proposers.base import EditorModel
from assay.testing.baseline import GRACE, Tester
from assay.testing.selection import Reach, has_many_tests
from assay.testing.state import WorkspaceState
from assay.testing.testmap_builder import Ask, Progress, build_map
from assay.workspace.allowances import allowance_for
from assay.workspace.config import load_settings
from assay.workspace.files import Files
from assay.workspace.interpreter import find_interpreter, named_interpreter
from assay.workspace.project import Project, find_project, real_path
from assay.workspace.secrets import redactor_for

__all__ = ["Change", "Engine", "Outcome", "Session"]

_MOST_WORKSPACES = 6
_A_DAY = 86_400.0
_STALE = "The code changed while Assay was working on it, so nothing was edited. Ask again."


class Engine:
    """Holds what stays warm between requests. It never writes to a workspace."""

    def __init__(self, editor_model: EditorModel | None = None) -> None:
        self.editor_model = editor_model
        self._states: dict[Hashable, WorkspaceState] = {}
        self._lock = asyncio.Lock()
        self._scratch: tempfile.TemporaryDirectory[str] | None = None

    def open(
        self,
        file: Path | None,
        *,
        folder: Path | None = None,
        buffers: Mapping[Path, str] | None = None,
        editor: Mapping[str, object] | None = None,
        flags: Mapping[str, object] | None = None,
    ) -> "Session":
        """Pin a snapshot of the workspace that holds `file`, or else `folder`."""
        file, folder = file and real_path(file), folder and real_path(folder)
        start = file.parent if file else folder or Path.cwd().resolve()
        project = find_project(start, folder)
        settings, notices = load_settings([project.root, project.folder], editor, flags)
        if settings.home and settings.home.is_relative_to(project.root) and not project.shallow:
            raise InputError(
                f"ASSAY_HOME ({settings.home}) is inside the workspace. Set it to a folder elsewhere."
            )
        resolved = {real_path(path): text for path, text in (buffers or {}).items()}
        inside = {
            p.relative_to(project.root).as_posix(): t
            for p, t in resolved.items()
            if p.is_relative_to(project.root)
        }
        path = file.relative_to(project.root).as_posix() if file else ""
        return Session(self, project, settings, notices, Snapshot(Files(project), inside), path)

    def scratch_file(self, name: str) -> Path:
        """A path for a buffer that has no file, alone in an empty folder."""
        self._scratch = self._scratch or tempfile.TemporaryDirectory(
            prefix="assay-", ignore_cleanup_errors=True
        )
        folder = (
            Path(self._scratch.name).resolve()
            / hashlib.sha256(name.encode(errors="replace")).hexdigest()[:12]
        )
        folder.mkdir(exist_ok=True)
        return folder / "untitled.py"

    async def state_of(self, project: Project, settings: Settings) -> WorkspaceState:
        python = settings.trusted and named_interpreter(project, settings.python)
        key = project, python, settings.sandbox, settings.fork, settings.home
        async with self._lock:
            state = self._states.pop(key, None)
            if state is None or state.outdated:
                if state:
                    await state.aclose()
                interpreter = await find_interpreter(project, settings.python) if settings.trusted else None
                state = WorkspaceState(project, settings, interpreter)
            self._states[key] = state
            if len(self._states) > _MOST_WORKSPACES:
                await self._states.pop(next(iter(self._states))).aclose()
            return state

    async def aclose(self) -> None:
        states, self._states = self._states, {}
        await asyncio.gather(*(state.aclose() for state in states.values()))
        if self._scratch:
            self._scratch.cleanup()


class Session:
    def __init__(
        self,
        engine: Engine,
        project: Project,
        settings: Settings,
        notices: list[str],
        snapshot: Snapshot,
        path: str,
    ) -> None:
        """`path` is the file that the session is about, or "" for the whole project."""
        self._engine, self.project, self.root = engine, project, project.root
        self.settings, self.notices, self.snapshot, self.path = settings, notices, snapshot, path
        self.unattended = False
        """Set for work that the user did not ask for, which uses services only if they have opted in."""

    @cached_property
    def _redactor(self) -> Redactor:
        return redactor_for(cast(Files, self.snapshot.disk))

    async def tester(self, budget: float | None = None, emit: Listener = lambda _: None) -> Tester:
        state = await self._engine.state_of(self.project, self.settings)
        # Listed before anything is read, so that a file saved in between shows up as a change.
        await asyncio.to_thread(self.snapshot.disk.stamps)
        allowed = allowance_for(self.root)
        allowed = allowed.when_unattended() if self.unattended else allowed
        limits = Limits(self.settings.test_timeout, budget or self.settings.test_budget, allowed)
        return Tester(state, limits, self._redactor, self.settings, emit)

    async def lint(self) -> list[Diagnostic]:
        return await ruff.lint(self.root, self.path, self.snapshot.text(self.path), named=False)

    async def safe_fixes(self) -> str:
        return await fixed_for_saving(self.root, self.path, self.snapshot.text(self.path))

    async def typecheck(self) -> list[Diagnostic]:
        return await (await self.tester()).state.typecheck(self.snapshot, [self.path])

    async def test(self, budget: float | None = None) -> TestRun:
        """The tests that the file could affect. Flaky ones are left out."""
        file = frozenset([self.path])
        survey = await (await self.tester(budget)).survey(
            self.snapshot, Reach(file, wide=file), complete=True
        )
        return replace(
            survey.run, results={k: v for k, v in survey.run.results.items() if k not in survey.flaky}
        )

    def would_gain_from_map(self, run: TestRun) -> bool:
        """A suite that is simply run whole needs none. `run` comes from `test`."""
        slow = sum(result.seconds for result in run.results.values()) > GRACE
        return (
            slow
            or len(run.results) < len(run.collected)
            or has_many_tests(self.snapshot, self.project.prefix)
        )

    async def build_map(self, ask: Ask | None, progress: Progress) -> bool:
        """Bring the map from code to tests up to date. Returns False if the user would rather not."""
        return await build_map(await self.tester(), self.snapshot, ask, progress)

    async def doctor(self) -> list[doctor.Finding]:
        return await doctor.examine(self.settings, self.snapshot, self.root, self.tester)

    def _agent(self, paid: bool = True) -> AgentProposer | None:
        names = [self.settings.model, self.settings.stronger_model or "none"]
        first, stronger = (
            choose_model(self.settings.model_copy(update={"model": n}), self.root) for n in names
        )
        first, stronger = (one if one and (paid or not one.paid) else None for one in (first, stronger))
        return first and AgentProposer(first, self._engine.editor_model, stronger)

    async def run(
        self,
        request: Request,
        listener: Listener | None = None,
        trace_id: str | None = None,
        *,
        paid: bool = True,
    ) -> Outcome:
        """Fix, generate or refine. With `paid` false, a model that costs money is left out."""
        if not self.path and request.action != "fix":
            raise InputError(
                f"Name a file to {request.action}, as in `assay {request.action} app.py::total`."
            )
        if self.path and not self.path.endswith(".py"):
            raise InputError(f"{self.path} is not a Python file. Assay edits files that end in .py.")
        text = self.snapshot.get(self.path) if self.path else None
        creating = request.action == "generate" and bool(request.prompt) and text is None
        task = (
            task_for(request, self.path, "" if creating else self.snapshot.text(self.path))
            if self.path
            else None
        )
        agent = self._agent(paid)

        async def act(run: Run, tester: Tester) -> Result:
            work = Work(run, tester, agent)
            if task and task.action != "fix":
                result = await work.create(self.snapshot, task)
                return await new_tests.with_tests(work, self.snapshot, result)
            return await fixing.fix(work, self.snapshot, request, self.path or None)

        outcome = await self._traced(request.action, request.prompt, task, act, listener, trace_id)
        return await self._on_current_disk(outcome, listener)

    async def write_tests(
        self, request: Request, listener: Listener | None = None, trace_id: str | None = None
    ) -> Outcome:
        """Tests for the function that the request points to. They are at best `unproven`."""
        task = task_for(replace(request, action="fix"), self.path, self.snapshot.text(self.path))
        if not (agent := self._agent()):
            raise InputError(f"Writing tests needs a model, and there is none. {HOW_TO_GET_A_MODEL}")

        async def act(run: Run, tester: Tester) -> Result:
            return await new_tests.write_tests(Work(run, tester, agent), self.snapshot, task)

        return await self._traced("generate", request.prompt, task, act, listener, trace_id)

    async def explain(self, request: Request, listener: Listener | None = None) -> str:
        """Markdown on what fails at the request's place, and why."""
        agent, text = self._agent(), ""

        async def act(run: Run, tester: Tester) -> Result:
            nonlocal text
            work = Work(run, tester, agent)
            problem = await fixing.first_problem(
                work, self.snapshot, replace(request, action="fix"), self.path
            )
            if isinstance(problem, Result):
                text = escaped(problem.message)
                return problem
            text = explanation.evidence_of(self.snapshot, problem)
            if agent:
                reading = await work.asides(work.case(self.snapshot, problem)).explanation()
                text = explanation.with_reading(text, agent.choice.label, reading)
            return Result(problem.task, problem.baseline, message="Explained, and nothing was changed.")

        await self._traced("fix", request.prompt, None, act, listener, None)
        return text

    async def verify(
        self, texts: Mapping[Path, str], listener: Listener | None = None, trace_id: str | None = None
    ) -> Outcome:
        """Judge anyone's edit: it must add no failure and no diagnostic."""
        given = {self._relative(file): text for file, text in texts.items()}
        for path, text in given.items():
            refuse_if_huge(path, len(text))
        given = {path: text for path, text in given.items() if text != self.snapshot.get(path)}
        # Targets that reach nothing by themselves, so that only what the edit changes chooses the tests.
        task = Task("verify", tuple(Target("new", path, 0, 0) for path in given or [self.path]))

        async def act(run: Run, tester: Tester) -> Result:
            if not given:
                return Result(task, message="The edit changes nothing.", clean=True)
            result = await Work(run, tester, None).judge(self.snapshot, task, Baseline(), Candidate(given))
            assert result.attempt
            run.record(self.snapshot, result.attempt)
            return result

        return await self._traced("verify", "", task, act, listener, trace_id)

    async def rebase(self, outcome: Outcome, listener: Listener | None = None) -> Outcome:
        """Carry an earlier session's edit over to this snapshot, and verify it again."""
        earlier, before = outcome.result, outcome.report
        if not outcome.changes or not earlier.task or not earlier.attempt:
            return outcome
        task, candidate = rebase.moved(self.snapshot, earlier.task), earlier.attempt.candidate

        async def act(run: Run, tester: Tester) -> Result:
            run.resume(before)
            run.withheld = list(outcome.withheld)
            texts = rebase.carried(self.snapshot, self.root, outcome.changes)
            if texts is None:
                return Result(task, message=_STALE)
            work = Work(run, tester, None)
            result = await work.judge_again(
                self.snapshot, task, earlier.baseline, replace(candidate, texts=texts)
            )
            if not (result.attempt and result.passed):
                return replace(result, message=f"{_STALE} {result.message}")
            return replace(result, attempt=replace(result.attempt, review=before.review))

        return await self._traced(task.action, task.prompt, task, act, listener, before.trace_id)

    async def run_the_rest(self, outcome: Outcome, listener: Listener | None = None) -> Outcome:
        """Verify this session's edit again, with no test budget."""
        settings = self.settings.model_copy(update={"test_budget": _A_DAY})
        return await Session(self._engine, self.project, settings, [], self.snapshot, self.path).rebase(
            outcome, listener
        )

    def _relative(self, file: Path) -> str:
        if not file.resolve().is_relative_to(self.root):
            raise InputError(f"{file} is outside the workspace {self.root}.")
        return file.resolve().relative_to(self.root).as_posix()

    async def _on_current_disk(self, outcome: Outcome, listener: Listener | None) -> Outcome:
        """Evidence from before a file was saved, or a branch switched, proves nothing about now."""
        if not outcome.changes:
            return outcome
        now = Snapshot(Files(self.project), self.snapshot.buffers)
        if not await asyncio.to_thread(self.snapshot.differs_on_disk, now):
            return outcome
        return await Session(self._engine, self.project, self.settings, [], now, self.path).rebase(
            outcome, listener
        )

    async def _traced(
        self,
        action: Action,
        prompt: str,
        task: Task | None,
        act: Callable[[Run, Tester], Awaitable[Result]],
        listener: Listener | None,
        trace_id: str | None,
    ) -> Outcome:
        run = Run(self.settings, self.root, self._redactor, listener, trace_id)
        run.notes += self.notices
        run.emit(Started(action, str(task.target) if task else "", prompt))
        result = Result(task, message="Cancelled. Nothing was changed.")
        try:
            run.emit(Stage("analyse", "running ruff, pyright and the tests"))
            tester = await self.tester(emit=run.emit)
            run.sandbox = tester.state.runner.sandbox.level
            result = Recall(run).unless_rejected(self.snapshot, await act(run, tester))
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
                write_entry(run, outcome, prompt)
            except InputError as error:
                outcome.report.notes = list(dict.fromkeys([*outcome.report.notes, str(error)]))
            run.emit(Finished(outcome.report))
        return outcome
