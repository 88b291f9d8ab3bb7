from typing import Any

from django.core.cache import cache

from lense.config.field_types import SecretType
from lense.config.registry import Config, Setting
from websearch.providers import http
from websearch.providers.base import ProviderHit, SearchProvider, SearchQuery, get_required_setting, omit_empty_fields

API_URL = "https://api.search.brave.com/res/v1"
KEY = Setting("web.brave_key", SecretType(), "", "Brave API key", "From the Brave Search API dashboard.")

REJECTED_LOCALE_TTL_SECONDS = 3600
_BRAVE_LANGUAGE_CODES = {"ja": "jp", "zh": "zh-hans", "pt": "pt-br", "no": "nb"}


def search_brave(query: SearchQuery, config: Config) -> list[ProviderHit]:
    locale_params = omit_empty_fields(
        search_lang=_BRAVE_LANGUAGE_CODES.get(query.language, query.language), country=query.region
    )
    cache_key = f"brave-rejected-locale:{query.images}:{query.language}:{query.region}"
    if locale_params and cache.get(cache_key):
        locale_params = {}
    response = _send_search_request(query, config, locale_params)
    if locale_params and response.has_error_text("VALIDATION"):  # Brave supports few languages and countries
        cache.set(cache_key, True, REJECTED_LOCALE_TTL_SECONDS)
        raise http.RetryableSearchError("Brave rejected the language or region. Search again.", "misconfigured")
    if response.has_error_text("SUBSCRIPTION_TOKEN_INVALID", "OPTION_NOT_IN_PLAN"):
        raise http.build_invalid_key_error(PROVIDER, KEY)
    data = response.parse_json(KEY)
    if query.images:
        return [_parse_image_hit(row) for row in data["results"]]
    rows = [] if "web" not in data and data["type"] == "search" else data["web"]["results"]
    return [ProviderHit(row.get("title"), row.get("url"), row.get("description"), row.get("page_age")) for row in rows]


def _send_search_request(query: SearchQuery, config: Config, locale_params: dict[str, str]) -> http.ProviderResponse:
    if query.images:
        params = omit_empty_fields(count=query.count, safesearch="off" if query.safe_search == "off" else "strict")
    else:
        params = omit_empty_fields(
            count=min(query.count, 20),
            offset=query.page - 1,
            safesearch=query.safe_search,
            freshness=query.time_range and f"p{query.time_range[0]}",
            text_decorations="false",
        )
    return http.send_request(
        PROVIDER,
        "GET",
        f"{API_URL}/{'images' if query.images else 'web'}/search",
        params={"q": query.text_with_sites, **params, **locale_params},
        headers={"X-Subscription-Token": get_required_setting(config, KEY), "Accept": "application/json"},
    )


def _parse_image_hit(row: dict[str, Any]) -> ProviderHit:
    properties = row.get("properties") or {}
    return ProviderHit(
        row.get("title"),
        row.get("url"),
        image_url=properties.get("url"),
        thumbnail_url=(row.get("thumbnail") or {}).get("src"),
        width=properties.get("width"),
        height=properties.get("height"),
    )


PROVIDER = SearchProvider(
    "brave",
    "Brave",
    search_brave,
    (KEY,),
    price=5,
    requests_per_minute=55,  # the slowest plan allows one a second
    supports_images=True,
    supports_pagination=True,
    is_cacheable=False,
    admin_notice="Brave's terms let only some plans store results. "
    "Lense caches none, but conversations keep their sources.",
)
