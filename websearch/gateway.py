"""The only entry point to the web. It applies settings, secret detection, budgets and the ledger to every caller."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable, Hashable
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from activity import ledger, prices
from activity.actions import LedgerAction
from lense.config.registry import Config
from lense.config.store import load_config
from lense.core import database
from lense.core.caller import Caller
from websearch import options, tasks
from websearch.cache import web_cache
from websearch.errors import RequestRejectedError, SearchFailedError, WebError
from websearch.fetching.fallback_chain import MAX_CHAIN_SECONDS, PageFetchRequest, PageImages
from websearch.fetching.passage_selection import FetchedPage, FetchMethod, PassageSelection, SelectionMode
from websearch.fetching.vision import transcribe_images
from websearch.network.hosts import parse_ip_literal
from websearch.network.rules import Rules
from websearch.network.urls import ParsedUrl, parse_url
from websearch.policy.access import get_group_names, require_access, require_features_enabled
from websearch.policy.network_rules import build_network_rules
from websearch.policy.secret_detection import reject_secrets_in_url, validate_query
from websearch.providers import health
from websearch.providers.base import SearchProvider, SearchQuery
from websearch.providers.http import RetryableSearchError
from websearch.providers.options import get_configured_providers
from websearch.providers.results import WebSearchResponse, WebSearchResult

__all__ = [
    "AnswerQuota",
    "FetchedPage",
    "Gateway",
    "SearchQuery",
    "WebSearchResponse",
    "WebSearchResult",
    "invalidate_cache",
]

_QUEUE_TIMEOUT_SECONDS = 5
_RESERVED_TOKENS = (30_000, 4000)  # input and output, reserved against spending limits while a model's search runs
_REQUIRED_SETTINGS_BY_METHOD = {"browse": (options.RENDER,), "vision": (options.VISION,)}


@dataclass
class AnswerQuota:
    """The searches and fetches that one answer may still make."""

    remaining_searches: int
    remaining_fetches: int


def invalidate_cache(cache_partition: str) -> None:
    web_cache.invalidate_entries(cache_partition)


class Gateway:
    """Without the user's `groups`, which `load_for_caller` looks up, a non-empty web.groups admits only admins."""

    def __init__(
        self,
        caller: Caller,
        config: Config,
        *,
        cache_partition: str = "",
        quota: AnswerQuota | None = None,
        groups: frozenset[str] = frozenset(),
    ) -> None:
        self.caller, self.config, self.quota, self._groups = caller, config, quota, groups
        self.cache_partition = cache_partition or f"user:{caller.user.pk if caller.user else 'console'}"

    @classmethod
    def load_for_caller(cls, caller: Caller, *, cache_partition: str = "", quota: AnswerQuota | None = None) -> Gateway:
        config = load_config()
        return cls(caller, config, cache_partition=cache_partition, quota=quota, groups=get_group_names(caller, config))

    @classmethod
    async def aload_for_caller(
        cls, caller: Caller, *, cache_partition: str = "", quota: AnswerQuota | None = None
    ) -> Gateway:
        return await database.run_in_reader_pool(
            cls.load_for_caller, caller, cache_partition=cache_partition, quota=quota
        )

    @cached_property
    def rules(self) -> Rules:
        return build_network_rules(self.config)

    @property
    def can_search(self) -> bool:
        return _is_permitted(self.require_search_access)

    @property
    def can_read(self) -> bool:
        return _is_permitted(self.require_fetch_access)

    def require_search_access(self) -> None:
        require_features_enabled(self.config, options.WEB_SEARCH)
        require_access(self.caller, self.config, self._groups)

    def require_fetch_access(self, method: FetchMethod = "auto") -> None:
        require_features_enabled(self.config, options.WEB_READ, *_REQUIRED_SETTINGS_BY_METHOD.get(method, ()))
        require_access(self.caller, self.config, self._groups)

    def validate_search_query(self, query: str) -> str:
        """Return `query` as it would be sent, or raise RequestRejectedError. Has no side effects."""
        self.require_search_access()
        if self.quota and self.quota.remaining_searches <= 0:
            raise RequestRejectedError(
                "This answer has made all the searches that web.searches_per_answer allows.", "limit_reached"
            )
        return validate_query(query, self._secrets)

    def validate_fetch_url(self, url: str, method: FetchMethod = "auto") -> ParsedUrl:
        """Return `url` as it would be fetched, or raise RequestRejectedError. Has no side effects and uses no DNS."""
        self.require_fetch_access(method)
        if self.quota and self.quota.remaining_fetches <= 0:
            raise RequestRejectedError(
                "This answer has read all the pages that web.reads_per_answer allows.", "limit_reached"
            )
        parsed_url = parse_url(url)
        reject_secrets_in_url(parsed_url, self._secrets)
        self.rules.check_url(parsed_url)
        return parsed_url

    async def search_web(self, query: SearchQuery) -> WebSearchResponse:
        """Try each provider in order. Raise RequestRejectedError, SearchFailedError or LimitExceededError."""
        async with self.record_rejections(LedgerAction.WEB_SEARCH):
            query = self._prepare_query(query)
            providers = self._select_providers(query)
        if self.quota:
            self.quota.remaining_searches -= 1
        response: WebSearchResponse | None = self._get_cached_value(query)
        if response:
            count = len(response.results)
            await ledger.record_event_async(
                self.caller, LedgerAction.WEB_SEARCH, "cached", provider=response.provider, count=count
            )
            return response
        errors = []
        for provider in providers:
            try:
                response = await self._query_provider(provider, query)
            except SearchFailedError as error:
                errors.append(error)
                continue
            if response.results and provider.is_cacheable:
                self._set_cached_value(query, response, sum(len(result.snippet) + 500 for result in response.results))
            return response
        raise SearchFailedError(" ".join(map(str, errors)), errors[0].outcome)

    async def test_provider(self, provider: SearchProvider, query: SearchQuery) -> WebSearchResponse:
        """Search with `provider` only, ignoring the cache and any cooldown."""
        async with self.record_rejections(LedgerAction.WEB_SEARCH):
            query = self._prepare_query(query)
        return await self._query_provider(provider, query, is_test=True)

    async def fetch_page(
        self,
        url: str,
        *,
        find: str = "",
        max_chars: int | None = None,
        method: FetchMethod = "auto",
        allow_fallback: bool | None = None,
        selection_mode: SelectionMode = "matches",
        in_batch: bool = False,
    ) -> FetchedPage:
        """Raise RequestRejectedError or ReadFailed. `allow_fallback` defaults to true only for the method `auto`."""
        async with self.record_rejections(LedgerAction.WEB_READ):
            parsed_url = self.validate_fetch_url(url, method)
        if self.quota:
            self.quota.remaining_fetches -= 1
        selection = PassageSelection(find.strip(), max_chars or self.config[options.READ_CHARS], selection_mode)
        can_fall_back = method == "auto" if allow_fallback is None else allow_fallback
        request = PageFetchRequest(parsed_url.url, selection, method, can_fall_back, in_batch, self.rules.own_services)
        page: FetchedPage | None = self._get_cached_value(request)
        if page:
            host = parse_url(page.url).host
            await ledger.record_event_async(self.caller, LedgerAction.WEB_READ, "cached", host=host)
            return page
        async with ledger.record_call(self.caller, LedgerAction.WEB_READ, host=parsed_url.host) as call:
            result = await tasks.fetch_page(request, timeout_seconds=MAX_CHAIN_SECONDS + _QUEUE_TIMEOUT_SECONDS)
            final_url = parse_url(result.url)
            call.host = final_url.host
            if isinstance(result, PageImages):
                result = await transcribe_images(result, selection, caller=self.caller, config=self.config)
        page = replace(result, requested_url=parsed_url.url, site=final_url.site, title=result.title or final_url.site)
        char_count = sum(len(passage.text) + 200 for passage in page.passages) + 300 * len(result.links)
        self._set_cached_value(request, page, char_count)
        return page

    @asynccontextmanager
    async def record_rejections(self, action: LedgerAction, provider: str = "") -> AsyncIterator[None]:
        """The ledger entry has no host, because a rejected URL may itself contain a secret."""
        try:
            yield
        except WebError as error:
            await ledger.record_event_async(self.caller, action, error.outcome, provider=provider)
            raise

    def _prepare_query(self, query: SearchQuery) -> SearchQuery:
        config, allow_domains = self.config, self.rules.allow_domains
        safe_search = config[options.SAFE_SEARCH]
        text = self.validate_search_query(query.text)
        for site in (*query.sites, *query.exclude_sites):  # the provider receives these too
            validate_query(site, self._secrets)
        return replace(
            query,
            text=text,
            sites=query.sites or (() if any(map(parse_ip_literal, allow_domains)) else allow_domains),
            language=query.language or config[options.LANGUAGE],
            region=query.region or config[options.REGION],
            safe_search=safe_search if safe_search == "strict" else query.safe_search or safe_search,
        )

    def _select_providers(self, query: SearchQuery) -> list[SearchProvider]:
        if providers := [
            provider
            for provider in get_configured_providers(self.config)
            if (provider.supports_images or not query.images) and (provider.supports_pagination or query.page == 1)
        ]:
            return providers
        feature = "image search" if query.images and query.page == 1 else "further pages of results"
        raise RequestRejectedError(
            f"No provider in web.provider or web.fallbacks offers {feature}. An admin can add one that does."
        )

    async def _query_provider(
        self, provider: SearchProvider, query: SearchQuery, *, is_test: bool = False
    ) -> WebSearchResponse:
        if provider.cooldown_minutes and not is_test:
            # Nothing is sent during a cooldown, so it does not count against any limit.
            async with self.record_rejections(LedgerAction.WEB_SEARCH, provider.name):
                await asyncio.to_thread(health.check_cooldown, provider)
        request = tasks.ProviderSearchRequest(provider.name, query, self.rules.own_services, is_test)
        try:
            return await self._send_search(provider, request)
        except RetryableSearchError:
            return await self._send_search(provider, replace(request, is_retry=True))

    async def _send_search(self, provider: SearchProvider, request: tasks.ProviderSearchRequest) -> WebSearchResponse:
        model = provider.get_model_name(self.config) if provider.get_model_name else ""
        price = prices.TokenPrice()
        if model:
            price = await database.run_in_reader_pool(prices.get_vendor_token_price, provider.name, model)
        max_cost = price.compute_cost(*_RESERVED_TOKENS)
        timeout = health.MAX_QUEUE_SECONDS + 2 * provider.timeout + _QUEUE_TIMEOUT_SECONDS
        async with ledger.record_call(
            self.caller, LedgerAction.WEB_SEARCH, provider=provider.name, detail=model, max_cost=max_cost
        ) as call:
            response = await tasks.run_search(request, timeout_seconds=timeout)
            call.outcome, call.count = response.outcome, len(response.results)
            if tokens := response.tokens:
                call.input_tokens, call.output_tokens = tokens.input, tokens.output
                call.cost = price.compute_cost(tokens.input, tokens.output)
        return response

    @cached_property
    def _secrets(self) -> list[str]:
        return self.config.get_secret_values()

    @cached_property
    def _settings_version(self) -> int:
        """Part of each cache key, so that any change of settings invalidates the entries."""
        return hash(json.dumps(self.config.stored_values, sort_keys=True))

    def _get_cached_value(self, request: Hashable) -> Any:
        return web_cache.get_value(self.cache_partition, (self._settings_version, request))

    def _set_cached_value(self, request: Hashable, value: object, char_count: int) -> None:
        ttl_seconds = 60 * self.config[options.CACHE_MINUTES]
        key = (self._settings_version, request)
        web_cache.set_value(self.cache_partition, key, value, char_count=char_count, ttl_seconds=ttl_seconds)


def _is_permitted(require_permission: Callable[[], None]) -> bool:
    try:
        require_permission()
    except RequestRejectedError:
        return False
    return True
