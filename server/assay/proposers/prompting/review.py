"""Asking a model for its opinion of an edit that passed."""

import re

from assay.core.report import Review
from assay.proposers.base import Case
from assay.proposers.prompting import excerpts
from assay.proposers.prompting.ask import ask
from assay.proposers.prompting.prompt import rendered

_LONGEST_DIFF = 6000
_REVIEW_FORM = r'root ::= "fit: " [1-5] "\nscope: " [1-5] "\nclarity: " [1-5] "\ncomment: " [^.\n]{1,120} "."'


async def review(case: Case, diff: str) -> Review | None:
    """None if the reply holds no scores."""
    task = case.task
    source = excerpts.source_of(case.snapshot, task.target)
    prompt = rendered(
        "review",
        action=task.action,
        name=str(task.target),
        request=task.prompt,
        code="\n".join(excerpts.head_of(source) or source[:40]),
        diff=case.redactor.redact(diff)[:_LONGEST_DIFF],
    )
    reply = await ask(case, prompt, "review", grammar=_REVIEW_FORM)
    found = [re.search(rf"(?i)\b{name}\W*([1-5])\b", reply) for name in ("fit", "scope", "clarity")]
    if len(scores := [int(match[1]) for match in found if match]) < len(found):
        return None
    comment = "".join(re.findall(r"(?i)\bcomment\W*(.*)", reply)[:1]).strip(' "}')[:300]
    return Review(
        fit=scores[0],
        scope=scores[1],
        clarity=scores[2],
        comment=comment,
        model=case.models.first.label if case.models else "",
    )
