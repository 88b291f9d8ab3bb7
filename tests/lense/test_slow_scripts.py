"""On a slow connection, every visible control already works."""

import pytest
from playwright.sync_api import expect

from assistant.conversations.models import Message
from tests.assistant.chat.factories import create_conversation
from tests.fixtures.installation import ROOT


@pytest.fixture
def open_delayed_page(open_page):
    """A function that returns once navigation commits, with responses that match `delayed_pattern` delayed."""

    def open_with_delay(user, path, delayed_pattern="**/*.js"):
        page = open_page(user, "/settings/account")

        def delay_response(route):
            page.wait_for_timeout(700)
            route.continue_()

        page.route(delayed_pattern, delay_response)
        page.goto(path, wait_until="commit")
        return page

    return open_with_delay


def test_enter_sends_a_question(open_delayed_page, user, model):
    model.script = ["Hello."]
    page = open_delayed_page(user, "/")
    page.get_by_label("Your question").fill("Are you there?")
    page.keyboard.press("Enter")
    expect(page.locator(".done .prose")).to_have_text("Hello.")
    assert Message.objects.get(role="user").text == "Are you there?"


def test_revoking_still_asks_for_confirmation(open_delayed_page, user, api):
    page, dialog_messages = open_delayed_page(user, "/settings/tokens"), []
    page.on("dialog", lambda dialog: (dialog_messages.append(dialog.message), dialog.dismiss()))
    page.get_by_role("button", name="Revoke").click()
    assert (len(dialog_messages), user.tokens.count()) == (1, 1)


def test_choosing_files_adds_them(open_delayed_page, user):
    page = open_delayed_page(user, "/documents")
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Choose files").click()
    chooser.value.set_files({"name": "tides.txt", "mimeType": "text/plain", "buffer": b"High tide is at noon."})
    expect(page.get_by_role("link", name="tides")).to_be_visible()


def test_a_conversation_opens_at_its_end_when_its_style_sheet_comes_last(open_delayed_page, user):
    conversation = create_conversation(user, *[(f"Question {index}", "Yes.") for index in range(10)])
    page = open_delayed_page(user, f"/c/{conversation.id}", delayed_pattern="**/chat.css")
    page.wait_for_load_state()
    expect(page.locator(".answer:last-child")).to_be_in_viewport()


def test_no_page_of_the_app_defers_a_script():
    templates = {
        path.relative_to(ROOT).as_posix(): path.read_text("utf-8") for path in ROOT.glob("templates/**/*.html")
    }
    # Swagger UI draws all of its own controls.
    assert [name for name, html in templates.items() if "<script defer" in html] == ["templates/api/docs.html"]
