"""The tools as an MCP server, for the agent in this process and for `assay mcp`."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Mapping
from importlib.metadata import version
from typing import Any

import mcp_types
from mcp.server import Server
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
        editing.verify_edit,
    )
}
_INSTRUCTIONS = (
    "Assay checks Python edits in a private, sandboxed view of the workspace, and never writes to it. "
    "Have an edit judged with verify_edit before you make it."
)


def checked_input(tool: Tool, context: ToolContext, arguments: Mapping[str, Any]) -> Input:
    try:
        return tool.input.model_validate(each_text(arguments, context.tester.redactor.restore))
    except ValidationError as error:
        problem = error.errors()[0]
        where, fields = ".".join(map(str, problem["loc"])), ", ".join(tool.input.model_fields) or "nothing"
        raise InputError(f"Bad argument {where}: {problem['msg']}. {tool.name} takes {fields}.") from None


def _listing(tool: Tool) -> mcp_types.Tool:
    return mcp_types.Tool(
        name=tool.name,
        description=tool.description,
        input_schema=tool.input.model_json_schema(),
        output_schema=tool.output.model_json_schema(),
        annotations=mcp_types.ToolAnnotations(
            read_only_hint=tool.run is not editing.edit_file, destructive_hint=False, open_world_hint=False
        ),
    )


def _refusal(message: str) -> mcp_types.CallToolResult:
    return mcp_types.CallToolResult(content=[mcp_types.TextContent(text=message)], is_error=True)


async def _call(context: ToolContext, name: str, arguments: Mapping[str, Any]) -> mcp_types.CallToolResult:
    redact = context.tester.redactor.redact
    try:
        if name not in TOOLS:
            raise InputError(f"There is no tool {name}. Use one of {', '.join(TOOLS)}.")
        context.draft.refresh(context.snapshot)
        output = await TOOLS[name].run(context, checked_input(TOOLS[name], context, arguments))
    except InputError as error:
        return _refusal(redact(str(error)))
    data = each_text(output.model_dump(), lambda text: redact(text).encode(errors="replace").decode())
    text = mcp_types.TextContent(text=json.dumps(data, ensure_ascii=False))
    return mcp_types.CallToolResult(content=[text], structured_content=data)


def tool_server(open_context: Callable[[], Awaitable[ToolContext]]) -> Server[Any]:
    turn = asyncio.Lock()  # Calls share one draft, so each sees what the one before it did.

    async def list_tools(*_: object) -> mcp_types.ListToolsResult:
        return mcp_types.ListToolsResult(tools=[*map(_listing, TOOLS.values())])

    async def call_tool(_: object, params: mcp_types.CallToolRequestParams) -> mcp_types.CallToolResult:
        async with turn:
            try:
                return await _call(await open_context(), params.name, params.arguments or {})
            except InputError as error:
                return _refusal(str(error))

    return Server(
        "assay",
        version=version("assay-ls"),
        instructions=_INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
