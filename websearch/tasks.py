"""The gateway's Celery tasks.

Each task loads the settings itself, so its message holds no key, and disabling a feature also stops queued tasks.
"""

import sys
import time
from dataclasses import dataclass, replace
from typing import Any

from celery.signals import worker_init, worker_shutdown

from lense.config.registry import Config
from lense.config.store import load_config
from lense.core import database
from lense.worker.rpc import RemoteTask
from websearch.errors import RequestRejectedError, SearchFailedError
from websearch.fetching.fallback_chain import FetchFallbackChain, PageFetchRequest, PageImages
from websearch.fetching.passage_selection import FetchedPage
from websearch.options import WEB_READ, WEB_SEARCH
from websearch.policy.access import require_features_enabled
from websearch.policy.network_rules import build_network_rules
from websearch.providers import health
from websearch.providers.base import ModelSearchHits, ProviderHit, SearchProvider, SearchQuery
from websearch.providers.http import RetryableSearchError
from websearch.providers.options import PROVIDER_RATE_LIMITS, get_configured_providers
from websearch.providers.results import WebSearchResponse, build_search_response
from websearch.reading import pool
from websearch.rendering.browser import render_page


@dataclass(frozen=True)
class ProviderSearchRequest:
    provider: str
    query: SearchQuery
    internal_services: tuple[str, ...]
    is_test: bool = False  # an admin's test search ignores the cooldown
    is_retry: bool = False


@worker_init.connect
def _start_parsers(**_: Any) -> None:
    # Lense exits immediately and leaves the parsers' semaphores to Python's resource tracker, which would warn.
    sys.warnoptions.append("ignore:resource_tracker")
    pool.start_pool()


@worker_shutdown.connect
def _stop_parsers(**_: Any) -> None:
    pool.stop_pool()


@RemoteTask
def run_search(request: ProviderSearchRequest) -> WebSearchResponse:
    config = database.run_in_reader_pool_sync(load_config)
    require_features_enabled(config, WEB_SEARCH)
    provider = {provider.name: provider for provider in get_configured_providers(config)}.get(request.provider)
    if provider is None:
        raise RequestRejectedError("The search provider was changed a moment ago. Search again.")
    health.wait_for_rate_limit(provider, config[PROVIDER_RATE_LIMITS[provider.name]])
    if not request.is_test:
        health.check_cooldown(provider)  # the previous search may have started a cooldown
    try:
        provider_result = _fetch_provider_hits(provider, request.query, config)
    except SearchFailedError as error:
        if isinstance(error, RetryableSearchError) and not request.is_retry:
            time.sleep(error.delay)
        else:
            health.record_outcome(provider, error)
        raise
    health.record_outcome(provider, None)
    hits, tokens = (
        (provider_result.hits, provider_result.tokens)
        if isinstance(provider_result, ModelSearchHits)
        else (provider_result, None)
    )
    rules = build_network_rules(config, request.internal_services)
    response = build_search_response(hits, provider=provider.name, query=request.query, rules=rules)
    return replace(response, tokens=tokens)


def _fetch_provider_hits(
    provider: SearchProvider, query: SearchQuery, config: Config
) -> list[ProviderHit] | ModelSearchHits:
    try:
        return provider.search(query, config)
    except ValueError, LookupError, TypeError, AttributeError:  # providers index responses without validating them
        raise SearchFailedError(
            f"{provider.label} sent a response that Lense does not understand. Try again later."
        ) from None


@RemoteTask
def fetch_page(request: PageFetchRequest) -> FetchedPage | PageImages:
    config = database.run_in_reader_pool_sync(load_config)
    require_features_enabled(config, WEB_READ)
    rules = build_network_rules(config, request.internal_services)
    return FetchFallbackChain(request, config, rules, render_page).fetch_page()
