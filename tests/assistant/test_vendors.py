"""Complete answers through each vendor's real client library, against loopback servers that speak its wire format."""

import pytest

from assistant.conversations.models import Conversation, Message
from tests.assistant.sample_pages import FILLER, NEWS, OPENING, PASTED, build_article
from tests.fakes.model import Fail, Raw, Say, build_call
from tests.fakes.vendors import KEY, SIGNATURES, SUGGESTIONS, Searched, require_known_fields
from tests.fixtures.chat import Chat

QUESTION = "When did the harbour bridge open?"
UNKNOWN_URL = "https://elsewhere.example.net/bridge"
CLAIM = "The bridge opened on 4 May 2026."
SEARCHED = Searched("harbour bridge opening", CLAIM, " It is a toll bridge.", url=NEWS, title="Harbour news")


@pytest.fixture
def searching_vendor(vendor, sample_web, configure):
    configure({"web.hosted_search": True})
    return vendor


def get_ledger_rows(api, action):
    return [row for row in api.get("/activity").json()["items"] if row["action"] == action]


def test_a_search_an_approval_and_the_resumed_answer(vendor, chat, api, sample_web, web):
    web.add_page(UNKNOWN_URL, build_article("The bridge", FILLER))
    vendor.script = [
        Say(
            "Let me look.", calls=[build_call("web_search", query="harbour bridge open")], reasoning="I should search."
        ),
        build_call("web_read", url=UNKNOWN_URL),
        "It opened on 4 May 2026 [1].",
    ]
    waiting = chat.ask_question(QUESTION)
    assert (waiting["status"], waiting["approvals"][0]["arguments"]) == ("waiting", {"url": UNKNOWN_URL})
    assert OPENING in vendor.prompt
    assert "elsewhere.example.net" not in web.lookups

    answer = chat.resolve_approval(waiting)
    assert (answer["status"], answer["text"]) == ("done", "It opened on 4 May 2026 [1].")
    assert [source["url"] for source in answer["sources"] if source["cited"]] == [NEWS]
    assert "elsewhere.example.net/bridge" in web.urls
    assert vendor.prompt.count(SIGNATURES[vendor.provider]) == 2  # both rounds were replayed from their steps
    assert [(row["provider"], row["outcome"]) for row in get_ledger_rows(api, "model.call")] == [
        (vendor.provider, "ok")
    ] * 3
    assert KEY not in api.get(f"/chats/{chat.id}").text


def test_a_fallback_search_and_a_follow_up_are_accepted(vendor, chat, sample_web):
    vendor.script = ["It opened on 4 May 2026 [1].", "It cost 3.5 million euros [1]."]
    assert chat.ask_question(QUESTION, web="always")["text"] == "It opened on 4 May 2026 [1]."
    assert chat.ask_question("And the cost?", web="never")["text"] == "It cost 3.5 million euros [1]."
    assert OPENING in vendor.prompt


def test_a_looping_model_is_made_to_answer(vendor, chat, sample_web):
    vendor.respond = lambda body: (
        "In May [1]." if "Answer now" in vendor.prompt else build_call("web_search", query="bridge")
    )
    assert chat.ask_question(QUESTION)["text"] == "In May [1]."


def test_a_local_model_takes_over_from_a_vendor_in_mid_answer(vendor, model_server, chat, sample_web, configure):
    configure(model_server.build_settings("ai.second.") | {"ai.fallbacks": ["second"]})
    vendor.script = [build_call("web_search", query="harbour bridge open"), Fail(503, {"error": {"code": 503}})]
    model_server.script = ["In May [1]."]
    assert chat.ask_question(QUESTION)["text"] == "In May [1]."
    assert OPENING in model_server.prompt


@pytest.mark.parametrize("web_mode", ["auto", "always"])
def test_provider_search_becomes_steps_sources_and_ledger_rows(searching_vendor, chat, api, search, web, web_mode):
    searching_vendor.script = [SEARCHED]
    answer = chat.ask_question(QUESTION, web=web_mode)
    assert answer["text"] == f"{CLAIM}[1] It is a toll bridge."
    assert ["harbour bridge opening" in step["label"] for step in answer["steps"]] == [True]
    assert [(source["site"], source["cited"]) for source in answer["sources"]] == [("example.org", True)]
    assert [row["provider"] for row in get_ledger_rows(api, "web.search")] == [searching_vendor.provider]
    assert Message.objects.get(id=answer["id"]).search_suggestions == (
        SUGGESTIONS * (searching_vendor.provider == "gemini")
    )
    assert (search.queries, web.lookups) == ([], [])  # Lense opens none of those pages itself


def test_provider_search_is_off_by_default(vendor, chat, sample_web):
    vendor.script = ["Hello."]
    chat.ask_question(QUESTION)
    assert not vendor.has_provider_search(vendor.requests[0])


@pytest.mark.parametrize("first_response", [SEARCHED, "Noted."], ids=["untrusted", "private"])
def test_tainted_requests_declare_no_provider_search_tool(searching_vendor, chat, first_response):
    searching_vendor.script = [first_response, "I do not know."]
    chat.ask_question(QUESTION if first_response is SEARCHED else PASTED)
    chat.ask_question("And the cost?")
    assert [searching_vendor.has_provider_search(body) for body in searching_vendor.requests] == [
        first_response is SEARCHED,
        False,
    ]
    assert "web_search" in searching_vendor.get_tool_names(searching_vendor.requests[1])


def test_an_interrupted_provider_search_still_taints_the_conversation(searching_vendor, chat, api):
    events = list(searching_vendor.stream_events(SEARCHED))
    searching_vendor.script = [Raw(events[: -2 if searching_vendor.provider == "anthropic" else -1]), "I do not know."]
    failed = chat.ask_question(QUESTION)
    assert failed["status"] == "failed"
    assert CLAIM in failed["text"]
    assert [(row["provider"], row["outcome"]) for row in get_ledger_rows(api, "web.search")] == [
        (searching_vendor.provider, "cut_off")
    ]
    chat.ask_question("Go on")
    assert not searching_vendor.has_provider_search(searching_vendor.requests[1])


def test_a_response_without_a_search_leaves_no_taint_and_no_search_row(searching_vendor, chat, api):
    searching_vendor.script = ["Hello.", Fail(401, {"error": {"code": 401}})]
    chat.ask_question("Hello")
    chat.ask_question("Thanks")
    assert [searching_vendor.has_provider_search(body) for body in searching_vendor.requests] == [True, True]
    assert (Conversation.objects.get().outside, get_ledger_rows(api, "web.search")) == (False, [])


def test_provider_searches_count_against_the_daily_limit(searching_vendor, api, configure):
    configure({"web.daily_searches": 1})
    searching_vendor.script = [SEARCHED, "I do not know."]
    Chat(api).ask_question(QUESTION)
    Chat(api).ask_question(QUESTION)
    assert [searching_vendor.has_provider_search(body) for body in searching_vendor.requests] == [True, False]


@require_known_fields("openai", "anthropic")
def test_a_failed_provider_search_is_a_failed_step(searching_vendor, chat):
    searching_vendor.script = [Searched("harbour bridge", rest="I could not search.", fails=True)]
    answer = chat.ask_question(QUESTION)
    assert ([step["status"] for step in answer["steps"]], answer["sources"]) == (["failed"], [])


@require_known_fields("anthropic")
def test_a_paused_turn_ends_as_one_answer(searching_vendor, chat):
    searching_vendor.pauses, searching_vendor.script = True, [SEARCHED, SEARCHED]
    answer = chat.ask_question(QUESTION)
    assert (answer["text"], len(answer["steps"])) == (f"{CLAIM}[1] It is a toll bridge.", 1)


@require_known_fields("anthropic")
def test_a_read_after_a_provider_search_waits_and_resumes_without_the_vendors_tool(searching_vendor, chat, web):
    web.add_page(UNKNOWN_URL, build_article("The bridge", FILLER))
    searching_vendor.script = [
        Searched("harbour bridge", CLAIM, calls=[build_call("web_read", url=UNKNOWN_URL)]),
        "In May.",
    ]
    waiting = chat.ask_question(QUESTION)
    assert waiting["status"] == "waiting"
    assert chat.resolve_approval(waiting)["text"].startswith("In May")
    assert not searching_vendor.has_provider_search(searching_vendor.requests[1])
