import json

import pytest

from tests.fakes.model import Fail
from tests.fakes.server import FakeResponse
from tests.servers import wait_until
from tests.websearch.pages import build_article, publish_pages
from websearch.evidence.gather import derive_query

CLAIM = "Ferry number 2 carries 102 people"
FACT = "Ferry number 2 leaves the harbour at 7 o'clock and carries 102 people."


@pytest.fixture
def gather_evidence(api, search, web):
    search.results = publish_pages(web, 5)
    return lambda **fields: api.post("/gather", json={"claim": CLAIM, **fields})


def summarize_stages(body):
    return [(stage["stage"], stage["success"], stage["items_processed"]) for stage in body["stages"]]


def test_evidence_is_exact_quotes_best_first_and_needs_no_model(gather_evidence, search, web, get_ledger_rows):
    web.add_page(search.results[4][1], FakeResponse("", 500))
    body = gather_evidence(max_evidence_items=3).json()
    assert search.queries == [CLAIM]
    best = body["evidence"][0]
    assert (best["url"], best["title"], best["snippet"]) == (search.results[2][1], "Harbour news 2", FACT)
    scores = [item["relevance_score"] for item in body["evidence"]]
    assert 1 >= scores[0] > scores[1] >= scores[2] > 0
    assert summarize_stages(body) == [("search", True, 5), ("fetch", True, 4), ("evidence", True, 3)]
    assert [failure["item"] for failure in body["stages"][1]["failures"]] == [search.results[4][1]]
    assert get_ledger_rows("action") == [("web.search",), *[("web.read",)] * 5]


def test_a_null_field_takes_its_default(gather_evidence):
    unset = dict.fromkeys(["search_queries", "max_search_results", "site_allowlist", "fetch_method", "dedupe"])
    assert gather_evidence(**unset).json()["evidence"] == gather_evidence().json()["evidence"]
    assert [gather_evidence(**{name: None}).status_code for name in ("claim", "misspelt")] == [422, 422]


def test_a_failed_search_is_reported_in_its_stage(gather_evidence, search):
    search.fault = FakeResponse("", 403)
    body = gather_evidence().json()
    assert summarize_stages(body) == [("search", False, 0), ("fetch", False, 0), ("evidence", False, 0)]
    assert body["stages"][0]["failures"][0]["outcome"] == "misconfigured"


def test_a_reached_limit_is_a_429(gather_evidence, configure):
    configure({"web.daily_searches": 1})
    assert [gather_evidence(claim=claim).status_code for claim in ("one", "two")] == [200, 429]


def test_one_rejected_query_or_method_stops_everything(gather_evidence, search):
    assert gather_evidence(search_queries=["ferries", "password=hunter22"]).status_code == 403
    assert "web.render" in gather_evidence(fetch_method="browse").json()["detail"]
    assert search.queries == []


def test_queries_share_the_result_slots_and_a_page_is_fetched_once(gather_evidence, search, web):
    first, second = search.results, publish_pages(web, 5, "other")
    search.results = lambda query: first if query == "one" else [first[0], *second]
    gather_evidence(search_queries=["one", "two", "one"], max_search_results=5)
    assert sorted(search.queries) == ["one", "two"]
    assert sorted(url.partition(".")[0] for url in web.urls) == ["other0", "other1", "site0", "site1", "site2"]


def test_fifty_results_come_from_further_pages(gather_evidence, search, web):
    results = publish_pages(web, 60)
    search.results = lambda query: results[20 * (len(search.queries) - 1) :][:20]
    assert summarize_stages(gather_evidence(max_search_results=50).json())[:2] == [
        ("search", True, 50),
        ("fetch", True, 50),
    ]
    assert [request.query["pageno"] for request in search.requests] == ["1", "2", "3"]


def test_results_are_read_while_further_pages_are_asked_for(gather_evidence, search, web):
    results = publish_pages(web, 20)

    def get_next_page(query):
        if len(search.queries) > 1:
            wait_until(lambda: len(web.urls) == 10)
        return results[10 * (len(search.queries) - 1) :][:10]

    search.results = get_next_page
    assert summarize_stages(gather_evidence(max_search_results=20).json())[:2] == [
        ("search", True, 20),
        ("fetch", True, 20),
    ]
    assert len(web.urls) == 20


def test_site_lists_hold_for_results_and_redirects(gather_evidence, search, web):
    web.add_redirect(search.results[0][1], search.results[2][1])
    body = gather_evidence(
        site_allowlist=["*.example.org"], site_blocklist="site2.example.org, site3.example.org"
    ).json()
    assert {item["url"] for item in body["evidence"]} == {search.results[1][1], search.results[4][1]}


def test_syndicated_copies_are_merged_unless_dedupe_is_off(gather_evidence, search, web):
    web.add_page(search.results[0][1], build_article("A copy", FACT))
    counts = [
        [item["snippet"] for item in gather_evidence(dedupe=dedupe).json()["evidence"]].count(FACT)
        for dedupe in (True, False)
    ]
    assert counts == [1, 2]


def test_a_model_can_choose_and_shorten_quotes_but_not_write_them(gather_evidence, model):
    choices = [
        {"n": 2, "score": 0.3, "quote": "The ferry sank."},
        {"n": 1, "score": 7, "quote": "carries  102 people"},
        {"n": 99, "score": 1},
    ]
    model.script = [f"<think>Perhaps [3]?</think>```json\n{json.dumps(choices)}\n```"]
    first, second = gather_evidence(extract_snippets=True).json()["evidence"]
    assert (first["snippet"], first["relevance_score"]) == ("carries 102 people", 1)
    assert second["snippet"].startswith("Ferry number")


@pytest.mark.parametrize("model_response", ["I cannot help with that.", Fail(400)])
def test_when_the_model_fails_the_ranked_quotes_remain(gather_evidence, model, model_response):
    model.respond = lambda request: model_response
    body = gather_evidence(extract_snippets=True).json()
    assert body["evidence"][0]["snippet"] == FACT
    assert body["stages"][2]["failures"][0]["item"] == "model"


@pytest.mark.parametrize(
    "claim", [" ".join(f"the harbour{number} of" for number in range(200)), "港" * 900, "a" * 150 + " b" * 300]
)
def test_a_long_claim_gives_a_query_within_the_limits(claim):
    query = derive_query(claim)
    assert 0 < len(query) <= 400
    assert len(query.split()) <= 50
