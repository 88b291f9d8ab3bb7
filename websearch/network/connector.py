"""Resolves a host once, validates every IP address, and connects to a validated one."""

import contextlib
import socket
from collections.abc import Sequence
from dataclasses import dataclass, field
from ipaddress import ip_address

from websearch.errors import ReadFailed, RequestRejectedError
from websearch.network.deadline import Deadline
from websearch.network.hosts import IPAddress, format_url_host, parse_ip_literal
from websearch.network.proxy import build_proxy_error, parse_proxy, request_tunnel
from websearch.network.ranges import find_special_range, unwrap_embedded_ipv4
from websearch.network.rules import Rules, build_internal_service_error
from websearch.network.socket_backend import get_socket_backend
from websearch.network.tls import get_tls_context
from websearch.network.urls import ParsedUrl

_CONNECT_ATTEMPT_TIMEOUT_SECONDS = 2


@dataclass(frozen=True)
class OutboundConnection:
    """`target_prefix` and `headers` are set if a proxy forwards the request instead of tunnelling it."""

    connection: socket.socket
    target_prefix: str = ""
    headers: dict[str, str] = field(default_factory=dict, repr=False)


class Connector:
    """Serves one fetch with its redirects, or one rendered page. Raises RequestRejectedError, ReadFailed or OSError."""

    def __init__(self, rules: Rules, timeout: float) -> None:
        self.rules = rules
        self.deadline = Deadline(timeout)
        self._network = get_socket_backend()
        self._dns_cache: dict[str, list[IPAddress]] = {}

    def resolve_and_validate_url(self, parsed_url: ParsedUrl) -> list[IPAddress]:
        """Return the host's IP addresses. If any one is not allowed, the URL is rejected."""
        self.rules.check_url(parsed_url)
        ips = self._resolve_host(parsed_url.host)
        if not ips:
            raise ReadFailed(f"No site called {parsed_url.host} was found. Check the spelling.", "unreachable")
        for ip in ips:
            self.rules.check_ip(ip, parsed_url.host)
            if self.rules.is_in_allowed_networks(ip):
                self._reject_internal_service(unwrap_embedded_ipv4(ip), parsed_url)
            elif self._is_local_ip(unwrap_embedded_ipv4(ip)):
                raise RequestRejectedError(
                    f"{parsed_url.host} is the server that Lense runs on. An admin can add it to web.networks."
                )
        return ips

    def open_connection(self, parsed_url: ParsedUrl) -> OutboundConnection:
        """Validate `parsed_url` and connect to it, verifying the certificate against its host name."""
        ips = self.resolve_and_validate_url(parsed_url)
        if parsed_url.scheme == "http":
            return self._open_tcp_connection(parsed_url, ips)
        context = get_tls_context(self.rules.ca_file, self._network.ca_file)
        with self._open_tcp_connection(parsed_url, ips).connection as tcp_socket:  # wrap_socket detaches it
            tcp_socket.settimeout(self.deadline.get_remaining_seconds())
            return OutboundConnection(context.wrap_socket(tcp_socket, server_hostname=parsed_url.host))

    def _resolve_host(self, host: str) -> list[IPAddress]:
        if ip := parse_ip_literal(host):
            return [ip]
        if host not in self._dns_cache:
            try:
                resolved_ips = self.deadline.run_with_timeout(lambda: self._network.resolve(host))
            except TimeoutError:
                raise
            except OSError:
                resolved_ips = []
            self._dns_cache[host] = [ip_address(ip_text) for ip_text in dict.fromkeys(resolved_ips)]
        return self._dns_cache[host]

    def _is_local_ip(self, ip: IPAddress) -> bool:
        return ip.is_loopback or ip.is_unspecified or self._network.is_local_ip(str(ip))

    def _reject_internal_service(self, ip: IPAddress, parsed_url: ParsedUrl) -> None:
        if not find_special_range(ip) and not self._is_local_ip(ip):
            return  # unrelated sites share public IP addresses, so those are matched by host name only
        for host in self.rules.get_service_hosts(parsed_url.port):
            if any(self._can_reach_service(ip, unwrap_embedded_ipv4(service)) for service in self._resolve_host(host)):
                raise build_internal_service_error(parsed_url)

    def _can_reach_service(self, ip: IPAddress, service: IPAddress) -> bool:
        """A local service may listen on every local IP address, but 127.0.0.2 is not an alias of 127.0.0.1."""
        if ip == service or (ip.is_loopback and service.is_loopback and ip.version == service.version):
            return ip == service
        return self._is_local_ip(ip) and self._is_local_ip(service)

    def _open_tcp_connection(self, parsed_url: ParsedUrl, ips: Sequence[IPAddress]) -> OutboundConnection:
        if not self.rules.proxy:
            return OutboundConnection(self._connect_to_first_ip(ips, parsed_url.port))
        proxy = parse_proxy(self.rules.proxy)
        destination = f"{format_url_host(str(_order_connection_candidates(ips)[0]))}:{parsed_url.port}"
        with contextlib.ExitStack() as cleanup:
            connection = cleanup.enter_context(self._connect_to_proxy(proxy.host, proxy.port))
            status = request_tunnel(connection, proxy, destination, self.deadline)
            if status == 200:
                cleanup.pop_all()
                return OutboundConnection(connection)
        if parsed_url.scheme == "https" or status == 407:
            raise build_proxy_error(status, parsed_url.host)
        # Many proxies tunnel only to port 443. Forwarding comes second because some then rewrite the Host header.
        connection = self._connect_to_proxy(proxy.host, proxy.port)
        return OutboundConnection(connection, f"http://{destination}", proxy.headers)

    def _connect_to_proxy(self, host: str, port: int) -> socket.socket:
        with contextlib.suppress(OSError):
            if ips := self._resolve_host(host):
                return self._connect_to_first_ip(ips, port)
        self.deadline.get_remaining_seconds()  # raises TimeoutError if the deadline was the cause
        raise ReadFailed("Lense could not connect to the proxy. Check web.proxy.", "unreachable")

    def _connect_to_first_ip(self, ips: Sequence[IPAddress], port: int) -> socket.socket:
        *earlier_ips, last_ip = _order_connection_candidates(ips)
        for ip in earlier_ips:
            with contextlib.suppress(OSError):
                timeout = min(self.deadline.get_remaining_seconds() / 2, _CONNECT_ATTEMPT_TIMEOUT_SECONDS)
                return self._network.connect(str(ip), port, timeout)
        return self._network.connect(str(last_ip), port, self.deadline.get_remaining_seconds())


def _order_connection_candidates(ips: Sequence[IPAddress]) -> list[IPAddress]:
    """Two of each family, IPv4 first: a missing IPv4 route fails at once, while broken IPv6 tends to hang."""
    return [ip for version in (4, 6) for ip in [ip for ip in ips if ip.version == version][:2]]
