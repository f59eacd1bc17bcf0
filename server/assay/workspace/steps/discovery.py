"""The tasks of a project that test or lint it, each as a list of plain commands."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from assay.workspace.steps.expansion import HIDES_CHECKS, NO_CHECKS, Expander, call_of, for_this_python
from assay.workspace.steps.files import ProjectFiles
from assay.workspace.steps.kinds import chore_of, kind_of
from assay.workspace.steps.names import Naming, is_usual, is_wanted, naming_of, purpose_of
from assay.workspace.steps.purpose import hints_at_checks, runs_checks
from assay.workspace.steps.scripts import find_scripts
from assay.workspace.steps.task import Ask, Command, ProjectTask, UnreadableError

SETTING = "the test_command setting"
Role = Literal["test", "lint"]

TASK_FILES = {
    "tox": {
        "tox.ini": r"(?m)^\[testenv",
        "setup.cfg": r"(?m)^\[tox:tox\]",
        "pyproject.toml": r"(?m)^\[+tool\.tox\b",
        "tox.toml": r"\S",
    },
    "make": dict.fromkeys(("GNUmakefile", "makefile", "Makefile"), r"\S"),
    "just": dict.fromkeys(("justfile", "Justfile", "JUSTFILE", ".justfile"), r"\S"),
    "nox": {"noxfile.py": r"\S"},
}
"""For each runner that is asked: the files that it may have, and what their text then matches."""
_TAKES_IN_OTHER_FILES = re.compile(r"include|import|\bmod\b")


@dataclass(frozen=True)
class Found:
    origin: str
    """Such as `make test`."""
    role: Role
    commands: tuple[Command, ...] = ()
    required: bool = True
    """False for a variant, such as `test-slow`, which the project may not mean to be run on every machine."""
    problem: str = ""
    """Why the runner could not list its tasks."""
    naming: Naming = "clear"
    """How its name speaks for it. Any task that counts whatever it runs has a clear one."""
    is_other_work: bool = False
    """Nothing suggests that it tests or lints, so a report need not name it."""


def _with_stamps_passed_over(commands: Sequence[Command]) -> tuple[Command, ...]:
    """make remembers an installation by touching a file afterwards."""
    return tuple(
        replace(one, passed_over="installs")
        if one.program == "touch" and chore_of(before) == "installs"
        else one
        for before, one in zip([*commands[:1], *commands], commands, strict=False)
    )


class Finder:
    def __init__(self, files: ProjectFiles, ask: Ask, version: tuple[int, ...]) -> None:
        self._files, self._ask, self._version = files, ask, version
        self._expander = Expander(files, ask, version)

    def of_setting(self, setting: str) -> Found:
        return Found(
            SETTING, "test", _with_stamps_passed_over(self._expander.expand(Command.of_line(setting)))
        )

    def _found(self, call: tuple[str, ...], task: ProjectTask) -> Found:
        commands = _with_stamps_passed_over(self._expander.work_of(call, task))
        purpose = purpose_of(task.name)
        if purpose in ("test", "lint"):
            role = purpose
        else:
            runs_tests = any(kind_of(one) in ("runner", "tests") or "test" in str(one) for one in commands)
            only_a_python = task.name in ("py", task.python)
            role = "test" if runs_tests or only_a_python else "lint"
        naming = "clear" if is_wanted(task.name, task.default) else naming_of(task.name)
        by_default = task.default and (naming == "clear" or purpose == "test" or bool(task.python))
        says_nothing = all(one.passed_over not in ("", HIDES_CHECKS) for one in commands)
        return Found(
            " ".join(call),
            role,
            commands,
            required=by_default or is_usual(task.name),
            naming="clear" if by_default else naming,
            is_other_work=says_nothing and not (purpose or task.default),
        )

    def _asked(self, runner: str) -> Iterator[Found]:
        texts = {name: self._files.read(name) for name in TASK_FILES[runner]}
        name = next((name for name, mark in TASK_FILES[runner].items() if re.search(mark, texts[name])), None)
        if name is None:
            return
        if not (runner == "tox" or hints_at_checks(texts[name]) or _TAKES_IN_OTHER_FILES.search(texts[name])):
            return
        try:
            tasks = self._ask(Command((runner,)), True)
        except UnreadableError as error:
            yield Found(name, "test", problem=str(error))
            return
        for task in for_this_python(tasks, self._version):
            call = call_of(runner, task)
            if task.needs:
                passed_over = (Command(call, passed_over=f"needs {task.needs}"),)
                yield Found(
                    " ".join(call), "test", passed_over, False, is_other_work=not purpose_of(task.name)
                )
            else:
                yield self._found(call, task)

    def _tabled(self) -> Iterator[Found]:
        tables = self._expander.tables
        for name, call in tables.calls():
            try:
                commands = tables.commands(call) or [Command(call)]
            except UnreadableError:
                commands = [Command(call)]
            yield self._found(call, ProjectTask(name, tuple(commands)))

    def _scripts(self, tasks: Sequence[Found]) -> Iterator[Found]:
        """Those that no task, and no other such script, calls."""
        files = self._files
        has_usual_tests = any(task.required and task.role == "test" for task in tasks)
        running = [command for task in tasks for command in task.commands]
        for path, script in find_scripts(files):
            if path in self._expander.followed or path in files.texts_of(running):
                continue
            found = self._found((path,), script)
            if not runs_checks(found.commands, files):
                # Unlike a task, a file with such a name may be any program, as `check_prices.sh` is.
                yield Found(path, found.role, (Command((path,), passed_over=NO_CHECKS),), False)
                continue
            running += found.commands
            is_plain = all(kind_of(command) != "unknown" for command in found.commands)
            # Beside a task for the tests, a script that cannot be followed is most likely another way to run them.
            yield found if is_plain or not has_usual_tests else replace(found, required=False)

    def of_project(self) -> list[Found]:
        """The usual tasks first, so that a step is known by its usual name."""
        found = [*self._asked("tox"), *self._tabled()]
        found += (one for runner in ("make", "just", "nox") for one in self._asked(runner))
        found += list(self._scripts(found))
        found.sort(key=lambda one: (not one.required, one.naming != "clear", one.role != "test"))
        return list(_without_repeats(found))


def _without_repeats(tasks: Sequence[Found]) -> Iterator[Found]:
    """A task such as `release` runs the tests too, but only because it calls the task that is there for them."""
    taken = [command for task in tasks if task.naming == "clear" for command in task.commands]
    for task in tasks:
        own = [command for command in task.commands if not command.passed_over]
        if task.naming not in ("silent", "other") or not own:
            yield task
        elif all(command in taken for command in own):
            call = Command(tuple(task.origin.split()), passed_over="checks only what other tasks do")
            yield replace(task, commands=(call,), is_other_work=True)
        else:
            yield replace(task, commands=tuple(one for one in task.commands if one not in taken))


def as_lint_only(task: Found) -> Found:
    """What is left of a task when the user has said how the tests are run."""
    if task.role == "lint":
        kept = (one for one in task.commands if kind_of(one) not in ("runner", "tests", "report"))
    else:
        kept = (one for one in task.commands if kind_of(one) in ("checker", "linter", "hooks"))
    return replace(task, role="lint", commands=tuple(kept))
