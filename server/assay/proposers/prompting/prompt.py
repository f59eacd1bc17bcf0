"""Writing the prompt for one round. On a CPU each of its tokens costs time, so everything has a limit."""

import re
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import TYPE_CHECKING

from assay.core.evidence import Attempt
from assay.core.results import TestResult
from assay.core.settings import Settings
from assay.core.task import Target
from assay.proposers.base import Case
from assay.proposers.models.exchange import FENCE, Query, estimate_tokens
from assay.proposers.prompting import excerpts
from assay.proposers.prompting.approaches import POLISH, Approach
from assay.proposers.prompting.outline import outline
from assay.proposers.prompting.related import related
from assay.proposers.prompting.suspects import show_suspects, show_test, show_uses
from assay.syntax.layout import plain_lines

if TYPE_CHECKING:
    from jinja2 import Environment

_ADDRESS = re.compile(r"<function ([\w.]+) at 0x[0-9a-fA-F]+>| at 0x[0-9a-fA-F]+(?=>)")
_ABOUT_THE_HEAD = re.compile(
    r"(?i)\b(signature|doc(string|test|ument)|decorat|annotat|type.hint|return.type|renam|async|default)|@\w"
    r"|\b(add|remove|drop|new|extra|optional|accept|take)\b[^.\n]{0,30}\b(param|argument|keyword|kwarg|flag|option)"
)
_FEWEST = 4000
_LONGEST_DIFF = 12_000
_LONGEST_REWRITE = 40
"""Lines. A longer function holds more than its docstring says."""


@dataclass(frozen=True)
class PromptLimits:
    context: int
    """Characters of outline."""
    items: int
    """Targets, and failing tests."""
    message: int
    """Characters of each message."""
    test_lines: int
    related: int
    """Characters of other code, recent changes and AGENTS.md."""
    suspects: int = 0
    """Characters of a whole prompt with guesses, which stand in for the outline and the other code."""

    def within(self, settings: Settings) -> "PromptLimits":
        if settings.context_tokens is None:
            return self
        room = settings.context_tokens * 4
        outline = min(self.context, room // 3 if self.related else room)
        return replace(
            self, context=outline, related=room - outline, suspects=max(room, _FEWEST) if self.suspects else 0
        )


ROOMY = PromptLimits(context=6000, items=3, message=1200, test_lines=12, related=10_000, suspects=22_000)
TIGHT = PromptLimits(context=900, items=1, message=400, test_lines=4, related=0)
TIGHT_WITH_TOOLS = replace(TIGHT, items=2, suspects=2500)


@cache
def _templates() -> "Environment":
    import jinja2

    return jinja2.Environment(
        loader=jinja2.PackageLoader("assay.proposers.prompting", "templates"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )


def rendered(template: str, **values: object) -> str:
    return _templates().get_template(f"{template}.jinja").render(values).strip()


def _name(target: Target) -> str:
    if not target.name:
        return "this code" if target.kind == "file" else "the new code"
    owner, _, name = target.name.rpartition(".")
    return f"the method `{name}` of `{owner}`" if owner else f"`{name}`"


def _fault_in_body(case: Case, target: Target) -> bool:
    """A diagnostic may be about the signature. A failing test is not, unless it or the request says so."""
    name, failing = (target.name or "").rpartition(".")[2], case.goal.must_pass
    called_wrongly = any(re.match(rf"TypeError: .*\b{name}\(\) .*argument", test.message) for test in failing)
    about_the_head = called_wrongly or _ABOUT_THE_HEAD.search(case.task.prompt)
    return case.task.action == "fix" and bool(failing) and not about_the_head


class Brief:
    """What a model can be told about some targets. The first is the one to work on.

    `small` is for the embedded model, which is given the start of its reply and writes only the rest.
    """

    def __init__(self, case: Case, targets: list[Target], limits: PromptLimits, small: bool) -> None:
        self._case = case
        self._limits = limits
        self._small = small
        self.target, *self._others = targets
        self._guessing = bool(case.task.suspects and limits.suspects)
        self.source = excerpts.source_of(case.snapshot, self.target)
        self._generating = case.task.action == "generate"
        about_body = (
            self.target.kind == "function"
            and not case.task.earlier
            and ((self._generating and not case.task.suspects) or _fault_in_body(case, self.target))
        )
        self.head = excerpts.head_of(self.source) if about_body else []
        """The signature and docstring, if only the body is to change."""

    @property
    def specified(self) -> bool:
        """Whether the function could be written anew from its docstring."""
        body = excerpts.without_docstring(self.source)
        documented = len(body) < len(self.source) and len(body) < _LONGEST_REWRITE
        return bool(self.head) and (self._generating or documented)

    def _clipped(self, text: str) -> str:
        limit = self._limits.message
        # An address differs on every run, and that alone is enough to change a small model's reply.
        text = _ADDRESS.sub(lambda found: found[1] or "", text)
        return text if len(text) <= limit else f"{text[: limit * 2 // 3]} ... {text[-limit // 3 :]}"

    def _failure(self, test: TestResult, writing: bool) -> str:
        is_shown = self._guessing and not (writing or self._small) and test is self._case.goal.must_pass[0]
        lines = excerpts.failing_lines(self._case.snapshot, test, self._limits.test_lines, not is_shown)
        lines = self._clipped(lines)
        # How a stub fails says nothing.
        message = "" if writing else self._clipped(test.message)
        return message if lines in message else f"{lines}\n{message}".strip()

    def _evidence(
        self, approach: Approach, last: Attempt | None, writing: bool
    ) -> tuple[list[str], list[str]]:
        """The tests to pass, and the objections to the last attempt."""
        items = self._limits.items
        tests = () if approach.failures == "hidden" else self._case.goal.must_pass[:items]
        objections = last.evidence.objections[: items + 1] if last and approach.failures == "last" else ()
        if last and objections and self._small:
            # One failure is as much as a small model can use, and an example helps it more than a complaint.
            missed = [test for test in last.evidence.failing[:1] if writing and "assert" in test.message]
            tests = [test for test in missed if self._failure(test, writing)]
            objections = () if tests else objections[:1]
        failures = [self._failure(test, writing) for test in tests]
        if last and (left_out := last.candidate.left_out):
            objections = (
                *objections,
                f"Its change to {', '.join(left_out)} was left out: that may not be edited.",
            )
        return list(dict.fromkeys(filter(None, failures))), list(map(self._clipped, objections))

    def _code(self, approach: Approach, continued: bool) -> list[str]:
        if continued and self._generating:
            return [line.strip() for line in self.source[len(self.head) :] if line.lstrip().startswith("#")]
        if approach.body == "hidden" and not self._generating:
            return [] if continued else self.head
        return excerpts.without_docstring(self.source) if continued else self.source

    def _context(self) -> str:
        case, target = self._case, self.target
        if self.source == plain_lines(case.snapshot.get(target.path) or "") and target.kind == "file":
            return ""
        subject = "\n".join([*self.source, case.task.prompt])
        return outline(case.snapshot, target, subject, self._limits.context, unwritten=self._generating)

    def _failing_anyway(self) -> list[str]:
        """Tests that fail near the guesses, for reasons that may be the request's."""
        case = self._case
        failed = [] if case.goal.must_pass else case.baseline.tests.having("failed")
        return [self._clipped(test.describe()) for test in failed if test.executed][: self._limits.items]

    def _code_of_other_targets(self) -> dict[Target, list[str]]:
        """A whole file is shown only if it is short."""
        sources = {other: excerpts.source_of(self._case.snapshot, other) for other in self._others}
        return {
            other: lines
            for other, lines in sources.items()
            if other.kind != "file" or len(lines) < excerpts.MOST_LINES
        }

    def _room_for_suspects(self, used: int) -> int:
        """In characters. Words rank less surely than tests do, so fewer of their guesses are worth the room."""
        goal, most = self._case.goal, self._limits.suspects
        share = 1 if goal.must_pass else 0.3 if goal.renames else 0.7
        return max(int((most - used) * share), min(most, _FEWEST))

    def query(self, approach: Approach, last: Attempt | None, tools: bool = False) -> Query:
        """The prompt for one round. `last` is the attempt that the round is to improve on.

        - When `guessing`, Assay chose the targets, so the model is shown ranked suspects in place of one function.
        - When `writing`, the model is asked for the function afresh, and is not shown its findings.
        - A small model's reply is `prefilled` with the opening of a code block. If it is `continued`, the opening
          also has the function's signature, so that the model can only write the body.
        """
        case, items, polish = self._case, self._limits.items, approach is POLISH
        guessing = self._guessing and not polish and approach.body != "hidden"
        writing = (self._generating and not (guessing or case.task.earlier)) or approach.body == "hidden"
        prefilled = self._small and not tools
        continued = prefilled and bool(self.head) and not polish
        attempt = (
            excerpts.changed_code(case.snapshot, last.candidate) if last and approach.body == "last" else []
        )
        failures, objections = self._evidence(approach, last, writing)
        # A small model, or one that polishes, is shown its last attempt in place of the target.
        target_code = [] if attempt and (self._small or polish) else self._code(approach, continued)
        codes = {} if guessing else {self.target: target_code}
        if not (guessing or writing or polish):
            codes |= self._code_of_other_targets()
        findings = [excerpts.described(case.snapshot, fault) for fault in case.goal.must_clear[: items * 4]]
        quality = last.evidence.quality if last and polish else case.baseline.quality
        earlier = case.task.earlier
        render = partial(
            rendered,
            "task",
            action="generate" if writing else case.task.action,
            polish=polish,
            name=_name(self.target),
            path=self.target.path,
            related=related(case, [self.target, *self._others], self._limits.related, not self._guessing),
            uses=show_uses(case) if guessing and case.goal.renames else [],
            example=show_test(case) if guessing else "",
            failing_anyway=self._failing_anyway() if guessing else [],
            earlier=earlier,
            earlier_diff=case.redactor.redact(earlier.diff)[:_LONGEST_DIFF] if earlier else "",
            goal=case.goal,
            tools=tools,
            advice=[] if polish else case.advice,
            review=last and last.review,
            context="" if guessing else self._context(),
            codes={str(target): "\n".join(lines) for target, lines in codes.items() if lines},
            tests=failures,
            findings=[] if polish or writing else [*findings, *case.hints[:items]],
            attempt="\n".join(attempt),
            objections=objections,
            quality=quality.findings[: items + 3] if quality else (),
            request=case.task.prompt.removesuffix(earlier.remark if earlier else "").strip(),
            answer="; and then: ".join(choice.says for choice in case.task.answers),
        )
        prompt = render(suspects=[])
        if guessing:
            prompt = render(suspects=show_suspects(case, self._room_for_suspects(len(prompt))))
        given = self.head if continued else []
        return Query(
            instructions=rendered(
                "instructions",
                small=self._small,
                tools=tools,
                guessing=self._guessing,
                extra=case.settings.instructions,
            ),
            prompt=case.redactor.redact(prompt),
            temperature=approach.temperature,
            expected_tokens=estimate_tokens("\n".join(attempt or self.source[len(given) :])),
            opening=case.redactor.redact(FENCE + "\n".join(given)) if prefilled else "",
        )
