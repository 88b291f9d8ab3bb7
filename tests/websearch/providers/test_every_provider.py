"""Behaviour that all providers share."""

import ssl

import pytest
import trustme

from lense.core import http_clients
from tests.fakes.server import FakeResponse, Server
from websearch.providers.registry import PROVIDERS
from websearch.providers.results import SearchResultImage

RESULTS = [
    ("Harbour news", "https://www.example.org/news?a=1&b=x%26y", "The harbour reopened"),
    ("Blocked", "https://ads.example.net/", "Buy now"),
]


@pytest.fixture(params=PROVIDERS)
def name(request):
    return request.param


def test_results_arrive_whole_filtered_and_priced(name, provider, configure, run_search, get_ledger_rows):
    server = provider(name)
    configure({"web.block_domains": "example.net"})
    assert (run_search().outcome, run_search().message) == ("empty", "The search found nothing.")
    server.results = RESULTS
    [result] = run_search("tides & times").results
    assert (result.title, result.url, result.site) == (*RESULTS[0][:2], "example.org")
    assert result.snippet.endswith("The harbour reopened")
    assert server.queries[-1] == "tides & times"
    assert get_ledger_rows("provider", "outcome", "count", "cost")[-1] == (
        name,
        "found",
        1,
        PROVIDERS[name].price * 1000,
    )
    if PROVIDERS[name].price:
        assert server.key in str(server.requests[-1].headers)


def test_a_failure_never_reads_as_nothing_found(name, provider, get_failure, get_ledger_rows):
    server = provider(name)
    with Server(lambda request: FakeResponse("")) as other_server:
        for fault, outcomes in [
            (FakeResponse("<h1>Down</h1>", 503), ["unavailable"]),
            (FakeResponse("Slow down", 429), ["rate_limited"]),
            (FakeResponse("", 302, {"Location": other_server.url}), ["misconfigured"]),
            (FakeResponse("<html><p>Sign in to the guest network</p></html>"), ["unavailable", "misconfigured"]),
            (FakeResponse({"unexpected": True}), ["unavailable"]),
            (FakeResponse(""), ["unavailable", "misconfigured"]),
        ]:
            server.fault = fault
            assert get_failure().outcome in outcomes
    assert other_server.requests == []
    server.close()
    assert "could not reach" in str(get_failure())
    assert {cost for (cost,) in get_ledger_rows("cost")} == {0}


@pytest.mark.parametrize("name", [name for name, provider in PROVIDERS.items() if provider.price])
def test_a_wrong_or_missing_key_is_named(name, provider, configure, get_failure):
    server = provider(name)
    server.fault = FakeResponse({"error": f"{server.key} is wrong"}, 401)
    failure = get_failure()
    assert (failure.outcome, f"web.{name}_key" in str(failure), server.key in str(failure)) == ("bad_key", True, False)
    configure({f"web.{name}_key": ""})
    assert f"web.{name}_key is not set" in str(get_failure())
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("brave", FakeResponse({"error": {"code": "QUOTA_LIMITED"}}, 429, {"X-RateLimit-Reset": "1, 90000"})),
        ("tavily", FakeResponse({"detail": {"error": "Plan limit"}}, 432)),
        ("exa", FakeResponse({"error": "Payment required"}, 402)),
        ("serper", FakeResponse({"message": "Not enough credits"}, 400)),
        ("openai", FakeResponse({"error": {"code": "insufficient_quota"}}, 429, {"Retry-After": "1"})),
    ],
)
def test_spent_credit_is_its_own_outcome_and_is_not_retried(name, fault, provider, get_failure):
    server = provider(name)
    server.fault = fault
    assert (get_failure().outcome, len(server.requests)) == ("out_of_credit", 1)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("duckduckgo", {"df": "w", "l": "uk-de", "kp": "1", "q": "tides site:example.org"}),
        ("searxng", {"time_range": "week", "language": "de-GB", "safesearch": "2", "q": "tides site:example.org"}),
        ("brave", {"freshness": "pw", "search_lang": "de", "country": "GB", "safesearch": "strict"}),
        ("tavily", {"time_range": "week", "language": "de", "safe_search": True, "include_domains": ["example.org"]}),
        ("exa", {"userLocation": "GB", "moderation": True, "includeDomains": ["example.org"]}),
        ("serper", {"tbs": "qdr:w", "hl": "de", "gl": "gb", "q": "tides site:example.org"}),
    ],
)
def test_language_region_and_safe_search_are_settings_and_no_language_is_sent_by_default(
    name, expected, provider, configure, run_search
):
    server = provider(name)
    run_search()
    configure({"web.language": "DE", "web.region": "uk", "web.safe_search": "strict"})
    run_search("tides", time_range="week", sites=("example.org",), safe_search="off")
    default_params, configured_params = (request.query or request.json for request in server.requests)
    assert not default_params.keys() & {"language", "search_lang", "country", "hl", "gl", "userLocation"}
    assert default_params.get("l", "wt-wt") == "wt-wt"
    assert expected.items() <= configured_params.items()


@pytest.mark.parametrize("name", [name for name, provider in PROVIDERS.items() if provider.supports_images])
def test_images_come_with_their_page_and_size(name, provider, run_search):
    provider(name).results = [("Pier", "https://example.org/pier", "")]
    [result] = run_search(images=True).results
    assert result.url == "https://example.org/pier"
    assert result.image == SearchResultImage(f"{result.url}.jpg", f"{result.url}.small.jpg", 800, 600)


@pytest.fixture
def set_environment_variable(monkeypatch):
    """Sets a variable as if Lense had been started with it."""

    def set_variable(variable, value):
        monkeypatch.setenv(variable, value)
        monkeypatch.setattr(http_clients, "_idle_clients", [])
        http_clients.get_tls_context.cache_clear()

    yield set_variable
    http_clients.get_tls_context.cache_clear()


@pytest.mark.parametrize("name", ["duckduckgo", "searxng", "tavily"])
def test_searches_use_the_companys_proxy(name, provider, run_search, set_environment_variable):
    server = provider(name)
    with type(server)() as proxy:
        set_environment_variable("HTTP_PROXY", proxy.url)
        run_search("by proxy")
        set_environment_variable("NO_PROXY", "127.0.0.1")
        run_search("direct")
    assert (proxy.queries, server.queries) == (["by proxy"], ["direct"])


@pytest.mark.parametrize("name", ["duckduckgo", "searxng", "tavily"])
def test_searches_trust_the_companys_certificate_authority(
    name, provider, run_search, get_failure, set_environment_variable, tmp_path
):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    provider(name, tls=tls).results = RESULTS
    assert "SSL_CERT_FILE" in str(get_failure())
    set_environment_variable("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    assert run_search().outcome == "found"
