"""Every tool, and calling one by its name."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from assay.core.errors import InputError
from assay.core.secrets import each_text
from assay.tools import checking, editing, git, reading, running
from assay.tools.context import Input, Tool, ToolContext

TOOLS = {
    run.__name__: Tool(run)
    for run in (
        reading.read_file,
        reading.search_code,
        reading.find_definition,
        reading.find_references,
        checking.lint,
        checking.typecheck,
        checking.quality,
        checking.run_tests,
        running.run_snippet,
        running.run_command,
        git.git_status,
        git.git_diff,
        git.git_log,
        git.git_blame,
        editing.edit_file,
        editing.move_file,
        editing.delete_file,
        running.generate_files,
        editing.verify_edit,
    )
}


@dataclass(frozen=True)
class ToolReply:
    data: dict[str, Any] | None
    refusal: str = ""
    """Why there is no data."""


def checked_input(tool: Tool, context: ToolContext, arguments: Mapping[str, Any]) -> Input:
    try:
        return tool.input.model_validate(each_text(arguments, context.tester.redactor.restore))
    except ValidationError as error:
        problem = error.errors()[0]
        where, fields = ".".join(map(str, problem["loc"])), ", ".join(tool.input.model_fields) or "nothing"
        raise InputError(f"Bad argument {where}: {problem['msg']}. {tool.name} takes {fields}.") from None


async def call_tool(context: ToolContext, name: str, arguments: Mapping[str, Any]) -> ToolReply:
    redact = context.tester.redactor.redact
    try:
        if name not in TOOLS:
            raise InputError(f"There is no tool {name}. Use one of {', '.join(TOOLS)}.")
        context.draft.refresh(context.snapshot)
        output = await TOOLS[name].run(context, checked_input(TOOLS[name], context, arguments))
    except InputError as error:
        return ToolReply(None, redact(str(error)))
    return ToolReply(
        each_text(output.model_dump(), lambda text: redact(text).encode(errors="replace").decode())
    )
