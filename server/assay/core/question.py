"""Questions to the user, and their answers."""

from dataclasses import dataclass

from assay.core.results import TestId


@dataclass(frozen=True)
class Choice:
    says: str
    set_aside: tuple[TestId, ...] = ()
    """The tests that it goes against."""

    def __str__(self) -> str:
        tests = f", so set aside `{'`, `'.join(self.set_aside)}`" if self.set_aside else ""
        return self.says + tests


LEAVE = Choice("Change nothing")
"""Any question may offer it."""

Answers = tuple[Choice, ...]
"""To the questions of one request, oldest first."""


def spell(answers: Answers) -> str:
    return "; and then: ".join(map(str, answers))


def set_aside(answers: Answers) -> frozenset[TestId]:
    return frozenset(test for choice in answers for test in choice.set_aside)


@dataclass(frozen=True)
class Question:
    """Different behaviours pass the checks, and only the user can say which is meant."""

    text: str
    choices: tuple[Choice, ...]
    """The behaviour of the candidate that carries the question comes first."""
    earlier: Answers = ()
    """A request holds one answer, so each choice repeats those that will be needed again."""

    @property
    def offers(self) -> dict[str, Answers]:
        """What the user may answer, and what each answer means."""
        return {spell((*self.earlier, choice)): (*self.earlier, choice) for choice in self.choices}
