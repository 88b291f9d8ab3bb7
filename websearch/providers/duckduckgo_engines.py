"""DuckDuckGo through the engines of `ddgs`.

`DDGS()` is never used: it also queries other search engines, and reports a CAPTCHA as "no results".
"""

import json
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qs, urlsplit
from urllib.request import getproxies, proxy_bypass

from ddgs.engines.duckduckgo import Duckduckgo
from ddgs.engines.duckduckgo_images import DuckduckgoImages
from ddgs.exceptions import DDGSException, TimeoutException
from ddgs.utils import _extract_vqd

from websearch.errors import SearchFailedError
from websearch.providers import http
from websearch.providers.base import ProviderHit, SearchProvider, SearchQuery, omit_empty_fields

_REDIRECT_OPERATOR = re.compile(r"(?<!\S)[!\\]+")
_CHALLENGE = re.compile(r"""<form[^>]+(id=["']?challenge-form|/anomaly\.js)""")
_NO_RESULTS = re.compile(r"""<\w+ [^<>]*class=["'][^"'<>]*\bno-results?\b""")
_SAFE_SEARCH = {"strict": "1", "moderate": "-1", "off": "-2"}
_RESULTS_XPATH = "//div[contains(@class, 'body')][h2][not(ancestor-or-self::div[contains(@class, 'result--ad')])]"


class _ImageSearchEngine(DuckduckgoImages):
    fetch_token_page: Callable[[str], str]

    def _get_vqd(self, query: str) -> str:
        page = self.fetch_token_page(query)
        try:
            return _extract_vqd(page.encode(), query)
        except DDGSException:
            raise _build_captcha_error() from None


@dataclass(frozen=True)
class DuckDuckGoClient:
    provider: SearchProvider
    base_url: str
    text_search_url: str

    def run_search(self, query: SearchQuery) -> list[ProviderHit]:
        text = _REDIRECT_OPERATOR.sub("", query.text_with_sites)
        country = "uk" if query.region == "GB" else query.region.lower()
        region = f"{country}-{query.language or 'en'}" if country else "wt-wt"  # wt-wt means no region
        timelimit = query.time_range[0] if query.time_range else None
        try:
            return (self._search_images if query.images else self._search_pages)(query, text, region, timelimit)
        except TimeoutException:
            raise http.build_timeout_error(self.provider) from None
        except DDGSException as error:  # its message contains the query
            if "certificate" in str(error).lower():
                raise http.build_certificate_error(self.provider) from None
            raise http.build_connection_error(self.provider) from None

    def _search_pages(self, query: SearchQuery, text: str, region: str, timelimit: str | None) -> list[ProviderHit]:
        """Bypasses the engine's result parser, which truncates URLs at the first `&`."""
        engine = Duckduckgo(**self._get_connection_options(self.text_search_url))
        payload = engine.build_payload(text, region, query.safe_search, timelimit, query.page)
        page = self._fetch_text(engine, self.text_search_url, payload | {"kp": _SAFE_SEARCH[query.safe_search]})
        if _NO_RESULTS.search(page):
            return []
        tree: Any = engine.extract_tree(page.strip() or "<html></html>")
        if not (rows := tree.xpath(_RESULTS_XPATH)):
            raise ValueError("the page has neither results nor a no-results notice")
        return [_parse_page_hit(row) for row in rows]

    def _search_images(self, query: SearchQuery, text: str, region: str, timelimit: str | None) -> list[ProviderHit]:
        engine = _ImageSearchEngine(**self._get_connection_options(self.base_url))
        engine.fetch_token_page = lambda query_text: self._fetch_text(engine, self.base_url, {"q": query_text})
        safe_search = "off" if query.safe_search == "off" else "on"
        payload = engine.build_payload(text, region, safe_search, timelimit, query.page)
        rows = json.loads(self._fetch_text(engine, f"{self.base_url}/i.js", payload))["results"]
        image_fields = ("image", "thumbnail", "width", "height")
        return [ProviderHit(row.get("title"), row.get("url"), "", "", *map(row.get, image_fields)) for row in rows]

    def _get_connection_options(self, url: str) -> dict[str, Any]:
        """Use the environment's proxy and certificate authority, like every other provider."""
        url_parts, proxies = urlsplit(url), getproxies()
        proxy = None if proxy_bypass(url_parts.netloc) else proxies.get(url_parts.scheme) or proxies.get("all")
        return omit_empty_fields(proxy=proxy, timeout=self.provider.timeout, verify=os.environ.get("SSL_CERT_FILE"))

    def _fetch_text(self, engine: Duckduckgo | DuckduckgoImages, url: str, params: dict[str, Any]) -> str:
        response = engine.http_client.request("GET", url, params=params, follow_redirects=False)
        page: str = response.text
        if _CHALLENGE.search(page) or (response.status_code in (202, 403, 418) and not _NO_RESULTS.search(page)):
            raise _build_captcha_error()
        if response.status_code not in (200, 202):
            raise http.build_status_error(self.provider, response.status_code)
        return page


def _parse_page_hit(row: Any) -> ProviderHit:
    url = _unwrap_redirect_url(row.xpath("string((h2/a | a)/@href)"))
    return ProviderHit(row.xpath("string(h2)"), url, row.xpath("string(a)"))


def _build_captcha_error() -> SearchFailedError:
    fix = "An admin can choose another provider, or name one in web.fallbacks."
    return SearchFailedError(f"DuckDuckGo is blocking this server with a human check. {fix}", "blocked")


def _unwrap_redirect_url(href: str) -> str:
    """Return the target of `href`, or "" for an advert."""
    link = urlsplit(href)
    if link.hostname in (None, "duckduckgo.com") and link.path == "/l/":
        return _unwrap_redirect_url(parse_qs(link.query).get("uddg", [""])[0])
    return "" if (link.hostname, link.path) == ("duckduckgo.com", "/y.js") else href
