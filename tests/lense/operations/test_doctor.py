import pytest

from lense.core.caller import CONSOLE
from lense.core.keys import get_key_path
from lense.operations.diagnostics import run_diagnostic_check
from lense.operations.registry import CHECKS
from tests.fakes.model import Fail
from tests.fakes.server import FakeResponse, Server
from tests.fixtures.installation import InstallationUnderTest
from tests.servers import find_free_port


@pytest.fixture
def run_check(lense):
    return lambda slug: lense.run_coroutine(run_diagnostic_check(CHECKS[slug], CONSOLE))


def test_a_fresh_install_passes_every_check(run_check):
    assert [slug for slug in CHECKS if not run_check(slug).passed] == []


@pytest.mark.parametrize(
    ("slug", "changes", "expected_text"),
    [
        ("chromium", {"web.render": True, "web.chromium": "no-such-browser"}, "web.chromium"),
        ("page_reads", {"web.proxy": f"http://127.0.0.1:{find_free_port()}"}, "web.proxy"),
    ],
)
def test_a_wrong_setting_fails_its_check_and_is_named(run_check, configure, slug, changes, expected_text):
    configure(changes)
    assert not run_check(slug).passed
    assert expected_text in run_check(slug).text


@pytest.mark.parametrize(
    ("slug", "variable", "value"),
    [
        ("proxy", "HTTPS_PROXY", f"http://me:canary@127.0.0.1:{find_free_port()}"),
        ("certificates", "SSL_CERT_FILE", "no.pem"),
    ],
)
def test_a_wrong_variable_fails_its_check_and_is_named(run_check, monkeypatch, slug, variable, value):
    monkeypatch.setenv(variable, value)
    result = run_check(slug)
    assert not result.passed
    assert variable in result.text
    assert "canary" not in result.text


def test_the_model_and_the_provider_are_really_called(run_check, model, search):
    model.respond, search.fault = lambda request: Fail(401), FakeResponse("Forbidden", 403)
    assert "key" in run_check("models").text
    assert "search.formats" in run_check("search").text
    assert [run_check(slug).passed for slug in ("models", "search")] == [False, False]


def test_a_lost_encryption_key_is_named(run_check, configure):
    configure({"web.brave_key": "0123456789abcdef"})
    get_key_path("sealing").unlink()
    assert "web.brave_key" in run_check("keys").text


def test_the_public_url_must_reach_lense(run_check, lense, settings):
    settings.PUBLIC_URL = lense.url
    assert run_check("public_address").passed
    with Server(lambda request: FakeResponse("Welcome to nginx")) as other_server:
        settings.PUBLIC_URL = other_server.url
        assert "not Lense's response" in run_check("public_address").text
    assert "Nothing answers" in run_check("public_address").text


def test_the_command_exits_non_zero_when_the_broker_is_down(installation, tmp_path):
    installation.run_command("user", "add", "admin", "--admin")
    assert "FAIL" not in installation.run_command("doctor").stdout
    installation_without_broker = InstallationUnderTest(
        tmp_path, LENSE_REDIS_URL=f"redis://127.0.0.1:{find_free_port()}"
    )
    result = installation_without_broker.run_command("doctor", check=False)
    assert result.returncode == 1
    assert "LENSE_REDIS_URL" in result.stdout
    assert "web.networks" in installation.run_command("doctor", "--address", "http://127.0.0.1:8080/").stdout


def test_the_status_page_runs_the_checks_and_explains_a_url(open_page, admin, search, web):
    search.results = [("Weather", "https://example.org/", "")]
    web.dns["wiki.example.org"] = ["10.0.0.8"]
    page = open_page(admin, "/status/")
    page.get_by_text("A task came back").wait_for()
    assert search.queries == []
    page.get_by_role("button", name="Test: Search provider").click()
    page.get_by_text("SearXNG works").wait_for()
    page.get_by_label("URL", exact=True).fill("wiki.example.org")
    page.get_by_role("button", name="Explain").click()
    assert "web.networks" in page.locator("#verdict .notice").inner_text()
    assert web.connections == []


def test_status_and_metrics_are_for_admins(create_page_client, create_api_client, lense, user, admin):
    for account, status in ((user, 403), (admin, 200)):
        assert create_page_client(account).get("/status/").status_code == status
        assert create_page_client(account).post("/status/checks/disk").status_code == status
        assert create_page_client(account).post("/status/address", data={"url": ""}).status_code == status
        assert create_api_client(account).get(f"{lense.url}/metrics").status_code == status
    assert create_page_client(admin).get("/metrics").status_code == 401
