"""One question to the model, outside the loop."""

from assay.core.events import Purpose, Stage
from assay.proposers.base import Case
from assay.proposers.models.exchange import Query
from assay.proposers.models.link import ModelLink
from assay.proposers.prompting.prompt import rendered


async def ask(case: Case, prompt: str, purpose: Purpose, temperature: float = 0.0, grammar: str = "") -> str:
    assert case.models
    link = ModelLink(case, case.models.first, case.models.editor)
    await link.open()
    case.emit(Stage("implement", f"asking {case.models.first.label}"))
    instructions, text = rendered("aside", prose=purpose != "tests"), case.redactor.redact(prompt)
    query = Query(instructions, text, temperature, 0 if grammar else 300, purpose=purpose, grammar=grammar)
    return (await link.ask(query)).text
