"""The Web search page of the settings, in display order."""

from dataclasses import replace

from activity.options import DAILY_SEARCHES
from lense.config.registry import Config, Probe, SettingsSection
from websearch import options
from websearch.providers.options import FALLBACKS, PROVIDER, PROVIDER_RATE_LIMITS, PROVIDER_SETTINGS


def _get_render_notice(config: Config) -> str:
    from websearch.rendering.browser import describe_missing_dependency

    return describe_missing_dependency(config[options.CHROMIUM])


SECTION = SettingsSection(
    "web",
    "AI assistant",
    "Web search",
    "Whether the assistant may look things up, where, and how much.",
    [
        *(options.WEB_ENABLED, options.WEB_SEARCH, options.WEB_READ),
        *(PROVIDER, *PROVIDER_SETTINGS, FALLBACKS),
        *(options.GROUPS, options.ALLOW_DOMAINS, options.BLOCK_DOMAINS),
        *(options.LANGUAGE, options.REGION, options.SAFE_SEARCH, options.HOSTED_SEARCH),
        *(replace(options.RENDER, get_notice=_get_render_notice), options.CHROMIUM, options.VISION),
        replace(DAILY_SEARCHES, group=options.LIMITS_GROUP, is_visible=options.is_search_enabled),
        *(options.SEARCHES_PER_ANSWER, options.READS_PER_ANSWER, options.EVIDENCE_CHARS, options.READ_CHARS),
        *(options.CACHE_MINUTES, *PROVIDER_RATE_LIMITS.values()),
        *(options.NETWORKS, options.PORTS, options.PROXY, options.PROXY_LOGIN, options.CA_FILE),
    ],
    [Probe("Test search", "websearch.diagnostics.check_provider", options.is_search_enabled)],
    order=20,
)
