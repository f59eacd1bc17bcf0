"""One version of a function, in the sandbox."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from assay.testing.patch_runner import PatchRunner

Input = dict[str, Any]
"""A `pickled` call, `recipes`, or both; the `seconds` that it may take; and perhaps a `patch` to run under."""
Seen = dict[str, Any]
"""What a worker saw on one input, or why it was `skipped`."""

_MOST_DEATHS = 3
_SILENCE = 30.0
_USUAL: dict[str, object] = {
    "shrink": False,
    "hurry": False,
    "shuffle": 0,
    "once": False,
    "patches": [],
    "watch": {},
}


@dataclass
class Version:
    runner: PatchRunner
    unit: Mapping[str, object]
    shared: list[str] = field(default_factory=list[str])
    """The variables outside the function whose changes count."""
    trouble: str | None = None
    """Why the function could not be loaded."""

    async def ask(self, name: str, served: bool = False, **job: object) -> list[dict[str, Any]]:
        """`served` opens the services that the user has allowed, and is only for running tests as they are."""
        # A job that named `tests` could be given the user's real services, which made-up inputs must not reach.
        seconds = max(self.runner.tester.limits.total, _SILENCE)
        silence = max(self.runner.tester.limits.test, _SILENCE)
        events = await self.runner.run_job(
            f"differential.{name}", seconds, silence, served, unit=self.unit, **job
        )
        if not events or events[0]["event"] == "unusable":
            self.trouble = events[0]["message"] if events else "the tests could not be loaded"
        return events

    async def _replay(self, inputs: Sequence[Input], **options: Any) -> list[dict[str, Any]]:
        job: dict[str, Any] = {**_USUAL, "most_slow": len(inputs), **options}
        return await self.ask("replay", inputs=inputs, shared=self.shared, **job)

    async def replay(self, inputs: Sequence[Input], budget: float, **options: object) -> list[Seen]:
        """What this version does with each input, for as many as fit in `budget` seconds of the processor's time.

        An input may end the worker's process. It is then marked as `died`, and a new process goes on with the rest.
        """
        seen: list[Seen] = []
        for _ in range(_MOST_DEATHS if inputs else 0):
            events = await self._replay(inputs[len(seen) :], budget=budget, **options)
            seen += (event["seen"] for event in events if event["event"] == "seen")
            if not events or events[-1]["event"] in ("finished", "unusable") or len(seen) == len(inputs):
                break
            seen.append({"skipped": "died"})
            if len(seen) == len(inputs) or options.get("most_slow") == 1:
                break
        return seen

    async def around(self, given: Input, budget: float) -> list[tuple[Input, Seen]]:
        """What this version does with the input, and then with simpler ones."""
        events = await self._replay([given], budget=budget, shrink=True, hurry=True, most_slow=20)
        inputs = next((event["inputs"] for event in events if event["event"] == "inputs"), [given])
        return list(
            zip(inputs, (event["seen"] for event in events if event["event"] == "seen"), strict=False)
        )
