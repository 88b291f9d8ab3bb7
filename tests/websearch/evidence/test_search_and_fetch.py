import asyncio
import gzip
import threading
import time

import pytest

from tests.fakes.server import FakeResponse
from tests.websearch.pages import FILLER, build_article, build_pdf, publish_pages
from websearch.evidence.fetch import MAX_CONCURRENT_FETCHES, FetchBatch
from websearch.fetching import fallback_chain

URL = "http://example.org/page"


def test_search_gives_titles_urls_sites_and_snippets(api, search):
    search.results = [("News", "https://www.example.org/news", "Reopened"), ("Other", "https://example.net/", "")]
    body = {"query": " harbour\nnews ", "time_range": "Week", "sites": "https://Example.org/", "language": "de-AT"}
    result = {"title": "News", "url": search.results[0][1], "site": "example.org", "snippet": "Reopened", "date": ""}
    assert api.post("/search", json=body).json() == {
        "outcome": "found",
        "provider": "searxng",
        "message": "",
        "results": [result],
    }
    assert {"time_range": "week", "language": "de"}.items() <= search.requests[0].query.items()


@pytest.mark.parametrize("path", ["/search", "/image-search"])
def test_a_providers_failure_is_a_200_that_names_it(api, search, path):
    search.fault = FakeResponse("", 429)
    response = api.post(path, json={"query": "harbour"})
    assert (response.status_code, response.json()["outcome"], response.json()["results"]) == (200, "rate_limited", [])


def test_image_search_gives_image_thumbnail_page_and_size(api, search):
    search.results = [("Pier", URL, "")]
    [image] = api.post("/image-search", json={"query": "pier"}).json()["results"]
    assert (image["image_url"], image["thumbnail_url"]) == (f"{URL}.jpg", f"{URL}.small.jpg")
    assert (image["title"], image["page_url"], image["width"], image["height"]) == ("Pier", URL, 800, 600)


def test_bad_requests_are_rejected_before_anything_is_sent(api, search, web):
    for path, body in [
        ("/search", {"query": " "}),
        ("/search", {"query": "a" * 401}),
        ("/search", {"query": "a", "time_range": "century"}),
        ("/search", {"query": "a", "sites": ["not$a.domain"]}),
        ("/search", {"query": "a", "site": "example.org"}),
        ("/fetch", {"urls": []}),
        ("/fetch", {"urls": [f"{URL}{number}" for number in range(21)]}),
        ("/fetch", {"urls": [URL], "max_chars": 1_000_001}),
        ("/gather", {"claim": "a", "max_search_results": 4}),
        ("/gather", {"claim": "a", "max_search_results": 51}),
        ("/gather", {"claim": "a", "fetch_method": "telepathy"}),
    ]:
        assert api.post(path, json=body).status_code == 422, body
    assert search.queries == web.lookups == []


def test_every_call_needs_the_web_switch_and_scope(api, create_api_client, user, search, web, configure):
    calls = {
        "/search": {"query": "a"},
        "/image-search": {"query": "a"},
        "/fetch": {"urls": [URL]},
        "/gather": {"claim": "a"},
    }

    def get_statuses(client):
        return {client.post(path, json=body).status_code for path, body in calls.items()}

    assert get_statuses(api) == {200}
    assert get_statuses(create_api_client(user, scopes=["chat"])) == {403}
    configure({"web.enabled": False})
    assert get_statuses(api) == {403}


def test_info_says_what_is_possible(api, search, configure):
    configure({"web.daily_searches": 7})
    info = api.get("/info").json()
    assert (info["providers"], info["fetch_methods"], info["searches_left"]) == (["searxng"], ["auto", "http"], 7)
    configure({"web.read": False})
    assert (api.get("/info").json()["can_read"], api.get("/info").json()["fetch_methods"]) == (False, [])


def test_fetch_sorts_urls_into_pages_and_failures_and_reads_duplicates_once(api, search, web):
    web.add_page(URL, build_article("Ferries"))
    urls = [URL, "HTTP://Example.org/page#top", "http://example.org/gone", "file:///etc/hosts", URL]
    response = api.post("/fetch", json={"urls": urls}).json()
    assert [(page["requested_url"], page["url"]) for page in response["pages"]] == [(urls[0], URL), (urls[1], URL)]
    assert [(page["url"], page["outcome"]) for page in response["failed"]] == [(urls[2], "gone"), (urls[3], "refused")]
    assert web.urls.count("example.org/page") == 1


def test_twenty_urls_are_fetched_with_bounded_concurrency(api, search, web):
    barrier, running, concurrency_samples = threading.Barrier(MAX_CONCURRENT_FETCHES, timeout=20), [], []

    def serve_page(request):
        running.append(request)
        barrier.wait()
        concurrency_samples.append(len(running))
        running.remove(request)
        return build_article("Ferries")

    urls = [web.add_page(f"{URL}{number}", serve_page) for number in range(20)]
    assert len(api.post("/fetch", json={"urls": urls}).json()["pages"]) == 20
    assert max(concurrency_samples) == MAX_CONCURRENT_FETCHES


@pytest.fixture
def fetch_content(api, search, web):
    """Return a function that serves `content` and returns its entry in `pages` or `failed`."""

    def fetch_page(content, **fields):
        response = api.post("/fetch", json={"urls": [web.add_page(URL, content)], **fields}).json()
        [entry] = response["pages"] + response["failed"]
        return entry

    return fetch_page


def test_fetch_keeps_a_pages_layout_and_cuts_at_max_chars(fetch_content):
    text = "# Minutes\n\n### Items\n\n" + "\n\n".join(f"Item {number}. {FILLER[0]}" for number in range(3000))
    notes = FakeResponse(text, content_type="text/markdown")
    assert (
        fetch_content(notes, max_chars=1_000_000)["text"],
        fetch_content(notes, max_chars=1_000_000)["truncated"],
    ) == (text, False)
    for limit in (1, 50, 20_000):
        page = fetch_content(notes, max_chars=limit)
        assert (len(page["text"]) <= limit, page["truncated"], page["text"][0]) == (True, True, "#")
    assert "Item 2999." in fetch_content(notes, find="item 2999", max_chars=500)["text"]


def stream_slowly():
    while True:
        yield b"<p>"
        time.sleep(0.05)


OVERSIZED_RESPONSES = {
    "50 MB page": lambda: FakeResponse(iter([b"<html><body>", *[f"<p>{FILLER[0]}</p>\n".encode() * 9000] * 50])),
    "compression bomb": lambda: FakeResponse(
        gzip.compress(f"<p>{FILLER[0]}</p>".encode() + b" " * 60_000_000, 1), headers={"Content-Encoding": "gzip"}
    ),
    "50,000 nested elements": lambda: "<html><body>" + "<div>" * 50_000 + " ".join(FILLER),
    "2,000-page PDF": lambda: build_pdf(*(f"Sheet {number}. {FILLER[0]}" for number in range(2000))),
}


@pytest.mark.parametrize("name", OVERSIZED_RESPONSES)
def test_a_hostile_size_ends_with_text(fetch_content, name):
    page = fetch_content(OVERSIZED_RESPONSES[name]())
    assert "The council met on Tuesday" in page["text"]
    assert len(page["text"]) <= 20_000
    assert page["truncated"] or "nested" in name


def test_a_slow_response_times_out_and_delays_no_other_page(api, search, web, monkeypatch, get_ledger_rows):
    monkeypatch.setattr("websearch.fetching.fallback_chain.HTTP_TIMEOUT_SECONDS", 3)
    [(_, other_url, _)] = publish_pages(web, 1)
    api.post("/fetch", json={"urls": [f"{other_url}?warm"]})
    response = api.post("/fetch", json={"urls": [web.add_page(URL, FakeResponse(stream_slowly())), other_url]}).json()
    assert [page["outcome"] for page in response["failed"]] == ["timed_out"]
    assert get_ledger_rows("outcome")[1:] == [("ok",), ("timed_out",)]


def test_a_batch_of_large_pages_leaves_a_parser_free(api, search, web, monkeypatch):
    running, concurrency_samples, run_parser = [], [], fallback_chain.run_parser

    def run_counted_parser(*arguments, **options):
        running.append(1)
        concurrency_samples.append(len(running))
        time.sleep(0.05)
        try:
            return run_parser(*arguments, **options)
        finally:
            running.pop()

    monkeypatch.setattr(fallback_chain, "run_parser", run_counted_parser)
    large_page = build_article("Ferries") + f"<!--{' ' * fallback_chain.LARGE_PAGE_BYTES}-->"
    assert (
        len(
            api.post(
                "/fetch", json={"urls": [web.add_page(f"{URL}{number}", large_page) for number in range(6)]}
            ).json()["pages"]
        )
        == 6
    )
    assert max(concurrency_samples) < fallback_chain.PROCESS_COUNT


def test_leaving_a_batch_cancels_its_reads():
    async def exit_batch_early():
        async with FetchBatch(lambda url: asyncio.sleep(5)) as batch:
            task = batch.start_fetch(URL)
        return task.cancelled()

    assert asyncio.run(exit_batch_early())
