import re
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from django.contrib.auth.models import User
from playwright.sync_api import expect

from lense.accounts.setup import get_setup_path
from lense.config.store import load_config
from lense.llm import model_registry
from tests.fixtures.installation import InstallationUnderTest
from tests.fixtures.lense import PASSWORD
from tests.servers import find_free_port


def test_setup_makes_the_admin_connects_a_model_and_switches_on_the_web(open_page):
    page = open_page(None, get_setup_path())
    page.get_by_label("Name", exact=True).fill("admin")
    page.get_by_label("Password").fill("password")
    page.get_by_role("switch", name="Let the assistant search the web").check()
    page.locator("#ai-provider").select_option("openai-compatible")
    page.locator("#ai-base_url").fill("http://127.0.0.1:9/v1")
    page.locator("#ai-model").fill("small")
    page.locator("#ai-api_key").fill("a-key")
    page.get_by_role("button", name="Start using Lense").click()
    expect(page.get_by_label("Password")).to_have_accessible_description(
        "At least 8 characters. This password is too common."
    )
    assert not User.objects.exists()

    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Start using Lense").click()
    page.wait_for_url("/")
    assert page.goto("/settings/people").url.endswith("/settings/people")
    assert load_config().stored_values["web.enabled"] is True
    models = model_registry.get_configured_models(load_config())
    assert [(model.name, model.api_key) for model in models] == [("small", "a-key")]


@pytest.mark.parametrize("path", ["/setup", "/setup/", "/setup/0123abcd", "/setup/é"])
def test_setup_without_the_token_fails(create_anonymous_client, path):
    assert create_anonymous_client().sign_in("admin", path=path).status_code == 404
    assert not User.objects.exists()
    assert create_anonymous_client().sign_in("admin", path=get_setup_path()).status_code == 302


def test_racing_setups_create_one_admin(create_anonymous_client):
    path, clients = get_setup_path(), {f"admin{index}": create_anonymous_client() for index in range(6)}
    with ThreadPoolExecutor(len(clients)) as pool:
        statuses = list(pool.map(lambda name: clients[name].sign_in(name, path=path).status_code, clients))
    assert sorted(statuses) == [302, 404, 404, 404, 404, 404]
    assert User.objects.get().is_superuser


def test_the_setup_link_stays_invalid_after_the_admin_is_deleted(create_anonymous_client):
    path = get_setup_path()
    create_anonymous_client().sign_in("admin", path=path)
    User.objects.get().delete()
    assert get_setup_path() == ""
    assert "works only once" in create_anonymous_client().sign_in("another", path=path).text
    assert not User.objects.exists()


def test_a_new_install_under_a_sub_path_has_safe_defaults_and_a_working_link(tmp_path):
    port = find_free_port()
    with (
        InstallationUnderTest(tmp_path, LENSE_URL=f"http://127.0.0.1:{port}/lense") as installation,
        httpx.Client(timeout=60) as client,
    ):
        setup_url = re.search(r"http\S+/setup/\w+", installation.start_server(port).log.read_text())[0]
        assert "URLconf" not in client.get(f"http://127.0.0.1:{port}/lense/nowhere").text  # Django's debug page
        client.get(setup_url)
        fields = {"username": "admin", "password": PASSWORD, "csrfmiddlewaretoken": client.cookies["lense_csrf"]}
        assert client.post(setup_url, data=fields).headers["Location"] == "/lense/"
        page = client.get(f"http://127.0.0.1:{port}/lense/settings", follow_redirects=True)
        paths = re.findall(r'(?:href|src|action|hx-post)="(/[^"]*)', page.text)
        assert {path[:7] for path in paths} == {"/lense/"}
        assert "/setup/" not in installation.start_server().log.read_text()
        assert installation.run_command("config", "get", "web.enabled").stdout == "false\n"
