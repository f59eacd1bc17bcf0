"""What happens to each candidate in the loop: it is tidied, verified unless it is a repeat, trimmed and counted."""

from collections.abc import Hashable
from dataclasses import replace

from assay.core.change import Change
from assay.core.events import Stage
from assay.core.evidence import Attempt, Evidence
from assay.core.task import Candidate
from assay.core.text import split_lines
from assay.engine.run import Run
from assay.engine.solving.trim import trim
from assay.engine.verification.projects import verify_change
from assay.engine.verification.strength import measure_attempt
from assay.proposers.autofix import apply_safe_fixes
from assay.proposers.base import Case
from assay.proposers.prompting.review import review


def _identity(candidate: Candidate) -> Hashable:
    """Equal for candidates that differ only in blank lines and trailing spaces."""

    def code(text: str | None) -> tuple[str, ...] | None:
        return None if text is None else tuple(line.rstrip() for line in split_lines(text) if line.strip())

    return candidate.defect, frozenset((path, code(text)) for path, text in candidate.texts.items())


class CandidateJudge:
    def __init__(self, run: Run, case: Case) -> None:
        self._run, self._case = run, case
        self._seen: dict[Hashable, Attempt] = {}

    async def verify(self, candidate: Candidate) -> Attempt:
        run, case = self._run, self._case
        candidate = await apply_safe_fixes(case, candidate)
        identity = _identity(candidate)
        if earlier := self._seen.get(identity):
            same = replace(candidate, texts=earlier.candidate.texts)
            return self._counted(replace(earlier, candidate=same, repeat=True))
        what = f"round {run.budget.rounds + 1}" if candidate.by_model else candidate.approach
        run.emit(Stage("retest" if run.budget.rounds else "test", f"{what}: checking the edit"))
        if candidate.defect:
            attempt = Attempt(candidate, Evidence.refusal(candidate.defect))
        else:
            change = Change.of(case.snapshot, candidate.texts)
            evidence = await verify_change(run, change, case.goal, thorough=candidate.by_model)
            attempt = await trim(run, case, Attempt(candidate, evidence))
        # Search's edit may pass by luck. Its strength decides whether a model is asked for another.
        if candidate.by_trial and case.models and not candidate.question:
            attempt = await measure_attempt(run, case.snapshot, case.goal, attempt)
        self._seen[identity] = attempt
        return self._counted(attempt)

    def _counted(self, attempt: Attempt) -> Attempt:
        change = Change.of(self._case.snapshot, attempt.candidate.texts)
        self._run.record(change, attempt.evidence, attempt.candidate, attempt.repeat)
        return attempt

    async def review(self, attempt: Attempt) -> Attempt:
        """Add a model's opinion of its own edit. That only ranks candidates that passed, and is no evidence."""
        case, models = self._case, self._case.models
        wanted = models and models.first.reviews(case.settings) and not case.budget.exhausted()
        if not (wanted and attempt.evidence.passed and attempt.candidate.by_model and not attempt.repeat):
            return attempt
        diff = Change.of(case.snapshot, attempt.candidate.texts).diff()
        reviewed = replace(attempt, review=await review(case, diff))
        self._seen = {key: reviewed if seen is attempt else seen for key, seen in self._seen.items()}
        return reviewed
