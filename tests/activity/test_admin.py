import csv
import io
import json
import re

import pytest
from django.contrib import admin as django_admin
from django.contrib.auth.models import Group

from activity import export, ledger, overview, prices, queries
from activity.actions import LedgerAction
from activity.models import Cap, Entry, ModelPrice, SearchPrice
from lense.core import database
from lense.core.caller import Caller
from tests.fixtures.ledger import disable_ledger_triggers

LEDGER_PATH = "/admin/activity/entry/"
PRICES_PATH = "/admin/activity/searchprice/"
AUDITOR_PATHS = [
    "/admin/",
    "/admin/activity/",
    LEDGER_PATH,
    f"{LEDGER_PATH}1/change/",
    f"{LEDGER_PATH}export.csv",
    f"{LEDGER_PATH}verify/",
    f"{LEDGER_PATH}checkpoint/",
]
ADMIN_PATHS = [PRICES_PATH, "/admin/activity/cap/", "/admin/activity/cap/add/"]


@pytest.fixture
def auditor(create_user):
    auditor = create_user("auditor")
    auditor.groups.add(Group.objects.get(name="Auditors"))
    return auditor


@pytest.fixture
def history(lense, caller, admin, search, set_clock):
    """Rows 2 (a search), 4 (a redirected read), 5 (a rejection) and 6 (an approval), on two days."""

    async def record_read():
        async with ledger.record_call(caller, LedgerAction.WEB_READ, host="xn--bcher-kva.example") as call:
            call.host = "www.example.org"

    set_clock(2030, 5, 17)
    search(caller)
    set_clock(2030, 5, 18)
    lense.run_coroutine(record_read())
    ledger.record_event(Caller(admin, "api"), LedgerAction.WEB_SEARCH, "switched_off")
    ledger.record_event(caller, LedgerAction.APPROVAL, "approved", detail="web_read")


def get_listed_row_ids(response):
    assert response.status_code == 200
    return [int(row_id) for row_id in re.findall(r"/entry/(\d+)/change/", response.text)]


def test_auditors_see_the_ledger_and_nothing_else(history, create_page_client, auditor, admin, user, create_user):
    staff = create_user("staff")
    staff.is_staff = True
    staff.save()
    allowed = {admin: AUDITOR_PATHS + ADMIN_PATHS, auditor: AUDITOR_PATHS, staff: AUDITOR_PATHS, user: []}
    for account, paths in allowed.items():
        session = create_page_client(account)
        statuses = {path: session.get(path, follow_redirects=True).status_code for path in AUDITOR_PATHS + ADMIN_PATHS}
        assert statuses == {path: 200 if path in paths else 403 for path in statuses}, account


def test_the_admin_holds_no_conversation_document_token_or_setting(lense):
    registered = {model._meta.label for model in django_admin.site._registry}
    assert registered == {"activity.Entry", "activity.SearchPrice", "activity.Cap"}


def test_not_even_an_admin_can_change_a_row(history, create_page_client, admin):
    session, before = create_page_client(admin), list(Entry.objects.values_list())
    session.post(f"{LEDGER_PATH}2/change/", data={"outcome": "other"})
    session.post(f"{LEDGER_PATH}2/delete/", data={"post": "yes"})
    session.post(LEDGER_PATH, data={"action": "delete_selected", "_selected_action": "2", "post": "yes"})
    assert list(Entry.objects.order_by("id").values_list())[: len(before)] == sorted(before)


def test_each_filter_normalizes_user_input(history, create_page_client, auditor):
    session = create_page_client(auditor)
    for params, expected in [
        ({"person": " Reader "}, [6, 4, 2]),
        ({"action": "web.search"}, [5, 2]),
        ({"provider": "paid"}, [2]),
        ({"host": "https://Example.org/news"}, [4]),
        ({"host": "Bücher.example"}, [4]),
        ({"outcome": "switched_off"}, [5]),
        ({"outcome": "unfinished"}, []),
        ({"until": "2030-05-17"}, [2]),
        ({"since": "2030-05-18", "person": "reader"}, [6, 4]),
        ({"since": "9999-12-31"}, []),
        ({"before": "4"}, [2]),
    ]:
        assert get_listed_row_ids(session.get(LEDGER_PATH, params=params)) == expected, params


@pytest.mark.parametrize("params", [{"since": "soon"}, {"host": "[::"}, {"person": "a\0"}, {"action": "none"}])
def test_a_bad_filter_is_explained_and_exports_nothing(history, create_page_client, auditor, params):
    session = create_page_client(auditor)
    page = session.get(LEDGER_PATH, params=params)
    assert get_listed_row_ids(page) == []
    assert 'class="error"' in page.text
    assert session.get(f"{LEDGER_PATH}export.csv", params=params).status_code == 422


def test_a_call_with_no_outcome_can_be_listed(lense, caller):
    async def list_open_calls():
        async with ledger.record_call(caller, LedgerAction.WEB_READ, host="example.org"):
            return await database.run_in_reader_pool(queries.get_page, queries.LedgerFilter(outcome="unfinished"))

    assert [entry.host for entry in lense.run_coroutine(list_open_calls()).entries] == ["example.org"]


def test_exports_contain_the_filtered_entries_and_are_recorded(
    history, create_page_client, auditor, monkeypatch, get_ledger_entries
):
    monkeypatch.setattr(queries, "BATCH_SIZE", 2)
    session = create_page_client(auditor)
    csv_rows = list(csv.DictReader(io.StringIO(session.get(f"{LEDGER_PATH}export.csv?person=reader").text)))
    records = [json.loads(line) for line in session.get(f"{LEDGER_PATH}export.jsonl?person=reader").text.splitlines()]
    assert [int(row["id"]) for row in csv_rows] == [record["id"] for record in records] == [2, 4, 6]
    assert (csv_rows[0]["cost_usd"], records[0]["cost_usd"], records[0]["cost_estimated"]) == ("0.005000", 0.005, True)
    assert [(entry.person, entry.detail) for entry in get_ledger_entries("ledger.export")] == [
        ("auditor", "csv"),
        ("auditor", "jsonl"),
    ]


def test_formula_shaped_usernames_export_as_text(create_page_client, auditor, create_user):
    names = ["=1+1", "+SUM(A1)", "-2", "@cmd", ' =HYPERLINK("x","y")']
    for name in names:
        ledger.record_event(Caller(create_user(name), "page"), LedgerAction.APPROVAL, "approved")
    text = create_page_client(auditor).get(f"{LEDGER_PATH}export.csv?action=approval").text
    assert [row["person"] for row in csv.DictReader(io.StringIO(text))] == [f"'{name}" for name in names]
    assert text.startswith('"id","at"')
    assert [export.format_csv_cell(f"{start}x") for start in "\t\r\n\0"] == [f"'{start}x" for start in "\t\r\n\0"]


def test_the_overview_sums_by_day_user_and_provider(history, caller):
    ledger.record_event(caller, LedgerAction.WEB_SEARCH, "cached", provider="paid")
    caller.user.delete()
    usage_overview, searches = overview.UsageOverview(7), overview.USAGE_METRICS[0]
    assert [chart.total for chart in usage_overview.build_charts()] == ["1", "1", "0", "1", "1", "$0.005"]
    assert [bar.label for bar in usage_overview.build_charts()[0].bars if bar.percentage] == ["17 May"]
    assert [(row.bar.label, row.amounts) for row in usage_overview.rank_users(searches)] == [
        ("reader", ["1", "1", "0", "0", "1", "$0.005"]),
        ("admin", ["0", "0", "0", "1", "0", "$0.00"]),
    ]
    assert [row.bar.label for row in usage_overview.rank_providers(searches)] == ["paid"]


def test_an_auditor_verifies_the_ledger_against_a_checkpoint(history, create_page_client, auditor):
    session = create_page_client(auditor)
    files = {"checkpoint": session.get(f"{LEDGER_PATH}checkpoint/").content}
    assert "matches the checkpoint" in session.post(f"{LEDGER_PATH}verify/", files=files).text
    with disable_ledger_triggers() as cursor:
        cursor.execute("UPDATE activity_entry SET outcome = 'ok' WHERE id = 5")
    assert "fails at row 5" in session.post(f"{LEDGER_PATH}verify/").text


def test_a_model_that_only_searches_can_be_priced(create_page_client, admin, configure):
    configure({"web.openai_model": "search-only"})
    assert "search-only:input_per_million" in create_page_client(admin).get(PRICES_PATH).text


def test_prices_are_edited_recorded_and_reset(create_page_client, admin, model, search, get_ledger_entries):
    session = create_page_client(admin)
    assert 'class="error"' in session.post(PRICES_PATH, data={"paid:per_thousand": "-1"}).text
    assert session.post(
        PRICES_PATH, data={"paid:per_thousand": " $2.50", "scripted:output_per_million": "8"}
    ).is_redirect
    assert prices.get_search_cost("paid") == 2500
    assert list(ModelPrice.objects.values_list("name", "input_per_million", "output_per_million")) == [
        ("scripted", 0, 8)
    ]
    assert {entry.detail for entry in get_ledger_entries("settings.change")[-2:]} == {
        "price of paid",
        "price of scripted",
    }
    session.post(PRICES_PATH, data={"paid:per_thousand": "", "initial-paid:per_thousand": "2.5"})
    assert not SearchPrice.objects.exists()
    assert prices.get_search_cost("paid") == 5000


def test_a_cap_needs_one_owner_and_its_changes_are_recorded(create_page_client, admin, user, get_ledger_entries):
    session, add_path = create_page_client(admin), "/admin/activity/cap/add/"
    cap, group = {"measure": "searches", "period": "day", "amount": "5"}, Group.objects.get().pk
    assert "a user or a group" in session.post(add_path, data=cap).text
    assert "a user or a group" in session.post(add_path, data=cap | {"person": user.pk, "group": group}).text
    assert "whole numbers" in session.post(add_path, data=cap | {"person": user.pk, "amount": "1.5"}).text
    assert "5 searches a day" in session.post(add_path, data=cap | {"person": user.pk}, follow_redirects=True).text
    assert "already has such a cap" in session.post(add_path, data=cap | {"person": user.pk}).text
    session.post(f"/admin/activity/cap/{Cap.objects.get().pk}/delete/", data={"post": "yes"})
    assert [entry.outcome for entry in get_ledger_entries("settings.change")] == ["added", "removed"]


def test_my_activity_shows_only_the_users_own_entries_and_usage(history, create_page_client, user):
    page = create_page_client(user).get("/activity").text
    assert "www.example.org" in page
    assert "0 of 500 searches today" in page
    assert "$0.005" in page
    assert "Switched off" not in page


def test_the_pages_work_in_a_browser_under_the_content_security_policy(history, open_page, admin):
    page = open_page(admin, "/activity")
    page.get_by_role("link", name="Ledger").click()
    page.get_by_label("Host").fill("example.org")
    page.get_by_role("button", name="Filter").click()
    page.wait_for_url("**host=example.org*")
    page.locator("tbody a").click()
    page.get_by_text("redirected from xn--bcher-kva.example").wait_for()
    for name in ("Overview", "Prices", "Caps"):
        page.get_by_role("link", name=name, exact=True).click()
        page.locator("nav [aria-current]", has_text=name).wait_for()
    assert page.get_by_role("link", name="Back to the chat").is_visible()
