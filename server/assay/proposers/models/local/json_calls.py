"""Tool calls for the embedded server, as JSON that a grammar keeps valid.

Left to its chat template, a small model talks about a call instead of making it. The templates of Granite 3.3 and of
SmolLM also leave out the calls that were made, so llama.cpp cannot learn their form.
"""

import json
from contextlib import suppress
from typing import Any

Json = dict[str, Any]

_MOST_CALLS = 6


def _describe(tool: Json) -> str:
    return f"- {tool['name']}({', '.join(tool['parameters'].get('properties', ()))}): {tool['description']}"


def _schema(tool: Json) -> Json:
    properties = {"name": {"const": tool["name"]}, "arguments": tool["parameters"]}
    return {"type": "object", "properties": properties, "required": [*properties]}


def _as_text(message: Json) -> tuple[str, str]:
    if calls := [call["function"] for call in message.get("tool_calls") or ()]:
        made = (f'{{"name": {json.dumps(call["name"])}, "arguments": {call["arguments"]}}}' for call in calls)
        return "assistant", f"[{', '.join(made)}]"
    return "user" if message["role"] == "tool" else message["role"], message.get("content") or ""


def without_tools(request: Json) -> Json:
    """The same request in plain messages, whose reply can only be a list of calls."""
    tools = [tool["function"] for tool in request["tools"]]
    how = 'Reply with a JSON list of calls, each {"name": ..., "arguments": {...}}. The tools are:'
    turns = [*map(_as_text, request["messages"])]
    turns.insert(turns[0][0] == "system", ("system", "\n".join([how, *map(_describe, tools)])))
    messages: list[Json] = []
    for role, text in turns:  # Some templates refuse two turns of one role in a row.
        if messages and messages[-1]["role"] == role:
            messages[-1]["content"] += f"\n{text}"
        else:
            messages.append({"role": role, "content": text})
    calls = {
        "type": "array",
        "items": {"anyOf": [*map(_schema, tools)]},
        "minItems": 1,
        "maxItems": _MOST_CALLS,
    }
    # A reference is from the root of the whole schema.
    shared = {name: part for tool in tools for name, part in tool["parameters"].get("$defs", {}).items()}
    rest = {name: value for name, value in request.items() if "tool" not in name}
    form = {"type": "json_schema", "json_schema": {"name": "calls", "schema": calls | {"$defs": shared}}}
    return rest | {"messages": messages, "response_format": form}


def read_calls(message: Json) -> None:
    """A list that was cut off at the token limit stays text."""
    with suppress(ValueError, TypeError):
        calls = [{"function": {**call}} for call in json.loads(message.get("content") or "")]
        message.update(content="", tool_calls=calls)
