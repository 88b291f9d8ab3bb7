"""Stale pages and simultaneous requests."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.contrib.auth.models import User

from activity.models import Entry
from lense.accounts import users
from lense.accounts.tokens import create_token
from lense.core.caller import CONSOLE
from lense.core.errors import NotFoundError


def get_role_and_groups(user):
    stored_user = User.objects.get(pk=user.pk)
    return users.get_role(stored_user), users.get_group_names(stored_user)


def post_concurrently(session, path, **fields):
    with ThreadPoolExecutor(6) as pool:
        return {response.status_code for response in pool.map(lambda _: session.post(path, data=fields), range(6))}


def test_a_stale_user_page_applies_only_its_edits(open_page, admin, user):
    users.update_user(user, role="admin", groups=["Board", "Legal", "Sales"], caller=CONSOLE)
    page = open_page(admin, f"/settings/people/{user.pk}")
    users.update_user(user, role="member", groups=["Legal", "Sales", "Support"], caller=CONSOLE)
    page.get_by_label("Groups").fill("x" * 151)
    page.get_by_role("button", name="Save").click()
    page.get_by_text("at most 150 characters").wait_for()
    page.get_by_label("Groups").fill("board, Legal, Research")
    page.get_by_role("button", name="Save").click()
    page.get_by_text("are saved").wait_for()
    assert get_role_and_groups(user) == ("member", ["Legal", "Research", "Support"])


def test_changing_the_role_keeps_a_group_whose_name_has_a_comma(open_page, admin, user):
    users.update_user(user, role="member", groups=["Sales, North"], caller=CONSOLE)
    page = open_page(admin, f"/settings/people/{user.pk}")
    page.get_by_role("radio", name="Auditor").check()
    page.get_by_role("button", name="Save").click()
    page.get_by_text("are saved").wait_for()
    assert get_role_and_groups(user) == ("auditor", ["Sales, North"])


@pytest.mark.parametrize(("action", "outcome"), [("delete", "person_removed"), ("deactivate", "person_deactivated")])
def test_concurrent_changes_to_a_user_are_recorded_once(create_page_client, admin, user, action, outcome):
    statuses = post_concurrently(create_page_client(admin), f"/settings/people/{user.pk}", action=action)
    assert statuses <= {302, 404}
    assert Entry.objects.filter(outcome=outcome).count() == 1


def test_concurrent_token_revocations_are_recorded_once(create_page_client, user):
    create_token(user, name="laptop")
    assert post_concurrently(create_page_client(user), f"/settings/tokens/{user.tokens.get().pk}/revoke") == {302, 404}
    assert Entry.objects.filter(outcome="token_revoked").count() == 1


def test_concurrent_unlinking_is_recorded_once(create_page_client, user):
    user.identities.create(issuer="https://id.example.org", subject="s1", managed=False)
    assert post_concurrently(create_page_client(user), "/oidc/unlink") == {302}
    assert Entry.objects.filter(outcome="identity_unlinked").count() == 1


@pytest.mark.parametrize(
    "change",
    [
        lambda user: users.delete_user(user, caller=CONSOLE),
        lambda user: users.set_user_active(user, False, caller=CONSOLE),
        lambda user: users.set_password(user, "a newer password", caller=CONSOLE),
        lambda user: users.update_user(user, role="auditor", groups=[], caller=CONSOLE),
    ],
)
def test_changing_a_user_who_was_just_deleted_is_refused(user, change):
    User.objects.filter(pk=user.pk).delete()
    with pytest.raises(NotFoundError, match="has been deleted"):
        change(user)
