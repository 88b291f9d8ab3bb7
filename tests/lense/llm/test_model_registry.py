import pytest

from lense.config.registry import SETTINGS, Config
from lense.core.errors import InvalidInputError
from lense.llm import model_registry
from lense.llm.options import SECTION

LOCAL = {"ai.provider": "Ollama", "ai.model": "small"}
HOSTED = {"ai.second.provider": "anthropic", "ai.second.model": "large", "ai.second.api_key": "key-canary"}


def build_config(*changes):
    result = Config({})
    for change in changes:
        result = result.apply_changes(change)
    return result


def get_chain_names(config, chosen_id=""):
    return [model.name for model in model_registry.get_fallback_chain(config, chosen_id)]


@pytest.mark.parametrize(
    "changes", [{}, {"ai.provider": "ollama"}, {"ai.provider": "openai-compatible", "ai.model": "a"}]
)
def test_an_incompletely_configured_model_means_quote_mode(changes):
    assert get_chain_names(build_config(changes)) == []
    assert model_registry.get_vision_model(build_config(changes)) is None


@pytest.mark.parametrize(
    ("provider", "configured_url", "expected_url"),
    [
        ("ollama", "", "http://localhost:11434/v1"),
        ("ollama", " http://Box.lan:11434/ ", "http://box.lan:11434/v1"),
        ("openai-compatible", "http://box.lan/v1/chat/completions", "http://box.lan/v1"),
        ("anthropic", "https://api.anthropic.com/v1/messages", "https://api.anthropic.com"),
        ("gemini", "https://generativelanguage.googleapis.com/v1beta", "https://generativelanguage.googleapis.com"),
    ],
)
def test_base_urls_are_normalized(provider, configured_url, expected_url):
    assert model_registry.get_base_urls(build_config({"ai.provider": provider, "ai.base_url": configured_url})) == [
        expected_url
    ]


@pytest.mark.parametrize(
    ("provider", "base_url", "name", "expected"),
    [
        ("openai", "", "gpt", True),
        ("openai", "https://api.openai.com", "gpt", True),
        ("openai", "https://gateway.example/v1", "gpt", False),
        ("openai-compatible", "https://api.openai.com/v1", "gpt", False),
        ("anthropic", "", "claude", True),
        ("gemini", "", "gemini-3.5-flash", True),
        ("gemini", "", "gemini-2.5-flash", False),
        ("openrouter", "", "gemini-3.5-flash", False),
    ],
)
def test_provider_side_search_is_offered_only_at_vendor_endpoints(provider, base_url, name, expected):
    config = build_config({"ai.provider": provider, "ai.base_url": base_url, "ai.model": name})
    [model] = model_registry.get_configured_models(config)
    assert model.supports_provider_search is expected


def test_a_fallback_model_is_used_only_if_configured():
    assert get_chain_names(build_config(LOCAL, HOSTED)) == ["small"]
    assert get_chain_names(build_config(LOCAL, HOSTED), "second") == ["large"]
    assert get_chain_names(build_config(LOCAL, HOSTED, {"ai.fallbacks": "Second model, third"}), "main") == [
        "small",
        "large",
    ]
    assert get_chain_names(build_config(LOCAL, HOSTED, {"ai.fallbacks": ["main", "second"]}), "second") == [
        "large",
        "small",
    ]


def test_a_fallback_must_name_a_slot():
    with pytest.raises(InvalidInputError, match="one of main, second"):
        build_config({"ai.fallbacks": "large"})


def test_the_model_for_images_can_be_another_or_none():
    assert model_registry.get_vision_model(build_config(LOCAL, HOSTED)).name == "small"
    assert model_registry.get_vision_model(build_config(LOCAL, HOSTED, {"ai.vision_model": "second"})).name == "large"
    assert model_registry.get_vision_model(build_config(LOCAL, {"ai.vision_model": "none"})) is None


@pytest.mark.parametrize(
    ("change", "key"),
    [
        ({"ai.second.model": "other"}, "key-canary"),
        ({"ai.second.base_url": "https://gateway.example"}, ""),
        ({"ai.second.provider": "openai"}, ""),
    ],
)
def test_an_api_key_is_bound_to_its_provider_and_base_url(change, key):
    [model] = model_registry.get_configured_models(build_config(HOSTED, change))
    assert model.api_key == key
    assert "canary" not in repr(model)


def test_a_slot_is_visible_once_the_previous_one_is_configured():
    configs = (build_config(), build_config(LOCAL), build_config(HOSTED))
    visibility = [SETTINGS["ai.second.provider"].is_visible(config) for config in configs]
    assert visibility == [False, True, True]
    assert not SETTINGS["ai.third.provider"].is_visible(build_config(LOCAL))


def test_the_chat_cannot_change_where_conversations_go():
    editable_keys = {setting.key.split(".")[-1] for setting in SECTION.settings if setting.is_editable_by_tool}
    assert editable_keys == {"context_tokens", "tools"}
