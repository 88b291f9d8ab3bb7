"""`BrowserProxy` alone, with HTTPX instead of Chromium."""

import httpx
import pytest

from tests.fakes.server import FakeResponse, Server
from websearch.network.connector import Connector
from websearch.network.rules import Rules
from websearch.rendering import relay
from websearch.rendering.proxy import BrowserProxy


@pytest.fixture
def rules():
    return Rules(block_domains=("blocked.example.net",))


@pytest.fixture
def proxy(web, rules):
    with BrowserProxy(relay.RequestRelay(Connector(rules, 30))) as browser_proxy:
        yield browser_proxy


@pytest.fixture
def client(proxy):
    headers = {"User-Agent": proxy.user_agent}
    with httpx.Client(proxy=proxy.url, verify=False, trust_env=False, headers=headers) as http_client:
        yield http_client


def get_error_message(proxy, response):
    return str(proxy.relay.get_recorded_error(response.headers))


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_only_plain_gets_from_the_page_itself_are_carried_out(web, client, scheme):
    url = web.add_page(f"{scheme}://example.org/", "News")

    responses = [
        client.post(url),
        client.get(url, headers={"Upgrade": "websocket"}),
        client.get(url, headers={"Sec-Purpose": "prefetch"}),
        client.get(url, headers={"User-Agent": "Chromium calling home"}),
    ]

    assert all(response.is_error for response in responses)
    assert web.lookups == []
    assert client.get(url).text == "News"


def test_cookies_and_credentials_cross_in_neither_direction(web, client):
    url = web.add_page(
        "https://example.org/", FakeResponse("News", headers={"Set-Cookie": "a=1", "Lense-Failure": "0"})
    )

    response = client.get(url, headers={"Cookie": "canary", "Authorization": "canary", "Referer": "canary"})

    assert "canary" not in str(web.requests[0].headers)
    assert not {"set-cookie", "lense-failure"} & set(response.headers)


def test_a_wrong_certificate_fails_although_chromium_never_sees_it(web, web_authority, proxy, client):
    web.certificates["example.org"] = web_authority.get_tls_context("other.example.net")

    assert "certificate" in get_error_message(proxy, client.get(web.add_page("https://example.org/", "News")))
    assert web.requests == []


def test_redirects_are_checked_and_counted(web, proxy, client):
    blocked_url = web.add_redirect("https://example.org/out", web.add_page("https://blocked.example.net/", "Blocked"))
    loop_url = web.add_redirect("https://example.org/loop", "/loop")

    assert "web.block_domains" in get_error_message(proxy, client.get(blocked_url, follow_redirects=True))
    assert "more than 5 times" in get_error_message(proxy, client.get(loop_url, follow_redirects=True))
    assert web.urls == ["example.org/out"] + ["example.org/loop"] * 6


def test_a_page_has_one_budget_of_bytes(web, client):
    url = web.add_page("http://example.org/big", FakeResponse(bytes(9 * 1024 * 1024)))

    assert [client.get(url).status_code for _ in range(5)] == [200, 200, 200, 502, 502]
    assert len(web.requests) == 4


def test_a_page_has_one_budget_of_requests(web, client):
    url = web.add_page("http://example.org/", "News")

    statuses = [client.get(url).status_code for _ in range(relay.MAX_REQUESTS + 1)]

    assert statuses == [200] * relay.MAX_REQUESTS + [502]


@pytest.mark.parametrize("rules", [Rules(proxy="proxy.internal:3128")])
def test_rendering_goes_through_the_admins_proxy(web, client):
    url = web.add_page("http://example.org/", "Direct")
    with Server(
        lambda request: FakeResponse("Proxied", status=403 if request.method == "CONNECT" else 200)
    ) as upstream:
        web.dns["proxy.internal"] = ["10.0.0.8"]
        web.add_route("10.0.0.8", 3128, upstream)

        assert client.get(url).text == "Proxied"

    assert web.requests == []
