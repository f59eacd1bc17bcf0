"""Whether a task tests or lints, going by what it runs. Its name decides only where that is clear."""

import re
from collections.abc import Sequence

from assay.workspace.steps.files import ProjectFiles
from assay.workspace.steps.kinds import CHECKERS, LINTERS, chore_of, kind_of
from assay.workspace.steps.names import naming_of
from assay.workspace.steps.task import Command

_TOOLS = "|".join(map(re.escape, ("pytest", "py.test", "unittest", "doctest", *CHECKERS, *LINTERS)))
_STARTS_A_TOOL = re.compile(rf"(?<![\w.-])({_TOOLS}|(manage\.py|django|django-admin) test)(?![\w.-])")
_CALLS_A_RUNNER = re.compile(r"\b((pytest|unittest)\.main|TextTestRunner|get_runner|DiscoverRunner)\b")
_RUNS_ELSEWHERE = re.compile(r"\b(install|docker|podman|ssh)\b")
_HINT = re.compile(rf"test|lint|check|\b(tox|nox|{_TOOLS})\b", re.IGNORECASE)


def hints_at_checks(text: str) -> bool:
    """Whether a task or a file of tasks is worth the time that it takes to find out what it runs."""
    return bool(_HINT.search(text))


def is_worth_asking(name: str, text: str) -> bool:
    """`text` is the task as it was written, with its variables not yet filled in."""
    naming = naming_of(name)
    return naming in ("clear", "mixed") or (naming != "endless" and hints_at_checks(text))


def starts_a_tool(text: str) -> bool:
    """Whether shell text, or the strings of a program, start a known test runner or linter on this machine."""
    parts = re.split(r"[;\n|&]", re.sub(r"(?m)(^|\s)#.*", "", text.replace("\\\n", " ")))
    return any(
        _STARTS_A_TOOL.search(part)
        and not (_RUNS_ELSEWHERE.search(part) or chore_of(Command(tuple(part.split()))))
        for part in parts
    )


def is_check(command: Command) -> bool:
    """Whether it is known to test or lint. One that mends what it finds is not there to judge."""
    return kind_of(command) in ("runner", "tests", "checker", "linter") and "--fix" not in command.words


def hides_a_check(command: Command, files: ProjectFiles) -> bool:
    """Whether a script or a line that only a shell can follow tests or lints somewhere inside."""
    if kind_of(command) != "unknown":
        return False
    programs = (files.read(command.locate(word)) for word in command.starts if word.endswith(".py"))
    return starts_a_tool(files.texts_of([command])) or any(map(_CALLS_A_RUNNER.search, programs))


def runs_checks(commands: Sequence[Command], files: ProjectFiles) -> bool:
    return any(is_check(command) or hides_a_check(command, files) for command in commands)
