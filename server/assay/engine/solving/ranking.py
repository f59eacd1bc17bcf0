"""Which attempt to offer: the best of those that passed, or the closest of those that did not."""

from collections.abc import Sequence

from assay.core.evidence import Attempt


def is_doubted(attempt: Attempt) -> bool:
    return bool(attempt.review and attempt.review.objects)


def best_of(attempts: Sequence[Attempt]) -> Attempt | None:
    """Between equals, the first."""

    def worth(attempt: Attempt) -> tuple[int, ...]:
        evidence = attempt.evidence
        return (
            not attempt.candidate.question,
            evidence.proven,
            attempt.is_pinned,
            attempt.settles,
            not is_doubted(attempt),
            evidence.quality.score if evidence.quality else 0,
        )

    return max((attempt for attempt in attempts if attempt.evidence.passed), key=worth, default=None)


def closest_of(attempts: Sequence[Attempt]) -> Attempt | None:
    def closeness(attempt: Attempt) -> tuple[int, ...]:
        evidence, tested = attempt.evidence, attempt.evidence.tested
        reached_the_tests = bool(tested.run.results)
        # Of two edits that cure no test, what a model meant as a fix says more than a guess of search's.
        says_something = bool(tested.cured) or attempt.candidate.by_model
        return (
            reached_the_tests,
            len(tested.cured) - len(evidence.failing),
            says_something,
            -len(evidence.objections),
        )

    return max((attempt for attempt in attempts if attempt.candidate.texts), key=closeness, default=None)
