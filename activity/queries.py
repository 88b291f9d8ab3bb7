"""Ledger queries. A call is listed once: as its outcome row or, while it has none, as its intent."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from typing import Literal

from django.db import connection
from django.db.models import Exists, F, OuterRef, Q, QuerySet, TextField
from django.db.models.functions import Cast
from django.db.models.lookups import Exact

from activity.actions import UNFINISHED
from activity.models import Entry, OpenCall

MAX_ROW_ID = 2**63 - 1
BATCH_SIZE = 1000
_EXCLUDE_FINISHED_INTENTS = ~Q(outcome=UNFINISHED) | ~Exists(
    Entry.objects.filter(call=OuterRef("id")).exclude(id=OuterRef("id"))
)


@dataclass(frozen=True)
class LedgerFilter:
    """Every field is optional. `since` and `until` are inclusive UTC dates."""

    person_id: int | None = None
    person: str = ""
    action: str = ""
    provider: str = ""
    host: str = ""
    outcome: str = ""
    since: date | None = None
    until: date | None = None
    all_rows: bool = False  # with the intents of finished calls


@dataclass(frozen=True)
class LedgerPage:
    entries: list[Entry]
    next_before: int | None  # the `before` of the next page


def _build_date_range_filter(since: date | None, until: date | None) -> Q:
    """Convert the dates to a range of row ids, because `id` is the last column of every index."""
    row_ids, condition = Entry.objects.values_list("id", flat=True), Q()
    if since:
        first_id = row_ids.filter(at__gte=datetime.combine(since, time.min, UTC)).order_by("at").first()
        condition &= Q(id__gte=first_id or MAX_ROW_ID)
    if until:
        last_id = row_ids.filter(at__lte=datetime.combine(until, time.max, UTC)).order_by("at").last()
        condition &= Q(id__lte=last_id or 0)
    return condition


def _build_querysets(ledger_filter: LedgerFilter) -> list[QuerySet[Entry]]:
    """Return one queryset per way that the host can match. Joined by OR, they would read and sort every match."""
    queryset = Entry.objects.filter(_build_date_range_filter(ledger_filter.since, ledger_filter.until))
    if ledger_filter.person_id is not None:
        queryset = queryset.filter(person_id=ledger_filter.person_id)
    has_index = bool(ledger_filter.host) or ledger_filter.person_id is not None
    for name in ("person", "provider", "outcome", "action"):
        if value := getattr(ledger_filter, name):
            # SQLite may choose any index. The cast disables all but the first, usually the most selective.
            queryset = queryset.filter(Exact(Cast(name, TextField()) if has_index else F(name), value))
            has_index = True
    if not ledger_filter.all_rows:
        is_open = Q(id__in=OpenCall.objects.values("call"))
        queryset = queryset.filter(is_open if ledger_filter.outcome == UNFINISHED else _EXCLUDE_FINISHED_INTENTS)
    if not (site := ledger_filter.host.removeprefix("www.")):
        return [queryset]
    hosts = (site, f"www.{site}")
    return [queryset.filter(**{column: host}) for column in ("host", "redirected_from") for host in hosts]


def _fetch_entries(ledger_filter: LedgerFilter, id_filter: Q, size: int, *, newest_first: bool) -> list[Entry]:
    ordering = "-id" if newest_first else "id"
    querysets = (queryset.filter(id_filter).order_by(ordering)[:size] for queryset in _build_querysets(ledger_filter))
    entries_by_id = {entry.id: entry for queryset in querysets for entry in queryset}
    return [entries_by_id[row_id] for row_id in sorted(entries_by_id, reverse=newest_first)[:size]]


def get_page(ledger_filter: LedgerFilter, *, before: int | None = None, size: int = 50) -> LedgerPage:
    """Newest first. Keyset pagination by row id makes every page equally fast, and needs no COUNT."""
    entries = _fetch_entries(ledger_filter, Q(id__lt=before) if before else Q(), size + 1, newest_first=True)
    return LedgerPage(entries[:size], entries[size - 1].id if len(entries) > size else None)


def iter_entry_batches(ledger_filter: LedgerFilter) -> Iterator[list[Entry]]:
    """Oldest first. No cursor stays open between batches, so each may be fetched on another thread."""
    last_id = 0
    while batch := _fetch_entries(ledger_filter, Q(id__gt=last_id), BATCH_SIZE, newest_first=False):
        yield batch
        if len(batch) < BATCH_SIZE:  # another query could yield a call that just finished a second time
            return
        last_id = batch[-1].id


def get_distinct_values(column: Literal["person", "provider", "outcome"]) -> list[str]:
    """Use a loose index scan on `column`, because DISTINCT would read the whole index."""
    next_value = f"SELECT MIN({column}) FROM activity_entry WHERE {column} > seen.value"
    with connection.cursor() as cursor:
        cursor.execute(
            f"""WITH RECURSIVE seen(value) AS (
                SELECT CAST('' AS TEXT) UNION ALL SELECT ({next_value}) FROM seen WHERE value IS NOT NULL
            ) SELECT value FROM seen WHERE value > ''"""
        )
        return [value for (value,) in cursor.fetchall()]
