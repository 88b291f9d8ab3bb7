"""Daily sums of the ledger, updated with each write, so that reads do not slow down as the ledger grows."""

from dataclasses import dataclass
from datetime import date

from django.db.backends.utils import CursorWrapper
from django.db.models import Sum

from activity.actions import UNFINISHED
from activity.currency import MICROS_PER_USD
from activity.hash_chain import LedgerRow
from activity.models import Usage

_UPSERT_USAGE_SQL = """
    INSERT INTO activity_usage AS old (person_id, day, action, provider, outcome, lines, sent, tokens, cost)
    VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s), (%s, %s, %s, %s, %s, %s, %s, %s, %s)
    ON CONFLICT (person_id, day, action, provider, outcome) DO UPDATE SET
        lines = old.lines + excluded.lines, sent = old.sent + excluded.sent,
        tokens = old.tokens + excluded.tokens, cost = old.cost + excluded.cost
"""


def add_usage(cursor: CursorWrapper, day: date, row: LedgerRow, multiplier: int = 1) -> None:
    """`multiplier=-1` subtracts an intent once its outcome row replaces it."""
    amounts = (1, row.call is not None, (row.input_tokens or 0) + (row.output_tokens or 0), row.cost)
    values: list[str | int] = [day.isoformat(), row.action, row.provider, row.outcome]
    values += (multiplier * amount for amount in amounts)
    cursor.execute(_UPSERT_USAGE_SQL, [row.person_id, *values, Usage.ALL_USERS_ID, *values])


@dataclass(frozen=True)
class UsageTotal:
    action: str
    provider: str
    outcome: str
    count: int
    tokens: int
    cost_usd: float


def get_usage_totals() -> list[UsageTotal]:
    """Sum finished entries by action, provider and outcome. The sums decrease only when retention deletes a day."""
    finished = Usage.objects.filter(person_id=Usage.ALL_USERS_ID).exclude(outcome=UNFINISHED)
    groups = finished.values_list("action", "provider", "outcome")
    sums = groups.annotate(Sum("lines"), Sum("tokens"), Sum("cost")).order_by("action", "provider", "outcome")
    return [
        UsageTotal(action, provider, outcome, lines, tokens, cost / MICROS_PER_USD)
        for action, provider, outcome, lines, tokens, cost in sums
    ]
