import threading
from contextlib import aclosing
from dataclasses import replace

import pytest

from activity import budgets, metering, prices
from activity.models import Entry, ModelPrice
from lense.config.store import load_config
from lense.core.errors import LimitExceededError
from lense.llm import client, model_registry
from lense.llm.errors import ModelError
from lense.llm.messages import ModelRequest, ModelResponse, ModelTurn, ProviderSideSearch
from tests.fakes.model import Fail, Say

REQUEST = ModelRequest((ModelTurn("user", "A question with a canary in it"),), max_tokens=1000)


@pytest.fixture
def priced_model(model):
    ModelPrice.objects.create(name=model.name, input_per_million=3, output_per_million=15)
    return model_registry.get_configured_models(load_config())[0]


def test_a_model_call_records_tokens_and_cost_but_no_text(lense, model, priced_model, caller, get_ledger_entries):
    model.script = [Say("A canary replies.", usage=(100, 20))]
    assert lense.run_coroutine(metering.call_model(caller, priced_model, REQUEST)).text == "A canary replies."
    [entry] = get_ledger_entries("model.call")
    assert (entry.provider, entry.host, entry.detail, entry.outcome) == (
        "openai-compatible",
        "127.0.0.1",
        "scripted",
        "ok",
    )
    assert (entry.input_tokens, entry.output_tokens, entry.tokens_estimated, entry.cost) == (100, 20, False, 600)
    assert "canary" not in repr(list(Entry.objects.values_list()))


def test_a_stopped_response_is_charged_by_estimate(lense, model, priced_model, caller, get_ledger_entries):
    async def read_first_event():
        async with aclosing(metering.stream_model(caller, priced_model, REQUEST)) as events:
            await anext(events)

    model.script = [Say("The start of a long reply", hold=threading.Event())]
    lense.run_coroutine(read_first_event())
    [entry] = get_ledger_entries("model.call")
    assert (entry.outcome, entry.tokens_estimated) == ("stopped", True)
    assert entry.cost == 3 * entry.input_tokens + 15 * entry.output_tokens > 0


def test_a_request_that_the_provider_rejects_costs_nothing(lense, model, priced_model, caller, get_ledger_entries):
    model.script = [Fail(401, "Incorrect API key")]
    with pytest.raises(ModelError) as error:
        lense.run_coroutine(metering.call_model(caller, priced_model, REQUEST))
    assert [(entry.outcome, entry.cost) for entry in get_ledger_entries("model.call")] == [(error.value.outcome, 0)]


def test_a_spend_cap_stops_a_model_call_before_it_is_sent(
    lense, configure, model, priced_model, caller, get_ledger_entries
):
    model.script = ["One.", "Two."]
    configure({"activity.daily_spend": 0.02})
    lense.run_coroutine(metering.call_model(caller, priced_model, REQUEST))
    configure({"activity.daily_spend": 0.01})
    with pytest.raises(LimitExceededError, match=r"daily cap of \$0\.01"):
        lense.run_coroutine(metering.call_model(caller, priced_model, REQUEST))
    assert len(model.requests) == 1
    rejected_entry = get_ledger_entries("model.call")[-1]
    assert (rejected_entry.outcome, rejected_entry.host, rejected_entry.cost) == ("limit_reached", "", 0)


@pytest.mark.parametrize(
    ("provider", "name"), [("openai", "gpt-4o"), ("anthropic", "claude-sonnet-4-5"), ("gemini", "gemini-2.5-flash")]
)
def test_list_prices_apply_only_at_the_vendor_endpoint(lense, provider, name):
    local_model = model_registry.LanguageModel("default", name, provider, name, "http://127.0.0.1:1/v1")
    list_price = prices.get_token_price(replace(local_model, is_vendor_endpoint=True))
    assert 0.1 < list_price.input < list_price.output < 100
    unknown_model = replace(local_model, is_vendor_endpoint=True, name="unheard-of")
    assert prices.get_token_price(local_model) == prices.get_token_price(unknown_model)
    assert prices.get_token_price(local_model).compute_cost(1000, 1000) == 0


def test_provider_side_searches_are_recorded_and_stay_within_the_cap(
    lense, configure, caller, monkeypatch, get_ledger_entries
):
    async def stream_fake_response(model, request, before_resend):
        search_limits.append(request.max_provider_searches)
        searches = (ProviderSideSearch("canary"), ProviderSideSearch("canary", "unavailable"))
        yield ModelResponse(searches=searches[: request.max_provider_searches])

    search_limits = []
    monkeypatch.setattr(client, "stream_response", stream_fake_response)
    configure({"web.daily_searches": 3})
    hosted_model = model_registry.LanguageModel("default", "any", "anthropic", "any", "https://vendor.example")
    for _ in range(3):
        lense.run_coroutine(metering.call_model(caller, hosted_model, replace(REQUEST, max_provider_searches=4)))
    assert search_limits == [3, 1, 0]
    searches = [(entry.outcome, entry.cost) for entry in get_ledger_entries("web.search")]
    assert searches == [("ok", 10_000), ("failed", 0), ("ok", 10_000)]
    assert lense.run_coroutine(budgets.get_remaining_searches(caller)) == 0
