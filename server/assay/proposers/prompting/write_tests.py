"""Asking a model for tests of a function."""

from collections.abc import Sequence

from assay.proposers.base import Case
from assay.proposers.prompting import excerpts
from assay.proposers.prompting.ask import ask
from assay.proposers.prompting.outline import outline
from assay.proposers.prompting.prompt import rendered
from assay.proposers.replies.code_blocks import Defect, code_blocks
from assay.syntax.layout import plain_lines
from assay.syntax.names import module_names
from assay.syntax.new_tests import TestFile, WrittenTests, read_tests
from assay.syntax.symbols import functions

_STYLE_LINES = 20
_CONTEXT = 1200


async def ask_for_tests(
    case: Case, file: TestFile, example: str, importing: str, objections: Sequence[str]
) -> WrittenTests:
    """`file` is the one that they are for, and `example` shows the style. Raises Defect if the reply has none."""
    target = case.task.target
    code = "\n".join(excerpts.source_of(case.snapshot, target))
    prompt = rendered(
        "tests",
        path=target.path,
        name=target.name,
        code=code,
        context=outline(case.snapshot, target, code, _CONTEXT, unwritten=False),
        style="\n".join(plain_lines(example)[:_STYLE_LINES]).strip(),
        importing=importing,
        base=file.base,
        objections=objections[:3],
        request=case.task.prompt,
    )
    reply = await ask(case, prompt, "tests", temperature=0.7 if objections else 0.0)
    blocks = code_blocks(case.redactor.restore(reply))
    # A copy of the code under test would be tested in its place.
    copies = {function.name.partition(".")[0] for function in functions(case.snapshot.get(target.path) or "")}
    taken = module_names(plain_lines(file.text)) | copies
    written = read_tests(((block.tree, block.lines) for block in blocks), taken, importing, file)
    if not written.tests:
        raise Defect("The reply held no new test that asserts something.")
    return written
