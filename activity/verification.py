"""Verifies the hash chain from the oldest row to the newest, and against an externally stored checkpoint."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from django.db import connection

from activity import hash_chain
from activity.actions import LedgerAction
from activity.models import Entry
from lense.core.errors import ConflictError, InvalidInputError

_BATCH_SIZE = 5000
_SELECT_BATCH_SQL = (
    f"SELECT {', '.join(hash_chain.COLUMNS)} FROM activity_entry WHERE id > %s ORDER BY id LIMIT {_BATCH_SIZE}"
)
MAX_CHECKPOINT_BYTES = 10_000


class LedgerTamperedError(ConflictError):
    def __init__(self, row: int, reason: str) -> None:
        super().__init__(f"The ledger fails at row {row}: {reason}.")
        self.row = row


@dataclass(frozen=True)
class Checkpoint:
    row: int
    digest: str


def create_checkpoint() -> str:
    """Return the newest row's id, time and digest as JSON. It makes truncation of the ledger up to there detectable."""
    if not (newest := Entry.objects.order_by("id").last()):
        raise ConflictError("The ledger is empty, so there is nothing to keep a checkpoint of.")
    return json.dumps({"row": newest.id, "at": newest.at.isoformat(), "digest": newest.digest}) + "\n"


def parse_checkpoint(content: bytes) -> Checkpoint:
    try:
        match json.loads(content):
            case {"row": int(row), "digest": str(digest)} if row > 0:
                return Checkpoint(row, digest)
    except ValueError, RecursionError:
        pass
    raise InvalidInputError(
        "That is not a ledger checkpoint. Use the file that `lense ledger checkpoint` or the admin gave you."
    )


def _iter_stored_rows() -> Iterator[tuple[Any, ...]]:
    last_id = -(2**63)
    while True:
        with connection.cursor() as cursor:
            cursor.execute(_SELECT_BATCH_SQL, [last_id])
            batch = cursor.fetchall()
        if not batch:
            return
        yield from batch
        last_id = batch[-1][0]


def _get_previous_digest(row_id: int, expected_id: int) -> str:
    """Return the digest before a gap, which a retention row must cover. That row is verified later in the chain."""
    retention = Entry.objects.filter(action=LedgerAction.LEDGER_RETENTION, id__gte=row_id)
    if anchor := retention.filter(count=row_id - 1).first():
        return anchor.detail
    if row_id < expected_id:
        raise LedgerTamperedError(row_id, "Lense never wrote it")
    last_expired_id = retention.filter(count__lt=row_id).order_by("id").values_list("count", flat=True).last() or 0
    reason = f"it was removed, and the next row that remains is {row_id}"
    raise LedgerTamperedError(max(expected_id, last_expired_id + 1), reason)


def _has_valid_digest(key: bytes, previous_digest: str, row: tuple[Any, ...]) -> bool:
    try:
        return bool(hash_chain.compute_digest(key, previous_digest, row[0], row[1], row[2:-1]) == row[-1])
    except TypeError, AttributeError:  # SQLite lets any column hold a value of any type
        return False


def verify_ledger(checkpoint: Checkpoint | None = None) -> str:
    """Return a summary, or raise LedgerTamperedError at the first row that was edited, deleted or reordered."""
    last_id, previous_digest, row_count, reached_checkpoint = 0, "", 0, False
    key = hash_chain.load_hmac_key()
    for row in _iter_stored_rows():
        row_id = row[0]
        if row_id != last_id + 1:
            previous_digest = _get_previous_digest(row_id, last_id + 1)
        if not _has_valid_digest(key, previous_digest, row):
            key_hint = ", or ledger.key in the data directory is not the key that it was written with"
            raise LedgerTamperedError(row_id, f"it was edited or moved{'' if row_count else key_hint}")
        last_id, previous_digest, row_count = row_id, row[-1], row_count + 1
        if checkpoint and checkpoint.row == row_id:
            if checkpoint.digest != previous_digest:
                reason = "it is not the row in the checkpoint, so it or earlier rows were replaced"
                raise LedgerTamperedError(row_id, reason)
            reached_checkpoint = True
    if checkpoint and checkpoint.row > last_id:
        reason = f"it was removed, with every row up to the checkpoint's, {checkpoint.row}"
        raise LedgerTamperedError(last_id + 1, reason)
    if checkpoint and not reached_checkpoint:
        raise ConflictError(
            f"The chain is intact, but retention has removed row {checkpoint.row}. Use a newer checkpoint."
        )
    if not row_count:
        return "The ledger is empty."
    summary = f"The ledger is intact: {row_count:,} row{'' if row_count == 1 else 's'}, up to row {last_id}."
    return f"{summary} It matches the checkpoint at row {checkpoint.row}." if checkpoint else summary
