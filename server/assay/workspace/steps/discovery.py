"""The tasks of a project that test or lint it, each as a list of plain commands."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from assay.workspace.steps.expansion import Expander, call_of, for_this_python
from assay.workspace.steps.files import ProjectFiles
from assay.workspace.steps.kinds import chore_of, kind_of
from assay.workspace.steps.names import is_usual, is_wanted, purpose_of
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
_MAY_CHECK = re.compile(r"test|lint|check|mypy|ruff|flake8|pyright|include|import|\bmod\b")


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
        commands = _with_stamps_passed_over(self._expander.work_of(call[0], task))
        purpose = purpose_of(task.name)
        if purpose in ("test", "lint"):
            role = purpose
        else:
            runs_tests = any(kind_of(one) in ("runner", "tests") or "test" in str(one) for one in commands)
            only_a_python = task.name in ("py", task.python)
            role = "test" if runs_tests or only_a_python else "lint"
        by_default = task.default and (purpose != "other" or bool(task.python))
        return Found(" ".join(call), role, commands, by_default or is_usual(task.name))

    def _asked(self, runner: str) -> Iterator[Found]:
        texts = {name: self._files.read(name) for name in TASK_FILES[runner]}
        name = next((name for name, mark in TASK_FILES[runner].items() if re.search(mark, texts[name])), None)
        if name is None or not (runner == "tox" or _MAY_CHECK.search(texts[name])):
            return
        try:
            tasks = self._ask(Command((runner,)), True)
        except UnreadableError as error:
            yield Found(name, "test", problem=str(error))
            return
        for task in for_this_python(tasks, self._version):
            if task.default or is_wanted(task.name):
                yield self._found(call_of(runner, task), task)

    def _tabled(self) -> Iterator[Found]:
        for name, call in self._expander.tables.calls():
            if is_wanted(name):
                yield self._found(call, ProjectTask(name, (Command(call),)))

    def of_project(self) -> list[Found]:
        """The usual tasks first, so that a step is known by its usual name."""
        found = [*self._asked("tox"), *self._tabled()]
        found += (one for runner in ("make", "just", "nox") for one in self._asked(runner))
        return sorted(found, key=lambda one: (not one.required, one.role != "test"))


def as_lint_only(task: Found) -> Found:
    """What is left of a task when the user has said how the tests are run."""
    if task.role == "lint":
        kept = (one for one in task.commands if kind_of(one) not in ("runner", "tests", "report"))
    else:
        kept = (one for one in task.commands if kind_of(one) in ("checker", "linter", "hooks"))
    return replace(task, role="lint", commands=tuple(kept))
