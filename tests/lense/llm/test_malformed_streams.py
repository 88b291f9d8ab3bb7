"""Invalid token counts and characters split across events, from every protocol."""

import json

import pytest

from lense.llm.messages import ReasoningDelta
from tests.fakes.model import Raw, Say, ScriptedModel, build_call
from tests.fakes.server import FakeResponse
from tests.fakes.vendors import KEY, VENDORS
from tests.lense.llm.request_helpers import build_model, collect_events, join_text

INVALID_COUNTS = [2**64 - 1, 2**32 - 1, 10**400, -5, 12.5, float("inf"), float("nan"), "many", True, [7]]
COUNT_FIELDS = {
    "input": ("prompt_tokens", "input_tokens", "promptTokenCount"),
    "output": ("completion_tokens", "output_tokens", "candidatesTokenCount"),
    "usage": ("usage", "usageMetadata"),
}
FRAGMENT_FIELDS = ("content", "reasoning_content", "arguments", "delta", "text", "thinking", "partial_json")
WAVE = "🌊"
SPLITS = {"surrogate halves": ("\\ud83c", "\\udf0a"), "UTF-8 bytes": ("\udcf0\udc9f", "\udc8c\udc8a")}


@pytest.fixture(params=["openai-compatible", *VENDORS])
def server(request):
    with VENDORS.get(request.param, ScriptedModel)() as server:
        server.model = build_model(server.base_url, request.param, server.name, api_key=KEY)
        yield server


def build_events(server, response):
    return list(
        server.stream_events(response) if hasattr(server, "stream_events") else server._generate_events(response)
    )


def replace_fields(value, names, replace_value):
    if isinstance(value, list):
        return [replace_fields(item, names, replace_value) for item in value]
    if not isinstance(value, dict):
        return value
    value = {name: replace_fields(item, names, replace_value) for name, item in value.items()}
    return {name: replace_value(item) if name in names else item for name, item in value.items()}


@pytest.mark.parametrize("field", COUNT_FIELDS)
def test_invalid_token_counts_are_replaced_by_estimates(server, field):
    for count in INVALID_COUNTS:
        events = build_events(server, Say("It is at noon."))
        server.script = [Raw(replace_fields(events, COUNT_FIELDS[field], lambda _, count=count: count))]
        response = collect_events(server.model)[-1]
        assert (response.text, response.tokens_estimated) == ("It is at noon.", True), count
        assert 0 < response.output_tokens < response.input_tokens < 1000, count


def split_event(event, halves):
    """Return two events if `event` is a delta that holds WAVE, with one of `halves` in each."""

    def serialize_half(index):
        def select_half(value):
            if not isinstance(value, str):
                return value
            before, separator, after = value.replace("\\ud83c\\udf0a", WAVE).partition(WAVE)
            return (f"{before}<half>", f"<half>{after}")[index] if separator else value

        return json.dumps(replace_fields(event, FRAGMENT_FIELDS, select_half)).replace("<half>", halves[index])

    if isinstance(event, str):
        return [event]
    is_delta = event.get("type", "delta").endswith("delta")
    return (
        [serialize_half(0), serialize_half(1)]
        if is_delta and serialize_half(0) != serialize_half(1)
        else [json.dumps(event)]
    )


@pytest.mark.filterwarnings("ignore:The provider sent a")  # its final snapshot escapes the character; deltas do not
@pytest.mark.parametrize("split", SPLITS)
def test_a_character_split_across_events_is_joined(server, split):
    scripted_response = Say(
        f"High {WAVE} tide", [build_call("web_search", query=f"tides {WAVE}")], reasoning=f"Think {WAVE} first"
    )
    events, lines = build_events(server, scripted_response), []
    for event in events:
        name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
        lines += [f"{name}data: {data}\n\n" for data in split_event(event, SPLITS[split])]
    assert len(lines) >= len(events) + 2  # Gemini sends tool arguments in one event
    server.script = [
        FakeResponse((line.encode(errors="surrogateescape") for line in lines), content_type="text/event-stream")
    ]
    *streamed, response = collect_events(server.model)
    assert join_text(streamed) == response.text == scripted_response.text
    assert "".join(event.text for event in streamed if isinstance(event, ReasoningDelta)) == scripted_response.reasoning
    assert response.calls[0].arguments == {"query": f"tides {WAVE}"}
