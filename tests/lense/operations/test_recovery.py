"""Backup and restore when something is wrong: a mistyped path, a signal, a damaged database, a deleted user."""

import shutil
import signal
import sqlite3
import sys
import zipfile
from contextlib import closing

import pytest

from tests.fixtures.installation import InstallationUnderTest
from tests.servers import PostgreSQL, wait_until

pytestmark = pytest.mark.timeout(240)

# Runs `lense`, which sends itself a signal just before it renames a file to, or removes, the given name.
INTERRUPTED_LENSE = """
import os, signal, sys
from lense.cli import main

def send_signal(event, arguments):
    if event == {event!r} and any(str(argument).endswith({file_name!r}) for argument in arguments) and not sent:
        sent.append(True)
        os.kill(os.getpid(), {signal_number:d})

sent = []
signal.signal(signal.SIGHUP, signal.SIG_DFL)  # nohup would have it ignored
sys.addaudithook(send_signal)
main()
"""


def get_data_directory(installation):
    return installation.directory / "data"


def list_data_files(installation):
    """Exclude lock files and SQLite's transient files."""
    paths = get_data_directory(installation).iterdir()
    return {path.name for path in paths if not path.name.endswith((".lock", "-wal", "-shm"))}


def list_usernames(installation):
    return [line.split()[0] for line in installation.run_command("user", "list").stdout.splitlines()]


def add_user(installation, username):
    """Return the new user's id."""
    installation.run_command("user", "add", username)
    return int(
        installation.run_command("shell", "-v0", "-c", f"print(User.objects.get(username={username!r}).pk)").stdout
    )


def build_interrupted_install(installation, signal_number, event, file_name):
    script = INTERRUPTED_LENSE.format(signal_number=signal_number, event=event, file_name=file_name)
    return InstallationUnderTest(installation.directory, (sys.executable, "-c", script))


def create_install(directory, username):
    installation = InstallationUnderTest(directory)
    installation.run_command("user", "add", username)
    installation.run_command("config", "set", "web.brave_key", f"key-of-{username}")
    return installation


def assert_consistent(installation, expected_usernames):
    """The rows are the expected ones, and the key files belong to them."""
    assert list_usernames(installation) == expected_usernames
    assert "intact" in installation.run_command("ledger", "verify").stdout
    assert installation.run_command("config", "get", "web.brave_key").stdout == "(saved)\n"


@pytest.fixture(scope="module")
def backup_path(tmp_path_factory):
    """A backup of an installation whose only user is "archived"."""
    installation = create_install(tmp_path_factory.mktemp("source"), "archived")
    installation.run_command("backup", "lense.zip")
    return installation.directory / "lense.zip"


@pytest.fixture(scope="module")
def template_install(tmp_path_factory):
    return create_install(tmp_path_factory.mktemp("template"), "current")


@pytest.fixture
def existing_install(template_install, installation):
    """An installation whose only user is "current", with other keys than the backup's."""
    shutil.copytree(get_data_directory(template_install), get_data_directory(installation))
    return installation


def test_ids_are_not_reused_after_restores_across_databases(existing_install, tmp_path_factory):
    """These users never act, so only the sequences record their ids."""
    with PostgreSQL() as first_server, PostgreSQL() as second_server:
        source, last_id = existing_install, add_user(existing_install, "deleted")
        for database_url in ("", first_server.url, second_server.url, ""):
            source.run_command("user", "remove", "deleted")
            source.run_command("backup", "lense.zip")
            target = InstallationUnderTest(tmp_path_factory.mktemp("target"), LENSE_DATABASE_URL=database_url)
            target.run_command("restore", str(source.directory / "lense.zip"))
            assert add_user(target, "deleted") == last_id + 1
            source, last_id = target, last_id + 1


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_ids_issued_after_the_backup_are_not_reused(backup_path, tmp_path, database):
    with PostgreSQL() as server:
        database_url = server.url if database == "postgresql" else ""
        installation = InstallationUnderTest(tmp_path, LENSE_DATABASE_URL=database_url)
        installation.run_command("user", "add", "first")
        last_id = add_user(installation, "second")
        installation.run_command("restore", str(backup_path))
        assert add_user(installation, "third") == last_id + 1


def test_migrating_repairs_a_sequence_that_an_earlier_restore_reset(existing_install):
    existing_install.run_command("migrate", "sessions", "zero")
    with closing(sqlite3.connect(get_data_directory(existing_install) / "lense.sqlite3")) as database, database:
        database.execute("INSERT INTO activity_tally (period, person_id, searches, spend) VALUES ('2026-01', 7, 1, 1)")
    assert add_user(existing_install, "newcomer") == 8


@pytest.mark.parametrize(
    "command",
    ["backup lense.zip", "ledger verify", "rotate-key", "token admin", "user list", "doctor", "ask why", "search why"],
)
def test_mistyped_data_directory_is_an_error_and_creates_nothing(installation, command):
    result = installation.run_command(*command.split(), check=False)
    assert result.returncode == 1
    assert f"no Lense installation in {get_data_directory(installation)}. Check LENSE_DATA_DIR" in result.stderr
    assert list(installation.directory.iterdir()) == []


def test_reading_settings_and_failed_commands_create_nothing(installation):
    result = installation.run_command("config", "get", "web.enabled")
    assert (result.stdout, "Showing the defaults" in result.stderr) == ("false\n", True)
    assert "`web.enabled`" in installation.run_command("config", "reference").stdout
    assert "Cannot read missing.zip" in installation.run_command("restore", "missing.zip", check=False).stderr
    assert "needs LENSE_REDIS_URL" in installation.run_command("worker", check=False).stderr
    assert list(installation.directory.iterdir()) == []


def test_backup_from_postgresql_needs_its_tables_and_its_keys(tmp_path):
    with PostgreSQL() as server:
        installation = InstallationUnderTest(tmp_path, LENSE_DATABASE_URL=server.url)
        assert "Check LENSE_DATABASE_URL" in installation.run_command("backup", "lense.zip", check=False).stderr
        installation.run_command("user", "add", "current")
        (empty_directory := tmp_path / "empty").mkdir()
        for directory in (tmp_path / "mistyped", empty_directory):
            installation.environment["LENSE_DATA_DIR"] = str(directory)
            assert (
                f"{directory} lacks the key files"
                in installation.run_command("backup", "lense.zip", check=False).stderr
            )
    assert {path.name for path in tmp_path.iterdir()} == {"data", "empty"}
    assert list(empty_directory.iterdir()) == []


def test_commands_name_the_data_directory_and_row_counts(installation):
    directory, counts = get_data_directory(installation), "1 user, 0 chats, 0 documents, 1 ledger row"
    assert f"Created a new installation in {directory}." in installation.run_command("user", "add", "current").stdout
    assert f"Saved {directory} to lense.zip: {counts}." in installation.run_command("backup", "lense.zip").stdout
    assert f"Restored lense.zip into {directory}: {counts}." in installation.run_command("restore", "lense.zip").stdout


@pytest.mark.parametrize("output", ["data/lense.sqlite3", "data/ledger.key", "data", "missing/lense.zip"])
def test_backup_refuses_an_unusable_output_path(existing_install, output):
    expected_files = list_data_files(existing_install)
    result = existing_install.run_command("backup", output, check=False)
    assert (result.returncode, result.stderr.startswith("lense: Cannot write")) == (1, True)
    assert list_data_files(existing_install) == expected_files
    assert "intact" in existing_install.run_command("ledger", "verify").stdout


@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGKILL"])
def test_interrupted_backup_leaves_no_copy_of_the_database(existing_install, signal_name):
    expected_files = list_data_files(existing_install)
    (output_path := existing_install.directory / "lense.zip").write_bytes(b"an earlier backup")
    interrupted = build_interrupted_install(existing_install, signal.Signals[signal_name], "os.rename", "lense.zip")
    assert interrupted.run_command("backup", "lense.zip", check=False).returncode != 0
    if signal_name == "SIGKILL":
        assert list_data_files(existing_install) != expected_files
        existing_install.run_command("user", "list")
    assert list_data_files(existing_install) == expected_files
    assert {path.name for path in existing_install.directory.iterdir()} == {"data", "lense.zip"}
    assert output_path.read_bytes() == b"an earlier backup"


def test_cleanup_does_not_affect_a_running_backup(existing_install):
    with build_interrupted_install(existing_install, signal.SIGSTOP, "os.rename", "lense.zip") as interrupted:
        process = interrupted.start_command("backup", "lense.zip")
        wait_until((existing_install.directory / "lense.zip.part").exists, timeout=60)
        existing_install.run_command("user", "list")
        wait_until(lambda: process.send_signal(signal.SIGCONT) or process.poll() is not None)
        assert process.returncode == 0, process.log.read_text()
    assert zipfile.is_zipfile(existing_install.directory / "lense.zip")


def test_cleanup_removes_only_what_the_released_version_left(existing_install):
    expected_files = list_data_files(existing_install) | {"tmpotherapp"}
    for name in (
        "tmpa1b2c3d4/lense.sqlite3",
        "before-restore-1.zip.part",
        "tmpotherapp/lense.sqlite3",
        "tmpotherapp/x",
    ):
        (path := get_data_directory(existing_install) / name).parent.mkdir(exist_ok=True)
        path.touch()
    existing_install.run_command("user", "list")
    assert list_data_files(existing_install) == expected_files


@pytest.mark.parametrize(
    ("signal_name", "event", "file_name", "expected_username"),
    [
        ("SIGKILL", "os.rename", ".zip", "current"),  # while saving what it replaces
        ("SIGKILL", "os.rename", "ledger.key", "current"),  # between the two keys, before the commit
        ("SIGTERM", "os.rename", "ledger.key", "current"),
        ("SIGKILL", "os.remove", "restore-journal.json", "archived"),  # after the commit
    ],
)
def test_interrupted_restore_replaces_everything_or_nothing(
    existing_install, backup_path, signal_name, event, file_name, expected_username
):
    expected_files = list_data_files(existing_install)
    interrupted = build_interrupted_install(existing_install, signal.Signals[signal_name], event, file_name)
    assert interrupted.run_command("restore", str(backup_path), check=False).returncode != 0
    assert_consistent(existing_install, [expected_username])
    assert {name for name in list_data_files(existing_install) if not name.endswith(".zip")} == expected_files


def damage_database(path, damage):
    with closing(sqlite3.connect(path)) as database:
        [(page_size,)] = database.execute("PRAGMA page_size")
        [(user_page,)] = database.execute("SELECT rootpage FROM sqlite_master WHERE name = 'auth_user'")
        if damage == "missing_table":
            database.execute("DROP TABLE lense_token")
    content, offset = path.read_bytes(), (user_page - 1) * page_size
    damaged_contents = {
        "empty": b"",
        "truncated": content[: len(content) // 2],
        "header": b"x" * 100 + content[100:],
        "page": content[:offset] + b"\xff" * page_size + content[offset + page_size :],
        "missing_table": content,
    }
    path.write_bytes(damaged_contents[damage])
    return damaged_contents[damage]


@pytest.mark.parametrize("damage", ["empty", "truncated", "header", "page", "missing_table"])
def test_restore_moves_a_damaged_database_aside(existing_install, backup_path, damage):
    data_directory = get_data_directory(existing_install)
    damaged_content = damage_database(data_directory / "lense.sqlite3", damage)
    previous_key = (data_directory / "sealing.key").read_bytes()
    output = existing_install.run_command("restore", str(backup_path)).stdout
    [damaged_directory] = data_directory.glob("damaged-*")
    assert str(damaged_directory) in output
    assert (damaged_directory / "lense.sqlite3").read_bytes() == damaged_content
    assert (damaged_directory / "sealing.key").read_bytes() == previous_key
    assert_consistent(existing_install, ["archived"])


def test_backup_of_a_damaged_database_fails_and_names_the_remedy(existing_install):
    damage_database(get_data_directory(existing_install) / "lense.sqlite3", "truncated")
    result = existing_install.run_command("backup", "lense.zip", check=False)
    assert (result.returncode, "`lense restore FILE`" in result.stderr) == (1, True)
    assert [path.name for path in existing_install.directory.iterdir()] == ["data"]


def test_damaged_database_is_not_moved_under_a_running_server(existing_install, backup_path):
    damage_database(get_data_directory(existing_install) / "lense.sqlite3", "missing_table")
    existing_install.start_server()
    assert "Stop Lense" in existing_install.run_command("restore", str(backup_path), check=False).stderr
    assert list(get_data_directory(existing_install).glob("damaged-*")) == []
    assert_consistent(existing_install, ["current"])


@pytest.mark.parametrize("damage", ["empty", "truncated", "page", "missing_table"])
def test_backup_with_a_damaged_database_changes_nothing(existing_install, backup_path, damage):
    with zipfile.ZipFile(backup_path) as archive:
        archive.extractall(extracted_directory := existing_install.directory / "extracted")
    damage_database(extracted_directory / "lense.sqlite3", damage)
    damaged_path = shutil.make_archive(existing_install.directory / "damaged", "zip", extracted_directory)
    result = existing_install.run_command("restore", damaged_path, check=False)
    assert (result.returncode, "nothing was changed" in result.stderr.lower()) == (1, True), result.stderr
    assert list(get_data_directory(existing_install).glob("damaged-*")) == []
    assert_consistent(existing_install, ["current"])
