"""The tools as an MCP server, for the agent in this process and for `assay mcp`."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from importlib.metadata import version
from itertools import count
from typing import Any

import mcp_types
from mcp.server import Server, ServerRequestContext

from assay.core.errors import InputError
from assay.tools.calling import TOOLS, ToolReply
from assay.tools.context import Tool

_PROGRESS_SECONDS = 10
_INSTRUCTIONS = (
    "Assay checks Python edits in a private, sandboxed view of the workspace, and never writes to it. "
    "Have an edit judged with verify_edit before you make it, or with check once it is on disk."
)


def _listing(tool: Tool) -> mcp_types.Tool:
    return mcp_types.Tool(
        name=tool.name,
        description=tool.description,
        input_schema=tool.input.model_json_schema(),
        output_schema=tool.output.model_json_schema(),
        annotations=mcp_types.ToolAnnotations(
            read_only_hint=not tool.edits, destructive_hint=False, open_world_hint=False
        ),
    )


def _result(reply: ToolReply) -> mcp_types.CallToolResult:
    text = reply.refusal if reply.data is None else json.dumps(reply.data, ensure_ascii=False)
    content = mcp_types.TextContent(text=text)
    return mcp_types.CallToolResult(
        content=[content], structured_content=reply.data, is_error=reply.data is None
    )


async def _report_progress(context: ServerRequestContext[Any], name: str) -> None:
    """Many clients give up on a call that has been silent for a minute."""
    for beat in count(1):
        await asyncio.sleep(_PROGRESS_SECONDS)
        await context.session.report_progress(beat, message=f"{name} is still running")


def tool_server(
    call: Callable[[str, Mapping[str, Any]], Awaitable[ToolReply]], more: Sequence[Tool] = ()
) -> Server[Any]:
    turn = asyncio.Lock()  # Calls share one draft, so each sees what the one before it did.

    async def list_tools(*_: object) -> mcp_types.ListToolsResult:
        return mcp_types.ListToolsResult(tools=[*map(_listing, (*TOOLS.values(), *more))])

    async def call_tool(
        context: ServerRequestContext[Any], params: mcp_types.CallToolRequestParams
    ) -> mcp_types.CallToolResult:
        reporting = asyncio.create_task(_report_progress(context, params.name))
        try:
            async with turn:
                return _result(await call(params.name, params.arguments or {}))
        except InputError as error:
            return _result(ToolReply(None, str(error)))
        finally:
            reporting.cancel()

    return Server(
        "assay",
        version=version("assay-ls"),
        instructions=_INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
