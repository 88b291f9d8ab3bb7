import sqlite3
import zipfile

import pytest

from tests.fixtures.chat import Chat
from tests.fixtures.installation import InstallationUnderTest
from tests.scale.environment import ServiceEnvironment
from tests.servers import PostgreSQL

pytestmark = pytest.mark.timeout(240)

KEY = "canary-model-key-0123456789"
EELS = b"Eels spawn in the Sargasso Sea."


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A running install with a chat, a document and a key, and a backup of it."""
    with (
        InstallationUnderTest(tmp_path_factory.mktemp("original")) as installation,
        ServiceEnvironment(installation) as environment,
    ):
        environment.client = api = environment.api(installation.start_server())
        environment.configure(api)
        api.put("/settings/ai", json={"api_key": KEY}).raise_for_status()
        environment.document = api.post("/documents", files={"file": ("eels.txt", EELS)}).json()["id"]
        environment.chat = Chat(api)
        environment.chat.ask_question("bridge", web="always")
        environment.messages, environment.backup = environment.chat.messages, installation.directory / "lense.zip"
        installation.run_command("backup", str(environment.backup))
        yield environment


def assert_restored(environment, api, installation):
    assert api.get(f"/chats/{environment.chat.id}").json()["messages"] == environment.messages
    [source] = Chat(api).ask_question("Where do eels spawn in the Sargasso Sea?", web="never")["sources"]
    assert EELS.decode() in source["passage"]
    assert environment.model.exchanges[-1].headers["authorization"] == f"Bearer {KEY}"
    api.post("/documents", files={"file": ("more.txt", b"Herring keep to the north.")}).raise_for_status()
    installation.run_command("ledger", "verify")


def test_a_restore_on_a_running_install_restores_it_and_backs_up_the_previous_data(original):
    later_chat = Chat(original.client)
    original.client.delete(f"/documents/{original.document}").raise_for_status()
    original.installation.run_command("rotate-key")
    original.installation.run_command("restore", str(original.backup))
    assert original.client.get(f"/chats/{later_chat.id}").status_code == 404
    assert_restored(original, original.client, original.installation)
    [previous_backup] = (original.installation.directory / "data").glob("before-restore-*.zip")
    original.installation.run_command("restore", str(previous_backup))
    assert original.client.get(f"/chats/{later_chat.id}").is_success


def test_an_embedded_install_moves_to_postgresql_and_back(original, tmp_path_factory):
    with (
        PostgreSQL() as server,
        InstallationUnderTest(tmp_path_factory.mktemp("moved"), LENSE_DATABASE_URL=server.url) as postgresql_install,
    ):
        api = original.api(postgresql_install.start_server())
        postgresql_install.run_command("user", "add", "early", "--password-stdin", stdin="a long test password")
        postgresql_install.run_command("restore", str(original.backup))
        assert_restored(original, api, postgresql_install)
        postgresql_install.run_command("backup", "again.zip")
    with InstallationUnderTest(tmp_path_factory.mktemp("back")) as sqlite_install:
        sqlite_install.run_command("restore", str(postgresql_install.directory / "again.zip"))
        assert_restored(original, original.api(sqlite_install.start_server()), sqlite_install)


def test_a_backup_is_private_and_holds_no_key_in_the_clear(original):
    original.installation.run_command("backup", "bare.zip", "--without-sealing-key")
    with zipfile.ZipFile(original.installation.directory / "bare.zip") as archive:
        assert sorted(archive.namelist()) == ["ledger.key", "lense.sqlite3"]
        assert KEY.encode() not in archive.read("lense.sqlite3")
    assert original.backup.stat().st_mode & 0o077 == 0


def test_a_damaged_or_newer_backup_changes_nothing(original, installation):
    installation.run_command("config", "set", "web.read_chars", "12345")
    (installation.directory / "cut.zip").write_bytes(original.backup.read_bytes()[:5000])
    with (
        zipfile.ZipFile(original.backup) as archive,
        zipfile.ZipFile(installation.directory / "newer.zip", "w") as newer_archive,
    ):
        database = sqlite3.connect(path := archive.extract("lense.sqlite3", installation.directory))
        database.executescript(
            "INSERT INTO django_migrations (app, name, applied) VALUES ('lense', '9999_later', '2030-01-01')"
        )
        database.close()
        newer_archive.write(path, "lense.sqlite3")
    for name, expected_text in (("cut.zip", "damaged"), ("newer.zip", "newer Lense"), ("missing.zip", "Cannot read")):
        result = installation.run_command("restore", name, check=False)
        assert result.returncode == 1
        assert expected_text in result.stderr
    assert installation.run_command("config", "get", "web.read_chars").stdout.strip() == "12345"
