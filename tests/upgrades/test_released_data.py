"""Data directories and backups that the released version wrote load without loss. generate.py describes the fixtures.

Tests that compare with the manifest come first, because later ones continue the chats.
"""

import html
import json

import httpx
import pytest

from tests.fakes.model import build_call
from tests.fixtures.chat import Chat
from tests.upgrades.environment import DEFAULT_ANSWER, DOCUMENTS, MODEL_API_KEY, PASSWORD, PENDING_QUERY

pytestmark = pytest.mark.timeout(240)


def select_released_fields(actual, expected):
    """Return `actual` without the keys that `expected` lacks, at every depth, because the API may gain fields."""
    if isinstance(actual, dict) and isinstance(expected, dict):
        return {key: select_released_fields(value, expected[key]) for key, value in actual.items() if key in expected}
    if isinstance(actual, list) and isinstance(expected, list) and len(actual) == len(expected):
        return list(map(select_released_fields, actual, expected, strict=True))
    return actual


def assert_response_matches(client, path, expected):
    assert select_released_fields(client.get(path).raise_for_status().json(), expected) == expected


def test_chats_are_unchanged(upgraded):
    upgraded.manifest["chats"]["edited_question"]["title"] = "What makes a password strong?"  # it follows the edit
    admin, chats = upgraded.clients["admin"], upgraded.manifest["chats"].values()
    assert {chat["id"] for chat in admin.get("/chats").json()["items"]} == {chat["id"] for chat in chats}
    for expected in chats:
        assert_response_matches(admin, f"/chats/{expected['id']}", expected)
    for expected in upgraded.manifest["hidden_messages"]:
        assert_response_matches(admin, f"/messages/{expected['id']}", expected)


@pytest.mark.parametrize(("title", "query"), [("eels.txt", "eel"), ("lease.md", "rent"), ("rota.txt", "lighthouse")])
def test_document_is_searchable_and_its_original_is_unchanged(upgraded, title, query):
    admin, expected = upgraded.clients["admin"], upgraded.manifest["documents"][title]
    assert_response_matches(admin, f"/documents/{expected['id']}", expected)
    assert admin.get(f"/documents/{expected['id']}/file").content == DOCUMENTS[title]
    assert admin.post("/documents/search", json={"query": query}).json()["results"][0]["document_id"] == expected["id"]


def test_namespaces_keep_their_sharing(upgraded):
    assert_response_matches(upgraded.clients["admin"], "/namespaces", {"items": upgraded.manifest["namespaces"]})
    documents = upgraded.clients["colleague"].get("/documents").json()["items"]
    assert [document["title"] for document in documents] == ["rota.txt"]


def test_tokens_keep_their_owners(upgraded):
    assert upgraded.clients["colleague"].get("/chats").json() == {"items": []}
    assert upgraded.clients["colleague"].get("/settings/web").status_code == 403
    assert upgraded.clients["admin"].get("/settings/web").status_code == 200
    assert upgraded.build_client(upgraded.manifest["deleted_user"]["token"]).get("/chats").status_code == 401


def test_password_signs_in_and_every_chat_page_renders(upgraded):
    with httpx.Client(base_url=upgraded.server.url, timeout=60) as browser:
        csrf_token = browser.get("/login").cookies["lense_csrf"]
        form = {"username": "admin", "password": PASSWORD, "csrfmiddlewaretoken": csrf_token}
        assert browser.post("/login", data=form).status_code == 302
        for chat in upgraded.manifest["chats"].values():
            assert chat["title"] in html.unescape(browser.get(f"/c/{chat['id']}").raise_for_status().text)


def test_encrypted_keys_decrypt(upgraded):
    assert Chat(upgraded.clients["admin"]).ask_question("Are you there?", web="never")["text"] == DEFAULT_ANSWER
    assert upgraded.model.exchanges[-1].headers["authorization"] == f"Bearer {MODEL_API_KEY}"
    assert upgraded.installation.run_command("config", "get", "web.brave_key").stdout == "(saved)\n"


def test_pending_approval_runs_once_approved(upgraded):
    chat = upgraded.get_chat("pending_approval")
    assert PENDING_QUERY not in upgraded.search.queries
    answer = chat.resolve_approval(chat.messages[-1])
    assert (answer["status"], answer["text"]) == ("done", DEFAULT_ANSWER)
    assert [step["status"] for step in answer["steps"] if step["tool"] == "web_search"] == ["done"]
    assert upgraded.search.queries.count(PENDING_QUERY) == 1


def test_chat_continues_with_its_history(upgraded):
    assert upgraded.get_chat("cited_document").ask_question("Thank you", web="never")["status"] == "done"
    assert "Eels spawn in the Sargasso Sea" in upgraded.model.prompt


@pytest.mark.parametrize(
    ("chat_name", "query", "status"),
    [
        ("never_then_auto", "canarydiagnosis", "waiting"),
        ("never_then_auto", "treatment", "done"),
        ("long_question", "canaryword", "waiting"),
    ],
)
def test_stored_questions_keep_their_privacy(upgraded, chat_name, query, status):
    upgraded.model.script = [build_call("web_search", query=query)]
    assert upgraded.get_chat(chat_name).ask_question("Look that up")["status"] == status
    assert (query in upgraded.search.queries) == (status == "done")


def test_stored_answers_leave_the_prompt_with_their_deleted_document(upgraded):
    document_id = upgraded.manifest["documents"]["eels.txt"]["id"]
    upgraded.clients["admin"].delete(f"/documents/{document_id}").raise_for_status()
    for chat_name in ("uncited_follow_up", "stopped_answer"):
        upgraded.get_chat(chat_name).ask_question("Thank you")
        messages = upgraded.model.requests[-1]["messages"]
        assert len(messages) > 4
        assert "Sargasso" not in json.dumps([message["content"] for message in messages if message["role"] != "user"])


def test_new_document_is_indexed(upgraded):
    admin = upgraded.clients["admin"]
    admin.post("/documents", files={"file": ("herring.txt", b"Herring keep to the north.")}).raise_for_status()
    assert admin.post("/documents/search", json={"query": "herring"}).json()["results"][0]["title"] == "herring.txt"


def test_new_user_does_not_get_the_deleted_users_id(upgraded):
    upgraded.installation.run_command("user", "add", "newcomer")
    user_id = int(upgraded.run_python("print(User.objects.get(username='newcomer').pk)"))
    assert user_id > upgraded.manifest["deleted_user"]["id"]


def test_ledger_verifies_against_the_released_checkpoint(upgraded, tmp_path):
    checkpoint = upgraded.manifest["ledger_checkpoint"]
    (checkpoint_path := tmp_path / "checkpoint.json").write_text(json.dumps(checkpoint))
    output = upgraded.installation.run_command("ledger", "verify", "--checkpoint", str(checkpoint_path)).stdout
    assert f"matches the checkpoint at row {checkpoint['row']}." in output
