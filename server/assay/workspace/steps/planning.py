"""Deciding who runs each step of a project's tasks."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from assay.workspace.pytest_config import configuration_file
from assay.workspace.steps.discovery import SETTING, Finder, Found, Role, as_lint_only
from assay.workspace.steps.files import ProjectFiles
from assay.workspace.steps.kinds import CLEANS, REWRITES, chore_of, kind_of
from assay.workspace.steps.overlap import includes, lies_within
from assay.workspace.steps.plan import Mention, ProjectStep, RunnerStep, Steps
from assay.workspace.steps.runners import read_test_command, usual_test_command, without_display_options
from assay.workspace.steps.task import Ask, Command
from assay.workspace.steps.thresholds import Report, judges, with_thresholds
from assay.workspace.test_command import TestCommand


def _step_of(task: Found, commands: tuple[Command, ...], role: Role) -> ProjectStep:
    return ProjectStep(commands, role, task.origin, task.required, naming=task.naming)


def _only_run(runs: Sequence[RunnerStep]) -> RunnerStep | None:
    """The project's one task for its tests, if it has just one. It is then no variant of another."""
    clear = [run for run in runs if run.step.naming == "clear"]
    named = clear or [run for run in runs if run.step.naming == "mixed"]
    return named[0] if len(named) == 1 else None


class _Planner:
    def __init__(self, files: ProjectFiles) -> None:
        self._files = files
        self._runs: dict[ProjectStep, RunnerStep] = {}
        self._others: list[ProjectStep] = []
        """Those that run as written whatever else does."""
        self._checkers: list[tuple[Command, str]] = []
        self._reports: list[Report] = []
        self._stages: set[str] = set()
        self._elsewhere: list[Mention] = []
        self._passed_over: list[Mention] = []
        self._other_work: list[str] = []
        self._problems: list[str] = []

    def add(self, task: Found) -> None:
        if task.problem:
            self._problems.append(f"{task.origin} could not be read: {task.problem}")
        if task.is_other_work:
            self._other_work.append(task.origin)
            return
        work = tuple(self._work_of(task))
        if any(kind_of(command) == "unknown" for command in work):
            # Such a command may make what later ones need, or look at what earlier ones made.
            self._add_whole(work, task)
            return
        for command in work:
            if (kind := kind_of(command)) == "runner":
                self._add_run(_step_of(task, (command,), "test"), command)
            elif kind == "report":
                self._reports.append((command, task))
            else:
                role = "test" if kind == "tests" else "lint"
                self._others.append(_step_of(task, (command,), role))

    def _work_of(self, task: Found) -> Iterator[Command]:
        """Its commands, without chores and without what the checkers and the hooks take."""
        # An unknown command may depend on what is removed or rewritten before it, as `git diff --exit-code` does.
        last_unknown = max(
            (n for n, one in enumerate(task.commands) if kind_of(one) == "unknown"), default=-1
        )
        for index, command in enumerate(task.commands):
            kind, chore = kind_of(command), chore_of(command)
            if command.advisory and kind in ("runner", "tests", "linter", "report"):
                chore = "may fail without failing its task"
            if chore == "only prints":
                continue
            if chore in (CLEANS, REWRITES) and index < last_unknown:
                yield replace(command, advisory=command.advisory or chore == CLEANS)
            elif chore:
                self._passed_over.append(
                    Mention(str(command), "" if command.passed_over else task.origin, chore)
                )
            elif kind == "checker" and task.naming in ("clear", "mixed"):  # Any other may not be installed.
                self._checkers.append((command, task.origin))
            elif kind == "hooks":
                self._stages.update(re.findall(r"--(?:hook-)?stage[= ](\S+)", " ".join(command.words)))
                self._elsewhere.append(Mention(str(command), task.origin, "each installed hook runs"))
            else:
                yield command

    def _add_whole(self, work: tuple[Command, ...], task: Found) -> None:
        runner = next((command for command in work if kind_of(command) == "runner"), None)
        unknown = next(command for command in work if kind_of(command) == "unknown")
        step = replace(_step_of(task, work, "test"), obstacle=f"Assay does not know `{unknown}`")
        if runner:
            self._add_run(step, runner)
        elif task.role == "test":
            # A script of the project's own most likely runs the usual command, with the variables that it is given.
            nearest = replace(usual_test_command(self._files), variables=work[-1].variables)
            self._runs.setdefault(step, RunnerStep(step, nearest))
        else:
            self._others.append(replace(step, role="lint"))

    def _add_run(self, step: ProjectStep, runner: Command) -> None:
        reading = read_test_command(runner, self._files)
        command = replace(reading.command, origin=step.origin)
        if reading.obstacle and not step.obstacle:
            step = replace(step, obstacle=f"a warm worker cannot honour `{reading.obstacle}`")
        self._runs.setdefault(
            step, RunnerStep(step, command if step.origin == SETTING else without_display_options(command))
        )

    def _choose_warm(self, runs: Sequence[RunnerStep]) -> RunnerStep | None:
        """The run that leaves the fewest others to run as written. None leaves the worker to the usual command."""
        files = self._files
        able = [run for run in runs if run.can_be_warm]
        # Where pytest is configured, plain pytest is a command of the project's too, and unittest runs beside it.
        if configuration_file(files.read) and not any(
            run.step.origin == SETTING or run.command.django for run in able
        ):
            able = [run for run in able if run.command.runner == "pytest"]
        usual = [run.command for run in able if run.step.required]
        if not any(run.step.required for run in runs):  # A variant is no reason to leave out the usual tests.
            usual = [usual_test_command(files)]
        able = [run for run in able if any(includes(run.command, command, files) for command in usual)]
        return max(
            able, key=lambda run: sum(includes(run.command, one.command, files) for one in runs), default=None
        )

    def _beside(
        self, warm: TestCommand, runs: Sequence[RunnerStep], only: RunnerStep | None
    ) -> Iterator[ProjectStep]:
        """The runs that add to the warm command."""
        taken = [] if warm.stands_in else [warm]
        for run in runs:
            step, command = run.step, run.command
            wider = next((one for one in taken if includes(one, command, self._files)), None)
            adds = command.coverage is not None or not lies_within(command, warm, self._files)
            if step.naming != "clear" and not (command.paths or command.folder):
                adds = False  # Such as `pytest --pdb`, which is another way to run the same tests.
            if run.can_be_warm and wider:
                self._elsewhere.append(Mention(str(step), step.origin, f"it is part of {wider}"))
            elif step.required or run is only or adds or "fail-under" in str(step):
                taken += [command] if run.can_be_warm else []
                yield replace(step, obstacle=step.obstacle or "a warm worker takes only one")
            else:
                self._passed_over.append(Mention(step.origin, "", "is a variant of the usual tests"))

    def finish(self, by_setting: bool) -> Steps:
        files = self._files
        runs = with_thresholds(list(self._runs.values()), self._reports, files)
        if not any(judges(report, files) for report, _ in self._reports):
            self._passed_over += (
                Mention(str(one), task.origin, "only reports") for one, task in self._reports
            )
        if chosen := self._choose_warm(runs):
            warm = chosen.command
        elif nearest := next(
            (run.command for run in runs if run.step.required and not run.can_be_warm), None
        ):
            warm = replace(nearest, coverage=None, stands_in=True)
        else:
            warm = replace(usual_test_command(files), stands_in=by_setting)
        beside = list(self._beside(warm, [run for run in runs if run is not chosen], _only_run(runs)))
        passed_over = {mention.what: mention for mention in self._passed_over}.values()
        return Steps(
            replace(warm, exact=by_setting),
            chosen and chosen.step,
            tuple(dict.fromkeys([*beside, *self._others])),
            tuple(self._checkers),
            frozenset(self._stages),
            tuple(dict.fromkeys(self._elsewhere)),
            tuple(sorted(passed_over, key=lambda mention: bool(mention.origin))),
            tuple(self._other_work),
            tuple(self._problems),
        )


def plan_steps(files: ProjectFiles, ask: Ask, version: tuple[int, ...], setting: str | None) -> Steps:
    """`version` is that of the project's interpreter, and `setting` is `test_command`."""
    finder, planner = Finder(files, ask, version), _Planner(files)
    tasks = finder.of_project()
    for task in [finder.of_setting(setting), *map(as_lint_only, tasks)] if setting else tasks:
        planner.add(task)
    return planner.finish(bool(setting))
