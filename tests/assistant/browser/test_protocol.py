"""Sessions and actions over REST."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db.backends.utils import CursorWrapper
from django.utils import timezone

from activity.models import Entry
from assistant.browser import action_delivery, actions, sessions
from assistant.browser.models import BrowserAction, BrowserSession
from lense.core import events
from tests.assistant.browser.extension_clients import ScriptedPanel
from tests.fixtures.chat import parse_server_events
from tests.servers import wait_until


@pytest.fixture
def submit_task():
    with ThreadPoolExecutor(8) as pool:
        yield pool.submit


@pytest.fixture(autouse=True)
def _short_poll_interval(monkeypatch):
    monkeypatch.setattr(actions, "POLL_INTERVAL_SECONDS", 0.05)


def test_an_action_goes_to_the_panel_and_its_row_keeps_no_text(panel):
    panel.results["open"] = {"url": "https://mail.example/inbox?canary", "text": "canary"}
    response = panel.listen().run_action("open", url="mail.example/#inbox", tab="New")
    assert response.json() == {"ok": True, "result": panel.results["open"]}
    assert panel.seen == [("open", {"url": "https://mail.example/#inbox", "tab": "new"})]
    assert list(BrowserAction.objects.values_list("arguments", "reply")) == [("", "")]
    rows = Entry.objects.filter(action="browser.action").order_by("pk")
    assert [(row.detail, row.host) for row in rows] == [("browser_open", "mail.example")] * 2
    assert rows[1].outcome == "ok"


def test_an_action_is_delivered_once_and_answered_once(panel, api, submit_task):
    future = submit_task(panel.run_action, "tabs")
    wait_until(BrowserAction.objects.exists)
    [action] = [action for poll in [submit_task(panel.poll_actions) for _ in range(6)] for action in poll.result()]
    panel.listen()
    responses = [api.post(f"/browser/actions/{action['id']}", json={"ok": False, "error": "No."}) for _ in range(2)]
    assert [response.status_code for response in responses] == [200, 409]
    assert future.result().json() == {"ok": False, "error": "No."}
    assert panel.seen == []


def test_a_newer_stream_replaces_the_older(panel, api):
    with api.stream("GET", panel.actions_path) as older_stream:
        wait_until(BrowserSession.objects.exclude(stream=None).exists)
        panel.listen()
        assert list(parse_server_events(older_stream)) == []
    assert panel.run_action("tabs").json()["ok"]


def test_the_rows_are_enough_when_events_are_lost(panel, monkeypatch):
    publish, dropped_topics = events.publish_event, []

    async def drop_first_event(topic, event):
        if topic in dropped_topics:
            await publish(topic, event)
        dropped_topics.append(topic)

    panel.listen()
    monkeypatch.setattr(events, "publish_event", drop_first_event)
    assert panel.run_action("tabs").json()["ok"]
    assert len(set(dropped_topics)) == 2


def test_an_idle_panel_makes_no_queries(panel, api, monkeypatch):
    monkeypatch.setattr(action_delivery, "KEEP_ALIVE_SECONDS", 0.02)
    queries, execute = [], CursorWrapper._execute
    monkeypatch.setattr(CursorWrapper, "_execute", lambda *args: queries.append(args[1]) or execute(*args))
    with api.stream("GET", panel.actions_path) as stream:
        keep_alives = filter(None, stream.iter_lines())
        for _ in range(3):
            next(keep_alives)
        assert any("assistant_browser" in query for query in queries)
        queries.clear()
        for _ in range(20):
            next(keep_alives)
        assert not [query for query in queries if "assistant_browser" in query or "lense_token" in query]


def test_waiting_ends_when_the_panel_closes(panel, api, submit_task, monkeypatch):
    monkeypatch.setattr(sessions, "RECONNECT_GRACE_PERIOD", timedelta(0))
    with api.stream("GET", panel.actions_path) as stream:
        future = submit_task(panel.run_action, "read")
        assert next(parse_server_events(stream))[1]["tool"] == "read"
    assert future.result().json()["code"] == "panel_closed"
    assert api.get("/browser/sessions").json() == {"items": []}
    assert panel.listen().run_action("tabs").json()["ok"]


def test_waiting_times_out_and_the_panel_is_notified(panel, api, submit_task, monkeypatch):
    monkeypatch.setattr(actions, "RESPONSE_TIMEOUT_SECONDS", 0.3)
    with api.stream("GET", panel.actions_path) as stream:
        future, stream_events = submit_task(panel.run_action, "read"), parse_server_events(stream)
        (_, action), cancel = next(stream_events), next(stream_events)
    assert cancel == ("cancel", {"id": action["id"]})
    assert "did not answer in time" in future.result().json()["error"]
    assert api.post(f"/browser/actions/{action['id']}", json={"ok": True}).status_code == 409


def test_an_action_that_is_not_claimed_in_time_is_never_delivered_later(panel, monkeypatch):
    monkeypatch.setattr(actions, "CLAIM_TIMEOUT_SECONDS", 0.1)
    assert panel.run_action("click", ref="e1").json()["code"] == "panel_closed"
    assert panel.poll_actions() == []


def test_only_the_sessions_own_user_reaches_it(panel, api, create_api_client, admin, user, submit_task):
    future = submit_task(panel.run_action, "tabs")
    action_id = wait_until(BrowserAction.objects.first).id
    for other_api, status in ((create_api_client(admin), 404), (create_api_client(user, scopes=["chat"]), 403)):
        chat = other_api.post("/chats", json={}).json()["id"]
        responses = [
            other_api.get(panel.actions_path, params={"once": True}),
            other_api.post(f"/browser/actions/{action_id}", json={"ok": True}),
            other_api.post(f"/browser/sessions/{panel.id}/run", json={"tool": "tabs"}),
            other_api.delete(f"/browser/sessions/{panel.id}"),
            other_api.post(f"/chats/{chat}/messages", json={"text": "Hello", "browser": panel.id}),
        ]
        assert {response.status_code for response in responses} == {status}
    assert create_api_client(admin).get("/browser/sessions").json() == {"items": []}
    panel.listen()
    assert future.result().json()["ok"]


@pytest.mark.parametrize(
    ("tool", "args", "status"),
    [
        ("open", {"url": "javascript:alert(1)"}, 403),
        ("open", {"url": "file:///notes.txt"}, 403),
        ("import", {"url": "{lense}/settings"}, 403),
        ("click", {"ref": "body > a"}, 422),
        ("type", {"ref": "e1", "text": "x" * 5001}, 422),
        ("eval", {}, 422),
    ],
)
def test_bad_actions_never_reach_the_panel(panel, lense, tool, args, status):
    args = {name: value.format(lense=lense.url) for name, value in args.items()}
    assert panel.run_action(tool, **args).status_code == status
    assert not BrowserAction.objects.exists()


def test_too_large_a_result_fails_its_action(panel):
    panel.results["read"] = {"text": "x" * (action_delivery.MAX_RESPONSE_BYTES + 1)}
    assert "2,000,000 bytes" in panel.listen().run_action("read").json()["error"]


def test_the_switch_stops_sessions_and_actions(panel, api, configure):
    configure({"ai.browser": False})
    assert api.post("/browser/sessions", json={}).status_code == panel.run_action("tabs").status_code == 403


def test_sessions_are_limited_in_number_and_expire(api):
    oldest_panel, *_ = (ScriptedPanel(api) for _ in range(sessions.MAX_SESSION_COUNT + 1))
    assert oldest_panel.run_action("tabs").status_code == 404
    BrowserSession.objects.update(seen=timezone.now() - timedelta(days=2))
    new_panel = ScriptedPanel(api)
    sessions.delete_expired_sessions()
    assert [str(session.id) for session in BrowserSession.objects.all()] == [new_panel.id]
