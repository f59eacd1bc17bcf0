"""What the user's own MCP servers may do: page their tools, take long, and answer with more than text."""

import asyncio

import mcp_types
import pytest
from mcp.server import Server

from assay.proposers.agent import toolkit
from assay.tools.calling import ToolReply
from assay.tools.server import tool_server
from mcp import Client


async def list_in_pages(_, params):
    page = int(params.cursor or 0) if params else 0
    tool = mcp_types.Tool(name=f"tool_{page}", input_schema={"type": "object"})
    return mcp_types.ListToolsResult(tools=[tool], next_cursor=str(page + 1) if page < 2 else None)


async def report_then_hang(context, _):
    await context.session.report_progress(1, 2)
    await asyncio.Event().wait()


def connect():
    return Client(Server("wiki", on_list_tools=list_in_pages, on_call_tool=report_then_hang))


async def test_every_page_of_tools_is_read():
    async with connect() as client:
        assert [tool.name for tool in await toolkit.list_tools(client)] == ["tool_0", "tool_1", "tool_2"]


async def test_progress_is_shown_and_only_silence_ends_a_call(monkeypatch):
    shown = []

    class Limit:
        """Long at first. Only a limit that progress sets anew can end the call."""

        def __radd__(self, now):
            uses.append(now)
            return now + (30 if len(uses) == 1 else 0)

    uses = []
    monkeypatch.setattr(toolkit, "_SILENT_SECONDS", Limit())
    async with connect() as client:
        with pytest.raises(TimeoutError):
            await toolkit.call_while_alive(client, "tool_0", {}, shown.append)
    assert (shown, len(uses)) == (["1 of 2"], 2)


def test_a_result_keeps_its_resources():
    page = mcp_types.TextResourceContents(uri="wiki://tax", text="Tax is a fifth")
    content = [
        mcp_types.EmbeddedResource(resource=page),
        mcp_types.ResourceLink(name="Rates", uri="wiki://rates"),
        mcp_types.ImageContent(data="", mime_type="image/png"),
    ]
    assert toolkit.read_result(mcp_types.CallToolResult(content=content)) == (
        "wiki://tax:\nTax is a fifth\nRates: wiki://rates\n(image left out, since it is not text)"
    )
    assert (
        toolkit.read_result(mcp_types.CallToolResult(content=[], structured_content={"a": 1})) == '{"a": 1}'
    )


async def test_assays_own_server_reports_progress_during_a_long_call(monkeypatch):
    monkeypatch.setattr("assay.tools.server._PROGRESS_SECONDS", 0)
    heard = asyncio.Event()

    async def work(*_):
        await heard.wait()
        return ToolReply(None, "Done")

    async with Client(tool_server(work)) as client:
        result = await toolkit.call_while_alive(client, "run_tests", {}, lambda _: heard.set())
    assert toolkit.read_result(result) == "Done"
