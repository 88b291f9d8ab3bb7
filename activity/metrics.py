"""Prometheus metrics from the daily usage sums, so every process reports the same values. No user or host labels."""

from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily, Metric

from activity.usage import get_usage_totals

METRIC_LABELS = ["action", "provider", "outcome"]


def collect_metrics() -> Iterator[Metric]:
    lines = CounterMetricFamily(
        "lense_ledger_lines", "Calls, refusals and other recorded events.", labels=METRIC_LABELS
    )
    tokens = CounterMetricFamily("lense_model_tokens", "Tokens sent to and written by models.", labels=METRIC_LABELS)
    cost = CounterMetricFamily("lense_estimated_cost_usd", "Estimated from list prices.", labels=METRIC_LABELS)
    for total in get_usage_totals():
        for family, value in ((lines, total.count), (tokens, total.tokens), (cost, total.cost_usd)):
            if value:
                family.add_metric([total.action, total.provider, total.outcome], value)
    yield from (lines, tokens, cost)
