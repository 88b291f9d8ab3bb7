"""The rules for page fetches: every check that needs no network access."""

import contextlib
import re
from collections.abc import Iterable
from dataclasses import dataclass, fields
from functools import cached_property
from ipaddress import IPv4Network, IPv6Network, ip_network
from urllib.parse import urlsplit

from lense.core.errors import InvalidInputError
from websearch.errors import RequestRejectedError
from websearch.network import domains
from websearch.network.hosts import IPAddress, normalise_host, parse_ip_literal
from websearch.network.ranges import find_special_range, unwrap_embedded_ipv4
from websearch.network.urls import ParsedUrl

_LOCAL_HOSTNAME = re.compile(r"[^.]+|.+\.(localhost|localdomain|local|internal|intranet|lan|home|corp|home\.arpa)")
_METADATA_HOSTNAMES = {
    "metadata",
    "metadata.google.internal",
    "metadata.goog",
    "instance-data",
    "metadata.tencentyun.com",
}


@dataclass(frozen=True)
class Rules:
    """Round-trips through JSON: `Rules(**json.loads(json.dumps(asdict(rules)))) == rules`."""

    networks: tuple[str, ...] = ()
    ports: tuple[int, ...] = (80, 443)
    proxy: str = ""
    allow_domains: tuple[str, ...] = ()
    block_domains: tuple[str, ...] = ()
    own_services: tuple[str, ...] = ()  # "host:port"; "0.0.0.0:port" blocks the port on every local IP address
    ca_file: str = ""

    def __post_init__(self) -> None:
        for field in fields(self):
            if isinstance(value := getattr(self, field.name), list):
                object.__setattr__(self, field.name, tuple(value))

    def check_url(self, parsed_url: ParsedUrl) -> None:
        """Raise RequestRejectedError if `parsed_url` can be rejected without DNS."""
        host, ip = parsed_url.host, parse_ip_literal(parsed_url.host)
        if host in _METADATA_HOSTNAMES:
            raise RequestRejectedError(
                f"{host} is a cloud platform's metadata endpoint. No setting lets Lense read it."
            )
        if (str(unwrap_embedded_ipv4(ip)) if ip else host) in self.get_service_hosts(parsed_url.port):
            raise build_internal_service_error(parsed_url)
        if domains.is_host_in_domains(host, self.block_domains):
            raise RequestRejectedError(
                f"{host} is on the list of blocked domains. An admin can change web.block_domains."
            )
        if self.allow_domains and not domains.is_host_in_domains(host, self.allow_domains):
            raise RequestRejectedError(
                f"{host} is not on the list of allowed domains. An admin can add it to web.allow_domains."
            )
        if ip:
            self.check_ip(ip, host)
        elif not self.networks and _LOCAL_HOSTNAME.fullmatch(host):
            raise RequestRejectedError(
                f"{host} is a name on a local network. An admin can add that network to web.networks."
            )
        if parsed_url.port not in self.ports:
            raise RequestRejectedError(
                f"Port {parsed_url.port} is not open to page reads. An admin can add it to web.ports."
            )

    def check_ip(self, ip: IPAddress, host: str) -> None:
        """Raise RequestRejectedError unless `ip`, an IP address of `host`, is public or in `networks`.

        The message omits `ip`, because any user who may fetch pages sees it.
        """
        special_range = find_special_range(ip)
        if special_range is None:
            return
        reason = f"{host} {'is' if parse_ip_literal(host) else 'leads to'} {special_range.description}."
        if not special_range.can_be_allowed:
            raise RequestRejectedError(f"{reason} No setting lets Lense read it.")
        if not self.is_in_allowed_networks(ip):
            raise RequestRejectedError(
                f"{reason} Lense reads only the public web, unless an admin adds it to web.networks."
            )

    def is_in_allowed_networks(self, ip: IPAddress) -> bool:
        return any(unwrap_embedded_ipv4(ip) in network for network in self._networks)

    def get_service_hosts(self, port: int) -> list[str]:
        """Return the hosts on which an internal service listens on `port`."""
        return [host for host, service_port in self._services if service_port == port]

    @cached_property
    def _networks(self) -> list[IPv4Network | IPv6Network]:
        return [ip_network(network) for network in parse_networks(self.networks)]

    @cached_property
    def _services(self) -> list[tuple[str, int | None]]:
        services = []
        for service in self.own_services:
            with contextlib.suppress(
                ValueError
            ):  # no fetch can reach a value that is not a host, such as a socket path
                parts = urlsplit(f"//{service}")
                services.append((normalise_host(parts.hostname or ""), parts.port))
        return services


def build_internal_service_error(parsed_url: ParsedUrl) -> RequestRejectedError:
    return RequestRejectedError(
        f"{parsed_url.authority} is one of Lense's own services. No setting lets Lense read it as a page."
    )


def parse_networks(entries: str | Iterable[str]) -> tuple[str, ...]:
    """Return each network or IP address of `entries` in CIDR form. Raise InvalidInputError."""
    return tuple(dict.fromkeys(map(_parse_network, domains.split_list(entries))))


def _parse_network(text: str) -> str:
    try:
        return str(ip_network(text, strict=False))
    except ValueError:
        raise InvalidInputError(
            f"{text[:80]!r} is not a network. Write web.networks like 10.1.0.0/16 or 10.1.2.3."
        ) from None
