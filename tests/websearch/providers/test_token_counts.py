import pytest

from tests.fakes.server import FakeResponse


@pytest.mark.parametrize("count", [2**64 - 1, -5, 12.5, "many", None, float("inf")])
def test_an_invalid_token_count_does_not_fail_an_openai_search(provider, run_search, get_ledger_rows, count):
    server = provider("openai")
    body = server.build_body(None, [("Harbour news", "https://example.org/news", "The harbour reopened")])
    server.fault = FakeResponse(body | {"usage": {"input_tokens": count, "output_tokens": count}})
    assert run_search().outcome == "found"
    [token_counts] = get_ledger_rows("input_tokens", "output_tokens")
    assert all(0 < token_count < 1000 for token_count in token_counts)
