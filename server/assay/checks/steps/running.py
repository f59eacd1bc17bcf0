"""Running a step's commands in a sandbox's shell."""

import os
import re
import shutil
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from assay.checks.workflows.installs import write_stand_ins
from assay.core.results import TestId, TestRun
from assay.core.snapshot import Snapshot
from assay.execution.attaching import Attachment, Reported
from assay.execution.shell import Ran, Shell
from assay.execution.suite import Watched
from assay.testing.tester import Tester
from assay.workspace.interpreter import Interpreter
from assay.workspace.steps.files import ProjectFiles
from assay.workspace.steps.kinds import split_python, tool_words
from assay.workspace.steps.plan import ProjectStep
from assay.workspace.steps.task import Command

NOT_FOUND = 127
_GIT_SECONDS = 30


@dataclass(frozen=True)
class CommandOutcome:
    """How one command fared."""

    command: Command
    status: int | None
    """None if it ran out of time."""
    output: str = ""
    """Redacted."""
    tests: TestRun = field(default_factory=TestRun)
    reported: Reported | None = None
    seconds: float = 0.0
    names_files: bool = False
    """Its output is about the project's files, so it has done more than fail to start."""

    @property
    def failed(self) -> bool:
        return self.status != 0 and not self.command.advisory


def _missing_module(command: Command, python: Interpreter, files: ProjectFiles) -> str:
    """The module of `python -m MODULE`, if it is certain that the project's Python cannot import it."""
    by_module = any(re.match(r"-\w*m", word) for word in command.words[1:3])
    module = split_python(command.words)[1][0].partition(".")[0]
    is_own = any(files.exists(f"{folder}{module}{end}") for folder in ("", "src/") for end in ("", ".py"))
    is_installed = (
        module in sys.stdlib_module_names
        or python.locate(module)
        or (module == "pytest" and python.has_pytest)
    )
    # An editable install may provide any module.
    return module if by_module and not (is_own or is_installed or python.editable) else ""


def missing_tool(command: Command, python: Interpreter, files: ProjectFiles) -> str:
    """The program or module that a command needs and the project's environment lacks, found without running it."""
    program, module = command.words[0], tool_words(command)[0].partition(".")[0]
    if "/" in program or "PATH" in command.variables:
        return ""
    if program == "python":
        return _missing_module(command, python, files)
    if module == program == "pytest" and python.has_pytest:
        return ""
    # A version manager has a shim for the programs of every Python that it keeps, and most cannot run.
    path = [os.path.dirname(python.executable), *(p for p in os.get_exec_path() if Path(p).name != "shims")]
    found = shutil.which(program, path=os.pathsep.join(path))
    # The launcher of the pyright that came with Assay is not the project's, and cannot start in the sandbox.
    is_assays = program == "pyright" and found and Path(found).parent == Path(sys.executable).parent
    return "" if found and not (is_assays and sys.prefix not in python.prefixes) else program


def _without_installers(shell: Shell, path: str) -> str:
    """A PATH on which an installer that a script calls does nothing, and `uv run` runs its command."""
    folder = shell.home / f".stand-ins-{abs(hash(path))}"
    if not folder.exists():
        write_stand_ins(folder, Path(os.devnull), path)
    return os.pathsep.join([str(folder), path])


async def run_command(
    shell: Shell, command: Command, seconds: float, more: Mapping[str, str], programs: Sequence[Path] = ()
) -> Ran:
    """`more` are further variables, and `programs` the folders of an environment other than the project's."""
    placed = shell.place(command)
    path = placed.variables.get("PATH")
    path = os.pathsep.join([str(shell.launchers), path]) if path else shell.path
    path = os.pathsep.join([*map(str, programs), path])
    variables = {**placed.variables, **more, "PATH": _without_installers(shell, path)}
    return await shell.run(placed.words, seconds=seconds, cwd=placed.folder, env=variables)


def names_files(output: str, command: Command, files: ProjectFiles) -> bool:
    named = {word.removeprefix("./") for word in re.findall(r"[\w./-]+\.\w+", output)} - {*command.words[:2]}
    return "Traceback" not in output and any(files.has(path) or files.snapshot.has(path) for path in named)


async def show_change_to_git(shell: Shell, texts: str) -> None:
    """To git in the copy, the change is not even staged. These `texts` may expect it to be, as in CI or a hook."""
    if re.search(r"\bgit (diff|status)\b.*(--exit-code|--quiet|--porcelain)", texts):
        identity = "-c user.name=Assay -c user.email=assay@localhost"
        await shell.run(
            ["sh", "-c", f"git add -A && git {identity} commit -qnm change"], seconds=_GIT_SECONDS
        )
    elif re.search(r"\bgit\b", texts):
        await shell.run(["git", "add", "--intent-to-add", "-A"], seconds=_GIT_SECONDS)


def _name_as_test(command: Command, files: ProjectFiles) -> TestId:
    own = (files.prefix + path for path in map(command.locate, command.words) if files.has(path))
    return TestId(f"{next(own, '(a step)')}::{command}")


async def run_step(
    shell: Shell, tester: Tester, snapshot: Snapshot, step: ProjectStep, watch: Mapping[str, Watched] | None
) -> list[CommandOutcome]:
    """Every command runs, so that one which always fails hides none. With `watch`, its tests are reported."""
    runner, redactor = tester.state.runner, tester.redactor
    files, deadline = (
        ProjectFiles(snapshot, tester.state.project.prefix),
        time.monotonic() + tester.limits.total,
    )
    outcomes: list[CommandOutcome] = []
    if runner.sandbox.mirror.repository:
        await show_change_to_git(shell, files.texts_of(step.commands))
    for command in step.commands:
        if tool := missing_tool(command, runner.sandbox.interpreter, files):
            outcomes.append(CommandOutcome(command, NOT_FOUND, f"{tool}: command not found"))
            continue
        attachment = None if watch is None else Attachment(runner.sandbox, watch)
        began = time.monotonic()
        ran = await run_command(
            shell, command, max(deadline - began, 0.1), attachment.variables if attachment else {}
        )
        seconds, name = time.monotonic() - began, _name_as_test(command, files)
        reported = attachment and attachment.read(runner.reader(snapshot, redactor), name)
        opened = [*shell.files_read(), *(reported.files_read if reported else ())]
        output = redactor.redact_output(shell.portable(ran.output), opened)
        tests = reported.run if reported else TestRun()
        about_files = names_files(output, command, files)
        outcomes.append(CommandOutcome(command, ran.status, output, tests, reported, seconds, about_files))
    return outcomes
