"""The admin's outgoing proxy, `web.proxy`."""

import base64
import contextlib
import re
import socket
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from lense.core.errors import InvalidInputError
from websearch.errors import ReadFailed
from websearch.network.deadline import Deadline
from websearch.network.hosts import normalise_host

_MAX_RESPONSE_BYTES = 16_384


@dataclass(frozen=True)
class ProxyConfig:
    host: str
    port: int
    headers: dict[str, str] = field(repr=False)  # its credentials


def parse_proxy(text: str) -> ProxyConfig:
    """Parse `[http://][user:password@]host[:port]`. Raise InvalidInputError."""
    text = text.strip()
    with contextlib.suppress(ValueError):
        parts = urlsplit(text if "://" in text else f"http://{text}")
        if parts.scheme == "http":
            login = base64.b64encode(unquote(f"{parts.username}:{parts.password or ''}").encode()).decode()
            headers = {"Proxy-Authorization": f"Basic {login}"} if parts.username else {}
            return ProxyConfig(normalise_host(parts.hostname or ""), parts.port or 80, headers)
    raise InvalidInputError("web.proxy must be an HTTP proxy, written like http://proxy.example.org:3128.")


def request_tunnel(connection: socket.socket, proxy: ProxyConfig, destination: str, deadline: Deadline) -> int:
    """Send CONNECT and return the proxy's status."""
    headers = "".join(f"{name}: {value}\r\n" for name, value in {"Host": destination, **proxy.headers}.items())
    connection.sendall(f"CONNECT {destination} HTTP/1.1\r\n{headers}\r\n".encode())
    response = b""
    while b"\r\n\r\n" not in response and len(response) < _MAX_RESPONSE_BYTES:
        connection.settimeout(deadline.get_remaining_seconds())
        if not (chunk := connection.recv(4096)):
            break
        response += chunk
    if not (status := re.match(rb"HTTP/1\.[01] (\d{3})", response)):
        raise ReadFailed("The server in web.proxy did not answer like an HTTP proxy.", "misconfigured")
    return int(status[1])


def build_proxy_error(status: int, host: str) -> ReadFailed:
    if status == 407:
        return ReadFailed("The proxy requires a valid user name and password, in web.proxy_login.", "misconfigured")
    return ReadFailed(f"The proxy in web.proxy would not connect to {host} (HTTP {status}).", "unreachable")
