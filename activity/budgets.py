"""Caps on searches and spend. A call reserves its maximum usage before it is sent, and refunds the unused part."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

from django.db import connection
from django.db.backends.utils import CursorWrapper
from django.utils import timezone

from activity import options
from activity.currency import convert_to_micros, format_usd
from activity.models import Cap
from lense.config.registry import Setting
from lense.config.store import load_config
from lense.core import database
from lense.core.caller import Caller
from lense.core.errors import LimitExceededError

DEFAULT_LIMIT_SETTINGS: dict[tuple[str, str], Setting[Any]] = {
    ("searches", "day"): options.DAILY_SEARCHES,
    ("searches", "month"): options.MONTHLY_SEARCHES,
    ("spend", "day"): options.DAILY_SPEND,
    ("spend", "month"): options.MONTHLY_SPEND,
}
_SELECT_LIMITS_SQL = """
    SELECT measure, period, amount, group_id, (SELECT name FROM auth_group WHERE id = group_id) FROM activity_cap
    WHERE person_id = %s OR group_id IN (SELECT group_id FROM auth_user_groups WHERE user_id = %s)
"""
_SELECT_USAGE_SQL = "SELECT SUM(searches), SUM(spend) FROM activity_tally WHERE period = %s AND person_id "
_SELECT_USER_USAGE_SQL = _SELECT_USAGE_SQL + "= %s"
_SELECT_GROUP_USAGE_SQL = _SELECT_USAGE_SQL + "IN (SELECT user_id FROM auth_user_groups WHERE group_id = %s)"
_INCREMENT_COUNTERS_SQL = """
    INSERT INTO activity_tally AS old (period, person_id, searches, spend) VALUES (%s, %s, %s, %s), (%s, %s, %s, %s)
    ON CONFLICT (period, person_id) DO UPDATE SET
        searches = old.searches + excluded.searches, spend = old.spend + excluded.spend
"""


@dataclass(frozen=True)
class Budget:
    """A cap that applies to a user, with its current usage."""

    measure: str
    period: str
    group: str  # empty for a per-user cap
    limit: int
    used: int
    today: date

    @property
    def remaining(self) -> int:
        return max(0, self.limit - self.used)

    @property
    def formatted_limit(self) -> str:
        searches = f"{self.limit:,} search{'' if self.limit == 1 else 'es'}"
        return searches if self.measure == "searches" else format_usd(self.limit)

    @property
    def formatted_usage(self) -> str:
        return f"{self.used:,}" if self.measure == "searches" else format_usd(self.used)

    @property
    def resets_at(self) -> datetime:
        tomorrow = self.today + timedelta(days=1)
        next_month = (self.today.replace(day=1) + timedelta(days=31)).replace(day=1)
        return datetime.combine(tomorrow if self.period == "day" else next_month, time(), UTC)

    def build_limit_error(self) -> LimitExceededError:
        cap = f"{'daily' if self.period == 'day' else 'monthly'} cap of {self.formatted_limit}"
        cap_label = f"the {cap} that the group “{self.group}” shares" if self.group else f"your {cap}"
        reason = "This could cost more than is left of" if self.remaining else "You have reached"
        reset_note = f"It resets on {self.resets_at.day} {self.resets_at:%B} at 00:00 UTC"
        retry_after = (self.resets_at - timezone.now()).total_seconds()
        message = f"{reason} {cap_label}. {reset_note}, or an admin can raise it."
        return LimitExceededError(message, retry_after=retry_after)


def get_user_id(caller: Caller) -> int:
    return caller.user.pk if caller.user else 0


def _format_period_key(period: str, day: date) -> str:
    return day.isoformat() if period == "day" else day.isoformat()[:7]


class _Limit(NamedTuple):
    measure: str
    period: str
    amount: float | Decimal
    group_id: int | None = None
    group: str | None = None


def _load_budget(cursor: CursorWrapper, limit: _Limit, user_id: int) -> Budget:
    today = timezone.now().date()
    usage_sql = _SELECT_GROUP_USAGE_SQL if limit.group_id else _SELECT_USER_USAGE_SQL
    cursor.execute(usage_sql, [_format_period_key(limit.period, today), limit.group_id or user_id])
    searches, spend = cursor.fetchone()
    if limit.measure == "searches":
        amount, used = int(limit.amount), searches
    else:
        amount, used = convert_to_micros(limit.amount), spend
    return Budget(limit.measure, limit.period, limit.group or "", amount, int(used or 0), today)


def _load_budgets(cursor: CursorWrapper, user_id: int) -> list[Budget]:
    config = load_config()
    limits = [_Limit(*key, amount) for key, setting in DEFAULT_LIMIT_SETTINGS.items() if (amount := config[setting])]
    cursor.execute(_SELECT_LIMITS_SQL, [user_id, user_id])
    limits += map(_Limit._make, cursor.fetchall())
    # A user's own cap comes later in `limits`, so it overrides the default.
    effective_limits = {(limit.measure, limit.period, limit.group_id): limit for limit in limits}
    return [_load_budget(cursor, limit, user_id) for limit in effective_limits.values()]


def get_cap_budget(cap: Cap) -> Budget:
    limit = _Limit(cap.measure, cap.period, cap.amount, cap.group_id, cap.group.name if cap.group else None)
    with connection.cursor() as cursor:
        return _load_budget(cursor, limit, cap.person_id or 0)


def get_caller_budgets(caller: Caller) -> list[Budget]:
    with connection.cursor() as cursor:
        return _load_budgets(cursor, get_user_id(caller))


async def get_remaining_searches(caller: Caller) -> int | None:
    """Return the remaining count under the strictest search cap, or None if there is none."""
    budgets = await database.run_in_reader_pool(get_caller_budgets, caller)
    return min((budget.remaining for budget in budgets if budget.measure == "searches"), default=None)


def find_limit_error(cursor: CursorWrapper, user_id: int, *, searches: int, spend: int) -> LimitExceededError | None:
    """Return an error if `searches` or `spend` would exceed a cap. Of several, it names the one that resets last."""
    if not (searches or spend):
        return None
    requested = {"searches": searches, "spend": spend}
    exceeded = [budget for budget in _load_budgets(cursor, user_id) if requested[budget.measure] > budget.remaining]
    return max(exceeded, key=lambda budget: budget.resets_at).build_limit_error() if exceeded else None


def charge_usage(cursor: CursorWrapper, user_id: int, day: date, *, searches: int, spend: int) -> None:
    """Negative amounts are refunds."""
    if searches or spend:
        amounts = (user_id, searches, spend)
        day_key, month_key = _format_period_key("day", day), _format_period_key("month", day)
        cursor.execute(_INCREMENT_COUNTERS_SQL, [day_key, *amounts, month_key, *amounts])
