"""The page in Chromium."""

import re
import threading
from uuid import uuid4

import pytest
from django.db import OperationalError
from django.urls import reverse
from django.utils import timezone
from playwright.sync_api import expect

from assistant.conversations.models import Conversation, Message
from lense.accounts.setup import get_setup_path
from tests.assistant.chat.factories import build_source, create_conversation
from tests.assistant.sample_pages import NEWS, OPENING, PAGES, PASTED, build_article
from tests.fakes.model import Fail, Say, build_call
from tests.fixtures.lense import PASSWORD
from tests.servers import wait_until

ANSWER = f"{OPENING[:-1]} [1]."
DISABLE_LONG_TIMERS = "{ const set = setTimeout; setTimeout = (run, delay) => (delay > 5000 ? 0 : set(run, delay)); }"


def submit_question(page, text):
    page.get_by_label("Your question").fill(text)
    page.keyboard.press("Enter")


def click_button(page, name):
    page.get_by_role("button", name=name, exact=True).last.click()


def get_last_answer(page):
    return page.locator(".answer:last-child")


def test_from_the_setup_link_to_the_ledger(open_page, duckduckgo, web, model, configure):
    configure({"web.enabled": False})
    duckduckgo.results = [(title, web.add_page(url, html), title) for url, (title, html) in PAGES.items()]
    toll_url = web.add_page(
        "https://xn--bcher-kva.example/toll", build_article("Tolls", "Crossing the new bridge is free. " * 9)
    )
    model.script = [build_call("web_search", query="harbour bridge"), ANSWER]
    model.script += [build_call("web_read", url="https://bücher.example/toll"), "Crossing the new bridge is free [4]."]

    page = open_page(path=get_setup_path())
    page.get_by_label("Name", exact=True).fill("admin")
    page.get_by_label("Password").fill(PASSWORD)
    click_button(page, "Start using Lense")
    page.get_by_role("link", name="Turn on web search").click()
    page.get_by_label("Let the assistant search the web and read pages").check()
    click_button(page, "Save")
    expect(page.get_by_text("Saved")).to_be_visible()
    page.get_by_role("link", name="New chat").click()

    submit_question(page, "When did the harbour bridge open?")
    chip = page.locator(".done").get_by_role("link", name="example.org · Harbour news")
    expect(chip).to_have_attribute("href", re.compile(f"^{NEWS}#:~:text=The"))
    chip.hover()
    expect(page.locator("#passage mark")).to_have_text(OPENING)
    expect(page.locator("#passage")).to_contain_text("Found in source")
    page.get_by_text("What the assistant looked at").click()
    page.get_by_text("Searched the web for “harbour bridge”").click()
    expect(page.locator(".given")).to_contain_text("Ferries leave the harbour")

    submit_question(page, "Is there a toll?")
    expect(page.locator(".subject")).to_have_text(toll_url)
    page.reload()
    expect(page.locator(".approval")).to_contain_text("neither one that you typed nor a search result")
    assert "xn--bcher-kva.example" not in web.lookups
    click_button(page, "Approve")
    expect(get_last_answer(page).locator(".cited")).to_contain_text("Tolls")
    expect(page.locator("#announcer")).to_contain_text("Answer finished. Crossing")

    page.goto(reverse("admin:activity_entry_changelist"))
    expect(page.locator("#result_list tr", has_text="web.search")).to_contain_text("duckduckgo")
    expect(page.locator("#result_list tr", has_text="xn--bcher-kva.example")).to_contain_text("web.read")


@pytest.mark.parametrize("transport", ["socket", "polling"])
def test_a_reload_in_mid_answer_shows_the_text_so_far_and_resumes(open_page, user, model, transport):
    hold = threading.Event()
    model.script = [Say("First part.\n\n![a](https://made-up.example/a.png) Second", hold=hold, then=" half.")]
    page = open_page(user)
    if transport == "polling":
        page.add_init_script(DISABLE_LONG_TIMERS)
        page.route_web_socket(re.compile("updates"), lambda socket: None)  # a proxy that drops all frames
        page.reload()
    submit_question(page, "Tell me")
    expect(page.locator(".running .prose")).to_contain_text("Second")
    page.reload()
    expect(page.locator(".running .prose p")).to_have_text(["First part.", "a Copy link Second"])
    hold.set()
    expect(page.locator(".done .prose p")).to_have_text(["First part.", "a Copy link Second half."])
    expect(page.locator("article")).to_have_count(2)


def test_an_answer_that_cannot_be_saved_reports_it_and_resumes_later(open_page, user, model, monkeypatch):
    def raise_disk_full(*args, **kwargs):
        raise OperationalError

    hold, frames = threading.Event(), []
    model.script = [Say("Before", hold=hold, then=" and after."), "Written again."]
    page = open_page(user)
    page.on("websocket", lambda socket: socket.on("framereceived", lambda frame: frames.append(frame)))
    submit_question(page, "Tell me")
    expect(page.locator(".running .prose")).to_have_text("Before")
    # Only a subscribed socket receives this error, because no row is written for polling to read.
    wait_until(lambda: page.title() and any("innerHTML:#tail" in frame for frame in frames))
    with monkeypatch.context() as patch:
        patch.setattr("lense.jobs.models.Job.save_checkpoint", raise_disk_full)
        hold.set()
        expect(page.locator(".activity")).to_contain_text("disk is full")
    Message.objects.filter(status="running").update(lease_until=timezone.now())
    expect(page.locator(".done .prose")).to_have_text("Written again.")


def test_a_dropped_socket_catches_up_and_reconnects(open_page, user, model):
    hold, sockets = threading.Event(), []
    model.script = [Say("Before", hold=hold, then=" and after.")]
    page = open_page(user)
    page.route_web_socket(re.compile("updates"), lambda socket: sockets.append((socket, socket.connect_to_server())))
    page.reload()
    submit_question(page, "Tell me")
    expect(page.locator(".running .prose")).to_have_text("Before")
    with page.expect_websocket():
        sockets[0][0].close()
        hold.set()
    expect(page.locator(".bubble, .done .prose")).to_have_text(["Tell me", "Before and after."])


def test_without_events_a_page_catches_up_after_an_action_and_on_coming_back(open_page, user, model, monkeypatch):
    # A new topic for each call, so that no event is delivered.
    monkeypatch.setattr("assistant.answers.streaming.get_conversation_topic", lambda conversation_id: uuid4().hex)
    model.script = ["Again."]
    conversation, frames = create_conversation(user, ("Hello", "Hello.")), []
    page = open_page(user)
    page.on("websocket", lambda socket: socket.on("framereceived", lambda frame: frames.append(frame)))
    page.goto(f"/c/{conversation.id}")
    wait_until(lambda: page.title() and frames)
    submit_question(page, "Again?")
    expect(page.locator(".done .prose")).to_have_text(["Hello.", "Again."])
    wait_until(lambda: page.title() and len(frames) > 1)
    conversation.delete()
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(page.locator("#offline")).to_contain_text("Reload the page")


def test_a_page_that_is_current_gets_a_keep_alive(open_page, user):
    conversation, frames = create_conversation(user, ("Hello", "Hello.")), []
    page = open_page(user)
    page.on("websocket", lambda socket: socket.on("framereceived", lambda frame: frames.append(frame)))
    page.goto(f"/c/{conversation.id}")
    wait_until(lambda: page.title() and frames)
    assert frames == [" "]


def test_stop_retry_regenerate_edit_and_versions_also_reach_a_second_tab(open_page, user, model):
    model.script = [Say("So far", hold=threading.Event()), "First.", "Second.", "Third."]
    page = open_page(user)
    submit_question(page, "Tell me")
    expect(get_last_answer(page)).to_contain_text("So far")
    other_tab = open_page(user, page.url)
    submit_question(page, "Too early")
    expect(page.locator("#toasts")).to_contain_text("still being written")
    expect(page.get_by_label("Your question")).to_have_value("Too early")
    click_button(page, "Stop")
    expect(page.locator(".stopped .prose")).to_have_text("So far")
    click_button(page, "Retry")
    expect(page.locator(".done .prose")).to_have_text("First.")
    click_button(page, "Regenerate")
    expect(page.locator(".done .prose")).to_have_text("Second.")
    click_button(page, "Previous version")
    expect(page.locator(".done .prose")).to_have_text("First.")
    expect(page.get_by_label("Previous version")).to_be_focused()
    click_button(page, "Edit question")
    page.get_by_label("Edit your question").fill("Tell me again")
    page.keyboard.press("Enter")
    for tab in (page, other_tab):
        expect(tab.locator(".bubble, .prose")).to_have_text(["Tell me again", "Third."])
        expect(tab.locator(".question .versions")).to_have_text("2 / 2")


def test_a_private_word_is_highlighted_and_can_be_edited_out(open_page, user, model, sample_web, search):
    model.script = [build_call("web_search", query="canaryword harbour"), ANSWER]
    page = open_page(user)
    submit_question(page, PASTED)
    expect(page.locator(".subject .is-private")).to_have_text("canaryword")
    expect(page.get_by_role("button", name="Allow searches")).to_have_count(0)
    click_button(page, "Edit query")
    page.get_by_label("Search for this instead").fill("harbour bridge")
    click_button(page, "Approve")
    expect(page.locator(".cited")).to_be_visible()
    assert search.queries == ["harbour bridge"]


@pytest.fixture
def mixed_card(open_page, user, model, sample_web, web):
    """A page whose approval card holds a search, which can be granted, and a URL."""
    url = web.add_page("https://canary.example/", build_article("Collected", OPENING))
    calls = [build_call("web_search", query="viaduct engineer"), build_call("web_read", url=url)]
    model.script = [build_call("web_search", query="bridge"), calls, "Done."]
    page = open_page(user)
    submit_question(page, "When did the harbour bridge open?")
    expect(page.locator(".request")).to_have_count(2)
    return page


@pytest.mark.parametrize(("action", "query"), [("edit", "my own words"), ("allow", "viaduct engineer")])
def test_deciding_on_a_search_leaves_the_url_beside_it_pending(mixed_card, search, web, action, query):
    if action == "edit":
        click_button(mixed_card, "Edit query")
        mixed_card.get_by_label("Search for this instead").fill(query)
        mixed_card.keyboard.press("Enter")
    else:
        click_button(mixed_card, "Allow searches for this conversation")
    expect(mixed_card.locator(".subject")).to_have_text(["https://canary.example/"])
    click_button(mixed_card, "Decline")
    expect(get_last_answer(mixed_card)).to_contain_text("Done.")
    assert (search.queries, "canary.example" in web.lookups) == (["bridge", query], False)


@pytest.mark.parametrize("choices", [("Approve", "Decline"), ("Decline", "Approve"), None])
def test_each_call_on_a_card_has_its_own_decision(mixed_card, search, web, choices):
    for request, choice in zip(mixed_card.locator(".request").all(), choices or (), strict=False):
        request.get_by_label(choice, exact=True).check()
    click_button(mixed_card, "Apply my choices" if choices else "Approve all")
    expect(get_last_answer(mixed_card)).to_contain_text("Done.")
    expected = [choice == "Approve" for choice in choices or ("Approve", "Approve")]
    assert ["viaduct engineer" in search.queries, "canary.example" in web.lookups] == expected


def test_after_a_model_failure_retry_takes_the_composers_choice_and_searching_is_a_button(
    open_page, user, model, sample_web, search
):
    model.script = [Fail(500), build_call("web_search", query="bridge"), Fail(500), Fail(500)]
    page = open_page(user)
    submit_question(page, "What does my canaryword diagnosis mean?")
    expect(get_last_answer(page)).to_contain_text("The model did not answer.")
    page.get_by_label("Web:").select_option("never")
    expect(page.get_by_role("button", name="Search and quote")).to_be_hidden()
    click_button(page, "Retry")
    expect(page.locator(".failed")).to_contain_text("1 did not work")

    page.get_by_label("Web:").select_option("auto")
    submit_question(page, "When did the harbour bridge open?")
    expect(page.locator(".failed")).to_have_count(2)
    assert search.queries == []
    click_button(page, "Search and quote")
    expect(get_last_answer(page)).to_contain_text(OPENING)
    assert search.queries == ["When did the harbour bridge open?"]


def test_a_removed_model_must_be_replaced_manually(open_page, user, model, second_model, configure):
    model.script, second_model.script = ["From the default."], ["From the second."]
    page = open_page(user)
    page.get_by_label("Model").select_option("second")
    submit_question(page, "Hello")
    expect(get_last_answer(page)).to_contain_text("From the second.")
    configure({"ai.second.provider": "none"})
    for _ in ("stale tab", "reloaded tab"):
        click_button(page, "Regenerate")
        expect(page.locator("#toasts")).to_contain_text("There is no model “second”")
        page.reload()
    assert model.requests == []
    page.get_by_label("Model").select_option("main")
    click_button(page, "Regenerate")
    expect(get_last_answer(page)).to_contain_text("From the default.")


def test_the_title_follows_the_first_question_in_every_tab(open_page, user):
    page = open_page(user)
    submit_question(page, "My canaryword diagnosis")
    expect(page.locator(".done")).to_have_count(1)
    other_tab = open_page(user, page.url)
    click_button(page, "Edit question")
    page.get_by_label("Edit your question").fill("A harmless question")
    click_button(page, "Ask again")
    for tab in (page, other_tab):
        expect(tab).to_have_title("A harmless question · Lense")
        expect(tab.locator("#head h1")).to_have_text("A harmless question")
    expect(page.locator("#chats a")).to_have_text(["A harmless question"])
    expect(page.locator(".done")).to_have_count(1)
    click_button(page, "Previous version")
    expect(page.locator("#head h1")).to_have_text("My canaryword diagnosis")


def test_a_socket_that_connects_late_leaves_an_edited_query_alone(open_page, user, model, sample_web, search):
    hold, sockets = threading.Event(), []
    responses = iter([build_call("web_search", query="canaryword harbour"), ANSWER])
    model.respond = lambda request: hold.wait(20) and next(responses)
    page = open_page(user)
    page.route_web_socket(re.compile("updates"), lambda socket: sockets.append(socket))
    page.reload()
    submit_question(page, PASTED)
    expect(page.locator(".running")).to_be_visible()
    hold.set()
    click_button(page, "Edit query")  # polling has loaded the card
    page.get_by_label("Search for this instead").fill("harbour bridge")

    late_socket, frames = sockets[0], []
    late_socket.connect_to_server().on_message(lambda frame: (late_socket.send(frame), frames.append(frame)))
    wait_until(lambda: page.wait_for_timeout(20) or frames)
    click_button(page, "Approve")
    expect(page.locator(".cited")).to_be_visible()
    assert search.queries == ["harbour bridge"]


def test_the_composer_keeps_its_text_and_remembers_the_web_choice(open_page, user, sample_web):
    page = open_page(user)
    field = page.get_by_label("Your question")
    page.get_by_label("Web:").select_option("Always")
    field.fill("harbour bridge")
    page.route("**/c/ask", lambda route: route.abort(), times=1)
    field.press("Enter")
    expect(page.locator("#toasts")).to_contain_text("cannot be reached")
    field.dispatch_event("keydown", {"key": "Enter", "isComposing": True})
    field.press("Shift+Enter")
    field.press_sequentially("cost")
    page.evaluate("composer.addEventListener('lense:sent', () => window.sent = true)")
    field.press("Enter")
    expect(get_last_answer(page)).to_contain_text("no model wrote this")
    expect(field).to_have_value("")
    assert page.evaluate("window.sent")
    assert Message.objects.get(role="user").text == "harbour bridge\ncost"
    page.get_by_role("link", name="New chat").click()
    expect(page.get_by_label("Web:")).to_have_value("always")


def test_read_back_copy_rename_search_and_delete(open_page, user):
    exchanges = [(f"Question {index}", "Yes.") for index in range(11)]
    conversation = create_conversation(user, *exchanges, ("When?", f"{ANSWER}\n\n```py\nx = 1\n```", build_source()))
    create_conversation(user, ("Trams", "No."), title="Trams")
    page = open_page(user, f"/c/{conversation.id}", permissions=["clipboard-read", "clipboard-write"])
    expect(get_last_answer(page)).to_be_in_viewport()
    page.locator(".copy-code").focus()
    page.keyboard.press("Enter")
    expect(page.locator("#toasts")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == "x = 1"
    page.keyboard.press("Shift+Tab")
    expect(page.locator("#passage mark")).to_have_text(OPENING)
    page.keyboard.press("Escape")
    expect(page.locator("#passage")).to_be_hidden()
    page.locator("#toasts p").click()
    click_button(page, "Copy with sources")
    expect(page.locator("#toasts")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()").endswith(NEWS)

    click_button(page, "Show earlier messages")
    expect(page.locator("article")).to_have_count(24)
    expect(page.get_by_text("Question 2", exact=True)).to_be_in_viewport()

    page.get_by_label("Conversation options").click()
    click_button(page, "Rename")
    page.get_by_label("Title").fill("<b>Bridges</b>")
    click_button(page, "Save")
    expect(page).to_have_title("<b>Bridges</b> · Lense")
    page.get_by_label("Search chats").fill("BRIDGES")
    expect(page.locator("#chats a")).to_have_text(["<b>Bridges</b>"])
    page.get_by_label("Conversation options").click()
    click_button(page, "Delete")
    click_button(page, "Delete conversation")
    expect(page.locator(".welcome")).to_be_visible()
    assert Conversation.objects.get().title == "Trams"


def test_the_page_weighs_under_100_kb_in_at_most_10_requests(open_page, user):
    for index in range(31):
        create_conversation(user, ("Hello", "Hello."), title=f"A conversation about the harbour and its bridge {index}")
    page = open_page(user)
    sizes = page.evaluate("performance.getEntries().filter(item => item.initiatorType).map(item => item.transferSize)")
    assert 4 < len(sizes) <= 10
    assert 30_000 < sum(sizes) <= 100_000


def test_the_sidebar_reorders_after_a_question_and_keeps_aria_current(open_page, user, model):
    older = create_conversation(user, ("Hello", "Hello."), title="Older")
    create_conversation(user, ("Hello", "Hello."), title="Newer")
    model.script = ["Again."]
    page = open_page(user, f"/c/{older.id}")
    expect(page.locator("#chats a")).to_have_text(["Newer", "Older"])
    submit_question(page, "Again?")
    expect(page.locator("#chats a")).to_have_text(["Older", "Newer"])
    expect(page.locator("#chats [aria-current]")).to_have_text("Older")
    page.get_by_role("link", name="Documents").click()
    expect(page.locator("#chats a")).to_have_text(["Older", "Newer"])


def test_uncited_cards_load_when_opened_and_work_like_the_others(open_page, user, sample_web):
    conversation = create_conversation(user, ("When?", "No idea.", build_source()))
    page = open_page(user, f"/c/{conversation.id}")
    page.get_by_text("Also looked at (1)").click()
    for _ in range(2):
        with page.expect_response(re.compile("recheck")):
            click_button(page, "Re-check")
    expect(page.locator(".rechecked .badge")).to_have_count(1)
    click_button(page, "Show passage")
    expect(page.locator("#passage")).to_contain_text(OPENING)


def test_every_settings_link_is_in_view_on_a_laptop_and_the_current_one_in_a_low_window(open_page, admin):
    page = open_page(admin, reverse("my_activity"), viewport={"width": 1280, "height": 800})
    assert page.locator(".sidebar-middle").evaluate("links => links.scrollHeight <= links.clientHeight")
    page.set_viewport_size({"width": 1280, "height": 500})
    page.reload()
    expect(page.get_by_role("link", name="My activity")).to_be_in_viewport(ratio=0.9)


def test_renaming_by_keyboard_replaces_the_title_and_gives_the_focus_back(open_page, user):
    page = open_page(user, f"/c/{create_conversation(user, ('Hello', 'Hello.')).id}")
    options = page.get_by_label("Conversation options")
    options.focus()
    for key in ("Enter", "Tab", "Enter", "Escape"):
        page.keyboard.press(key)
    expect(options).to_be_focused()
    for key in ("Enter", "Tab", "Enter", "B", "Enter"):
        page.keyboard.press(key)
    expect(page).to_have_title("B · Lense")
    expect(options).to_be_focused()


def test_on_a_phone_what_was_opened_stays_in_view(open_page, user):
    conversation = create_conversation(user, ("When?", "No idea.\n\n" * 30, *map(build_source, range(1, 5))))
    page = open_page(user, f"/c/{conversation.id}", viewport={"width": 390, "height": 800})
    page.get_by_text("Also looked at").click()
    expect(page.locator(".source")).to_have_count(4)
    last, composer = page.locator(".source").last.bounding_box(), page.locator("#composer").bounding_box()
    assert last["y"] + last["height"] <= composer["y"]

    page.reload()
    page.get_by_label("Edit question").dispatch_event("click")
    expect(page.get_by_label("Edit your question")).to_be_focused()
    page.evaluate(
        "scrollTo(0, 1e6); dispatchEvent(new Event('scroll')); scrollTo(0, 0); dispatchEvent(new Event('resize'))"
    )
    assert page.evaluate("scrollY") == 0
