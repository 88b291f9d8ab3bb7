import threading

import pytest
from django.utils import timezone

from assistant.conversations.models import Conversation, Step
from tests.assistant.sample_pages import FILLER, OPENING, build_article
from tests.fakes.model import Call, Fail, Say, build_call
from tests.fixtures.chat import Chat, parse_server_events
from tests.servers import wait_until

QUESTION = "When did the harbour bridge open?"
CITED_ANSWER = "The harbour bridge opened on 4 May 2026 [1]."


def get_tool_names(request):
    return [tool["function"]["name"] for tool in request.get("tools", [])]


def test_a_question_gets_a_cited_answer_from_pages_that_reached_the_model(chat, model, sample_web, search):
    model.script = [build_call("web_search", query="harbour bridge opening"), CITED_ANSWER]
    answer = chat.ask_question(QUESTION)
    assert (answer["status"], answer["text"]) == ("done", CITED_ANSWER)
    assert [step["label"] for step in answer["steps"]] == ["Searched the web for “harbour bridge opening”"]
    assert [(source["n"], source["site"], source["cited"]) for source in answer["sources"]] == [
        (1, "example.org", True),
        (2, "example.com", False),
        (3, "example.net", False),
    ]
    assert OPENING in answer["sources"][0]["passage"]
    messages = model.requests[1]["messages"]
    assert [message["role"] for message in messages if OPENING in str(message["content"])] == ["tool"]
    assert f"{timezone.localdate():%d %B %Y}" in model.prompt
    assert chat.messages[-1] == answer


def test_always_takes_one_model_call_with_the_question_as_the_query(chat, model, sample_web, search):
    model.script = [CITED_ANSWER]
    assert chat.ask_question(QUESTION, web="always")["status"] == "done"
    assert search.queries == [QUESTION]
    assert len(model.requests) == 1


def test_always_searches_for_a_follow_up_even_if_the_model_will_not(chat, model, sample_web, search):
    model.script = [CITED_ANSWER, "I think I know.", "In 2019 there was no bridge."]
    chat.ask_question("harbour bridge traffic in 2026", web="always")
    assert chat.ask_question("and in 2019?", web="always")["text"] == "In 2019 there was no bridge."
    assert search.queries[1] == "harbour bridge traffic 2019"


def test_on_auto_nothing_is_searched_unless_the_model_asks(chat, model, sample_web, search):
    model.script = ["Hello."]
    assert chat.ask_question(QUESTION)["sources"] == []
    assert search.queries == []


@pytest.mark.parametrize(
    ("web_mode", "changes", "expected_tools"),
    [
        ("auto", {}, ["web_search", "web_read"]),
        ("never", {}, []),
        ("always", {"web.enabled": False}, []),
        ("auto", {"web.search": False}, ["web_read"]),
        ("auto", {"web.read": False}, ["web_search"]),
    ],
)
def test_a_tool_that_is_off_is_not_offered_and_does_not_run(
    chat, model, sample_web, search, configure, web_mode, changes, expected_tools
):
    configure(changes)
    model.script = [build_call("web_search", query="harbour"), "Done."]
    chat.ask_question(QUESTION, web=web_mode)
    assert [name for name in get_tool_names(model.requests[0]) if name.startswith("web_")] == expected_tools
    assert bool(search.queries) == ("web_search" in expected_tools)


def test_the_stream_gives_steps_then_text_then_the_message(chat, model, sample_web):
    model.script = [Say("Let me look.", [build_call("web_search", query="bridge")]), CITED_ANSWER]
    events = list(chat.stream_events(QUESTION))
    names = [name for name, _ in events]
    after_steps = events[len(names) - names[::-1].index("step") :]
    assert "".join(data["text"] for name, data in after_steps if name == "delta") == CITED_ANSWER
    assert names.index("restart") < names.index("step")
    assert events[-1] == ("done", chat.messages[-1])


def test_a_subscriber_that_joins_mid_answer_receives_all_text_once(chat, api, model):
    model.script = [Say("First half,", hold=(hold := threading.Event()), then=" second half.")]
    first_stream = chat.stream_events("Tell me")
    answer_id = next(first_stream)[1]["id"]
    wait_until(lambda: chat.messages[-1]["text"] == "First half,")
    first_stream.close()
    with api.stream("GET", f"/messages/{answer_id}", params={"stream": True}) as response:
        hold.set()
        events = list(parse_server_events(response))
    assert "".join(data["text"] for name, data in events if name == "delta") == "First half, second half."


def test_stop_keeps_the_text_so_far_and_the_next_question_works(chat, api, model):
    model.script = [Say("So far", hold=threading.Event()), "Next."]
    events = chat.stream_events("Tell me")
    answer_id = next(events)[1]["id"]
    wait_until(lambda: chat.messages[-1]["text"] == "So far")
    assert api.post(f"/chats/{chat.id}/messages", json={"text": "Too soon"}).status_code == 409
    stopped = api.post(f"/messages/{answer_id}/stop").json()
    assert (stopped["status"], stopped["text"]) == ("stopped", "So far")
    assert list(events)[-1][1]["status"] == "stopped"
    assert chat.ask_question("Go on")["text"] == "Next."


def test_stop_during_a_read_gives_the_call_a_result(chat, api, model, sample_web, web):
    slow_url = web.add_hanging_page("https://example.org/slow")
    model.script = [build_call("web_read", url=slow_url)]
    events = chat.stream_events(f"Read {slow_url}")
    answer_id = next(events)[1]["id"]
    wait_until(lambda: web.requests)
    assert [step["status"] for step in api.post(f"/messages/{answer_id}/stop").json()["steps"]] == ["stopped"]


def test_a_truncated_stream_fails_and_retry_reuses_the_fetched_pages(chat, api, model, sample_web, search):
    model.script = [Say("The bridge op", finish=None), CITED_ANSWER]
    failed = chat.ask_question(QUESTION, web="always")
    assert (failed["status"], failed["text"]) == ("failed", "The bridge op")
    assert failed["notice"]
    retried = api.post(f"/messages/{failed['id']}/retry").json()
    assert (retried["id"], retried["status"], retried["text"]) == (failed["id"], "done", CITED_ANSWER)
    assert len(search.queries) == 1
    assert api.post(f"/messages/{failed['id']}/retry").status_code == 409


def test_source_numbers_are_stable_across_the_conversation(chat, model, sample_web, web):
    url = web.add_page(
        "https://example.org/other",
        build_article("Other", "The lighthouse was repainted in red and white last summer."),
    )
    model.script = [CITED_ANSWER, build_call("web_read", url=url), "Repainted [4]; the bridge is new [1]; and [9]."]
    chat.ask_question(QUESTION, web="always")
    answer = chat.ask_question(f"And {url}?")
    assert [(source["n"], source["title"], source["cited"]) for source in answer["sources"]] == [
        (1, "Harbour news", True),
        (4, "Other", True),
    ]
    assert answer["steps"][0]["label"] == "Read example.org/other"
    assert OPENING in model.prompt


def test_a_page_that_cannot_be_read_is_a_snippet_and_says_so(chat, model, sample_web, search):
    search.results = [("Missing", "https://example.org/missing", "Only a snippet")]
    model.script = ["It says little [1]."]
    [source] = chat.ask_question(QUESTION, web="always")["sources"]
    assert (source["depth"], source["passage"]) == ("snippet", "Only a snippet")
    assert "snippet only" in model.prompt


def test_a_failed_search_is_reported_as_that(chat, model, sample_web, configure, model_server):
    configure({"web.searxng_url": model_server.url})
    model.script = ["The search failed."]
    [step] = chat.ask_question(QUESTION, web="always")["steps"]
    assert step["status"] == "failed"
    assert "SearXNG" in step["note"]
    assert step["note"] in model.prompt
    assert "found nothing" not in model.prompt


def test_text_beyond_read_chars_is_reported_as_truncated(chat, model, sample_web, web, configure):
    configure({"web.read_chars": 2000})
    url = web.add_page(
        "https://example.org/long",
        build_article(
            "Long", *(f"Paragraph {index} tells of berth number {index} at length." * 3 for index in range(200))
        ),
    )
    model.script = [build_call("web_read", url=url, find="berth 150"), "Done."]
    [source] = chat.ask_question(f"Read {url}")["sources"]
    assert len(source["passage"]) <= 2000
    assert "berth number 150" in source["passage"]
    assert "was cut" in model.prompt


def test_every_invalid_call_gets_one_result_and_the_answer_continues(chat, model, sample_web):
    invalid_calls = [
        build_call("launch"),
        Call("web_search", '{"query": '),
        build_call("web_search"),
        build_call("web_search", query="a", time_range="age"),
    ]
    model.script = [
        [
            *invalid_calls,
            build_call("web_read", url="file:///notes"),
            build_call("web_search", query="bridge", time_range=""),
        ],
        CITED_ANSWER,
    ]
    answer = chat.ask_question(QUESTION)
    assert [step["status"] for step in answer["steps"]] == ["refused"] * 5 + ["done"]
    assert sum(message["role"] == "tool" for message in model.requests[1]["messages"]) == 6


def test_a_repeated_call_is_dropped_and_the_last_step_answers(chat, model, sample_web, search):
    model.respond = lambda request: build_call("web_search", query="bridge") if request.get("tools") else CITED_ANSWER
    assert chat.ask_question(QUESTION)["text"] == CITED_ANSWER
    assert search.queries == ["bridge"]


def test_a_looping_model_is_stopped_by_the_search_quota(chat, model, sample_web, search, configure):
    configure({"web.searches_per_answer": 2})
    queries = iter(["harbour", "bridge", "open", "harbour bridge", "bridge open", "open harbour"] * 5)
    model.respond = lambda request: build_call("web_search", query=next(queries))
    answer = chat.ask_question(QUESTION)
    assert len(search.queries) == 2
    assert len(model.requests) <= 6
    assert (answer["status"], answer["quoted"]) == ("done", True)


def test_a_step_stays_readable_when_its_tool_is_gone(chat, model, sample_web):
    model.script = [CITED_ANSWER, "Still here."]
    chat.ask_question(QUESTION, web="always")
    Step.objects.update(tool="old_search")
    assert chat.messages[1]["steps"][0]["label"].startswith("Searched the web")
    assert chat.ask_question("Anything else?")["text"] == "Still here."


def test_quote_mode_answers_with_cited_passages(chat, sample_web):
    answer = chat.ask_question(QUESTION)
    assert answer["quoted"]
    assert f"> {OPENING} [1]" in answer["text"]
    assert {claim["verdict"] for claim in answer["claims"]} == {"found"}


def test_quote_mode_fetches_a_url_in_the_question_instead_of_searching(chat, sample_web, search):
    assert OPENING in chat.ask_question("What does example.org/news say about the bridge?")["text"]
    assert search.queries == []


def test_quote_mode_skips_a_dateline_and_does_not_match_on_the_url(chat, sample_web, web):
    paragraphs = [f"On day {index} of the regatta, crews raced round the buoys. {FILLER} " * 3 for index in range(5)]
    web.add_page(
        "https://example.org/more", build_article("Regatta", "Friday, 22 October", *paragraphs, "More at example.org")
    )
    text = chat.ask_question("Summarise https://example.org/more")["text"]
    assert all(f"day {index}" in text for index in range(3))
    assert "More at" not in text


@pytest.mark.parametrize(
    ("question", "expected_heading"),
    [
        (QUESTION, "match your question best"),
        ("Zebra quartz waltz euros", "come nearest"),
        ("Zebra", "open the sources"),
    ],
)
def test_quote_mode_says_how_well_its_quotes_match(chat, sample_web, question, expected_heading):
    assert chat.ask_question(question)["text"].splitlines()[0].endswith(f"{expected_heading}:")


def test_quote_mode_keeps_a_table_a_table(chat, sample_web, web):
    table = "| Depot | Pallets |\n| --- | --- |\n| Leith \\| north | 400 |\n| *Ayr* | 250 |"
    web.add_page("https://example.org/depots.md", table)
    answer = chat.ask_question("Pallets at Leith, from https://example.org/depots.md")
    assert answer["text"].endswith("> | --- | --- |\n> | Leith \\| north | 400 |\n> | \\*Ayr\\* | 250 [1] |")
    assert [claim["verdict"] for claim in answer["claims"]] == ["found"]


def test_quote_mode_says_why_it_has_nothing(chat):
    assert "web search is off" in chat.ask_question("Where do eels spawn?")["text"]


def test_with_web_always_a_model_failure_gives_the_reason_and_quotes(chat, model, sample_web):
    model.respond = lambda request: Fail(401, "bad key")
    answer = chat.ask_question(QUESTION, web="always")
    assert answer["text"].startswith("The model did not answer.")
    assert OPENING in answer["text"]


@pytest.mark.parametrize("fallbacks", [[], ["second"]])
def test_a_fallback_answers_only_if_the_admin_chose_it(chat, model, second_model, configure, fallbacks):
    configure({"ai.fallbacks": fallbacks})
    model.respond, second_model.script = lambda request: Fail(404, "no such model"), ["From the second."]
    answer = chat.ask_question("Where do eels spawn?")
    assert (answer["text"] == "From the second.") == bool(fallbacks) == bool(second_model.requests)
    assert answer["notice"].startswith("Another model answered" if fallbacks else "The model did not answer")


def test_editing_and_regenerating_make_branches(chat, api, model):
    model.script = ["One.", "Two.", "Three."]
    first = chat.ask_question("Count")
    api.post(f"/messages/{first['id']}/regenerate").raise_for_status()
    assert [message["text"] for message in chat.messages] == ["Count", "Two."]
    chat.ask_question("Count again", replaces=chat.messages[0]["id"])
    assert [message["text"] for message in chat.messages] == ["Count again", "Three."]
    assert "Two." not in model.prompt
    assert api.get(f"/messages/{first['id']}").json()["text"] == "One."


def test_titles_cost_no_model_call_and_chats_can_be_renamed_and_deleted(chat, api, model):
    model.script = ["Yes."]
    chat.ask_question("Is  the\nferry running?")
    assert [summary["title"] for summary in api.get("/chats").json()["items"]] == ["Is the ferry running?"]
    assert api.patch(f"/chats/{chat.id}", json={"title": " Ferry "}).json()["title"] == "Ferry"
    assert api.delete(f"/chats/{chat.id}").status_code == 204
    assert not Conversation.objects.exists()


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"text": " \n"}, "empty"),
        ({"text": "x" * 200_001}, "200,000"),
        ({"text": "x", "web": "maybe"}, "web"),
        ({}, "text"),
    ],
)
def test_a_bad_question_is_refused_with_its_cause(chat, api, body, cause):
    response = api.post(f"/chats/{chat.id}/messages", json=body)
    assert response.status_code == 422
    assert cause in response.json()["detail"]
    assert chat.messages == []


def test_characters_that_databases_refuse_do_not_break_an_answer(chat, model):
    model.script = ["a\0b"]
    assert chat.ask_question("Say it")["text"] == "ab"


@pytest.mark.parametrize("is_admin", [False, True])
def test_another_users_ids_are_not_found(chat, api, create_api_client, create_user, model, is_admin):
    model.script = ["Mine."]
    message_id = chat.ask_question("Hello")["id"]
    other_api = create_api_client(create_user("other", admin=is_admin))
    responses = [
        other_api.get(f"/chats/{chat.id}"),
        other_api.patch(f"/chats/{chat.id}", json={"title": "Theirs"}),
        other_api.delete(f"/chats/{chat.id}"),
        other_api.post(f"/chats/{chat.id}/messages", json={"text": "Hello"}),
        other_api.post(
            f"/chats/{Chat(other_api).id}/messages", json={"text": "Hello", "replaces": chat.messages[0]["id"]}
        ),
        other_api.get(f"/messages/{message_id}"),
        *(other_api.post(f"/messages/{message_id}/{action}") for action in ("stop", "retry", "regenerate")),
    ]
    assert {response.status_code for response in responses} == {404}
    assert api.get(f"/messages/{message_id}").status_code == 200


def test_a_token_without_the_web_scope_keeps_its_answers_off_the_web(create_api_client, user, sample_web, search):
    Chat(create_api_client(user, scopes=["chat"])).ask_question(QUESTION, web="always")
    assert search.queries == []
    assert create_api_client(user, scopes=["web"]).post("/chats", json={}).status_code == 403
