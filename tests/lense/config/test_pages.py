import pytest
from playwright.sync_api import expect

from lense.config.models import StoredSetting
from lense.config.registry import SECTIONS
from lense.config.store import load_config
from tests.fakes.server import FakeResponse, Server
from tests.lense.config import example
from tests.lense.config.example import CANARY, REMOTE

pytestmark = pytest.mark.usefixtures("section")


def submit_form(page, button="Save", expected_result="Saved."):
    page.get_by_role("button", name=button, exact=True).click()
    expect(page.locator("#result")).to_contain_text(expected_result)


def test_the_primary_toggle_is_saved_immediately(open_page, admin):
    page = open_page(admin, "/settings/demo")
    page.get_by_label("Nickname").fill("draft")
    page.get_by_role("switch", name="Use the service").check()
    expect(page.locator("#result")).to_have_text("Switched on.")
    assert load_config().stored_values == {"demo.enabled": True}
    page.get_by_role("switch", name="Use the service").uncheck()
    expect(page.locator("#result")).to_have_text("Switched off.")
    assert load_config()[example.ENABLED] is False
    expect(page.get_by_label("Nickname")).to_have_value("draft")


def test_fields_follow_the_choices_and_an_error_loses_nothing(open_page, admin):
    page = open_page(admin, "/settings/demo")
    expect(page.get_by_label("URL", exact=True)).to_be_hidden()
    expect(page.get_by_role("button", name="Test the service")).to_be_hidden()
    page.get_by_label("Nickname").fill("rather a long name")
    expect(page.get_by_text("Long name.")).to_be_visible()
    page.get_by_label("Provider").select_option("Remote")
    page.get_by_label("URL", exact=True).fill("http://127.0.0.1:9/")
    page.get_by_label("Key", exact=True).fill(CANARY)
    page.get_by_role("switch", name="Retry").uncheck()
    page.get_by_text("Limits", exact=True).click()
    page.get_by_label("Count").fill("lots")
    page.get_by_text("Limits", exact=True).click()

    submit_form(page, expected_result="Nothing was saved")
    expect(page.get_by_label("Count")).to_be_focused()
    expect(page.get_by_label("Count")).to_have_accessible_description("This must be a whole number from 1 to 5,000.")
    assert load_config().stored_values == {}

    page.get_by_label("Count").fill("1,000")
    submit_form(page)
    config = load_config()
    assert (config[example.KEY], config[example.COUNT], config[example.RETRY]) == (CANARY, 1000, False)
    expect(page.get_by_label("Key", exact=True)).to_have_value("")
    assert CANARY not in page.content()


def test_a_page_left_open_keeps_what_it_did_not_change(open_page, admin, configure):
    page = open_page(admin, "/settings/demo")
    configure({"demo.enabled": True, "demo.retry": False, "demo.ports": [8080], "demo.price": 2})
    page.get_by_label("Nickname").fill("a long nickname")
    expect(page.get_by_text("Long name.")).to_be_visible()
    submit_form(page)
    assert load_config().stored_values == {
        "demo.enabled": True,
        "demo.retry": False,
        "demo.ports": [8080],
        "demo.price": 2,
        "demo.name": "a long nickname",
    }


def test_a_probe_after_changing_the_url_never_sends_the_old_key(open_page, admin, configure):
    def check_key(request):
        return FakeResponse(status=200 if request.headers["X-Key"] else 401)

    with Server(check_key) as old_server, Server(check_key) as new_server:
        configure(REMOTE | {"demo.url": old_server.url})
        page = open_page(admin, "/settings/demo")
        submit_form(page, "Test the service", "The service answered.")
        page.get_by_label("URL", exact=True).fill(new_server.url)
        expect(page.get_by_text("Enter it again")).to_be_visible()
        submit_form(page, "Test the service", "The service refused the key. Enter another.")
    assert [request.headers["X-Key"] for request in old_server.requests + new_server.requests] == [CANARY, ""]


def test_a_key_is_not_saved_for_a_url_that_its_page_never_showed(create_page_client, admin, configure):
    configure(REMOTE | {"demo.key": ""})
    client, secret_field = create_page_client(admin), {"demo.key": CANARY}
    stale_response = client.post(
        "/settings/demo", data=secret_field | dict.fromkeys(["demo.url", "was:demo.url"], "http://127.0.0.1:8")
    )
    assert "someone changed where it is sent" in stale_response.text
    assert load_config()[example.KEY] == ""
    client.post("/settings/demo", data=secret_field | dict.fromkeys(["demo.url", "was:demo.url"], REMOTE["demo.url"]))
    assert load_config()[example.KEY] == CANARY


def test_a_secret_is_in_no_page_or_row_and_stays_until_removed(create_page_client, admin, configure):
    configure(REMOTE)
    client = create_page_client(admin)
    pages = [
        client.get("/settings/demo"),
        client.post("/settings/demo", data={"demo.key": CANARY, "demo.count": "0"}),
        client.post("/settings/demo", data={"demo.key": CANARY, "action": "preview"}, headers={"HX-Request": "true"}),
        client.post("/settings/demo", data={"demo.key": "", "demo.name": "x"}),
    ]
    assert [page.status_code for page in pages] == [200, 422, 200, 200]
    assert CANARY not in "".join(page.text for page in pages) + str(list(StoredSetting.objects.values()))
    assert load_config()[example.KEY] == CANARY
    client.post("/settings/demo", data={"remove:demo.key": "on"})
    assert load_config().get_secret_state(example.KEY) == "empty"


def test_input_in_a_hidden_field_is_discarded(create_page_client, admin):
    create_page_client(admin).post(
        "/settings/demo", data={"demo.url": "nonsense", "demo.key": CANARY, "demo.name": "x"}
    )
    assert load_config().stored_values == {"demo.name": "x"}


def test_every_section_is_for_admins_only(create_page_client, admin, user):
    for account, status in ((admin, 200), (user, 403)):
        client = create_page_client(account)
        assert {client.get(f"/settings/{slug}").status_code for slug in SECTIONS} == {status}
        assert client.post("/settings/demo", data={"demo.name": account.username}).status_code == status
        assert ("/settings/demo" in client.get("/settings/account").text) == account.is_superuser
    assert load_config()[example.NAME] == "admin"


def test_a_setting_on_two_pages_is_one_value_under_one_name(open_page, admin, configure):
    configure({"web.enabled": True})
    page = open_page(admin, "/settings/limits")
    page.get_by_label("Searches a day").fill("7")
    submit_form(page)
    page.goto("/settings/web")
    expect(page.get_by_label("Searches a day")).to_have_value("7")
