import json

import pytest

from assistant.answers.queries import build_query
from tests.assistant.sample_pages import OPENING, PASTED, build_article
from tests.fakes.model import REJECT_TOOLS, Raw, Say, build_call, build_delta, build_overflow_error

QUESTION = "When did the harbour bridge open?"


def get_request_size(request):
    return len(json.dumps(request["messages"], ensure_ascii=False)) + len(json.dumps(request.get("tools", "")))


@pytest.fixture
def long_pages(sample_web, search, web):
    padding = [
        f"Berth {index} holds a trawler whose crew sells plaice, cod and herring by the crate on day {index}."
        for index in range(300)
    ]
    search.results = []
    for index in range(3):
        article = build_article("Log", *padding[index::3], *[OPENING] * (index == 2), *padding[:5])
        search.results.append(("Log", web.add_page(f"https://example.org/log{index}", article), ""))


@pytest.mark.parametrize("line", ["SEARCH: bridge opening", "**SEARCH:** bridge opening\nThen I will answer."])
def test_a_model_that_rejects_tools_requests_its_search_as_text(chat, model, sample_web, search, line):
    model.script = [REJECT_TOOLS, Say(list(line)), "On 4 May 2026 [1]."]
    events = list(chat.stream_events(QUESTION))
    assert "".join(data["text"] for name, data in events if name == "delta") == "On 4 May 2026 [1]."
    assert search.queries == ["bridge opening"]
    assert ["SEARCH:" in request["messages"][0]["content"] for request in model.requests] == [False, True, False]
    assert [message["role"] for message in model.requests[-1]["messages"]] == ["system", "user"]
    assert OPENING in model.prompt


@pytest.mark.parametrize("response", ["Certainly.", "SEA", "*Searching* is not needed."])
def test_on_auto_lense_starts_no_search_for_a_model_without_tools(chat, model, sample_web, search, configure, response):
    configure({"ai.tools": "no"})
    model.script = [Say(list(response))]
    assert chat.ask_question("Draft a note about my diagnosis")["text"] == response
    assert search.queries == []


def test_a_model_without_tools_gets_searches_on_always_and_the_questions_urls_on_auto(
    chat, model, sample_web, search, configure
):
    configure({"ai.tools": "no"})
    model.respond = lambda request: "Certainly."
    for text in ("Ferry passengers in 2020", "and in 2019?"):
        chat.ask_question(text, web="always")
    assert search.queries == ["Ferry passengers in 2020", "Ferry passengers 2019"]
    assert [step["tool"] for step in chat.ask_question(f"Summarise {sample_web}")["steps"]] == ["web_read"]


@pytest.mark.parametrize("response", ["I need to look that up.\nSEARCH: harbour bridge", "Search: harbour bridge"])
def test_a_search_line_is_found_after_a_preamble_and_in_any_case(chat, model, sample_web, search, configure, response):
    configure({"ai.tools": "no"})
    model.script = [response, "In May [1]."]
    assert (chat.ask_question(QUESTION)["text"], search.queries) == ("In May [1].", ["harbour bridge"])


def test_a_search_requested_as_text_follows_the_approval_policy(chat, model, sample_web, search, configure):
    configure({"ai.tools": "no"})
    model.script = ["SEARCH: canaryword"]
    assert (chat.ask_question(PASTED)["status"], search.queries) == ("waiting", [])


def test_quote_mode_searches_for_questions_but_not_for_thanks(chat, sample_web, search):
    for text in ("Ferry passengers in 2020", "and in 2019?", "Thanks!"):
        chat.ask_question(text)
    assert search.queries == ["Ferry passengers in 2020", "Ferry passengers 2019"]


@pytest.mark.parametrize(
    ("questions", "query"),
    [
        (["What was the population of Oslo in 2020?", "and in 2019?"], "population Oslo 2019"),
        (["Who designed the Forth Bridge?", "How long is it?"], "designed Forth Bridge long"),
        (["Who designed the Forth Bridge?", "What is a haiku poem?"], "What is a haiku poem?"),
        (["Rainfall in Bergen in 2020", "and in 2019?", "and 2018?"], "Rainfall Bergen 2018"),
    ],
)
def test_a_follow_up_borrows_its_subject(questions, query):
    assert build_query(questions) == query


def test_a_call_written_as_text_is_run(chat, model, sample_web, search):
    model.script = ['<tool_call>{"name": "web_search", "arguments": {"query": "bridge"}}</tool_call>', "Open [1]."]
    assert chat.ask_question(QUESTION)["text"] == "Open [1]."
    assert search.queries == ["bridge"]


def test_reasoning_reaches_no_answer_check_or_later_prompt(chat, model, sample_web, search):
    model.script = [
        Say(calls=[build_call("web_search", query="bridge")], reasoning="musing"),
        "<think>musing, 99 bridges [1].</think>The bridge opened on 4 May 2026 [1].",
        "Yes.",
    ]
    answer = chat.ask_question(QUESTION)
    chat.ask_question("Sure?")
    assert [claim["verdict"] for claim in answer["claims"]] == ["found"]
    assert "musing" not in json.dumps([chat.messages, model.requests, search.queries])


def test_a_small_window_holds_the_question_and_the_best_passage(chat, model, long_pages, configure):
    configure({"ai.context_tokens": 4096})
    model.respond = lambda request: "Some words of an answer. " * 100
    for turn in range(6):
        chat.ask_question(f"Tell me story {turn}")
    model.respond, model.script = None, [build_call("web_search", query="harbour bridge opened"), "Done."]
    chat.ask_question(QUESTION)
    assert QUESTION in model.prompt
    assert OPENING in model.prompt
    assert "story 0" not in model.prompt
    assert all(get_request_size(request) / 3.3 + request["max_tokens"] <= 4096 for request in model.requests)


@pytest.mark.parametrize("stated_window", [2048, 10**6])
def test_an_overflow_shrinks_the_prompt_and_tries_again(chat, model, long_pages, stated_window):
    model.respond = lambda request: (
        build_overflow_error(stated_window) if get_request_size(request) > 6000 else "It fits."
    )
    assert chat.ask_question(QUESTION, web="always")["text"] == "It fits."
    assert len(model.requests) > 1
    assert QUESTION in model.prompt
    assert OPENING in model.prompt


def test_a_message_too_long_for_the_window_is_never_cut_silently(chat, model, configure):
    configure({"ai.context_tokens": 2048})
    assert "does not fit the model's context window" in chat.ask_question("word " * 5000)["notice"]
    assert model.requests == []


def test_missing_citation_markers_are_added_where_a_source_supports_them(chat, model, sample_web):
    model.script = ["The harbour bridge opened on 4 May 2026. It was painted purple by nine giants."]
    answer = chat.ask_question(QUESTION, web="always")
    assert answer["text"] == "The harbour bridge opened on 4 May 2026 [1]. It was painted purple by nine giants."


def test_an_answer_that_hit_the_length_limit_says_so(chat, model):
    model.script = [Say("It goes on and", finish="length")]
    assert "cut short" in chat.ask_question("Tell me")["notice"]


def build_raw_call(call_id, name, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return Raw(
        [
            build_delta(tool_calls=[{"index": 0, "id": call_id, "function": function}]),
            build_delta("tool_calls"),
            "[DONE]",
        ]
    )


def test_a_strict_server_gets_no_duplicate_id_and_no_invalid_name(chat, model, sample_web):
    model.script = [
        build_raw_call("call_0", "web_search", query="bridge"),
        "In May [1].",
        build_raw_call("call_0", "search the web!", query="harbour"),
        build_raw_call("call_0", "web_read", url=sample_web, find="gulls"),
        "Yes.",
    ]
    chat.ask_question(QUESTION)
    assert chat.ask_question("Are there gulls?")["text"] == "Yes."
    messages = model.requests[-1]["messages"]
    calls = [tool_call for message in messages for tool_call in message.get("tool_calls", [])]
    call_ids = [tool_call["id"] for tool_call in calls]
    assert [tool_call["function"]["name"] for tool_call in calls] == ["web_search", "search_the_web_", "web_read"]
    assert len(set(call_ids)) == 3
    assert call_ids == [message["tool_call_id"] for message in messages if message["role"] == "tool"]


@pytest.mark.parametrize("tools", ["yes", "no"])
def test_follow_ups_keep_their_sources_in_a_long_conversation(chat, model, sample_web, configure, tools):
    configure({"ai.context_tokens": 4096, "ai.tools": tools})
    model.respond = lambda request: "Some words of an answer. " * 100
    for turn in range(5):
        chat.ask_question(f"Tell me story {turn}", web="never")
    chat.ask_question(QUESTION, web="always")
    chat.ask_question("Are you sure?", web="never")
    model.respond = lambda request: "The harbour bridge cost 3.5 million euros."
    assert chat.ask_question("And the cost?", web="never")["text"] == "The harbour bridge cost 3.5 million euros [1]."
    assert OPENING in model.prompt
    assert "Are you sure?" in model.prompt
    # These short words average 4 characters a token.
    assert all(get_request_size(request) / 4 + request["max_tokens"] <= 4096 for request in model.requests)


def test_a_long_preamble_does_not_displace_the_evidence(chat, model, sample_web, configure):
    configure({"ai.context_tokens": 4096})
    model.script = [Say(["Let me think about it. " * 700], [build_call("web_search", query="bridge")]), "Done."]
    chat.ask_question(QUESTION)
    assert OPENING in model.prompt
    assert get_request_size(model.requests[-1]) / 3.3 + model.requests[-1]["max_tokens"] <= 4096


def test_always_still_searches_when_the_models_call_is_broken(chat, model, sample_web, search):
    model.script = ["Hello.", build_call("web_search", q="bridge"), "I could not search.", "In May [1]."]
    chat.ask_question("Hello")
    assert chat.ask_question(QUESTION, web="always")["text"] == "In May [1]."
    assert search.queries == [QUESTION]


def test_a_long_question_is_cut_between_words():
    assert set(build_query(["internationalisation " * 23]).split()) == {"internationalisation"}
