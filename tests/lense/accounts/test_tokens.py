import pytest
from django.core.management import call_command
from playwright.sync_api import expect

from lense.accounts.models import Token
from lense.accounts.tokens import authenticate_token
from lense.core.caller import SCOPES
from lense.core.errors import InvalidInputError


def test_a_token_is_shown_once_stored_as_a_hash_and_revocable(open_page, user):
    page = open_page(user, "/settings/tokens", permissions=["clipboard-read", "clipboard-write"])
    page.get_by_label("Name").fill("Editor")
    page.get_by_label("Choose scopes").check()
    page.get_by_role("button", name="Create token").click()
    expect(page.locator("#toasts")).to_contain_text("Choose one or more of these scopes")
    page.get_by_label("For MCP").check()
    page.get_by_role("button", name="Create token").click()
    secret = page.locator("#new-token").inner_text()
    assert authenticate_token(secret).scopes == {"web", "ask"}

    page.evaluate(
        "window.savedClipboard = navigator.clipboard; delete Navigator.prototype.clipboard"
    )  # as on plain HTTP
    page.get_by_role("button", name="Copy token").click()
    expect(page.locator("#toasts")).to_have_text("Copied")
    assert page.evaluate("savedClipboard.readText()") == secret

    page.reload()
    assert secret not in page.content() + str(Token.objects.values().get())
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Revoke Editor").click()
    expect(page.get_by_text("The token is revoked.")).to_be_visible()
    assert authenticate_token(secret) is None


def test_a_user_cannot_revoke_another_users_token(create_page_client, user, admin, api):
    path = f"/settings/tokens/{user.tokens.get().pk}/revoke"
    assert create_page_client(admin).post(path).status_code == 404
    assert create_page_client(user).post(path).status_code == 302


@pytest.mark.parametrize(
    ("options", "scopes"), [([], set(SCOPES)), (["--scopes", "Web,chat", "archive"], {"web", "chat", "archive"})]
)
def test_the_command_prints_the_token_and_nothing_else(user, capsys, options, scopes):
    call_command("token", "READER", *options)
    caller = authenticate_token(capsys.readouterr().out)
    assert (caller.user, caller.scopes) == (user, scopes)


def test_an_unknown_scope_makes_no_token(user):
    with pytest.raises(InvalidInputError, match="chat, web"):
        call_command("token", "reader", "--scopes", "web", "everything")
    assert not Token.objects.exists()


def test_the_rate_limit_covers_all_tokens_of_a_user(create_api_client, admin, configure):
    configure({"api.requests_per_minute": 2})
    assert [create_api_client(admin).get("/settings/api").status_code for _ in range(3)] == [200, 200, 429]
