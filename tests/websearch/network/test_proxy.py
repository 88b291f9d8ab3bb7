import base64
import contextlib
import select
import socket
import threading

import pytest

from lense.core.errors import InvalidInputError
from tests.fakes.server import FakeResponse, Server
from websearch.errors import ReadFailed, RequestRejectedError
from websearch.network.client import fetch
from websearch.network.proxy import parse_proxy
from websearch.network.rules import Rules

PROXY_CREDENTIALS = "Basic " + base64.b64encode(b"lense:p@ss").decode()


class Tunnel:
    """A proxy that serves one CONNECT, to the fake web."""

    def __init__(self, web):
        self.web, self.head = web, ""
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.host, self.port = self.listener.getsockname()
        threading.Thread(target=self.serve, daemon=True).start()

    def serve(self):
        with self.listener, contextlib.suppress(OSError), self.listener.accept()[0] as client:
            self.head = client.recv(4096).decode()
            ip, port = self.head.split()[1].split(":")
            with self.web.network.connect(ip, int(port), 5) as site:
                client.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
                while data := (source := select.select([client, site], [], [])[0][0]).recv(65_536):
                    (site if source is client else client).sendall(data)


@pytest.fixture
def proxy(web):
    """A proxy that forwards plain requests, and tunnels nothing."""
    with Server(
        lambda request: FakeResponse("Forwarded", status=403 if request.method == "CONNECT" else 200)
    ) as server:
        yield web.expose_server(server)


def build_proxy_rules(proxy):
    return Rules(proxy=f"http://lense:p%40ss@{proxy.host}:{proxy.port}")


@pytest.mark.parametrize(("scheme", "port"), [("http", 80), ("https", 443)])
def test_the_proxy_receives_the_validated_ip(web, scheme, port):
    url = web.add_page(f"{scheme}://example.org/", "News")
    tunnel = web.expose_server(Tunnel(web))

    assert fetch(url, build_proxy_rules(tunnel), timeout=5).body == b"News"

    assert tunnel.head.startswith(f"CONNECT {web.dns['example.org'][0]}:{port} ")
    assert PROXY_CREDENTIALS in tunnel.head
    assert "example.org" not in tunnel.head
    assert web.requests[0].headers["Proxy-Authorization"] is None


def test_a_proxy_that_will_not_tunnel_http_forwards_it_to_the_validated_ip(web, proxy):
    url = web.add_page("http://example.org/news?day=1", "Direct")

    assert fetch(url, build_proxy_rules(proxy), timeout=5).body == b"Forwarded"

    forwarded = proxy.requests[-1]
    assert forwarded.target == f"http://{web.dns['example.org'][0]}:80/news?day=1"
    assert (forwarded.host, forwarded.headers["Proxy-Authorization"]) == ("example.org", PROXY_CREDENTIALS)


def test_a_rejected_url_never_reaches_the_proxy(web, proxy):
    web.dns["example.org"] = ["10.0.0.1"]

    with pytest.raises(RequestRejectedError):
        fetch("http://example.org/", build_proxy_rules(proxy), timeout=5)

    assert web.connections == proxy.requests == []


def test_a_proxy_named_only_in_the_environment_sees_no_page_read(web, proxy, monkeypatch):
    for name in ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy"):
        monkeypatch.setenv(name, proxy.url)

    for scheme in ("http", "https"):
        assert fetch(web.add_page(f"{scheme}://example.org/", "Direct"), Rules(), timeout=5).body == b"Direct"

    assert proxy.requests == []


@pytest.mark.parametrize(("status", "message"), [(407, "user name and password"), (403, "would not"), (None, "Check")])
def test_a_failing_proxy_is_named_and_never_bypassed(web, proxy, status, message):
    proxy.handler = lambda request: FakeResponse(status=status)
    if status is None:
        web.add_route(proxy.host, proxy.port, None)

    with pytest.raises(ReadFailed, match=message) as raised:
        fetch(web.add_page("https://example.org/", "Direct"), build_proxy_rules(proxy), timeout=5)

    assert "web.proxy" in str(raised.value)
    assert web.requests == []


@pytest.mark.parametrize("text", ["socks5://me:secret@proxy:1080", "http://", "proxy:port", "http://me:secret@[x"])
def test_an_unusable_proxy_is_explained_without_its_password(text):
    with pytest.raises(InvalidInputError, match="must be an HTTP proxy") as error:
        parse_proxy(text)

    assert "secret" not in str(error.value)
