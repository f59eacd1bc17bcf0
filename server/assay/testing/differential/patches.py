"""The cheap comparison: patches of one snapshot, swapped in turn into one process and called once an input."""

from collections.abc import Sequence
from dataclasses import dataclass

from assay.core.results import TestResult
from assay.execution.suite import Watched, wire_watch
from assay.syntax.site import Site
from assay.testing.differential.differences import Rules
from assay.testing.differential.formatting import format_call
from assay.testing.differential.inputs import Inputs, Profile, gather_inputs
from assay.testing.differential.subjects import describe_subject
from assay.testing.differential.versions import Input, Seen, Version
from assay.testing.patch_runner import Patch, PatchRunner

_SHUFFLES, _SHUFFLING_SECONDS = 8, 2.0


@dataclass(frozen=True)
class Row:
    given: Input
    seen: list[Seen]
    """Under each patch."""


class PatchComparer:
    def __init__(self, runner: PatchRunner, site: Site) -> None:
        """`site` is the function to call. The patches may be to any of the runner's sites."""
        self.subject = subject = describe_subject(site, site)
        self._version = Version(runner, subject.old)
        # Tests compare with `==`, to which 2 and 2.0 are the same.
        self.rules = Rules(True, subject.keys, subject.cleans_up)

    async def gather(
        self,
        tests: Sequence[TestResult],
        profile: Profile,
        patch: Patch | None = None,
        examples: Sequence[str] = (),
    ) -> Inputs:
        return await gather_inputs(self._version, self.subject, tests, profile, patch, examples)

    async def run(
        self, patches: Sequence[Patch], inputs: Sequence[Input], seconds: float, trace: bool = False
    ) -> list[Row]:
        """What does not fit in `seconds` of the processor's time is `skipped` as unreached."""
        seen = await self._version.replay(
            [{**given, "patch": index} for index in range(len(patches)) for given in inputs],
            seconds,
            patches=[*map(self._version.runner.encode, patches)],
            watch=wire_watch({self.subject.path: Watched()} if trace else {}),
            once=True,
            hurry=True,
        )
        seen += [{"skipped": "unreached"}] * (len(patches) * len(inputs) - len(seen))
        return [Row(given, seen[index :: len(inputs)]) for index, given in enumerate(inputs)]

    async def follow_set_order(self, runs: Sequence[tuple[Input, Seen]]) -> list[bool]:
        """Whether each result depends on the order in which sets are walked, which another process need not repeat."""
        again = await self._version.shuffled([given for given, _ in runs], _SHUFFLES, _SHUFFLING_SECONDS)
        return [
            any("skipped" in other or self.rules.difference(seen, other) for other in again[n :: len(runs)])
            for n, (_, seen) in enumerate(runs)
        ]

    def format_call(self, seen: Seen) -> str:
        return format_call(self.subject.old, seen)
