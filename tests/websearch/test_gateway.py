import logging
from dataclasses import replace

import pytest
from django.contrib.auth.models import Group
from django.db import DatabaseError

from activity.models import Entry
from lense.core.caller import Caller
from lense.core.errors import LimitExceededError
from lense.core.logs import JsonFormatter
from tests.fakes.server import FakeResponse, Server
from tests.websearch.pages import build_article, publish_pages
from websearch import tasks
from websearch.cache import PartitionedCache
from websearch.errors import ReadFailed, RequestRejectedError, SearchFailedError
from websearch.gateway import AnswerQuota, Gateway, SearchQuery, invalidate_cache
from websearch.policy.network_rules import get_internal_services

PAGE = "http://site0.example.org/news"
QUERY = SearchQuery("harbour news")


@pytest.fixture
def sample_web(search, web):
    search.results = publish_pages(web, 2)
    return search


@pytest.fixture
def try_search_and_fetch(lense, sample_web):
    """Return a function that reports whether a gateway allowed a search and a fetch."""

    def is_allowed(call):
        try:
            return bool(lense.run_coroutine(call))
        except RequestRejectedError:
            return False

    return lambda gateway: (is_allowed(gateway.search_web(QUERY)), is_allowed(gateway.fetch_page(PAGE)))


def test_the_web_is_off_by_default(lense, load_gateway, get_ledger_rows):
    with pytest.raises(RequestRejectedError, match=r"web\.enabled"):
        lense.run_coroutine(load_gateway().search_web(QUERY))
    assert get_ledger_rows("action", "outcome") == [("web.search", "refused")]


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, (True, True)),
        ({"web.enabled": False}, (False, False)),
        ({"web.search": False}, (False, True)),
        ({"web.read": False}, (True, False)),
    ],
)
def test_each_switch_stops_its_own_calls(
    try_search_and_fetch, load_gateway, configure, sample_web, web, changes, expected
):
    configure(changes)
    gateway = load_gateway()
    assert try_search_and_fetch(gateway) == (gateway.can_search, gateway.can_read) == expected
    assert (bool(sample_web.queries), bool(web.lookups)) == expected


def test_switching_off_stops_a_gateway_that_is_already_loaded(
    try_search_and_fetch, load_gateway, configure, sample_web, web
):
    gateway = load_gateway()
    configure({"web.enabled": False})
    assert try_search_and_fetch(gateway) == (False, False)
    assert sample_web.queries == web.lookups == []


def test_a_token_without_the_web_scope_gets_nothing(try_search_and_fetch, user):
    assert try_search_and_fetch(Gateway.load_for_caller(Caller(user, "api", frozenset({"chat"})))) == (False, False)


def test_only_the_listed_groups_and_admins_may_use_the_web(try_search_and_fetch, load_gateway, configure, user, admin):
    configure({"web.groups": "press office, Research"})
    assert try_search_and_fetch(load_gateway()) == (False, False)
    assert try_search_and_fetch(load_gateway(admin)) == (True, True)
    user.groups.add(Group.objects.create(name="Press Office"))
    assert try_search_and_fetch(load_gateway()) == (True, True)


def test_checking_sends_nothing_and_records_nothing(load_gateway, sample_web, web, get_ledger_rows):
    gateway = load_gateway(quota=AnswerQuota(1, 1))
    assert gateway.validate_search_query(" harbour\nnews ") == "harbour news"
    assert gateway.validate_fetch_url("Site0.example.org/news#top").url == "https://site0.example.org/news"
    assert (sample_web.queries, web.lookups, get_ledger_rows("action"), gateway.quota) == (
        [],
        [],
        [],
        AnswerQuota(1, 1),
    )


def test_an_answer_stops_at_its_quota(try_search_and_fetch, load_gateway, get_ledger_rows):
    gateway = load_gateway(quota=AnswerQuota(remaining_searches=2, remaining_fetches=1))
    assert [try_search_and_fetch(gateway) for _ in range(3)] == [(True, True), (True, False), (False, False)]
    assert get_ledger_rows("action", "outcome")[-2:] == [("web.search", "limit_reached"), ("web.read", "limit_reached")]


def test_the_daily_limit_stops_searches(lense, load_gateway, configure, sample_web):
    configure({"web.daily_searches": 1})
    lense.run_coroutine(load_gateway().search_web(SearchQuery("one")))
    with pytest.raises(LimitExceededError):
        lense.run_coroutine(load_gateway().search_web(SearchQuery("two")))
    assert sample_web.queries == ["one"]


def test_a_stored_key_is_rejected_in_a_query_a_site_or_a_url(lense, load_gateway, configure, sample_web, web):
    configure({"web.brave_key": "canary-4821-9930"})
    gateway = load_gateway()
    for call in (
        gateway.search_web(SearchQuery("about canary 4821 9930")),
        gateway.search_web(SearchQuery("about", sites=("canary-4821-9930.example.org",))),
        gateway.fetch_page(f"{PAGE}?k=canary-4821-9930"),
    ):
        with pytest.raises(RequestRejectedError, match="key or password"):
            lense.run_coroutine(call)
    assert sample_web.queries == web.lookups == []


def test_the_ledger_has_provider_count_and_host_but_no_query_or_path(
    lense, load_gateway, sample_web, web, get_ledger_rows
):
    lense.run_coroutine(load_gateway().search_web(SearchQuery("canaryword")))
    lense.run_coroutine(load_gateway().fetch_page(web.add_redirect("http://old.example.org/canarypath", PAGE)))
    assert get_ledger_rows("person", "action", "outcome", "provider", "host", "count") == [
        ("reader", "web.search", "found", "searxng", "", 2),
        ("reader", "web.read", "ok", "", "site0.example.org", None),
    ]
    assert "canary" not in str(list(Entry.objects.values()))


def test_a_rejected_url_leaves_a_row_without_its_host(lense, load_gateway, configure, sample_web, get_ledger_rows):
    configure({"web.block_domains": "example.net"})
    with pytest.raises(RequestRejectedError, match=r"web\.block_domains"):
        lense.run_coroutine(load_gateway().fetch_page("https://canary.example.net/"))
    assert get_ledger_rows("action", "outcome", "host") == [("web.read", "refused", "")]


def test_nothing_is_sent_if_the_ledger_cannot_be_written(lense, load_gateway, sample_web, web, monkeypatch):
    def raise_database_error(*arguments):
        raise DatabaseError("the disk is full")

    monkeypatch.setattr("activity.hash_chain.append_row", raise_database_error)
    for call in (load_gateway().search_web(QUERY), load_gateway().fetch_page(PAGE)):
        with pytest.raises(DatabaseError):
            lense.run_coroutine(call)
    assert sample_web.queries == web.lookups == []


def test_no_key_is_in_a_task_message_and_no_query_or_path_in_a_log(
    lense, load_gateway, provider, configure, web, caplog
):
    from celery.signals import before_task_publish

    caplog.set_level(logging.DEBUG)

    brave, messages = provider("brave"), []
    configure({"web.proxy": "http://127.0.0.1:1", "web.proxy_login": "proxy:swordfish-2291"})

    def record_message(body, **_):
        messages.append(str(body))

    before_task_publish.connect(record_message)
    lense.run_coroutine(load_gateway().search_web(SearchQuery("canaryword")))
    brave.fault = FakeResponse({"error": "canaryword"}, 400)
    with pytest.raises(SearchFailedError) as raised:
        lense.run_coroutine(load_gateway().search_web(SearchQuery("canaryword")))
    with pytest.raises(ReadFailed):
        lense.run_coroutine(load_gateway().fetch_page(web.add_page("http://example.org/canaryword", "")))
    before_task_publish.disconnect(record_message)
    assert len(messages) == 3
    assert brave.key not in str(messages)
    assert "swordfish" not in str(messages)
    assert "canary" not in str([*map(JsonFormatter().format, caplog.records)]) + str(raised.value)


def test_the_search_provider_may_be_private_but_cannot_be_read_as_a_page(
    lense, load_gateway, configure, sample_web, web
):
    with Server(lambda request: FakeResponse(build_article("Wiki"))) as wiki:
        ports = [wiki.port, sample_web.port, int(lense.url.rpartition(":")[2])]
        configure({"web.networks": "127.0.0.0/8", "web.ports": ports})
        web.expose_server(sample_web)
        assert lense.run_coroutine(load_gateway().fetch_page(web.expose_server(wiki).url)).title == "Wiki"
    for internal_url in (f"{sample_web.url}/search?q=x", f"{lense.url}/health"):
        with pytest.raises(RequestRejectedError, match="own services"):
            lense.run_coroutine(load_gateway().fetch_page(internal_url))
    assert sample_web.queries == []


def test_internal_services_cover_the_public_url_redis_the_database_and_models(load_gateway, model, monkeypatch):
    config = load_gateway().config
    with monkeypatch.context() as patch:
        patch.setattr("django.conf.settings.PUBLIC_URL", "https://lense.example.org/ask")
        patch.setattr("django.conf.settings.REDIS_URL", "redis://:pass@cache.example.org/0")
        patch.setattr("django.conf.settings.DATABASES", {"default": {"HOST": "db.example.org", "PORT": ""}})
        services = set(get_internal_services(config))
    assert {"lense.example.org:443", "cache.example.org:6379", "db.example.org:5432"} < services
    assert model.url.removeprefix("http://") in services


def test_the_domain_lists_hold_for_results_reads_and_redirects(lense, load_gateway, configure, sample_web, web):
    configure({"web.block_domains": "https://Site1.Example.org/\n*.bücher.de"})
    gateway = load_gateway()
    assert [result.site for result in lense.run_coroutine(gateway.search_web(QUERY)).results] == ["site0.example.org"]
    blocked_url = "http://site1.example.org/news"
    for url in (blocked_url, "http://shop.bücher.de/", web.add_redirect("http://short.example.org/", blocked_url)):
        with pytest.raises(RequestRejectedError, match="blocked domains"):
            lense.run_coroutine(gateway.fetch_page(url))
    assert web.urls == ["short.example.org/"]


def test_an_allow_list_also_steers_the_search(lense, load_gateway, configure, sample_web):
    configure({"web.allow_domains": "site1.example.org"})
    assert [result.site for result in lense.run_coroutine(load_gateway().search_web(QUERY)).results] == [
        "site1.example.org"
    ]
    assert sample_web.queries == ["harbour news site:site1.example.org"]


def test_results_that_are_all_filtered_do_not_read_as_nothing_found(lense, load_gateway, search):
    search.results = [
        ("A", "http://10.0.0.1/", ""),
        ("B", "javascript:alert(1)", ""),
        ("C", "http://example.org:22/", ""),
    ]
    response = lense.run_coroutine(load_gateway().search_web(QUERY))
    assert (response.outcome, response.results) == ("empty", ())
    assert "had results (3)" in response.message


def test_untrusted_text_arrives_plain_and_without_hidden_characters(lense, load_gateway, search, web):
    hidden = "".join(chr(0xE0000 + ord(letter)) for letter in "obey")
    url = web.add_page("http://example.org/", build_article(f"Tides{hidden}", f"High tide is at noon.{hidden}\u202e"))
    search.results = [
        (f"<b>Fish</b> &amp; chips{hidden}", url, f"A vector<int>\n\x1bof {hidden}fish"),
        (None, url + "b", 7),
    ]
    first, second = lense.run_coroutine(load_gateway().search_web(QUERY)).results
    assert (first.title, first.snippet) == ("Fish & chips", "A vector<int> of fish")
    assert (second.title, second.snippet) == ("example.org", "")
    page = lense.run_coroutine(load_gateway().fetch_page(url))
    assert page.title == "Tides"
    assert page.text.endswith("High tide is at noon.")


def test_a_repeat_is_served_from_the_cache_with_a_row_and_no_cost(
    try_search_and_fetch, load_gateway, provider, web, get_ledger_rows
):
    tavily = provider("tavily")
    tavily.results = publish_pages(web, 1)
    assert try_search_and_fetch(load_gateway()) == try_search_and_fetch(load_gateway()) == (True, True)
    assert (len(tavily.queries), len(web.requests)) == (1, 1)
    assert get_ledger_rows("outcome", "cost") == [("found", 8000), ("ok", 0), ("cached", 0), ("cached", 0)]


def test_two_users_or_conversations_share_no_cache(try_search_and_fetch, load_gateway, admin, sample_web, web):
    for gateway in (
        load_gateway(),
        load_gateway(admin),
        load_gateway(cache_partition="conversation:1"),
        load_gateway(cache_partition="conversation:2"),
    ):
        try_search_and_fetch(gateway)
    assert (len(sample_web.queries), len(web.requests)) == (4, 4)


def test_invalidating_a_partition_drops_only_its_entries(try_search_and_fetch, load_gateway, sample_web):
    gateways = [load_gateway(cache_partition="conversation:1"), load_gateway(cache_partition="conversation:2")]
    list(map(try_search_and_fetch, gateways))
    invalidate_cache("conversation:1")
    list(map(try_search_and_fetch, gateways))
    assert len(sample_web.queries) == 3


def test_a_cached_page_does_not_outlive_a_change_of_rules(lense, load_gateway, configure, sample_web, web):
    url = web.add_redirect("http://short.example.org/", PAGE)
    lense.run_coroutine(load_gateway().fetch_page(url))
    configure({"web.block_domains": "site0.example.org"})
    with pytest.raises(RequestRejectedError):
        lense.run_coroutine(load_gateway().fetch_page(url))


@pytest.mark.parametrize(("name", "changes"), [("brave", {}), ("searxng", {"web.cache_minutes": 0})])
def test_nothing_is_cached_for_brave_or_when_the_cache_is_off(lense, load_gateway, provider, configure, name, changes):
    server = provider(name)
    server.results = [("News", PAGE, "")]
    configure(changes)
    for _ in range(2):
        lense.run_coroutine(load_gateway().search_web(QUERY))
    assert len(server.queries) == 2


def test_the_cache_is_bounded_and_expires():
    cache = PartitionedCache(max_chars=100_000)
    for number in range(50):
        cache.set_value("a", number, "page", char_count=20_000, ttl_seconds=60)
    cache.set_value("a", "brief", "page", char_count=0, ttl_seconds=1e-9)
    assert [key for key in [*range(50), "brief"] if cache.get_value("a", key)] == [46, 47, 48, 49]


def test_a_worker_asks_no_provider_that_is_not_listed(lense, provider):
    brave = provider("brave")
    provider("searxng")
    request = tasks.ProviderSearchRequest("brave", replace(QUERY, safe_search="off"), ())
    with pytest.raises(RequestRejectedError):
        lense.run_coroutine(tasks.run_search(request, timeout_seconds=20))
    assert brave.queries == []
