import json
import re
import shutil
import sys

from tests.fakes.search import SearXNG
from tests.fakes.server import FakeResponse, Server
from tests.fixtures.installation import ROOT, InstallationUnderTest
from tests.websearch.pages import build_article


def configure_installation(installation, settings):
    """Save `settings` and create a user named reader, in one process."""
    lines = (
        "from lense.management.base import prepare_database; prepare_database()",
        "from django.contrib.auth.models import User; User.objects.create_user('reader')",
        "from lense.core.caller import CONSOLE; from lense.config.store import save_settings",
        f"save_settings({ {f'web.{key}': value for key, value in settings.items()} }, caller=CONSOLE)",
    )
    installation.run_command("shell", "--no-imports", "-c", "\n".join(lines))


def test_search_and_read_from_the_command_line(installation):
    with (
        SearXNG() as search,
        Server(lambda request: FakeResponse(build_article("Ferries", "The fare is 42 crowns."))) as site,
    ):
        search.results = [("Ferries", f"{site.url}/", "Fares")]
        provider = {"enabled": True, "provider": "searxng", "searxng_url": search.url}
        configure_installation(installation, provider | {"networks": site.host, "ports": site.port})

        search_output = installation.run_command("search", "ferry", "fares", "--user", "reader")
        assert (search_output.stdout, search_output.stderr) == (f"1. Ferries\n   {site.url}/\n   Fares\n", "")
        assert search.queries == ["ferry fares"]

        read_output = installation.run_command(
            "read", site.url, "ftp://example.org/", "--find", "fare", "--json", check=False
        )
        assert "42 crowns" in json.loads(read_output.stdout)["pages"][0]["text"]
        assert (read_output.returncode, len(read_output.stderr.splitlines())) == (1, 1)


def test_the_documented_provider_works_with_one_module_and_one_line(tmp_path):
    page = (ROOT / "docs/adding-a-provider.md").read_text(encoding="utf-8")
    module, line = re.findall(r"```\w+\n(.*?)```", page, re.DOTALL)
    providers = shutil.copytree(ROOT / "websearch", tmp_path / "websearch") / "providers"
    (providers / "finder.py").write_text(module, encoding="utf-8")
    registry = providers / "registry.py"
    registry.write_text(registry.read_text().replace("MODULES = (\n", f"MODULES = (\n{line}"))
    response = FakeResponse({"pages": [{"name": "Handbook", "link": "https://example.org/handbook"}]})
    with (
        Server(lambda request: response) as finder,
        InstallationUnderTest(tmp_path, (sys.executable, "-m", "lense"), PYTHONPATH=str(ROOT)) as installation,
    ):
        configure_installation(
            installation, {"enabled": True, "provider": "Finder", "finder_url": finder.url, "finder_key": "a-key"}
        )
        search_output = json.loads(installation.run_command("search", "holidays", "--json").stdout)
    assert (search_output["provider"], search_output["results"][0]["title"]) == ("finder", "Handbook")
    assert (finder.requests[0].query["q"], finder.requests[0].headers["X-Key"]) == ("holidays", "a-key")
