import pytest

from tests.fakes.server import ConnectionDroppedError, FakeResponse, Server
from tests.fixtures.web import Authority
from websearch.errors import ReadFailed, RequestRejectedError
from websearch.network.client import Download, explain, fetch
from websearch.network.rules import Rules
from websearch.network.socket_backend import SYSTEM_SOCKET_BACKEND


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_public_page_arrives(web, scheme):
    url = web.add_page(f"{scheme}://example.org/news?day=1", "<p>Harbour news</p>")

    download = fetch(url + "#top", Rules(), timeout=5)

    assert download == Download(url, 200, "text/html; charset=utf-8", b"<p>Harbour news</p>", truncated=False)
    assert [request.method for request in web.requests] == ["GET"]
    assert web.urls == ["example.org/news?day=1"]


def get_fetch_error(url, rules=Rules(), timeout=5):  # noqa: B008
    with pytest.raises(ReadFailed) as raised:
        fetch(url, rules, timeout=timeout)
    return raised.value


def test_a_host_is_resolved_once_despite_dns_rebinding(web):
    url = web.add_redirect("https://example.org/old", web.add_page("https://example.org/new", "News"))
    [public_ip] = web.dns["example.org"]
    web.dns["example.org"] = iter([[public_ip], ["10.0.0.1"]]).__next__

    assert fetch(url, Rules(), timeout=5).body == b"News"
    assert web.lookups == ["example.org"]
    assert web.connections == [(public_ip, 443)] * 2


@pytest.mark.parametrize("private_ip", ["10.0.0.1", "::ffff:127.0.0.1", "fe80::1%eth0"])
def test_one_private_ip_address_rejects_the_host(web, private_ip):
    url = web.add_page("https://example.org/", "News")
    web.dns["example.org"].append(private_ip)

    with pytest.raises(RequestRejectedError) as raised:
        fetch(url, Rules(), timeout=5)

    assert private_ip not in str(raised.value)
    assert web.connections == []


def test_the_next_validated_ip_is_tried_when_one_is_down(web):
    url = web.add_page("http://example.org/", "News")
    [working_ip] = web.dns["example.org"]
    web.dns["example.org"] = ["2606:4700::1", "93.184.215.9", working_ip]

    assert fetch(url, Rules(), timeout=5).body == b"News"
    assert web.connections == [("93.184.215.9", 80), (working_ip, 80)]


def test_a_certificate_for_another_name_fails(web, web_authority):
    web.certificates["example.org"] = web_authority.get_tls_context("example.net")

    assert "certificate" in str(get_fetch_error(web.add_page("https://example.org/", "News")))
    assert web.requests == []


def test_a_companys_certificate_authority_is_trusted_by_its_setting_only(web, tmp_path, monkeypatch):
    company_authority = Authority(tmp_path / "company.pem")
    web.certificates["example.org"] = company_authority.get_tls_context("example.org")
    url = web.add_page("https://example.org/", "News")
    monkeypatch.setenv("SSL_CERT_FILE", company_authority.path)

    assert "web.ca_file" in str(get_fetch_error(url))
    assert fetch(url, Rules(ca_file=company_authority.path), timeout=5).body == b"News"
    assert (
        fetch(web.add_page("https://example.net/", "Public"), Rules(ca_file=company_authority.path), timeout=5).body
        == b"Public"
    )
    assert get_fetch_error(url, Rules(ca_file=str(tmp_path / "missing.pem"))).outcome == "misconfigured"


def test_a_redirect_to_an_unlisted_server_never_arrives(web):
    with Server(lambda request: FakeResponse("Internal")) as internal_server:
        url = web.add_redirect("https://example.org/", web.expose_server(internal_server).url)

        with pytest.raises(RequestRejectedError, match=r"example\.org redirects .* web\.networks"):
            fetch(url, Rules(ports=(443, internal_server.port)), timeout=5)
        assert internal_server.requests == []

        assert (
            fetch(url, Rules(networks=("127.0.0.1",), ports=(443, internal_server.port)), timeout=5).body == b"Internal"
        )


@pytest.mark.parametrize("location", ["file:///notes.txt", "https://a:b@example.org/", "http://[", "/\\example.net"])
def test_a_malformed_redirect_is_rejected(web, location):
    with pytest.raises(RequestRejectedError, match="redirects"):
        fetch(web.add_redirect("https://example.org/", location), Rules(), timeout=5)

    assert len(web.connections) == 1


def test_five_redirects_are_followed_and_no_more(web):
    web.add_page("http://example.org/0", "News")
    for index, status in enumerate([301, 302, 303, 307, 308, 302], 1):
        web.add_redirect(f"http://example.org/{index}", str(index - 1), status)

    assert fetch("http://example.org/5", Rules(), timeout=5).url == "http://example.org/0"
    assert "more than 5 times" in str(get_fetch_error("http://example.org/6"))


def test_a_redirect_written_in_utf8_is_followed(web):
    web.add_page("http://example.org/köln", "News")

    url = web.add_redirect("http://example.org/", "/köln".encode().decode("latin-1"))

    assert fetch(url, Rules(), timeout=5).url == "http://example.org/k%C3%B6ln"


def test_no_cookie_credential_or_referrer_is_carried(web, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("machine example.org login me password secret")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    url = web.add_page(
        "https://example.org/", FakeResponse(status=302, headers={"Location": "/news", "Set-Cookie": "a=1"})
    )
    web.add_page("https://example.org/news", "News")

    fetch(url, Rules(), timeout=5)

    assert set(web.requests[1].headers) == {"Host", "User-Agent", "Accept", "Accept-Encoding", "Connection"}


def test_this_servers_public_ip_is_rejected(web):
    url = web.add_page("https://example.org/", "News")
    web.own_ips.update(web.dns["example.org"])

    with pytest.raises(RequestRejectedError, match="the server that Lense runs on"):
        fetch(url, Rules(), timeout=5)

    assert web.connections == []


@pytest.mark.parametrize(
    ("service", "host", "is_rejected"),
    [
        ("127.0.0.1", "127.0.0.1", True),
        ("127.0.0.1", "[::ffff:127.0.0.1]", True),
        ("127.0.0.1", "[::1]", True),
        ("127.0.0.1", "10.0.0.2", True),
        ("localhost", "127.0.0.1", True),
        ("0.0.0.0", "127.0.0.2", True),
        ("SearXNG", "searxng", True),
        ("searxng", "10.0.0.7", True),
        ("10.0.0.7", "alias.example.org", True),
        ("127.0.0.1", "127.0.0.2", False),
        ("searxng", "10.0.0.8", False),
        ("gone", "10.0.0.7", False),
        ("not a host", "10.0.0.7", False),
    ],
)
def test_no_setting_opens_lenses_own_services(web, service, host, is_rejected):
    web.dns.update({"localhost": ["127.0.0.1"], "searxng": ["10.0.0.7"], "alias.example.org": ["10.0.0.7"]})
    web.own_ips.add("10.0.0.2")
    rules = Rules(networks=("0.0.0.0/0", "::/0"), ports=(8080, 8081), own_services=(f"{service}:8080",))

    assert ("own services" in explain(f"http://{host}:8080/", rules)) == is_rejected
    assert "may read" in explain(f"http://{host}:8081/", rules)


def test_reading_the_admins_searxng_is_rejected(web):
    with Server(lambda request: FakeResponse({"results": []})) as searxng:
        rules = Rules(("127.0.0.0/8",), (searxng.port,), own_services=(f"127.0.0.1:{searxng.port}",))

        with pytest.raises(RequestRejectedError, match="own services"):
            fetch(web.expose_server(searxng).url, rules, timeout=5)

    assert web.connections == []


def test_the_real_network_reads_an_opened_loopback_server():
    with Server(lambda request: FakeResponse("Intranet")) as server:
        rules = Rules(networks=("127.0.0.0/8", "::1"), ports=(server.port,))

        assert fetch(f"http://localhost:{server.port}", rules, timeout=5).body == b"Intranet"

    assert SYSTEM_SOCKET_BACKEND.is_local_ip(server.host)


@pytest.mark.parametrize(
    ("status", "headers", "outcome"),
    [
        (404, {}, "gone"),
        (410, {}, "gone"),
        (401, {}, "blocked"),
        (403, {}, "blocked"),
        (429, {}, "blocked"),
        (503, {"cf-mitigated": "challenge"}, "blocked"),
        (202, {"x-amzn-waf-action": "challenge"}, "blocked"),
        (500, {}, "http_error"),
        (302, {}, "http_error"),
    ],
)
def test_an_error_or_challenge_page_is_a_failed_read(web, status, headers, outcome):
    error = get_fetch_error(web.add_page("http://example.org/", FakeResponse("Access denied", status, headers)))

    assert error.outcome == outcome
    assert str(error).startswith("example.org ")


def test_a_site_that_is_missing_down_or_cut_off_is_unreachable(web):
    def stream_partial_page():
        yield b"<p>Half"
        raise ConnectionDroppedError

    web.dns["down.example.org"] = ["93.184.215.9"]
    web.add_page("http://cut.example.org/", lambda request: FakeResponse(stream_partial_page()))

    for name in ("missing", "down", "cut"):
        assert get_fetch_error(f"http://{name}.example.org/").outcome == "unreachable"


def test_logs_and_errors_hold_no_path(web, caplog):
    caplog.set_level("DEBUG")

    error = get_fetch_error(web.add_redirect("https://example.org/canary?canary", "/canary-moved"))

    assert "canary" not in caplog.text + str(error)


def test_explaining_a_url_never_connects(web):
    url = web.add_page("https://example.org/", "News")
    web.dns["wiki.example.org"] = ["10.0.0.7"]

    assert "on the public web" in explain(url, Rules())
    assert "leads to a private address" in explain("wiki.example.org", Rules())
    assert "opened by web.networks (10.0.0.7)" in explain("wiki.example.org", Rules(networks=("10.0.0.0/8",)))
    assert "No site called" in explain("missing.example.org", Rules())
    assert "http://" in explain("ftp://example.org", Rules())
    assert web.connections == []
