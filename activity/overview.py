"""Searches, reads, rejections, approvals and spend over a period: in total, by day, by user and by provider."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from django.contrib.auth.models import User
from django.db.models import Case, F, Q, QuerySet, Sum, When
from django.utils import timezone

from activity.actions import CACHED, OUTBOUND_ACTIONS, REFUSED, LedgerAction
from activity.currency import format_usd
from activity.models import Entry, Usage

PERIOD_DAY_COUNTS = (7, 30, 90)
MAX_RANKING_ROW_COUNT = 25


@dataclass(frozen=True)
class UsageMetric:
    key: str
    label: str
    aggregate: Sum

    def format_amount(self, amount: int) -> str:
        return format_usd(amount) if self.key == "spend" else f"{amount:,}"


# Rejected before the call started, or by the SSRF protection after DNS resolution.
_REJECTED_COUNT = Case(When(outcome=REFUSED, then="lines"), default=F("lines") - F("sent"))
_APPROVED_FILTER = Q(action=LedgerAction.APPROVAL, outcome__in=("approved", "allowed_searches"))
USAGE_METRICS = (
    UsageMetric("searches", "Searches", Sum("sent", filter=Q(action=LedgerAction.WEB_SEARCH))),
    UsageMetric("reads", "Page reads", Sum("sent", filter=Q(action=LedgerAction.WEB_READ))),
    UsageMetric("model_calls", "Model calls", Sum("sent", filter=Q(action=LedgerAction.MODEL_CALL))),
    UsageMetric(
        "refusals", "Refusals", Sum(_REJECTED_COUNT, filter=Q(action__in=OUTBOUND_ACTIONS) & ~Q(outcome=CACHED))
    ),
    UsageMetric("approvals", "Approved", Sum("lines", filter=_APPROVED_FILTER)),
    UsageMetric("spend", "Estimated spend", Sum("cost")),
)


@dataclass(frozen=True)
class ChartBar:
    label: str
    formatted_amount: str
    percentage: float  # 0 to 100

    @classmethod
    def build_from_amount(cls, label: str, metric: UsageMetric, amount: int, peak: int) -> ChartBar:
        return cls(label, metric.format_amount(amount), max(2, round(100 * amount / peak, 1)) if amount else 0)


@dataclass(frozen=True)
class UsageChart:
    label: str
    total: str
    peak: str  # empty when every day is zero
    bars: list[ChartBar]


@dataclass(frozen=True)
class RankingRow:
    bar: ChartBar
    amounts: list[str]  # one for each of USAGE_METRICS


def _aggregate_usage(usage: QuerySet[Usage], column: str) -> dict[Any, dict[str, int]]:
    groups = usage.values(column).annotate(**{metric.key: metric.aggregate for metric in USAGE_METRICS}).order_by()
    return {group[column]: {metric.key: group[metric.key] or 0 for metric in USAGE_METRICS} for group in groups}


def _get_username(user_id: int, usernames: dict[int, str]) -> str:
    """For a deleted user, return the username on their last ledger row."""
    last_row = Entry.objects.filter(person_id=user_id).order_by("-id").values_list("person", flat=True)
    return usernames.get(user_id) or last_row.first() or ""


class UsageOverview:
    def __init__(self, days: int, user_id: int = Usage.ALL_USERS_ID) -> None:
        today = timezone.now().date()
        self.days: list[date] = [today - timedelta(days=offset) for offset in reversed(range(days))]
        self._period_usage = Usage.objects.filter(day__gte=self.days[0], lines__gt=0)
        self._usage = self._period_usage.filter(person_id=user_id)

    def build_charts(self) -> list[UsageChart]:
        sums_by_day, charts = _aggregate_usage(self._usage, "day"), []
        for metric in USAGE_METRICS:
            amounts = {day: sums_by_day[day][metric.key] if day in sums_by_day else 0 for day in self.days}
            peak = max(amounts.values())
            bars = [ChartBar.build_from_amount(f"{day.day} {day:%b}", metric, amounts[day], peak) for day in self.days]
            total = metric.format_amount(sum(amounts.values()))
            charts.append(UsageChart(metric.label, total, metric.format_amount(peak) if peak else "", bars))
        return charts

    def rank_users(self, metric: UsageMetric) -> list[RankingRow]:
        usage = self._period_usage.exclude(person_id=Usage.ALL_USERS_ID)
        top_groups = _select_top_groups(_aggregate_usage(usage, "person_id"), metric)
        usernames = dict(User.objects.filter(pk__in=top_groups).values_list("pk", "username"))
        named_groups = [(_get_username(user_id, usernames), sums) for user_id, sums in top_groups.items()]
        return _build_ranking_rows(named_groups, metric)

    def rank_providers(self, metric: UsageMetric) -> list[RankingRow]:
        top_groups = _select_top_groups(_aggregate_usage(self._usage.exclude(provider=""), "provider"), metric)
        return _build_ranking_rows(list(top_groups.items()), metric)


def _select_top_groups(groups: dict[Any, dict[str, int]], metric: UsageMetric) -> dict[Any, dict[str, int]]:
    keys = [key for key, sums in groups.items() if any(sums.values())]
    keys.sort(key=lambda key: (groups[key][metric.key], *groups[key].values()), reverse=True)
    return {key: groups[key] for key in keys[:MAX_RANKING_ROW_COUNT]}


def _build_ranking_rows(groups: list[tuple[str, dict[str, int]]], ranking_metric: UsageMetric) -> list[RankingRow]:
    peak = max((sums[ranking_metric.key] for _, sums in groups), default=0)
    return [
        RankingRow(
            ChartBar.build_from_amount(name, ranking_metric, sums[ranking_metric.key], peak),
            [metric.format_amount(sums[metric.key]) for metric in USAGE_METRICS],
        )
        for name, sums in groups
    ]
