"""For mutants that no test caught, finding inputs that tell each from the real code."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from assay.core.results import TestResult
from assay.syntax.mutants import Mutant
from assay.testing.differential.comparer import Comparer
from assay.testing.differential.differences import (
    Difference,
    crashed,
    is_partly_unread,
    reason_to_skip,
    was_not_followed,
)
from assay.testing.differential.formatting import size
from assay.testing.differential.inputs import EDGES, SLOWER, TYPICAL
from assay.testing.differential.versions import Input, Seen
from assay.testing.patch_runner import PatchRunner

_SECONDS, _SHORTEST = 0.5, 0.02
_FIRST_INPUTS, _MOST_KEPT = 30, 12
_FEWEST_INPUTS = 10
"""If the real code accepts fewer inputs than this, agreeing on them all does not make a mutant equivalent."""


@dataclass(frozen=True)
class Witness:
    """An input on which a mutant differs from the real code."""

    call: str
    given: Input
    real: Seen
    mutated: Seen
    difference: Difference


@dataclass
class Separation:
    witnesses: list[Witness] = field(default_factory=list[Witness])
    """The simplest first."""
    agreed: list[Seen] = field(default_factory=list[Seen])
    """What both did, on the inputs that ran the mutant's lines."""
    equivalent: bool = False
    """A seeded mutant agreed on every input, and there were enough to mean something."""


def _reaches(seen: Seen, mutant: Mutant) -> bool:
    return any(line in mutant.lines for _, line in seen["ran"])


async def _compare(
    comparer: Comparer, found: dict[Mutant, Separation], real: Sequence[tuple[Input, Seen]]
) -> set[Mutant]:
    """Run the mutants that have no witness yet on the inputs in `real`, and add what they did to `found`.

    Returns the mutants for which some input had no clear result.
    """
    mutants = [
        m for m, known in found.items() if not known.witnesses and any(_reaches(s, m) for _, s in real)
    ]
    real = [(given, seen) for given, seen in real if any(_reaches(seen, mutant) for mutant in mutants)]
    inputs = [{**given, "seconds": _SHORTEST + SLOWER * seen["seconds"]} for given, seen in real]
    # The real code runs again, last: the clock, or what earlier calls left, may be to blame for a difference.
    rows = await comparer.run_patches(
        [*(mutant.patch for mutant in mutants), {}], inputs, _SECONDS * (2 + len(mutants))
    )
    unclear: set[Mutant] = set()
    for (given, seen), (*answers, again) in zip(real, (row.seen for row in rows), strict=True):
        steady = comparer.repeats(seen, again)
        for mutant, answer in zip(mutants, answers, strict=True):
            if not _reaches(seen, mutant):
                continue
            if not steady or was_not_followed(answer):
                unclear.add(mutant)
            elif difference := comparer.difference(seen, answer):
                found[mutant].witnesses.append(
                    Witness(comparer.format_call(seen), given, seen, answer, difference)
                )
            elif not is_partly_unread(seen):
                found[mutant].agreed.append(seen)
    return unclear


async def separate(
    runner: PatchRunner, mutants: Sequence[Mutant], tests: Sequence[TestResult]
) -> dict[Mutant, Separation]:
    """The mutants are of one function, which `tests` run. Inputs like the tests' are tried before edge cases."""
    comparer, found = (
        Comparer.for_patches(runner, mutants[0].site),
        {mutant: Separation() for mutant in mutants},
    )
    tried, taken, unclear = set[str](), 0, set[Mutant]()
    for profile in (TYPICAL, EDGES):
        if all(known.witnesses for known in found.values()):
            break
        gathered = await comparer.gather(tests, profile)
        inputs = [given for given in (*gathered.tested, *gathered.made_up) if str(given) not in tried]
        tried.update(map(str, inputs))
        rows = await comparer.run_patches([{}], inputs, _SECONDS, trace=True)
        # An input that crashes the real code is not what the function is for.
        real = [
            (r.given, r.seen[0]) for r in rows if not reason_to_skip(r.seen[0]) and not crashed(r.seen[0])
        ]
        real.sort(key=lambda pair: size(pair[1]))
        taken += len(real)
        for some in (real[:_FIRST_INPUTS], real[_FIRST_INPUTS:]):
            unclear |= await _compare(comparer, found, some)
    for mutant, known in found.items():
        known.witnesses = sorted(known.witnesses, key=lambda one: "skipped" in one.mutated)[:_MOST_KEPT]
        enough = taken >= _FEWEST_INPUTS and bool(known.agreed)
        # Most bugs that people fix hide from made-up inputs, so the old code is never excused by agreeing on them.
        is_excused = mutant.kind == "seeded" and mutant not in unclear
        known.equivalent = is_excused and enough and not known.witnesses
    return found
