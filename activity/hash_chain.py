"""The only writer of ledger rows. Each row's digest is an HMAC of its fields and the previous row's digest.

An answer writes about twelve rows, so this path is plain SQL: the ORM would take longer than the queries.
"""

import hmac
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any, NamedTuple

from django.db import connection, transaction
from django.db.backends.utils import CursorWrapper
from django.utils import timezone

from activity.actions import UNFINISHED
from activity.models import Entry
from lense.core.availability import ServiceUnavailableError
from lense.core.database import IS_SQLITE
from lense.core.keys import get_key_path, read_key

_ADVISORY_LOCK_ID = int.from_bytes(b"ledger")
_MISSING_KEY_MESSAGE = (
    "This process lacks the key of the ledger in its database. An admin must copy the .key files from the data"
    " directory of the other processes or, if ledger.key is permanently lost, save a long random text under that name."
)


class LedgerRow(NamedTuple):
    """The Entry fields that the caller supplies. Their order is part of the HMAC input."""

    person_id: int
    person: str
    via: str
    action: str
    outcome: str
    provider: str = ""
    host: str = ""
    detail: str = ""
    redirected_from: str = ""
    count: int | None = None  # type: ignore[assignment]
    input_tokens: int | None = None
    output_tokens: int | None = None
    tokens_estimated: bool = False
    duration_ms: int | None = None
    cost: int = 0
    call: int | None = None


COLUMNS = ("id", "at", *LedgerRow._fields, "digest")
_INSERT_ENTRY_SQL = f"INSERT INTO activity_entry ({', '.join(COLUMNS)}) VALUES ({', '.join(['%s'] * len(COLUMNS))})"
_MAX_FIELD_LENGTHS = {field.name: field.max_length for field in Entry._meta.fields}


def load_hmac_key() -> bytes:
    """Not cached, because a restore replaces the key file while Lense is running."""
    if not IS_SQLITE and not get_key_path("ledger").exists() and Entry.objects.exists():
        raise ServiceUnavailableError(_MISSING_KEY_MESSAGE)  # rows signed with a new key would never verify
    return read_key("ledger").encode()


def compute_digest(key: bytes, previous_digest: str, row_id: int, at: datetime, fields: Sequence[Any]) -> str:
    """`at` is in UTC, with or without a time zone: the databases differ."""
    message = json.dumps([previous_digest, row_id, at.replace(tzinfo=None).isoformat(), *fields])
    return hmac.digest(key, message.encode(), "sha256").hex()


@contextmanager
def open_write_transaction() -> Iterator[CursorWrapper]:
    """Open a transaction that excludes every other ledger writer, in any process."""
    with transaction.atomic(savepoint=False), connection.cursor() as cursor:
        if not IS_SQLITE:  # SQLite transactions already start with the write lock
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [_ADVISORY_LOCK_ID])
        yield cursor


def _sanitize_text(text: str, max_length: int | None) -> str:
    """Return text that every database stores unchanged; otherwise its digest would not match."""
    return (text if text.isprintable() else "".join(filter(str.isprintable, text)))[:max_length]


def append_row(cursor: CursorWrapper, row: LedgerRow) -> tuple[LedgerRow, datetime]:
    """Return the stored row and its timestamp. Call inside `open_write_transaction()`.

    An intent's row id becomes its call id.
    """
    cursor.execute("SELECT id, digest FROM activity_entry ORDER BY id DESC LIMIT 1")
    last_id, previous_digest = cursor.fetchone() or (0, "")
    row_id, at = last_id + 1, timezone.now()
    row = LedgerRow._make(
        _sanitize_text(value, _MAX_FIELD_LENGTHS[name]) if isinstance(value, str) else value
        for name, value in zip(LedgerRow._fields, row, strict=True)
    )
    if row.outcome == UNFINISHED:
        row = row._replace(call=row_id)
    stored_at = str(at.replace(tzinfo=None)) if IS_SQLITE else at
    digest = compute_digest(load_hmac_key(), previous_digest, row_id, at, row)
    cursor.execute(_INSERT_ENTRY_SQL, [row_id, stored_at, *row, digest])
    return row, at
