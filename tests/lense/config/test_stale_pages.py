"""Settings pages that were left open, or whose requests fail."""

import pytest
from django.contrib.sessions.models import Session
from playwright.sync_api import expect

from lense.config.store import load_config
from tests.lense.config import example

pytestmark = pytest.mark.usefixtures("section")


@pytest.fixture
def page(open_page, admin, configure):
    configure({"demo.enabled": True})
    return open_page(admin, "/settings/demo")


@pytest.fixture
def switch(page):
    return page.get_by_role("switch", name="Use the service")


def test_a_stale_list_applies_only_its_added_and_removed_items(page, configure):
    configure({"demo.ports": [443, 8080]})
    page.get_by_text("Limits", exact=True).click()
    page.get_by_label("Ports").fill("80\n9000")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#result")).to_have_text("Saved.")
    assert load_config()[example.PORTS] == [9000, 8080]


def test_the_switch_shows_the_stored_state_while_the_network_is_down(page, switch):
    page.context.set_offline(True)
    switch.click()
    expect(page.locator("#result")).to_contain_text("not confirmed")
    expect(switch).to_be_checked()
    page.context.set_offline(False)
    expect(page.locator("#result")).to_contain_text("It is still on")
    page.get_by_label("Nickname").fill("draft")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#result")).to_have_text("Saved.")
    assert load_config()[example.ENABLED] is True


def test_the_switch_shows_the_stored_state_after_a_server_error(page, switch, monkeypatch):
    def fail_to_save(*args, **kwargs):
        raise RuntimeError("injected failure")

    monkeypatch.setattr("lense.views.settings_pages.save_settings", fail_to_save)
    switch.click()
    expect(page.locator("#result")).to_contain_text("It is still on")
    expect(switch).to_be_checked()


def test_the_switch_shows_the_stored_state_when_only_the_response_is_lost(page, switch):
    def drop_response(route):
        route.fetch()
        route.fulfill(status=504)

    page.route("**/settings/demo", drop_response, times=1)
    switch.click()
    expect(page.locator("#result")).to_have_text("Switched off.")
    expect(switch).not_to_be_checked()
    assert load_config()[example.ENABLED] is False


def test_the_switch_shows_the_stored_state_after_a_timeout(page, switch):
    page.route("**/settings/demo", lambda route: None, times=1)
    switch.click()
    expect(page.locator("#result")).to_have_text("Saving…")
    expect(page.locator("#result")).to_contain_text("It is still on")
    expect(switch).to_be_checked()


def test_flipping_the_switch_after_the_session_expired_leads_to_the_login_page(page, switch):
    Session.objects.all().delete()
    switch.click()
    page.wait_for_url("**/login?next=/settings/demo")
    assert load_config()[example.ENABLED] is True


def test_the_switch_is_reverted_when_the_cookies_are_gone(page, switch):
    page.context.clear_cookies()
    switch.click()
    expect(page.locator("#result")).to_contain_text("Reload the page")
    expect(switch).to_be_checked()


def test_returning_to_the_tab_refreshes_the_switch(page, switch, configure):
    configure({"demo.enabled": False})
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    expect(switch).not_to_be_checked()
    configure({"demo.enabled": True})
    page.get_by_label("Nickname").fill("draft")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#result")).to_have_text("Saved.")
    assert load_config()[example.ENABLED] is True


def test_the_switch_is_disabled_while_the_form_is_submitted(page, switch):
    routes = []
    page.route("**/settings/demo", lambda route: routes.append(route), times=1)
    page.get_by_role("button", name="Save").click()
    expect(switch).to_be_disabled()
    while not routes:
        page.wait_for_timeout(20)
    routes[0].abort()
    expect(switch).to_be_enabled()
