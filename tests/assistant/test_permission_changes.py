"""Permissions are read again before each step and each prompt."""

import json
import threading
import time

import pytest

from assistant.answers import tool_calls
from assistant.answers.service import CALLER_CHECK_SECONDS
from assistant.archive.deletion import soft_delete_documents
from assistant.archive.models import Document
from assistant.conversations.models import Message, Source
from lense.core import database
from tests.assistant.archive.samples import CANARY, add_document
from tests.fakes.model import Say, build_call
from tests.fixtures.chat import Chat
from tests.servers import wait_until

QUESTION = "What is the key safe code of my lease?"


class SharedDocument:
    """A colleague's document, in a namespace that the user can read through a group."""

    def __init__(self, owner_api, group, user):
        self.api, self.group, self.user = owner_api, group, user
        self.namespace_id = owner_api.post("/namespaces", json={"name": "Flat", "group": "Flat"}).json()["id"]
        self.id = add_document(owner_api, name="titlecanary.md", namespace=self.namespace_id)

    def update_namespace(self, **fields):
        self.api.put(f"/namespaces/{self.namespace_id}", json={"name": "Flat", **fields}).raise_for_status()

    def revoke(self, method):
        if method == "unshare":
            self.update_namespace(group="")
        elif method == "leave group":
            self.group.user_set.remove(self.user)
        else:
            self.api.delete(f"/documents/{self.id}").raise_for_status()


@pytest.fixture
def shared_document(create_api_client, create_user, user):
    owner = create_user("owner")
    group = owner.groups.create(name="Flat")
    group.user_set.add(user)
    return SharedDocument(create_api_client(owner), group, user)


def has_document_text(request):
    return CANARY in json.dumps(request) or "titlecanary" in json.dumps(request)


@pytest.mark.parametrize("method", ["unshare", "leave group", "delete"])
def test_a_revoked_document_reaches_no_later_prompt(chat, model, shared_document, method):
    model.script = [
        "I cite nothing.",
        [build_call("archive_search", query=f"safe {CANARY}")],
        f"It is {CANARY}.",
        Say(f"As I said, {CANARY}", finish=None),
        f"Once more: {CANARY}, from titlecanary.",
        "I no longer know.",
        "Yes.",
    ]
    chat.ask_question(QUESTION, attachments=[shared_document.id])
    for text in ("Look again", "Repeat that", "And again"):
        chat.ask_question(text)
    assert has_document_text(model.requests[-1])
    shared_document.revoke(method)
    chat.ask_question(QUESTION)
    assert not has_document_text(model.requests[-1])
    chat.ask_question("Are you sure?")
    assert "I no longer know." in model.prompt


def test_an_uncited_follow_up_with_no_steps_of_its_own_is_withheld(chat, model, shared_document):
    model.script = ["See the lease [1].", *[f"It is {CANARY}."] * 8, "I no longer know."]
    chat.ask_question(QUESTION)
    for _ in range(8):
        assert chat.ask_question("Tell a joke about penguins")["steps"] == []
    shared_document.revoke("delete")
    chat.ask_question("Tell a joke about penguins")
    assert not has_document_text(model.requests[-1])


def test_sharing_again_restores_the_earlier_answers(chat, model, shared_document):
    model.script = ["An earlier answer [1].", "Unknown.", "Known."]
    chat.ask_question(QUESTION)
    shared_document.revoke("unshare")
    chat.ask_question("Hello")
    assert "An earlier answer" not in model.prompt
    shared_document.update_namespace(group="Flat")
    chat.ask_question("Hello")
    assert "An earlier answer" in model.prompt


@pytest.mark.parametrize("method", ["unshare", "delete"])
def test_a_document_revoked_during_an_answer_leaves_its_next_prompt(chat, model, shared_document, method):
    def build_reply(request):
        if len(model.requests) > 1:
            return "I no longer know."
        shared_document.revoke(method)
        return Say(f"I will look up {CANARY}.", [build_call("archive_search", query=CANARY)])

    model.respond = build_reply
    assert chat.ask_question(QUESTION)["status"] == "done"
    assert [has_document_text(request) for request in model.requests] == [True, False]


def test_a_document_deleted_between_search_and_store_leaves_no_passage(chat, model, shared_document, monkeypatch):
    store_step = tool_calls.add_finished_step

    async def delete_and_store(*arguments):
        await database.run_in_writer_pool(soft_delete_documents, Document.objects.all())
        return await store_step(*arguments)

    monkeypatch.setattr(tool_calls, "add_finished_step", delete_and_store)
    model.script = ["I do not know."]
    chat.ask_question(QUESTION)
    assert set(Source.objects.values_list("passage", "removed")) == {("", True)}
    assert not has_document_text(model.requests[-1])


def test_forbidding_the_web_during_an_answer_stops_its_next_search(chat, model, shared_document, sample_web, search):
    def build_reply(request):
        if len(model.requests) == 2:
            shared_document.update_namespace(group="Flat", forbids_web=True)
        if "web_search" not in json.dumps(request.get("tools", [])):
            return "Done."
        return build_call("web_search", query=["key safe", "lease code"][len(model.requests) - 1])

    model.respond = build_reply
    answer = chat.ask_question(QUESTION)
    assert (answer["text"], answer["steps"][-1]["status"], search.queries) == ("Done.", "refused", ["key safe"])


def revoke_access(user, method):
    if method == "deactivate":
        type(user).objects.filter(pk=user.pk).update(is_active=False)
    else:
        user.tokens.all().delete()


@pytest.mark.parametrize("phase", ["model call", "search"])
@pytest.mark.parametrize(("method", "reason"), [("deactivate", "deactivated"), ("revoke token", "revoked")])
def test_an_answer_stops_at_its_next_step_once_access_ends(
    chat, user, model, sample_web, search, method, reason, phase
):
    model.respond = lambda request: (
        (phase == "model call" and revoke_access(user, method)) or build_call("web_search", query="a")
    )
    search.fault = lambda request: revoke_access(user, method)
    response = chat.api.post(f"/chats/{chat.id}/messages", json={"text": "Tell me about a bridge"})
    assert (response.status_code, reason in response.json()["detail"]) == (403, True)
    assert (len(model.requests), len(search.queries)) == (1, int(phase == "search"))
    assert reason in Message.objects.get(status="failed").notice


def test_leaving_the_web_group_during_an_answer_stops_its_next_search(chat, user, model, sample_web, search, configure):
    group = user.groups.create(name="Research")
    configure({"web.groups": ["Research"]})
    responses = iter([build_call("web_search", query="bridge"), "Done."])
    model.respond = lambda request: group.user_set.clear() or next(responses)
    assert (chat.ask_question("Tell me about a bridge")["steps"][0]["status"], search.queries) == ("refused", [])


@pytest.mark.parametrize("method", ["deactivate", "revoke token"])
@pytest.mark.parametrize("interface", ["chat", "openai"])
def test_an_open_stream_receives_nothing_once_access_ends(api, user, model, method, interface):
    model.script = [Say("First part. " * 20, hold=(hold := threading.Event()), then=" canaryword " * 20)]
    if interface == "chat":
        path, body = f"/chats/{Chat(api).id}/messages", {"text": "Hello"}
    else:
        path, body = "/chat/completions", {"model": "lense", "messages": [{"role": "user", "content": "Hello"}]}
    with api.stream("POST", path, json=body | {"stream": True}) as response:
        lines = response.iter_lines()
        wait_until(lambda: "First part" in next(lines))
        revoke_access(user, method)
        time.sleep(CALLER_CHECK_SECONDS)
        hold.set()
        remainder = "\n".join(lines)
    assert ("canaryword" in remainder, "forbidden" in remainder) == (False, True)
