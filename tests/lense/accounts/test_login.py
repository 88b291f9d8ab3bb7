import pytest

from lense.accounts.passwords import MAX_ATTEMPTS_PER_CLIENT_AND_USERNAME, MAX_ATTEMPTS_PER_USERNAME
from tests.fixtures.lense import PASSWORD


@pytest.mark.parametrize(("name", "entered_name"), [("reader", " READER "), ("Éditeur", "e\u0301diteur")])
def test_usernames_are_case_insensitive(create_anonymous_client, create_user, name, entered_name):
    create_user(name)
    client = create_anonymous_client()
    client.sign_in(entered_name)
    assert client.is_signed_in


@pytest.mark.parametrize(("name", "password"), [("reader", "wrong"), ("nobody", PASSWORD), ("rea\0der", PASSWORD)])
def test_a_wrong_name_and_a_wrong_password_get_the_same_error(create_anonymous_client, user, name, password):
    client = create_anonymous_client()
    assert "That name and password do not match." in client.sign_in(name, password).text
    assert not client.is_signed_in


@pytest.mark.parametrize(
    ("next_url", "expected_location"),
    [("/settings/tokens", "/settings/tokens"), ("//example.org/", "/"), ("https://example.org/", "/"), ("login", "/")],
)
def test_login_redirects_only_to_local_paths(create_anonymous_client, user, next_url, expected_location):
    assert (
        create_anonymous_client().sign_in("reader", path=f"/login?next={next_url}").headers["Location"]
        == expected_location
    )


def test_guessing_is_throttled_even_for_the_right_password(create_anonymous_client, user, admin):
    client = create_anonymous_client()
    statuses = {client.sign_in("Reader", "wrong").status_code for _ in range(MAX_ATTEMPTS_PER_CLIENT_AND_USERNAME)}
    assert statuses == {200}
    response = client.sign_in("reader")
    assert (response.status_code, client.is_signed_in) == (429, False)
    assert "Wait 5 minutes" in response.text
    assert client.sign_in("admin").status_code == 302


def test_signing_in_often_is_not_throttled(create_anonymous_client, user):
    assert {
        create_anonymous_client().sign_in("reader").status_code for _ in range(MAX_ATTEMPTS_PER_CLIENT_AND_USERNAME + 1)
    } == {302}


def test_failed_logins_from_other_clients_do_not_lock_out_a_known_device(
    create_anonymous_client, user, settings, lense
):
    settings.PUBLIC_URL = lense.url

    def create_proxied_client(client_index):
        return create_anonymous_client(headers={"X-Forwarded-For": f"192.0.2.{client_index}"})

    def exhaust_attempts(client_index):
        client = create_proxied_client(client_index)
        responses = [client.sign_in("reader", "wrong") for _ in range(MAX_ATTEMPTS_PER_CLIENT_AND_USERNAME + 1)]
        return responses[-1].status_code

    assert exhaust_attempts(0) == 429
    owner_client = create_proxied_client(100)
    assert owner_client.sign_in("reader").status_code == 302
    owner_client.post_form("/logout")
    for client_index in range(MAX_ATTEMPTS_PER_USERNAME // MAX_ATTEMPTS_PER_CLIENT_AND_USERNAME):
        exhaust_attempts(client_index)
    assert create_proxied_client(101).sign_in("reader").status_code == 429
    assert owner_client.sign_in("reader").status_code == 302


def test_the_django_admin_has_no_separate_login(create_anonymous_client, admin, user, create_page_client):
    client = create_anonymous_client()
    assert client.sign_in("admin", path="/admin/login/").headers["Location"] == "/login?next=/admin/"
    assert not client.is_signed_in
    assert create_page_client(user).get("/admin/", follow_redirects=True).status_code == 403
    assert [create_page_client(admin).get(path).status_code for path in ("/admin/", "/admin/auth/user/")] == [200, 404]


def test_signing_out_takes_a_post(create_page_client, user):
    client = create_page_client(user)
    assert client.get("/logout").status_code == 405
    assert client.get("/settings/account").status_code == 200
    assert client.post("/logout").headers["Location"] == "/login"
    assert client.get("/settings/account").status_code == 302


def test_changing_a_password_needs_the_old_one_and_signs_other_browsers_out(create_anonymous_client, user):
    client, other_client = create_anonymous_client(), create_anonymous_client()
    client.sign_in("reader")
    other_client.sign_in("reader")
    assert (
        "not your current" in client.post_form("/settings/account", current="wrong", password="a newer password").text
    )
    assert "too short" in client.post_form("/settings/account", current=PASSWORD, password="new").text
    assert other_client.is_signed_in
    client.post_form("/settings/account", current=PASSWORD, password="a newer password")
    assert (client.is_signed_in, other_client.is_signed_in) == (True, False)
    assert other_client.sign_in("reader", "a newer password").status_code == 302
