"""One GET request over one validated connection.

`httpx.Client` is avoided on purpose: it stores cookies, reads the environment and logs whole URLs.
"""

import contextlib
import logging
import socket
import ssl
from collections.abc import Iterator, Mapping

import httpcore
import httpx

from websearch.errors import ReadFailed
from websearch.network.connector import Connector
from websearch.network.deadline import Deadline
from websearch.network.response_body import MAX_BODY_BYTES, ByteLimitExceededError
from websearch.network.urls import ParsedUrl

USER_AGENT = "Mozilla/5.0 (compatible; Lense)"
_HEADERS = {
    "User-Agent": USER_AGENT,
    "Accept": "text/html,application/xhtml+xml,application/pdf;q=0.9,*/*;q=0.8",
    "Accept-Encoding": "gzip",
    "Connection": "close",
}
_MAX_WIRE_BYTES = MAX_BODY_BYTES + 256 * 1024  # allows for headers and chunk framing

logging.getLogger("httpcore.http11").setLevel(logging.INFO)  # at DEBUG it logs each redirect's path


@contextlib.contextmanager
def send_get_request(
    parsed_url: ParsedUrl, connector: Connector, headers: Mapping[str, str] | None = None
) -> Iterator[httpx.Response]:
    """Yield the unread response, following no redirect. Raise RequestRejectedError or ReadFailed, also on reads."""
    with translate_network_errors(parsed_url.host, connector.deadline):
        outbound = connector.open_connection(parsed_url)
        with outbound.connection:
            request_headers = httpx.Headers({"Host": parsed_url.authority, **_HEADERS, **outbound.headers})
            request_headers.update(headers)
            target = outbound.target_prefix + parsed_url.target
            url = httpcore.URL(scheme=parsed_url.scheme, host=parsed_url.host, port=parsed_url.port, target=target)
            connection = httpcore.HTTP11Connection(url.origin, _BoundedStream(outbound.connection, connector.deadline))
            with connection.stream("GET", url, headers=request_headers.raw) as response:
                yield httpx.Response(response.status, headers=response.headers, content=response.iter_stream())


@contextlib.contextmanager
def translate_network_errors(host: str, deadline: Deadline) -> Iterator[None]:
    """Raise ReadFailed without the library's message, which can quote the URL or the response."""
    try:
        yield
    except TimeoutError:
        raise ReadFailed(f"{host} did not answer within {deadline.timeout:.3g} seconds.", "timed_out") from None
    except ssl.SSLCertVerificationError as error:
        raise ReadFailed(
            f"The certificate of {host} could not be verified ({error.verify_message.rstrip('.')}). "
            "If your organisation has its own certificate authority, an admin can name it in web.ca_file.",
            "unreachable",
        ) from None
    except ssl.SSLError:
        raise ReadFailed(f"Lense could not maintain a secure connection to {host}.", "unreachable") from None
    except OSError:
        raise ReadFailed(f"Lense could not connect to {host}, or the connection was cut.", "unreachable") from None
    except httpcore.ProtocolError, ByteLimitExceededError:
        raise ReadFailed(f"{host} sent a broken or unfinished response.", "unreachable") from None


class _BoundedStream(httpcore.NetworkStream):
    """Applies the deadline to every read, and limits the received bytes, including headers and framing."""

    def __init__(self, connection: socket.socket, deadline: Deadline) -> None:
        self._connection = connection
        self._deadline = deadline
        self._received_bytes = 0

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        if self._received_bytes > _MAX_WIRE_BYTES:
            raise ByteLimitExceededError
        self._connection.settimeout(self._deadline.get_remaining_seconds())
        data = self._connection.recv(max_bytes)
        self._received_bytes += len(data)
        return data

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        if buffer:
            self._connection.settimeout(self._deadline.get_remaining_seconds())
            self._connection.sendall(buffer)

    def close(self) -> None:
        self._connection.close()
