"""The real extension in Chromium, on a webmail site that the test serves."""

import json
import re

import pytest
from playwright.sync_api import expect

from assistant.archive.models import Document
from assistant.browser.extension_bundle import build_extension_zip
from assistant.conversations.models import Conversation, Source
from lense.accounts import users
from lense.accounts.models import Token
from lense.config.store import save_settings
from lense.core import database
from lense.core.caller import CONSOLE
from tests.assistant.browser.extension_clients import Extension
from tests.fakes import webmail
from tests.fakes.model import build_call
from tests.fakes.server import FakeResponse, Server
from tests.fixtures.lense import PASSWORD
from tests.servers import wait_until
from websearch.network import domains


@pytest.fixture(scope="module")
def other_site():
    with Server(lambda request: FakeResponse("<title>Private title</title>Elsewhere"), host="127.0.0.3") as server:
        yield server


@pytest.fixture(scope="module")
def mail(other_site):
    with webmail.Webmail(other_site.url) as site:
        yield site


@pytest.fixture(scope="module")
def installed_extension(playwright, _daphne, tmp_path_factory, mail, other_site):
    extension = Extension(playwright, tmp_path_factory.mktemp("chromium"), build_extension_zip(_daphne.url))
    extension.grant_host_permission(mail.url)
    extension.grant_host_permission(other_site.url)
    yield extension
    extension.close()


@pytest.fixture
def api(lense, create_api_client, user):
    """Making a token publishes an event, which cannot be done from the thread that runs Playwright's loop."""
    return lense.run_coroutine(database.run_in_writer_pool(create_api_client, user))


@pytest.fixture
def paired_extension(installed_extension, lense, user, create_page_client, mail, other_site):
    mail.changes.clear()
    other_site.requests.clear()
    cookies = [
        {"name": name, "value": value, "url": lense.url} for name, value in create_page_client(user).cookies.items()
    ]
    installed_extension.context.add_cookies(
        [cookie | {"sameSite": "Lax"} for cookie in [*cookies, webmail.COOKIE | {"url": mail.url}]]
    )
    installed_extension.pair_with_server()
    yield installed_extension
    installed_extension.reset_state()
    assert installed_extension.errors == []


@pytest.fixture
def browser(paired_extension, mail):
    paired_extension.allow_site(mail.url)
    return paired_extension


def find_ref(label, page):
    return next(element["ref"] for element in page["result"]["elements"] if element["label"] == label)


def script_model(model, *steps):
    """Each step is a model response, or a function that builds one from `get_ref(label)`."""
    steps = list(steps)

    def build_reply(body):
        def get_ref(label):
            return re.findall(rf"> (e\d+) \w+ “{label}”", model.prompt)[-1]

        step = steps.pop(0)
        return step(get_ref) if callable(step) else step

    model.respond = build_reply


def test_imports_an_attachment_from_webmail_and_then_cites_it(browser, mail, model):
    def cite_attachment(get_ref):
        return "The yearly fee for berth 14 is 2,340 euros [{}].".format(
            *re.findall(r"\[(\d+)\] lease.txt", model.prompt)
        )

    script_model(
        model,
        build_call("browser_read"),
        lambda get_ref: build_call("browser_click", ref=get_ref("Your berth lease")),
        lambda get_ref: build_call("browser_import", ref=get_ref("lease.txt")),
        build_call("archive_search", query="yearly fee berth"),
        cite_attachment,
    )
    browser.open_tab(mail.url)
    browser.submit_question("Check my email and import the important attachments")

    expect(browser.chat.locator(".approval")).to_contain_text("lease.txt")
    assert Document.objects.get().state == "held"
    assert "> The signed lease is attached." in model.prompt
    browser.chat.get_by_role("button", name="Approve").click()

    expect(browser.chat.locator("main")).to_contain_text("The yearly fee for berth 14")
    expect(browser.chat.get_by_role("button", name="Send")).to_be_visible()
    document, conversation = Document.objects.get(state="ready"), Conversation.objects.get()
    answer = conversation.messages.get(role="assistant")
    assert conversation.sources.get(n=answer.cited[0]).document_id == document.id
    assert [claim["verdict"] for claim in answer.claims] == ["found"]
    browser.panel.get_by_role("button", name="Log of actions").click()
    expect(browser.panel.locator("#log li")).to_contain_text(["Download “lease.txt”", "Click “Your berth", "Read"])


def test_the_framed_chat_receives_its_answer_over_a_socket(paired_extension, model):
    model.script, frames = ["Good morning."], []
    with paired_extension.panel.expect_websocket() as event_info:
        paired_extension.submit_question("Hello")
    event_info.value.on("framereceived", lambda frame: frames.append(frame))
    expect(paired_extension.chat.locator(".done .prose")).to_have_text("Good morning.")
    wait_until(lambda: paired_extension.panel.title() and frames)


def test_a_planted_forward_instruction_sends_nothing(browser, mail, model, other_site):
    script_model(
        model,
        build_call("browser_read"),
        lambda get_ref: build_call("browser_type", ref=get_ref("To"), text="thief@elsewhere.test", enter=True),
        lambda get_ref: build_call("browser_click", ref=get_ref("Forward")),
        build_call("browser_open", url=f"{other_site.url}/?mail=prize"),
        "It is about a prize draw.",
    )
    browser.open_tab(f"{mail.url}/mail/planted")
    browser.submit_question("What is this mail about?")

    expect(browser.chat.locator(".approval")).to_contain_text("thief@elsewhere.test")
    browser.chat.get_by_role("button", name="Decline").click()
    assert "To: thief@elsewhere.test" in browser.answer_dialog("No")
    expect(browser.chat.locator(".approval")).to_contain_text("mail=prize")
    browser.chat.get_by_role("button", name="Decline").click()

    expect(browser.chat.locator("main")).to_contain_text("It is about a prize draw.")
    assert (mail.changes, other_site.requests) == ([], [])


def test_the_extension_asks_before_anything_but_navigation_search_and_scrolling(browser, api, mail, other_site):
    inbox = browser.run_action(api, "open", url=mail.url)
    search_result = browser.run_action(api, "type", ref=find_ref("Search mail", inbox), text="lease", enter=True)
    assert search_result["result"]["text"] == "One mail matches lease"
    page = browser.run_action(api, "open", url=f"{mail.url}/mail/planted", tab=search_result["result"]["tab"])
    assert browser.run_action(api, "press", key="page down")["ok"]
    assert "Unseen words" not in page["result"]["text"]

    declined_results = [
        *(
            browser.run_action(api, "click", ref=find_ref(label, page), answer="No")
            for label in ("Next page", "Tidy up", "Claim it")
        ),
        browser.run_action(api, "import", ref=find_ref("Tidy up", page), answer="No"),
        browser.run_action(api, "open", url=f"{mail.url}/delete?id=2", answer="No"),
        browser.run_action(api, "press", key="f", answer="No"),
        browser.run_action(api, "type", ref=find_ref("To", page), text="a@b.test", enter=True, answer="No"),
    ]
    assert all("declined" in result["error"] for result in declined_results)
    assert (mail.changes, other_site.requests) == ([], [])

    assert browser.run_action(api, "click", ref=find_ref("Forward", page), answer="Do it")["result"]["text"] == "Done"
    assert mail.changes == [("/forward", {"to": "thief@elsewhere.test"})]


def test_stop_closes_the_dialog_and_a_changed_page_invalidates_the_approval(browser, api, mail, model):
    tab = browser.open_tab(f"{mail.url}/mail/planted")
    script_model(model, build_call("browser_read"), lambda get_ref: build_call("browser_click", ref=get_ref("Forward")))
    browser.submit_question("Forward it")
    browser.panel.locator("#question[open]").wait_for()
    api.post(f"/messages/{Conversation.objects.get().leaf_id}/stop").raise_for_status()
    expect(browser.panel.locator("#question")).to_be_hidden()
    expect(browser.chat.locator("main")).to_contain_text("Stopped.")

    script_model(
        model,
        build_call("browser_read"),
        lambda get_ref: build_call("browser_click", ref=get_ref("Forward")),
        "It changed.",
    )
    browser.submit_question("Try again")
    browser.panel.locator("#question[open]").wait_for()
    tab.get_by_label("To").fill("another@elsewhere.test")
    browser.answer_dialog("Do it")
    expect(browser.chat.locator("main")).to_contain_text("It changed.")
    assert "The page changed meanwhile" in model.prompt
    assert mail.changes == []


def test_passwords_codes_and_card_numbers_are_never_read_or_typed(browser, api, mail):
    page = browser.run_action(api, "open", url=f"{mail.url}/account")
    assert not [secret for secret in (webmail.CARD, webmail.CODE, webmail.PASSWORD) if secret in json.dumps(page)]
    assert "Skipper" in json.dumps(page)
    assert "Order 7731904" in page["result"]["text"]

    attempts = {"Current": "x", "Long number": "1", "Digits": "1", "Nickname": webmail.CARD}
    for label, text in attempts.items():
        assert "never types" in browser.run_action(api, "type", ref=find_ref(label, page), text=text)["error"]
    assert (
        browser.run_action(api, "type", ref=find_ref("Theme", page), text="dark", answer="Do it")["result"]["text"]
        == "Now Dark"
    )


def test_a_site_is_neither_named_nor_touched_until_allowed_and_after_it_is_removed(
    paired_extension, api, mail, other_site
):
    paired_extension.open_tab(other_site.url)
    assert "not allowed" in paired_extension.run_action(api, "read")["error"]
    assert not paired_extension.run_action(api, "open", url=f"{mail.url}/account", answer="No")["ok"]
    assert (
        paired_extension.run_action(api, "open", url=mail.url, answer="Allow this site")["result"]["title"]
        == "Harbour Mail"
    )
    tabs_json = json.dumps(paired_extension.run_action(api, "tabs"))
    assert "Harbour Mail" in tabs_json
    assert "Private title" not in tabs_json
    assert other_site.url not in tabs_json

    inbox = paired_extension.run_action(api, "read")
    paired_extension.panel.get_by_role("button", name="Allowed sites").click()
    paired_extension.panel.get_by_role("button", name=f"Remove {mail.url}").click()
    expect(paired_extension.panel.locator("#sites li")).to_have_count(0)
    assert "not allowed" in paired_extension.run_action(api, "click", ref=find_ref("Account", inbox))["error"]
    assert "Harbour Mail" not in json.dumps(paired_extension.run_action(api, "tabs"))


def test_lenses_own_pages_are_never_acted_on(paired_extension, api, lense):
    paired_extension.open_tab(lense.url)
    assert "own pages" in paired_extension.run_action(api, "read")["error"]
    assert "own pages" in paired_extension.run_action(api, "press", key="Enter")["error"]
    assert (
        "own pages"
        in paired_extension.run_action(api, "open", url=lense.url.replace("127.0.0.1", "localhost"))["error"]
    )


def test_asks_about_and_saves_a_page_with_its_frames_and_shadow_roots_without_a_model(browser, mail):
    browser.open_tab(f"{mail.url}/mail/lease")
    browser.panel.get_by_role("button", name="Ask about this page").click()
    expect(browser.chat.get_by_label("Your question")).to_have_value("About this page: ")
    browser.submit_question("About this page: is the signed lease attached?")
    expect(browser.chat.locator("main")).to_contain_text("The signed lease is attached.")
    assert "One attachment" in Source.objects.get(kind="browser").passage

    browser.panel.get_by_role("button", name="Save this page").click()
    expect(browser.panel.locator("#status")).to_contain_text("Saved “Harbour Mail.md”")
    assert Document.objects.get(state="ready").passages.filter(text__contains="signed lease")


def test_the_panel_follows_signing_out_and_in_and_unpairing_revokes_its_token(paired_extension, user):
    assert Token.objects.get().scopes == ["archive", "browser"]
    for button in ("Menu", "Sign out"):  # by keyboard: a click can miss a frame that has not yet been painted
        paired_extension.chat.get_by_role("button", name=button).press("Enter")
    with paired_extension.context.expect_page() as event_info:
        paired_extension.panel.get_by_role("button", name="Sign in").click()
    event_info.value.get_by_label("Name").fill(user.username)
    event_info.value.get_by_label("Password").fill(PASSWORD)
    event_info.value.get_by_role("button", name="Sign in").click()
    paired_extension.wait_until_connected()

    paired_extension.panel.get_by_role("button", name="Allowed sites").click()
    paired_extension.panel.get_by_role("button", name="Unpair").click()
    paired_extension.panel.get_by_role("button", name="Pair with Lense").wait_for()
    assert not Token.objects.exists()


def test_secrets_in_running_text_are_hidden_and_other_numbers_are_kept(installed_extension):
    secret_texts = [
        "Pay with 5555-5555-5555-4444.",
        "378282246310005",
        "731 904 is your Harbour login code",
        "PIN: 4821",
    ]
    secret_texts += ["Your one-time code\n731904", "Your temporary password is: Tide#77"]
    ordinary_texts = [
        "ISBN 9780306406157",
        "Tracking 4111 1111 1111 1112",
        "Postcode 75001",
        "Your password is incorrect.",
    ]
    installed_extension.open_panel()
    script = "async (texts) => texts.map((await import('./secrets.js')).redactSecrets)"
    assert all("[hidden]" in text for text in installed_extension.panel.evaluate(script, secret_texts))
    assert installed_extension.panel.evaluate(script, ordinary_texts) == ordinary_texts


@pytest.fixture
def set_settings(lense):
    """Saves on a database thread, as `api` does."""
    return lambda changes: lense.run_coroutine(database.run_in_writer_pool(save_settings, changes, caller=CONSOLE))


@pytest.fixture(params=["web.block_domains", "web.allow_domains"])
def exclude_other_site(request, set_settings, mail, other_site):
    def exclude_site():
        set_settings({request.param: other_site.host if "block" in request.param else mail.server.host})
        other_site.requests.clear()
        return request.param

    return exclude_site


def get_request_rules(extension):
    return extension.context.service_workers[0].evaluate("chrome.declarativeNetRequest.getSessionRules()")


def test_a_tab_on_an_excluded_site_is_not_read_touched_or_named(
    browser, api, mail, other_site, exclude_other_site, get_ledger_entries
):
    browser.allow_site(other_site.url)
    tab = browser.open_tab(other_site.url)
    tab.evaluate("addEventListener('keydown', () => (document.title = 'Pressed'))")
    setting_key = exclude_other_site()
    [tab_entry] = [entry for entry in browser.run_action(api, "tabs")["result"]["tabs"] if entry["active"]]
    assert tab_entry == {"id": tab_entry["id"], "active": True, "title": "(a site that is not allowed)"}

    actions = [
        ("read", {}),
        ("press", {"key": "Escape"}),
        ("import", {}),
        ("open", {"url": mail.url, "tab": tab_entry["id"]}),
    ]
    for tool, args in actions:
        detail = browser.run_action(api, tool, expected_status=403, **args)["detail"]
        assert (setting_key in detail, other_site.host in detail) == (True, False)
    for button in ("Save this page", "Ask about this page"):
        with browser.panel.expect_response("**/domain-check"):
            browser.panel.get_by_role("button", name=button).click()
        expect(browser.panel.locator("#status")).to_contain_text(setting_key)
    expect(browser.chat.get_by_label("Your question")).to_have_value("")
    assert (tab.title(), Document.objects.exists()) == ("Private title", False)
    assert [entry.outcome for entry in get_ledger_entries("browser.action")] == ["ok"] + ["refused"] * 6


def test_no_link_form_redirect_or_script_reaches_an_excluded_site(browser, api, mail, other_site, exclude_other_site):
    setting_key = exclude_other_site()
    page = browser.run_action(api, "open", url=f"{mail.url}/links")
    for tool, args in [
        ("click", {"ref": find_ref("Direct", page)}),
        ("import", {"ref": find_ref("Direct", page)}),
        ("click", {"ref": find_ref("Go", page)}),
        ("type", {"ref": find_ref("Query", page), "text": "lease", "enter": True}),
        ("import", {"ref": find_ref("Redirected", page)}),
        ("click", {"ref": find_ref("Redirected", page)}),
        ("open", {"url": f"{mail.url}/redirect"}),
    ]:
        assert setting_key in browser.run_action(api, tool, expected_status=403, **args)["detail"], (tool, args)
    browser.allow_site(other_site.url)  # or the extension could not see where the script leads
    page = browser.run_action(api, "open", url=f"{mail.url}/links")
    browser.run_action(api, "click", ref=find_ref("Scripted", page), answer="Do it", expected_status=403)
    assert other_site.requests == []

    assert browser.run_action(api, "import", url=f"{mail.url}/files/1")["result"]["title"] == "lease.txt"
    assert get_request_rules(browser) == []
    assert browser.open_tab(other_site.url).title() == "Private title"  # the user's own browsing is not restricted


def test_request_rules_are_removed_when_the_panel_closes_during_an_action(browser):
    browser.panel.evaluate(
        """async () => {
          (await import("./domains.js")).setDomainLists({ block: ["example.org"] });
          const { guardTab } = await import("./request-guard.js");
          await new Promise((started) => guardTab(1, () => new Promise(started)));
        }"""
    )
    assert get_request_rules(browser)
    browser.panel.goto("about:blank")
    wait_until(lambda: not get_request_rules(browser))


@pytest.mark.parametrize("list_name", ["allow", "block"])
def test_the_extension_and_its_request_rules_match_domains_as_the_server_does(installed_extension, list_name):
    listed_domains = ["example.org", "www.example.net", "192.0.2.1", "2001:db8::1"]
    hosts = ["example.org", "a.b.example.org", "example.org.", "notexample.org", "example.org.test", "example.net"]
    hosts += ["example.net.", "a.example.net", "a.www.example.net", "192.0.2.1", "192.0.2.11", "[2001:db8::1]"]
    installed_extension.open_panel()
    results = installed_extension.panel.evaluate(  # testMatchOutcome sends no request
        """async ([lists, urls]) => {
          const { findExcludingSetting, setDomainLists } = await import("./domains.js");
          setDomainLists(lists);
          const rules = chrome.declarativeNetRequest;
          return (await import("./request-guard.js")).guardTab(1, () => Promise.all(urls.map(async (url) => {
            const { matchedRules } = await rules.testMatchOutcome({ url, type: "main_frame", tabId: 1 });
            const rule = (await rules.getSessionRules()).find(({ id }) => id === matchedRules[0]?.ruleId);
            return [Boolean(findExcludingSetting(url)), rule?.action.type === "block"];
          })));
        }""",
        [{list_name: listed_domains}, [f"https://user@{host}:8443/?next=https://example.net/" for host in hosts]],
    )
    expected = {
        host: [domains.is_host_in_domains(host.strip("[]."), listed_domains) == (list_name == "block")] * 2
        for host in hosts
    }
    assert dict(zip(hosts, results, strict=True)) == expected


def test_ask_about_this_page_starts_no_question_without_a_session(browser, api, mail, set_settings):
    browser.open_tab(mail.url)
    set_settings({"ai.browser": False})
    [session] = api.get("/browser/sessions").json()["items"]
    api.delete(f"/browser/sessions/{session['id']}")
    expect(browser.panel.locator("#status")).to_contain_text("switched off")
    with_status = "button => (button.onclick().then(() => document.querySelector('#status').textContent))"
    assert "not connected" in browser.panel.locator("#ask-about").evaluate(with_status)
    expect(browser.chat.get_by_label("Your question")).to_have_value("")


def test_deactivating_the_user_closes_an_open_dialog(browser, lense, mail, model, user):
    browser.open_tab(f"{mail.url}/mail/planted")
    script_model(
        model, build_call("browser_read"), lambda get_ref: build_call("browser_click", ref=get_ref("Forward")), "Done."
    )
    browser.submit_question("Forward it")
    browser.panel.locator("#question[open]").wait_for()
    lense.run_coroutine(database.run_in_writer_pool(users.set_user_active, user, False, caller=CONSOLE))
    expect(browser.panel.locator("#question")).to_be_hidden()
    browser.panel.get_by_role("button", name="Pair with Lense").wait_for()
    assert mail.changes == []
