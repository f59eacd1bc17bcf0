"""The agent's MCP clients: one for Assay's own tools, and one for each of the user's servers."""

import asyncio
import json
import os
import re
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any, cast

from mcp_types import CallToolResult, ContentBlock, TextResourceContents, Tool

from assay.core.events import Listener, Noticed, Stage
from assay.core.settings import McpServer
from assay.proposers.models.exchange import ToolSpec
from assay.tools.calling import TOOLS, call_tool
from assay.tools.context import ToolContext, clipped
from assay.tools.server import tool_server
from mcp import Client, MCPError, StdioServerParameters, stdio_client

_START_SECONDS = 20
_SILENT_SECONDS = 120
"""A call may take longer, for as long as its server reports progress."""
_TELLING = ("type", "items", "required", "description", "enum")


def _taking(name: str, description: str, *texts: str) -> ToolSpec:
    properties = {text: {"type": "string", "minLength": int(text != "new")} for text in texts}
    return ToolSpec(name, description, {"type": "object", "properties": properties, "required": [*texts]})


_FOR_SMALL_MODELS = (
    _taking(
        "edit_file", "Replace the text `old`, which is in the file once, with `new`.", "path", "old", "new"
    ),
    _taking("read_file", "Read a file.", "path"),
    _taking("search_code", "Find the lines that hold a text.", "query"),
)
"""A CPU takes a minute to read all the tools, and a small model chooses badly among them."""


def _lean(schema: dict[str, Any]) -> dict[str, Any]:
    """The schema of one of Assay's tools, with only what guides a call, since it costs tokens in every turn."""
    optional: dict[str, Any] = schema["anyOf"][0] if "anyOf" in schema else {}
    lean = {key: value for key, value in (optional | schema).items() if key in _TELLING}
    if "properties" in schema:
        lean["properties"] = {name: _lean(value) for name, value in schema["properties"].items()}
    return lean


def own_spec(name: str) -> ToolSpec:
    schema = _lean(TOOLS[name].input.model_json_schema())
    if name == "verify_edit":  # Its arguments are another way to edit, for clients that do not use edit_file.
        schema["properties"] = {}
    return ToolSpec(name, TOOLS[name].description, schema)


def _plain(data: Mapping[str, Any]) -> str:
    """A result of Assay's own. Code stands as it is, since a model miscopies it from within a JSON string."""
    if "matches" in data:
        lines = [f"{match['path']}:{match['line']}: {match['text']}" for match in data["matches"]]
        return "\n".join([*lines, "There are more."] if data["more"] else lines) or "Nothing was found."
    texts = {key: value for key, value in data.items() if isinstance(value, str) and "\n" in value}
    rest = {key: value for key, value in data.items() if key not in texts and value != []}
    head = [json.dumps(rest, ensure_ascii=False)] if rest else []
    return "\n".join([*head, *texts.values()])


def _cause(error: BaseException) -> str:
    inner = cast("tuple[BaseException, ...]", getattr(error, "exceptions", ()))
    return _cause(inner[0]) if inner else str(error) or type(error).__name__


async def list_tools(client: Client) -> list[Tool]:
    tools: dict[str, Tool] = {}
    cursors: list[str | None] = [None]
    while cursors[-1] not in cursors[:-1]:
        page = await client.list_tools(cursor=cursors[-1])
        tools |= {tool.name: tool for tool in page.tools}
        cursors.append(page.next_cursor)
    return [*tools.values()]


def _read_part(part: ContentBlock) -> str:
    if part.type == "text":
        return part.text
    if part.type == "resource_link":
        return f"{part.name}: {part.uri}"
    if part.type == "resource" and isinstance(part.resource, TextResourceContents):
        return f"{part.resource.uri}:\n{part.resource.text}"
    return f"({part.type} left out, since it is not text)"


def read_result(result: CallToolResult) -> str:
    if not result.content and result.structured_content is not None:
        return json.dumps(result.structured_content, ensure_ascii=False)
    return "\n".join(map(_read_part, result.content))


async def call_while_alive(
    client: Client, name: str, arguments: dict[str, Any], show: Callable[[str], None]
) -> CallToolResult:
    """Raises TimeoutError once the server has been silent for too long."""
    async with asyncio.timeout(_SILENT_SECONDS) as limit:
        is_waiting = True

        async def extend(progress: float, total: float | None, message: str | None) -> None:
            if is_waiting and not limit.expired():
                limit.reschedule(asyncio.get_running_loop().time() + _SILENT_SECONDS)
                show(message or f"{progress:g}" + (f" of {total:g}" if total else ""))

        try:
            return await client.call_tool(name, arguments, progress_callback=extend)
        finally:
            is_waiting = False


class Toolkit:
    def __init__(self, context: ToolContext, emit: Listener, small: bool) -> None:
        self.specs: list[ToolSpec] = [*_FOR_SMALL_MODELS] if small else []
        self._small = small
        self._context, self._emit = context, emit
        self._routes: dict[str, tuple[Client, str]] = {}
        self._holders: list[asyncio.Task[None]] = []
        self._closing = asyncio.Event()

    async def open(self, servers: Mapping[str, McpServer]) -> None:
        for name, server in [("", None), *servers.items()]:
            ready = asyncio.Event()
            self._holders.append(asyncio.create_task(self._hold(name, server, ready)))
            try:
                await asyncio.wait_for(ready.wait(), _START_SECONDS if server else None)
            except TimeoutError:
                self._holders[-1].cancel()
                self._emit(Noticed(f"The MCP server {name} did not answer in {_START_SECONDS} s."))

    def _client(self, server: McpServer | None, stack: ExitStack) -> Client:
        if server is None:
            return Client(tool_server(partial(call_tool, self._context)))
        if not server.command:
            return Client(str(server.url))
        # Started at home, so that a workspace's files cannot stand in for the user's program.
        program = StdioServerParameters(
            command=server.command, args=[*server.args], env=server.env, cwd=os.path.expanduser("~")
        )
        return Client(stdio_client(program, errlog=stack.enter_context(open(os.devnull, "w"))))

    async def _hold(self, name: str, server: McpServer | None, ready: asyncio.Event) -> None:
        """A client must be left by the task that entered it, and in the order of that task's own scopes."""
        try:
            with ExitStack() as stack:
                async with self._client(server, stack) as client:
                    for tool in await list_tools(client):
                        known_as = re.sub(r"[^\w-]", "_", f"{name}__{tool.name}", flags=re.ASCII)[:64]
                        known_as = known_as if server else tool.name
                        self._routes[known_as] = client, tool.name
                        if server:
                            self.specs.append(ToolSpec(known_as, tool.description or "", tool.input_schema))
                        elif not self._small:
                            self.specs.append(own_spec(known_as))
                    ready.set()
                    await self._closing.wait()
        except Exception as error:  # noqa: BLE001 - Someone else's server may fail in any way.
            self._emit(Noticed(f"The MCP server {name or 'assay'} failed: {_cause(error)}"))
        finally:
            ready.set()

    async def call(self, name: str, arguments: dict[str, Any]) -> tuple[str, bool]:
        """What the model is told, and whether the call was made."""
        (client, own_name), ours = self._routes[name], name in TOOLS
        redact = self._context.tester.redactor.redact

        def show(progress: str) -> None:
            self._emit(Stage("implement", f"{name}: {redact(progress)[:80]}"))

        try:
            if ours:
                result = await client.call_tool(own_name, arguments)
            else:
                result = await call_while_alive(client, own_name, arguments, show)
        except TimeoutError:
            return f"The call failed: its server was silent for {_SILENT_SECONDS} s.", False
        except (MCPError, RuntimeError) as error:
            return f"The call failed: {_cause(error)}", False
        if ours and result.structured_content:
            return _plain(result.structured_content), True
        text = read_result(result)
        return text if ours else clipped(redact(text)), not result.is_error

    async def aclose(self) -> None:
        self._closing.set()
        try:
            await asyncio.wait(self._holders, timeout=5)
        finally:
            for holder in self._holders:
                holder.cancel()
