"""Who can read a namespace, and what happens to colleagues' uploads when that changes."""

import html
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.contrib.auth.models import Group, User
from django.core.management import call_command
from django.db import connection

from activity.models import Entry
from assistant.archive import index, index_terms, ingestion, search
from assistant.archive.models import Document, Namespace, StoredPassage
from tests.assistant.archive.samples import CANARY, LEASE, add_document, search_documents, upload_document


@pytest.fixture
def group(user):
    group = Group.objects.create(name="Legal")
    group.user_set.add(user)
    return group


@pytest.fixture
def colleague(create_user, group):
    user = create_user("colleague")
    group.user_set.add(user)
    return user


@pytest.fixture
def colleague_api(create_api_client, colleague):
    return create_api_client(colleague)


@pytest.fixture
def namespace_id(api, group):
    return api.post("/namespaces", json={"name": "Team", "group": "Legal", "forbids_web": True}).json()["id"]


@pytest.fixture
def document_id(api, colleague_api, namespace_id):
    """The colleague's upload, beside one of the owner's."""
    add_document(api, "parking.txt", "Parking is behind the building.", namespace=namespace_id)
    return add_document(colleague_api, namespace=namespace_id)


def get_namespaces(api):
    return {namespace["name"]: namespace for namespace in api.get("/namespaces").json()["items"]}


def get_deletion_counts():
    return list(Entry.objects.filter(action="archive.delete").values_list("count", flat=True))


def assert_passage_counts_match():
    for namespace in Namespace.objects.all():
        passages = StoredPassage.objects.filter(document__namespace=namespace, document__state="ready")
        assert namespace.passage_count == passages.count()


@pytest.mark.parametrize("changes", [{"name": "Team", "group": "Legal"}, {"name": "Team"}, {"group": "Legal"}])
def test_my_documents_cannot_be_renamed_or_shared(api, create_page_client, user, colleague_api, changes):
    add_document(api)
    default_id = get_namespaces(api)["My documents"]["id"]
    fields = {"name": "My documents"} | changes
    for response in (
        api.put(f"/namespaces/{default_id}", json=fields),
        api.patch(f"/namespaces/{default_id}", json=changes),
    ):
        assert (response.status_code, "chat attachments" in response.text) == (422, True)
    page = create_page_client(user).post(f"/documents/namespaces/{default_id}", data=fields, follow_redirects=True)
    assert "holds your chat attachments" in page.text
    assert list(get_namespaces(api)) == ["My documents"]
    assert search_documents(colleague_api, CANARY) == []


def test_my_documents_can_forbid_the_web(api):
    add_document(api)
    default_id = get_namespaces(api)["My documents"]["id"]
    response = api.put(f"/namespaces/{default_id}", json={"name": "my DOCUMENTS", "forbids_web": True}).json()
    assert (response["name"], response["forbids_web"]) == ("My documents", True)


def test_a_shared_namespace_cannot_become_my_documents(api, namespace_id):
    assert api.patch(f"/namespaces/{namespace_id}", json={"name": "My documents"}).status_code == 422


def test_sharing_a_namespace_that_holds_attachments_needs_confirmation(api, colleague_api):
    path = f"/namespaces/{api.post('/namespaces', json={'name': 'Renamed'}).json()['id']}"
    add_document(api, namespace="Renamed")
    Namespace.objects.update(holds_attachments=True)
    response = api.patch(path, json={"group": "Legal"})
    assert (response.status_code, "share_attachments" in response.text) == (422, True)
    assert search_documents(colleague_api, CANARY) == []
    response = api.patch(path, json={"group": "Legal", "share_attachments": True})
    assert response.json()["holds_attachments"] is False
    assert search_documents(colleague_api, CANARY)


def test_the_group_sees_an_owner_who_left_it(
    user, colleague, colleague_api, create_page_client, namespace_id, create_user
):
    inactive_user = create_user("former")
    inactive_user.groups.set(colleague.groups.all())
    User.objects.filter(pk=inactive_user.pk).update(is_active=False)
    session, paths = create_page_client(colleague), ("/documents/namespaces", f"/documents?namespace={namespace_id}")
    assert not any("and <bdi>reader</bdi>" in session.get(path).text for path in paths)
    user.groups.clear()
    namespace = get_namespaces(colleague_api)["Team"]
    assert (namespace["readers"], namespace["owner_in_group"]) == (["colleague", "reader"], False)
    assert all("and <bdi>reader</bdi>" in session.get(path).text for path in paths)


def test_an_owner_who_left_the_group_edits_without_unsharing(api, user, create_page_client, namespace_id):
    user.groups.clear()
    path = f"/namespaces/{namespace_id}"
    assert '<option value="Legal" selected>' in create_page_client(user).get("/documents/namespaces").text
    assert api.put(path, json={"name": "Team 2", "group": "legal"}).json()["group"] == "Legal"
    assert api.patch(path, json={"name": "Team 3"}).json()["group"] == "Legal"
    assert api.put(path, json={"name": "Team 4"}).status_code == 422
    assert api.put(path, json={"name": "Team 5", "group": ""}).json()["group"] == ""
    assert api.patch(path, json={"group": "Legal"}).status_code == 422


def test_an_omitted_field_never_clears_forbid_the_web(api, namespace_id):
    path = f"/namespaces/{namespace_id}"
    assert api.put(path, json={"name": "Team", "group": "Legal"}).json()["forbids_web"] is True
    assert api.patch(path, json={"name": None, "forbids_web": None}).json()["forbids_web"] is True
    assert api.patch(path, json={"forbids_web": False}).json()["forbids_web"] is False


@pytest.mark.parametrize(
    "event", ["unshare", "unshare by omission", "other group", "delete namespace", "delete group", "delete owner"]
)
def test_a_colleague_keeps_their_uploads(
    api, create_api_client, create_user, user, group, colleague_api, namespace_id, document_id, event
):
    group.user_set.add(bystander := create_user("bystander"))
    Group.objects.create(name="Board").user_set.add(user, director := create_user("director"))
    pending_id = add_document(
        colleague_api, "held.txt", "The boiler is serviced in May.", namespace=namespace_id, held="true"
    )
    path = f"/namespaces/{namespace_id}"
    {
        "unshare": lambda: api.patch(path, json={"group": "", "forbids_web": False}).raise_for_status(),
        "unshare by omission": lambda: api.put(path, json={"name": "Team"}).raise_for_status(),
        "other group": lambda: api.patch(path, json={"group": "Board"}).raise_for_status(),
        "delete namespace": lambda: api.delete(path).raise_for_status(),
        "delete group": group.delete,
        "delete owner": lambda: call_command("user", "remove", "reader"),
    }[event]()

    [namespace] = get_namespaces(colleague_api).values()
    assert (namespace["name"], namespace["readers"]) == ("Team (from reader)", ["colleague"])
    assert namespace["forbids_web"] is True
    assert search_documents(colleague_api, CANARY)[0]["document_id"] == document_id
    assert colleague_api.get(f"/documents/{document_id}/file").text == LEASE
    assert search_documents(colleague_api, "parking") == search_documents(colleague_api, "boiler") == []
    assert (
        search_documents(create_api_client(bystander), CANARY)
        == search_documents(create_api_client(director), CANARY)
        == []
    )
    colleague_api.post(f"/documents/{pending_id}/release").raise_for_status()
    assert search_documents(colleague_api, "boiler")[0]["document_id"] == pending_id
    assert_passage_counts_match()


def test_a_move_rewrites_the_index(api, colleague_api, namespace_id, document_id):
    old_key = index_terms.build_term_key(Namespace.objects.get().id, search.extract_terms(CANARY)[0])
    api.patch(f"/namespaces/{namespace_id}", json={"group": ""})
    new_key = index_terms.build_term_key(
        Document.objects.get(pk=document_id).namespace_id, search.extract_terms(CANARY)[0]
    )
    assert list(map(len, index.find_passage_ids([[[old_key]], [[new_key]]], excluded_keys=[], limit=5))) == [0, 1]
    colleague_api.delete(f"/documents/{document_id}")
    assert index.find_passage_ids([[[old_key]], [[new_key]]], excluded_keys=[], limit=5) == [set(), set()]
    if connection.vendor == "sqlite":
        with connection.cursor() as cursor:  # raises if the index and the table differ
            cursor.execute(
                "INSERT INTO assistant_passage_index(assistant_passage_index, rank) VALUES ('integrity-check', 1)"
            )


def test_a_move_never_reuses_an_existing_namespace(api, colleague_api, namespace_id, document_id):
    colleague_api.post("/namespaces", json={"name": "team (FROM reader)", "group": "Legal"})
    api.patch(f"/namespaces/{namespace_id}", json={"group": ""})
    assert search_documents(colleague_api, CANARY)[0]["namespace"] == "Team (from reader) 2"
    assert search_documents(api, CANARY) == []


def test_uploads_stay_with_the_group_when_their_author_leaves_it(api, colleague, colleague_api, document_id):
    colleague.groups.clear()
    assert (search_documents(colleague_api, CANARY), search_documents(api, CANARY)[0]["document_id"]) == (
        [],
        document_id,
    )
    call_command("user", "remove", "reader")
    assert search_documents(colleague_api, CANARY)[0]["document_id"] == document_id


def test_uploads_in_a_namespace_unshared_by_an_earlier_version_outlive_its_owner(colleague_api, document_id):
    Namespace.objects.update(group=None)
    call_command("user", "remove", "reader")
    assert search_documents(colleague_api, CANARY)[0]["document_id"] == document_id


@pytest.mark.parametrize("held", ["true", "false"])
def test_an_upload_is_rejected_if_its_namespace_is_unshared_meanwhile(colleague_api, namespace_id, monkeypatch, held):
    insert = ingestion._insert_passages

    def insert_and_unshare(document, rows):
        insert(document, rows)
        Namespace.objects.update(group=None)

    monkeypatch.setattr(ingestion, "_insert_passages", insert_and_unshare)
    response = upload_document(colleague_api, "lease.md", LEASE, namespace=namespace_id, held=held)
    assert (response.status_code, "no longer shared with you" in response.text) == (409, True)
    assert not Document.objects.exists()


def test_deleting_a_user_states_the_counts(user, admin, create_page_client, api, colleague_api, document_id, capsys):
    colleague_api.post("/namespaces", json={"name": "Cases", "group": "Legal"})
    for name in ("a.txt", "b.txt"):
        add_document(api, name, "The hearing is in June.", namespace="Cases")
    expected = [
        "Deleted: 1 document of theirs in their own namespaces, of which 1 is shared with a group.",
        "Deleted: 2 documents that they added to other users' namespaces.",
        "Kept: 1 document that 1 other user added to their namespaces.",
    ]
    session, path = create_page_client(admin), f"/settings/people/{user.pk}"
    call_command("user", "remove", "reader", "--dry-run")
    outputs = [
        capsys.readouterr().out,
        session.get(path).text.partition("data-confirm=")[2],
        session.post(path, data={"action": "delete"}, follow_redirects=True).text,
    ]
    assert [line for output in outputs for line in expected if line not in html.unescape(output)] == []
    assert [str(document.id) for document in Document.objects.all()] == [document_id]
    assert_passage_counts_match()


@pytest.mark.parametrize("target", ["document", "namespace"])
def test_concurrent_deletions_are_recorded_once(api, target):
    namespace_id = api.post("/namespaces", json={"name": "Notes"}).json()["id"]
    document_id = add_document(api, namespace="Notes")
    path = f"/documents/{document_id}" if target == "document" else f"/namespaces/{namespace_id}"
    with ThreadPoolExecutor(6) as pool:
        statuses = {response.status_code for response in pool.map(api.delete, [path] * 6)}
    assert {204} <= statuses <= {204, 404}
    assert (get_deletion_counts(), Document.objects.count()) == ([1], 0)
    assert_passage_counts_match()


def test_a_stale_namespace_form_applies_only_its_edits(open_page, user, api, namespace_id):
    api.patch(f"/namespaces/{namespace_id}", json={"forbids_web": False})
    page = open_page(user, "/documents/namespaces")
    api.patch(f"/namespaces/{namespace_id}", json={"group": "", "forbids_web": True})
    page.get_by_role("button", name="Edit Team").click()
    page.get_by_role("dialog").get_by_label("Name", exact=True).fill("Cases")
    page.get_by_role("button", name="Save").click()
    page.get_by_text("“Cases” is saved.").wait_for()
    assert list(Namespace.objects.values_list("name", "group", "forbids_web")) == [("Cases", None, True)]

    api.patch(f"/namespaces/{namespace_id}", json={"name": "Files"})
    page.get_by_role("button", name="Edit Cases").click()
    page.get_by_role("dialog").get_by_label("Forbid the web").uncheck()
    page.get_by_role("button", name="Save").click()
    page.get_by_text("“Files” is saved.").wait_for()
    assert list(Namespace.objects.values_list("name", "group", "forbids_web")) == [("Files", None, False)]
