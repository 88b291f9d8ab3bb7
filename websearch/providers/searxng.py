import re
from typing import Any

from lense.config.registry import Config
from websearch.errors import SearchFailedError
from websearch.options import SEARXNG_URL
from websearch.providers import http
from websearch.providers.base import ProviderHit, SearchProvider, SearchQuery, get_required_setting, omit_empty_fields

# A word that starts with one of these selects engines, a language or a timeout, or redirects to another site.
_QUERY_OPERATOR = re.compile(r"(?<!\S)[!:<]+")
_HEADERS = {"Accept": "application/json, text/html", "Accept-Language": "*"}  # its limiter requires both
_SAFE_SEARCH = {"off": 0, "moderate": 1, "strict": 2}


def search_searxng(query: SearchQuery, config: Config) -> list[ProviderHit]:
    params = omit_empty_fields(
        q=_QUERY_OPERATOR.sub("", query.text_with_sites),
        format="json",
        locale="en",
        categories="images" if query.images else None,
        time_range=query.time_range,
        language=query.language and "-".join(filter(None, (query.language, query.region))),
        safesearch=_SAFE_SEARCH[query.safe_search],
        pageno=query.page,
    )
    url = get_required_setting(config, SEARXNG_URL).removesuffix("/search") + "/search"
    response = http.send_request(PROVIDER, "GET", url, params=params, headers=_HEADERS)
    _check_response(response)
    data = response.parse_json()
    if not data["results"] and data.get("unresponsive_engines"):
        raise _build_engine_error(str(data["unresponsive_engines"]).lower())
    return [_parse_hit(row) for row in data["results"]]


def _parse_hit(row: dict[str, Any]) -> ProviderHit:
    size = re.findall(r"\d+", str(row.get("resolution")))
    return ProviderHit(
        row.get("title"),
        row.get("url"),
        row.get("content"),
        row.get("publishedDate"),
        row.get("img_src") if row.get("template") == "images.html" else "",
        row.get("thumbnail_src"),
        *(size if len(size) == 2 else ()),
    )


def _check_response(response: http.ProviderResponse) -> None:
    if response.status == 403:
        fix = "An admin can add json to search.formats in its settings.yml."
        raise SearchFailedError(f"SearXNG does not allow JSON responses. {fix}", "misconfigured")
    if response.status == 429:
        fix = "Set server.limiter: false in its settings.yml, or add Lense to pass_ip in its limiter.toml."
        raise SearchFailedError(f"SearXNG's rate limiter rejected the request. {fix}", "rate_limited")
    if response.status == 404 or (response.status == 200 and not response.body.lstrip().startswith(b"{")):
        message = "What answers at web.searxng_url is not SearXNG. An admin can set it to SearXNG's front page."
        raise SearchFailedError(message, "misconfigured")


def _build_engine_error(reasons: str) -> SearchFailedError:
    if "captcha" in reasons or "access denied" in reasons:
        description, outcome = "are blocking it", "blocked"
    elif "too many requests" in reasons:
        description, outcome = "are getting too many searches", "rate_limited"
    else:
        description, outcome = "did not answer", "unavailable"
    fix = "Try again later; an admin can enable others under engines in its settings.yml."
    return SearchFailedError(f"The engines behind SearXNG {description}. {fix}", outcome)


PROVIDER = SearchProvider(
    "searxng", "SearXNG", search_searxng, (SEARXNG_URL,), supports_images=True, supports_pagination=True
)
