from dataclasses import replace

import pytest

from lense.llm import context_window
from lense.llm.messages import ModelTurn
from tests.lense.llm.request_helpers import REQUEST, build_model, run_coroutine

MODEL_LIST_PAGES = {"/v1/models": {"data": [{"id": "scripted"}]}}


@pytest.mark.parametrize(
    ("pages", "expected_tokens"),
    [
        pytest.param({"/api/ps": {"models": [{"name": "scripted:latest", "context_length": 5000}]}}, 5000, id="Ollama"),
        pytest.param({"/api/ps": {"models": []}}, 4096, id="Ollama, which would drop messages, before loading"),
        pytest.param({"/props": {"default_generation_settings": {"n_ctx": 2048}}}, 2048, id="llama.cpp"),
        pytest.param({"/v1/models": {"data": [{"id": "scripted", "max_model_len": 6000}]}}, 6000, id="vLLM"),
        pytest.param({"/v1/models": {"data": [{"id": "scripted", "context_length": 7000}]}}, 7000, id="OpenRouter"),
        pytest.param(
            {
                "/api/v0/models": {
                    "data": [{"id": "scripted", "max_context_length": 99000, "loaded_context_length": 3000}]
                },
                "/api/ps": {"error": "Unexpected endpoint. Returning 200 anyway"},
            },
            3000,
            id="LM Studio",
        ),
        pytest.param({}, context_window.DEFAULT_CONTEXT_WINDOW, id="a server that does not report it"),
        pytest.param(
            {"/props": "<html>", "/api/ps": {"models": [3]}}, context_window.DEFAULT_CONTEXT_WINDOW, id="nonsense"
        ),
    ],
)
def test_the_context_window_is_fetched_once_and_cached(model_server, pages, expected_tokens):
    model_server.pages = MODEL_LIST_PAGES | pages
    assert run_coroutine(context_window.get_context_window(build_model(model_server.base_url))) == expected_tokens
    model_server.server.close()
    assert run_coroutine(context_window.get_context_window(build_model(model_server.base_url))) == expected_tokens


def test_the_setting_takes_precedence_and_no_request_is_sent(model_server):
    assert (
        run_coroutine(context_window.get_context_window(build_model(model_server.base_url, context_tokens=1234)))
        == 1234
    )
    assert model_server.exchanges == []


def test_a_stopped_server_gives_the_default(model_server):
    model_server.server.close()
    model = build_model(model_server.base_url)
    assert run_coroutine(context_window.get_context_window(model)) == context_window.DEFAULT_CONTEXT_WINDOW


def test_digits_and_other_scripts_count_for_more_than_english():
    english, digits, chinese = (
        context_window.estimate_tokens(text * 30) for text in ("the tide ", "123456789", "潮" * 9)
    )
    assert 60 <= english < 90
    assert min(digits, chinese) >= 270


@pytest.mark.parametrize(
    ("text", "token_count"),  # by SmolLM2's tokeniser
    [
        ("The harbour board has agreed to run a second ferry to the islands from May.", 16),
        ("Liman yönetimi mayıs ayından itibaren adalara ikinci bir feribot işletmeyi kabul etti.", 38),
        ("港务局同意从五月起增开一班前往各岛的渡轮。", 45),
        ("คณะกรรมการท่าเรือตกลงที่จะเพิ่มเรือข้ามฟากลำที่สองตั้งแต่เดือนพฤษภาคม", 128),
        ("وافقت هيئة الميناء على تشغيل عبارة ثانية إلى الجزر اعتبارا من مايو.", 65),
        ("Zarząd portu zgodził się uruchomić od maja drugi prom na wyspy.", 29),
    ],
)
def test_the_estimate_is_an_upper_bound_for_a_small_vocabulary(text, token_count):
    assert token_count <= context_window.estimate_tokens(text) <= 1.3 * token_count


def test_the_estimate_counts_tool_declarations_history_and_images():
    without_tools = replace(REQUEST, tools=())
    with_history = replace(REQUEST, turns=(*REQUEST.turns, ModelTurn("assistant", "Noon.")))
    with_image = replace(REQUEST, turns=(*REQUEST.turns, ModelTurn("user", "Noon.", images=(b"png",))))
    sizes = [
        context_window.estimate_request_tokens(request)
        for request in (without_tools, REQUEST, with_history, with_image)
    ]
    assert sizes == sorted(set(sizes))
