"""Text sent with Web: Never stays private, and no failure sends text to a new recipient."""

import lxml.html
import pytest

from assistant.conversations.models import Conversation, Message
from tests.assistant.archive.samples import add_document
from tests.assistant.sample_pages import OPENING, PASTED
from tests.fakes.model import Fail, build_call
from tests.servers import wait_until

SECRET = "My canaryword diagnosis is confirmed"
QUESTION = "When did the harbour bridge open?"


@pytest.mark.parametrize("web_mode", ["auto", "always"])
def test_a_follow_up_in_quote_mode_borrows_no_words_sent_with_never(chat, sample_web, search, web_mode):
    chat.ask_question("Ferry passengers in 2020")
    chat.ask_question(SECRET, web="never")
    assert chat.ask_question("What about treatment?", web=web_mode)["status"] == "done"
    assert search.queries == ["Ferry passengers in 2020", "What about treatment?"]


@pytest.mark.parametrize(
    "tool_call",
    [build_call("web_search", query="canaryword diagnosis"), build_call("web_read", url="https://canaryword.example/")],
)
def test_words_and_urls_sent_with_never_need_approval(chat, model, sample_web, search, web, tool_call):
    model.script = ["Noted.", tool_call]
    chat.ask_question(f"{SECRET}: https://canaryword.example/", web="never")
    assert (chat.ask_question("What about treatment?")["status"], search.queries, web.lookups) == ("waiting", [], [])


def test_regenerating_a_never_question_with_the_web_on_asks_first(chat, api, sample_web, search):
    answer = chat.ask_question(SECRET, web="never")
    answer = api.post(f"/messages/{answer['id']}/regenerate", json={"web": "auto"}).json()
    assert (answer["status"], search.queries) == ("waiting", [])
    chat.resolve_approval(answer)
    assert search.queries == [SECRET]


@pytest.mark.parametrize("action", ["retry", "regenerate"])
def test_never_holds_for_a_retry_or_a_new_version_and_for_later_questions(chat, api, model, sample_web, search, action):
    model.script = [
        Fail(500),
        build_call("web_search", query="canaryword"),
        "Noted.",
        build_call("web_search", query="canaryword"),
    ]
    failed = chat.ask_question(SECRET)
    assert api.post(f"/messages/{failed['id']}/{action}", json={"web": "never"}).json()["text"] == "Noted."
    assert (chat.ask_question("What about treatment?")["status"], search.queries) == ("waiting", [])


def test_a_follow_up_with_never_still_finds_documents_by_the_earlier_subject(chat, api):
    add_document(api)
    chat.ask_question("What is the notice period of my lease?", web="never")
    assert "lease" in chat.ask_question("And the rent?", web="never")["steps"][0]["arguments"]["query"]


def test_words_that_an_edit_removed_are_not_user_authored(chat, model, sample_web, search):
    model.script = ["Noted.", "Noted.", build_call("web_search", query="canaryword")]
    chat.ask_question(SECRET)
    chat.ask_question(PASTED.replace("canaryword", "removed"), replaces=chat.messages[0]["id"])
    assert (chat.ask_question("Go on")["status"], search.queries) == ("waiting", [])


@pytest.mark.parametrize("failure", [Fail(500), Fail(401), Fail(429), ""], ids=["500", "401", "429", "empty"])
def test_a_model_failure_on_auto_sends_nothing_until_the_user_searches(
    chat, api, model, sample_web, search, web, failure
):
    model.respond = lambda request: failure
    failed = chat.ask_question(f"{QUESTION} See {sample_web}")
    assert (failed["status"], search.queries, web.lookups) == ("failed", [], [])
    assert failed["notice"].startswith("The model did not answer. scripted")
    request_count = len(model.requests)
    quoted = api.post(f"/messages/{failed['id']}/search-and-quote").json()
    assert (quoted["quoted"], OPENING in quoted["text"], len(model.requests)) == (True, True, request_count)


def test_a_model_failure_after_a_refused_search_starts_no_search(chat, model, sample_web, search):
    model.script = [build_call("web_search", wrong_argument="bridge"), Fail(500)]
    assert (chat.ask_question(SECRET)["status"], search.queries) == ("failed", [])


def test_a_question_about_a_deleted_attachment_is_not_searched_for(chat, api, sample_web, search):
    document_id = add_document(api)
    answer = chat.ask_question(f"{SECRET}, summarise it", attachments=[document_id])
    api.delete(f"/documents/{document_id}").raise_for_status()
    answer = api.post(f"/messages/{answer['id']}/regenerate").json()
    assert ("no longer available" in answer["text"], search.queries) == (True, [])


def test_an_unknown_model_is_refused_with_the_names_of_the_models(chat, api, model, second_model):
    response = api.post(f"/chats/{chat.id}/messages", json={"text": SECRET, "model": "Second"})
    assert response.status_code == 422
    assert all(f"{model_id} (scripted" in response.json()["detail"] for model_id in ("main", "second"))
    assert (chat.messages, model.requests) == ([], [])


def test_a_conversation_keeps_its_model_until_the_user_chooses_another(chat, api, model, second_model, configure):
    model.script, second_model.script = ["From the default."], ["Noted.", Fail(500)]
    chat.ask_question(SECRET, model="second")
    failed = chat.ask_question("Go on")
    configure({"ai.second.provider": "none"})
    responses = [
        api.post(f"/chats/{chat.id}/messages", json={"text": "Go on"}),
        *(api.post(f"/messages/{failed['id']}/{action}") for action in ("retry", "regenerate")),
    ]
    assert ([response.status_code for response in responses], model.requests) == ([422] * 3, [])
    assert api.post(f"/messages/{failed['id']}/retry", json={"model": "main"}).json()["text"] == "From the default."


def test_a_model_that_is_removed_during_an_approval_is_not_replaced(chat, model, second_model, sample_web, configure):
    second_model.script = [build_call("web_search", query="board budgets")]
    waiting = chat.ask_question(PASTED, model="second")
    configure({"ai.second.provider": "none"})
    answer = chat.resolve_approval(waiting)
    assert (answer["status"], "There is no model “second”" in answer["notice"], model.requests) == ("failed", True, [])


def test_allowing_searches_covers_no_query_that_names_a_site(chat, model, sample_web, search):
    targeted = build_call("web_search", query="tolls site:canaryword.example")
    model.script = [build_call("web_search", query="viaduct"), build_call("web_search", query="engineer"), targeted]
    answer = chat.resolve_approval(chat.ask_question(QUESTION), allow_searches=True)
    assert [approval["can_allow_searches"] for approval in answer["approvals"]] == [False]
    assert search.queries == ["viaduct", "engineer"]


@pytest.mark.parametrize(("renamed", "expected"), [(False, "A harmless question"), (True, "My title")])
def test_an_automatic_title_follows_an_edit_of_the_first_question(
    chat, api, create_page_client, user, renamed, expected
):
    chat.ask_question(SECRET)
    if renamed:
        api.patch(f"/chats/{chat.id}", json={"title": "My title"}).raise_for_status()
    chat.ask_question("A harmless question", replaces=chat.messages[0]["id"])
    chat.ask_question("A second question")
    chat.ask_question("Its edit", replaces=chat.messages[2]["id"])
    assert api.get(f"/chats/{chat.id}").json()["title"] == expected
    for extension in ("md", "json"):
        export = create_page_client(user).get(f"/c/{chat.id}/export.{extension}").raise_for_status()
        assert "canaryword" not in export.text + export.headers["Content-Disposition"]


def test_an_edit_of_a_private_question_is_private(chat, sample_web, search):
    chat.ask_question(SECRET, web="never")
    assert (chat.ask_question(f"{SECRET}.", replaces=chat.messages[0]["id"])["status"], search.queries) == (
        "waiting",
        [],
    )


def test_a_composer_that_showed_web_off_sends_nothing_once_the_web_is_on(
    create_page_client, user, sample_web, search, configure
):
    session = create_page_client(user)

    def post_question(**fields):
        session.post("/c/ask", data=fields, headers={"HX-Request": "true"}).raise_for_status()
        wait_until(lambda: not Message.objects.filter(status="running").exists())

    configure({"web.enabled": False})
    [web_mode] = lxml.html.fromstring(session.get("/").text).xpath("//input[@name='web']/@value")
    configure({"web.enabled": True})
    post_question(text=SECRET, web=web_mode)
    conversation = Conversation.objects.get()
    assert conversation.web == "auto"
    post_question(text="What about treatment?", web="auto", conversation=str(conversation.id))
    assert search.queries == ["What about treatment?"]


@pytest.mark.parametrize("has_second_model", [False, True])
@pytest.mark.parametrize("action", ["retry", "regenerate"])
def test_removing_the_default_model_moves_no_chat(
    chat, api, model, second_model, sample_web, search, configure, action, has_second_model
):
    model.script = [Fail(500)]
    failed = chat.ask_question(SECRET)
    configure({"ai.provider": "none"} | ({} if has_second_model else {"ai.second.provider": "none"}))
    assert api.post(f"/messages/{failed['id']}/{action}").status_code == 422
    assert (search.queries, second_model.requests) == ([], [])


def test_regenerating_an_older_answer_keeps_the_last_model_choice(chat, api, model, second_model):
    model.respond = second_model.respond = lambda request: "Noted."
    first = chat.ask_question("Hello")
    chat.ask_question(SECRET, model="second")
    api.post(f"/messages/{first['id']}/regenerate").raise_for_status()
    chat.ask_question("Go on")
    assert (len(model.requests), len(second_model.requests)) == (2, 2)


def test_a_page_that_was_not_read_offers_no_search(chat, create_page_client, user, model, sample_web):
    assert chat.ask_question("About this page: what is the price?")["status"] == "failed"
    page = create_page_client(user).get(f"/c/{chat.id}").text
    assert ("Retry" in page, "Search and quote" in page) == (True, False)
