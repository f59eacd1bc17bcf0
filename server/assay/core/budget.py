"""What a run has spent, against what it may."""

import time

from assay.core.events import ModelCalled
from assay.core.report import Report
from assay.core.settings import Settings

_CACHED_SHARE = 0.1
"""Of a token's price, for one that the provider had in its cache. The token budget counts it likewise."""


class Budget:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._start = time.monotonic()
        self.rounds = 0
        """The candidates that a model gave, repeats included."""
        self.model_calls = 0
        self.tokens = 0
        self._cached = 0
        self.cost: float | None = 0.0
        self._priced = 0.0
        """The cost of the calls that have one, which the editor's model does not."""

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._start

    @property
    def seconds_left(self) -> float:
        return self._settings.time_budget - self.seconds

    def resume(self, report: Report) -> None:
        self._start -= report.seconds
        self.model_calls, self.tokens, self.cost = report.model_calls, report.tokens, report.cost
        self._priced = report.cost or 0.0

    def charge(self, call: ModelCalled) -> None:
        self.model_calls += 1
        self.tokens += call.input_tokens + call.output_tokens
        self._cached += call.cached_tokens
        self.cost = None if self.cost is None or call.cost is None else self.cost + call.cost
        self._priced += call.cost or 0.0

    def exhausted(self) -> str | None:
        """The budget that has run out, in words."""
        settings = self._settings
        if self.seconds_left <= 0:
            return f"the time budget of {settings.time_budget:g} s ran out"
        if self.tokens - self._cached * (1 - _CACHED_SHARE) >= settings.token_budget:
            return f"the budget of {settings.token_budget} tokens ran out"
        if self._priced >= settings.cost_budget:
            return f"the budget of ${settings.cost_budget:g} ran out"
        return None
