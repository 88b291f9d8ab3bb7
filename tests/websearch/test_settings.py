import os
import subprocess
import sys

import pytest

from lense.config.registry import find_setting
from lense.config.store import load_config
from lense.core.errors import InvalidInputError
from tests.fakes.server import FakeResponse, Server
from tests.fixtures.installation import ROOT
from tests.websearch.pages import build_article
from websearch import options
from websearch.providers.options import FALLBACKS
from websearch.settings_section import SECTION


def get_visible_keys():
    config = load_config()
    return [setting.key for setting in SECTION.settings if setting.is_visible(config) and not setting.group]


def test_fields_appear_only_when_they_are_needed(configure):
    assert get_visible_keys() == ["web.enabled"]
    configure({"web.enabled": True})
    assert get_visible_keys() == ["web.enabled", "web.search", "web.read", "web.provider", "web.fallbacks"]
    configure({"web.provider": "Brave", "web.fallbacks": ["searxng"]})
    assert get_visible_keys()[4:6] == ["web.searxng_url", "web.brave_key"]


def test_chat_may_change_no_key_url_list_group_or_network_exception():
    editable_keys = {setting.key.removeprefix("web.") for setting in SECTION.settings if setting.is_editable_by_tool}
    assert editable_keys == {"enabled", "search", "read", "provider", "fallbacks", "render", "vision"} | {
        "read_chars",
        "evidence_chars",
    }


@pytest.mark.parametrize(
    ("setting", "text", "expected"),
    [
        (
            options.ALLOW_DOMAINS,
            "https://Example.org/, *.example.org\r\nBücher.de",
            ["example.org", "xn--bcher-kva.de"],
        ),
        (options.NETWORKS, "10.1.2.3; 192.168.1.7/24", ["10.1.2.3/32", "192.168.1.0/24"]),
        (options.PORTS, "80, 443 8080", [80, 443, 8080]),
        (options.PROXY, " Proxy.example.org:3128/", "http://proxy.example.org:3128"),
        (options.LANGUAGE, "en_US", "en"),
        (options.GROUPS, "Press office\nLegal", ["Press office", "Legal"]),
    ],
)
def test_values_are_taken_as_users_type_them(setting, text, expected):
    assert setting.parse_value(text) == expected


@pytest.mark.parametrize(
    ("setting", "text"),
    [
        (options.READ_CHARS, 60_001),
        (FALLBACKS, "bing"),
        (options.NETWORKS, "intranet"),
        (options.PORTS, "0"),
        (options.BLOCK_DOMAINS, "exa$mple.org"),
        (options.PROXY, "socks5://proxy.example.org"),
        (options.PROXY, "http://me:swordfish@proxy.example.org"),
        (options.LANGUAGE, "English"),
        (options.REGION, "Britain"),
    ],
)
def test_a_bad_value_is_rejected_by_the_settings_name(setting, text):
    with pytest.raises(InvalidInputError, match=setting.key) as error:
        setting.parse_value(text)
    assert "swordfish" not in str(error.value)


def test_provider_keys_cannot_be_read_back(provider, admin, create_api_client, create_page_client):
    key = provider("brave").key
    page, api_response = create_page_client(admin).get("/settings/web"), create_api_client(admin).get("/settings/web")
    assert "Brave API key" in page.text
    assert api_response.json()["provider"] == "brave"
    assert key not in page.text + api_response.text + str(load_config().stored_values)


def test_the_environments_proxy_is_offered_without_its_password(lense, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "http://me:swordfish@proxy.example.org:3128")
    assert "names http://proxy.example.org:3128." in options.PROXY.get_notice(load_config())


def test_page_reads_use_the_proxy_and_its_encrypted_login(lense, search, configure, load_gateway, web):
    url = web.add_page("http://example.org/", "Only the proxy is asked.")
    with Server(
        lambda request: FakeResponse(build_article("By proxy"), 403 if request.method == "CONNECT" else 200)
    ) as proxy:
        configure({"web.proxy": web.expose_server(proxy).url, "web.proxy_login": "me:p@ss/word"})
        assert lense.run_coroutine(load_gateway().fetch_page(url)).title == "By proxy"
    assert proxy.requests[-1].headers["Proxy-Authorization"] == "Basic bWU6cEBzcy93b3Jk"
    assert configure({"web.proxy": "http://other.example.org"})[options.PROXY_LOGIN] == ""


def test_a_missing_chromium_is_explained(configure):
    assert "web.chromium" in find_setting("web.render").get_notice(configure({"web.chromium": "/no/such/chromium"}))


def test_declaring_the_settings_loads_no_heavy_library():
    code = "import sys, django; django.setup(); print(*sys.modules)"
    environment = {**os.environ, "DJANGO_SETTINGS_MODULE": "lense.settings"}
    module_names = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, env=environment, text=True).split()
    assert "websearch.providers.duckduckgo" in module_names
    assert not {"httpx", "ddgs", "celery", "pydantic", "lxml"}.intersection(module_names)
