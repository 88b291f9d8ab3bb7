import base64
import zlib

import pytest

from activity.models import Entry
from assistant import diagnostics
from lense.config.registry import SETTINGS
from lense.config.store import load_config
from lense.core.caller import CONSOLE
from lense.core.errors import InvalidInputError
from lense.llm import capability_cache, model_registry
from lense.llm.errors import ModelError
from tests.fakes.model import REJECT_TOOLS, Fail, Say, ScriptedModel, build_call

SEARCH = build_call("web_search", query="weather in Lisbon")
IMAGE_REJECTION = Fail(500, "image input is not supported - hint: you may need to provide the mmproj")


def answer_probe(body):
    if "tools" in body:
        return SEARCH
    png = base64.b64decode(body["messages"][0]["content"][1]["image_url"]["url"].partition(",")[2])
    pixels = zlib.decompress(png[png.index(b"IDAT") + 4 :])
    names = {color: name for name, color in diagnostics._RGB_BY_COLOR.items()}
    return f"{names[pixels[1:4]]} and {names[pixels[-3:]]}".capitalize()


@pytest.fixture
def run_probe(lense):
    return lambda probe=diagnostics.probe_models: lense.run_coroutine(probe(CONSOLE))


def uses_tools():
    capability_cache.clear_capability_cache()  # as after a restart
    return model_registry.get_configured_models(load_config())[0].uses_tools


def test_the_probe_reports_tools_images_and_the_context_window(model, run_probe):
    model.respond = answer_probe
    assert run_probe() == "scripted answered. It can call tools. It can see images. Its window is 32,768 tokens."


def test_probe_calls_are_in_the_ledger(model, run_probe):
    model.respond = answer_probe
    run_probe()
    assert Entry.objects.filter(action="model.call", outcome="ok").count() == len(model.requests) == 2


@pytest.mark.parametrize("response", [IMAGE_REJECTION, "I see no image.", "Red, green, blue or yellow."])
def test_a_model_that_rejects_or_misreads_the_image_has_no_image_support(model, run_probe, response):
    model.script = [SEARCH, response]
    assert "cannot see images" in run_probe()


@pytest.mark.parametrize("responses", [["It is sunny."], [REJECT_TOOLS, "Hello."]], ids=["ignores", "rejects"])
def test_missing_tool_support_is_cached_until_the_next_probe(model, run_probe, responses):
    model.script = [*responses, IMAGE_REJECTION]
    assert "it will request searches as text" in run_probe()
    assert not uses_tools()
    model.respond = answer_probe
    run_probe()
    assert uses_tools()


def test_the_tools_setting_overrides_capabilities_which_are_cached_per_model(model, run_probe, configure):
    model.script = ["It is sunny.", IMAGE_REJECTION]
    run_probe()
    configure({"ai.tools": "yes"})
    assert uses_tools()
    configure({"ai.tools": "auto", "ai.model": "another"})
    assert uses_tools()
    configure({"ai.tools": "no"})
    assert not uses_tools()


def test_a_model_that_was_still_reasoning_is_not_judged(model, run_probe):
    model.script = [Say(reasoning="Let me think", finish="length"), IMAGE_REJECTION]
    assert "reasoned too long" in run_probe()
    assert uses_tools()


def test_a_window_set_larger_than_the_servers_is_pointed_out(model, run_probe, configure):
    model.respond = answer_probe
    configure({"ai.context_tokens": 100_000})
    assert "window is 32,768 tokens, but Context window says 100,000" in run_probe()


def test_a_failure_says_which_model_failed_and_how_the_others_did(model, second_model, run_probe):
    model.respond, second_model.script = answer_probe, [Fail(401)]
    with pytest.raises(ModelError, match=r"Main model: scripted answered.*\nSecond model: .* wants an API key"):
        run_probe()


def test_the_new_server_never_receives_the_old_key(model, run_probe, configure):
    configure({"ai.api_key": "key-canary"})
    with ScriptedModel() as new_server:
        model.respond = new_server.respond = answer_probe
        run_probe()
        configure({"ai.base_url": new_server.base_url})
        run_probe()
        assert {exchange.headers["Authorization"] for exchange in model.exchanges} == {"Bearer key-canary"}
        assert {exchange.headers["Authorization"] for exchange in new_server.exchanges} == {None}


def test_listing_models_fills_in_the_choices_for_that_server_only(model, run_probe, configure):
    model.pages["/v1/models"] = {"data": [{"id": "small"}, {"id": "large"}, {"no": "id"}]}
    assert run_probe(diagnostics.list_models) == "The server has large, small."
    assert SETTINGS["ai.model"].get_suggestions(load_config()) == ["large", "small"]
    assert not SETTINGS["ai.model"].get_suggestions(configure({"ai.base_url": f"{model.url}/other"}))


def test_without_a_model_name_the_probe_lists_the_models(model, run_probe, configure):
    configure({"ai.model": ""})
    with pytest.raises(ModelError, match=r"Name a model first\. The server has scripted"):
        run_probe()


def test_without_a_provider_the_probe_fails(run_probe):
    with pytest.raises(InvalidInputError, match="Choose a provider"):
        run_probe()
