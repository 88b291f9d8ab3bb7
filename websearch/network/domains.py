"""Parsing and matching of domain allow lists and block lists."""

import re
from collections.abc import Iterable
from functools import lru_cache

from lense.config.field_types import ITEM_SEPARATOR_PATTERN
from lense.core.errors import InvalidInputError
from websearch.network.hosts import normalise_host, parse_ip_literal

_QUOTE_CHARACTERS = "\"'`<>“”‘’"
_CIDR_RANGE = re.compile(r"(?:[\d.]+|[\da-f]*:[\da-f]*:[\da-f:]*)/\d+", re.IGNORECASE)
_DOMAIN_ENTRY = re.compile(
    r"(?:(?:https?|\*)://|site:)?(?:\*?\.)?"
    r"(?:(?P<name>[^:/?#\[\]]+)(?::\d+)?|\[(?P<bracketed>[^\]]+)\](?::\d+)?|(?P<ipv6>[0-9a-f:.]+$))"
    r"(?:[/?#].*)?",
    re.IGNORECASE,
)


def parse_domain(text: str) -> str:
    """Return `example.org` for both `https://Example.org/news` and `*.example.org`. Raise InvalidInputError."""
    unquoted = text.strip().strip(_QUOTE_CHARACTERS)
    if _CIDR_RANGE.fullmatch(unquoted):  # its /8 would parse as a path, and the entry would cover one IP address
        raise InvalidInputError(f"{text[:80]!r} is not a domain but a range of addresses. List each address or name.")
    entry = _DOMAIN_ENTRY.fullmatch(unquoted)
    try:
        return normalise_host(entry["name"] or entry["bracketed"] or entry["ipv6"] if entry else "")
    except ValueError:
        raise InvalidInputError(f"{text[:80]!r} is not a domain. Write it like example.org or *.example.org.") from None


def split_list(entries: str | Iterable[str]) -> list[str]:
    """Split `entries`, each of which may itself contain commas, spaces or line breaks."""
    text = entries if isinstance(entries, str) else "\n".join(entries)
    return [item for item in re.split(ITEM_SEPARATOR_PATTERN, text) if item]


def parse_domains(entries: str | Iterable[str]) -> tuple[str, ...]:
    """Return the unique domains of `entries`, in order. Raise InvalidInputError."""
    return tuple(dict.fromkeys(map(parse_domain, split_list(entries))))


def is_host_in_domains(host: str, domains: Iterable[str]) -> bool:
    """Whether a normalised `host` is one of `domains` or a subdomain. `www.example.org` covers `example.org`."""
    domain_set = _build_domain_set(tuple(domains))
    if parse_ip_literal(host):
        return host in domain_set
    labels = host.split(".")
    return f"www.{host}" in domain_set or any(".".join(labels[start:]) in domain_set for start in range(len(labels)))


@lru_cache(maxsize=32)
def _build_domain_set(domains: tuple[str, ...]) -> frozenset[str]:
    return frozenset(parse_domains(domains))
