"""How each round asks. The order for small models is the one that did best with SmolLM2-1.7B."""

from dataclasses import dataclass
from typing import Literal

from assay.core.evidence import Attempt


@dataclass(frozen=True)
class Approach:
    name: str
    body: Literal["original", "last", "hidden"]
    """The code that the model is shown: the user's, its own last attempt, or only the docstring."""
    failures: Literal["baseline", "last", "hidden"]
    """What it is told: how the user's code fails, also why the last attempt was rejected, or nothing."""
    temperature: float


FIRST = Approach("first attempt", "original", "baseline", 0.0)
TAKE_OVER = Approach("taken over", "original", "last", 0.0)
SAMPLE = Approach("fresh sample", "original", "baseline", 0.8)
POLISH = Approach("revised for quality", "last", "hidden", 0.2)
ONE_LINE = Approach("changed the most doubtful line", "hidden", "hidden", 0.0)
_REVISE = Approach("revised after feedback", "last", "last", 0.2)
_RESTART = Approach("started again after feedback", "original", "last", 0.8)
_REWRITE = Approach("rewritten after feedback", "hidden", "last", 0.6)
_FROM_DOCSTRING = Approach("rewritten from the docstring", "hidden", "hidden", 0.0)
_RESAMPLE = Approach("fresh sample from the docstring", "hidden", "hidden", 0.9)


def after_feedback(last: Attempt, specified: bool) -> Approach:
    """Revise while that leads somewhere. `specified`: the function can be written anew from its docstring."""
    if last.candidate.defect:
        return _RESTART
    if last.repeat:
        return _REWRITE if specified and last.candidate.approach != _REWRITE.name else _RESTART
    return _REVISE


def for_small_model(fixing: bool, specified: bool) -> list[Approach]:
    """What to try in turn after the first attempt. Shown its own wrong code, a small model copies it."""
    if not fixing:
        return [_REWRITE, _RESAMPLE, _REWRITE, _RESAMPLE]
    if specified:
        return [ONE_LINE, _FROM_DOCSTRING, ONE_LINE, _REWRITE, _RESAMPLE, _RESAMPLE]
    return [ONE_LINE, _RESTART, ONE_LINE, SAMPLE, SAMPLE, SAMPLE]
