"""Host normalisation, so that the validated host is the one connected to."""

import re
import socket
from ipaddress import IPv4Address, IPv6Address, ip_address

import idna

IPAddress = IPv4Address | IPv6Address

_HOSTNAME = re.compile(r"(?=.{1,253}$)[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*")
_ENDS_IN_NUMBER = re.compile(r"(^|\.)(\d+|0x[0-9a-f]*)$")


def normalise_host(text: str) -> str:
    """Return lower-case punycode with no trailing dot, or a canonical IP address. Raise ValueError."""
    if ":" in text and "%" not in text:
        return str(IPv6Address(text))
    if not text.isascii():
        labels = idna.uts46_remap(text, std3_rules=False).split(".")
        text = ".".join(label if label.isascii() else idna.alabel(label).decode() for label in labels)
    host = text.lower().removesuffix(".")
    if not _HOSTNAME.fullmatch(host):
        raise ValueError("not a host name")
    if not _ENDS_IN_NUMBER.search(host):
        return host
    try:  # browsers and resolvers read 2130706433, 0x7f.1 and 0177.0.0.1 as 127.0.0.1
        return str(IPv4Address(socket.inet_aton(host)))
    except OSError:
        raise ValueError("not an IPv4 address") from None


def parse_ip_literal(host: str) -> IPAddress | None:
    """Return the IP address in a normalised `host`, or None for a host name."""
    return ip_address(host) if ":" in host or host.rpartition(".")[2].isdigit() else None


def format_url_host(host: str) -> str:
    return f"[{host}]" if ":" in host else host
