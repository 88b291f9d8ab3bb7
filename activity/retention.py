"""Deletes rows older than activity.keep_days. A retention row records the last deleted id and digest for the chain."""

import asyncio
from datetime import UTC, datetime, time, timedelta

from django.utils import timezone

from activity import hash_chain, ledger
from activity.actions import LedgerAction
from activity.models import Entry, OpenCall, Tally, Usage
from activity.options import RETENTION_DAYS
from lense.config.store import load_config
from lense.core import database
from lense.core.caller import Caller

BATCH_SIZE = 2000  # rows per transaction, which blocks every other writer
INITIAL_DELAY_SECONDS, INTERVAL_SECONDS = 300, 3600


def delete_expired_batch() -> bool:
    """Return whether rows were deleted. Rows expire by whole days, so an idle ledger gets one retention row a day."""
    if not (keep_days := load_config()[RETENTION_DAYS]):
        return False
    today = timezone.now().date()
    cutoff_date = today - timedelta(days=keep_days)
    with hash_chain.open_write_transaction() as cursor:
        last_expired = None
        for row_id, at, digest in Entry.objects.order_by("id").values_list("id", "at", "digest")[:BATCH_SIZE]:
            if at >= datetime.combine(cutoff_date, time.min, UTC):
                break
            last_expired = row_id, digest
        if last_expired is None:
            return False
        last_id, last_digest = last_expired
        ledger.record_event(Caller(None, ""), LedgerAction.LEDGER_RETENTION, "ok", count=last_id, detail=last_digest)
        cursor.execute("DELETE FROM activity_entry WHERE id <= %s", [last_id])
        OpenCall.objects.filter(call__lte=last_id).delete()
        Usage.objects.filter(day__lt=cutoff_date).delete()
        Tally.objects.filter(period__lt=f"{today:%Y-%m}").delete()  # caps count only this month and day
    return True


async def run_retention_loop() -> None:
    await asyncio.sleep(INITIAL_DELAY_SECONDS)  # allows correcting a wrong clock or setting, and spares start-up
    while True:
        has_deleted = await database.run_in_writer_pool(delete_expired_batch)
        await asyncio.sleep(0.2 if has_deleted else INTERVAL_SECONDS)
