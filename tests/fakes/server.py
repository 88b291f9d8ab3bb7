"""The small loopback HTTP server that every fake is built on."""

import contextlib
import json
import socket
import ssl
import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl


class ConnectionDroppedError(Exception):
    """Raise it in a handler, or in a streamed body, to close the connection at that point."""


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    query: dict[str, str]
    headers: Message  # case-insensitive; a missing header reads as None
    body: bytes
    target: str = ""  # the path and query as they were sent

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def form(self):
        return dict(parse_qsl(self.body.decode(), keep_blank_values=True))

    @property
    def host(self):
        return self.headers["Host"]


@dataclass(frozen=True)
class FakeResponse:
    """A dict or list is sent as JSON, text and bytes as HTML, and an iterator with chunked encoding."""

    body: bytes | str | dict | list | Iterable[bytes] = b""
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    content_type: str | None = None  # "" sends none


class Server:
    """Serves `handler(request) -> FakeResponse` from threads, and records each request."""

    def __init__(
        self,
        handler: Callable[[Request], FakeResponse],
        host: str = "127.0.0.1",
        tls: ssl.SSLContext | None = None,
        port: int = 0,
    ):
        self.handler, self.host, self.tls = handler, host, tls
        self.requests: list[Request] = []
        self.closed = threading.Event()  # a handler that should hang waits on this
        self._clients: set[socket.socket] = set()
        self._listener = socket.create_server((host, port), backlog=1024)
        self.port = self._listener.getsockname()[1]
        self.url = f"{'https' if tls else 'http'}://{host}:{self.port}"
        self._accept_thread = threading.Thread(target=self._accept_connections, daemon=True)

    def __enter__(self):
        self._accept_thread.start()
        return self

    def __exit__(self, *exception):
        self.close()

    def close(self):
        if self.closed.is_set():
            return
        self.closed.set()
        with socket.create_connection((self.host, self.port)):  # wakes accept() on every platform
            self._accept_thread.join()
        self._listener.close()
        for client in list(self._clients):
            with contextlib.suppress(OSError):
                socket.socket.shutdown(client, socket.SHUT_RDWR)

    def _accept_connections(self):
        while True:
            client, peer = self._listener.accept()
            if self.closed.is_set():
                client.close()
                return
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self.tls:
                client = self.tls.wrap_socket(client, server_side=True, do_handshake_on_connect=False)
            self._clients.add(client)
            threading.Thread(target=self._serve_connection, args=(client, peer), daemon=True).start()

    def _serve_connection(self, client, peer):
        with client, contextlib.suppress(OSError, ConnectionDroppedError):
            _RequestHandler(client, peer, self)
        self._clients.discard(client)


class _RequestHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def handle_request(self):
        path, _, query = self.path.partition("?")
        fields = dict(parse_qsl(query, keep_blank_values=True))
        request = Request(self.command, path, fields, self.headers, self._read_body(), self.path)
        self.server.requests.append(request)
        self._send_response(self.server.handler(request))

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = do_CONNECT = handle_request  # noqa: N815

    def _read_body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = b""
        while size := int(self.rfile.readline().strip() or b"0", 16):
            body += self.rfile.read(size + 2)[:size]
        self.rfile.readline()
        return body

    def _send_response(self, response):
        body, content_type = response.body, "text/html"
        if isinstance(body, dict | list):
            body, content_type = json.dumps(body).encode(), "application/json"
        elif isinstance(body, str):
            body, content_type = body.encode(), "text/html; charset=utf-8"
        is_buffered = isinstance(body, bytes)
        headers = {
            "Content-Type": content_type if response.content_type is None else response.content_type,
            **({"Content-Length": str(len(body))} if is_buffered else {"Transfer-Encoding": "chunked"}),
            **{name.title(): value for name, value in response.headers.items()},
        }
        self.send_response_only(response.status)
        for name, value in headers.items():
            if value:
                self.send_header(name, value)
        self.end_headers()
        if self.command == "HEAD":
            return
        if is_buffered:
            self.wfile.write(body)
            return
        for chunk in filter(None, body):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *arguments):
        pass
