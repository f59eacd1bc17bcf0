"""What the agent writes besides edits of the target: tests for it, explanations, reviews and lessons."""

import ast
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from assay.core.events import Purpose, Stage
from assay.core.report import Review
from assay.proposers.base import Case, EditorModel
from assay.proposers.models.choice import ModelChoice
from assay.proposers.models.exchange import Query
from assay.proposers.models.link import Link
from assay.proposers.prompting import excerpts
from assay.proposers.prompting.outline import outline
from assay.proposers.prompting.prompt import rendered
from assay.proposers.replies.code_blocks import Defect, code_blocks
from assay.syntax.imports import with_imports
from assay.syntax.layout import in_style_of, plain_lines
from assay.syntax.names import module_names
from assay.syntax.symbols import FunctionNode, first_line

_STYLE_LINES = 20
_CONTEXT = 1200
_LONGEST_DIFF = 6000
_REVIEW_FORM = r'root ::= "fit: " [1-5] "\nscope: " [1-5] "\nclarity: " [1-5] "\ncomment: " [^.\n]{1,120} "."'
_LESSON_FORM = r'root ::= [A-Z] [^.\n]{10,200} "." (" " [^.\n]{10,200} ".")?'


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


class Asides:
    def __init__(self, case: Case, choice: ModelChoice, editor: EditorModel | None) -> None:
        self._case, self._label, self._link = case, choice.label, Link(case, choice, editor)

    async def _ask(self, prompt: str, purpose: Purpose, temperature: float = 0.0, grammar: str = "") -> str:
        await self._link.open()
        self._case.emit(Stage("implement", f"asking {self._label}"))
        instructions, text = rendered("aside", prose=purpose != "tests"), self._case.redactor.redact(prompt)
        query = Query(instructions, text, temperature, 300 * (not grammar), purpose=purpose, grammar=grammar)
        return (await self._link.ask(query)).text

    async def tests(self, existing: str, importing: str, objections: Sequence[str]) -> WrittenTests:
        """`existing` is the file that they are for. Raises Defect if the reply has none."""
        case, target = self._case, self._case.task.target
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
        reply = await self._ask(prompt, "tests", temperature=0.7 if objections else 0.0)
        return _tests_in(case.redactor.restore(reply), module_names(plain_lines(existing)), importing)

    async def explanation(self) -> str:
        case = self._case
        failures = (
            f"{excerpts.failing_lines(case.snapshot, t, 8)}\n{t.message[:600]}"
            for t in case.baseline.failing[:2]
        )
        findings = (excerpts.described(case.snapshot, fault) for fault in case.baseline.faults[:4])
        targets = [
            target for target in case.task.targets[:2] if target.kind == "function"
        ] or case.task.targets[:1]
        codes = {str(target): "\n".join(excerpts.source_of(case.snapshot, target)) for target in targets}
        prompt = rendered("explain", codes=codes, problems=[*failures, *findings], request=case.task.prompt)
        return (await self._ask(prompt, "explanation")).strip()

    async def review(self, diff: str) -> Review | None:
        """None if the reply holds no scores."""
        case, task = self._case, self._case.task
        source = excerpts.source_of(case.snapshot, task.target)
        prompt = rendered(
            "review",
            action=task.action,
            name=str(task.target),
            request=task.prompt,
            code="\n".join(excerpts.head_of(source) or source[:40]),
            diff=case.redactor.redact(diff)[:_LONGEST_DIFF],
        )
        reply = await self._ask(prompt, "review", grammar=_REVIEW_FORM)
        found = [re.search(rf"(?i)\b{name}\W*([1-5])\b", reply) for name in ("fit", "scope", "clarity")]
        if len(scores := [int(match[1]) for match in found if match]) < len(found):
            return None
        comment = "".join(re.findall(r"(?i)\bcomment\W*(.*)", reply)[:1]).strip(' "}')[:300]
        return Review(fit=scores[0], scope=scores[1], clarity=scores[2], comment=comment, model=self._label)

    async def lesson(self, examples: Sequence[str]) -> str:
        reply = await self._ask(rendered("lesson", examples=examples), "lesson", grammar=_LESSON_FORM)
        return " ".join(reply.split())
