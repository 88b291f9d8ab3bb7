from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from django.core.cache import cache

from lense.core.caller import CONSOLE
from tests.fakes.server import FakeResponse
from websearch.diagnostics import check_provider
from websearch.errors import RequestRejectedError, SearchFailedError
from websearch.providers import health
from websearch.providers.registry import PROVIDERS

RESULTS = [("Harbour news", "https://example.org/news", "The harbour reopened")]


@pytest.fixture
def servers(provider, configure):
    """DuckDuckGo with SearXNG to fall back on; Brave has a key but is not listed."""
    servers = SimpleNamespace(**{name: provider(name) for name in ("brave", "searxng", "duckduckgo")})
    for server in vars(servers).values():
        server.results = RESULTS
    configure({"web.fallbacks": "SearXNG"})
    return servers


def test_a_blocked_provider_enters_cooldown_and_the_next_listed_one_answers(
    servers, run_search, configure, get_ledger_rows
):
    configure({"web.daily_searches": 3})  # skipping a provider in cooldown does not count
    servers.duckduckgo.fault = FakeResponse(servers.duckduckgo.CHALLENGE, 202)
    assert [run_search(text).provider for text in ("one", "two")] == ["searxng", "searxng"]
    assert servers.duckduckgo.queries == ["one"]
    assert get_ledger_rows("provider", "outcome") == [("duckduckgo", "blocked"), ("searxng", "found")] * 2


def test_when_all_fail_each_cause_is_named_and_no_unlisted_provider_is_asked(servers, get_failure):
    servers.duckduckgo.fault, servers.searxng.fault = FakeResponse("", 202), FakeResponse("", 403)
    failure = get_failure()
    assert failure.outcome == "blocked"
    assert "human check" in str(failure)
    assert "search.formats" in str(failure)
    assert servers.brave.requests == []


def test_nothing_found_is_an_answer_and_goes_no_further(servers, run_search):
    servers.duckduckgo.results = []
    assert (run_search().outcome, servers.searxng.queries) == ("empty", [])


def test_image_search_goes_to_a_listed_provider_that_has_it(servers, provider, configure, run_search):
    provider("tavily")
    assert run_search(images=True).provider == "searxng"
    configure({"web.fallbacks": []})
    with pytest.raises(RequestRejectedError, match="image search"):
        run_search(images=True)


@pytest.fixture
def sleep_durations(monkeypatch):
    """The seconds that each search would have slept for its rate limit, on a frozen clock."""
    durations = []
    clock = SimpleNamespace(time=lambda: 1000.0, sleep=lambda seconds: seconds in (0.002,) or durations.append(seconds))
    monkeypatch.setattr(health, "time", clock)
    cache.clear()
    return durations


def test_brave_is_rate_limited_across_workers(sleep_durations):
    with ThreadPoolExecutor(6) as workers:
        list(workers.map(lambda _: health.wait_for_rate_limit(PROVIDERS["brave"], 60), range(6)))
    assert sorted(sleep_durations) == [0, 1, 2, 3, 4, 5]


def test_a_long_queue_is_rejected_instead_of_waited_for(search, configure, run_search, get_failure, sleep_durations):
    configure({"web.searxng_per_minute": 1})
    run_search("one")
    assert get_failure("two").outcome == "rate_limited"
    assert search.queries == ["one"]


def test_the_settings_page_shows_each_providers_recent_health(servers, run_search, create_page_client, admin):
    run_search("one")
    servers.duckduckgo.fault = FakeResponse("", 202)
    run_search("two")
    page = create_page_client(admin).get("/settings/web").text
    assert "DuckDuckGo: 1 of 2 recent searches worked. DuckDuckGo asked for a human check" in page
    assert "SearXNG: 1 of 1 recent searches worked." in page


def test_the_test_button_searches_each_listed_provider_through_the_ledger(lense, servers, get_ledger_rows):
    assert "DuckDuckGo works: 1 result" in lense.run_coroutine(check_provider(CONSOLE))
    servers.searxng.fault = FakeResponse("", 403)
    with pytest.raises(SearchFailedError, match=r"DuckDuckGo works.*search\.formats"):
        lense.run_coroutine(check_provider(CONSOLE))
    assert [outcome for (outcome,) in get_ledger_rows("outcome")] == ["found", "found", "found", "misconfigured"]


def test_a_successful_test_search_ends_the_cooldown(lense, servers, run_search):
    servers.duckduckgo.fault = FakeResponse("", 202)
    run_search("one")
    servers.duckduckgo.fault = None
    lense.run_coroutine(check_provider(CONSOLE))
    assert run_search("two").provider == "duckduckgo"


def test_a_test_that_finds_nothing_is_no_success(lense, search):
    with pytest.raises(SearchFailedError, match="found nothing"):
        lense.run_coroutine(check_provider(CONSOLE))


def test_a_providers_cookie_does_not_link_one_search_to_the_next(search, run_search):
    search.fault = FakeResponse({"results": []}, headers={"Set-Cookie": "visitor=1"})
    run_search("one"), run_search("two")
    assert [request.headers["Cookie"] for request in search.requests] == [None, None]
