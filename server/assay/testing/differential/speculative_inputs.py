"""Inputs that go beyond the types in the tests, or into an object's private fields.

The function may never be meant for them, so they count for less. Such an input has a `guess`, which it shares with
those that put the same value in a like place, and may be `doubtful`.
"""

from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import Any

from assay.testing.differential.differences import WRONG_TYPE, crashed, is_partly_unread, reason_to_skip
from assay.testing.differential.versions import Input, Seen


def guesses(groups: Iterable[dict[str, Any]]) -> list[Input]:
    rows = (
        [{"pickled": pickled, "guess": number, "doubtful": group["doubtful"]} for pickled in group["pickles"]]
        for number, group in enumerate(groups)
    )
    return [given for column in zip_longest(*rows) for given in column if given]


def was_taken(old: Seen) -> bool:
    """A returned function that answers nothing has only put off its crash."""
    return not (reason_to_skip(old) or crashed(old) or is_partly_unread(old))


def drop_refuted(tried: Sequence[tuple[Input, Seen]]) -> list[tuple[Input, Seen]]:
    """Without each guess on which the old code ever failed: its other answers to that one are luck."""
    wrong = {given["guess"] for given, old in tried if "guess" in given and not was_taken(old)}
    return [(given, old) for given, old in tried if given.get("guess") not in wrong]


def is_doubtful(given: Input, new: Seen) -> bool:
    """Whether a difference on it is too little to reject an edit."""
    if "guess" not in given:
        return False
    # Old code often takes a None by chance, as an f-string does.
    refused = "calls" in new and crashed(new) and new["calls"][0]["raises"]["type"] in WRONG_TYPE
    return given["doubtful"] or refused
