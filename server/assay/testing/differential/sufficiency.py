"""Whether the inputs on which two versions agreed are enough to count as proof. These rules run nothing."""

from collections import Counter
from collections.abc import Sequence

from assay.core.wording import counted
from assay.testing.differential.differences import crashed
from assay.testing.differential.inputs import GatheredInputs
from assay.testing.differential.versions import Input, Seen

_REASONS = {
    "slow": "the old code takes too long",
    "died": "the old code takes too long or ends the process",
    "broken": "the old code runs out of stack or reads an unset variable",
    "large": "the values are too large",
    "unreadable": "the result cannot be inspected",
    "unbuilt": "the arguments could not be built",
    "malformed": "a record lacks a key that the old code counts on",
    "unsteady": "the old code gives another answer each time",
    "unmatched": "the new code is called with other arguments, or less often",
    "unreached": "time ran out",
}
_NOT_ITS_PURPOSE = ("slow", "died", "broken", "unbuilt", "malformed")
"""An input that was skipped for one of these reasons is most likely not what the function is for."""


def why(reason: str) -> str:
    """A reason for skipping an input, in words. One that is not listed is an act, such as "uses the network"."""
    return _REASONS.get(reason, f"the code {reason}")


def note_on_skipped(name: str, skipped: Counter[str]) -> str | None:
    if not skipped:
        return None
    reasons = "; ".join(f"{why(reason)} ({count})" for reason, count in skipped.most_common())
    return f"{counted(skipped.total(), 'input')} of {name} could not be compared: {reasons}."


def why_too_little(
    inputs: GatheredInputs, agreed: Sequence[tuple[Input, Seen]], skipped: Counter[str]
) -> str | None:
    """None if the agreements are enough. `skipped` counts the inputs that could not be compared, by reason."""
    if not agreed and not skipped:
        return inputs.shortage
    if not inputs.complete:
        return "the search for inputs was cut short"
    sound = [given for given, old in agreed if not crashed(old)]
    missed = Counter({reason: count for reason, count in skipped.items() if reason not in _NOT_ITS_PURPOSE})
    if missed.total() > len(sound):
        return f"on {'most inputs' if sound else 'every input'}, {why(missed.most_common()[0][0])}"
    # Early returns on odd inputs say little, so if the tests call the function, one of their calls must have agreed.
    if sound and (not inputs.tested or any(given in inputs.tested for given in sound)):
        return None
    if crash := next((old["calls"][0]["raises"] for _, old in agreed if crashed(old)), None):
        return f"away from its tests it only raises {crash['type']}: {crash['message'][:120]}"
    return f"on the tests' own inputs, {why(skipped.most_common()[0][0] if skipped else 'unreached')}"
