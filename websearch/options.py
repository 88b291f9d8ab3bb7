"""The web.* settings, except those that depend on the provider registry (see `providers.options`)."""

import os
from urllib.parse import urlsplit

from lense.config.field_types import (
    BooleanType,
    ChoiceType,
    IntegerType,
    ListType,
    SecretType,
    ServiceUrlType,
    TextType,
)
from lense.config.registry import Config, Setting
from lense.llm import model_registry
from websearch.field_types import (
    CountryCodeType,
    LanguageCodeType,
    ProxyUrlType,
    parse_domain_entry,
    parse_network_entry,
)

MAX_QUERY_LENGTH = 400
MAX_QUERY_WORD_COUNT = 50

ACCESS_GROUP = "Who and where"
RESULTS_GROUP = "Language and results"
FETCH_FALLBACK_GROUP = "Pages that are hard to read"
LIMITS_GROUP = "Limits"
NETWORK_GROUP = "Network"


def is_web_enabled(config: Config) -> bool:
    return config[WEB_ENABLED]


def is_search_enabled(config: Config) -> bool:
    return config[WEB_ENABLED] and config[WEB_SEARCH]


def is_fetch_enabled(config: Config) -> bool:
    return config[WEB_ENABLED] and config[WEB_READ]


def _get_vision_notice(config: Config) -> str:
    is_model_missing = config[VISION] and not model_registry.get_vision_model(config)
    return "This needs a model that can see. Name one in ai.vision_model." if is_model_missing else ""


def _get_groups_notice(config: Config) -> str:
    from django.contrib.auth.models import Group

    known_names = (
        {name.casefold() for name in Group.objects.values_list("name", flat=True)} if config[GROUPS] else set()
    )
    unknown_names = [name for name in config[GROUPS] if name.casefold() not in known_names]
    return f"There is no group named {', '.join(unknown_names)} yet." if unknown_names else ""


def _get_environment_proxies(config: Config) -> list[str]:
    proxy = next(filter(None, map(os.environ.get, ("https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY"))), "")
    url_parts = urlsplit(proxy if "://" in proxy else f"http://{proxy}")
    return [f"http://{url_parts.netloc.rpartition('@')[2]}"] if proxy and url_parts.scheme == "http" else []


def _get_proxy_notice(config: Config) -> str:
    if config[PROXY] or not (proxy_urls := _get_environment_proxies(config)):
        return ""
    return f"The server's environment names {proxy_urls[0]}. Page reads use it only if you enter it here."


_DOMAIN_LIST_TYPE = ListType(parse_domain_entry)

WEB_ENABLED = Setting(
    "web.enabled",
    BooleanType(),
    False,
    "Let the assistant search the web and read pages",
    "Queries go to the search provider, and page requests to the sites. Lense asks before sending anything private.",
    is_editable_by_tool=True,
)
WEB_SEARCH = Setting(
    "web.search", BooleanType(), True, "Search the web", is_visible=is_web_enabled, is_editable_by_tool=True
)
WEB_READ = Setting(
    "web.read",
    BooleanType(),
    True,
    "Read pages",
    "Without it, answers use only search snippets.",
    is_visible=is_web_enabled,
    is_editable_by_tool=True,
)
# Declared here, not by its provider, because the network rules block page fetches to this URL.
SEARXNG_URL = Setting("web.searxng_url", ServiceUrlType(), "", "SearXNG URL", "Such as http://searxng.lan:8080.")
GROUPS = Setting(
    "web.groups",
    ListType(TextType().parse_value, r"[,;\r\n]+"),
    [],
    "Groups that may use the web",
    "Empty means everyone. Admins always may.",
    ACCESS_GROUP,
    is_web_enabled,
    _get_groups_notice,
)
ALLOW_DOMAINS = Setting(
    "web.allow_domains",
    _DOMAIN_LIST_TYPE,
    [],
    "Only these domains",
    "With their subdomains, for results, reads and redirects. Empty means the whole public web.",
    ACCESS_GROUP,
    is_web_enabled,
)
BLOCK_DOMAINS = Setting(
    "web.block_domains",
    _DOMAIN_LIST_TYPE,
    [],
    "Never these domains",
    "This list wins over the one above.",
    ACCESS_GROUP,
    is_web_enabled,
)
LANGUAGE = Setting(
    "web.language",
    LanguageCodeType(),
    "",
    "Search language",
    "A code such as en. Empty sends none.",
    RESULTS_GROUP,
    is_search_enabled,
)
REGION = Setting(
    "web.region",
    CountryCodeType(),
    "",
    "Search region",
    "A code such as GB. Empty sends none.",
    RESULTS_GROUP,
    is_search_enabled,
)
SAFE_SEARCH = Setting(
    "web.safe_search",
    ChoiceType({"off": "Off", "moderate": "Moderate", "strict": "Strict"}),
    "moderate",
    "Safe search",
    "When it is strict, API calls cannot relax it.",
    RESULTS_GROUP,
    is_search_enabled,
)
HOSTED_SEARCH = Setting(
    "web.hosted_search",
    BooleanType(),
    False,
    "Let the model's provider search for itself",
    "For OpenAI, Anthropic and Gemini 3 or later, at about $10, $10 and $14 for 1,000 searches. Lense cannot screen "
    "those queries or ask first, so it offers this only until a conversation holds private or web text.",
    RESULTS_GROUP,
    is_search_enabled,
)
RENDER = Setting(
    "web.render",
    BooleanType(),
    False,
    "Open nearly empty pages in Chromium",
    "For sites that build their text with scripts.",
    FETCH_FALLBACK_GROUP,
    is_fetch_enabled,
    is_editable_by_tool=True,
)
CHROMIUM = Setting(
    "web.chromium",
    TextType(),
    "",
    "Path to Chromium",
    "Empty looks on PATH.",
    FETCH_FALLBACK_GROUP,
    lambda config: is_fetch_enabled(config) and config[RENDER],
)
VISION = Setting(
    "web.vision",
    BooleanType(),
    False,
    "Transcribe scans and pictures of text",
    "Sends a screenshot, or a PDF's first pages, to the vision model. The text is labelled as transcribed.",
    FETCH_FALLBACK_GROUP,
    is_fetch_enabled,
    _get_vision_notice,
    is_editable_by_tool=True,
)
READ_CHARS = Setting(
    "web.read_chars",
    IntegerType(500, 60_000),
    20_000,
    "Characters from one page",
    "The maximum that a model gets from one page.",
    LIMITS_GROUP,
    is_fetch_enabled,
    is_editable_by_tool=True,
)
EVIDENCE_CHARS = Setting(
    "web.evidence_chars",
    IntegerType(500, 60_000),
    9000,
    "Characters from one search",
    "The passages that one search hands to the model.",
    LIMITS_GROUP,
    is_search_enabled,
    is_editable_by_tool=True,
)
SEARCHES_PER_ANSWER = Setting(
    "web.searches_per_answer", IntegerType(1, 100), 4, "Searches for one answer", "", LIMITS_GROUP, is_search_enabled
)
READS_PER_ANSWER = Setting(
    "web.reads_per_answer",
    IntegerType(1, 200),
    20,
    "Page reads for one answer",
    "Top results count too.",
    LIMITS_GROUP,
    is_fetch_enabled,
)
CACHE_MINUTES = Setting(
    "web.cache_minutes",
    IntegerType(0, 60),
    5,
    "Minutes to reuse a search or page",
    "Only within one conversation, or one user's API calls. 0 turns it off.",
    LIMITS_GROUP,
    is_web_enabled,
)
NETWORKS = Setting(
    "web.networks",
    ListType(parse_network_entry),
    [],
    "Private networks that reads may reach",
    "Such as 10.1.0.0/16. Everyone who may use the web can then read pages there.",
    NETWORK_GROUP,
    is_web_enabled,
)
PORTS = Setting(
    "web.ports",
    ListType(IntegerType(1, 65535).parse_value),
    [80, 443],
    "Ports that reads may use",
    "",
    NETWORK_GROUP,
    is_web_enabled,
)
PROXY = Setting(
    "web.proxy",
    ProxyUrlType(),
    "",
    "Proxy for page reads",
    "Such as http://proxy.example.org:3128. Searches and models follow HTTPS_PROXY instead.",
    NETWORK_GROUP,
    is_fetch_enabled,
    _get_proxy_notice,
    _get_environment_proxies,
)
PROXY_LOGIN = Setting(
    "web.proxy_login",
    SecretType(),
    "",
    "Proxy login",
    "As name:password, if the proxy asks for one.",
    NETWORK_GROUP,
    lambda config: is_fetch_enabled(config) and bool(config[PROXY]),
    bound_to=(PROXY,),
)
CA_FILE = Setting(
    "web.ca_file",
    TextType(),
    "",
    "Extra certificate authority for page reads",
    "The path of a PEM file on the server. Searches and models follow SSL_CERT_FILE instead.",
    NETWORK_GROUP,
    is_fetch_enabled,
)
