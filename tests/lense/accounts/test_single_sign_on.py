"""Against django-oauth-toolkit, a real OpenID Connect provider, on loopback."""

from urllib.parse import parse_qs, urlsplit

import httpx
import pytest
from django.contrib.auth.models import User

from lense.accounts import users
from lense.accounts.models import Identity
from lense.core.caller import CONSOLE
from tests.fakes.identity_provider import IdentityProvider
from tests.servers import find_free_port


@pytest.fixture(scope="module")
def provider():
    with IdentityProvider() as server, httpx.Client(base_url=server.url, timeout=60) as client:
        yield client


@pytest.fixture(autouse=True)
def register_client(provider, lense, configure, admin):
    client = provider.post("/clients", data={"redirect_uri": f"{lense.url}/oidc/callback", "secret": "the-secret"})
    configure(
        {
            "oidc.issuer": str(provider.base_url.join("/o/")),
            "oidc.client_id": client.text,
            "oidc.client_secret": "the-secret",
            "oidc.allowed_groups": "All staff",
        }
    )


@pytest.fixture
def authorize(provider):
    """A function that logs in at the provider and returns the callback URL."""

    def get_callback_url(url, subject="s1", **claims):
        default_claims = {"sub": subject, "preferred_username": "newcomer", "groups": ["All staff"]}
        provider.post("/sign-in", json=default_claims | claims).raise_for_status()
        return provider.get(url).headers["Location"]

    return get_callback_url


@pytest.fixture
def log_in_with_sso(create_anonymous_client, authorize):
    def log_in(subject="s1", **claims):
        browser = create_anonymous_client()
        response = browser.get(authorize(browser.get("/oidc/start").headers["Location"], subject, **claims))
        assert browser.is_signed_in == (response.status_code == 302)
        return response

    return log_in


def get_identity_owner(subject="s1"):
    return Identity.objects.get(subject=subject).owner


def test_an_allowed_user_gets_an_account_and_is_redirected_to_the_next_url(create_anonymous_client, authorize):
    browser = create_anonymous_client()
    assert "/oidc/start?next=/settings/tokens" in browser.get("/settings/tokens", follow_redirects=True).text
    url = browser.get("/oidc/start?next=/settings/tokens").headers["Location"]
    assert parse_qs(urlsplit(url).query).keys() >= {"state", "nonce", "code_challenge"}
    assert browser.get(authorize(url), follow_redirects=True).url.path == "/settings/tokens"
    assert (
        get_identity_owner().username,
        get_identity_owner().has_usable_password(),
        get_identity_owner().is_staff,
    ) == ("newcomer", False, False)


@pytest.mark.parametrize(
    ("claims", "status"),
    [
        ({"email": "one@Example.org", "email_verified": True}, 302),
        ({"email": "guest@example.net", "email_verified": True}, 302),
        ({"email": "one@example.org", "email_verified": False}, 403),
        ({"email": "one@notexample.org", "email_verified": True}, 403),
        ({"email": "other@example.net", "email_verified": True}, 403),
        ({"groups": ["ALL STAFF"]}, 403),
    ],
)
def test_login_requires_an_allowlist_match(log_in_with_sso, configure, claims, status):
    configure({"oidc.allowed_emails": "example.org, Guest@example.net"})
    assert log_in_with_sso(**{"groups": [], **claims}).status_code == status
    assert User.objects.filter(username="newcomer").exists() == (status == 302)


def test_a_name_or_email_never_matches_an_existing_account(log_in_with_sso, admin):
    User.objects.update(email="admin@example.org")
    log_in_with_sso(preferred_username="Admin", email="admin@example.org", email_verified=True)
    log_in_with_sso(preferred_username="renamed")
    assert (get_identity_owner().username, get_identity_owner().is_superuser, User.objects.count()) == (
        "Admin-2",
        False,
        2,
    )


def test_the_same_subject_at_another_issuer_is_another_user(log_in_with_sso, admin):
    admin.identities.create(issuer="https://old.example.org", subject="s1", managed=False)
    log_in_with_sso()
    assert User.objects.get(last_login__isnull=False).username == "newcomer"


def test_roles_and_mapped_groups_follow_the_provider(log_in_with_sso, configure):
    configure({"oidc.admin_groups": "IT", "oidc.auditor_groups": "Audit", "oidc.group_map": "g-17=Research\nLegal"})
    log_in_with_sso(groups=["IT", "g-17", "Unmapped"])
    assert (users.get_role(get_identity_owner()), users.get_group_names(get_identity_owner())) == (
        "admin",
        ["Research"],
    )
    users.update_user(get_identity_owner(), role="admin", groups=["Research", "Given here"], caller=CONSOLE)
    log_in_with_sso(groups=["Audit", "Legal"])
    assert (users.get_role(get_identity_owner()), users.get_group_names(get_identity_owner())) == (
        "auditor",
        ["Given here", "Legal"],
    )
    assert log_in_with_sso(groups=["Legal"]).status_code == 403


def test_an_owner_whom_the_provider_removes_from_a_group_stays_a_visible_reader(log_in_with_sso, configure, user, api):
    configure({"oidc.allowed_groups": "Staff", "oidc.group_map": "Legal"})
    log_in_with_sso(groups=["Staff", "Legal"])
    user.groups.set(get_identity_owner().groups.all())
    get_identity_owner().namespaces.create(name="Team", group=user.groups.get())
    log_in_with_sso(groups=["Staff"])
    [namespace] = api.get("/namespaces").json()["items"]
    assert (namespace["readers"], namespace["owner_in_group"]) == (["newcomer", "reader"], False)


def test_a_deactivated_user_cannot_log_in(log_in_with_sso):
    log_in_with_sso()
    users.set_user_active(get_identity_owner(), False, caller=CONSOLE)
    assert "deactivated" in log_in_with_sso().text


def test_a_callback_is_valid_once_and_only_in_the_initiating_session(create_anonymous_client, authorize):
    browser, other_browser = create_anonymous_client(), create_anonymous_client()
    callback_url = authorize(browser.get("/oidc/start").headers["Location"])
    other_browser.get("/oidc/start")
    assert [client.get(callback_url).status_code for client in (other_browser, browser, browser)] == [403, 302, 403]


def test_a_token_made_for_another_sign_in_is_refused(create_anonymous_client, authorize):
    browser = create_anonymous_client()
    url = browser.get("/oidc/start").headers["Location"]
    assert "did not pass" in browser.get(authorize(url.replace("nonce=", "nonce=x"))).text
    assert not browser.is_signed_in


def test_linking_an_existing_account_keeps_its_role(create_page_client, admin, authorize, log_in_with_sso, configure):
    configure({"oidc.admin_groups": "IT"})
    client = create_page_client(admin)
    client.get(authorize(client.post("/oidc/link").headers["HX-Redirect"], groups=[]))
    assert log_in_with_sso(groups=[]).status_code == 302
    assert (get_identity_owner(), get_identity_owner().is_superuser) == (admin, True)
    client.post("/oidc/unlink")
    assert log_in_with_sso(groups=[]).status_code == 403


def test_an_sso_only_user_cannot_link_or_unlink_identities(log_in_with_sso, create_page_client):
    log_in_with_sso()
    client = create_page_client(get_identity_owner())
    assert [client.post(path).status_code for path in ("/oidc/link", "/oidc/unlink")] == [403, 403]


def test_a_wrong_secret_names_its_fix(log_in_with_sso, configure):
    configure({"oidc.client_secret": "not-the-secret"})
    assert "client ID and secret" in log_in_with_sso().text


def test_the_probe_reports_whether_the_provider_is_reachable(create_page_client, admin):
    client = create_page_client(admin)
    assert "The provider answered" in client.post("/settings/access", data={"action": "test-0"}).text
    unreachable_fields = {"action": "test-0", "oidc.issuer": f"http://127.0.0.1:{find_free_port()}"}
    assert "No OpenID Connect provider answered" in client.post("/settings/access", data=unreachable_fields).text


def test_a_missing_extra_explains_itself(create_anonymous_client, create_page_client, admin, monkeypatch):
    monkeypatch.setattr("lense.accounts.options.find_spec", lambda name: None)
    assert "install lense[oidc]" in create_anonymous_client().get("/oidc/start").text
    assert "install lense[oidc]" in create_page_client(admin).get("/settings/access").text
