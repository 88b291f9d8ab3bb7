"""Checks for `lense doctor` and the Status page."""

import asyncio
import time

from lense.config.store import load_config, load_config_async
from lense.core.caller import Caller
from lense.core.errors import LenseError
from lense.operations.checks import is_listening
from websearch import options
from websearch.errors import SearchFailedError
from websearch.gateway import Gateway, SearchQuery
from websearch.network.client import explain
from websearch.network.tls import get_tls_context
from websearch.policy.network_rules import build_network_rules
from websearch.providers.base import SearchProvider
from websearch.providers.options import get_configured_providers
from websearch.rendering.browser import describe_missing_dependency

TEST_QUERY = SearchQuery("weather forecast")


async def check_search(caller: Caller) -> str:
    config = await load_config_async()
    if not options.is_search_enabled(config):
        return "Web search is off."
    return await check_provider(caller)


async def check_page_reads(caller: Caller) -> str:
    config = await load_config_async()
    if config[options.CA_FILE]:
        await asyncio.to_thread(get_tls_context, config[options.CA_FILE])
    if config[options.PROXY] and not await is_listening(config[options.PROXY]):
        raise LenseError("Nothing answers at web.proxy. Start that proxy, or correct or clear the setting.")
    route = "through web.proxy" if config[options.PROXY] else "directly"
    extra_authority = " and web.ca_file" if config[options.CA_FILE] else ""
    return f"Pages are read {route}, trusting the public authorities{extra_authority}."


async def check_chromium(caller: Caller) -> str:
    config = await load_config_async()
    missing_dependency = describe_missing_dependency(config[options.CHROMIUM])
    if not config[options.RENDER]:
        return f"Not needed while web.render is off. {missing_dependency}".strip()
    if missing_dependency:
        raise LenseError(missing_dependency)
    return "Chromium and Playwright are installed."


def explain_url_policy(url: str) -> str:
    config = load_config()
    disabled_keys = [setting.key for setting in (options.WEB_ENABLED, options.WEB_READ) if not config[setting]]
    prefix = f"No page is read while {disabled_keys[0]} is off. Apart from that: " if disabled_keys else ""
    return prefix + explain(url, build_network_rules(config))


async def check_provider(caller: Caller) -> str:
    """Run a real search on each configured provider. Return a report, or raise with each cause and its fix."""
    gateway = await Gateway.aload_for_caller(caller)
    reports, errors = [], []
    for provider in get_configured_providers(gateway.config):
        try:
            reports.append(await _run_test_search(gateway, provider))
        except SearchFailedError as error:
            reports.append(str(error))
            errors.append(error)
    if errors:
        raise SearchFailedError(" ".join(reports), errors[0].outcome)
    return " ".join(reports)


async def _run_test_search(gateway: Gateway, provider: SearchProvider) -> str:
    start_time = time.monotonic()
    response = await gateway.test_provider(provider, TEST_QUERY)
    if not response.results:
        fix = "Check the provider's configuration, and web.allow_domains."
        raise SearchFailedError(
            f"{provider.label} answered a test for “{TEST_QUERY.text}”. {response.message} {fix}", "empty"
        )
    result_count_text = f"{len(response.results)} result{'s' * (len(response.results) > 1)}"
    return f"{provider.label} works: {result_count_text} in {time.monotonic() - start_time:.1f} s."
