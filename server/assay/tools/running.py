"""Tools that run a snippet or a command in the sandbox. What they write is thrown away."""

from pydantic import BaseModel, Field

from assay.core.errors import InputError
from assay.core.snapshot import Snapshot
from assay.tools.context import Input, ToolContext, clipped
from assay.workspace.secrets import PublicFiles


class _Limited(Input):
    seconds: float = Field(30, gt=0, le=300)


class SnippetInput(_Limited):
    code: str = Field(max_length=100_000)


class CommandInput(_Limited):
    command: str = Field(min_length=1, max_length=100_000)


class Output(BaseModel):
    status: int | None = Field(description="Null if it ran out of time.")
    output: str


async def _run(context: ToolContext, argv: list[str], seconds: float) -> Output:
    if any("\0" in part for part in argv):
        raise InputError("A program cannot be given a null character.")
    state = context.tester.state
    if state.runner.sandbox.level == "copy":
        raise InputError("This machine has no sandbox that confines a command. Use run_tests instead.")
    # Its output goes to a model, so it must not be able to print a private file.
    public = {path: text for path, text in context.view.edits.items() if not context.hides(path)}
    async with state.runner.shell(Snapshot(PublicFiles(state.project), public)) as shell:
        ran = await shell.run(argv, seconds=seconds)
    return Output(status=ran.status, output=clipped(context.tester.redactor.redact_output(ran.output)))


async def run_snippet(context: ToolContext, given: SnippetInput) -> Output:
    """Run Python code that can import the project. Print what you want to see."""
    return await _run(context, ["python", "-c", given.code], given.seconds)


async def run_command(context: ToolContext, given: CommandInput) -> Output:
    """Run a shell command in the project's folder, with no network. Its changes to files are not kept."""
    return await _run(context, ["sh", "-c", given.command], given.seconds)
