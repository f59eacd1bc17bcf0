"""`assay mcp`: the tools for other agents, on stdio. Each call sees the files as they are then."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mcp.server.stdio import stdio_server

from assay.mcp.check import CHECK, call_check
from assay.service.facade import Service
from assay.service.messages import Where
from assay.tools.calling import ToolReply
from assay.tools.context import Draft
from assay.tools.server import tool_server


async def serve(folder: Path) -> None:
    service, draft = Service(), Draft()

    async def call(name: str, arguments: Mapping[str, Any]) -> ToolReply:
        nonlocal draft
        if name == CHECK.name:
            return ToolReply(await call_check(service, folder, arguments))
        reply, draft = await service.call_tool(Where(folder=folder), draft, name, arguments)
        return reply

    server = tool_server(call, [CHECK])
    try:
        async with stdio_server() as (reader, writer):
            await server.run(reader, writer, server.create_initialization_options())
    finally:
        await service.aclose()
