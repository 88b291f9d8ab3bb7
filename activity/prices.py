"""Estimated prices of searches and model calls: the admin's override, else the list price, else zero."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from django.db import connection

from activity.currency import convert_to_micros

if TYPE_CHECKING:
    from lense.config.registry import Config
    from lense.llm.model_registry import LanguageModel

# US dollars for 1,000 searches.
PROVIDER_SIDE_SEARCH_PRICES: dict[str, float] = {"openai": 10, "anthropic": 10, "gemini": 14}  # run inside a model call
SEARCH_LIST_PRICES = dict(PROVIDER_SIDE_SEARCH_PRICES)  # search providers add their own
SEARCH_MODELS: dict[str, Callable[[Config], str]] = {}  # by provider: returns the model that its searches bill
_VENDOR_IDS = {"gemini": "google"}  # where genai-prices has another name


@dataclass(frozen=True)
class TokenPrice:
    """US dollars per million tokens, which equals micros per token."""

    input: float = 0
    output: float = 0

    def compute_cost(self, input_tokens: int, output_tokens: int) -> int:
        return math.ceil(round(input_tokens * self.input + output_tokens * self.output, 6))


def register_search_price(provider: str, usd_per_1000: float) -> None:
    SEARCH_LIST_PRICES[provider] = usd_per_1000


def get_search_cost(provider: str) -> int:
    """Return the cost of one search, in micros."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT per_thousand FROM activity_searchprice WHERE name = %s", [provider])
        (per_thousand,) = cursor.fetchone() or (SEARCH_LIST_PRICES.get(provider, 0),)
    return convert_to_micros(per_thousand / 1000)


@cache
def get_vendor_list_price(provider: str, name: str) -> TokenPrice:
    from genai_prices import Usage, calc_price

    usage = Usage(input_tokens=1000, output_tokens=1000)  # below the higher price tiers for long prompts
    try:
        price = calc_price(usage, name, provider_id=_VENDOR_IDS.get(provider, provider))
    except LookupError:
        return TokenPrice()
    return TokenPrice(float(price.input_price * 1000), float(price.output_price * 1000))


def get_list_price(model: LanguageModel) -> TokenPrice:
    """List prices apply only at the vendor's endpoint: a local model may have the same name."""
    return get_vendor_list_price(model.provider, model.name) if model.is_vendor_endpoint else TokenPrice()


def _get_price_override(name: str) -> TokenPrice | None:
    with connection.cursor() as cursor:
        cursor.execute("SELECT input_per_million, output_per_million FROM activity_modelprice WHERE name = %s", [name])
        row = cursor.fetchone()
    return TokenPrice(*map(float, row)) if row else None


def get_token_price(model: LanguageModel) -> TokenPrice:
    return _get_price_override(model.name) or get_list_price(model)


def get_vendor_token_price(provider: str, name: str) -> TokenPrice:
    """Return the price of the model `name` at its vendor's endpoint."""
    return _get_price_override(name) or get_vendor_list_price(provider, name)
