import pytest
from playwright.sync_api import expect


@pytest.mark.parametrize("path", ["/login", "/settings/account", "/admin/", "/nowhere", "/api/v1/settings/api"])
def test_the_content_security_policy_allows_only_self_and_no_framing(create_page_client, admin, path):
    policy = create_page_client(admin).get(path).headers["Content-Security-Policy"]
    sources = dict(rule.split(" ", 1) for rule in policy.split("; "))
    assert (sources["default-src"], sources["frame-ancestors"]) == ("'self'", "'none'")
    assert set(sources.values()) <= {"'self'", "'none'"}


def test_htmx_evaluates_nothing_and_stores_no_history(open_page, user):
    config = open_page(user, "/settings/account").evaluate("htmx.config")
    assert (config["allowEval"], config["allowScriptTags"], config["historyCacheSize"]) == (False, False, 0)


def test_the_sidebar_is_a_drawer_on_a_narrow_viewport(open_page, admin):
    page = open_page(admin, "/settings/people", viewport={"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    expect(page.get_by_role("button", name="Sign out")).to_be_hidden()
    page.get_by_role("button", name="Menu").click()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_an_unknown_host_names_the_fix(create_anonymous_client):
    response = create_anonymous_client().get("/login", headers={"Host": "lense.example.org"})
    assert response.status_code == 400
    assert "set LENSE_URL" in response.text


def test_a_csrf_failure_names_the_fix(create_anonymous_client, user):
    response = create_anonymous_client(headers={"Origin": "https://lense.example.org"}).sign_in("reader")
    assert response.status_code == 403
    assert "set LENSE_URL" in response.text


def test_an_error_is_a_page_or_plain_text_for_htmx(create_page_client, user):
    client = create_page_client(user)
    assert "<h1>Not allowed</h1>" in client.get("/settings/people").text
    assert client.get("/settings/people", headers={"HX-Request": "true"}).text == "Only an admin can do this."
    assert "<h1>Not found</h1>" in client.get("/nowhere").text


def test_an_internal_error_page_hides_the_exception(create_page_client, user, monkeypatch):
    monkeypatch.setattr("lense.accounts.users.get_role", lambda user: {}["canary"])
    response = create_page_client(user).get("/settings/account")
    assert (response.status_code, "canary" in response.text) == (500, False)
    assert "<h1>Something went wrong</h1>" in response.text


def test_htmx_reloads_a_page_whose_session_has_ended(create_anonymous_client):
    response = create_anonymous_client().get("/settings/tokens", headers={"HX-Request": "true"}, follow_redirects=True)
    assert response.headers["HX-Refresh"] == "true"
