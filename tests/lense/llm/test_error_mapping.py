import ssl
import threading

import pytest
import trustme

from lense.llm import client, context_window
from lense.llm.errors import ContextOverflowError, ModelError, ToolsRejectedError
from tests.fakes.model import REJECT_TOOLS, Fail, Raw, Say, ScriptedModel, build_delta, build_overflow_error
from tests.fakes.server import ConnectionDroppedError, FakeResponse, Server
from tests.lense.llm.request_helpers import build_model, collect_events, run_coroutine


def capture_error(server, response, base_url=None, **fields):
    server.script = [response]
    with pytest.raises(ModelError) as raised:
        collect_events(build_model(base_url or server.base_url, **fields))
    return raised.value


@pytest.mark.parametrize(
    ("response", "tokens"),
    [
        pytest.param(build_overflow_error(4096), 4096, id="llama.cpp"),
        pytest.param(Fail(400, "the prompt is longer than the context length available"), None, id="Ollama"),
        pytest.param(
            Fail(400, {"object": "error", "message": "This model's maximum context length is 2048 tokens. However…"}),
            2048,
            id="vLLM",
        ),
        pytest.param(
            Fail(400, {"error": "The model is loaded with context length of only 4000 tokens, which is not enough."}),
            4000,
            id="LM Studio",
        ),
        pytest.param(Raw([build_overflow_error(512).body]), 512, id="inside a stream"),
    ],
)
def test_overflow_is_recognised_and_caches_the_context_window(model_server, response, tokens):
    error = capture_error(model_server, response)
    assert (type(error), error.context_window) == (ContextOverflowError, tokens)
    assert run_coroutine(context_window.get_context_window(build_model(model_server.base_url))) == (tokens or 32768)


@pytest.mark.parametrize(
    "response",
    [
        pytest.param(REJECT_TOOLS, id="Ollama"),
        pytest.param(Fail(500, "tools param requires --jinja flag"), id="llama.cpp"),
        pytest.param(
            Fail(400, '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set'),
            id="vLLM",
        ),
        pytest.param(Fail(404, "No endpoints found that support tool use."), id="OpenRouter"),
    ],
)
def test_rejected_tools_are_recognised(model_server, response):
    assert type(capture_error(model_server, response)) is ToolsRejectedError


def generate_until_disconnect():
    yield build_delta(content="High tide")
    raise ConnectionDroppedError


@pytest.mark.parametrize(
    "response",
    [
        pytest.param(Say("High tide", finish=None), id="no finish reason"),
        pytest.param(Raw([build_delta(content="High tide"), build_delta(content="")]), id="Ollama's empty chunk"),
        pytest.param(Raw([build_delta(content="High tide"), "[DONE]"]), id="closed by a gateway"),
        pytest.param(Raw([build_delta(content="High tide"), build_delta("error"), "[DONE]"]), id="finish reason error"),
        pytest.param(Raw([build_delta(content="High tide"), '{"choices": [{"del']), id="half a chunk"),
        pytest.param(Raw([]), id="nothing at all"),
        pytest.param(Raw(generate_until_disconnect()), id="dropped connection"),
    ],
)
def test_an_incomplete_stream_is_an_error(model_server, response):
    assert capture_error(model_server, response).outcome == "cut_off"


@pytest.mark.parametrize(
    ("response", "outcome", "expected_text"),
    [
        (Fail(401, "Incorrect API key provided"), "bad_key", "wants an API key"),
        (Fail(404, 'model "scripted" not found, try pulling it first'), "misconfigured", "no model named “scripted”"),
        (Fail(429, "Slow down"), "rate_limited", "Try again in a minute"),
        (Fail(429, {"error": {"code": "insufficient_quota"}}), "out_of_credit", "Top it up"),
        (Fail(402, "Payment required"), "out_of_credit", "Top it up"),
        (Fail(503, "Loading model"), "unavailable", "It said: “Loading model”"),
        (Raw([build_delta(content="High"), {"error": {"message": "Out of memory"}}]), "unavailable", "Out of memory"),
        (FakeResponse("<html>Welcome</html>"), "misconfigured", "no model API"),
        (FakeResponse("<html>Bad gateway</html>", 502), "unavailable", "HTTP 502"),
    ],
)
def test_failures_name_their_cause(model_server, response, outcome, expected_text):
    error = capture_error(model_server, response)
    assert error.outcome == outcome
    assert expected_text in str(error)
    assert "<html>" not in str(error)


def test_a_missing_v1_suffix_is_reported(model_server):
    assert "end in /v1" in str(capture_error(model_server, "", model_server.url))


def test_a_stopped_server_is_named(model_server):
    model_server.server.close()
    assert f"could not reach 127.0.0.1:{model_server.server.port}" in str(capture_error(model_server, ""))


def test_an_untrusted_certificate_is_named():
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(tls)
    with ScriptedModel(tls=tls) as server:
        assert "SSL_CERT_FILE" in str(capture_error(server, ""))


def test_the_proxy_variables_are_honoured_and_named(model_server, monkeypatch):
    with Server(lambda request: FakeResponse(status=403)) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", proxy.url)
        assert "HTTPS_PROXY" in str(capture_error(model_server, "", model_server.base_url.replace("http", "https")))
        assert proxy.requests[0].method == "CONNECT"


def test_a_redirect_is_not_followed(model_server):
    with ScriptedModel() as other_server:
        redirect = FakeResponse(status=307, headers={"Location": f"{other_server.base_url}/chat/completions"})
        assert "redirects" in str(capture_error(model_server, redirect))
        assert other_server.exchanges == []


def test_an_error_never_echoes_the_key_and_is_short(model_server):
    error_message = "Bad header Bearer canary at https://internal.example/path\n\u202e" + "and so on " * 100
    message = str(capture_error(model_server, Fail(400, error_message), api_key="canary"))
    assert "Bad header Bearer … at … and so on" in message
    assert len(message) < 300


@pytest.mark.parametrize(
    ("timeout_name", "text"), [("FIRST_TOKEN_TIMEOUT_SECONDS", ""), ("IDLE_TIMEOUT_SECONDS", "High tide")]
)
def test_a_silent_model_times_out(model_server, monkeypatch, timeout_name, text):
    monkeypatch.setattr(client, timeout_name, 0.2)
    assert capture_error(model_server, Say(text, hold=threading.Event())).outcome == "timed_out"


def test_an_endless_response_is_stopped(model_server):
    assert (
        capture_error(model_server, Raw(iter(lambda: build_delta(content="more " * 2000), None))).outcome == "too_long"
    )
