"""The order of the search: small edits, then larger ones and pairs, for as long as they could still win."""

import asyncio
import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from assay.proposers.search.catalogue import Catalogue
from assay.proposers.search.families import LEAST_LARGE
from assay.proposers.search.patch import Patch
from assay.proposers.search.plausibility import PassingEdit, costs
from assay.proposers.search.screening import Screened, Screener

MARGIN = 1.2
"""Edits that cost this much more than the best survivor are still tried, as its rivals."""
_BATCH = 1500
_MOST_GRADED, _MOST_HELPERS, _MOST_SECONDS, _MOST_BLIND = 500, 8, 350, 45
_MOST_RETRIED = 16


class Stages:
    def __init__(
        self, screener: Screener, catalogue: Catalogue, merit: float, announce: Callable[[str], None]
    ) -> None:
        """`merit` is how near the original code comes to passing."""
        self._screener, self._catalogue, self._merit, self._announce = screener, catalogue, merit, announce
        self._deadline = 0.0
        self._small: list[Patch] | None = None
        self._larger: list[Patch] | None = None
        self._patience: dict[Patch, int] = {}
        self._survivors: dict[Patch, PassingEdit] = {}
        self.outcomes: dict[Patch, Screened] = {}

    async def small(self) -> list[Patch]:
        if self._small is None:
            self._small = await asyncio.to_thread(self._catalogue.small)
        return self._small

    def discard(self, patch: Patch) -> None:
        self._survivors.pop(patch, None)

    @property
    def _seconds(self) -> float:
        return self._deadline - time.monotonic()

    @property
    def _best(self) -> float:
        return min((survivor.cost for survivor in self._survivors.values()), default=math.inf)

    async def survivors(self, seconds: float) -> dict[Patch, float]:
        """With their costs, cheapest first. After a `discard`, it carries on from where it stopped."""
        self._deadline = time.monotonic() + seconds
        small = await self.small()
        await self._screen([patch for patch in small if patch.cost < LEAST_LARGE])
        await self._retry(10)
        if self._best + MARGIN >= LEAST_LARGE and self._seconds > 0:
            if self._larger is None:
                self._announce("trying larger edits, and pairs")
                larger = [*await self._pairs(small), *await asyncio.to_thread(self._catalogue.large)]
                self._larger = sorted([*small, *larger], key=lambda patch: patch.cost)
            await self._screen(self._larger)
        if not self._survivors:
            await self._retry(100)
        return costs(list(self._survivors.values()))

    async def _screen(self, patches: Sequence[Patch]) -> None:
        while self._seconds > 0:
            limit = self._best + MARGIN
            batch = [patch for patch in patches if patch not in self.outcomes and patch.cost <= limit][
                :_BATCH
            ]
            if not batch or not self._note(await self._screener.screen(batch, self._seconds, MARGIN)):
                return

    def _note(self, outcomes: dict[Patch, Screened]) -> bool:
        self.outcomes |= outcomes
        for patch, outcome in outcomes.items():
            if outcome.kind == "survived":
                with suppress(SyntaxError):  # The project's Python may be newer than ours.
                    if not (survivor := PassingEdit(patch, outcome)).deletes_behaviour:
                        self._survivors[patch] = survivor
        return bool(outcomes)

    async def _retry(self, patience: int) -> None:
        """The right code may well take longer than the wrong code, so the likeliest slow edits get more time."""
        slow = [patch for patch, outcome in self.outcomes.items() if outcome.kind == "slow"]
        slow = sorted((p for p in slow if p.cost < self._best - 0.5), key=lambda patch: patch.cost)[
            :_MOST_RETRIED
        ]
        if slow := [patch for patch in slow if self._patience.get(patch, 1) < patience]:
            self._patience |= dict.fromkeys(slow, patience)
            share = self._seconds if patience > 10 else self._seconds / 4
            self._note(await self._screener.screen(slow, share, MARGIN, patience))

    async def _pairs(self, small: Sequence[Patch]) -> list[Patch]:
        failed = [
            patch for patch in small if patch in self.outcomes and self.outcomes[patch].kind != "survived"
        ]
        ended = [patch for patch in failed if self.outcomes[patch].kind == "rejected"]
        graded = await self._screener.screen(ended[:_MOST_GRADED], self._seconds / 3, MARGIN, grade=True)
        gains = {patch: outcome.merit - self._merit for patch, outcome in graded.items()}
        most = max(gains.values(), default=0.0)
        helpers = [patch for patch, gain in gains.items() if gain > 0.01]
        helpers.sort(key=lambda patch: patch.cost - 2 * gains[patch] / most)
        seconds = sorted([*failed, *self._catalogue.unreached], key=lambda patch: patch.cost)
        # Neither half may help by itself, as when two branches have each other's code.
        blind = failed[:_MOST_BLIND]
        return await asyncio.to_thread(
            lambda: [
                *self._catalogue.pairs(helpers[:_MOST_HELPERS], seconds[:_MOST_SECONDS], blind=False),
                *self._catalogue.pairs(blind, blind, blind=True),
            ]
        )
