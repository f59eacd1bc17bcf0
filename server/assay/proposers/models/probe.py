"""Trying a model with one tiny request, to show that its address, key and name are right."""

from dataclasses import dataclass, replace

from assay.core.events import Listener
from assay.core.settings import Settings
from assay.proposers.models.choice import ModelChoice
from assay.proposers.models.exchange import EditorModel, Query, ToolSpec, ToolsRefused
from assay.proposers.models.link import ModelLink

_QUERY = Query("Be brief.", "Say OK.", 0)
_TOOL = ToolSpec("wait", "Waits.", {"type": "object", "properties": {"seconds": {"type": "integer"}}})
_FEWEST_TOKENS = 16
"""The lowest limit that OpenAI's Responses API allows."""


@dataclass(frozen=True)
class _Caller:
    settings: Settings
    emit: Listener = lambda _: None


async def try_model(choice: ModelChoice, settings: Settings, editor: EditorModel | None = None) -> str:
    """Sends no code. Returns why the model cannot have its tools, if so. Raises InputError if it does not answer."""
    link = ModelLink(_Caller(settings.model_copy(update={"max_tokens": _FEWEST_TOKENS})), choice, editor)
    await link.open()
    try:
        await link.ask(replace(_QUERY, tools=(_TOOL,) if choice.uses_tools(settings) else ()))
    except ToolsRefused as refusal:
        await link.ask(_QUERY)
        return str(refusal)
    return ""
