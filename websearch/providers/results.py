"""Converts provider hits to results with plain text and only URLs that the network rules allow."""

import html
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from websearch.dates import parse_iso_date
from websearch.errors import RequestRejectedError
from websearch.network import domains
from websearch.network.rules import Rules
from websearch.network.urls import ParsedUrl, parse_url
from websearch.passages.tokenization import strip_invisible_characters
from websearch.providers.base import ProviderHit, SearchQuery, SearchTokenUsage

MAX_TITLE_LENGTH = 200
MAX_SNIPPET_LENGTH = 500

# Only the tags that providers highlight matches with: "vector<int>" in a snippet is text.
_EMPHASIS_TAG = re.compile(r"</?(?:b|strong|em|i|mark|span|br|p)(?:\s[^<>]{0,200})?/?>", re.IGNORECASE)
_TRACKING_PARAMETER = re.compile(r"utm_\w+=|fbclid=|gclid=")


@dataclass(frozen=True)
class SearchResultImage:
    url: str
    thumbnail_url: str
    width: int | None
    height: int | None


@dataclass(frozen=True)
class WebSearchResult:
    title: str
    url: str
    site: str
    snippet: str
    date: str = ""  # YYYY-MM-DD
    image: SearchResultImage | None = None  # in an image search


@dataclass(frozen=True)
class WebSearchResponse:
    outcome: Literal["found", "empty"]
    provider: str
    results: tuple[WebSearchResult, ...]
    message: str = ""  # why results is empty: nothing was found, or everything was filtered out
    tokens: SearchTokenUsage | None = None  # set if the search is a model call


def get_deduplication_key(parsed_url: ParsedUrl) -> tuple[str, ...]:
    """Return a key that ignores the scheme, www., a trailing slash and tracking parameters."""
    parameters = [part for part in parsed_url.query.split("&") if part and not _TRACKING_PARAMETER.match(part)]
    return (parsed_url.authority.removeprefix("www."), parsed_url.path.rstrip("/"), *parameters)


def matches_site_filters(parsed_url: ParsedUrl, sites: Sequence[str], excluded_sites: Sequence[str]) -> bool:
    is_included = not sites or domains.is_host_in_domains(parsed_url.host, sites)
    return is_included and not domains.is_host_in_domains(parsed_url.host, excluded_sites)


def build_search_response(
    hits: Sequence[ProviderHit], *, provider: str, query: SearchQuery, rules: Rules
) -> WebSearchResponse:
    results: dict[object, WebSearchResult] = {}
    for hit in hits:
        parsed_url = _parse_allowed_url(hit.url, rules)
        image = _build_result_image(hit, rules) if query.images else None
        if (
            parsed_url
            and matches_site_filters(parsed_url, query.sites, query.exclude_sites)
            and (image or not query.images)
        ):
            title = _sanitize_text(hit.title, MAX_TITLE_LENGTH) or parsed_url.site
            snippet = _sanitize_text(hit.snippet, MAX_SNIPPET_LENGTH)
            result = WebSearchResult(title, parsed_url.url, parsed_url.site, snippet, parse_iso_date(hit.date), image)
            results.setdefault(image.url if image else get_deduplication_key(parsed_url), result)
        if len(results) == query.count:
            break
    if results:
        return WebSearchResponse("found", provider, tuple(results.values()))
    if not hits:
        return WebSearchResponse("empty", provider, (), "The search found nothing.")
    message = f"The search had results ({len(hits)}), but the domain lists and network rules allow none of them."
    return WebSearchResponse("empty", provider, (), message)


def _parse_allowed_url(url: object, rules: Rules) -> ParsedUrl | None:
    if not isinstance(url, str):
        return None
    try:
        parsed_url = parse_url(f"https:{url}" if url.startswith("//") else url)
        rules.check_url(parsed_url)
    except RequestRejectedError:
        return None
    return parsed_url


def _build_result_image(hit: ProviderHit, rules: Rules) -> SearchResultImage | None:
    if not (image_url := _parse_allowed_url(hit.image_url, rules)):
        return None
    thumbnail = _parse_allowed_url(hit.thumbnail_url, rules) or image_url
    width, height = (
        int(size) if re.fullmatch(r"[1-9]\d{0,5}", str(size)) else None for size in (hit.width, hit.height)
    )
    return SearchResultImage(image_url.url, thumbnail.url, width, height)


def _sanitize_text(text: object, max_length: int) -> str:
    if not isinstance(text, str):
        return ""
    plain_text = " ".join(
        strip_invisible_characters(html.unescape(_EMPHASIS_TAG.sub("", text[: max_length * 10]))).split()
    )
    return plain_text if len(plain_text) <= max_length else f"{plain_text[: max_length - 1]}…"
