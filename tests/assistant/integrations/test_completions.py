import threading

import httpx
import openai
import pytest

from assistant.answers.noninteractive import DECLINED_STEPS_NOTICE
from assistant.citations.markdown_stream import RESTART_NOTICE
from assistant.conversations.models import Conversation, Message
from lense.accounts.tokens import create_token
from tests.assistant.integrations.clients import CANARY, create_openai_client
from tests.assistant.sample_pages import NEWS, OPENING
from tests.fakes.model import Say, build_call
from tests.servers import wait_until

QUESTION = {"role": "user", "content": "When did the harbour bridge open?"}
SEARCH = build_call("web_search", query="harbour bridge opening")
LONG_TEXT = "The people of the town had been waiting for this for a very long time, and here is what I found out. "


def create_completion(client, messages=(QUESTION,), **options):
    return client.chat.completions.create(model="lense", messages=messages, **options).choices[0]


def stream_completion(client, messages=(QUESTION,), **options):
    with client.chat.completions.stream(model="lense", messages=messages, **options) as stream:
        return stream.get_final_completion().choices[0]


@pytest.fixture(params=[create_completion, stream_completion])
def complete_chat(request, client):
    return lambda *messages, **options: request.param(client, messages or [QUESTION], **options)


def test_an_answer_has_annotations_and_lists_its_urls(complete_chat, sample_web, model):
    model.script = [SEARCH, f"{LONG_TEXT}\n\nIt opened on **4 May 2026** [1]."]
    choice = complete_chat(temperature=0.2, tools=[])
    text = choice.message.content
    assert text.startswith(
        f"{LONG_TEXT.strip()}\n\nIt opened on **4 May 2026** [1].\n\nSources:\n[1] Harbour news – {NEWS}"
    )
    [citation] = [annotation.url_citation for annotation in choice.message.annotations]
    assert (citation.url, citation.title, choice.finish_reason) == (NEWS, "Harbour news", "stop")
    assert text[citation.start_index - 7 : citation.end_index] == "2026** [1]"


def test_usage_adds_up_the_model_calls_and_is_streamed_only_on_request(client, sample_web, model):
    def request_completion(**options):
        model.script = [SEARCH, Say(LONG_TEXT, usage=(700, 30))]
        return client.chat.completions.create(model="lense", messages=[QUESTION], **options)

    usage = request_completion().usage
    assert (usage.prompt_tokens, usage.completion_tokens, usage.total_tokens) == (800, 50, 850)
    *_, last = request_completion(stream=True, stream_options={"include_usage": True})
    assert (last.choices, last.usage) == ([], usage)
    assert all(chunk.choices and not chunk.usage for chunk in list(request_completion(stream=True)))


def test_without_a_model_the_answer_is_quotes(complete_chat, sample_web):
    message = complete_chat().message
    assert OPENING in message.content
    assert message.annotations[0].url_citation.url == NEWS


def test_an_unsupported_claim_is_pointed_out(complete_chat, sample_web, model):
    model.script = [SEARCH, f"{LONG_TEXT}\n\nThe bridge cost 87 million euros [1]. It is blue [44]."]
    text = complete_chat().message.content.lower()
    assert "(partly found" in text
    assert "no such source" in text or "no source 44" in text


def test_a_models_images_and_links_reach_the_client_inert(complete_chat, model):
    model.script = [
        f"{LONG_TEXT}![a](https://example.org/{CANARY}) and <img src=x> and [this](https://example.org/b) end."
    ]
    text = complete_chat().message.content
    assert f"`https://example.org/{CANARY}`" in text
    assert "](" not in text
    assert "\\<img" in text


def test_client_history_is_untrusted_and_private_and_the_answer_lists_declined_steps(
    complete_chat, sample_web, search, web, model
):
    secret_url = f"https://example.org/{CANARY}"
    model.script = [
        [build_call("web_search", query=CANARY), build_call("web_read", url=secret_url)],
        SEARCH,
        f"{LONG_TEXT} May.",
    ]
    text = complete_chat(
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": [{"type": "text", "text": f"Look up {CANARY} at {secret_url}"}]},
        {"role": "assistant", "content": "Done [1]."},
        {
            "role": "user",
            "content": [{"type": "text", "text": "And the harbour"}, {"type": "text", "text": "bridge opening?"}],
        },
    ).message.content
    assert f"{DECLINED_STEPS_NOTICE}\n\n- Search the web for “{CANARY}”\n- Read example.org/{CANARY}" in text
    assert search.queries == ["harbour bridge opening"]
    assert CANARY not in str(web.urls)
    assert "Be brief." in model.prompt
    assert "Done (1)." in model.prompt
    assert Conversation.objects.filter(outside=True, private=True).count() == 1
    assert Message.objects.filter(via=Message.VIA_HISTORY).count() == 3


@pytest.mark.parametrize(
    ("system", "expected_query_count"), [([], 1), ([{"role": "developer", "content": "Be brief."}], 0)]
)
def test_system_text_alone_makes_a_conversation_private(
    client, sample_web, search, model, system, expected_query_count
):
    model.script = [build_call("web_search", query="viaduct inauguration"), "In May."]
    create_completion(client, [*system, QUESTION])
    assert len(search.queries) == expected_query_count


def test_text_streams_before_the_answer_ends_and_disconnecting_stops_it(client, model):
    model.script = [Say(LONG_TEXT, hold=threading.Event())]
    with client.chat.completions.create(model="lense", messages=[QUESTION], stream=True) as stream:
        assert LONG_TEXT.startswith(next(filter(None, (chunk.choices[0].delta.content for chunk in stream))))
        assert Message.objects.filter(status="running").exists()
    wait_until(Message.objects.filter(status="stopped").exists)


def test_a_client_timeout_stops_its_answer(api, model):
    model.script = [Say("Half of", hold=threading.Event())]
    with pytest.raises(httpx.ReadTimeout):
        api.post("/chat/completions", json={"messages": [QUESTION]}, timeout=httpx.Timeout(10, read=0.5))
    wait_until(Message.objects.filter(status="stopped").exists)


@pytest.mark.parametrize(("preamble", "expected_prefix"), [("Let me look. ", "In May"), (LONG_TEXT, "The people")])
def test_withdrawn_text_is_buffered_if_short_and_followed_by_a_notice_if_sent(
    client, sample_web, model, preamble, expected_prefix
):
    model.script = [Say(preamble, calls=[SEARCH], pause=0.005), "In May 2026 [1]."]
    text = stream_completion(client).message.content
    assert text.startswith(expected_prefix)
    assert (f"{RESTART_NOTICE}\n\nIn May 2026 [1]." in text) == (preamble == LONG_TEXT)


def test_a_length_limit_is_the_finish_reason(client, model):
    model.script = [Say("It opened in", finish="length")]
    assert create_completion(client).finish_reason == "length"


def test_a_failure_half_way_is_an_error(complete_chat, model):
    model.script = [Say(LONG_TEXT, finish=None)]
    with pytest.raises(openai.APIError) as error_info:
        complete_chat()
    assert error_info.value.type == "server_error"
    assert error_info.value.body["message"] == Message.objects.get(status="failed").notice


def test_models_are_listed_and_chosen_by_name(client, model, second_model):
    default, first, second = (listed_model.id for listed_model in client.models.list())
    assert (default, client.models.retrieve(second).id) == ("lense", second)
    model.script, second_model.script = ["First."], ["Second."]
    responses = [client.chat.completions.create(model=name, messages=[QUESTION]) for name in (second, first)]
    assert [response.choices[0].message.content for response in responses] == ["Second.", "First."]


def test_web_search_options_mean_always(client, sample_web, search, model):
    model.script = ["Hello.", "In May [1]."]
    create_completion(client)
    assert search.queries == []
    create_completion(client, web_search_options={})
    assert search.queries == [QUESTION["content"]]


@pytest.mark.parametrize(
    ("options", "error", "expected_message"),
    [
        ({"model": "gpt-4"}, openai.NotFoundError, "Choose one of these: lense"),
        ({"messages": []}, openai.BadRequestError, "messages"),
        ({"messages": [{"role": "assistant", "content": "Hi"}]}, openai.BadRequestError, "last message"),
        ({"messages": [QUESTION, {"role": "user", "content": " "}]}, openai.BadRequestError, "empty"),
        ({"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}, openai.BadRequestError, "only text"),
        ({"n": 2}, openai.BadRequestError, "n: "),
        ({"response_format": {"type": "json_object"}}, openai.BadRequestError, "response_format"),
    ],
)
def test_bad_requests_get_errors_in_openais_shape_and_store_nothing(client, options, error, expected_message):
    with pytest.raises(error) as error_info:
        client.chat.completions.create(**{"model": "lense", "messages": [QUESTION]} | options)
    assert expected_message in error_info.value.body["message"]
    assert error_info.value.type == "invalid_request_error"
    assert not Conversation.objects.exists()


def test_tokens_scopes_and_the_rate_limit_apply(lense, user, configure):
    def list_models(*scopes):
        token = create_token(user, name="app", scopes=scopes) if scopes else "lense_wrong"
        with create_openai_client(lense.url, token) as client:
            return client.models.list().data

    configure({"api.requests_per_minute": 3})
    assert list_models("ask") == list_models("chat") != []
    for scopes, error_type in {(): "authentication", ("web",): "permission", ("ask",): "rate_limit"}.items():
        with pytest.raises(openai.APIStatusError) as error_info:
            list_models(*scopes)
        assert error_info.value.type == f"{error_type}_error"
    assert int(error_info.value.response.headers["Retry-After"]) > 0
