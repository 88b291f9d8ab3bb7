import json
import os

import pytest
from django.core.management import call_command

from lense.config import encryption, rotation
from lense.config.models import StoredSetting
from lense.config.registry import find_setting
from lense.config.store import load_config
from lense.core.errors import ConflictError
from lense.core.keys import get_key_path
from tests.lense.config import example
from tests.lense.config.example import CANARY, REMOTE


@pytest.fixture(autouse=True)
def saved_config(section, configure):
    return configure(REMOTE)


@pytest.mark.skipif(os.name == "nt", reason="Windows has no permission bits")
def test_only_its_owner_can_read_the_encryption_key():
    assert get_key_path(encryption.KEY_NAME).stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("key", ["demo.key", "demo.url"])
def test_a_row_edited_in_the_database_fails_decryption(saved_config, key):
    edited_value = saved_config.stored_values[key][:-1] + (
        "2" if saved_config.stored_values[key].endswith("1") else "1"
    )
    StoredSetting.objects.filter(key=key).update(json=json.dumps(edited_value))
    assert load_config()[example.KEY] == ""


def test_a_ciphertext_copied_to_another_setting_fails_decryption(configure):
    ciphertext = configure({"web.brave_key": CANARY}).stored_values["web.brave_key"]
    StoredSetting.objects.create(key="web.exa_key", json=json.dumps(ciphertext))
    assert load_config().get_secret_state(find_setting("web.exa_key")) == "lost"


@pytest.mark.parametrize(("initial_url", "expected_key"), [("", CANARY), ("http://127.0.0.1:8", "")])
def test_a_key_entered_before_its_provider_is_kept_only_if_defaults_are_replaced(configure, initial_url, expected_key):
    configure({"demo.provider": "local", "demo.url": initial_url, "demo.key": CANARY})
    assert configure({"demo.provider": "remote", "demo.url": REMOTE["demo.url"]})[example.KEY] == expected_key


def test_rotating_keeps_the_secrets_and_retires_the_old_key(saved_config):
    call_command("rotate-key")
    assert load_config()[example.KEY] == CANARY
    assert saved_config[example.KEY] == ""


@pytest.mark.parametrize(
    "crash_at", [(rotation, "write_key", 1), (encryption, "encrypt_secret", 1), (rotation, "write_key", 2)]
)
def test_a_crash_at_any_step_of_a_rotation_loses_nothing(monkeypatch, crash_at):
    module, name, call_number = crash_at
    original_function, calls = getattr(module, name), []

    def call_or_crash(*arguments):
        calls.append(arguments)
        if len(calls) == call_number:
            raise SystemExit
        return original_function(*arguments)

    monkeypatch.setattr(module, name, call_or_crash)
    with pytest.raises(SystemExit):
        call_command("rotate-key")
    assert load_config()[example.KEY] == CANARY
    call_command("rotate-key")
    assert (load_config()[example.KEY], len(encryption.read_encryption_keys())) == (CANARY, 1)


def test_a_lost_key_asks_for_the_secrets_again_and_loses_nothing_else(create_page_client, create_api_client, admin):
    client, api = create_page_client(admin), create_api_client(admin)
    get_key_path(encryption.KEY_NAME).unlink()
    assert "Enter it again" in client.get("/settings/demo").text
    assert api.get("/settings/demo").json().items() >= {"url": REMOTE["demo.url"], "key": {"secret": "lost"}}.items()
    assert "Enter it again" not in client.post("/settings/demo", data={"demo.key": CANARY}).text
    assert load_config()[example.KEY] == CANARY


def test_a_damaged_key_file_names_its_fix(configure, capsys):
    get_key_path(encryption.KEY_NAME).write_text("")
    with pytest.raises(ConflictError, match="lense rotate-key"):
        configure(REMOTE)
    call_command("rotate-key")
    assert "enter them again: demo.key" in capsys.readouterr().err
    assert configure(REMOTE)[example.KEY] == CANARY
