"""The archive in conversations."""

from uuid import uuid4

import pytest

from assistant.answers.submission import Question, add_question
from assistant.archive.models import Document
from assistant.conversations.models import Conversation, Source
from assistant.tools.archive import ArchiveArguments, search_archive
from lense.core.caller import Caller
from tests.assistant.archive.samples import CANARY, add_document, build_pdf
from tests.assistant.sample_pages import FILLER, build_article
from tests.fakes.model import build_call
from tests.fixtures.chat import Chat

QUESTION = "What is the notice period of my lease?"
PAGE = "https://example.org/tides"


def get_taint_flags():
    return Conversation.objects.values_list("private", "outside").latest("created")


def get_offered_tools(model):
    return {tool["function"]["name"] for tool in model.requests[-1].get("tools", [])}


def test_a_strong_match_is_prefetched_and_makes_the_conversation_private(api, chat, model, search):
    document = add_document(api)
    model.script = ["The notice period is three months [1]."]
    source = chat.ask_question(QUESTION)["sources"][0]
    assert (source["kind"], source["site"], source["cited"]) == ("archive", "My documents", True)
    assert source["url"].startswith(f"/documents/{document}?at=")
    assert (len(model.requests), "three months" in model.prompt, get_taint_flags()) == (1, True, (True, False))


def test_an_archive_canary_in_the_first_query_never_reaches_the_provider(api, chat, model, search):
    add_document(api)
    model.script = [build_call("web_search", query=f"notice period {CANARY}"), "I did not search."]
    answer = chat.ask_question(QUESTION)
    assert (answer["status"], search.queries) == ("waiting", [])
    assert (chat.resolve_approval(answer, approve=False)["status"], search.queries) == ("done", [])


def test_weak_matches_stay_out_so_a_web_question_never_becomes_private(api, chat, model, search):
    add_document(api)
    model.script = [
        build_call("archive_search", query="Jurassic period dinosaurs"),
        build_call("web_search", query="Jurassic duration geology"),
        "I found nothing.",
    ]
    answer = chat.ask_question("How long was the Jurassic period?")
    assert (answer["status"], answer["sources"], get_taint_flags()[0], len(search.queries)) == ("done", [], False, 1)


def test_archive_search_is_offered_only_to_users_with_documents_and_the_scope(api, create_api_client, user, model):
    def get_archive_exposure(client):
        model.script = ["Hello."]
        Chat(client).ask_question(QUESTION)
        return "archive_search" in get_offered_tools(model), CANARY in model.prompt

    assert get_archive_exposure(api) == (False, False)
    add_document(api)
    assert get_archive_exposure(api) == (True, True)
    assert get_archive_exposure(create_api_client(user, ["chat"])) == (False, False)


def test_the_tool_works_without_a_conversation_and_links_under_the_sub_path(lense, api, user, settings):
    document = add_document(api, "report.pdf", build_pdf(["Opening remarks.", "The turbine hall floods in spring."]))
    settings.SUB_PATH = "/lense"
    outcome = lense.run_coroutine(search_archive(Caller(user, "mcp"), ArchiveArguments(query="turbine flooding")))
    [source] = outcome.sources
    assert (source.url, outcome.private) == (f"/lense/documents/{document}?at=1#at", True)
    assert "(page 2)" in source.passage


@pytest.mark.parametrize("arguments", [{}, {"query": ""}, {"query": "*"}, {"query": "What documents do I have?"}])
def test_a_search_with_no_subject_lists_the_users_own_newest(api, create_api_client, admin, chat, model, arguments):
    add_document(create_api_client(admin), "salaries.txt", b"Nobody else may know of this file.")
    add_document(api, "tides.txt", b"High tide is at noon. " * 50)
    add_document(api, "fees.txt", b"The fee is 90 euros.")
    model.script = [build_call("archive_search", **arguments), "You have two."]
    sources = chat.ask_question("What documents do I have?")["sources"]
    assert [(source["title"], source["passage"][-1]) for source in sources] == [("fees.txt", "."), ("tides.txt", "…")]
    assert ("Documents in all: 2." in model.prompt, get_taint_flags()) == (True, (True, False))


def test_quote_mode_answers_from_a_strong_match_with_no_web_search(api, chat, search):
    add_document(api)
    assert "three months" in chat.ask_question(QUESTION)["text"]
    assert search.queries == []


def test_an_attachments_title_alone_makes_the_conversation_private(user):
    question = Question("Summarise this", attachments=[{"id": str(uuid4()), "title": f"{CANARY}.pdf"}])
    add_question(Caller(user, "chat"), None, question)
    assert get_taint_flags() == (True, False)


def test_a_long_attachment_gives_its_best_and_opening_passages_and_serves_follow_ups(api, chat, model):
    sections = [f"## Section {number}\n\n{FILLER} Marker{number}." for number in range(300)]
    document = add_document(api, "long.md", "\n\n".join(sections))
    model.script = ["One.", "Two.", "Three."]
    chat.ask_question("What about marker250?", attachments=[document])
    assert all(phrase in model.prompt for phrase in ("Marker250.", "Marker0.", "Only part"))
    assert len(model.prompt) < 24_000
    chat.ask_question("Thanks")
    chat.ask_question("Now compare marker199 with the weather in Oslo")
    assert "Marker199." in model.prompt


def test_a_namespace_can_forbid_the_web(api, chat, model, search):
    api.post("/namespaces", json={"name": "Vault", "forbids_web": True})
    add_document(api, namespace="Vault")
    model.script = ["Three months [1].", build_call("web_search", query="tides"), "I cannot."]
    chat.ask_question(QUESTION)
    chat.ask_question("tides", web="always")
    assert (search.queries, "web_search" in get_offered_tools(model)) == ([], False)


def test_forbidding_the_web_reaches_conversations_that_already_use_the_namespace(api, chat, model, search):
    namespace = api.post("/namespaces", json={"name": "Vault"}).json()["id"]
    add_document(api, namespace="Vault")
    model.respond = lambda request: "Three months [1]."
    chat.ask_question(QUESTION)
    api.put(f"/namespaces/{namespace}", json={"name": "Vault", "forbids_web": True}).raise_for_status()
    chat.ask_question("tides", web="always")
    assert search.queries == []


@pytest.mark.parametrize("deleted_object", ["document", "namespace", "owner"])
def test_deleting_blanks_citations_and_keeps_the_text_from_later_answers(
    api, chat, model, create_api_client, create_user, user, deleted_object
):
    owner = create_user("owner")
    owner.groups.create(name="Flat").user_set.add(user)
    owner_api = create_api_client(owner)
    namespace = owner_api.post("/namespaces", json={"name": "Flat", "group": "Flat"}).json()["id"]
    document = add_document(owner_api, namespace=namespace)
    model.script = [f"The code is {CANARY} [1].", "I no longer know."]
    chat.ask_question("What is the key safe code?", attachments=[document])
    if deleted_object == "owner":
        owner.delete()
    else:
        owner_api.delete(f"/documents/{document}" if deleted_object == "document" else f"/namespaces/{namespace}")
    assert set(Source.objects.values_list("passage", "removed")) == {("", True)}
    chat.ask_question("What is the key safe code?")
    assert CANARY not in model.prompt


def test_import_urls_always_asks_and_what_it_captured_counts_as_untrusted_text(api, chat, model, search, web):
    web.add_page(PAGE, build_article("Tide tables", f"Spring tides reach six metres at Leith. {FILLER}"))
    model.script = [build_call("import_urls", urls=[PAGE, "https://example.org/gone"]), "Saved.", "Six metres [1]."]
    answer = chat.ask_question(f"Save {PAGE}")
    assert (answer["status"], web.lookups, Document.objects.count()) == ("waiting", [], 0)
    chat.resolve_approval(answer)
    assert f"Saved {PAGE}" in model.prompt
    assert "gone was not saved" in model.prompt
    assert "archive_search" in get_offered_tools(model)
    [source] = Chat(api).ask_question("What do spring tides reach at Leith?")["sources"]
    assert (source["title"], get_taint_flags()) == ("Tide tables", (True, True))


@pytest.mark.parametrize("scopes", [["chat", "web"], ["chat", "archive"]])
def test_import_urls_needs_both_the_web_and_the_archive(create_api_client, user, model, search, web, scopes):
    model.script = [build_call("import_urls", urls=[PAGE]), "I cannot."]
    assert Chat(create_api_client(user, scopes)).ask_question(f"Save {PAGE}")["status"] == "done"
    assert web.lookups == []


def test_a_fresh_install_answers_from_help_with_citations_and_sets_no_taint_flag(chat):
    answer = chat.ask_question("How do I use SearXNG?")
    cited = [source for source in answer["sources"] if source["cited"]]
    assert {(source["kind"], source["site"]) for source in cited} == {("help", "Help")}
    assert "web.searxng_url" in answer["text"]
    assert get_taint_flags() == (False, False)


@pytest.mark.parametrize(
    ("question", "phrase"),
    [
        ("How can we back up Lense?", "lense backup"),
        ("How do I add a new user?", "lense user add"),
        ("How do I delete a chat?", "beside its title"),
        ("How do I set up Ollama?", "List models"),
        ("What can you do?", "from your documents"),
        ("why does it ask for approval", "can carry text out"),
        ("I forgot my password", "lense user password"),
    ],
)
def test_a_common_question_gets_its_one_answer(chat, question, phrase):
    answer = chat.ask_question(question)
    assert [source["title"] for source in answer["sources"]] == ["Common questions"]
    assert phrase in answer["text"]


@pytest.mark.parametrize(
    "question",
    [
        "What is the news on topic 7?",
        "How do I reset my router password?",
        "How do I back up my phone?",
        "What is a port?",
    ],
)
def test_general_questions_do_not_match_help(chat, question):
    assert chat.ask_question(question)["sources"] == []


def test_in_quote_mode_an_earlier_attachment_answers_follow_ups_but_does_not_keep_others_off_the_web(api, chat, search):
    chat.ask_question("Summarise this", attachments=[add_document(api)])
    assert "1,250" in chat.ask_question("How much is the rent?")["text"]
    assert search.queries == []
    assert chat.ask_question("Tide tables for Leith")["sources"] == []
    assert search.queries == ["Tide tables for Leith"]
