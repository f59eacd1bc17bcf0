"""Asking a model what it makes of a failure."""

from assay.proposers.base import Case
from assay.proposers.prompting import excerpts
from assay.proposers.prompting.ask import ask
from assay.proposers.prompting.prompt import rendered


async def explain_failure(case: Case) -> str:
    failures = (
        f"{excerpts.failing_lines(case.snapshot, t, 8)}\n{t.message[:600]}" for t in case.goal.must_pass[:2]
    )
    findings = (excerpts.described(case.snapshot, fault) for fault in case.goal.must_clear[:4])
    targets = [target for target in case.task.targets[:2] if target.kind == "function"] or case.task.targets[
        :1
    ]
    codes = {str(target): "\n".join(excerpts.source_of(case.snapshot, target)) for target in targets}
    prompt = rendered("explain", codes=codes, problems=[*failures, *findings], request=case.task.prompt)
    return (await ask(case, prompt, "explanation")).strip()
