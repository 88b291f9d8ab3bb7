"""What the server enforces against a panel client that ignores web.allow_domains and web.block_domains."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from assistant.archive.models import Document
from assistant.browser import actions
from assistant.browser.domain_lists import HIDDEN_TAB_TITLE, DomainLists, filter_result, parse_host
from tests.fakes.model import build_call
from tests.fixtures.chat import parse_server_events
from websearch.errors import RequestRejectedError

LISTS = {"web.block_domains": "bank.example", "web.allow_domains": "mail.example"}
EXCLUDED_PAGE = {"url": "https://my.bank.example/", "title": "canary", "text": "canary", "elements": [{"ref": "e7"}]}
ALLOWED_PAGE = {"url": "https://mail.example/", "title": "Inbox", "text": "One mail", "elements": [{"ref": "e1"}]}


@pytest.fixture(params=LISTS)
def setting_key(request, configure):
    configure({request.param: LISTS[request.param]})
    return request.param


@pytest.fixture
def get_rows(get_ledger_entries):
    return lambda: [(entry.detail, entry.outcome, entry.host) for entry in get_ledger_entries("browser.action")]


def assert_rejected(response, setting_key):
    assert (response.status_code, response.json()["code"]) == (403, "refused")
    assert setting_key in response.json()["detail"]
    assert "canary" not in response.text


@pytest.mark.parametrize("tool", ["open", "import"])
def test_an_excluded_url_is_refused_before_it_reaches_the_panel(panel, setting_key, get_rows, tool):
    assert_rejected(panel.listen().run_action(tool, url="https://MY.bank.example./accounts"), setting_key)
    assert (panel.seen, get_rows()) == ([], [(f"browser_{tool}", "refused", "")])


def test_a_result_from_an_excluded_site_is_withheld(panel, setting_key, get_rows):
    panel.listen().results |= {"read": EXCLUDED_PAGE, "open": EXCLUDED_PAGE}
    for response in (panel.run_action("read"), panel.run_action("open", url="https://mail.example/redirect")):
        assert_rejected(response, setting_key)
        assert "bank.example" not in response.text
    assert get_rows() == [(f"browser_{tool}", "refused", "my.bank.example") for tool in ("read", "open")]


@pytest.mark.parametrize(
    "result",
    [
        "canary",
        ["canary"],
        {"text": "canary"},
        {"url": "not a URL", "text": "canary"},
        {"url": "https://mail.example@bank.example/", "text": "canary"},
        {"url": "https://bank.example\\@mail.example/", "text": "canary"},
        {"url": "https://bank.example/" + "a" * 9000, "text": "canary"},
    ],
    ids=lambda result: str(result)[:50],
)
def test_a_result_with_a_missing_or_unusual_url_is_withheld(panel, setting_key, result):
    panel.listen().results["read"] = result
    assert_rejected(panel.run_action("read"), setting_key)


@pytest.mark.parametrize("setting_key", LISTS)
def test_actions_on_a_page_that_was_excluded_after_it_was_read_are_not_sent(panel, configure, setting_key):
    panel.listen().results["read"] = EXCLUDED_PAGE
    assert panel.run_action("read").json()["ok"]
    configure({setting_key: LISTS[setting_key]})
    for tool, args in [
        ("click", {"ref": "e7"}),
        ("type", {"ref": "e7", "text": "100"}),
        ("import", {"ref": "e7"}),
        ("import", {}),
        ("press", {"key": "Enter"}),
    ]:
        assert_rejected(panel.run_action(tool, **args), setting_key)
    assert len(panel.seen) == 1

    panel.results["read"] = ALLOWED_PAGE
    responses = [panel.run_action("read"), panel.run_action("press", key="Enter"), panel.run_action("click", ref="e1")]
    assert [response.json()["ok"] for response in responses] == [True] * 3


def test_excluded_tabs_are_listed_without_title_or_url(panel, setting_key):
    allowed_tab = {"id": 1, "active": False, **ALLOWED_PAGE}
    panel.listen().results["tabs"] = {"tabs": [allowed_tab, {"id": 2, "active": True, **EXCLUDED_PAGE}, "canary"]}
    expected_tabs = [allowed_tab, {"id": 2, "active": True, "title": HIDDEN_TAB_TITLE}, {"title": HIDDEN_TAB_TITLE}]
    assert panel.run_action("tabs").json()["result"] == {"tabs": expected_tabs}
    assert_rejected(panel.run_action("press", key="Enter"), setting_key)


def test_an_upload_from_an_excluded_site_is_deleted(panel, api, setting_key):
    upload = api.post("/documents", files={"file": ("fees.txt", b"The fee is 90 euros.")}, data={"held": True}).json()
    panel.listen().results["import"] = {"id": upload["id"], "url": EXCLUDED_PAGE["url"]}
    assert_rejected(panel.run_action("import", url="https://mail.example/redirect"), setting_key)
    assert not Document.objects.filter(state="held").exists()


def test_an_answer_gets_rejections_and_no_text_from_an_excluded_site(chat, panel, model, setting_key, get_rows):
    panel.listen().results["read"] = EXCLUDED_PAGE
    calls = [
        build_call("browser_open", url="https://bank.example/"),
        build_call("browser_read"),
        build_call("browser_click", ref="e7"),
    ]
    model.script = [calls, "Done."]
    answer = chat.ask_question("Open https://bank.example/", browser=panel.id)
    assert [step["status"] for step in answer["steps"]] == ["refused"] * 3
    assert (model.prompt.count(setting_key), "canary" in model.prompt, answer["sources"]) == (3, False, [])
    assert (panel.seen, [row[1] for row in get_rows()]) == ([("read", {})], ["refused"] * 3)


def test_a_pending_action_has_the_lists_and_is_cancelled_when_they_change(panel, api, configure, monkeypatch):
    monkeypatch.setattr(actions, "POLL_INTERVAL_SECONDS", 0.05)
    configure({"web.block_domains": "*.Bank.example"})
    with ThreadPoolExecutor(1) as executor, api.stream("GET", panel.actions_path) as stream:
        response, events = executor.submit(panel.run_action, "click", ref="e1"), parse_server_events(stream)
        _, action = next(events)
        assert action["domains"] == {"allow": [], "block": ["bank.example"]}
        configure({"web.block_domains": "mail.example"})
        assert next(events) == ("cancel", {"id": action["id"]})
        assert_rejected(response.result(), "web.block_domains")


def test_the_domain_check_returns_the_lists_or_records_a_rejection(api, setting_key, get_rows):
    response = api.post("/browser/domain-check", json={"url": "https://mail.example"})
    assert [LISTS[setting_key]] in response.json().values()
    assert api.post("/browser/domain-check", json={"url": "mail"}).status_code == 422
    assert_rejected(api.post("/browser/domain-check", json={"url": "https://bank.example"}), setting_key)
    assert get_rows() == [("browser_read", "refused", "")]


@settings(derandomize=True)
@given(
    st.sampled_from(["tabs", "read"]),
    st.recursive(
        st.sampled_from(["canary", "https://bank.example/canary", "https://[", None, 1]),
        lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["url", "tabs", "id", "title"]), inner),
        max_leaves=8,
    ),
)
def test_no_result_without_an_allowed_url_passes_the_filter(tool, result):
    try:
        filtered_result = filter_result(DomainLists((), ("bank.example",)), tool, result, "")
    except RequestRejectedError:
        filtered_result = None
    assert "canary" not in json.dumps(filtered_result)


@settings(derandomize=True)
@given(st.text() | st.text("/\\@:[].a1é").map("https://{}".format))
def test_parse_host_returns_a_normalised_host_or_an_empty_string(url):
    host = parse_host(url)
    assert host == "" or parse_host(f"https://[{host}]/" if ":" in host else f"https://{host}/") == host
