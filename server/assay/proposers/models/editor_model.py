"""The editor's own model, as a model of the Agents SDK."""

from collections.abc import AsyncIterator
from typing import Any

from agents import Model, ModelResponse, TResponseInputItem, Usage
from agents.items import TResponseStreamEvent
from openai.types.responses import ResponseOutputMessage, ResponseOutputText

from assay.proposers.base import EditorModel


class EditorBackedModel(Model):
    def __init__(self, ask: EditorModel) -> None:
        self._ask = ask

    async def get_response(
        self, system_instructions: str | None, input: str | list[TResponseInputItem], *_: Any, **__: Any
    ) -> ModelResponse:
        prompt = input if isinstance(input, str) else "\n\n".join(str(item.get("content")) for item in input)
        text = await self._ask(system_instructions or "", prompt)
        content = ResponseOutputText(type="output_text", text=text, annotations=[])
        message = ResponseOutputMessage(
            id="editor", type="message", role="assistant", status="completed", content=[content]
        )
        return ModelResponse(output=[message], usage=Usage(requests=1), response_id=None)

    def stream_response(self, *_: Any, **__: Any) -> AsyncIterator[TResponseStreamEvent]:
        raise TypeError("The editor gives its reply whole. Use Runner.run, not Runner.run_streamed.")
