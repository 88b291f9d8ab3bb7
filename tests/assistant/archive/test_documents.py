import sqlite3
from datetime import timedelta

import pytest
from django.contrib.auth.models import Group
from django.db import DatabaseError, connection
from django.utils import timezone

from activity.models import Entry
from assistant.archive import deletion, index, index_terms, ingestion, search
from assistant.archive.models import Document, FilePart, Namespace, StoredPassage
from tests.assistant.archive.samples import CANARY, LEASE, add_document, build_pdf, search_documents, upload_document


def count_rows():
    return Document.objects.count() + FilePart.objects.count() + StoredPassage.objects.count()


@pytest.fixture
def colleague(create_user, user):
    other_user = create_user("colleague")
    Group.objects.create(name="Legal").user_set.add(user, other_user)
    return other_user


def test_a_document_is_searchable_once_added_and_comes_back_unchanged(api, monkeypatch):
    monkeypatch.setattr(ingestion, "PART_BYTES", 64)
    document = add_document(api, "C:\\Users\\x\\Überblick lease.md")
    top_result = search_documents(api, "How long are notice periods?")[0]
    assert (top_result["title"], top_result["heading"], top_result["namespace"]) == (
        "Überblick lease.md",
        "Ending the lease",
        "My documents",
    )
    assert top_result["url"] == f"/documents/{document}?at=1#at"
    assert [item["id"] for item in api.get("/documents").json()["items"]] == [document]
    file = api.get(f"/documents/{document}/file")
    assert file.text == LEASE
    assert file.headers["Content-Type"] == "application/octet-stream"
    assert file.headers["Content-Disposition"].startswith("attachment")


def test_search_works_in_any_script(api):
    texts = {
        "договор": "Срок действия договора истекает в мае.",
        "会议室": "明天的会议室已经预订好了。",
        "MULLER": "Frau Müller kommt morgen.",
        "สัญญา": "สัญญาเช่าจะหมดอายุ",
        "الإيجار": "يدفع الإيجار كل شهر.",
    }
    for number, text in enumerate(texts.values()):
        add_document(api, f"{number}.txt", text)
    assert {query: search_documents(api, query)[0]["passage"] for query in texts} == texts


def test_a_query_is_never_read_as_the_indexs_own_language(api):
    add_document(api)
    assert search_documents(api, "rent\" OR * NEAR(a b) ' & ! :* \\")[0]["heading"].endswith("Rent")
    assert search_documents(api, "") == search_documents(api, "the of ?") == []


def test_the_best_passage_is_found_among_many_with_the_same_common_words(api, monkeypatch):
    monkeypatch.setattr(search, "MAX_POSTINGS_PER_TERM", 20)
    filler = [f"## Part {number}\n\nThe {word} was noted." for number, word in enumerate(["pump", "valve"] * 60)]
    expected_sections = ["## A\n\nThe pump feeds the valve.", "## B\n\nOne pump hums.", "## C\n\nOne fan hums."]
    add_document(api, "plant.md", "\n\n".join([*filler, *expected_sections, "## D\n\nValve upon valve upon valve."]))
    assert [search_documents(api, query)[0]["heading"] for query in ("pump valve", "pump hums", "valve")] == [
        "A",
        "B",
        "D",
    ]


def test_a_pending_document_is_hidden_until_its_owner_publishes_it(api, create_api_client, colleague):
    api.post("/namespaces", json={"name": "Team", "group": "Legal"})
    document = add_document(api, held="true", namespace="Team")
    add_document(api, "other.txt", "Parking is behind the building.", namespace="Team")
    assert search_documents(api, CANARY) == []
    assert api.get("/documents").json()["count"] == 1
    assert api.get(f"/documents/{document}").status_code == 404
    assert create_api_client(colleague).post(f"/documents/{document}/release").status_code == 404
    for _ in range(2):
        assert api.post(f"/documents/{document}/release").status_code == 200
    assert search_documents(api, CANARY)[0]["document_id"] == document
    assert Namespace.objects.get(name="Team").passage_count == StoredPassage.objects.count()


def test_pending_documents_are_purged_after_a_day(lense, api):
    ready_id, _ = add_document(api), add_document(api, held="true")
    Document.objects.update(created=timezone.now() - timedelta(hours=25))
    recent_id = add_document(api, held="true")
    lense.run_coroutine(deletion.purge_stale_documents())
    assert {str(item.id) for item in Document.objects.all()} == {ready_id, recent_id}


def test_a_rejected_upload_says_why_and_leaves_nothing(api, monkeypatch):
    monkeypatch.setattr(ingestion, "MAX_FILE_BYTES", 2**20)
    cases = [("a.pdf", build_pdf(["Secret words"], "pw"), 422, "password"), ("b.txt", b"x" * (2**20 + 1), 413, "1 MB")]
    for name, content, status, reason in cases:
        response = upload_document(api, name, content)
        assert (response.status_code, reason in response.json()["detail"]) == (status, True)
    assert "multipart" in api.post("/documents", json={}).json()["detail"]
    assert count_rows() == 0


def test_an_upload_that_fails_halfway_is_never_seen_and_leaves_nothing(api, monkeypatch):
    insert, search_results = ingestion._insert_passages, []

    def fail_after_one(document, rows):
        insert(document, rows)
        search_results.append(search_documents(api, "rent"))
        raise DatabaseError("disk full")

    monkeypatch.setattr(ingestion, "_insert_passages", fail_after_one)
    assert upload_document(api, "lease.md", LEASE).status_code == 500
    assert (search_results, count_rows()) == ([[]], 0)


def test_nobody_else_can_reach_a_document_not_even_an_admin(api, create_api_client, create_page_client, admin):
    document = add_document(api)
    namespace = api.get("/namespaces").json()["items"][0]["id"]
    other_api, pages = create_api_client(admin), create_page_client(admin)
    add_document(other_api, "own.txt", "The rent is unrelated.")
    chat = other_api.post("/chats", json={}).json()["id"]
    responses = [
        other_api.get(f"/documents/{document}"),
        other_api.get(f"/documents/{document}/file"),
        other_api.post(f"/documents/{document}/release"),
        other_api.delete(f"/documents/{document}"),
        other_api.get("/documents", params={"namespace": namespace}),
        other_api.post("/documents/search", json={"query": CANARY, "namespace": namespace}),
        upload_document(other_api, "x.txt", "Planted", namespace=namespace),
        other_api.put(f"/namespaces/{namespace}", json={"name": "Mine"}),
        other_api.delete(f"/namespaces/{namespace}"),
        other_api.post(f"/chats/{chat}/messages", json={"text": "Summarise", "attachments": [document]}),
        pages.get(f"/documents/{document}"),
        pages.get(f"/documents/{document}/file"),
        pages.post(f"/documents/{document}/delete"),
        pages.get("/documents", params={"namespace": namespace}),
        pages.post(f"/documents/namespaces/{namespace}", data={"name": "Mine"}),
        pages.post(f"/documents/namespaces/{namespace}/delete"),
    ]
    assert [response.status_code for response in responses] == [404] * len(responses)
    assert search_documents(other_api, CANARY) == []
    assert search_documents(api, CANARY)


def test_the_archive_needs_its_scope(create_api_client, user):
    assert upload_document(create_api_client(user, ["chat", "web"]), "a.txt", "Words").status_code == 403


def test_a_group_reads_and_adds_but_deletes_only_its_own(api, create_api_client, colleague):
    namespace = api.post("/namespaces", json={"name": "Team", "group": "legal"}).json()["id"]
    other_api = create_api_client(colleague)
    own_id, colleagues_id = (
        add_document(api, namespace=" team "),
        add_document(other_api, "b.txt", "Parking is free.", namespace=namespace),
    )
    assert search_documents(other_api, CANARY)[0]["namespace"] == "Team"
    assert other_api.delete(f"/documents/{own_id}").status_code == 403
    assert other_api.delete(f"/namespaces/{namespace}").status_code == 403
    assert other_api.put(f"/namespaces/{namespace}", json={"name": "Taken"}).status_code == 403
    assert api.delete(f"/documents/{colleagues_id}").status_code == 204
    colleague.groups.clear()
    assert search_documents(other_api, CANARY) == []


def test_a_namespace_is_shared_only_with_ones_own_group_and_never_the_default_one(api, colleague):
    Group.objects.create(name="Board")
    assert api.post("/namespaces", json={"name": "Team", "group": "Board"}).status_code == 422
    assert api.post("/namespaces", json={"name": "my documents", "group": "Legal"}).status_code == 422
    assert api.post("/namespaces", json={"name": "Team"}).status_code == 200
    assert api.post("/namespaces", json={"name": " TEAM"}).status_code == 409


def test_deleting_removes_the_text_from_the_index_and_the_database_file(api, settings):
    document = add_document(api)
    key = index_terms.build_term_key(Namespace.objects.get().id, search.extract_terms(CANARY)[0])
    assert index.find_passage_ids([[[key]]], excluded_keys=[], limit=5) != [set()]
    assert api.delete(f"/documents/{document}").status_code == 204
    assert index.find_passage_ids([[[key]]], excluded_keys=[], limit=5) == [set()]
    assert (count_rows(), Namespace.objects.get().passage_count) == (0, 0)
    if connection.vendor == "sqlite":
        file = sqlite3.connect(connection.settings_dict["NAME"])
        assert CANARY.encode() not in file.serialize()
        file.close()


def test_the_ledger_counts_imports_and_deletions_without_names(api):
    api.delete(f"/documents/{add_document(api, f'{CANARY}.md')}")
    rows = Entry.objects.filter(action__startswith="archive.").order_by("id")
    assert list(rows.values_list("action", "count")) == [("archive.import", 1), ("archive.delete", 1)]
    assert CANARY not in str(list(rows.values()))


def test_a_long_pending_document_does_not_crowd_out_the_others(api):
    add_document(
        api, "held.md", "\n\n".join(f"## Pump {number}\n\nThe pump hums." for number in range(100)), held="true"
    )
    add_document(api, "note.txt", "Somebody mentioned a pump.")
    assert [item["title"] for item in search_documents(api, "pump hums")] == ["note.txt"]
