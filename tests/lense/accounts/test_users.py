import io
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.contrib.auth.models import User
from django.core.management import call_command

from lense.accounts import users
from lense.accounts.setup import get_setup_path
from lense.core.errors import ConflictError
from tests.fixtures.lense import PASSWORD


@pytest.fixture
def post_user_action(create_page_client, admin):
    client = create_page_client(admin)
    return lambda user, **fields: client.post(f"/settings/people/{user.pk}", data=fields, follow_redirects=True)


def test_an_admin_adds_a_user_who_can_then_sign_in(create_page_client, admin, create_anonymous_client):
    client = create_page_client(admin)
    client.post("/settings/people", data={"username": " Checker ", "password": PASSWORD, "role": "auditor"})
    new_user = User.objects.get(username="Checker")
    assert (users.get_role(new_user), new_user.is_staff, new_user.is_superuser) == ("auditor", True, False)
    assert create_anonymous_client().sign_in("checker").status_code == 302


@pytest.mark.parametrize(
    ("invalid_fields", "reason"),
    [
        ({"username": "ADMIN"}, "already a user"),
        ({"username": "two words"}, "no spaces"),
        ({"username": "x" * 151}, "1 to 150"),
        ({"password": "short"}, "too short"),
        ({"role": "owner"}, "A role is one of"),
    ],
)
def test_an_invalid_field_is_reported_and_adds_no_user(create_page_client, admin, invalid_fields, reason):
    response = create_page_client(admin).post(
        "/settings/people", data={"username": "new", "password": PASSWORD} | invalid_fields
    )
    assert reason in response.text
    assert User.objects.get() == admin


def test_only_admins_manage_users(create_page_client, post_user_action, user):
    post_user_action(user, action="save", role="auditor")
    client = create_page_client(user)
    assert client.get("/settings/people").status_code == 403
    assert client.post(f"/settings/people/{user.pk}", data={"action": "save", "role": "admin"}).status_code == 403
    assert users.get_role(User.objects.get(pk=user.pk)) == "auditor"


def test_groups_are_matched_in_any_case_and_grant_no_role(post_user_action, user):
    post_user_action(user, action="save", role="member", groups="Research, Night shift")
    post_user_action(user, action="save", role="member", groups=" research ;auditors,, Legal")
    assert (users.get_group_names(user), users.get_role(user)) == (["Legal", "Research"], "member")


def test_deactivating_ends_sessions_and_tokens_until_it_is_undone(post_user_action, user, create_anonymous_client, api):
    client = create_anonymous_client()
    client.sign_in("reader")
    post_user_action(user, action="deactivate")
    assert (client.is_signed_in, client.sign_in("reader").status_code) == (False, 200)
    assert api.get("/settings/api").status_code == 401
    post_user_action(user, action="activate")
    assert client.sign_in("reader").status_code == 302


def test_resetting_a_password_signs_the_user_out(post_user_action, user, create_anonymous_client):
    client = create_anonymous_client()
    client.sign_in("reader")
    post_user_action(user, action="password", password="a newer password")
    assert not client.is_signed_in
    assert client.sign_in("reader", "a newer password").status_code == 302


@pytest.mark.parametrize(
    "change", [{"action": "delete"}, {"action": "deactivate"}, {"action": "save", "role": "member"}]
)
def test_the_last_admin_cannot_be_removed(post_user_action, admin, create_user, change):
    assert "admin is the only admin" in post_user_action(admin, **change).text
    second_admin = create_user("second", admin=True)
    assert post_user_action(admin, **change).status_code == 200
    assert users.is_last_admin(second_admin)


def test_two_admins_demoting_each_other_leave_one(create_page_client, admin, create_user):
    second_admin = create_user("second", admin=True)
    fields = {"action": "save", "role": "member"}
    with ThreadPoolExecutor(2) as pool:
        for client, other_admin in (
            (create_page_client(admin), second_admin),
            (create_page_client(second_admin), admin),
        ):
            pool.submit(client.post, f"/settings/people/{other_admin.pk}", data=fields)
    assert User.objects.filter(is_superuser=True).count() == 1


def test_users_can_be_managed_from_the_command_line(create_anonymous_client, monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", io.StringIO(f"{PASSWORD}\r\n a newer password\n"))
    call_command("user", "add", "admin", "--admin", "--password-stdin")
    call_command("user", "add", "robot")
    assert (get_setup_path(), create_anonymous_client().sign_in("admin").status_code) == ("", 302)
    assert create_anonymous_client().sign_in("robot", "").status_code == 200
    call_command("user", "password", "ROBOT", "--password-stdin")
    assert create_anonymous_client().sign_in("robot", " a newer password").status_code == 302
    call_command("user", "remove", "robot")
    with pytest.raises(ConflictError):
        call_command("user", "remove", "admin")
    capsys.readouterr()
    call_command("user", "list")
    assert capsys.readouterr().out == "admin\tadmin\n"
