"""Each HTTP request to a model has its own ledger entry, whether Lense or an SDK sends it."""

import base64
from dataclasses import replace

import pytest

from activity import metering
from activity.models import ModelPrice, OpenCall
from lense.config.store import load_config
from lense.core.errors import LimitExceededError
from lense.llm import model_registry
from lense.llm.errors import ModelError
from lense.llm.messages import ModelRequest, ModelTurn
from tests.fakes.model import Fail, Raw, Say
from tests.fakes.server import ConnectionDroppedError
from tests.fakes.vendors import Searched, require_known_fields
from tests.lense.llm.request_helpers import REQUEST


@pytest.fixture
def ask_model(lense, caller):
    def call_model(request=REQUEST):
        return lense.run_coroutine(
            metering.call_model(caller, model_registry.get_configured_models(load_config())[0], request)
        )

    return call_model


@pytest.fixture
def get_outcomes(get_ledger_entries):
    return lambda: [entry.outcome for entry in get_ledger_entries("model.call")]


def drop_connections(server, request_numbers):
    def build_reply(body):
        if len(server.requests) in request_numbers:
            raise ConnectionDroppedError
        return "Noon."

    server.respond = build_reply


def test_a_request_resent_after_a_closed_connection_has_its_own_entry(model, ask_model, get_outcomes):
    drop_connections(model, {2})
    assert [ask_model().text for _ in range(2)] == ["Noon.", "Noon."]
    assert (len(model.requests), get_outcomes()) == (3, ["ok", "cut_off", "ok"])


def test_a_vendor_request_resent_after_a_closed_connection_has_its_own_entry(vendor, ask_model, get_outcomes):
    drop_connections(vendor, {2})
    assert [ask_model().text for _ in range(2)] == ["Noon.", "Noon."]
    assert (len(vendor.requests), get_outcomes()) == (3, ["ok", "cut_off", "ok"])


def test_a_closed_connection_is_retried_only_once(model, ask_model, get_outcomes):
    drop_connections(model, range(10))
    with pytest.raises(ModelError):
        ask_model()
    assert (len(model.requests), get_outcomes()) == (2, ["cut_off", "cut_off"])


def test_a_closed_vendor_connection_is_retried_only_once(vendor, ask_model, get_outcomes):
    drop_connections(vendor, range(10))
    with pytest.raises(ModelError):
        ask_model()
    assert (len(vendor.requests), get_outcomes()) == (2, ["cut_off", "cut_off"])


def test_rejected_fields_have_an_entry_each_and_are_not_sent_again(model, ask_model, get_outcomes):
    errors = {
        "max_tokens": "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
        "stream_options": "Extra inputs are not permitted: stream_options",
        "tool_choice": "Invalid tool_choice: required",
    }
    model.respond = lambda body: next((Fail(400, error) for name, error in errors.items() if name in body), "Noon.")
    assert [ask_model(replace(REQUEST, requires_tool_call=True)).text for _ in range(2)] == ["Noon.", "Noon."]
    assert (len(model.requests), get_outcomes()) == (5, ["rejected"] * 3 + ["ok"] * 2)
    assert model.requests[-1]["max_completion_tokens"] == REQUEST.max_tokens


def test_a_field_is_not_cached_as_rejected_unless_omitting_it_helped(model, ask_model):
    model.script = [Fail(400, "Invalid body: {'stream_options': ...}"), Fail(400, "Invalid body"), "Noon."]
    with pytest.raises(ModelError):
        ask_model()
    ask_model()
    assert ["stream_options" in body for body in model.requests] == [True, False, True]


@require_known_fields("anthropic")
def test_each_request_of_a_paused_turn_has_its_own_entry_and_tokens(vendor, ask_model, get_ledger_entries):
    vendor.pauses, vendor.script = True, [Searched("tides", "It is at noon.")] * 2
    ask_model(replace(REQUEST, max_provider_searches=3))
    entries = [(entry.outcome, entry.input_tokens, entry.output_tokens) for entry in get_ledger_entries("model.call")]
    assert (entries, len(get_ledger_entries("web.search"))) == ([("ok", 100, 20)] * 2, 1)


@require_known_fields("anthropic")
def test_a_spend_cap_stops_the_next_request_of_a_paused_turn(vendor, configure, ask_model, get_outcomes):
    ModelPrice.objects.create(name=vendor.name, input_per_million=0, output_per_million=1000)
    configure({"activity.daily_spend": 0.04})  # a request reserves $0.03 and costs $0.02
    vendor.pauses, vendor.script = True, [Searched("tides", "It is at noon.")] * 2
    with pytest.raises(LimitExceededError):
        ask_model(ModelRequest((ModelTurn("user", "When is high tide?"),), max_tokens=30))
    assert (len(vendor.requests), get_outcomes(), OpenCall.objects.count()) == (1, ["ok", "limit_reached"], 0)


@require_known_fields("gemini")
def test_a_continuation_sent_by_the_gemini_sdk_has_its_own_entry(vendor, ask_model, get_outcomes):
    first_events = list(vendor.stream_events(Say("It is")))
    token = base64.b64encode(b"checkpoint").decode()
    first_events[-1]["candidates"][0] |= {"finishReason": "CONTINUATION", "continuationToken": token}
    vendor.script = [Raw(first_events), " at noon."]
    assert ask_model().text == "It is at noon."
    assert (len(vendor.requests), get_outcomes()) == (2, ["ok", "ok"])


@require_known_fields("anthropic")
@pytest.mark.filterwarnings("ignore::pydantic_ai.models.anthropic.AnthropicStaleThinkingBlockWarning")
def test_a_retry_sent_by_pydantic_ai_has_its_own_entry(vendor, configure, ask_model, get_outcomes):
    configure({"ai.model": "claude-opus-5-5"})
    vendor.script = [Fail(400, "The block is bound to a different conversation."), "Noon."]
    assert ask_model().text == "Noon."
    assert (len(vendor.requests), get_outcomes()) == (2, ["rejected", "ok"])


def test_an_answer_survives_an_overflowing_token_count_and_a_split_emoji(chat, model, get_ledger_entries):
    model.script = [Say(["High \ud83c", "\udf0a tide"], pause=0.1, usage=(2**64 - 1, 2**64 - 1))]
    answer = chat.ask_question("Hello")
    assert (answer["status"], answer["text"]) == ("done", "High 🌊 tide")
    assert [entry.tokens_estimated for entry in get_ledger_entries("model.call")] == [True]
