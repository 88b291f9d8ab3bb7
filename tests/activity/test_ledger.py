import asyncio
import threading

import pytest
from django.contrib.auth import authenticate
from django.db import DatabaseError, connection, transaction

from activity import export, hash_chain, ledger, usage
from activity.actions import LedgerAction
from activity.models import Entry, OpenCall
from lense.accounts import users
from lense.accounts.tokens import create_token
from lense.core import database
from lense.core.caller import CONSOLE, Caller
from lense.core.errors import ForbiddenError, LenseError
from tests.fixtures.installation import ROOT


def dump_ledger():
    return repr(list(Entry.objects.values_list()))


def test_the_intent_is_stored_before_the_call_and_shares_a_call_id_with_its_outcome(lense, caller, get_ledger_entries):
    async def record_read():
        async with ledger.record_call(caller, LedgerAction.WEB_READ, host="example.org") as call:
            snapshot = await database.run_in_reader_pool(get_ledger_entries, "web.read")
            call.host, call.count = "www.example.org", 3
        return snapshot

    [intent] = lense.run_coroutine(record_read())
    [entry] = get_ledger_entries("web.read")
    assert (intent.outcome, intent.host) == ("unfinished", "example.org")
    assert (entry.outcome, entry.host, entry.count) == ("ok", "www.example.org", 3)
    assert (entry.person, entry.via, entry.call) == ("reader", "page", intent.id)
    assert entry.duration_ms is not None
    assert not OpenCall.objects.exists()


def test_a_failed_write_prevents_the_call(lense, caller, monkeypatch):
    def raise_disk_full(cursor, row):
        raise DatabaseError("disk full")

    async def record_read():
        async with ledger.record_call(caller, LedgerAction.WEB_READ):
            sent.append(True)

    sent = []
    monkeypatch.setattr(hash_chain, "append_row", raise_disk_full)
    with pytest.raises(DatabaseError):
        lense.run_coroutine(record_read())
    assert sent == []


@pytest.mark.parametrize(
    ("error", "outcome"), [(LenseError("canary", "bad_key"), "bad_key"), (ValueError("canary"), "failed")]
)
def test_an_error_leaves_its_outcome_but_not_its_message(lense, caller, get_ledger_entries, error, outcome):
    async def record_search():
        async with ledger.record_call(caller, LedgerAction.WEB_SEARCH):
            raise error

    with pytest.raises(type(error)):
        lense.run_coroutine(record_search())
    assert [entry.outcome for entry in get_ledger_entries("web.search")] == [outcome]
    assert "canary" not in dump_ledger()


@pytest.mark.parametrize("moment", ["during the call", "while the intent is written"])
def test_a_cancelled_call_still_gets_its_outcome(lense, caller, get_ledger_entries, monkeypatch, moment):
    reached, cancelled, append_row = threading.Event(), threading.Event(), hash_chain.append_row

    def append_slowly(cursor, row):
        reached.set()
        cancelled.wait(10)
        return append_row(cursor, row)

    async def record_read():
        async with ledger.record_call(caller, LedgerAction.WEB_READ):
            reached.set()
            await asyncio.Event().wait()

    async def cancel_read():
        task = asyncio.create_task(record_read())
        await asyncio.to_thread(reached.wait, 10)
        task.cancel()
        cancelled.set()
        await asyncio.wait([task])

    if moment == "while the intent is written":
        monkeypatch.setattr(hash_chain, "append_row", append_slowly)
    lense.run_coroutine(cancel_read())
    assert [entry.outcome for entry in get_ledger_entries("web.read")] == ["stopped"]


def test_edits_and_deletes_fail_in_the_orm(caller):
    ledger.record_event(caller, LedgerAction.APPROVAL, "declined")
    row = Entry.objects.get()
    for change in (row.save, row.delete, Entry.objects.all().delete, lambda: Entry.objects.update(host="x")):
        with pytest.raises(ForbiddenError):
            change()


def test_edits_and_deletes_fail_in_the_database(caller):
    ledger.record_event(caller, LedgerAction.APPROVAL, "declined")
    bulk_statements = {
        "sqlite": "INSERT OR REPLACE INTO activity_entry SELECT * FROM activity_entry",
        "postgresql": "TRUNCATE activity_entry",
    }
    for sql in (
        "UPDATE activity_entry SET host = 'x'",
        "DELETE FROM activity_entry",
        bulk_statements[connection.vendor],
    ):
        with pytest.raises(DatabaseError, match="only grows"), transaction.atomic(), connection.cursor() as cursor:
            cursor.execute(sql)


def test_a_settings_change_records_keys_and_never_values(configure, get_ledger_entries):
    configure({"web.daily_searches": 987654321, "activity.keep_days": 30})
    [entry] = get_ledger_entries("settings.change")
    assert set(entry.detail.split(", ")) == {"web.daily_searches", "activity.keep_days"}
    assert "987654321" not in dump_ledger()


def test_a_failed_sign_in_is_recorded_without_the_submitted_username(user, get_ledger_entries):
    authenticate(username="canary-typed-in-the-wrong-box", password="wrong")
    assert (get_ledger_entries()[-1].outcome, get_ledger_entries()[-1].person) == ("sign_in_failed", "")
    assert "canary" not in dump_ledger()


def test_the_account_lifecycle_is_recorded_with_the_acting_user(admin, client, get_ledger_entries):
    admin_caller = Caller(admin, "page")
    user = users.add_user("newcomer", password=None, caller=admin_caller)
    client.force_login(user)
    create_token(user, name="canary", scopes=["web"])
    users.update_user(user, role="auditor", groups=["Research"], caller=admin_caller)
    users.delete_user(user, caller=CONSOLE)
    assert [(entry.person, entry.outcome, entry.detail) for entry in get_ledger_entries("account")] == [
        ("admin", "person_added", "newcomer: member"),
        ("newcomer", "signed_in", ""),
        ("newcomer", "token_created", "newcomer"),
        ("admin", "person_changed", "newcomer: auditor, Research"),
        ("", "person_removed", "newcomer"),
    ]
    assert "canary" not in dump_ledger()


def test_users_see_only_their_own_activity_newest_first_in_pages(api, caller, admin):
    for index in range(3):
        ledger.record_event(caller, LedgerAction.WEB_SEARCH, "found", provider="brave", count=index)
        ledger.record_event(Caller(admin, "api"), LedgerAction.WEB_SEARCH, "found", count=99)
    first_page = api.get("/activity", params={"limit": 2}).json()
    second_page = api.get("/activity", params={"before": first_page["next_before"], "action": "web.search"}).json()
    assert [item["count"] for item in first_page["items"] + second_page["items"]] == [2, 1, 0]
    assert (first_page["items"][0]["action"], first_page["items"][0]["provider"]) == ("web.search", "brave")
    assert second_page["next_before"] is None


def test_the_activity_endpoint_requires_its_scope_and_valid_pagination(api, create_api_client, user):
    assert create_api_client(user, scopes=["chat"]).get("/activity").status_code == 403
    for params in ({"limit": 0}, {"before": 10**30}, {"action": "nothing"}):
        assert api.get("/activity", params=params).status_code == 422


def test_totals_count_each_finished_call_once(lense):
    async def read_twice():
        for _ in range(2):
            async with ledger.record_call(CONSOLE, LedgerAction.WEB_READ, provider="http"):
                snapshot = await database.run_in_reader_pool(usage.get_usage_totals)
        return snapshot

    assert [total.count for total in lense.run_coroutine(read_twice())] == [1]
    assert usage.get_usage_totals() == [usage.UsageTotal("web.read", "http", "ok", 2, 0, 0)]


def test_every_action_and_exported_field_is_documented():
    page = (ROOT / "docs" / "ledger.md").read_text(encoding="utf-8")
    assert [name for name in (*LedgerAction, *export.EXPORT_FIELDS) if f"`{name}`" not in page] == []
