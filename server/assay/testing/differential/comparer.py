"""Holding other versions of a function against a reference version.

Refine (`fuzz.py`), strength (`separation.py`) and repair search all compare in the same way. They gather inputs from
the reference, run every version on them, and ask `tolerances` what differs. Only the running varies: refine imports
the new text in a worker of its own, and the others swap each patch into the reference's worker, which is far cheaper.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import cycle

from assay.core.results import TestResult
from assay.execution.suite import Watched, wire_watch
from assay.syntax.site import Site
from assay.testing.differential.differences import Difference, Tolerances, scale_of
from assay.testing.differential.formatting import format_call
from assay.testing.differential.inputs import GatheredInputs, InputProfile, gather_inputs
from assay.testing.differential.key_order import loose_places
from assay.testing.differential.subjects import ComparedFunction, describe_subject
from assay.testing.differential.versions import Input, Seen, Version
from assay.testing.patch_runner import Patch, PatchRunner

_SHUFFLES, _SHUFFLING_SECONDS = 8, 2.0


@dataclass(frozen=True)
class UnderPatches:
    given: Input
    seen: list[Seen]
    """What the function did with that input under each patch, in the patches' order."""


class Comparer:
    def __init__(self, runner: PatchRunner, subject: ComparedFunction) -> None:
        """`runner` runs the snapshot that has the reference version."""
        self.subject = subject
        self.reference = Version(runner, subject.old)
        self.tolerances = Tolerances(subject.returns_floats, subject.keys, subject.cleans_up)

    @classmethod
    def for_patches(cls, runner: PatchRunner, site: Site) -> "Comparer":
        """`site` is the function to call. The patches may be to any of the runner's sites."""
        # Patches are told apart as tests would tell them, and to `==`, 2 and 2.0 are the same.
        return cls(runner, replace(describe_subject(site, site), returns_floats=True))

    async def gather(
        self,
        tests: Sequence[TestResult],
        profile: InputProfile,
        patch: Patch | None = None,
        examples: Sequence[str] = (),
    ) -> GatheredInputs:
        return await gather_inputs(self.reference, self.subject, tests, profile, patch, examples)

    async def run_patches(
        self, patches: Sequence[Patch], inputs: Sequence[Input], seconds: float, trace: bool = False
    ) -> list[UnderPatches]:
        """An empty patch gives the reference. What does not fit in `seconds` of the processor's time is `skipped`."""
        seen = await self.reference.replay(
            [{**given, "patch": index} for index in range(len(patches)) for given in inputs],
            seconds,
            patches=[*map(self.reference.runner.encode, patches)],
            watch=wire_watch({self.subject.path: Watched()} if trace else {}),
            once=True,
            hurry=True,
        )
        seen += [{"skipped": "unreached"}] * (len(patches) * len(inputs) - len(seen))
        return [UnderPatches(given, seen[index :: len(inputs)]) for index, given in enumerate(inputs)]

    def difference(self, old: Seen, new: Seen) -> Difference | None:
        return self.tolerances.difference(old, new)

    def repeats(self, first: Seen, second: Seen) -> bool:
        """Whether a second run of the reference did as the first did. If not, no difference from it counts."""
        return "skipped" not in second and not self.difference(first, second)

    def format_call(self, seen: Seen) -> str:
        return format_call(self.subject.old, seen)

    def learn_scale(self, tested: Iterable[Seen], tried: Iterable[Seen]) -> None:
        """Learn how small the reference's floats are, and so what counts as a rounding error near zero."""
        self.tolerances = replace(self.tolerances, scale=scale_of(tested, tried))

    async def follow_set_order(self, runs: Sequence[tuple[Input, Seen]]) -> list[bool]:
        """Whether each result depends on the order in which sets are walked, which another process need not repeat."""
        shuffled = await self._shuffled(runs, _SHUFFLING_SECONDS)
        return [
            not all(self.repeats(plain, again) for plain, again in shuffled[index :: len(runs)])
            for index in range(len(runs))
        ]

    async def learn_set_order(self, runs: Sequence[tuple[Input, Seen]], seconds: float) -> bool:
        """Ignore the order of each dict that these runs show to take its order from a set. False if none is new."""
        found = loose_places(await self._shuffled(runs, seconds)) - self.tolerances.loose
        self.tolerances = replace(self.tolerances, loose=self.tolerances.loose | found)
        return bool(found)

    async def _shuffled(self, runs: Sequence[tuple[Input, Seen]], seconds: float) -> list[tuple[Seen, Seen]]:
        """Repeat the runs several times over, walking each set in a new order. Gives each repeat after its original."""
        inputs = [given for given, _ in runs]
        again = await self.reference.replay(inputs * _SHUFFLES, seconds, shuffle=len(inputs))
        return list(zip(cycle(seen for _, seen in runs), again))
