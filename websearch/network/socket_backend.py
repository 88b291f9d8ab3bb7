"""All of this package's socket calls, as one value that tests replace."""

import socket
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from django.conf import settings


@dataclass(frozen=True)
class SocketBackend:
    resolve: Callable[[str], Sequence[str]]  # name → IP addresses; may block; raises OSError
    connect: Callable[[str, int, float], socket.socket]  # IP address, port, timeout; raises OSError
    is_local_ip: Callable[[str], bool]  # whether an IP address belongs to this machine
    ca_file: str = ""  # trusted in addition to the public authorities


def _resolve_host(host: str) -> list[str]:
    return [str(address_info[4][0]) for address_info in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)]


def _open_socket(ip: str, port: int, timeout: float) -> socket.socket:
    connection = socket.create_connection((ip, port), timeout)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


def _is_local_ip(ip: str) -> bool:
    """Check whether the routing table uses `ip` as the source for `ip`. Connecting a UDP socket sends nothing."""
    family = socket.AF_INET6 if ":" in ip else socket.AF_INET
    try:
        with socket.socket(family, socket.SOCK_DGRAM) as probe:
            if family == socket.AF_INET:  # otherwise a secondary IP address would use its interface's primary one
                probe.bind((ip, 0))
            probe.connect((ip, 9))
            return bool(probe.getsockname()[0] == ip)
    except OSError:
        return False


SYSTEM_SOCKET_BACKEND = SocketBackend(_resolve_host, _open_socket, _is_local_ip)


def get_socket_backend() -> SocketBackend:
    return getattr(settings, "LENSE_NETWORK", SYSTEM_SOCKET_BACKEND)
