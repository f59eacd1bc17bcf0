"""Tools that run a snippet or a command in the sandbox. Only `generate_files` keeps what it writes."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager

from pydantic import BaseModel, Field

from assay.core.diff import diff
from assay.core.errors import InputError
from assay.core.snapshot import Snapshot
from assay.execution.shell import Ran, Shell
from assay.tools.context import Edited, Input, ToolContext, clipped
from assay.tools.editing import put_in_draft
from assay.workspace.git import ignored_among
from assay.workspace.secrets import PublicFiles

_MOST_FILES = 50


class _Limited(Input):
    seconds: float = Field(30, gt=0, le=300)


class SnippetInput(_Limited):
    code: str = Field(max_length=100_000)


class CommandInput(_Limited):
    command: str = Field(min_length=1, max_length=100_000)


class Output(BaseModel):
    status: int | None = Field(description="Null if it ran out of time.")
    output: str


@asynccontextmanager
async def _shell(context: ToolContext, argv: list[str]) -> AsyncGenerator[Shell]:
    if any("\0" in part for part in argv):
        raise InputError("A program cannot be given a null character.")
    state = context.tester.state
    if state.runner.sandbox.level == "copy":
        raise InputError("This machine has no sandbox that confines a command. Use run_tests instead.")
    # Its output goes to a model, so it must not be able to print a private file.
    public = {path: text for path, text in context.view.edits.items() if not context.hides(path)}
    async with state.runner.shell(Snapshot(PublicFiles(state.project), public)) as shell:
        yield shell


def _output(context: ToolContext, ran: Ran) -> Output:
    return Output(status=ran.status, output=clipped(context.tester.redactor.redact_output(ran.output)))


async def _run(context: ToolContext, argv: list[str], seconds: float) -> Output:
    async with _shell(context, argv) as shell:
        return _output(context, await shell.run(argv, seconds=seconds))


async def run_snippet(context: ToolContext, given: SnippetInput) -> Output:
    """Run Python code that can import the project. Print what you want to see."""
    return await _run(context, ["python", "-c", given.code], given.seconds)


async def run_command(context: ToolContext, given: CommandInput) -> Output:
    """Run a shell command in the project's folder, with no network. Its changes to files are not kept."""
    return await _run(context, ["sh", "-c", given.command], given.seconds)


async def generate_files(context: ToolContext, given: CommandInput) -> Edited:
    """Run a shell command that writes text files, such as a migration, and keep those in the private view."""
    argv = ["sh", "-c", given.command]
    async with _shell(context, argv) as shell:
        ran = _output(context, await shell.run(argv, seconds=given.seconds))
        written = await shell.texts_written(context.hides) if ran.status == 0 else dict[str, str]()
    # A command may leave more than it was asked for, as `makemigrations` leaves an empty SQLite file.
    for path in await asyncio.to_thread(ignored_among, context.tester.state.project.root, [*written]):
        del written[path]
    if len(written) > _MOST_FILES:
        raise InputError(f"The command wrote {len(written)} files, and at most {_MOST_FILES} can be kept.")
    if not (texts := {path: text for path, text in written.items() if text != context.view.get(path)}):
        why = "wrote no text file that git would track" if ran.status == 0 else "failed"
        raise InputError(f"The command {why}, so nothing was kept. It said:\n{ran.output}")
    # Its author has yet to see them, so even new files are shown whole.
    shown = "".join(diff(path, context.view.get(path), text) for path, text in texts.items())
    return put_in_draft(context, texts, shown)
