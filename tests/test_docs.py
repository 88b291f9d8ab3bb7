"""The docs name every tool, ledger action and command, and have no broken references."""

import re
from pathlib import Path

import pytest
import yaml
from django.core.management import get_commands

from activity.actions import LedgerAction
from lense.cli import PROJECT_APPS

ROOT = Path(__file__).parent.parent
PAGES = {path: path.read_text(encoding="utf-8") for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
WEB_FIXTURE_ATTRIBUTES = ["web.lookups", "web.connections", "web.requests"]  # not setting keys
MANUAL = "\n".join(PAGES.values())


def test_every_tool_ledger_action_and_command_is_in_the_manual():
    from assistant.tools.registry import TOOLS

    commands = [f"lense {name}" for name, app in get_commands().items() if app in PROJECT_APPS]
    assert [name for name in [*TOOLS, *LedgerAction, *commands] if f"`{name}" not in MANUAL] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_files_and_settings_that_a_page_names_exist(page):
    from lense.config.registry import SETTINGS

    text = re.sub(r"```.*?```", "", PAGES[page], flags=re.DOTALL)
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", re.sub(r"`[^`]*`", "", text))
    assert [link for link in links if not (page.parent / link).exists()] == []
    files = re.findall(r"`((?:lense|activity|websearch|assistant|tests)/[\w/]+\.py)`", text)
    assert [name for name in files if not (ROOT / name).exists() and page.name != "adding-a-provider.md"] == []
    keys = re.findall(r"`((?:web|ai|api|activity)\.[a-z_.]*[a-z])`", text)
    assert [key for key in keys if key not in SETTINGS and key not in [*LedgerAction, *WEB_FIXTURE_ATTRIBUTES]] == []


def test_the_index_lists_every_page():
    index = PAGES[ROOT / "docs/README.md"]
    assert [page.name for page in PAGES if page.name != "README.md" and f"({page.name})" not in index] == []


def test_compose_runs_commands_that_exist_and_its_searxng_answers_in_json():
    compose = yaml.safe_load((ROOT / "compose.yaml").read_text())
    services = compose["services"]
    assert services["worker"]["command"][0] in get_commands()
    assert services["worker"]["volumes"] == services["web"]["volumes"]  # they share the key files
    assert services["searxng"]["profiles"] == ["searxng"]
    assert "json" in yaml.safe_load(compose["configs"]["searxng"]["content"])["search"]["formats"]
