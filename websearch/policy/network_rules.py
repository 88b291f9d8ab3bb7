"""Builds the network rules from the settings."""

import contextlib
from urllib.parse import quote, urlsplit

from django.conf import settings

from lense.config.registry import Config
from lense.llm import model_registry
from websearch import options
from websearch.network.hosts import format_url_host, normalise_host
from websearch.network.rules import Rules

_DEFAULT_PORTS = {"http": 80, "https": 443, "redis": 6379, "rediss": 6379}


def get_internal_services(config: Config) -> tuple[str, ...]:
    """Return host:port for Lense and each service that it trusts. Only a web process knows its own port."""
    database = settings.DATABASES["default"]
    model_urls = model_registry.get_base_urls(config)
    urls = map(urlsplit, (settings.PUBLIC_URL, settings.REDIS_URL, config[options.SEARXNG_URL], *model_urls))
    endpoints = [
        *(("0.0.0.0" if host == "::" else host, port) for host, port in settings.LISTENING_ON),
        *((url.hostname, url.port or _DEFAULT_PORTS.get(url.scheme)) for url in urls),
        (database.get("HOST"), database.get("PORT") or 5432),
    ]
    services = []
    for host, port in endpoints:
        with contextlib.suppress(ValueError):  # unset, or a Unix socket path
            services.append(f"{format_url_host(normalise_host(str(host or '')))}:{port}")
    return tuple(services)


def build_network_rules(config: Config, services: tuple[str, ...] | None = None) -> Rules:
    """The result contains the proxy credentials, so it must never go into a task message."""
    proxy = config[options.PROXY]
    if proxy and (login := config[options.PROXY_LOGIN]):
        proxy = proxy.replace("://", f"://{quote(login, safe=':')}@", 1)
    return Rules(
        networks=tuple(config[options.NETWORKS]),
        ports=tuple(config[options.PORTS]),
        proxy=proxy,
        allow_domains=tuple(config[options.ALLOW_DOMAINS]),
        block_domains=tuple(config[options.BLOCK_DOMAINS]),
        own_services=get_internal_services(config) if services is None else services,
        ca_file=config[options.CA_FILE],
    )
