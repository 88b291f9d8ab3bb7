"""Each request to a search provider has its own ledger entry."""

import pytest

from tests.fakes.server import ConnectionDroppedError, FakeResponse
from websearch.providers import health
from websearch.providers.registry import PROVIDERS

RESULTS = [("Harbour news", "https://example.org/news", "The harbour reopened")]


def drop_connection(request):
    raise ConnectionDroppedError


@pytest.mark.parametrize("name", [name for name in PROVIDERS if name != "duckduckgo"])
@pytest.mark.parametrize("fault", [drop_connection, lambda request: FakeResponse("", 503)], ids=["closed", "503"])
def test_a_retried_search_has_a_ledger_entry_for_each_request(provider, run_search, get_ledger_rows, name, fault):
    server = provider(name)
    server.results, server.fault = RESULTS, lambda request: len(server.requests) == 1 and fault(request)
    assert run_search().outcome == "found"
    assert (len(server.requests), get_ledger_rows("outcome")) == (2, [("unavailable",), ("found",)])
    assert "1 of 1" in health.describe_health(PROVIDERS[name])


@pytest.mark.parametrize(("name", "request_count"), [("searxng", 2), ("duckduckgo", 1)])
def test_a_provider_that_keeps_failing_has_as_many_ledger_entries_as_requests(
    provider, get_failure, get_ledger_rows, name, request_count
):
    server = provider(name)
    server.fault = drop_connection
    assert get_failure().outcome == "unavailable"
    assert len(server.requests) == len(get_ledger_rows("outcome")) == request_count


def test_a_locale_that_brave_rejected_is_not_sent_again(provider, run_search, get_ledger_rows):
    brave = provider("brave")
    brave.results = RESULTS
    brave.fault = lambda request: (
        "search_lang" in request.query and FakeResponse({"error": {"code": "VALIDATION"}}, 422)
    )
    assert [run_search(text, language="cy").outcome for text in ("one", "two")] == ["found", "found"]
    assert (brave.queries, get_ledger_rows("outcome")) == (
        ["one", "one", "two"],
        [("misconfigured",), ("found",), ("found",)],
    )
