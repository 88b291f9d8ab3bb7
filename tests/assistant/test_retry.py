"""Retry loses nothing, and concurrent requests get no internal error."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from assistant.conversations.models import Conversation, Message, Step
from lense.accounts.users import delete_user
from lense.core.caller import Caller
from tests.assistant.archive.samples import add_document
from tests.assistant.sample_pages import PASTED
from tests.fakes.model import Fail, Say, build_call
from tests.fakes.server import FakeResponse
from tests.fixtures.chat import Chat, parse_server_events
from tests.servers import wait_until

QUESTION = "When did the harbour bridge open?"


def retry_answer(api, answer, **options):
    return api.post(f"/messages/{answer['id']}/retry", json=options).raise_for_status().json()


@pytest.mark.parametrize("web_mode", ["auto", "always"])
def test_a_retry_that_fails_again_keeps_the_text_and_can_be_retried(chat, api, model, sample_web, web_mode):
    model.script = [Say("The bridge op", finish=None), Fail(500), Fail(500), "It opened in May."]
    answer = chat.ask_question(QUESTION, web=web_mode)
    for _ in range(2):
        answer = retry_answer(api, answer)
        assert (answer["status"], answer["text"], answer["quoted"]) == ("failed", "The bridge op", False)
    assert retry_answer(api, answer)["text"].startswith("It opened in May")


def test_stopping_a_retry_before_its_first_word_keeps_the_text(chat, api, model):
    model.script = [Say("The bridge op", finish=None), Say(hold=threading.Event())]
    answer = chat.ask_question(QUESTION)
    with api.stream("POST", f"/messages/{answer['id']}/retry", params={"stream": True}):
        wait_until(lambda: len(model.requests) == 2)
        stopped = api.post(f"/messages/{answer['id']}/stop").json()
    assert (stopped["status"], stopped["text"]) == ("stopped", "The bridge op")


@pytest.mark.parametrize("web_mode", ["auto", "always"])
def test_a_retry_repeats_a_failed_search(chat, api, model, sample_web, search, configure, web_mode):
    configure({"web.searches_per_answer": 1})
    searches = [build_call("web_search", query="bridge")] * (web_mode == "auto")
    model.script = [*searches, Fail(500), *searches, "In May [1]."]
    search.fault = FakeResponse("Internal error", status=500)
    failed = chat.ask_question(QUESTION, web=web_mode)
    assert (failed["status"], [step["status"] for step in failed["steps"]]) == ("failed", ["failed"])
    search.fault = None
    answer = retry_answer(api, failed)
    assert (answer["text"], [step["status"] for step in answer["steps"]]) == ("In May [1].", ["done"])


@pytest.fixture
def stopped_edit(chat, api, model, sample_web, search):
    """An answer that was stopped while its edited and approved query was being searched for."""
    model.script = [build_call("web_search", query="canaryword budget"), "Done."]
    waiting = chat.ask_question(PASTED)
    release = threading.Event()
    search.fault = lambda request: release.wait(20) and None
    body = {"approve": True, "query": "board budgets", "stream": True}
    with api.stream("POST", f"/approvals/{waiting['approvals'][0]['id']}", json=body) as response:
        events = parse_server_events(response)
        next(events)
        wait_until(lambda: search.queries)
        api.post(f"/messages/{waiting['id']}/stop").raise_for_status()
    release.set()
    return waiting


def test_a_retry_asks_again_for_an_edited_query_that_was_stopped(chat, api, search, stopped_edit):
    for _ in range(2):
        api.post(f"/messages/{stopped_edit['id']}/stop")
        waiting = retry_answer(api, stopped_edit)
        assert [approval["arguments"] for approval in waiting["approvals"]] == [{"query": "board budgets"}]
    assert chat.resolve_approval(waiting)["text"] == "Done."
    assert search.queries == ["board budgets"] * 2


def test_a_retry_with_never_does_not_ask_for_the_edited_query(api, search, stopped_edit):
    assert (retry_answer(api, stopped_edit, web="never")["text"], search.queries) == ("Done.", ["board budgets"])


def test_deleting_a_chat_during_other_requests_gives_no_internal_error(api, model, configure, caplog):
    configure({"api.requests_per_minute": 0})
    model.respond = lambda request: "Hello."
    with ThreadPoolExecutor(6) as pool:
        for index in range(24):
            chat = Chat(api)
            answer_id = chat.ask_question("Hello")["id"]
            requests = [
                ("POST", f"/chats/{chat.id}/messages", {"text": "Hello again"}),
                ("POST", f"/messages/{answer_id}/regenerate", None),
                ("PATCH", f"/chats/{chat.id}", {"title": "Renamed"}),
                ("GET", f"/chats/{chat.id}", None),
            ]
            requests.insert(index % 5, ("DELETE", f"/chats/{chat.id}", None))
            responses = list(pool.map(lambda request: api.request(*request[:2], json=request[2]), requests))
            assert responses[index % 5].status_code == 204
            assert {response.status_code for response in responses} <= {200, 204, 404, 409}
    assert (Conversation.objects.count(), Message.objects.count()) == (0, 0)
    assert [record.message for record in caplog.records if record.levelname == "ERROR"] == []


def test_a_retry_that_is_interrupted_sooner_keeps_the_longer_text(chat, api, model):
    model.script = [Say("A long partial answer", finish=None), Say("A", finish=None)]
    assert retry_answer(api, chat.ask_question(QUESTION))["text"] == "A long partial answer"


def test_a_retry_uses_a_model_that_was_connected_since(chat, api, model_server, sample_web, configure):
    answer = chat.ask_question(QUESTION)
    Message.objects.filter(pk=answer["id"]).update(status="stopped")
    configure(model_server.build_settings())
    model_server.script = ["From the model."]
    assert retry_answer(api, answer)["text"] == "From the model."


def test_a_query_edited_after_a_retry_gets_a_round_of_its_own(chat, api, model, sample_web, search):
    model.script = [
        build_call("web_search", query="board budgets"),
        build_call("archive_search", query="eels"),
        Fail(500),
        "Done.",
    ]
    add_document(api)
    search.fault = FakeResponse("Internal error", status=500)
    failed = chat.resolve_approval(chat.ask_question(PASTED))
    search.fault = None
    chat.resolve_approval(retry_answer(api, failed), query="other words")
    assert list(Step.objects.values_list("round", "position")) == [(0, 0), (1, 0), (2, 0)]


def test_deleting_a_user_while_their_answer_stores_a_step_does_not_deadlock(
    chat, user, admin, model, sample_web, monkeypatch
):
    conversation_locked, save_checkpoint = threading.Event(), Message.save_checkpoint

    def save_checkpoint_after_delay(message, **changes):
        if "searches_used" in changes:
            conversation_locked.set()
            time.sleep(0.6)  # long enough for the deletion to reach its locks
        save_checkpoint(message, **changes)

    monkeypatch.setattr(Message, "save_checkpoint", save_checkpoint_after_delay)
    model.script = [build_call("web_search", query="bridge"), Say(hold=threading.Event())]
    with ThreadPoolExecutor(1) as pool:
        response = pool.submit(chat.api.post, f"/chats/{chat.id}/messages", json={"text": QUESTION})
        assert conversation_locked.wait(15)
        delete_user(user, caller=Caller(admin, "page"))
        assert response.result().status_code == 403
    assert Conversation.objects.count() == 0
