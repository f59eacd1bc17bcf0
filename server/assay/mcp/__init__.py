"""`assay mcp`: the tools for other agents, on stdio. Each call sees the files as they are then."""

from collections.abc import Mapping
from pathlib import Path

from mcp.server.stdio import stdio_server

from assay.core.report import Report
from assay.engine.session import Engine
from assay.tools.context import Draft, ToolContext
from assay.tools.server import tool_server


async def serve(folder: Path) -> None:
    engine, draft = Engine(), Draft()
    placeholders: dict[str, str] = {}

    async def open_context() -> ToolContext:
        session = engine.open(None, folder=folder)
        tester = await session.tester()
        tester.redactor.placeholders = placeholders

        async def verify(texts: Mapping[str, str]) -> Report:
            files = {session.root / path: text for path, text in texts.items()}
            # In a monorepo, the project nearest to the edit judges it.
            first = next((file for file in files if file.suffix == ".py"), next(iter(files)))
            return (await engine.open(first, folder=folder).verify(files)).report

        return ToolContext(session.snapshot, draft, tester, verify)

    server = tool_server(open_context)
    try:
        async with stdio_server() as (reader, writer):
            await server.run(reader, writer, server.create_initialization_options())
    finally:
        await engine.aclose()
