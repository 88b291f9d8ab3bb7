from lense.config.registry import Config
from websearch.providers.base import ProviderHit, SearchProvider, SearchQuery

BASE_URL = "https://duckduckgo.com"
TEXT_SEARCH_URL = "https://html.duckduckgo.com/html/"


def search_duckduckgo(query: SearchQuery, config: Config) -> list[ProviderHit]:
    from websearch.providers.duckduckgo_engines import DuckDuckGoClient

    return DuckDuckGoClient(PROVIDER, BASE_URL, TEXT_SEARCH_URL).run_search(query)


PROVIDER = SearchProvider(
    "duckduckgo",
    "DuckDuckGo",
    search_duckduckgo,
    requests_per_minute=60,
    cooldown_minutes=15,
    supports_images=True,
    supports_pagination=True,
    admin_notice="DuckDuckGo needs no key, but has no official API and may ask a busy server for a human check.",
)
