"""Behaviour specific to one provider."""

import pytest

from lense.core.errors import LimitExceededError
from tests.fakes.server import FakeResponse

RESULTS = [("Harbour news", "https://example.org/news", "The harbour reopened")]


@pytest.mark.parametrize("status", [200, 202])
def test_duckduckgo_human_check_is_reported_as_blocked(duckduckgo, get_failure, status):
    duckduckgo.fault = FakeResponse(duckduckgo.CHALLENGE, status)
    failure = get_failure()
    assert (failure.outcome, "human check" in str(failure)) == ("blocked", True)


def test_duckduckgo_image_search_without_a_token_is_blocked_and_does_not_quote_the_query(duckduckgo, get_failure):
    duckduckgo.fault = FakeResponse("<html></html>")
    failure = get_failure("canary", images=True)
    assert (failure.outcome, "canary" in str(failure)) == ("blocked", False)


def test_duckduckgo_failure_asks_no_other_engine_of_ddgs(duckduckgo, get_failure, monkeypatch):
    from ddgs.http_client import HttpClient

    requested_urls, request = [], HttpClient.request

    def send_to_fake_only(client, method, url, **options):
        requested_urls.append(url)
        assert url.startswith(duckduckgo.url)
        return request(client, method, url, **options)

    monkeypatch.setattr(HttpClient, "request", send_to_fake_only)
    duckduckgo.fault = FakeResponse("", 202)
    assert get_failure().outcome == "blocked"
    assert requested_urls == [f"{duckduckgo.url}/html/"]


def test_duckduckgo_adverts_are_dropped_and_bangs_are_words(duckduckgo, run_search):
    html_rows = [
        duckduckgo.build_row("Advert", "https://shop.example.net/", "", kind="result--ad"),
        duckduckgo.build_row("Advert", "https://duckduckgo.com/y.js?ad=1", ""),
        duckduckgo.build_row("About challenge-form", "https://example.org/", 'class="no-results" and /anomaly.js'),
    ]
    duckduckgo.fault = FakeResponse(f"<html><body>{''.join(html_rows)}</body></html>".replace("&quot;", '"'))
    assert [result.url for result in run_search("!w \\harbour").results] == ["https://example.org/"]
    assert duckduckgo.queries == ["w harbour"]


def build_engine_failure(reason):
    return FakeResponse({"results": [], "unresponsive_engines": [["one", reason]]})


@pytest.mark.parametrize(
    ("fault", "outcome", "fix"),
    [
        (FakeResponse("Forbidden", 403), "misconfigured", "search.formats in its settings.yml"),
        (FakeResponse("Too Many Requests", 429), "rate_limited", "server.limiter: false"),
        (FakeResponse("Not found", 404), "misconfigured", "web.searxng_url"),
        (build_engine_failure("timeout"), "unavailable", "engines in its settings.yml"),
        (build_engine_failure("Suspended: CAPTCHA"), "blocked", "engines in its settings.yml"),
        (build_engine_failure("too many requests"), "rate_limited", "engines in its settings.yml"),
    ],
)
def test_searxng_faults_are_told_apart_and_name_the_line_to_change(search, get_failure, fault, outcome, fix):
    search.fault = fault
    failure = get_failure()
    assert (failure.outcome, fix in str(failure)) == (outcome, True)


def test_searxng_results_count_even_if_some_engines_failed(search, run_search):
    row = {"url": "https://example.org/", "title": "News", "publishedDate": "2026-03-04T10:00:00"}
    search.fault = FakeResponse({"results": [row], "unresponsive_engines": [["one", "timeout"]]})
    assert run_search().results[0].date == "2026-03-04"


def test_searxng_engine_selectors_are_stripped(search, run_search):
    run_search("!!w :fr <3 harbour!")
    assert search.queries == ["w fr 3 harbour!"]


@pytest.mark.parametrize("path", ["/searx", "/searx/", "/searx/search?q=<query>"])
def test_searxng_on_the_lan_may_live_under_a_path(search, configure, run_search, path):
    configure({"web.searxng_url": search.url + path})
    run_search()
    assert search.requests[0].path == "/searx/search"


def test_an_endless_response_is_cut_off(search, get_failure):
    search.fault = FakeResponse(iter(lambda: b"{" * 100_000, None))
    assert "far more" in str(get_failure())


def test_brave_reports_a_wrong_key_as_a_422(provider, get_failure):
    provider("brave").fault = FakeResponse({"error": {"code": "SUBSCRIPTION_TOKEN_INVALID"}}, 422)
    assert get_failure().outcome == "bad_key"


def test_brave_is_asked_again_after_a_burst_limit(provider, run_search):
    brave = provider("brave")
    faults = [
        None,
        FakeResponse(
            {"error": {"code": "RATE_LIMITED", "meta": {"quota_limit": 2000}}}, 429, {"X-RateLimit-Reset": "0, 9"}
        ),
    ]
    brave.results, brave.fault = RESULTS, lambda request: faults.pop()
    assert run_search().outcome == "found"


def test_brave_is_asked_again_without_a_language_that_it_lacks(provider, run_search):
    brave = provider("brave")
    brave.results = RESULTS
    brave.fault = lambda request: (
        "search_lang" in request.query and FakeResponse({"error": {"code": "VALIDATION"}}, 422)
    )
    assert run_search(language="cy").outcome == "found"


def test_tavily_dates_become_iso_dates(provider, run_search):
    row = {"url": "https://example.org/", "title": "News", "published_date": "Wed, 04 Mar 2026 10:00:00 GMT"}
    provider("tavily").fault = FakeResponse({"results": [row]})
    assert run_search().results[0].date == "2026-03-04"


def test_openai_gets_only_the_query_and_stores_nothing(provider, run_search):
    openai = provider("openai")
    openai.results = RESULTS
    [result] = run_search("tides").results
    assert (result.url, result.snippet) == ("https://example.org/news", "OpenAI's summary: The harbour reopened")
    body = openai.requests[0].json
    assert (body["input"], body["store"], body["max_tool_calls"]) == ("tides", False, 1)


def test_openai_is_charged_for_its_tokens_as_well_and_only_once(provider, configure, run_search, get_ledger_rows):
    provider("openai").results = RESULTS
    configure({"web.openai_model": "gpt-4.1"})  # $2 and $8 a million
    run_search(), run_search()
    assert get_ledger_rows("outcome", "detail", "input_tokens", "output_tokens", "cost") == [
        ("found", "gpt-4.1", 8000, 500, 10_000 + 16_000 + 4000),
        ("cached", "", None, None, 0),
    ]


def test_openai_does_not_search_when_a_limit_leaves_only_the_fee(provider, configure, run_search):
    openai = provider("openai")
    configure({"web.openai_model": "gpt-4.1", "activity.daily_spend": 0.02})
    with pytest.raises(LimitExceededError):
        run_search()
    assert openai.requests == []


@pytest.mark.parametrize("output", [[], [{"type": "web_search_call", "status": "failed"}]])
def test_openai_search_that_failed_inside_a_200_is_a_failure(provider, get_failure, output):
    provider("openai").fault = FakeResponse({"status": "completed", "output": output})
    assert get_failure().outcome == "unavailable"


def test_openai_borrows_only_a_key_that_was_entered_for_openai_itself(provider, configure, run_search, get_failure):
    openai = provider("openai")
    configure({"web.openai_key": "", "web.openai_model": ""})
    configure({"ai.provider": "openai", "ai.model": "chosen", "ai.api_key": "the-admins-key"})
    run_search()
    assert (openai.requests[0].headers["Authorization"], openai.requests[0].json["model"]) == (
        "Bearer the-admins-key",
        "chosen",
    )
    configure({"ai.base_url": "https://gateway.example.org/v1", "ai.api_key": "the-gateways-key"})
    assert get_failure().outcome == "misconfigured"
    assert len(openai.requests) == 1
