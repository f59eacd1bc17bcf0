"""The figures of an eval, computed from its results."""

from collections import Counter
from collections.abc import Callable, Sequence
from statistics import fmean, median

from pydantic import BaseModel

from assay.core.errors import InputError
from assay.evals.results import FORMAT, Arm, EvalResult
from assay.evals.statistics import Agreement, Interval, agreement, by_task, paired_means, paired_rates, rate
from assay.evals.usage import OwnUsage

GOOD_FIT = 4
Measure = Callable[[EvalResult], float | None]


class Cost(BaseModel):
    dollars: float | None
    """None if a model's price is not known."""
    tokens: float
    seconds: float


class Category(BaseModel):
    runs: int
    successes: int
    passed: int
    total: int


class LessonUse(BaseModel):
    """Lessons can only have made a difference in the runs that were given one."""

    asked: int = 0
    """The runs that asked the model, which alone reads lessons."""
    given: int = 0
    """The runs in which the model was given a lesson."""
    by_lesson: dict[str, int] = {}


class ArmSummary(BaseModel):
    arm: Arm
    tasks: int
    trials: int
    runs: int
    successes: int
    errors: int
    success_rate: Interval
    plausible: int | None
    passed: int
    total: int
    mean_passed: float
    """Grading tests passed per task. A run that ended in an error passed none."""
    mean_total: float = 0.0
    """Grading tests per task, in the runs that came as far as counting them."""
    mean_rounds: float | None
    mean_cost: Cost | None
    cost_per_success: Cost | None
    """All that was spent, on failures too, divided by the successes."""
    verdicts: dict[str, int]
    verified_correct: int
    median_seconds_to_verified: float | None
    p90_seconds_to_verified: float | None
    median_candidates_to_verified: float | None
    review: Agreement | None
    """First a model-labelled fit of 4 or more, and second the grading tests."""
    categories: dict[str, Category]
    lessons: LessonUse = LessonUse()


class ArmComparison(BaseModel):
    """Each interval is of the arm minus the baseline, on the tasks that both ran."""

    arm: str
    baseline: str
    success: Interval
    better: int
    worse: int
    """Tasks on which the arm succeeded more often, and less often."""
    share_passed: Interval
    seconds: Interval | None
    tokens: Interval | None
    finding: str


class Summary(BaseModel):
    format: int = FORMAT
    track: str
    data: str
    confidence: float = 0.95
    arms: list[ArmSummary]
    comparisons: list[ArmComparison]
    errors: list[str]
    usage: list[OwnUsage] = []
    """For the practical track, from the journal."""


def successes(results: Sequence[EvalResult], arm: str) -> dict[str, list[float]]:
    """An arm's outcomes, as `statistics.rate` and `statistics.paired_rates` take them."""
    return _measured(results, arm, lambda result: result.success)


def _measured(results: Sequence[EvalResult], arm: str, measure: Measure) -> dict[str, list[float]]:
    pairs = ((result.task, measure(result)) for result in results if result.arm == arm)
    return by_task((task, value) for task, value in pairs if value is not None)


def _cost(reported: Sequence[EvalResult], over: int) -> Cost | None:
    if not (over and reported):
        return None
    dollars = [result.reported("cost") for result in reported]
    return Cost(
        dollars=None if None in dollars else sum(dollars) / over,
        tokens=sum(result.reported("tokens", 0) for result in reported) / over,
        seconds=sum(result.reported("seconds", 0) for result in reported) / over,
    )


def _category(results: Sequence[EvalResult]) -> Category:
    return Category(
        runs=len(results),
        successes=sum(result.success for result in results),
        passed=sum(result.passed for result in results),
        total=sum(result.total for result in results),
    )


def _lessons(results: Sequence[EvalResult]) -> LessonUse:
    lists = [result.reported("lessons", []) for result in results if result.reported("model_calls")]
    counts = Counter(name for names in lists for name in names)
    return LessonUse(asked=len(lists), given=sum(map(bool, lists)), by_lesson=dict(counts.most_common()))


def _arm(arm: Arm, results: Sequence[EvalResult]) -> ArmSummary:
    whole, reported = _category(results), [result for result in results if result.report]
    graded = [result for result in reported if result.error is None]
    verified = [result for result in graded if result.reported("verdict") == "verified"]
    seconds = sorted(result.reported("seconds", 0) for result in verified)
    candidates = [result.reported("candidates", 0) for result in verified]
    reviews = [
        (review["fit"] >= GOOD_FIT, result.success)
        for result in graded
        if (review := result.reported("review")) and result.reported("verdict") != "question"
    ]
    plausible = [result.plausible for result in results if result.plausible is not None]
    return ArmSummary(
        arm=arm,
        tasks=len({result.task for result in results}),
        trials=max(result.trial for result in results),
        runs=whole.runs,
        successes=whole.successes,
        errors=sum(result.error is not None for result in results),
        success_rate=rate(successes(results, arm.name)),
        plausible=sum(plausible) if plausible else None,
        passed=whole.passed,
        total=whole.total,
        mean_passed=whole.passed / whole.runs,
        mean_total=fmean([result.total for result in results if result.total or not result.error] or [0]),
        mean_rounds=fmean(result.reported("iterations", 0) for result in reported) if reported else None,
        mean_cost=_cost(reported, len(reported)),
        cost_per_success=_cost(reported, whole.successes),
        verdicts=dict(Counter(result.reported("verdict") for result in graded).most_common()),
        verified_correct=sum(result.success for result in verified),
        median_seconds_to_verified=median(seconds) if verified else None,
        p90_seconds_to_verified=seconds[(len(seconds) * 9 - 1) // 10] if verified else None,
        median_candidates_to_verified=median(candidates) if verified else None,
        review=agreement(reviews) if reviews else None,
        categories={
            name: _category([result for result in results if result.category == name])
            for name in sorted({result.category for result in results} - {""})
        },
        lessons=_lessons(results),
    )


def _share_passed(result: EvalResult) -> float:
    return result.passed / result.total if result.total else result.success


def compare(results: Sequence[EvalResult], arm: str, baseline: str) -> ArmComparison:
    def both(measure: Measure) -> tuple[dict[str, list[float]], dict[str, list[float]]]:
        return _measured(results, arm, measure), _measured(results, baseline, measure)

    ours, theirs = both(lambda result: result.success)
    success = paired_rates(ours, theirs)
    gains = [fmean(ours[task]) - fmean(theirs[task]) for task in ours.keys() & theirs.keys()]
    if success.detectable:
        finding = "better" if success.estimate > 0 else "worse"
    else:
        finding = "no detectable difference" if gains else "no task in common"
    return ArmComparison(
        arm=arm,
        baseline=baseline,
        success=success,
        better=sum(gain > 0 for gain in gains),
        worse=sum(gain < 0 for gain in gains),
        share_passed=paired_rates(*both(_share_passed)),
        seconds=paired_means(*both(lambda result: result.reported("seconds"))),
        tokens=paired_means(*both(lambda result: result.reported("tokens"))),
        finding=finding,
    )


def summarise(
    track: str, data: str, arms: Sequence[Arm], results: Sequence[EvalResult], baseline: str | None = None
) -> Summary:
    """Every arm is compared with `baseline`, which is the first unless it is named."""
    ran = {arm.name: arm for arm in arms if any(result.arm == arm.name for result in results)}
    if baseline and baseline not in ran:
        raise InputError(f"The baseline {baseline} has no results. Name one of: {', '.join(ran) or 'none'}.")
    baseline = baseline or next(iter(ran), "")
    return Summary(
        track=track,
        data=data,
        arms=[_arm(arm, [result for result in results if result.arm == name]) for name, arm in ran.items()],
        comparisons=[compare(results, name, baseline) for name in ran if name != baseline],
        errors=[f"{r.task}, {r.arm}, trial {r.trial}: {r.error}" for r in results if r.error is not None],
    )
