"""Asking a model for tests of a function."""

import ast
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from assay.proposers.base import Case
from assay.proposers.prompting import excerpts
from assay.proposers.prompting.ask import ask
from assay.proposers.prompting.outline import outline
from assay.proposers.prompting.prompt import rendered
from assay.proposers.replies.code_blocks import Defect, code_blocks
from assay.syntax.imports import with_imports
from assay.syntax.layout import in_style_of, plain_lines
from assay.syntax.names import module_names
from assay.syntax.symbols import FunctionNode, first_line

_STYLE_LINES = 20
_CONTEXT = 1200


@dataclass(frozen=True)
class WrittenTests:
    """Tests from a reply, any of which can be added to a file."""

    tests: dict[str, tuple[ast.stmt, list[str]]]
    imports: list[ast.stmt]

    def added_to(self, text: str, names: Collection[str]) -> str:
        chosen = [self.tests[name] for name in self.tests if name in names]
        lines = plain_lines(text.rstrip()) if text.strip() else []
        for _, source in chosen:
            lines += ["", "", *source] if lines else source
        return in_style_of(text, with_imports(lines, [node for node, _ in chosen], self.imports))


def _tests_in(reply: str, taken: Collection[str], importing: str) -> WrittenTests:
    tests: dict[str, tuple[ast.stmt, list[str]]] = {}
    imports: list[ast.stmt] = []
    for block in code_blocks(reply):
        for node in block.tree.body:
            if isinstance(node, ast.Import | ast.ImportFrom):
                imports.append(node)
            elif isinstance(node, FunctionNode | ast.ClassDef) and node.name not in taken and _is_test(node):
                tests[node.name] = node, block.lines[first_line(node) - 1 : node.end_lineno]
    if not tests:
        raise Defect("The reply held no new test that asserts something.")
    # Last, so that it wins over the model's guess at the module's name.
    return WrittenTests(tests, [*imports, *ast.parse(f"import pytest, unittest\n{importing}").body])


def _is_test(node: FunctionNode | ast.ClassDef) -> bool:
    if not node.name.lower().startswith("test"):
        return False
    names = (inner.attr for inner in ast.walk(node) if isinstance(inner, ast.Attribute))
    return any(isinstance(inner, ast.Assert) for inner in ast.walk(node)) or any(
        name.startswith(("assert", "raises", "warns")) for name in names
    )


async def ask_for_tests(case: Case, existing: str, importing: str, objections: Sequence[str]) -> WrittenTests:
    """`existing` is the file that they are for. Raises Defect if the reply has none."""
    target = case.task.target
    code = "\n".join(excerpts.source_of(case.snapshot, target))
    prompt = rendered(
        "tests",
        path=target.path,
        name=target.name,
        code=code,
        context=outline(case.snapshot, target, code, _CONTEXT, unwritten=False),
        style="\n".join(plain_lines(existing)[:_STYLE_LINES]).strip(),
        importing=importing,
        objections=objections[:3],
        request=case.task.prompt,
    )
    reply = await ask(case, prompt, "tests", temperature=0.7 if objections else 0.0)
    return _tests_in(case.redactor.restore(reply), module_names(plain_lines(existing)), importing)
