"""Between a proposer and the verifier: tidying a candidate, knowing a repeat, and keeping count."""

from collections.abc import Hashable
from dataclasses import replace

from assay.checks.verify import verify
from assay.core.change import Change
from assay.core.events import Stage
from assay.core.evidence import Attempt, Evidence
from assay.core.task import Candidate
from assay.core.text import split_lines
from assay.engine.minimize import minimize
from assay.engine.run import Run
from assay.engine.strength import measure_attempt
from assay.proposers.autofix import apply_safe_fixes
from assay.proposers.base import Case
from assay.proposers.prompting.review import review


def _essence(candidate: Candidate) -> Hashable:
    def code(text: str | None) -> tuple[str, ...] | None:
        return None if text is None else tuple(line.rstrip() for line in split_lines(text) if line.strip())

    return candidate.defect, frozenset((path, code(text)) for path, text in candidate.texts.items())


class CaseJudge:
    def __init__(self, run: Run, case: Case) -> None:
        self._run, self._case = run, case
        self._seen: dict[Hashable, Attempt] = {}

    async def verify(self, candidate: Candidate) -> Attempt:
        run, case = self._run, self._case
        candidate = await apply_safe_fixes(case, candidate)
        if earlier := self._seen.get(essence := _essence(candidate)):
            attempt = replace(
                earlier, candidate=replace(candidate, texts=earlier.candidate.texts), repeat=True
            )
        else:
            what = f"round {run.budget.rounds + 1}" if candidate.by_model else candidate.approach
            run.emit(Stage("retest" if run.budget.rounds else "test", f"{what}: checking the edit"))
            attempt = self._seen[essence] = await self._judge(candidate)
        run.record(Change.of(case.snapshot, attempt.candidate.texts), attempt)
        return attempt

    async def _judge(self, candidate: Candidate) -> Attempt:
        case, checks = self._case, self._run.checks
        if candidate.defect:
            return Attempt(candidate, Evidence.refusal(candidate.defect))
        change = Change.of(case.snapshot, candidate.texts)
        evidence = await verify(change, case.goal, replace(checks, thorough=candidate.by_model))
        attempt = await minimize(case, checks, Attempt(candidate, evidence))
        # Unless it is pinned, a model is asked too.
        doubted = candidate.by_trial and case.models and not candidate.question
        return await measure_attempt(self._run, case.snapshot, case.goal, attempt) if doubted else attempt

    async def review(self, attempt: Attempt) -> Attempt:
        """A model's opinion only ranks candidates that passed."""
        case, models = self._case, self._case.models
        wanted = models and models.first.reviews(case.settings) and not case.budget.exhausted()
        if not (wanted and attempt.evidence.passed and attempt.candidate.by_model and not attempt.repeat):
            return attempt
        reviewed = replace(
            attempt, review=await review(case, Change.of(case.snapshot, attempt.candidate.texts).diff())
        )
        self._seen = {key: reviewed if seen is attempt else seen for key, seen in self._seen.items()}
        return reviewed
