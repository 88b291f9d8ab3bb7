"""The web.* settings that depend on the provider registry."""

from collections.abc import Callable
from dataclasses import replace

from lense.config.field_types import ChoiceType, IntegerType, ListType
from lense.config.registry import Config, Setting
from websearch.options import LIMITS_GROUP, is_search_enabled
from websearch.providers import health
from websearch.providers.base import SearchProvider
from websearch.providers.registry import PROVIDERS


def get_configured_providers(config: Config) -> list[SearchProvider]:
    """Return web.provider, then web.fallbacks. No other provider may receive a query."""
    return [PROVIDERS[name] for name in dict.fromkeys([config[PROVIDER], *config[FALLBACKS]]) if name in PROVIDERS]


def _get_provider_notice(config: Config) -> str:
    providers = get_configured_providers(config)
    return " ".join(filter(None, (health.describe_health(provider) or provider.admin_notice for provider in providers)))


def _build_visibility_predicate(provider: SearchProvider) -> Callable[[Config], bool]:
    return lambda config: is_search_enabled(config) and provider in get_configured_providers(config)


_PROVIDER_NAME_TYPE = ChoiceType({provider.name: provider.label for provider in PROVIDERS.values()})

PROVIDER = Setting(
    "web.provider",
    _PROVIDER_NAME_TYPE,
    "duckduckgo",
    "Search provider",
    is_visible=is_search_enabled,
    get_notice=_get_provider_notice,
    is_editable_by_tool=True,
)
FALLBACKS = Setting(
    "web.fallbacks",
    ListType(_PROVIDER_NAME_TYPE.parse_value),
    [],
    "Providers to fall back on",
    "Tried in this order when the one above fails. No other provider ever gets a query.",
    is_visible=is_search_enabled,
    get_suggestions=lambda config: [name for name in PROVIDERS if name != config[PROVIDER]],
    is_editable_by_tool=True,
)
PROVIDER_SETTINGS = [
    replace(setting, is_visible=_build_visibility_predicate(provider))
    for provider in PROVIDERS.values()
    for setting in provider.settings
]
PROVIDER_RATE_LIMITS = {
    provider.name: Setting(
        f"web.{provider.name}_per_minute",
        IntegerType(0, 60_000),
        provider.requests_per_minute,
        f"{provider.label} searches a minute",
        "The rate limit applies across all workers. 0 is no limit.",
        LIMITS_GROUP,
        _build_visibility_predicate(provider),
    )
    for provider in PROVIDERS.values()
}
