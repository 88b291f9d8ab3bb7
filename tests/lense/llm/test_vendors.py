"""Each vendor's real SDK, against a loopback server that implements its wire format."""

import json
from dataclasses import replace

import pytest

from lense.llm import client
from lense.llm.errors import ContextOverflowError, ModelError
from lense.llm.messages import ModelRequest, ModelTurn, ProviderSideSearch, ReasoningDelta, ToolCall
from tests.fakes.model import Fail, Raw, Say, build_call
from tests.fakes.server import FakeResponse, Server
from tests.fakes.vendors import KEY, SIGNATURES, SUGGESTIONS, VENDORS, Searched, require_known_fields
from tests.lense.llm.request_helpers import QUESTION, REQUEST, build_model, collect_events, join_text, run_coroutine

SEARCH_REQUEST = replace(REQUEST, max_provider_searches=3)


def build_vendor_model(server, **fields):
    fields = {"api_key": KEY, "is_vendor_endpoint": True, "supports_provider_search": True} | fields
    return build_model(server.base_url, server.provider, server.name, **fields)


def fetch_response(server, response, request=REQUEST, **fields):
    server.script = response if isinstance(response, list) else [response]
    return collect_events(build_vendor_model(server, **fields), request)[-1]


def build_follow_up_request(calls, replay=None, request=REQUEST):
    results = (ModelTurn("tool", "High tide is at noon.", calls=(tool_call,)) for tool_call in calls)
    return replace(request, turns=(*QUESTION, ModelTurn("assistant", calls=calls, replay=replay), *results))


def capture_error(server, response, **fields):
    with pytest.raises(ModelError) as raised:
        fetch_response(server, response, **fields)
    return raised.value


def test_text_and_reasoning_stream_separately(vendor_server):
    vendor_server.script = [Say("It is at noon.", reasoning="Check the table.")]
    *events, response = collect_events(build_vendor_model(vendor_server))
    assert join_text(events) == response.text == "It is at noon."
    assert (
        "".join(event.text for event in events if isinstance(event, ReasoningDelta))
        == response.reasoning
        == "Check the table."
    )
    assert (response.input_tokens, response.output_tokens, response.tokens_estimated) == (100, 20, False)
    assert "Be brief." in vendor_server.prompt


def test_calls_are_replayed_with_the_vendors_signed_reasoning(vendor_server):
    first_response = fetch_response(
        vendor_server, Say(calls=[build_call("web_search", query="tides"), build_call("web_read", url="a.example")])
    )
    assert [tool_call.arguments for tool_call in first_response.calls] == [{"query": "tides"}, {"url": "a.example"}]
    assert KEY not in json.dumps(first_response.replay)
    assert (
        fetch_response(
            vendor_server,
            "Noon.",
            build_follow_up_request(first_response.calls, json.loads(json.dumps(first_response.replay))),
        ).text
        == "Noon."
    )
    assert SIGNATURES[vendor_server.provider] in vendor_server.prompt


def test_an_edited_call_is_replayed_with_its_edited_arguments(vendor_server):
    first_response = fetch_response(vendor_server, build_call("web_search", query="first wording"))
    fetch_response(
        vendor_server,
        "Noon.",
        build_follow_up_request(
            (replace(first_response.calls[0], arguments={"query": "edited"}),), first_response.replay
        ),
    )
    assert "edited" in vendor_server.prompt
    assert "first wording" not in vendor_server.prompt


@pytest.mark.parametrize("tools", [REQUEST.tools, ()], ids=["with tools", "without"])
def test_synthesized_calls_are_accepted(vendor_server, tools):
    calls = (ToolCall("functions.web_search:0", "web_search", {"query": "tides"}), ToolCall("2", "web_read", None))
    assert (
        fetch_response(
            vendor_server, "Noon.", build_follow_up_request(calls, request=replace(REQUEST, tools=tools))
        ).text
        == "Noon."
    )
    assert "High tide is at noon." in vendor_server.prompt
    assert ('"none"' in vendor_server.prompt.lower()) == (not tools)


def test_another_vendors_replay_data_is_omitted(vendor_server):
    other_provider = "anthropic" if vendor_server.provider == "openai" else "openai"
    with VENDORS[other_provider]() as other_server:
        first_response = fetch_response(
            other_server, Say(calls=[build_call("web_search", query="tides")], reasoning="Private thought.")
        )
    assert (
        fetch_response(
            vendor_server, "Noon.", build_follow_up_request(first_response.calls, first_response.replay)
        ).text
        == "Noon."
    )
    assert "Private thought." not in vendor_server.prompt


def test_a_call_can_be_required(vendor_server):
    fetch_response(vendor_server, build_call("web_search", query="tides"), replace(REQUEST, requires_tool_call=True))
    assert any(word in vendor_server.prompt for word in ('"tool_choice": "required"', '"type": "any"', '"mode": "ANY"'))


@pytest.mark.parametrize(
    ("vendor_server", "name", "request_"),
    [("anthropic", "claude-opus-5-5", REQUEST), ("gemini", "gemini-3.5-flash", SEARCH_REQUEST)],
    indirect=["vendor_server"],
)
def test_a_call_is_not_required_where_that_would_fail_or_prevent_the_search(vendor_server, name, request_):
    vendor_server.name = name
    assert fetch_response(vendor_server, "Noon.", replace(request_, requires_tool_call=True)).text == "Noon."
    assert '"any"' not in vendor_server.prompt.lower()


def test_images_and_max_tokens_are_sent(vendor_server):
    request = ModelRequest((ModelTurn("user", "What is this?", images=(b"PNGPNG",)),), max_tokens=777)
    assert fetch_response(vendor_server, Say("A", finish="length"), request).hit_length_limit
    assert "UE5HUE5H" in vendor_server.prompt
    assert ": 777" in vendor_server.prompt


def test_an_incomplete_stream_is_an_error(vendor_server):
    assert capture_error(vendor_server, Say("It is at", finish=None)).outcome == "cut_off"


def test_a_wrong_key_is_named_and_not_shown(vendor_server):
    error = capture_error(vendor_server, "Noon.", api_key="wrong-key-canary")
    assert error.outcome == "bad_key"
    assert "canary" not in str(error)


def test_a_key_in_the_environment_is_never_sent(vendor_server, monkeypatch):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GOOGLE_API_KEY"):
        monkeypatch.setenv(name, KEY)
    with VENDORS[vendor_server.provider]() as other_server:
        assert capture_error(other_server, "Noon.", api_key="").outcome == "bad_key"
        assert KEY not in str(other_server.exchanges[0].headers)


def test_redirects_are_not_followed(vendor_server):
    with Server(lambda request: FakeResponse()) as other_server:
        error = capture_error(vendor_server, FakeResponse(status=307, headers={"Location": other_server.url}))
        assert other_server.requests == []
    assert "redirects" in str(error)


def test_the_proxy_variables_are_honoured(vendor_server, monkeypatch):
    with Server(lambda request: FakeResponse(status=407)) as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        assert "proxy" in str(capture_error(vendor_server, "Noon."))
        assert proxy.requests[0].target.startswith(vendor_server.url)


@pytest.mark.parametrize(
    ("vendor_server", "status", "error", "outcome"),
    [
        ("openai", 429, {"code": "insufficient_quota", "message": "You exceeded your quota"}, "out_of_credit"),
        ("openai", 429, {"code": "rate_limit_exceeded", "message": "Slow down"}, "rate_limited"),
        ("openai", 400, {"code": "context_length_exceeded", "message": "Too much"}, "overflow"),
        ("openai", 404, {"code": "model_not_found", "message": "No"}, "misconfigured"),
        ("anthropic", 400, {"message": "Your credit balance is too low"}, "out_of_credit"),
        ("anthropic", 400, {"message": "prompt is too long: 210000 tokens > 200000 maximum"}, "overflow"),
        ("anthropic", 529, {"type": "overloaded_error", "message": "Overloaded"}, "unavailable"),
        ("gemini", 400, {"code": 400, "message": "API key not valid. Please pass a valid API key."}, "bad_key"),
        ("gemini", 429, {"code": 429, "status": "RESOURCE_EXHAUSTED", "message": "Quota"}, "rate_limited"),
    ],
    indirect=["vendor_server"],
)
def test_error_responses_are_classified_and_not_retried(vendor_server, status, error, outcome):
    raised = capture_error(vendor_server, Fail(status, {"error": error}))
    assert (raised.outcome, isinstance(raised, ContextOverflowError)) == (outcome, outcome == "overflow")
    assert len(vendor_server.requests) == 1


@require_known_fields("anthropic")
def test_an_error_in_mid_stream_is_a_failure(vendor_server):
    first_events = list(vendor_server.stream_events(Say("It is", finish=None)))
    error = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    assert "Overloaded" in str(capture_error(vendor_server, Raw([*first_events, error])))


def test_a_stopped_server_is_named(vendor_server):
    vendor_server.server.close()
    assert "could not reach" in str(capture_error(vendor_server, "Noon."))


def test_models_are_listed(vendor_server):
    assert run_coroutine(client.list_models(build_vendor_model(vendor_server))) == [vendor_server.name]


def test_provider_side_search_returns_searches_and_citation_end_offsets(vendor_server):
    response = fetch_response(
        vendor_server, Searched("tides", "La marée est à midi 🌊.", " Take care."), SEARCH_REQUEST
    )
    assert response.text == "La marée est à midi 🌊. Take care."
    assert response.searches == (ProviderSideSearch("tides"),)
    [citation] = response.citations
    assert response.text[: citation.end] == "La marée est à midi 🌊."
    if vendor_server.provider == "gemini":
        assert (citation.url, citation.site) == (vendor_server.REDIRECT, "example.org")
        assert response.suggestions_html == SUGGESTIONS
    else:
        assert (citation.url, citation.title) == ("https://example.org/tides", "Tide tables")


def test_lenses_own_search_is_never_offered_beside_the_vendors(vendor_server):
    fetch_response(vendor_server, "Noon.", SEARCH_REQUEST)
    assert vendor_server.has_provider_search(vendor_server.requests[0])
    assert vendor_server.get_tool_names(vendor_server.requests[0]) == ["web_read"]


def test_provider_side_search_is_withheld_from_a_model_that_does_not_support_it(vendor_server):
    fetch_response(vendor_server, "Noon.", SEARCH_REQUEST, supports_provider_search=False)
    assert not vendor_server.has_provider_search(vendor_server.requests[0])
    assert vendor_server.get_tool_names(vendor_server.requests[0]) == ["web_search", "web_read"]


@require_known_fields("openai", "anthropic")
def test_provider_side_search_is_limited_in_count_and_to_the_allowed_domains(vendor_server):
    fetch_response(
        vendor_server,
        "Noon.",
        replace(SEARCH_REQUEST, allow_domains=("example.org",), block_domains=("bad.example.org",)),
    )
    [body] = vendor_server.requests
    [tool] = [tool for tool in body["tools"] if tool.get("type", "").startswith("web_search")]
    assert tool.get("max_uses", body.get("max_tool_calls")) == 3
    assert tool.get("filters", tool)["allowed_domains"] == ["example.org"]


@require_known_fields("openai")
def test_openai_is_told_not_to_store_the_conversation(vendor_server):
    fetch_response(vendor_server, "Noon.")
    assert vendor_server.requests[0]["store"] is False


@require_known_fields("openai", "anthropic")
def test_a_search_that_failed_inside_a_200_is_reported(vendor_server):
    response = fetch_response(vendor_server, Searched("tides", rest="I could not search.", fails=True), SEARCH_REQUEST)
    assert [bool(search.error_message) for search in response.searches] == [True]
    assert response.citations == ()


@require_known_fields("anthropic")
def test_a_paused_turn_is_resent_and_continues(vendor_server):
    vendor_server.pauses = True
    response = fetch_response(vendor_server, [Searched("tides", "It is at noon.")] * 2, SEARCH_REQUEST)
    assert (response.text, response.searches, response.input_tokens) == (
        "It is at noon.",
        (ProviderSideSearch("tides"),),
        200,
    )
    assert vendor_server.requests[1]["messages"][-1]["content"][0]["type"] == "server_tool_use"


@require_known_fields("anthropic")
def test_a_turn_that_pauses_indefinitely_is_stopped(vendor_server):
    events = list(vendor_server.stream_events(Say("Still looking.")))
    events[-2]["delta"]["stop_reason"] = "pause_turn"
    assert "kept searching" in str(capture_error(vendor_server, [Raw(events)] * 20, request=SEARCH_REQUEST))
    assert len(vendor_server.requests) == 6
