"""One model's turn at a case: what the agent and completion have in common."""

import asyncio
from collections.abc import Mapping
from dataclasses import replace

from assay.core.events import Noticed, Stage
from assay.core.evidence import Attempt
from assay.core.snapshot import Snapshot
from assay.core.task import Candidate, Target
from assay.proposers.base import Case
from assay.proposers.models.exchange import Query, Reply
from assay.proposers.models.link import ModelLink
from assay.proposers.prompting import approaches
from assay.proposers.prompting.approaches import Approach
from assay.proposers.prompting.prompt import ROOMY, TIGHT, TIGHT_WITH_TOOLS, Brief, PromptLimits
from assay.proposers.replies.code_blocks import Defect
from assay.proposers.replies.elsewhere import rewritten_elsewhere
from assay.proposers.replies.splice import splice
from assay.workspace.import_index import source_of

_CUT_OFF = "The reply was cut off at the token limit. Give only the code, and keep it short."
_SMALLEST_CONTEXT_TOKENS = 512
"""No server cuts a prompt shorter than this, so a low count for one is only a careless count."""
_KEPT_FOR_STRONGER = 2
"""Rounds."""


def propose_texts(texts: Mapping[str, str | None], approach: str, defect: str | None = None) -> Candidate:
    """Reports call every model the agent, with tools or without."""
    return Candidate(texts, "agent", approach, defect, by_model=True)


class Rounds:
    def __init__(self, case: Case) -> None:
        assert case.models
        self.case, self.models, self.choice = case, case.models, case.models.first
        self.link = ModelLink(case, self.choice, case.models.editor)
        self._has_asked = False

    @property
    def attempts(self) -> list[Attempt]:
        return [attempt for attempt in self.case.attempts if attempt.candidate.by_model]

    @property
    def is_polishing(self) -> bool:
        """An edit that passes but carries a question leaves the behaviour to be decided, not polished."""
        return any(last.settles for last in self.case.attempts[-1:])

    @property
    def last(self) -> Attempt | None:
        return (self.case.attempts if self.is_polishing else self.attempts or [None])[-1]

    @property
    def limits(self) -> PromptLimits:
        tight = TIGHT_WITH_TOOLS if self.case.uses_tools else TIGHT
        usual = (tight if self.choice.is_small else ROOMY).within(self.case.settings)
        smaller = [limits for limits in (TIGHT, replace(TIGHT, context=0)) if limits.context < usual.context]
        return [usual, *smaller][min(self.models.overflows[self.choice.label], len(smaller))]

    def _is_stalled(self) -> bool:
        case, attempts = self.case, self.attempts
        if not attempts or attempts[-1].evidence.passed:
            return False
        useless = len(attempts) > 1 and all(attempt.candidate.defect for attempt in attempts[-2:])
        rounds_left = case.settings.max_rounds - case.budget.rounds
        return attempts[-1].repeat or useless or rounds_left <= _KEPT_FOR_STRONGER

    async def begin(self) -> bool:
        """Get ready for the next round. False if this model is to have no more."""
        case, stronger = self.case, self.models.stronger
        if case.budget.exhausted() or case.budget.rounds >= case.settings.max_rounds:
            return False
        if stronger and self._is_stalled():
            case.emit(Noticed(f"{self.choice.label} stalled, so {stronger.label} took over."))
            return False
        if case.advise and (case.settings.feedback or not self.attempts):
            self.case = replace(case, advice=await case.advise(case))
        await self.link.open()
        detail = f"round {case.budget.rounds + 1}: asking {self.choice.label}"
        case.emit(Stage("refine" if self.attempts else "implement", detail))
        return True

    def record(self, attempt: Attempt | None) -> None:
        self._has_asked = True
        self.case = replace(self.case, attempts=(*self.case.attempts, *filter(None, [attempt])))

    def brief(self) -> Brief:
        """Where the targets do not all fit a prompt, each leads for two rounds."""
        targets, limits = list(self.case.task.targets), self.limits
        done = len(self.attempts[:-1] if self.is_polishing else self.attempts)
        turn = done // 2 % len(targets) if len(targets) > limits.items else 0
        shown = [*targets[turn:], *targets[:turn]][: limits.items]
        small = self.choice.is_tiny if self.case.uses_tools else self.choice.kind == "local"
        return Brief(self.case, shown, limits, small)

    def choose_approach(self, brief: Brief) -> Approach:
        last, feedback = self.last, self.case.settings.feedback
        if self.is_polishing:
            return approaches.POLISH
        if not last or not self._has_asked:
            return approaches.TAKE_OVER if last and feedback else approaches.FIRST
        return approaches.after_feedback(last, brief.specified) if feedback else approaches.SAMPLE

    def send_less(self, reason: str) -> bool:
        """False if there is no less to send."""
        if not self.limits.context:
            return False
        self.models.overflows[self.choice.label] += 1
        advice = "so Assay sends less. Give it a larger context."
        self.case.emit(Noticed(f"{self.choice.label} {reason}, {advice}"))
        return True

    def notice_cut_prompt(self, query: Query, reply: Reply) -> bool:
        cut = query.tokens > _SMALLEST_CONTEXT_TOKENS and 0 < reply.input_tokens < query.tokens / 2
        if cut:
            self.send_less(
                f"seems to have cut the prompt: it read {reply.input_tokens} of {query.tokens} tokens"
            )
        return cut

    async def read(self, reply: Reply, approach: Approach, drafted: Mapping[str, str | None]) -> Candidate:
        """The code in a reply, worked into the edits that are `drafted` already."""
        case, last = self.case, self.last
        # A reply that was cut off after its code block has lost only its explanation.
        if reply.cut_off and (not (fences := reply.text.count("```")) or fences % 2):
            return propose_texts({}, approach.name, _CUT_OFF)
        drafted = drafted or (case.task.earlier.texts if case.task.earlier else {})
        earlier = {path: text or "" for path, text in last.candidate.texts.items()} if last else None
        view, code = case.snapshot.with_texts(drafted), case.redactor.restore(reply.text)
        sources = (p for p in view.python_files() if case.task.anywhere and view.role(p) == "code")
        others = (path for path in sources if not view.disk.is_ignored(path) and source_of(view, path))
        try:
            # A large file takes long enough to hold up the editor.
            texts = await asyncio.to_thread(splice, code, case.task, view.get, earlier, others)
            view = view.with_texts(texts)
            elsewhere = await asyncio.to_thread(self._rewritten_elsewhere, code, view)
            if elsewhere and case.task.action == "fix" and not case.goal.confined:
                task = replace(case.task, targets=tuple(elsewhere), suspects=())
                texts, elsewhere = texts | await asyncio.to_thread(splice, code, task, view.get), []
        except Defect as defect:
            return propose_texts({}, approach.name, _CUT_OFF if reply.cut_off else str(defect))
        return replace(
            propose_texts({**drafted, **texts}, approach.name), left_out=tuple(map(str, elsewhere))
        )

    def _rewritten_elsewhere(self, code: str, view: Snapshot) -> list[Target]:
        case = self.case
        if not case.checks:
            return []
        definers = case.checks.state.symbols.of(case.snapshot).definers

        def defining(name: str) -> list[str]:
            return [path for path in definers.get(name, ()) if view.role(path) == "code"]

        return rewritten_elsewhere(code, case.task, view.get, defining)
