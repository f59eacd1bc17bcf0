"""Asking a model for a rule that would have prevented some failures."""

from collections.abc import Sequence

from assay.proposers.base import Case
from assay.proposers.prompting.ask import ask
from assay.proposers.prompting.prompt import rendered

_LESSON_FORM = r'root ::= [A-Z] [^.\n]{10,200} "." (" " [^.\n]{10,200} ".")?'


async def draft_lesson(case: Case, examples: Sequence[str]) -> str:
    reply = await ask(case, rendered("lesson", examples=examples), "lesson", grammar=_LESSON_FORM)
    return " ".join(reply.split())
