import threading

import pytest

from tests.fakes.server import FakeResponse
from tests.servers import wait_until
from tests.websearch.pages import build_article, publish_pages
from websearch.evidence.search_and_fetch import search_and_fetch
from websearch.gateway import AnswerQuota, SearchQuery
from websearch.passages.chunking import join_passages


@pytest.fixture
def search_top_pages(lense, load_gateway, search, web, monkeypatch):
    # A busy test machine must not trigger hedging.
    monkeypatch.setattr("websearch.evidence.search_and_fetch.HEDGE_DELAY_SECONDS", 30)
    monkeypatch.setattr("websearch.evidence.search_and_fetch.DEADLINE_SECONDS", 30)
    search.results = publish_pages(web, 5)
    return lambda budget=9000, **options: lense.run_coroutine(
        search_and_fetch(load_gateway(**options), SearchQuery("ferry harbour"), budget=budget)
    )


def get_fetched_indexes(outcome):
    return [index for index, result in enumerate(outcome.results) if result.page]


def test_the_top_three_pages_are_read_and_give_their_best_passages(search_top_pages, web):
    outcome = search_top_pages()
    assert [result.result.title for result in outcome.results] == [f"Harbour news {number}" for number in range(5)]
    assert get_fetched_indexes(outcome) == [0, 1, 2]
    assert "carries 101 people" in join_passages(outcome.results[1].passages)
    assert len(web.requests) == 3


def test_the_three_reads_run_together(search_top_pages, search, web):
    barrier = threading.Barrier(3, timeout=20)
    for title, url, _ in search.results[:3]:
        web.add_page(url, lambda request, title=title: [barrier.wait(), build_article(title)][1])
    assert get_fetched_indexes(search_top_pages()) == [0, 1, 2]


def test_a_failed_read_is_replaced_by_the_next_result(search_top_pages, search, web):
    web.add_page(search.results[1][1], FakeResponse("no", status=403))
    outcome = search_top_pages()
    assert get_fetched_indexes(outcome) == [0, 2, 3]
    assert "403" in outcome.results[1].error_message


def test_one_slow_site_holds_up_no_answer(search_top_pages, search, web, monkeypatch, get_ledger_rows):
    search_top_pages(cache_partition="warm")
    monkeypatch.setattr("websearch.evidence.search_and_fetch.HEDGE_DELAY_SECONDS", 0.3)
    web.add_hanging_page(search.results[0][1])
    outcome = search_top_pages()
    assert len(get_fetched_indexes(outcome)) >= 3
    assert not outcome.results[0].page
    wait_until(lambda: ("web.read", "stopped", "site0.example.org") in get_ledger_rows("action", "outcome", "host"))


def test_at_the_deadline_the_snippets_remain(search_top_pages, search, web, monkeypatch):
    monkeypatch.setattr("websearch.evidence.search_and_fetch.DEADLINE_SECONDS", 0.2)
    for _, url, _ in search.results:
        web.add_hanging_page(url)
    outcome = search_top_pages()
    assert get_fetched_indexes(outcome) == []
    assert outcome.results[0].result.snippet == "Snippet 0"


def test_equivalent_urls_are_fetched_once(search_top_pages, search, web):
    duplicate_urls = ["https://www.site0.example.org/news/", "http://site0.example.org/news?utm_source=feed#top"]
    search.results[1:1] = [("Copy", url, "") for url in duplicate_urls]
    assert [result.page.site for result in search_top_pages().results[:3]] == [
        f"site{number}.example.org" for number in range(3)
    ]


def test_a_redirect_to_another_result_does_not_count_as_a_page(search_top_pages, search, web):
    web.add_redirect(search.results[1][1], search.results[0][1])
    assert len({result.page.url for result in search_top_pages().results if result.page}) == 3


def test_with_reading_off_there_are_snippets_only(search_top_pages, configure, web):
    configure({"web.read": False})
    assert [(result.page, result.error_message) for result in search_top_pages().results] == [(None, "")] * 5
    assert web.lookups == []


def test_passages_fit_the_budget_and_come_from_deep_in_a_long_page(search_top_pages, search, web):
    filler = [f"Paragraph {number} of the minutes is about allotments, drains and parking." for number in range(400)]
    web.add_page(
        search.results[0][1], build_article("Minutes", "The harbour ferry was sold for 7 pounds.", filler=filler)
    )
    outcome = search_top_pages(budget=900)
    assert sum(len(join_passages(result.passages)) for result in outcome.results) <= 900
    assert "sold for 7 pounds" in join_passages(outcome.results[0].passages)


def test_top_results_stay_within_the_answers_reads(search_top_pages):
    quota = AnswerQuota(remaining_searches=1, remaining_fetches=2)
    assert get_fetched_indexes(search_top_pages(quota=quota)) == [0, 1]
    assert quota == AnswerQuota(0, 0)
