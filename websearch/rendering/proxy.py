"""The loopback proxy that is Chromium's only route to the network.

It terminates Chromium's TLS instead of tunnelling, because a tunnel would carry anything: POSTs, cookies,
WebSockets. `Connector` verifies the site's real certificate.
"""

import contextlib
import secrets
import socket
import ssl
import threading
from http.server import BaseHTTPRequestHandler
from typing import Any

from websearch.network.transport import USER_AGENT
from websearch.rendering.certificate import get_self_signed_tls_context
from websearch.rendering.relay import RelayResponse, RequestRelay


class BrowserProxy:
    def __init__(self, relay: RequestRelay) -> None:
        self.relay = relay
        # Only the page's requests carry this token, so Chromium's telemetry and other local programs are rejected.
        self.user_agent = f"{USER_AGENT} {secrets.token_hex(16)}"
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=128)
        self._socket_address = self._listener.getsockname()
        self.url = f"http://127.0.0.1:{self._socket_address[1]}"
        self._closing = False
        self._accept_thread = threading.Thread(target=self._accept_connections, daemon=True)

    def __enter__(self) -> BrowserProxy:
        self._accept_thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._closing = True
        with self._listener, contextlib.suppress(OSError), socket.create_connection(self._socket_address, 1):
            self._accept_thread.join(1)  # the connection wakes accept(), which closing alone would not

    def _accept_connections(self) -> None:
        while not self._closing:
            with contextlib.suppress(OSError):
                threading.Thread(target=self._handle_connection, args=self._listener.accept(), daemon=True).start()

    def _handle_connection(self, connection: socket.socket, peer: Any) -> None:
        with connection, contextlib.suppress(OSError):
            connection.settimeout(self.relay.connector.deadline.get_remaining_seconds())
            _ProxyRequestHandler(connection, peer, self)


class _ProxyRequestHandler(BaseHTTPRequestHandler):
    """One request on one connection. Methods with no handler here get a 501."""

    def __init__(self, connection: socket.socket, peer: Any, proxy: BrowserProxy, origin: str = "") -> None:
        self.proxy = proxy
        self.origin = origin  # set inside a CONNECT, where requests name only a path
        super().__init__(connection, peer, None)  # type: ignore[arg-type]

    def do_CONNECT(self) -> None:
        if isinstance(self.connection, ssl.SSLSocket):
            return
        self.send_response_only(200)
        self.end_headers()
        with get_self_signed_tls_context().wrap_socket(self.connection, server_side=True) as tls_socket:
            _ProxyRequestHandler(tls_socket, self.client_address, self.proxy, f"https://{self.path}")

    def do_GET(self) -> None:
        headers = {name.lower(): value for name, value in self.headers.items()}
        if secrets.compare_digest(headers.get("user-agent", "").encode(), self.proxy.user_agent.encode()):
            response = self.proxy.relay.handle_request(self.origin + self.path, headers)
        else:
            response = RelayResponse(403, {}, b"")
        self.send_response_only(response.status)
        for name, value in {**response.headers, "content-length": str(len(response.body))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(response.body)

    def log_message(self, *arguments: Any) -> None:
        """Log nothing, because the messages contain URLs."""
