"""What a call costs."""

import re

from assay.core.settings import Settings
from assay.proposers.models.choice import ModelChoice

# US dollars for a million tokens read and written, with no discount for cached input.
_OPENAI_PRICES = {
    "gpt-4.1": (2.0, 8.0),
    "gpt-4.1-mini": (0.4, 1.6),
    "gpt-4o": (2.5, 10.0),
    "gpt-4o-mini": (0.15, 0.6),
    "gpt-5": (1.25, 10.0),
    "gpt-5-mini": (0.25, 2.0),
    "gpt-5-nano": (0.05, 0.4),
    "gpt-5.1": (1.25, 10.0),
    "gpt-5.2": (1.75, 14.0),
    "gpt-5.4-mini": (0.75, 4.5),
    "gpt-5.4-nano": (0.2, 1.25),
}


def cost_of(choice: ModelChoice, settings: Settings, input_tokens: int, output_tokens: int) -> float | None:
    """In US dollars; None if the price is not known."""
    undated = re.sub(r"-\d{4}-\d\d-\d\d$", "", choice.name)
    listed = _OPENAI_PRICES.get(undated, (None, None)) if choice.paid else (0.0, 0.0)
    reading = listed[0] if settings.input_price is None else settings.input_price
    writing = listed[1] if settings.output_price is None else settings.output_price
    if reading is None or writing is None:
        return None
    return (input_tokens * reading + output_tokens * writing) / 1e6
