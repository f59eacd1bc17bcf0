"""Inputs for a function: what its tests pass, variations of that, and values of its parameters' types.

Some inputs go beyond the types in the tests, or into an object's private fields, such as None in a list that the tests
fill with numbers. The function may never be meant for those, so they count for less. Such an input has a `guess`, a
number that it shares with the inputs which put the same value in a like place, and it may be marked `doubtful`.
"""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from itertools import cycle, zip_longest
from typing import Any

from assay.core.results import TestResult
from assay.testing.differential.differences import WRONG_TYPE, crashed, is_partly_unread, reason_to_skip
from assay.testing.differential.subjects import ComparedFunction
from assay.testing.differential.versions import Input, Seen, Version
from assay.testing.patch_runner import Patch

ENDLESS, SLOWER = 1.0, 20
"""Code does not finish if it takes so many seconds, and so many times as long as it is known to."""
_TEST_SECONDS, _MOST_TESTS = 1.0, 40


@dataclass(frozen=True)
class InputProfile:
    edges: int
    """Inputs that differ from a test's in one place."""
    combined: int
    """Inputs that differ in several places."""
    seconds: float
    """The processor's time that one made-up input may take."""
    typical: bool = False
    """Values stay within the ranges that the tests use."""
    speculative: bool = False
    """Inputs are also guessed, and made from type hints though there are tests to go by."""


THOROUGH = InputProfile(350, 200, 0.025, speculative=True)
TYPICAL = InputProfile(50, 50, 0.005, typical=True)
EDGES = InputProfile(160, 80, 0.005)


@dataclass(frozen=True)
class GatheredInputs:
    tested: list[Input] = field(default_factory=list[Input])
    made_up: list[Input] = field(default_factory=list[Input])
    slowest: float = 0.0
    """The seconds of the slowest test that was followed."""
    complete: bool = False
    """Whether the search for them ran to its end."""
    shortage: str | None = None
    """Why there are none, if there are none."""


def _quickest(tests: Sequence[TestResult]) -> list[TestResult]:
    """The quickest tests that fit in a second, and at least one, in the order given."""
    ranked, spent = sorted(tests, key=lambda test: test.seconds), 0.0
    quick = [test for test in ranked if (spent := spent + test.seconds) <= _TEST_SECONDS][:_MOST_TESTS]
    chosen = {test.id for test in quick or ranked[:1]}
    return [test for test in tests if test.id in chosen]


async def gather_inputs(
    version: Version,
    subject: ComparedFunction,
    tests: Sequence[TestResult],
    profile: InputProfile,
    patch: Patch | None = None,
    examples: Sequence[str] = (),
) -> GatheredInputs:
    """`tests` run the function, and are followed with `patch` in place. `examples` are calls, as source."""
    tests = _quickest(tests)
    slowest = max((test.seconds for test in tests), default=0.0)
    patience = min(version.runner.tester.limits.test, ENDLESS + SLOWER * slowest)
    events = await version.ask(
        "gather",
        covering=[test.id for test in tests],
        examples=examples,
        timeout=patience,
        constants=subject.constants,
        profile=asdict(profile),
        patch=version.runner.encode(patch or {}),
    )
    said: dict[str, dict[str, Any]] = {event["event"]: event for event in events}
    seeds, edges, combined = (
        [{"pickled": pickled} for pickled in said.get(kind, {}).get("pickles", ())]
        for kind in ("seeds", "edges", "combined")
    )
    version.shared = said.get("hints", {}).get("shared", [])
    shapes: dict[str, Any] = said.get("hints", {}).get("shapes", {})
    by_hints = profile.speculative or not (seeds or profile.typical)
    hinted = await _from_hints(subject, shapes, seeds) if by_hints else []
    guessed = _guesses(said.get("guesses", {}).get("groups", ()))
    # The kinds take turns, so that each is tried before time runs out. Edge cases get two turns in five.
    rows = zip_longest(edges[::2], edges[1::2], hinted, combined, guessed)
    fresh = {str(given): given for row in rows for given in row if given and given not in seeds}
    unkept = said.get("seeds", {}).get("trouble")
    cause = f"the tests' arguments cannot be copied ({unkept})" if unkept else "no test was seen to call it"
    return GatheredInputs(
        [{**given, "seconds": patience} for given in seeds],
        [{**given, "seconds": profile.seconds + min(slowest, 0.5)} for given in fresh.values()],
        slowest,
        "finished" in said,
        f"{cause}, and its type hints do not say how to make arguments",
    )


async def _from_hints(subject: ComparedFunction, shapes: dict[str, Any], seeds: list[Input]) -> list[Input]:
    """Parameters without a usable hint keep what a test gave them."""
    needed = subject.needed
    if not shapes or not (seeds or needed <= shapes.keys()):
        return []

    def generate() -> list[dict[str, Any]]:
        from assay.testing.differential.recipes import recipes_for  # Hypothesis is slow to load.

        return recipes_for(shapes, needed, subject.constants)

    bases: list[Input] = seeds if seeds and not needed <= shapes.keys() else [{}]
    found = await asyncio.to_thread(generate)
    inputs = [{**base, "recipes": recipes} for recipes, base in zip(found, cycle(bases))]
    if seeds and subject.old["binding"] == "instance":
        # An object that a test has used is more telling than a new one.
        first = subject.old["parameters"][0][0]
        rest = ({name: recipe for name, recipe in each.items() if name != first} for each in found[::2])
        inputs[::2] = [{**base, "recipes": recipes} for recipes, base in zip(rest, cycle(seeds))]
    return inputs


def _guesses(groups: Iterable[dict[str, Any]]) -> list[Input]:
    """The first input of each group, then the second of each, and so on."""
    rows = (
        [{"pickled": pickled, "guess": number, "doubtful": group["doubtful"]} for pickled in group["pickles"]]
        for number, group in enumerate(groups)
    )
    return [given for column in zip_longest(*rows) for given in column if given]


def was_taken(old: Seen) -> bool:
    """Whether the old code accepted a guess. A result that cannot be inspected may only have put off its crash."""
    return not (reason_to_skip(old) or crashed(old) or is_partly_unread(old))


def drop_refuted(tried: Sequence[tuple[Input, Seen]]) -> list[tuple[Input, Seen]]:
    """If the old code ever failed on a guess, that value is not meant for it, so drop every input with that guess."""
    wrong = {given["guess"] for given, old in tried if "guess" in given and not was_taken(old)}
    return [(given, old) for given, old in tried if given.get("guess") not in wrong]


def is_doubtful(given: Input, new: Seen) -> bool:
    """Whether a difference on this input is too little to reject an edit."""
    if "guess" not in given:
        return False
    # Old code often takes a None by chance, as an f-string does.
    refused = "calls" in new and crashed(new) and new["calls"][0]["raises"]["type"] in WRONG_TYPE
    return given["doubtful"] or refused
