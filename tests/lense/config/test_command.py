import io

import pytest
from django.conf import settings
from django.core.management import call_command

from lense.config.reference import replace_reference_section
from lense.config.store import load_config
from lense.core.errors import InvalidInputError
from tests.lense.config import example
from tests.lense.config.example import CANARY, REMOTE


@pytest.fixture
def run_config_command(section, lense, capsys):
    def run_command(*arguments):
        call_command("config", *arguments)
        return "".join(capsys.readouterr()).strip()

    return run_command


@pytest.mark.parametrize(
    ("key", "argument", "expected_output"),
    [
        ("demo.enabled", "On", "true"),
        ("demo.provider", '"remote"', "remote"),
        ("demo.name", "true", "true"),
        ("demo.name", "1.10", "1.10"),
        ("demo.ports", "[80, 8080]", "[80, 8080]"),
        ("demo.ports", "80; 8080", "[80, 8080]"),
        ("demo.ports", "8080", "[8080]"),
        ("DEMO.COUNT", "1,000", "1000"),
    ],
)
def test_a_value_is_json_or_plain_text(run_config_command, key, argument, expected_output):
    run_config_command("set", key, argument)
    assert run_config_command("get", key) == expected_output


def test_a_secret_of_digits_stays_text(run_config_command):
    run_config_command("set", "demo.key", "12e45")
    assert load_config()[example.KEY] == "12e45"


def test_a_secret_comes_from_standard_input_and_is_never_printed(run_config_command, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO(f"{CANARY}\r\n"))
    run_config_command("set", "demo.key", "-")
    assert run_config_command("get", "demo.key") == "(saved)"
    assert CANARY not in run_config_command("list")
    with pytest.raises(InvalidInputError, match="was empty"):
        run_config_command("set", "demo.key", "-")
    assert load_config()[example.KEY] == CANARY


def test_changing_a_url_reports_that_its_key_is_discarded(run_config_command, configure):
    configure(REMOTE)
    assert "demo.key was for the old demo.url" in run_config_command("reset", "demo.url")
    assert run_config_command("get", "demo.key") == "(not set)"


def test_the_reference_matches_the_declarations():
    page = (settings.ASSETS_DIR / "docs" / "settings.md").read_text("utf-8")
    assert page == replace_reference_section(page), "Run: lense config reference docs/settings.md"
