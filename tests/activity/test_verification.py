import asyncio
import csv
import json
import sqlite3
from contextlib import closing
from io import StringIO

import pytest
from django.core.management import call_command
from django.db import DatabaseError, connection, transaction
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from activity import hash_chain, ledger, retention, usage
from activity.actions import LedgerAction
from activity.models import Entry
from activity.verification import LedgerTamperedError, create_checkpoint, parse_checkpoint, verify_ledger
from lense.core.caller import CONSOLE
from lense.core.errors import ConflictError, InvalidInputError
from tests.fixtures.ledger import disable_ledger_triggers
from tests.servers import wait_until


@pytest.fixture
def ten_rows(caller, set_clock):
    for day in range(1, 11):
        set_clock(2030, 5, day)
        ledger.record_event(caller, LedgerAction.WEB_READ, "cached", host=f"site{day}.example")


def tamper_with_ledger(*statements):
    with disable_ledger_triggers() as cursor:
        for statement in statements:
            cursor.execute(statement)


def find_failing_row(checkpoint=None):
    with pytest.raises(LedgerTamperedError) as error:
        verify_ledger(checkpoint)
    return error.value.row


def delete_expired_rows():
    while retention.delete_expired_batch():
        pass


def test_an_edit_to_any_column_is_found(ten_rows):
    for field in Entry._meta.fields[1:]:
        literals = {"DateTimeField": "'2001-01-01 00:00:00'", "CharField": "'other'", "BooleanField": "TRUE"}
        with transaction.atomic():
            literal = literals.get(field.get_internal_type(), -7)
            tamper_with_ledger(f"UPDATE activity_entry SET {field.name} = {literal} WHERE id = 4")
            assert find_failing_row() == 4, field.name
            transaction.set_rollback(True)
    assert verify_ledger() == "The ledger is intact: 10 rows, up to row 10."


SWAP_STATEMENTS = [f"UPDATE activity_entry SET id = {new} WHERE id = {old}" for old, new in ((5, 99), (6, 5), (99, 6))]


@pytest.mark.parametrize(
    ("statements", "row"),
    [
        (["DELETE FROM activity_entry WHERE id IN (5, 8)"], 5),
        (["DELETE FROM activity_entry WHERE id < 4"], 1),
        (SWAP_STATEMENTS, 5),
        (["DELETE FROM activity_entry WHERE id = 9", "UPDATE activity_entry SET id = 9 WHERE id = 10"], 9),
        (["UPDATE activity_entry SET id = -3 WHERE id = 10"], -3),
    ],
)
def test_the_first_removed_or_reordered_row_is_found(ten_rows, statements, row):
    tamper_with_ledger(*statements)
    assert find_failing_row() == row


def test_a_chain_made_with_another_key_fails_and_names_the_key(ten_rows, monkeypatch):
    monkeypatch.setattr(hash_chain, "load_hmac_key", lambda: b"another")
    with pytest.raises(LedgerTamperedError, match=r"row 1: .*ledger\.key"):
        verify_ledger()


def test_a_checkpoint_exposes_a_removed_tail_even_once_it_has_grown_back(ten_rows):
    checkpoint = parse_checkpoint(create_checkpoint().encode())
    assert "matches the checkpoint" in verify_ledger(checkpoint)
    tamper_with_ledger("DELETE FROM activity_entry WHERE id > 8")
    assert "intact" in verify_ledger()
    assert find_failing_row(checkpoint) == 9
    for _ in range(3):
        ledger.record_event(CONSOLE, LedgerAction.APPROVAL, "approved")
    assert find_failing_row(checkpoint) == 10


def test_the_ledger_verifies_after_retention_and_user_deletion(ten_rows, user, configure, monkeypatch):
    monkeypatch.setattr(retention, "BATCH_SIZE", 4)
    user.delete()
    configure({"activity.keep_days": 3})
    delete_expired_rows()
    assert [row.host for row in Entry.objects.filter(person="reader").order_by("id")] == [
        f"site{day}.example" for day in (7, 8, 9, 10)
    ]
    assert "intact" in verify_ledger()
    assert [total.count for total in usage.get_usage_totals() if total.action == "web.read"] == [4]


def test_retention_can_remove_every_row_and_zero_keeps_all(ten_rows, configure, set_clock):
    checkpoint = parse_checkpoint(create_checkpoint().encode())
    configure({"activity.keep_days": 0})
    set_clock(2040, 1, 1)
    assert not retention.delete_expired_batch()
    configure({"activity.keep_days": 1})
    set_clock(2041, 1, 1)
    delete_expired_rows()
    assert "intact: 1 row," in verify_ledger()
    with pytest.raises(ConflictError, match="newer checkpoint"):
        verify_ledger(checkpoint)


def test_removing_the_oldest_rows_after_retention_is_refused_and_found(ten_rows, configure):
    configure({"activity.keep_days": 3})
    delete_expired_rows()
    with pytest.raises(DatabaseError, match="only grows"), connection.cursor() as cursor:
        cursor.execute("DELETE FROM activity_entry WHERE id = 7")
    tamper_with_ledger("DELETE FROM activity_entry WHERE id = 7")
    assert find_failing_row() == 7


def test_a_forged_retention_row_is_found(ten_rows, configure):
    configure({"activity.keep_days": 3})
    delete_expired_rows()
    tamper_with_ledger(
        """UPDATE activity_entry SET count = 8, detail = (SELECT digest FROM activity_entry WHERE id = 8)
           WHERE action = 'ledger.retention'""",
        "DELETE FROM activity_entry WHERE id <= 8",
    )
    assert find_failing_row() == 12


def test_any_text_is_stored_so_that_it_verifies(lense):
    @hypothesis_settings(max_examples=40)
    @given(st.text(st.characters(), max_size=30), st.integers(1, 20))
    def record_text(text, repeat_count):
        ledger.record_event(
            CONSOLE, LedgerAction.WEB_READ, "ok", provider=text * repeat_count, host=text * repeat_count, detail=text
        )

    record_text()
    assert "intact" in verify_ledger()


@pytest.mark.parametrize("content", [b"", b"[]", b"\xff\xfe\x00", b'{"row": "1", "digest": "a"}', b"[" * 5000])
def test_an_invalid_checkpoint_file_is_rejected(content):
    with pytest.raises(InvalidInputError, match="not a ledger checkpoint"):
        parse_checkpoint(content)


def test_the_command_creates_checkpoints_verifies_and_exports(ten_rows, search, tmp_path):
    def run_command(*arguments):
        call_command("ledger", *arguments, stdout=(output := StringIO()))
        return output.getvalue()

    checkpoint_path = tmp_path / "checkpoint.json"
    checkpoint_path.write_text(run_command("checkpoint"), encoding="utf-16")  # as PowerShell saves it
    assert "matches the checkpoint at row 10" in run_command("verify", "--checkpoint", str(checkpoint_path))
    exported = run_command("export", "--format", "jsonl", "--since", "2030-05-03", "--until", "2030-05-04")
    assert [json.loads(line)["host"] for line in exported.splitlines()] == ["site3.example", "site4.example"]
    search(CONSOLE)
    csv_text = run_command("export", "--provider", "paid", "--all-rows")
    assert [row["outcome"] for row in csv.DictReader(StringIO(csv_text))] == ["unfinished", "found"]
    with pytest.raises(InvalidInputError, match="Cannot read"):
        run_command("verify", "--checkpoint", str(tmp_path / "missing.json"))
    with pytest.raises(InvalidInputError, match="since: Write the day as"):
        run_command("export", "--since", "yesterday")


def test_verify_exits_non_zero_on_a_tampered_install(installation):
    installation.run_command("config", "set", "web.daily_searches", "7")
    assert "intact" in installation.run_command("ledger", "verify").stdout
    with closing(sqlite3.connect(installation.directory / "data" / "lense.sqlite3")) as database:
        database.executescript("DROP TRIGGER entry_no_update; UPDATE activity_entry SET at = 'never', cost = x'00'")
    result = installation.run_command("ledger", "verify", check=False)
    assert result.returncode == 1
    assert "fails at row 1" in result.stderr


def test_the_retention_service_deletes_expired_rows(lense, ten_rows, configure, monkeypatch):
    monkeypatch.setattr(retention, "INITIAL_DELAY_SECONDS", 0)
    monkeypatch.setattr(retention, "BATCH_SIZE", 4)
    configure({"activity.keep_days": 3})
    service = asyncio.run_coroutine_threadsafe(retention.run_retention_loop(), lense.loop)
    wait_until(lambda: Entry.objects.order_by("id").first().id == 7)
    service.cancel()
    assert "intact" in verify_ledger()
