"""What a call costs, by the prices that ship with genai-prices. Nothing is fetched."""

from contextlib import suppress

from assay.core.settings import Settings
from assay.proposers.models.choice import ModelChoice
from assay.proposers.models.exchange import TokenUsage

HIGH_PRICES = 15.0, 75.0
"""US dollars for a million tokens read and written. With these, `cost_budget` holds for an unlisted model too."""


def _find_listed(choice: ModelChoice, usage: TokenUsage) -> tuple[float, float] | None:
    """The cost of reading and of writing."""
    import genai_prices

    tokens = genai_prices.Usage(
        input_tokens=usage.read, cache_read_tokens=usage.cached, output_tokens=usage.written
    )
    # A gateway that is not listed is taken to charge what the model's maker does.
    for url in (choice.address, None):
        for name in filter(None, (usage.model, choice.name)):
            with suppress(LookupError):
                price = genai_prices.calc_price(tokens, name, provider_api_url=url)
                # Some entries name a model and give no price.
                if price.total_price or name.endswith(":free"):
                    return float(price.total_price - price.output_price), float(price.output_price)
    return None


def compute_cost(choice: ModelChoice, settings: Settings, usage: TokenUsage) -> tuple[float, bool]:
    """In US dollars, and whether it is known. The user's prices come first, and then the server's own bill."""
    given = settings.input_price, settings.output_price
    if usage.billed is not None and given == (None, None):
        return max(usage.billed, 0), True
    wanted = choice.paid and None in given and usage.read + usage.written
    listed = _find_listed(choice, usage) if wanted else (0.0, 0.0)
    tokens = usage.read, usage.written
    costs = listed or [count * price / 1e6 for count, price in zip(tokens, HIGH_PRICES, strict=True)]
    parts = zip(tokens, given, costs, strict=True)
    return sum(cost if price is None else count * price / 1e6 for count, price, cost in parts), bool(listed)
